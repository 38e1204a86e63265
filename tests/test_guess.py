"""The model that `run` chooses when no option names one."""

import json

import pytest

import streamnb
from streamnb.io.formats import delimited
from tests.io.test_tables import FORMS
from tests.support import SAMPLE, TEXTS, changing_table, cli, json_lines, predictions_of

ADAPTIVE = "--model", "adaptive"


def csv(header, row, n=40):
    return "\n".join([header, *(",".join(map(str, row(i))) for i in range(n))])


def figures(*arguments, input=None):
    return json.loads(cli("run", *arguments, "--json", input=input).stdout)


@pytest.mark.parametrize("form", FORMS)
def test_a_table_in_any_format_goes_to_the_adaptive_model(form):
    found = predictions_of("-", input=FORMS[form])
    assert found == predictions_of("-", *ADAPTIVE, input=FORMS[form])
    assert found[-1]["lessons"]


@pytest.mark.parametrize(
    "content",
    [
        csv("a,b,label", lambda i: (i % 7, i % 3, i % 2)),
        csv("a,b,kind", lambda i: (i % 7, i % 3, ["Iris versicolor", "Iris virginica"][i % 2])),
        csv("a,city,class", lambda i: (i % 7, ["New York", "San Jose"][i % 2], "xyz"[i % 3])),
        csv("at,ref,a,class", lambda i: (f"2027-01-01 10:{i:02}", f"r{i}x", i % 7, "xy"[i % 2])),
    ],
    ids=["numbers", "labels of two words", "a category of two words", "times and references"],
)
def test_words_that_are_no_text(content):
    found = figures("-", input=content)
    assert (found["model"], found["labelled"]) == ("adaptive", 40)


@pytest.mark.parametrize(
    "text",
    [
        lambda i: f"see you soon {i}",
        lambda i: f"我晚点到家你们先吃{i}",
        lambda i: ["win a free prize if you call now", "are we still on for lunch today"][i % 2],
        lambda i: f"http://win.example/{i}",
    ],
    ids=["phrases", "Chinese", "sentences that repeat", "links"],
)
def test_messages_in_a_column_of_another_name_are_not_learned_as_a_table(text):
    content = csv("who,what,label", lambda i: (f"user{i}x", text(i), ["ham", "spam"][i % 2]))
    error = cli("run", "-", input=content, ok=False).stderr
    assert all(flag in error for flag in ("--text-field", "--model adaptive"))
    assert "model" not in figures("-", "--text-field", "what", input=content)


def test_a_column_of_names_may_be_left_out():
    content = csv("name,sex,age,class", lambda i: (f"Mr No{i}x", "mf"[i % 2], i % 9, "xy"[i % 2]))
    assert "--model adaptive" in cli("run", "-", input=content, ok=False).stderr
    assert figures("-", "--ignore-field", "name", input=content)["model"] == "adaptive"


def test_what_could_be_short_messages_stays_with_the_spam_filter():
    content = csv("n,said,label", lambda i: (i % 7, ["hi", "win"][i % 2], i % 2))
    assert predictions_of("-", input=content) == predictions_of(
        "-", "--model", "spam", input=content
    )
    assert "--model adaptive" in cli("run", "-", input=content).stderr


@pytest.mark.parametrize("flags", [["--spam-label", "Pear"], ["--set", "tenant=colour"]])
def test_an_option_of_the_spam_filter_chooses_it(flags):
    errors = [
        cli("run", "-", *flags, *model, input=FORMS["csv"], ok=False).stderr
        for model in ([], ["--model", "spam"])
    ]
    assert errors[0] == errors[1]


def test_several_files_with_every_option(tmp_path):
    rows = list(changing_table(2550, change_at=2500))
    paths, saved = [tmp_path / "a.jsonl", tmp_path / "b.jsonl"], tmp_path / "model.snb"
    for path, some in zip(paths, (rows[:600], rows[600:]), strict=True):
        path.write_text(json_lines(some))
    flags = ["--set", "max_bytes=5e6", "--cost", "keep:a=3", "--cost", "drop=1", "--label-delay", 9]
    found = figures(*paths, *flags, "--save", saved)
    assert found == figures(*paths, *flags, *ADAPTIVE)
    model = streamnb.load(saved).model
    assert (model.n_lessons, model.settings["max_bytes"]) == (2550, 5_000_000)
    assert (found["time_scale"], found["is_drifting"]) == (model.time_scale, True)
    out = cli("run", *paths, *flags).stdout
    assert "AdaptiveBayes" in out
    assert f"half-life of {model.time_scale:.0f} lessons; the stream is drifting" in out


def test_the_scale_that_never_forgets_is_sound_json():
    assert figures("-", "--ignore-label", 2, input="a,b\n1.5,2\n")["time_scale"] is None


def test_other_models_say_nothing_of_time_scales():
    assert "time scale" not in cli("run", SAMPLE).stdout
    assert "time_scale" not in figures("-", "--model", "nb", input=FORMS["csv"])


@pytest.mark.parametrize(
    "content", [FORMS["csv"], csv("v1,v2", lambda i: ("ham", " ".join(TEXTS[i].split(","))))]
)
def test_the_choice_takes_no_further_reading(content, monkeypatch):
    readings, grids = [], delimited.grids
    monkeypatch.setattr(delimited, "grids", lambda *a: readings.append(a) or grids(*a))
    cli("run", "-", input=content)
    assert len(readings) == 2  # of the first rows, and then of all


def test_one_category_and_a_label_are_a_table():
    content = csv("colour,label", lambda i: (["red", "blue"][i % 2], ["cat", "dog"][i % 2]))
    assert figures("-", input=content)["model"] == "adaptive"


def test_rows_sorted_by_label_give_a_model_that_knows_every_class(tmp_path):
    content = csv("a,b,kind", lambda i: (i // 30 + i % 7 / 10, i % 5, "xyz"[i // 30]), n=90)
    assert "sorted by label" in cli("run", "-", "--save", tmp_path / "m.snb", input=content).stderr
    model = streamnb.load(tmp_path / "m.snb")
    assert [model.predict_one({"a": a + 0.3, "b": 1}) for a in range(3)] == ["x", "y", "z"]


def test_an_order_by_label_that_the_first_rows_hide_fails_the_run_unless_it_is_meant(tmp_path):
    content, saved = (
        csv("a,b,label", lambda i: (i % 9, i % 5, "xy"[i // 3000]), n=6000),
        tmp_path / "m",
    )
    assert "sorted by label" in cli("run", "-", "--save", saved, input=content, ok=False).stderr
    assert not saved.exists()
    assert figures("-", *ADAPTIVE, input=content)["labelled"] == 6000
