"""Which column holds the labels, what they mean, and runs that would lose a class."""

import json

import pytest

from tests.io.test_readers import table
from tests.support import IS_SPAM, TEXTS, cli, predictions_of, scores, trained


def named(ham, spam, header=("label", "text")):
    return table([[spam if y else ham, x] for x, y in zip(TEXTS, IS_SPAM, strict=True)], header)


def figures(content, *flags):
    return json.loads(cli("run", "-", "--json", *flags, input=content).stdout) | {"read": None}


def failure(content, *flags):
    return cli("run", "-", *flags, input=content, ok=False).stderr.splitlines()[-1]


def label_field(content, *flags):
    return json.loads(cli("run", "-", "--json", *flags, input=content).stdout)["read"][0][
        "label_field"
    ]


@pytest.mark.parametrize(
    "names", ["Normal,Spam", "ok,junk", "Not Spam,SPAM", "non-spam,'spam'", "N,Y", "не спам,Спам"]
)
@pytest.mark.parametrize(
    "header", [("label", "text"), ("v1", "v2"), ("type", "sms"), None], ids=str
)
def test_the_usual_names_are_understood(names, header):
    content = named(*names.split(","), header)
    if names == "N,Y" and header == ("type", "sms"):
        assert "true of spam?" in failure(content)
    else:
        assert figures(content) == figures(named("ham", "spam"))


@pytest.mark.parametrize("names", ["Wanted,Spam", "ham,Phish", "Personal,Advert", "1,2", "-1,1"])
@pytest.mark.parametrize(
    "header", [("label", "text"), ("Category", "text"), ("v1", "v2"), None], ids=str
)
def test_other_names_fail_the_run_until_they_are_named(tmp_path, names, header):
    ham, spam = names.split(",")
    content = named(ham, spam, header)
    assert "--spam-label and --ham-label" in failure(content, "--save", tmp_path / "model")
    assert not list(tmp_path.iterdir())
    flags = f"--ham-label={ham}", f"--spam-label={spam}"
    assert figures(content, *flags) == figures(named("ham", "spam"))


def test_naming_one_code_does_not_leave_the_other_its_meaning():
    assert "got '1'" in failure(named(1, 0), "--spam-label", 0)
    assert figures(named(1, 0), "--spam-label", 0, "--ham-label", 1) == figures(named(0, 1))
    assert "cannot be both" in failure(named(0, 1), "--spam-label", 1, "--ham-label", 1)
    assert "is for the spam filter" in failure(named(0, 1), "--spam-label", 1, "--model", "text")


def test_a_third_class_fails_the_run_unless_it_is_ignored():
    content = named("ham", "spam") + "unsure,Is this you\n" * 9
    assert "'unsure' (9 rows)" in failure(content)
    found = figures(content, "--ignore-label", "Unsure")
    assert (found["records"] - found["labelled"], found["bad_labels"]) == (9, 0)


def test_unusable_labels_pass_only_in_a_run_that_just_scores(tmp_path):
    (model := trained()).save(path := tmp_path / "model")
    found = predictions_of("-", "--load", path, input=named("Inbox", "Sent"))
    assert [each["proba"]["spam"] for each in found] == scores(model).tolist()
    assert "no label could be used" in failure(
        named("Inbox", "Sent"), "--load", path, "--save", path
    )


def test_a_class_whose_rows_are_all_rejected_fails_the_run():
    rows = [{"text": "hello", "label": "ham"}] * 20 + [{"text": ["win"], "label": "spam"}] * 2
    assert "2 of the 2 rows of the class 'spam'" in failure(json.dumps(rows))
    content = "text,label\n" + "hello,ham\n" * 20 + "win, now,spam\n" * 5
    assert "5 of the 6 rows of the class 'spam'" in failure(content + "win,spam\n")
    assert "of the class 'spam'" in failure(content + "hi,other\n", "--model", "text")
    assert "a whole class may be lost" in failure(content.replace(", now,", " "))
    assert figures("label,text\n" + "ham,hello\n" * 20 + "ham,yes, now\n" * 5)["rejected"] == 5


def test_a_few_odd_rows_are_no_class():
    assert figures("text,label\n" + "hello,ham\n" * 400 + "cut\n" * 3)["rejected"] == 3
    rows = [{"text": "hi"}] * 20 + [{"text": "win", "label": "spam"}] * 9 + [{"photo": 1}] * 3
    assert figures(json.dumps(rows))["rejected"] == 3
    content = "label,text\n" + "a,some words\nb,more words\nThanks\na,b,extra\n" * 5
    assert figures(content, "--model", "text")["rejected"] == 10


@pytest.mark.parametrize("header", ["category", "status"])
@pytest.mark.parametrize("values", [["normal"], ["ok", "promo"]], ids=str)
def test_a_word_for_ham_makes_no_label_without_one_for_spam(tmp_path, header, values):
    trained().save(path := tmp_path / "model")
    rows = [
        [values[i % len(values)], x, "spam" if IS_SPAM[i] else "ham"] for i, x in enumerate(TEXTS)
    ]
    assert label_field(table([r[:2] for r in rows], [header, "text"]), "--load", path) is None
    assert label_field(table(rows, [header, "text", "verdict"])) == "verdict"


def test_an_empty_filter_asks_which_column_of_codes_is_the_label():
    rows = [["abcd"[i % 4], x, +IS_SPAM[i]] for i, x in enumerate(TEXTS)]
    assert "--label-field" in failure(table(rows, ["room", "text", "verdict"]))


def test_each_cause_gets_a_few_lines_and_its_count():
    content = named("ham", "spam") + "ham,a,b\nham,a,b,c\n" * 50 + '"a"b,c\n'
    lines = cli("run", "-", input=content).stderr.splitlines()
    assert [line.split(": ")[1][:3] for line in lines[:4]] == ["3 c", "4 c", "3 c", "bad"]
    assert lines[4:] == ["In all, 100 rows like this: 3 cells, but the file has 2 columns"]


def test_labels_that_look_alike_are_one_class():
    labels = [
        ">50K",
        "<=50K",
        ">50K.",
        "'<=50k'",
        "big_cat",
        "Big cat",
        "A",
        "A-",
        "A+",
        "1",
        "-1",
        "t 1",
        "t -1",
    ]
    content = table([[i % 3, y] for i, y in enumerate(labels * 2)], ["size", "label"])
    classes = predictions_of("-", "--model", "nb", input=content)[-1]["proba"]
    assert set(classes) == {">50K", "<=50K", "big_cat", "A", "A-", "A+", "1", "-1", "t 1", "t -1"}


def test_the_summary_says_that_na_is_missing_and_how_to_keep_it():
    content = table([[i % 5, y] for i, y in enumerate(["EU", "NA", "APAC"] * 6)], ["n", "class"])
    out = cli("run", "-", "--model", "nb", input=content).stdout
    assert "6 labels 'NA' taken as missing (--category-field class keeps them)" in out
    assert figures(content, "--model", "nb", "--category-field", "class")["labelled"] == 18


@pytest.mark.parametrize("row", ["-,-,-", "?,NA,unit", ",,unit"])
def test_a_row_with_no_feature_teaches_nothing(row):
    content = f"a,b,label\n{row}\n" + "".join(f"{i % 7},{i % 3},{i % 2}\n" for i in range(30))
    assert list(predictions_of("-", "--model", "nb", input=content)[-1]["proba"]) == ["0", "1"]


def test_the_label_is_found_beside_several_text_fields():
    rows = [[f"head {i}", f"story {i}", ["sport", "money"][i % 2], "abc"[i % 3]] for i in range(12)]
    flags = "--model", "text", "--text-field", "top", "--text-field", "story"
    assert label_field(table([r[:3] for r in rows], ["top", "story", "desk"]), *flags) == "desk"
    assert "--label-field" in failure(table(rows, ["top", "story", "desk", "by"]), *flags)


@pytest.mark.parametrize(
    ("header", "label"),
    [
        ("Outcome,dose,visits", "Outcome"),
        ("sick,dose,visits", None),
        ("sex,dose,cover_type", "cover_type"),
        ("dose,sex,quality", "quality"),
    ],
)
def test_a_count_in_the_last_column_is_no_label_if_another_is_likelier(header, label):
    content = f"{header}\n" + "".join(f"{i % 2},{i / 7:.2f},{i * i % 13}\n" for i in range(60))
    if label:
        assert label_field(content, "--model", "nb") == label
    else:
        assert "--label-field" in failure(content, "--model", "nb")


@pytest.mark.parametrize(("header", "n_first"), [("", 2), ("kind,dose,visits\n", 3)])
def test_a_count_with_many_values_is_no_label(header, n_first):
    rows = "".join(f"{i % n_first},{i / 7:.2f},{i * 5 % 14}\n" for i in range(60))
    assert "--label-field" in failure(header + rows, "--model", "nb")


def test_two_likely_labels_get_a_request():
    content = "Survived,age,port\n" + "".join(
        f"{i % 2},{i % 9},{'SCQ'[i % 3]}\n" for i in range(30)
    )
    assert "--label-field" in failure(content, "--model", "nb")
