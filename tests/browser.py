import shutil
from contextlib import closing, contextmanager

from playwright.sync_api import sync_playwright

from tests.support import require

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]


@contextmanager
def chromium():
    path = shutil.which("chromium") or shutil.which("google-chrome")
    require(path, "Chromium")
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=path, args=QUIET)) as browser,
    ):
        yield browser
