"""The short way for one message gives what a batch of one does."""

import json
from collections import deque

import msgspec
import pytest

from streamnb import Layout, MixedNB, SpamFilter
from streamnb.engine.scoring import Extras
from streamnb.models.risk import Costs
from streamnb.service.api.judge import Judge
from tests.models.zoo import ZOO, every_model

MAIL = "From: a@b.example\r\nSubject: WIN\r\n\r\nClaim your prize now\r\n"
ODD = [
    *({}, {"text": None}, {"text": 7}, {"text": MAIL}, {"text": "two\nlines", "id": 7.0}),
    *({"text": "a", "id": id_} for id_ in ("", None, [1], True, "x" * 2000)),
    *({"a": value} for value in ("x" * 2000, 10**30, 1e99, [1], "绿", {"b": 1})),
    {"text": "a", "label": ["no class"], "reporter": {}, "from": ["a", "b"]},
    {"mail": {"subject": "win", "id": "m"}, "text": "a prize"},
]


def agree(judge, body):
    """Returns whether it took the short way."""
    batch, answers = judge.read_each([body], "json")
    deque(judge.answer(batch, answers), 0)
    if not (lone := judge.lone(body)):
        return False
    found, [wanted] = msgspec.to_builtins(lone), map(json.loads, answers.lines)
    assert list(found["proba"]) == list(wanted["proba"])
    assert found == wanted | {"proba": pytest.approx(wanted["proba"], abs=1e-12)}
    return True


@every_model
def test_every_model_answers_alike(case):
    model = case.trained()
    costs = Costs({"act": {case.labels[0]: 1}, "wait": 0.4}, model.as_class)
    judge = Judge(model, Layout(), Extras(costs))
    for i, x in enumerate(case.records[:15]):
        message = ({"text": x} if isinstance(x, str) else x) | ({"id": i} if i % 2 else {})
        assert agree(judge, json.dumps(message).encode()) or not x


@pytest.mark.parametrize("name", ["spam", "tenants", "multinomial", "mixed", "network"])
@pytest.mark.parametrize("layout", [Layout(), Layout("mail.id", ("mail.subject", "text"))])
def test_an_odd_message_is_answered_alike_or_left_to_the_batch(name, layout):
    judge = Judge(ZOO[name].trained(), layout, Extras())
    deep = b'{"text": "a", "b": %s}' % (b"[" * 70 + b"]" * 70)
    bodies = [*(json.dumps(each).encode() for each in ODD), deep, b"7", b"", MAIL.encode()]
    taken = [agree(judge, body) for body in bodies]
    assert not any(taken[-4:])


def test_an_empty_model_and_reasons_are_left_to_the_batch():
    body = b'{"text": "a", "n": 1}'
    assert not Judge(SpamFilter(), Layout(), Extras()).lone(body)
    assert not Judge(MixedNB(), Layout(), Extras()).lone(body)
    assert not Judge(ZOO["spam"].trained(), Layout(), Extras(None, 3)).lone(body)
