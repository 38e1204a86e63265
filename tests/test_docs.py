"""The manual's examples run: its Python sessions, and the commands that follow a `$`."""

import doctest
import re
import shlex

import pytest

from tests.support import REPO, cli

PAGES = [*sorted(REPO.glob("*.md")), *sorted((REPO / "docs").glob("*.md"))]

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@every_page
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("consumers", "streamnb"):
        (tmp_path / folder).symlink_to(REPO / folder)
    assert not doctest.testfile(str(page), module_relative=False, encoding="utf-8").failed
    for command in re.findall(r"^\$ streamnb (.*)", page.read_text("utf-8"), re.MULTILINE):
        assert cli(*shlex.split(command)).stdout


@every_page
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            text = target.read_text("utf-8").lower().replace(",", "")
            assert f"# {anchor.replace('-', ' ')}\n" in text
