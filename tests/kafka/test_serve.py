"""Replay, serve and export, end to end."""

import json
import shutil
import subprocess
import time
from datetime import timedelta

import pytest
from kafka import KafkaProducer

import streamnb
from benchmarks import data
from streamnb import Layout, SetupError, SpamFilter
from streamnb.engine import join
from tests.broker import free_port
from tests.kafka.job import on_both_clients
from tests.support import (
    ROWS,
    SAMPLE,
    STREAMNB,
    cli,
    predictions_of,
    require_data,
    scores,
    trained,
)


def verdicts(predictions):
    return [list(map(p.get, ["prediction", "proba", "lessons", "decision"])) for p in predictions]


@on_both_clients
def test_sms_through_the_broker_gives_the_predictions_of_run(job):
    require_data()
    cli("replay", data.path_of("sms"), *job.flags)
    assert job.start("state", "--exit-at-end").popen.wait() == 0
    served, offline = job.predictions(), predictions_of(data.path_of("sms"))
    assert len(served) == 5574
    assert verdicts(served) == verdicts(offline)
    assert [each["id"] for each in served] == [each["id"] for each in offline]


@on_both_clients
def test_a_restart_resumes_with_the_same_model_even_without_its_state(job):
    job.create("messages")
    for part in (ROWS[:100], ROWS[100:200]):
        job.send("messages", *part)
        job.drain()
    shutil.rmtree(job.folder / "state")
    job.send("messages", *ROWS[200:])
    job.drain()
    assert verdicts(job.predictions()) == verdicts(predictions_of(SAMPLE))
    cli("export", job.folder / "model.snb", *job.flags)
    assert (job.folder / "model.snb").read_bytes() == trained().to_bytes()


def test_an_app_keeps_the_model_that_it_started_from(job):
    base, out = job.folder / "base.snb", job.folder / "out.snb"
    trained(slice(100)).save(base)
    job.create("messages")
    job.send("messages", *ROWS[100:])
    job.drain(streamnb.load(base))
    for other in (SpamFilter(half_life=9), trained(slice(99)), streamnb.TextClassifier()):
        with pytest.raises(SetupError, match="Leave out --model, --set and --load"):
            job.drain(other)
    cli("export", out, *job.flags)
    assert "leave out --load" in cli("export", out, *job.flags, "--load", out, ok=False).stderr
    cli("export", out, *job.flags, "--load", base)
    assert out.read_bytes() == trained().to_bytes()


@on_both_clients
def test_a_bad_record_is_rejected_with_its_cause_and_the_stream_goes_on(job):
    bad = [b"{oops", b'{"id": 1}', b'{"text": "hi", "id": []}', b"\0\0\0\0\7avro"]
    job.create("messages")
    job.send("messages", *bad, {"text": "hi"}, key=b"sender")
    job.drain()
    rejects, [prediction] = job.read("rejected"), job.read("predictions")
    assert [(each.key, each.value) for each in rejects] == [(b"sender", value) for value in bad]
    assert dict(rejects[1].headers)["__connect.errors.offset"] == b"1"
    for cause, words in zip(job.causes(), ["not JSON", "no text", "an id", "Avro"], strict=True):
        assert words in cause
    assert prediction.key == b"sender"
    assert json.loads(prediction.value)["id"] == f"{job.topic('messages')}:0:4"


@on_both_clients
def test_delayed_labels_join_their_messages_on_every_partition(job):
    for _ in range(2):  # a file that is sent twice teaches once
        cli("replay", SAMPLE, *job.flags, "--partitions", 3, "--label-delay", 50)
    assert not any(b"label" in record.value for record in job.read("messages"))
    job.drain()
    assert len(job.predictions()) == 2 * len(ROWS)
    assert job.causes() == []
    assert streamnb.export(job.app).class_counts == trained().class_counts


@pytest.mark.parametrize("flags", [(), ("--rate", 2000)])
def test_replay_keeps_the_order_and_no_label_is_older_than_its_message(job, flags):
    cli("replay", SAMPLE, *job.flags, "--label-delay", 0, *flags)
    messages, labels = job.read("messages"), job.read("labels")
    assert [json.loads(each.value)["text"] for each in messages] == [row["text"] for row in ROWS]
    for message, label in zip(messages, labels, strict=True):
        assert (message.key, message.timestamp <= label.timestamp) == (label.key, True)


def test_the_window_runs_on_record_time_so_a_backlog_loses_nothing(job):
    def send(role, days_ago, **value):
        job.send(role, value, timestamp_ms=int((time.time() - days_ago * 86400) * 1000))

    job.create("messages", "labels", configs={"retention.ms": "-1"})
    for id_ in ("in time", "late"):
        send("messages", 30, id=id_, text="hi")
    send("labels", 29, id="in time", label="spam")
    send("labels", 29, id="orphan", label="ham")
    send("labels", 20, id="late", label="ham")
    send("labels", 1, id="waits", label="ham")
    job.drain()
    assert sorted(job.causes()) == sorted([join.LATE, join.ORPHANED])
    send("messages", 0, id="waits", text="ho")
    job.drain(state="new")
    assert streamnb.export(job.app).class_counts == {True: 1, False: 1}


def test_a_label_whose_message_was_dropped_for_the_cap_says_so_even_after_a_restart(job):
    job.create("messages", "labels")
    job.send("messages", *({"id": i, "text": "x" * 1000} for i in range(100)))
    job.drain(cache_bytes=20_000)
    job.send("labels", {"id": 0, "label": "spam"}, {"id": 99, "label": "ham"})
    job.drain(state="new", cache_bytes=20_000, label_window=timedelta(hours=1))
    assert job.causes() == [join.DROPPED]
    assert streamnb.export(job.app).class_counts == {False: 1}


def test_topics_that_a_team_already_has(job):
    names = {role: f"{job.name}-{role}-of-ours" for role in ("messages", "labels", "predictions")}
    job.app = streamnb.App(job.name, job.address, names)
    job.create("messages", "labels", partitions=2)
    mail = {"meta": {"ref": 7}, "mail": {"subject": "Win", "body": "now"}, "verdict": "ham"}
    job.send("messages", mail, key=b"k")
    job.send("labels", {"meta": {"ref": "8"}, "verdict": 1, "mail": {"body": "own"}}, key=b"k")
    flags = "--id-field meta.ref --text-field mail.subject --text-field mail.body "
    flags += "--label-field verdict --no-inline-labels --exit-at-end "
    flags += " ".join(f"--{role}-topic {name}" for role, name in names.items())
    assert job.start("state", *flags.split()).popen.wait() == 0
    assert [each["id"] for each in job.predictions()] == ["7"]
    assert streamnb.export(job.app).class_counts == {True: 1}
    assert len(job.partitions("journal")) == 2


@on_both_clients
def test_plain_text_values_in_every_codec(job):
    job.create("messages", "labels")
    codecs = ["gzip", "snappy", "lz4", "zstd"]
    for codec in codecs:
        job.producer = job.client(KafkaProducer, compression_type=codec)
        job.send("messages", "免费 prize ".encode() * 99, key=codec.encode())
        job.send("labels", b"spam", key=codec.encode())
    job.drain(layout=Layout(values="text", id_from_key=True))
    assert [each["id"] for each in job.predictions()] == codecs
    assert streamnb.export(job.app).class_counts == {True: 4}


def test_past_the_token_cap_the_exported_model_stays_close(job):
    cli("replay", SAMPLE, *job.flags, "--partitions", 2)
    job.drain(SpamFilter(max_tokens=4000))
    exported = streamnb.export(job.app)
    assert exported.n_tokens <= 4000 < trained().n_tokens
    assert ((scores(exported) > 0.5) == (scores(trained()) > 0.5)).mean() > 0.95


def test_an_unreachable_broker_gives_one_line():
    address = f"127.0.0.1:{free_port()}"
    commands = [["serve"], ["replay", "--sample"], ["export", "unwritten.snb"], ["watch"]]
    processes = [
        subprocess.Popen([*STREAMNB, *each, "-b", address, "--app", "a"], stderr=subprocess.PIPE)
        for each in commands
    ]
    for process in processes:
        [line] = process.communicate(timeout=60)[1].decode().splitlines()
        assert line.startswith(f"Error: cannot reach Kafka at {address}")
        assert process.returncode == 1
