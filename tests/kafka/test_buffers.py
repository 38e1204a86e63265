from hypothesis import given
from hypothesis import strategies as st

from streamnb.engine.records import Record, Records
from streamnb.service.worker import buffers


def buffer(topic, times, unfetched=0, value=b""):
    made = buffers.InputBuffer(len(times), len(times) + unfetched)
    made.add(Records.of([Record(topic, 0, i, time, None, value) for i, time in enumerate(times)]))
    return made


def merged(taken):
    placed = [*zip(taken.places, taken.labels, strict=True), *enumerate(taken.messages)]
    return [record for _, record in sorted(placed, key=lambda each: each[0])]


def order(taken):
    return " ".join(f"{record.topic}{record.time}" for record in merged(taken))


times = st.lists(st.integers(0, 5), max_size=8)


@given(times, times, st.booleans(), st.booleans(), st.integers(1, 12))
def test_it_takes_what_comparing_the_two_heads_would(m, l, more_m, more_l, most):  # noqa: E741
    messages, labels, expected = buffer("m", m, more_m), buffer("l", l, more_l), []
    a, b = list(messages.queue), list(labels.queue)
    while len(expected) < most and (a or b) and (a or not more_m) and (b or not more_l):
        expected.append((b if b and (not a or b[0].time < a[0].time) else a).pop(0))
    assert merged(buffers.take(messages, labels, most)) == expected
    assert (list(messages.queue), list(labels.queue)) == (a, b)


def test_inputs_merge_by_time_and_a_message_wins_a_tie():
    assert order(buffers.take(buffer("m", [1, 3, 9]), buffer("l", [2, 3]))) == "m1 l2 m3 l3 m9"


def test_neither_input_runs_ahead_of_the_others_unfetched_records():
    messages, labels = buffer("m", [1, 3, 9]), buffer("l", [2], unfetched=1)
    assert order(buffers.take(messages, labels)) == "m1 l2"
    assert (messages.next_offset, labels.next_offset) == (1, 1)
    assert order(buffers.take(buffer("m", [], unfetched=1), buffer("l", [2]))) == ""


def test_a_batch_is_bounded_in_bytes():
    assert (
        len(buffers.take(buffer("m", [0] * 9, value=bytes(10**6)), buffer("l", [])).messages) == 2
    )


def test_the_clock_follows_the_backlog_and_reaches_now_only_when_both_are_caught_up():
    messages, labels = buffer("m", [5, 900, 6], unfetched=1), buffer("l", [])
    assert (
        buffers.clock(messages, labels, buffers.take(messages, labels)[0].times, asked_at=1000) == 5
    )
    assert buffers.clock(messages, labels, [], asked_at=1000) == 0
    assert buffers.clock(buffer("m", []), labels, [], asked_at=1000) == 1000
