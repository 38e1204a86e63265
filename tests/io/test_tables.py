"""Tables of features, as people save them."""

import io
import itertools
import json
import random

import openpyxl
import pyarrow as pa
import pytest

import streamnb
from benchmarks import data
from streamnb import MixedNB
from tests.io.test_readers import parquet, spreadsheet, table
from tests.support import cli, predictions_of, require_data

_random = random.Random(0)
HEADER = ["weight", "price", "colour", "doors", "ripe", "kind"]
ROWS = [
    [
        round(_random.gauss(i % 2, 1), 2),
        _random.randrange(900, 3000) if i % 7 else None,
        _random.choice(["green", "grün"]),
        _random.choice(["2", "4", "more"]),
        _random.random() < 0.5,
        ["Apple", "Pear"][i % 2],
    ]
    for i in range(30)
]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def rewritten(change, **dialect):
    return table(
        [[change(cell, i) for cell in row] for i, row in enumerate(ROWS)], HEADER, **dialect
    )


def european(cell, _):
    return f"{cell:,}".translate(str.maketrans(",.", ".,")) if type(cell) in (int, float) else cell


def arff_cell(cell):
    return "?" if cell is None else f" '{cell}'" if isinstance(cell, str) else str(cell)


ARFF = """% Fruit, with 'quotes' and {braces}
@RELATION fruit
@attribute weight REAL
@attribute 'price' integer
@attribute colour {green, 'grün'}
@attribute doors{2,4,more}
@attribute ripe {True,False}
@attribute kind {Apple,Pear}

@DATA
%
"""
FORMS = {
    "csv": table(ROWS, HEADER),
    "no header": table(ROWS, None),
    "decimal commas": rewritten(european, delimiter=";"),
    "quoted decimal commas": rewritten(european),
    "thousands": rewritten(lambda cell, _: f"${cell:,}" if type(cell) is int else cell),
    "accountants' minus": rewritten(lambda c, _: f"({-c})" if type(c) is float and c < 0 else c),
    "missing marks": rewritten(lambda cell, i: ["?", "NA", "n/a"][i % 3] if cell is None else cell),
    "case and spaces": rewritten(
        lambda c, i: f" {c.upper()} " if i > 9 and isinstance(c, str) else c
    ),
    "full stops": rewritten(lambda c, i: f"{c}." if i > 9 and isinstance(c, str) else c),
    "a title": "Fruit,May,,,,\n\n" + table(ROWS, HEADER) + ",,,,,\n",
    "Id": table([[7 * i % 30, *row] for i, row in enumerate(ROWS)], ["Id", *HEADER]),
    "row numbers": table([[i + 1, *row] for i, row in enumerate(ROWS)], ["n", *HEADER]),
    "Windows-1252": table(ROWS, HEADER).encode("cp1252"),
    "xlsx": spreadsheet([HEADER, *ROWS]),
    "Parquet": parquet(RECORDS),
    "Parquet of text": parquet(
        [{k: v and str(v) for k, v in r.items()} | {"ripe": r["ripe"]} for r in RECORDS]
    ),
    "ARFF": ARFF + "".join(f"{','.join(map(arff_cell, row))} % row\n" for row in ROWS),
    "sparse ARFF": ARFF
    + "".join(
        "{"
        + ", ".join(f"{i} {arff_cell(c)}" for i, c in enumerate(row) if c not in ("green", "2"))
        + "}\n"
        for row in ROWS
    ),
    "a row of units": table([["-"] * 6, *ROWS], HEADER),
    "Markdown": "```\n"
    + "".join(
        f"| {' | '.join(str(c).replace('None', '') for c in row)} |\n"
        for row in [HEADER, [":--"] * 6, *ROWS]
    )
    + "```",
    "a delimiter at each row's end": table([[*row, ""] for row in ROWS], HEADER),
    "JSON without what is missing": "".join(
        json.dumps(
            {k.replace("kind", "class"): v for k, v in r.items() if v is not None}
            | {f"x{i}{j}": None for j in range(9)}
        )
        + "\n"
        for i, r in enumerate(RECORDS)
    ),
    "JSON": json.dumps(RECORDS).replace('"kind"', '"class"').replace("null", "NaN"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_alike(form):
    model = MixedNB()
    expected = model.predict_learn_many(
        [dict(list(r.items())[:-1]) for r in RECORDS], [r[-1] for r in ROWS]
    )
    found = predictions_of("-", "--model", "nb", input=FORMS[form])
    assert [list(each["proba"]) for each in found[:3]] == [[], ["Apple"], ["Apple", "Pear"]]
    assert [each["proba"]["Pear"] for each in found[2:]] == pytest.approx(expected[2:, 1])


def test_a_word_among_numbers_is_a_bad_row_unless_they_are_named_as_categories():
    content = FORMS["csv"] + "heavy,1,green,2,true,Pear\n"
    result = cli("run", "-", "--model", "nb", "--json", input=content)
    assert "line 32: 'weight' holds numbers" in result.stderr
    assert json.loads(result.stdout)["rejected"] == 1
    out = cli("run", "-", "--model", "nb", "--category-field", "weight", input=content).stdout
    assert "1 numeric and 4 categorical features, labels from 'kind'" in out


def test_the_last_column_is_no_label_if_it_is_a_measure_or_a_known_feature(tmp_path):
    measures = table([row[::-1] for row in ROWS], HEADER[::-1])
    assert "--label-field" in cli("run", "-", "--model", "nb", input=measures, ok=False).stderr
    cli("run", "-", "--model", "nb", "--save", tmp_path / "model", input=FORMS["csv"])
    unlabelled = table([row[:-1] for row in ROWS], HEADER[:-1])
    assert (
        "no labels found" in cli("run", "-", "--load", tmp_path / "model", input=unlabelled).stdout
    )


def test_public_files_with_no_options(tmp_path):
    require_data()

    def figures(path, *flags):
        return json.loads(cli("run", data.ROOT / path, "--json", *flags).stdout) | {"read": None}

    assert figures("wild/kaggle-spam.csv", "--save", tmp_path / "model")["records"] == 5572
    assert "£" in cli("explain", tmp_path / "model", "£").stdout
    clean, gbk = (
        figures(p, "--model", "nb") for p in ("tables/watermelon3.csv", "wild/watermelon3-gbk.csv")
    )
    assert clean == gbk
    iris = predictions_of(data.ROOT / "tables" / "Iris.csv", "--model", "nb")
    expected = MixedNB().predict_learn_many(*data.table("Iris"))
    assert list(iris[-1]["proba"].values()) == pytest.approx(expected[-1])


def test_a_feature_keeps_its_name_kind_and_spelling_from_file_to_file(tmp_path):
    train, test, saved = tmp_path / "train", tmp_path / "test", tmp_path / "model"
    train.write_text(FORMS["csv"])
    test.write_text("WEIGHT,Colour,doors,RIPE\n0.5,GREEN,4,TRUE\n")
    both = predictions_of(train, test, "--model", "nb", "--label-field", "kind", "--save", saved)
    x = {"weight": 0.5, "colour": "green", "doors": "4", "ripe": True}
    expected = streamnb.load(saved).predict_proba_one(x)
    assert both[-1]["proba"] == predictions_of(test, "--load", saved)[0]["proba"] == expected
    assert predictions_of(train, test, "--model", "nb") == both
    why = json.loads(
        cli("explain", saved, "Weight=0,5", "doors=4", "colour=GREEN", "--json").stdout
    )
    assert {"weight = 0.5", "doors = 4", "colour = green"} <= dict(why["parts"]).keys()
    assert "no feature 'wait'" in cli("explain", saved, "wait=1", ok=False).stderr
    assert (
        "no column is a feature"
        in cli("run", "-", "--load", saved, input=FORMS["no header"], ok=False).stderr
    )


@pytest.mark.parametrize(
    "head",
    ["colour,size,edible", "2019,2020,outcome", "Report,2024,Sales\ncolour,size,label", "0,1,2"],
)
def test_headers_that_look_like_data(head):
    rows = "".join(f"{i % 3 + 5},{i % 5},{['edible', 'poison'][i % 2]}\n" for i in range(20))
    rows = rows.replace("5,", "red,") if head.startswith("colour") else rows
    found = predictions_of(
        "-", "--model", "nb", input=f"{head}\n{rows}\ufeff{head.split()[-1]}\n{rows}"
    )
    assert (len(found), list(found[-1]["proba"])) == (40, ["edible", "poison"])


def test_numbers_and_labels_that_first_come_late():
    rows = [{"a": "x"}] * 2100 + [
        {"a": "x", "n": str(i % 2 + i / 99), "Label": i % 2} for i in range(30)
    ]
    found = predictions_of("-", "--model", "nb", input="\n".join(map(json.dumps, rows)))
    assert found[-1]["lessons"] == 29
    assert found[-1]["proba"]["1"] > 0.99


def test_a_column_that_is_filled_late_may_have_decimal_commas():
    content = (
        "a;n;label\n" + "x;;0\n" * 2100 + "".join(f"x;{i % 2},{i};{i % 2}\n" for i in range(30))
    )
    assert predictions_of("-", "--model", "nb", input=content)[-1]["lessons"] == 2129


def test_minus_may_be_a_value_and_a_class():
    rows = list(itertools.product("-+", repeat=3)) * 3
    assert len(predictions_of("-", "--model", "nb", input=table(rows, ["a", "b", "class"]))) == 24


def test_parquet_says_which_columns_are_categories_and_which_are_lists():
    rows = [{"zip": i % 9 * 7, "tags": [i], "label": i % 2} for i in range(30)]
    content = parquet(rows, pa.feather.write_feather, zip=pa.dictionary(pa.int8(), pa.int64()))
    assert "'tags' holds lists" in cli("run", "-", "--model", "nb", input=content, ok=False).stderr
    out = cli("run", "-", "--model", "nb", "--ignore-field", "tags", input=content).stdout
    assert "0 numeric and 1 categorical" in out


def test_hidden_and_cover_sheets_are_passed_over():
    book, out = openpyxl.load_workbook(io.BytesIO(FORMS["xlsx"])), io.BytesIO()
    book.create_sheet("About", 0).append(["Figures for May"])
    (hidden := book.create_sheet("Lookup", 0)).sheet_state = "hidden"
    for row in [HEADER, *ROWS[:9]]:
        hidden.append(row)
    book.active = 2
    book.save(out)
    assert len(predictions_of("-", "--model", "nb", input=out.getvalue())) == 30
