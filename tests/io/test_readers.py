"""A file as people really save it gives the same predictions as a clean one."""

import csv
import gzip
import io
import json

import openpyxl
import pandas as pd
import pytest
import xlwt

from benchmarks import data
from streamnb import SpamFilter
from tests.support import ROWS, cli, predictions_of, require_data

TRICKY = ['"Quoted", she said; twice', "two\nlines", "it's £5, café", ""]
TABLE = [[row["text"], row["label"]] for row in ROWS[:30]] + [[text, "ham"] for text in TRICKY]

QUOTED = [[text.replace('"', '""'), label] for text, label in TABLE]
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


def test_one_column_is_only_scored_and_its_commas_are_text(tmp_path):
    assert read(tmp_path, "text\nhello, you\nhi; there, all\n") == [0.5, 0.5]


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
    assert ours == expected(zip(*data.messages(name), strict=True))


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
    ],
    ids=["csv", "cells", "json", "large"],
)
def test_bad_rows_are_counted_and_named_by_line(content, causes):
    result = cli("run", "-", "--json", input=content)
    assert {"records": 2, "rejected": 2}.items() <= json.loads(result.stdout).items()
    assert all(cause in result.stderr for cause in causes)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no rows"),
        (b"text,label\n", "no row could be used"),
        (bytes(range(256)) * 9, "not a text file"),
        (FORMS["gzip"][:-30], "cut short"),
        (b'[{"text": "a"},\n{"text": "b', "line 2: broken or overlong JSON"),
        (b'text,label\nok,ham\n"open,ham\nb,spam\nc,ham\n', "line 3: a quote is not closed"),
        (b"who,what,label\nme,hi there,ham\n", "--text-field; the columns are 'who', 'what'"),
        (b"text,a,b\nhi,ham,spam\nho,ham,ham\n", "--label-field"),
        (b"text,is_ham\nwin now,0\nsee you,1\n", "is 'is_ham' true of spam"),
        (b"a,b,kind\n1,2,rose\n3,4,iris\n", "--model nb"),
        (b'{"text": {"0": "a", "1": "b"}}', "orient='records'"),
        (b"text,text,label\na,b,ham\n", "two columns are named 'text'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_used_is_refused_and_nothing_is_written(tmp_path, content, cause):
    outputs = "--save", tmp_path / "model", "--out", tmp_path / "out"
    assert cause in cli("run", "-", *outputs, input=content, ok=False).stderr
    assert not list(tmp_path.iterdir())
