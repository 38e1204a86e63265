"""A prediction's reasons are the strongest parts of `debug_one`, as the model then stood."""

import csv
import json

import pandas as pd
import pyarrow.parquet
import pytest

import streamnb
from streamnb import catalog
from streamnb.models.explanation import MAX_NAME_LENGTH
from tests.models.zoo import RESTLESS, ZOO
from tests.support import ROWS, TEXTS, cli, predictions_of, trained

CONSTANT = "(bias)", "(prior)"
IN_THE_LOOP = {name: case for name, case in (ZOO | RESTLESS).items() if "network" not in name}


def strongest(model, x, n):
    parts = [part for part in model.debug_one(x).parts if part[0] not in CONSTANT][:n]
    return [{"name": name, "weight": pytest.approx(weight)} for name, weight in parts]


def saved(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


TABLE = [
    {"hue": "rgb"[i % 3], "size": i % 7 + 0.5, "label": "ab"[i % 3 == 0 or i % 7 > 4]}
    for i in range(60)
]


@pytest.mark.parametrize("kind", ["spam", "text", "cosine", "nb", "aode", "tan"])
def test_each_row_has_the_reasons_from_before_its_own_label(kind, tmp_path):
    model = catalog.create(kind, {})
    rows = TABLE if model.reads == "fields" else ROWS[:: 1 if kind == "spam" else 5]
    rows = [row if i % 3 else row | {"label": None} for i, row in enumerate(rows, 1)]
    flags = saved(tmp_path / "rows.jsonl", rows), "--model", kind, "--no-silence"
    found, plain = predictions_of(*flags, "--reasons", 3), predictions_of(*flags)
    assert found[0]["reasons"] == []
    assert sum(len(each["reasons"]) for each in found) > len(rows)
    for row, prediction, without in zip(rows, found, plain, strict=True):
        x = row.get("text") or {name: row[name] for name in ("hue", "size")}
        assert prediction.pop("reasons") == strongest(model, x, 3)
        assert prediction == without
        if row["label"]:
            model.learn_one(x, row["label"])


@pytest.mark.parametrize("name", ZOO)
def test_an_iterator_and_a_series_get_the_reasons_of_a_list(name):
    model, xs = ZOO[name].trained(), list(ZOO[name].records[:6])
    expected = model.predict_learn_why(xs, None, None, 3)[2]
    for same in iter(xs), pd.Series(xs, index=range(9, 3, -1)):
        assert model.predict_learn_why(same, None, None, 3)[2] == expected


def test_a_frame_of_counts_gets_reasons():
    model, rows = streamnb.MultinomialNB(), [{"a": 1, "b": 0}, {"a": 0, "b": 1}]
    model.learn_many(rows, ["x", "y"])
    found = model.predict_learn_why(pd.DataFrame(rows), ["x", "y"], None, 3)[2]
    assert [[reason.name for reason in each] for each in found] == [["a"], ["b"]]


def test_late_labels_have_no_reasons_of_their_own(tmp_path):
    model, path = streamnb.SpamFilter(), saved(tmp_path / "rows.jsonl", ROWS[:80])
    found = predictions_of(path, "--label-delay", 5, "--reasons", 2, "--no-silence")
    for i, prediction in enumerate(found):
        if i > 5:
            model.learn_one(TEXTS[i - 6], ROWS[i - 6]["label"])
        assert prediction["reasons"] == strongest(model, TEXTS[i], 2)


def test_a_batch_quotes_each_message_in_its_own_spelling():
    model = streamnb.SpamFilter()
    model.predict_learn_many(["£500", "ok"], [True, False])
    texts = ["£500", "£ 500", "", "win c a s h", "£500"]
    _, _, found = model.predict_learn_why(texts, None, None, 50)
    names = [[reason.name for reason in each] for each in found]
    assert names == [[part["name"] for part in strongest(model, text, 50)] for text in texts]
    assert ["£500" in each for each in names] == [True, False, False, False, True]
    assert "£ 500" in names[1]


def test_a_fact_is_named_with_its_value_which_is_cut_short():
    model, sender = streamnb.SpamFilter(categories=["from"], tenant="to"), "x" * 5000
    for i in range(9):
        model.learn_one({"text": f"w{i}", "from": sender, "to": "t"}, True)
        model.learn_one({"text": f"v{i}", "from": "friend", "to": "t"}, False)
    _, _, [found] = model.predict_learn_why(
        [{"text": "", "from": sender, "to": "t"}], None, None, 2
    )
    cut = f"from = {sender}"[: MAX_NAME_LENGTH - 1] + "…"
    assert {reason.name for reason in found} == {cut, "(this tenant's own labels)"}


def test_tables_of_predictions_have_them_in_columns_and_as_text(tmp_path):
    trained().save(model := tmp_path / "model.snb")
    rows = [{"text": "=1+1", "label": "spam"}] * 4 + [{"text": ""}]
    flags = saved(tmp_path / "rows.jsonl", rows), "--load", model, "--reasons", 50
    expected = [each["reasons"] for each in predictions_of(*flags)]
    for name in ("out.csv", "out.parquet"):
        cli("run", *flags, "--out", tmp_path / name)
    table = pyarrow.parquet.read_table(tmp_path / "out.parquet").to_pylist()
    for row, reasons in zip(table, expected, strict=True):
        cells = [(row.get(f"reason.{i}"), row.get(f"weight.{i}")) for i in range(1, 51)]
        assert [{"name": name, "weight": w} for name, w in cells if name] == reasons
    cells = {c for row in csv.reader((tmp_path / "out.csv").read_text().splitlines()) for c in row}
    assert "'=1" in cells
    assert not [cell for cell in cells if cell.startswith("=")]


def test_too_many_are_refused():
    assert "0<=x<=50" in cli("run", "any.csv", "--reasons", 51, ok=False).output
    with pytest.raises(streamnb.InputError, match="from 0 to 50"):
        streamnb.Settings(reasons=-1)


@pytest.mark.parametrize("case", IN_THE_LOOP.values(), ids=IN_THE_LOOP)
def test_a_batch_has_the_reasons_of_one_record_at_a_time_and_learns_the_same(case):
    model, alone, plain = case.make(), case.make(), case.make()
    xs = case.records[:24]
    ys = [None if i % 5 == 4 else case.labels[i * i % 7 % len(case.labels)] for i in range(24)]
    proba, _, found = model.predict_learn_why(model.read_ahead(xs), ys, None, 4)
    assert (proba == plain.predict_learn_many(xs, ys)).all()
    assert model.to_bytes() == plain.to_bytes()
    assert any(found)
    for x, y, reasons in zip(xs, ys, found, strict=True):
        assert reasons == alone.predict_learn_why([x], [y], None, 4)[2][0]


def test_values_are_named_as_each_record_has_them_with_their_parents():
    model = streamnb.KDB(structure={"c": ["a", "b"]}, bins=None)
    model.learn_many([{"a": 1, "b": "p", "c": "u"}, {"a": 0, "b": "q", "c": "v"}], ["yes", "no"])
    xs = [{"c": "u", "z": None, "b": "p", "a": 1}, {"a": True, "b": "new", "c": "u"}, {"c": "v"}]
    found = model.predict_learn_why(xs, None, None, 9)[2]
    assert [{reason.name for reason in each} for each in found] == [
        {"a = 1", "b = p", "c = u | a = 1, b = p"},
        {"a = true", "c = u | a = true"},
        {"c = v"},
    ]


def test_counts_and_texts_in_one_batch_are_each_named_in_their_way():
    model = streamnb.MultinomialNB()
    xs = [{"gone": None, 7: 2}, "ox", {"x" * 500: 1}]
    model.learn_many([*xs, {"other": 1}], ["a", "a", "a", "b"])
    found = model.predict_learn_why(xs, None, None, 1)[2]
    assert [reason.name for [reason] in found] == ["7", "ox", "x" * (MAX_NAME_LENGTH - 1) + "…"]
