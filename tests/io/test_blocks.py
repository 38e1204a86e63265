"""Where a file's blocks fall, and which rows share one, changes nothing."""

import csv
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamnb import SpamFilter
from streamnb.io import text_file
from streamnb.io.files import File
from streamnb.io.formats import delimited, json_rows
from streamnb.io.formats.dialect import Dialect
from streamnb.io.sources import Sources
from streamnb.io.tables.columns import Wanted
from tests.support import cli, predictions_of

HEADER = ["", "id", "label", "text"]
ODD_ROWS = [
    [],
    HEADER,
    ["\ufeff", *HEADER[1:]],
    ["", "", "ham", "no id"],
    ["", "a", "", "no label"],
    ["", "b", " SPAM", "loud"],
    ["", "c", "ham", ""],
    ["", "d", "ham"],
    ["", "e", "ham", "one", "more"],
    ["", "f", "eggs", "bad label"],
]


def read(path, wanted=Wanted(), own_ids=True):  # noqa: B008 (it is frozen)
    with Sources([str(path)], [], None) as opened:
        [source] = opened.for_model(SpamFilter(), wanted, own_ids)
        parts = list(source)
    return [m for batch, _ in parts for m in batch], [r for _, rejects in parts for r in rejects]


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(text_file, "_BLOCK_BYTES", 101)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("delimiter", ["\t", ","])
@pytest.mark.parametrize("own_ids", [True, False])
@pytest.mark.parametrize("ignored", [(), ("label",)])
def test_odd_rows_do_not_change_their_neighbours(
    request, tmp_path, delimiter, end, own_ids, ignored
):
    rows = [[str(i), f"m{i}", "ham" if i % 3 else "spam", f" note {i % 7} é"] for i in range(250)]
    for i, row in enumerate(ODD_ROWS):
        rows.insert(20 * i + 50, row)
    path, wanted = tmp_path / "data", Wanted(ignored=ignored)
    path.write_bytes(end.join(map(delimiter.join, [HEADER, *rows])).encode())
    messages, rejects = read(path, wanted, own_ids)
    request.getfixturevalue("small_blocks")
    assert read(path, wanted, own_ids) == (messages, rejects)
    assert (len(messages), len(rejects)) == (255, 2)
    assert [m.x for m in messages if m.label_fault] == ([] if ignored else ["bad label"])
    assert any(message.label is not None for message in messages) != bool(ignored)
    assert all(message.id[16:17] == "-" for message in messages) != own_ids


def test_rows_that_share_a_line_have_ids_of_their_own(request, tmp_path):
    """Else a replay of what `json.dump` wrote would teach just one row."""
    row, path = json.dumps({"text": "a note", "label": "ham"}), tmp_path / "data"
    path.write_text(f"[{','.join([row] * 30)},\n{row},\n{row},{row}]")
    ids = [message.id for message in read(path)[0]]
    assert [id[17:] for id in ids] == ["1", *(f"1.{i}" for i in range(1, 30)), "2", "3", "3.1"]
    request.getfixturevalue("small_blocks")
    assert [message.id for message in read(path)[0]] == ids


CELLS = st.text(st.sampled_from('ab ,;\t"\né𝄞'), max_size=12)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.lists(st.lists(CELLS, min_size=1, max_size=3), max_size=12),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.integers(8, 200),
)
def test_what_the_csv_module_writes_is_read_with_its_lines(rows, delimiter, end, quoting, size):
    out, expected = io.StringIO(), {}
    writer = csv.writer(out, delimiter=delimiter, lineterminator=end, quoting=quoting)
    for row in rows:
        expected[out.getvalue().count("\n") + 1] = row
        writer.writerow(row)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_file, "_BLOCK_BYTES", size)
        blocks = text_file.TextFile(File("f", io.BytesIO(out.getvalue().encode()), None)).blocks()
        grids = delimited.grids("f", blocks, Dialect(delimiter, 2, quoting_votes=1000))
        assert {line: row for grid in grids for line, row in grid.rows().items()} == expected


def test_a_stray_byte_in_an_early_block_does_not_garble_later_ones(tmp_path, small_blocks):
    (tmp_path / "data").write_bytes(b"text\nIt\x92s\n" + b"plain\n" * 50 + "café\n".encode())
    messages, _ = read(tmp_path / "data")
    assert (messages[0].x, messages[-1].x) == ("It’s", "café")


@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_array_is_read_across_blocks(tmp_path, small_blocks, indent):
    texts = [f"é𝄞 {i}]" * (i % 30) for i in range(60)]
    content = json.dumps([{"text": text} for text in texts], indent=indent, ensure_ascii=False)
    (tmp_path / "data").write_text(content)
    messages, _ = read(tmp_path / "data")
    assert [message.x for message in messages] == texts
    assert messages[-1].record.offset == (2 + 3 * 59 if indent else 1)


ODD_LINES = [
    '{"text": null, "label": "ham"}',
    '{"text": 5}',
    '{"text": "2026-01-01", "id": null}',
    '{"text": "a", "Label": "spam"}',
    '{"text": "a", "label": "eggs", "id": "x"}',
    '{"text": "a", "id": 12345678901234567890123}',
    '{"text": "a", "text": "b"}',
    '{"text": "cut \\ud83d"}',
    '{"text": "cut \\ude00"}',
    '{"text": "a\\nb\\u0000", "label": NaN}',
    '{"text": "a"} {"text": "b"}',
    '{"text": "a",}',
    "{}",
    "null",
    "",
]


@pytest.mark.parametrize("odd", ODD_LINES)
@pytest.mark.parametrize("place", [1, 40])
def test_json_lines_read_alike_by_column_and_by_row(tmp_path, monkeypatch, odd, place):
    lines = [json.dumps({"id": i, "text": f" é {i}", "label": "ham"}) for i in range(50)]
    lines.insert(place, odd)
    (tmp_path / "data").write_text("\n".join(lines))
    found = read(tmp_path / "data")
    monkeypatch.setattr(json_rows, "_columns", lambda _: None)
    assert read(tmp_path / "data") == found


def test_joined_files_may_each_start_with_a_byte_order_mark(tmp_path, small_blocks):
    for one in ("text\n" + "hello there\n" * 50, '{"text": "hello there"}\n' * 50):
        (tmp_path / "data").write_bytes(2 * one.encode("utf-8-sig"))
        messages, rejects = read(tmp_path / "data")
        assert ([message.x for message in messages], rejects) == (["hello there"] * 100, [])


def test_an_ignored_label_is_not_learned_from_objects_either(tmp_path):
    (tmp_path / "data").write_text('{"text": "hello", "label": "ham"}\n' * 3)
    messages, _ = read(tmp_path / "data", Wanted(ignored=("label",)))
    assert [message.label for message in messages] == [None] * 3


def test_bad_rows_do_not_shorten_the_sample():
    rows = ['"a"b,1,x'] * 20 + [f"c,{2 + i % 2},x" for i in range(200)] + ["c,more,y"] * 9
    content = "\n".join(["kind,size,class", *rows])
    figures = json.loads(cli("run", "-", "--model", "nb", "--json", input=content).stdout)
    assert (figures["records"], figures["rejected"]) == (209, 20)


def test_a_rejected_row_does_not_decide_how_a_class_is_spelled():
    rows = [{"text": 7, "label": "Zed"}, *[{"text": "hello there", "label": "zed"}] * 9]
    found = predictions_of("-", "--model", "text", input="\n".join(map(json.dumps, rows)))
    assert found[-1]["prediction"] == "zed"
