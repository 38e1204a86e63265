"""Facts and tenants, in Python and through the commands."""

import json
import random
from email.message import EmailMessage

import numpy as np
import pytest

import streamnb
from streamnb import InputError, SpamFilter
from tests.support import IS_SPAM, TEXTS, cli, predictions_of, scores, trained

SETTINGS = {"categories": ["sender"], "tenant": "account"}
FLAGS = ["--category-field", "sender", "--tenant-field", "account"]
ROWS = [
    {"text": text, "sender": f"s{i % 7}", "account": i % 3, "label": "spam" if spam else "ham"}
    for i, (text, spam) in enumerate(zip(TEXTS[:80], IS_SPAM, strict=False))
]


def newsletter(rng):
    topics = "bitcoin wallet staking ledger token market chart mining yield exchange fees swap"
    return " ".join(rng.sample(topics.split(), 7))


def test_a_sender_counts_where_the_text_does_not_tell():
    model, rng = trained(**SETTINGS), random.Random(0)
    for _ in range(4):
        model.learn_one({"text": newsletter(rng), "sender": "pest"}, "spam")
        model.learn_one({"text": newsletter(rng), "sender": "friend"}, "ham")
    text = newsletter(rng)
    assert [model.predict_one({"text": text, "sender": s}) for s in ("pest", "friend")] == [1, 0]
    assert dict(model.debug_one({"text": text, "sender": "pest"}).parts)["sender = pest"] > 1


@pytest.mark.parametrize(("facts", "n"), [({"sender": "news"}, 2), ({}, 15)])
def test_one_tenants_spam_is_anothers_wanted_mail(facts, n):
    model, rng = trained(**SETTINGS), random.Random(0)
    for _ in range(n):
        for account in "ab":
            model.learn_one({"text": newsletter(rng), "account": account} | facts, account == "a")
    for account in "ab":
        later = [{"text": newsletter(rng), "account": account} | facts for _ in range(50)]
        assert np.mean((scores(model, later) > 0.5) == (account == "a")) >= 0.9


def test_one_label_from_a_tenant_settles_that_message_for_it_alone():
    model = trained(**SETTINGS)
    model.predict_learn_many([{"text": TEXTS[1], "account": i} for i in range(50)], [True] * 50)
    model.learn_one({"text": TEXTS[1], "account": "keen"}, "ham")
    assert [model.predict_one({"text": TEXTS[1], "account": a}) for a in ("keen", 1, "new")] == [
        0,
        1,
        1,
    ]


def test_an_unreliable_reporter_can_teach_its_own_mailbox_and_no_other():
    model, ham = (
        trained(**SETTINGS),
        [t for t, spam in zip(TEXTS, IS_SPAM, strict=True) if not spam],
    )
    start, lessons = model.contents(), []
    for account, texts in (("odd", ham[:60]), ("other", ham[60:90])):
        xs = [{"text": text, "account": account} for text in texts]
        lessons += model.predict_learn(xs, [True] * len(xs), ["odd"] * len(xs))[1]
        assert set(scores(model, xs) > 0.5) == {account == "odd"}
    for lesson in lessons:
        model.retract(lesson)
    assert model.contents() == start


def test_a_new_tenant_starts_from_the_shared_model():
    model, plain = SpamFilter(tenant="account"), trained()
    model.predict_learn_many([{"text": t, "account": i % 5} for i, t in enumerate(TEXTS)], IS_SPAM)
    found = scores(model, [{"text": text, "account": "new"} for text in TEXTS])
    assert found.tolist() == scores(model).tolist() == scores(plain).tolist()


def test_memory_stays_capped_and_common_words_survive_a_flood_of_tenants():
    model, n = trained(max_tokens=20_000, **SETTINGS), 100_000
    xs = [{"text": TEXTS[i % 320], "account": i, "sender": -i} for i in range(n)]
    model.predict_learn_many(xs, [IS_SPAM[i % 320] for i in range(n)])
    assert model.n_tokens <= 20_000
    assert ((scores(model) > 0.5) == IS_SPAM).all()


def test_a_fact_is_its_value_as_text_and_a_blank_one_is_missing():
    model = SpamFilter(**SETTINGS)

    def lesson(value):
        return model.lesson({"text": "hi", "sender": value, "account": value}, True)

    assert lesson(7) == lesson(" 7") == lesson(7.0) != lesson("07")
    assert lesson(None) == lesson(np.nan) == lesson("") == model.lesson("hi", True)
    with pytest.raises(InputError, match="'account' must be text"):
        lesson(["a"])


def expected(model=None):
    model = model or SpamFilter(**SETTINGS)
    xs = [{name: row[name] for name in ("text", "sender", "account")} for row in ROWS]
    return model.predict_learn_many(xs, [row["label"] for row in ROWS])[:, 1].tolist(), model


def as_lines(rows):
    return "\n".join(map(json.dumps, rows))


@pytest.mark.parametrize("form", ["json", "tsv"])
def test_run_and_explain_read_facts_as_python_does(tmp_path, form):
    table = "\n".join(
        ["Text\tSender\tAccount\tLabel", *("\t".join(map(str, r.values())) for r in ROWS)]
    )
    saved, (p, model) = tmp_path / "model.snb", expected()
    flags = [*FLAGS, "--save", saved, "--report", tmp_path / "report.html"]
    found = predictions_of("-", *flags, input=as_lines(ROWS) if form == "json" else table)
    assert [each["proba"]["spam"] for each in found] == p
    assert saved.read_bytes() == model.to_bytes()
    [again] = predictions_of("-", "--load", saved, input=as_lines(ROWS[:1]))
    why = json.loads(cli("explain", saved, json.dumps(ROWS[0]), "--json").stdout)
    pairs = [f"{name}={value}" for name, value in ROWS[0].items()]
    assert json.loads(cli("explain", saved, *pairs, "--json").stdout) == why
    assert why["probability"] == again["proba"]["spam"] != model.predict_proba_one(TEXTS[0])[True]


def test_a_saved_filter_can_take_up_facts_and_trusted_reporters(tmp_path):
    trained().save(saved := tmp_path / "model.snb")
    flags = ["--load", saved, "--save", saved, *FLAGS, "--set", "trusted=boss"]
    found = predictions_of("-", *flags, input=as_lines(ROWS))
    p, model = expected(trained(**SETTINGS, trusted=["boss"]))
    assert [each["proba"]["spam"] for each in found] == p
    assert saved.read_bytes() == model.to_bytes()


def test_the_facts_of_a_mail_are_its_parsed_fields(tmp_path):
    model = SpamFilter(categories="from", tenant="to")
    for label in ("ham", "spam"):
        mail = EmailMessage()
        mail["From"], mail["To"] = f"{label}@sender.example", "me@home.example"
        mail["Date"] = f"1 Jan 202{len(label)} 10:00:00 +0000"
        mail.set_content("Hello there")
        (tmp_path / f"{label}.eml").write_bytes(mail.as_bytes())
        model.learn_one(streamnb.parse_mail(mail.as_bytes()), label)
    flags = ["--category-field", "from", "--tenant-field", "to", "--save", tmp_path / "model.snb"]
    cli("run", "--ham", tmp_path / "ham.eml", "--spam", tmp_path / "spam.eml", *flags)
    assert (tmp_path / "model.snb").read_bytes() == model.to_bytes()


def test_an_odd_fact_never_costs_a_message_its_verdict():
    rows = [*ROWS[:5], *(ROWS[5] | {"sender": odd} for odd in (["a", 1], 10**30, True, None))]
    assert len(predictions_of("-", *FLAGS, input=as_lines(rows))) == len(rows)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--tenant-field", "acount"], "--tenant-field: there is no column 'acount'"),
        (["--category-field", "from"], "--category-field: there is no column 'from'"),
        (["--reporter-field", "who"], "--reporter-field: there is no column 'who'"),
        (["--category-field", "label"], "cannot be a fact"),
        (
            ["--category-field", "account", "--label-field", "account"],
            "cannot be a fact",
        ),
        (["--tenant-field", "account", "--model", "text"], "is for the spam filter"),
    ],
)
def test_a_field_that_cannot_serve_is_refused(flags, cause):
    assert cause in cli("run", "-", *flags, input=as_lines(ROWS), ok=False).stderr
