"""`streamnb label`."""

import getpass
import json
import time

import pytest

import streamnb
from tests.kafka.job import eventually, on_the_second_client_too
from tests.kafka.test_undo import counts, undo
from tests.mail.support import full_mail
from tests.support import cli


def label(job, *words, ok=True):
    return cli("label", *job.flags[:6], *words, ok=ok).output


def sent(job):
    return [(each.partition, each.key, json.loads(each.value)) for each in job.read("labels")]


@on_the_second_client_too
def test_it_says_what_the_worker_made_of_each_label(job):
    job.create("messages", "labels", partitions=3)
    job.send("messages", {"id": 7, "text": "Win a prize"}, key=b"\xffsender", partition=2)
    worker = job.start("state", "--set", 'trusted=["moderator"]')
    eventually(lambda: worker.ready() and not job.lag())
    assert label(job, 7, "spam").endswith(": A worker has learned the label spam.\n")
    value = {"id": "7", "label": "spam", "reporter": getpass.getuser()}
    assert (sent(job), counts(job)) == ([(2, b"\xffsender", value)], {True: 1})
    assert "had already" in label(job, 7, "yes")
    assert "label ham, in place of spam" in label(job, 7, "ham", "--reporter", "moderator")
    assert "ham by 'moderator' outranks the label spam" in label(job, 7, "spam", ok=False)
    assert "has withdrawn the label ham" in label(job, 7, "--withdraw", "--reporter", "moderator")
    assert (counts(job), job.causes()) == ({}, [])


def test_a_message_that_the_cache_has_dropped_is_said_to_be_rejected(job):
    job.send("messages", *({"id": i, "text": f"{i} " + "word " * 200} for i in range(20)))
    worker = job.start("state", "--cache-size", "5kB")
    eventually(lambda: worker.ready() and not job.lag())
    assert "has rejected the label ham" in label(job, 0, "ham", ok=False)
    assert "learned the label ham" in label(job, 0, "ham", "--text", "word")
    assert "The topic has the message" in label(job, 19, "ham", "--text", "word")
    assert counts(job) == {False: 2}


def test_it_finds_the_one_message_that_is_meant_or_says_why_not(job):
    job.create("messages", "labels", partitions=2)
    job.send("messages", {"id": "twice", "text": "first"}, key=b"a", partition=0)
    job.send("messages", *[b'{"text": "filler"}'] * 6000, partition=0)
    job.send("messages", {"id": "twice", "text": "second"}, key=None, partition=1)
    job.send("messages", {"id": "erased", "text": "b"})
    job.drain()
    undo(job, "--id", "erased", "--yes")
    assert "was erased" in label(job, "erased", "ham", ok=False)
    job.drain()
    long_ago = int(1000 * (time.time() - 8 * 86_400))
    job.send("messages", {"id": "old", "text": "a"}, timestamp_ms=long_ago)
    for words, cause in [
        (["twice", "ham"], "is under the keys '', 'a': choose one with --key"),
        (["old", "ham"], "is older than the label window of 7 days"),
        (["erased", "ham"], "was erased"),
        (["\x1b[2J", "ham"], "has no message with the id '\\x1b[2J'"),
        (["twice", "spma"], "must be spam or ham"),
        (["new", "ham", "--text", "x" * 1_000_000], "too large"),
    ]:
        assert cause in label(job, *words, ok=False)
    assert "The broker has the label spam. No worker" in label(job, "twice", "spam", "--key", "a")
    label(job, "twice", "ham", "--key", "")
    job.drain()
    expected = streamnb.SpamFilter()
    expected.predict_learn_many(["first", "second"], [True, False])
    model = streamnb.export(job.app)
    assert (model.class_counts, model.n_tokens) == (expected.class_counts, expected.n_tokens)
    assert job.causes() == []


def test_text_teaches_without_a_message_and_can_be_withdrawn(job):
    job.app = streamnb.App(job.name, job.address, {"labels": f"{job.name}-reports"}, partitions=3)
    job.drain(layout=streamnb.Layout("m.id", ("m.body", "more"), "m.kind", reporter_field="by"))
    label(job, "web-1", "spam", "--text", "Win a prize", "--reporter", "desk")
    job.send("labels", b"{}", key=b"web-1")
    ours, theirs = sent(job)
    assert "had a text already" in label(job, "web-1", "spam", "--text", "Before any worker ran")
    value = {"m": {"id": "web-1", "kind": "spam", "body": "Win a prize"}, "by": "desk"}
    assert ours == (*theirs[:2], value)
    job.drain()
    assert counts(job) == {True: 1}
    assert "had a text already" in label(job, "web-1", "ham", "--text", "Another")
    assert "but under the key 'web-1'" in label(job, "web-1", "ham", "--key", "a", ok=False)
    label(job, "web-1", "--withdraw")
    job.drain()
    assert counts(job) == {}


@pytest.mark.parametrize("id_from_key", [False, True])
def test_values_that_are_no_json(job, id_from_key):
    job.send("messages", full_mail(), key=b"k")
    job.drain(layout=streamnb.Layout(values="mail", id_from_key=id_from_key))
    label(job, job.predictions()[0]["id"], "spam")
    assert "has no message" in label(job, f"{job.topic('messages')}:0:1", "spam", ok=False)
    job.drain()
    assert (counts(job), job.causes()) == ({True: 1}, [])


def test_a_typo_makes_no_new_class(job):
    job.send("messages", {"id": 0, "n": 1, "label": "apple"}, {"id": 1, "n": 2, "reporter": "x"})
    job.drain(streamnb.MixedNB())
    assert "no class 'aple': did you mean apple?" in label(job, 1, "aple", ok=False)
    assert "cannot learn --text" in label(job, 1, "apple", "--text", "a", ok=False)
    label(job, 1, "pear", "--new-class")
    job.drain()
    expected = streamnb.MixedNB()
    expected.predict_learn_many([{"n": 1}, {"n": 2, "reporter": "x"}], ["apple", "pear"])
    assert streamnb.export(job.app).to_bytes() == expected.to_bytes()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["1"], "either a LABEL or --withdraw"),
        (["1", "ham", "--withdraw"], "either a LABEL or --withdraw"),
        (["1", "--withdraw", "--text", "a"], "--text goes with a LABEL"),
        (["", "ham"], "ID is empty"),
        (["1", "ham", "--reporter", " "], "--reporter is empty"),
        (["\udcff", "ham"], "is not UTF-8"),
        (["1" * 2000, "ham"], "longer than the limit"),
    ],
)
def test_an_unclear_request_is_refused(words, cause):
    assert cause in cli("label", "--app", "a", *words, ok=False).output
