"""`run --report`, in a real browser."""

import json
import math
import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.support import ROWS, SAMPLE, cli, predictions_of, require

ATTACK = "</blockquote><script>document.title='x'</script><img src=x> \x1b[2J 中奖"


@pytest.fixture
def show(tmp_path):
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    require(chromium, "Chromium")

    def show(*arguments, width=1100, input=None):
        cli("run", *arguments, "--report", tmp_path / "report.html", input=input)
        page, asked = browser.new_page(viewport={"width": width, "height": 800}), []
        page.on("request", lambda request: asked.append(request.url))
        page.goto((tmp_path / "report.html").as_uri())
        assert len(asked) == 1
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
        browser = playwright.chromium.launch(executable_path=chromium, args=quiet)
        yield show
        browser.close()


@pytest.mark.parametrize("flags", [[], ["--label-delay", 30], ["--model", "text"]])
def test_the_figures_are_those_of_the_run(show, flags):
    page, predictions = show(SAMPLE, *flags), predictions_of(SAMPLE, *flags)
    assert page.locator("h2").all_inner_texts() == [
        *["Learning curve", "ROC curve", "Calibration", "Confusion matrix", "Thresholds"],
        *["Strongest evidence", "Worst mistakes"],
    ]
    assert all(line.bounding_box()["width"] > 200 for line in page.locator("polyline.main").all())
    pairs = [(row["label"], each["proba"]) for row, each in zip(ROWS, predictions, strict=True)]
    false = sum(label == "ham" and p.get("spam", 0) > 0.9 for label, p in pairs)
    assert page.locator("tr", has=page.locator("th:text-is('0.9')")).inner_text().split()[1] == str(
        false
    )
    worst = min(p[label] for label, p in pairs if label in p)
    parts = page.locator("article").first.locator("span").all_inner_texts()
    assert sum(float(part.split()[-1]) for part in parts) == pytest.approx(
        math.log(1 / worst - 1), abs=0.05
    )


def test_text_stays_text_in_any_language_and_on_a_phone(show):
    rows = [{"text": ATTACK, "label": "<b>甲</b>"}] * 9 + [
        {"text": "好", "label": y} for y in "乙丙"
    ]
    lines = "\n".join(map(json.dumps, [*rows, {"text": ATTACK, "label": "乙"}]))
    page = show("-", "--model", "text", width=380, input=lines)
    assert page.locator("blockquote").first.inner_text() == ATTACK.replace("\x1b", "\\x1b")
    assert page.locator("script, img, b").count() == 0
    assert "<b>甲</b>" in page.locator("section", has_text="Confusion").inner_text()


def test_a_table_and_a_file_with_no_labels(show):
    assert " = " in show("river:Phishing", "--model", "nb").locator("blockquote").first.inner_text()
    assert "nothing could be judged" in show("-", input="text\nhello\n").inner_text("body")


def test_what_was_left_out_is_counted(show):
    rows = "\n".join(map(json.dumps, [*ROWS, {"text": "hi", "label": "INBOX"}, {}, {}]))
    page = show("-", input=rows)
    figures = dict(zip(*(page.locator(t).all_inner_texts() for t in ("dt", "dd")), strict=True))
    assert (figures["Labels left out"], figures["Rejected"]) == ("1", "2")
