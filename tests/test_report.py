"""`run --report`, in a real browser."""

import json
import math
import re

import pytest

from tests.browser import chromium
from tests.support import ROWS, SAMPLE, changing_table, cli, json_lines, predictions_of

ATTACK = "</blockquote><script>document.title='x'</script><img src=x> \x1b[2J 中奖"


@pytest.fixture
def show(tmp_path):
    def show(*arguments, width=1100, input=None):
        cli("run", *arguments, "--report", tmp_path / "report.html", input=input)
        page, asked = browser.new_page(viewport={"width": width, "height": 800}), []
        page.on("request", lambda request: asked.append(request.url))
        page.goto((tmp_path / "report.html").as_uri())
        assert len(asked) == 1
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    with chromium() as browser:
        yield show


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


def test_a_mistake_shows_no_part_that_rounds_to_zero(show):
    rows = [{"a": "xy"[i % 2], "same": "z", "label": "pq"[i % 2]} for i in range(40)]
    page = show("-", "--model", "nb", input=json_lines([*rows, rows[0] | {"label": "q"}]))
    parts = page.locator("article").first.locator("span").all_inner_texts()
    assert [part.split()[0] for part in parts] == ["a"]


def test_a_table_and_a_file_with_no_labels(show):
    assert " = " in show("river:Phishing", "--model", "nb").locator("blockquote").first.inner_text()
    assert "nothing could be judged" in show("-", input="text\nhello\n").inner_text("body")


@pytest.mark.parametrize("delay", [[], ["--label-delay", 300]])
def test_a_change_is_marked_where_it_came_and_no_prediction_moves(show, tmp_path, delay):
    rows, out = json_lines(changing_table(10_000, change_at=2500)), tmp_path / "out.jsonl"
    page = show("-", *delay, "--out", out, input=rows)
    assert out.read_bytes() == cli("run", "-", *delay, "--out", "-", input=rows).stdout_bytes
    curve, scales = (page.locator("section").nth(i) for i in range(2))
    assert scales.locator("h2").inner_text() == "Time scale"
    start = int(re.search(r"at labels ([\d,]+) to", scales.inner_text())[1].replace(",", ""))
    assert 2480 <= start <= 2560
    for section in (curve, scales):
        left, right = (section.locator(f"text:text-is('{n}')").first for n in ("0", "10,000"))
        left, right = (float(each.get_attribute("x")) for each in (left, right))
        band = float(section.locator(".drift rect").first.get_attribute("x"))
        assert 10_000 * (band - left) / (right - left) == pytest.approx(start, abs=5)
    lane = float(scales.locator("text:text-is('forever')").get_attribute("y"))
    read = "all => all.map(r => ['x', 'y', 'height', 'opacity'].map(a => +r.getAttribute(a)))"
    boxes = scales.locator(".trust rect").evaluate_all(read)
    forever = {x: trust for x, y, height, trust in boxes if y < lane < y + height}
    assert forever[max(x for x in forever if x < band - 4)] > 0.1
    assert forever[min(x for x in forever if x > band + 1)] < 0.02


def test_a_steady_table_has_no_stretch_of_drift(show):
    page = show("-", width=380, input=json_lines(changing_table(1000, change_at=1000)))
    assert "found no drift" in page.inner_text("main")
    assert page.locator(".drift rect").count() == 0


def test_what_was_left_out_is_counted(show):
    rows = "\n".join(map(json.dumps, [*ROWS, {"text": "hi", "label": "INBOX"}, {}, {}]))
    page = show("-", input=rows)
    figures = dict(zip(*(page.locator(t).all_inner_texts() for t in ("dt", "dd")), strict=True))
    assert (figures["Labels left out"], figures["Rejected"]) == ("1", "2")
