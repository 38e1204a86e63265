"""Finding a message by its id, and writing its label, agree with the decoder."""

import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import streamnb
from streamnb.engine.decoder import Decoder
from streamnb.engine.label_values import label_value
from streamnb.engine.layout import Layout
from streamnb.engine.lookup import sieve
from streamnb.engine.records import Record, Records

SPAM = streamnb.SpamFilter()


def records(*values, key=None):
    return Records.of([Record("t", 0, i, 0, key, value) for i, value in enumerate(values)])


def all_escaped(text):
    units = text.encode("utf-16-be").hex(" ", 2).upper().split()
    return '"' + "".join(f"\\u{unit}" for unit in units) + '"'


def spellings(text):
    plain = json.dumps(text, ensure_ascii=False)
    return st.sampled_from([plain, plain.replace("/", "\\/"), json.dumps(text), all_escaped(text)])


_TEXTS = st.text('a7/"\\\n é免😀', min_size=1, max_size=4).flatmap(spellings)
_NUMBERS = st.from_regex(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]{1,3})?([eE][+-]?[0-9])?", fullmatch=True)


@given(spellings("ref"), _TEXTS | _NUMBERS)
@example('"ref"', '"cut \\ud83d"')
@example('"ref"', "-0")
@example('"ref"', "0.7e1")
def test_the_sieve_keeps_a_message_however_its_id_is_spelled(name, id_):
    layout = Layout(id_field="meta.ref")
    one = records(f'{{"meta": {{{name} :\n {id_}}}, "text": "a"}}'.encode())
    [message] = Decoder(layout, SPAM).messages(one)[0]
    assert sieve(message.id, layout)(one) == one


def test_the_sieve_keeps_few_others():
    others = [{"id": 70, "text": "7"}, {"id": "17", "text": "免费", "x": 0.7}, {"text": '"id": 7'}]
    values = [json.dumps(each).encode() for each in others]
    assert not sieve("7", Layout())(records(*values, None, b"", b"From: 7"))


def test_the_sieve_goes_by_the_key_if_that_is_the_id():
    kept = sieve("a\\xff", Layout(id_from_key=True))
    assert [len(kept(records(b"{}", key=key))) for key in (b"a\xff", b"a", None)] == [1, 0, 0]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (("i", "y", "r", "t"), {"i": "1", "y": "ham", "r": "r", "t": "x"}),
        (("m.i", "m.n.y", "m.n.r", "t"), {"m": {"i": "1", "n": {"y": "ham", "r": "r"}}, "t": "x"}),
        (("a.b", "a", "r", "t"), {"a.b": "1", "a": "ham", "r": "r", "t": "x"}),
    ],
)
def test_a_label_is_written_in_the_layout(names, expected):
    layout = Layout(names[0], names[3:], names[1], reporter_field=names[2])
    value = label_value(layout, SPAM, "1", "ham", "r", "x")
    [read], _ = Decoder(layout, SPAM).labels(records(value))
    assert (read.id, read.label, read.reporter, read.x) == ("1", False, "r", "x")
    assert json.loads(value) == expected


@pytest.mark.parametrize("learned", [[], [{"reporter": "desk", "n": 1}]])
def test_a_reporter_alone_is_never_taken_for_the_record(learned):
    (model := streamnb.MixedNB()).predict_learn_many(learned, ["a"] * len(learned))
    value = label_value(Layout(), model, "1", "a", "r", None)
    whole = b'{"id": "2", "label": "a", "reporter": "r", "n": 2}'
    read, _ = Decoder(Layout(), model).labels(records(value, whole))
    assert json.loads(value)["reporter"] == "r"
    assert [each.x for each in read] == [None, {"reporter": "r", "n": 2}]
