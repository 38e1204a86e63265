from collections import deque

from streamnb.engine.records import Record
from streamnb.service import buffers


def buffer(topic, times, unfetched=0, value=b""):
    queue = deque(Record(topic, 0, i, time, None, value) for i, time in enumerate(times))
    return buffers.InputBuffer(len(times), len(times) + unfetched, queue)


def order(batch):
    return " ".join(f"{record.topic}{record.time}" for record in batch)


def test_inputs_merge_by_time_and_a_message_wins_a_tie():
    assert order(buffers.take(buffer("m", [1, 3, 9]), buffer("l", [2, 3]))) == "m1 l2 m3 l3 m9"


def test_neither_input_runs_ahead_of_the_others_unfetched_records():
    messages, labels = buffer("m", [1, 3, 9]), buffer("l", [2], unfetched=1)
    assert order(buffers.take(messages, labels)) == "m1 l2"
    assert (messages.next_offset, labels.next_offset) == (1, 1)
    assert buffers.take(buffer("m", [], unfetched=1), buffer("l", [2])) == []


def test_a_batch_is_bounded_in_bytes():
    assert len(buffers.take(buffer("m", [0] * 9, value=bytes(10**6)), buffer("l", []))) == 2


def test_the_clock_follows_the_backlog_and_reaches_now_only_when_both_are_caught_up():
    messages, labels = buffer("m", [5, 900, 6], unfetched=1), buffer("l", [])
    assert buffers.clock(messages, labels, buffers.take(messages, labels), asked_at=1000) == 5
    assert buffers.clock(messages, labels, [], asked_at=1000) == 0
    assert buffers.clock(buffer("m", []), labels, [], asked_at=1000) == 1000
