"""A file as people really save it gives the same predictions as a clean one."""

import csv
import gzip
import io
import json

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest
import xlwt

from benchmarks import data
from streamnb import SpamFilter
from tests.support import ROWS, cli, predictions_of, require_data, scores, trained

TRICKY = ['"Quoted", she said; twice', "two\nlines", "it's £5, café", ""]
TABLE = [[row["text"], row["label"]] for row in ROWS[:30]] + [[text, "ham"] for text in TRICKY]

QUOTED = [[text.replace('"', '""'), label] for text, label in TABLE]
ONE_LINE = [[text.replace("\n", " "), label] for text, label in TABLE]
OBJECTS = [{"text": text, "label": label} for text, label in TABLE]


def spreadsheet(rows):
    book, out = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(out)
    return out.getvalue()


def old_spreadsheet(rows):
    book, out = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("Sheet1")
    for i, row in enumerate(rows):
        for j, cell in enumerate(row):
            sheet.write(i, j, cell)
    book.save(out)
    return out.getvalue()


def open_spreadsheet(rows):
    pd.DataFrame(rows).to_excel(out := io.BytesIO(), engine="odf", header=False, index=False)
    return out.getvalue()


def parquet(objects, write=pa.parquet.write_table, **types):
    columns, out = pa.Table.from_pylist(objects).to_pydict(), io.BytesIO()
    write(pa.table({name: pa.array(c, types.get(name)) for name, c in columns.items()}), out)
    return out.getvalue()


def table(rows=TABLE, header=("text", "label"), **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows([header, *rows] if header else rows)
    return out.getvalue()


def json_lines(text="text", label="label"):
    return "".join(json.dumps({text: x, label: y}, ensure_ascii=False) + "\n" for x, y in TABLE)


def expected(rows):
    return SpamFilter().predict_learn_many(*zip(*rows, strict=True))[:, 1].tolist()


def read(tmp_path, content, *flags):
    path = tmp_path / "data"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return [each["proba"]["spam"] for each in predictions_of(path, *flags)]


FORMS = {
    "csv": table(),
    "tsv": table(delimiter="\t"),
    "semicolons": table(delimiter=";"),
    "spaces after quotes": "".join(f'"{x}" , {y}\n' for x, y in [["text", "label"], *QUOTED]),
    "a title that is a name": "SMS\n" + table(),
    "all quoted": table(quoting=csv.QUOTE_ALL),
    "old Mac line ends": table(lineterminator="\r", quoting=csv.QUOTE_ALL),
    "no header": table([row[::-1] for row in TABLE], header=None),
    "Kaggle's header": table([[y, x, "", ""] for x, y in TABLE], header=("v1", "v2", "", "")),
    "other names": table(header=(" Message ", "Category")),
    "a row number": table([[i, *row] for i, row in enumerate(TABLE)], header=("", "body", "class")),
    "title and blank rows": "Export of May,\r\n\r\n" + table() + ",\r\n\r\n",
    "labels as digits": table([[x, int(y == "spam")] for x, y in TABLE], header=("sms", "y")),
    "labels in capitals": table([[x, f" {y.upper()} "] for x, y in TABLE]),
    "two files joined": table(TABLE[:9]) + table(TABLE[9:]),
    "byte-order mark": table().encode("utf-8-sig"),
    "UTF-16": table(delimiter="\t").encode("utf-16"),
    "GB18030": table().encode("gb18030"),
    "gzip": gzip.compress(table().encode()),
    "JSON Lines": json_lines(),
    "a JSON array": json.dumps(OBJECTS),
    "indented JSON in a wrapper": json.dumps({"about": {"version": 1}, "data": OBJECTS}, indent=2),
    "indented objects": "\n".join(json.dumps(each, indent=2) for each in OBJECTS),
    "xlsx": spreadsheet([["Export of May"], [], ["Text", "Label"], *TABLE]),
    "Parquet": parquet(OBJECTS),
    "Parquet with other types": parquet(
        [{"text": x or None, "label": y, "tags": [1], "at": {"n": 1}} for x, y in TABLE],
        text=pa.large_binary(),
        label=pa.dictionary(pa.int8(), pa.string()),
    ),
    "Parquet with booleans": parquet([{"body": x, "is_spam": y == "spam"} for x, y in TABLE]),
    "Feather": parquet(OBJECTS, pa.feather.write_feather),
    "ARFF": "@relation sms\n@attribute text string\n@attribute class {ham,spam}\n@data\n"
    + "".join(f"{x!r},{y}\n" for x, y in TABLE),
    "fastText": "".join(f"__label__{y} {x}\n" for x, y in ONE_LINE),
    "fastText with labels last": "".join(f"{x} __label__{y}\r\n" for x, y in ONE_LINE),
    "a label and a space": "".join(f"{y} {x}\n" for x, y in ONE_LINE),
    "spaces before quotes": "".join(f'{y}, "{x}"\n' for x, y in [["text", "label"], *QUOTED]),
    "a code fence": f"```csv\n{table()}```\n",
    "UTF-16 with no mark": table().encode("utf-16-le"),
    "other names for the classes": table([[x, {"ham": "Normal"}.get(y, "Junk")] for x, y in TABLE]),
    "Chinese labels": table(
        [[x, {"ham": "正常"}.get(y, "垃圾")] for x, y in TABLE], ("内容", "种")
    ),
    "labels with a full stop": table([[x, f"{y}."] for x, y in TABLE]),
    "xls": old_spreadsheet([["Text", "Label"], *TABLE]),
    "ods": open_spreadsheet([["Text", "Label"], *TABLE]),
    "JSON Lines from Windows": json_lines("Text", "Label").replace("\n", "\r\n").encode("utf-16"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_alike(tmp_path, form):
    assert read(tmp_path, FORMS[form]) == expected(TABLE)


def test_standard_input_reads_like_a_file():
    piped = predictions_of("-", input=FORMS["gzip"])
    assert [each["proba"]["spam"] for each in piped] == expected(TABLE)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_accents_and_quotes_that_first_come_late(tmp_path, encoding):
    rows = [[f"plain message number {i}", "ham"] for i in range(4000)]
    rows += [['a "prize", £5 at the café', "spam"]] * 3
    assert read(tmp_path, table(rows, delimiter="\t").encode(encoding)) == expected(rows)


def test_quotes_are_text_in_a_pure_tsv(tmp_path):
    rows = [['"open', "ham"], ["plain", "spam"], ['"Hi" he said', "ham"], ['"whole"', "ham"]] * 3
    assert read(tmp_path, "".join(f"{y}\t{x}\n" for x, y in rows)) == expected(rows)


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("header", [("label", "text"), ("Kind", "Mail"), None], ids=str)
def test_the_lines_inside_a_cell_do_not_choose_the_delimiter(tmp_path, delimiter, header):
    rows = [["hi", "ham"], ["a | b ; c, d\n" * 150, "ham"], ["win cash", "spam"]] * 200
    content = table([row[::-1] for row in rows], header, delimiter=delimiter)
    assert read(tmp_path, content) == expected(rows)


def test_a_lone_spam_near_the_top_is_no_header(tmp_path):
    rows = [[f"note {i}", "spam" if i == 2 else "ham"] for i in range(30)]
    assert read(tmp_path, table(rows, None)) == expected(rows)


def test_two_stray_quotes_do_not_swallow_the_rows_between_them(tmp_path):
    rows = [['"Free entry', "spam"], ["see you", "ham"], ['the screen is 15"', "ham"]]
    assert read(tmp_path, "".join(f"{y}\t{x}\n" for x, y in rows)) == expected(rows)
    trained().save(tmp_path / "model")
    assert len(read(tmp_path, "\n".join(x for x, _ in rows), "--load", tmp_path / "model")) == 3


@pytest.mark.parametrize("order", [1, -1])
def test_a_tsv_may_lack_most_of_its_labels(tmp_path, order):
    rows = [["Hi, Bob", None], ["Ok, see you", None], ["Yes, fine", None], ["g h", "ham"]]
    content = table([row[::order] for row in rows], ["text", "label"][::order], delimiter="\t")
    assert read(tmp_path, content) == expected(rows)


def test_lines_that_each_have_a_comma_are_messages(tmp_path):
    texts = ["Hi, Bob", "Ok, see you", "Yes, fine", "Win now, call us"]
    (model := trained()).save(tmp_path / "model")
    found = read(tmp_path, "\n".join(texts), "--load", tmp_path / "model")
    assert found == scores(model, texts).tolist()


@pytest.mark.parametrize("n", [1, 5])
def test_an_array_inside_a_record_is_not_the_rows(tmp_path, n):
    line = json.dumps({"urls": [{"text": "x"}], "text": "hi", "label": "ham"}) + "\n"
    assert read(tmp_path, line * n + line[:9] * (n > 1)) == expected([["hi", "ham"]] * n)


def test_a_stray_quote_in_a_quoted_tsv_is_text(tmp_path):
    rows = [['a "b"\nc', "ham"], ['"so"', "spam"]] * 3
    content = table(rows, delimiter="\t") + '"open\tham\n"Hi" you\tspam\n"open\tham\nend\tham'
    more = [['"open', "ham"], ['"Hi" you', "spam"], ['"open', "ham"], ["end", "ham"]]
    assert read(tmp_path, content) == expected(rows + more)


@pytest.mark.parametrize("stray", [b"\x92", b"\xff", b"\xc3"])
def test_a_stray_byte_costs_only_its_own_row(tmp_path, stray):
    rows = [["Le café ouvre à midi", "ham"], ["Gagnez un séjour", "spam"]] * 3
    content = table(rows).encode() + b"It" + stray + b"s late,ham\n"
    assert read(tmp_path, content) == expected(rows)
    assert "line 8: not utf-8 text" in cli("run", "-", input=content).stderr


def test_one_message_to_a_line_is_scored_by_a_saved_model(tmp_path):
    texts = [text for text, _ in ONE_LINE if text] + ["text", "---"]
    (model := trained()).save(tmp_path / "model")
    found = read(tmp_path, "\n".join(texts), "--load", tmp_path / "model")
    assert found == scores(model, texts).tolist()


def telegram_chat(name, *texts):
    notice = {"id": 1, "type": "service", "action": "create_group", "text": ""}
    messages = [{"id": 2, "type": "message", "from_id": "user1", "text": text} for text in texts]
    return {"name": name, "type": "private_group", "id": 7, "messages": [notice, *messages]}


@pytest.mark.parametrize("indent", [1, None])
def test_a_telegram_export_has_its_pieces_joined(tmp_path, indent):
    link = {"type": "text_link", "text": "here", "href": "https://win.example"}
    pieces = [{"type": "bold", "text": "Free"}, " prize ", link]
    texts = ['"messages": [', "Free prize here https://win.example"]
    chats = [telegram_chat("a", texts[0]), telegram_chat("b"), telegram_chat("c", pieces)]
    account = {"about": "Your Telegram data", "contacts": [{"a": 1}], "chats": {"list": chats}}
    (model := trained()).save(tmp_path / "model")
    chat = telegram_chat("a", texts[0], pieces)
    for export in (chat, dict(reversed(chat.items())), chat["messages"], account):
        found = read(tmp_path, json.dumps(export, indent=indent), "--load", tmp_path / "model")
        assert found == scores(model, texts).tolist()


def test_one_column_is_only_scored_and_its_commas_are_text(tmp_path):
    assert read(tmp_path, "text\nhello, you\nhi; there, all\n") == [0.5, 0.5]
    (model := trained()).save(tmp_path / "model")
    found = read(tmp_path, 'text\nhi\n"win, now"\nho\n', "--load", tmp_path / "model")
    assert found == scores(model, ["hi", "win, now", "ho"]).tolist()


def test_named_columns_nested_fields_and_encodings(tmp_path):
    nested = "".join(json.dumps({"mail": {"body": x}, "is": y}) + "\n" for x, y in TABLE)
    flags = "--text-field", "mail.body", "--label-field", "is"
    assert read(tmp_path, nested, *flags) == expected(TABLE)
    rows = [["привет мир", "ham"], ["ПРИВЕТ", "spam"]] * 2
    assert read(tmp_path, table(rows).encode("koi8-r"), "--encoding", "koi8-r") == expected(rows)


@pytest.mark.parametrize("name", data.MESSAGE_SETS)
def test_public_sets_are_read_row_for_row(name):
    require_data()
    ours = [each["proba"]["spam"] for each in predictions_of(data.path_of(name))]
    texts, labels = data.messages(name)
    if name == "sms-zh":  # it quotes as a CSV does, but for one line that was cut short
        texts = [t[1:-1].replace('""', '"') if t[0] == t[-1] == '"' else t for t in texts]
    assert ours == expected(zip(texts, labels, strict=True))


@pytest.mark.parametrize(
    ("content", "causes"),
    [
        (
            'text,label\n"a\nb",ham\nc\nd,ham,extra\ne,spam\n',
            ["line 4: 1 cell", "line 5: 3 cells"],
        ),
        (
            "text,label\na,ham\nbroken\nin,two,ham\nb,spam\n",
            ["line 3: 1 cell, but", "line 4: 3 cells"],
        ),
        (
            '{"text": "a"}\n{oops\n{"text": 5}\n{"text": "b", "label": 1}\n',
            ["line 2: not JSON", "line 3: no text"],
        ),
        (
            f'{{"text": "a"}}\n{{"text": "{"x" * 3_000_000}"}}\n[]\n{{"text": "b"}}\n',
            ["line 2: too large", "line 3: not a JSON object"],
        ),
        (
            f'text,label\na,ham\n"b"c,spam\n"{"x" * 3_000_000}",ham\nd,spam\n',
            ["line 3: bad quoting", "line 4: too large"],
        ),
        (
            'text,label\n"a\n\n",ham\n"' + "x\n" * 600_000 + '",ham\nd,spam\n"cut sho',
            ["line 5: too large", "line 600007: a quote is not closed"],
        ),
        (
            "__label__ham a\n__label__ham __label__spam b\n\nc __label__1 __label__0\n__label__1 d",
            ["line 2: several labels", "line 4: several labels"],
        ),
        (
            "@relation r\n@attribute text string\n@attribute class {ham,spam}\n@data\n"
            "'a',ham\n'b'\n% c\n{0 d, 7 e}\n{0 f, 1 spam}",
            ["line 6: 1 cell", "line 8: 3 cells"],
        ),
        (
            parquet([{"text": "x" * n} for n in (1, 2_000_000, 1, 2_000_000)]),
            ["line 2: too large", "line 4: too large"],
        ),
    ],
    ids=["csv", "cells", "json", "large", "quotes", "many lines", "fastText", "ARFF", "Parquet"],
)
def test_bad_rows_are_counted_and_named_by_line(content, causes):
    result = cli("run", "-", "--json", input=content)
    assert {"records": 2, "rejected": 2}.items() <= json.loads(result.stdout).items()
    assert all(cause in result.stderr for cause in causes)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no rows"),
        (b" \n,\n", "no rows"),
        (b'"a"b,c\n"d"e,f', "line 1: bad quoting"),
        (b"text,label\n", "no row could be used"),
        (bytes(range(256)) * 9, "not a text file"),
        (FORMS["gzip"][:-30], "cut short"),
        (b'[{"text": "a"},\n{"text": "b', "line 2: broken or overlong JSON"),
        (b'text,label\nok,ham\n"open,ham\nb,spam\nc,ham\n', "line 3: a quote is not closed"),
        (b"who,what,label\nme,hi there,ham\n", "--text-field; the columns are 'who', 'what'"),
        (b"text,a,b\nhi,ham,spam\nho,ham,ham\n", "--label-field"),
        (b"text,is_ham\nwin now,0\nsee you,1\n", "is 'is_ham' true of spam"),
        (b"a,b,kind\nsee you,me,rose\nwin now,you,iris\n", "--model adaptive"),
        (b'{"text": {"0": "a", "1": "b"}}', "orient='records'"),
        (FORMS["Parquet"][:-30], "Parquet that is damaged or cut short"),
        (b"<?xml version='1.0'?>\n<smses>\n", "is XML or HTML, which cannot be read"),
        (b"@relation r\n@attribute a real\n", "ARFF with no @attribute or no @data"),
        (b"See you soon\nWin a prize\n", "give it to --ham or --spam"),
        (b"text,label\na,ham\nb,spam\nc\nd\ne\n", "most rows were rejected, 3 of 5; line 4"),
        (b"text,text,label\na,b,ham\n", "two columns are named 'text'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_used_is_refused_and_nothing_is_written(tmp_path, content, cause):
    outputs = "--save", tmp_path / "model", "--out", tmp_path / "out"
    assert cause in cli("run", "-", *outputs, input=content, ok=False).stderr
    assert not list(tmp_path.iterdir())
