import msgspec
import pytest
from msgspec.structs import replace

from streamnb import SpamFilter
from streamnb.engine import join, undo
from streamnb.engine.entries import Undo, follow
from streamnb.engine.records import Record, Records
from streamnb.engine.store.join_store import JoinStore
from tests.engine.test_join import HAM, SPAM, WINDOW, Stream, label, message
from tests.support import TEXTS

ANYWHERE = 2**62


def by(reporter, event):
    return replace(event, reporter=reporter)


def carry_out(stream, request, before=ANYWHERE):
    """Returns its changes of label states, and then its erasure if it has one, which is done."""
    parts = undo.carry_out(request, stream.join, 50, before)
    entries = [entry for output in parts for entry in output.entries]
    stream.entries += entries
    if request.erases:
        stream.join.store.note(entries[-1].erasure)
        list(stream.join.store.scrub())
    return entries if request.erases else entries[:-1]


def on_disk(stream):
    return b"".join(path.read_bytes() for path in stream.folder.iterdir())


def test_a_reporters_standing_labels_go_and_no_others():
    stream = Stream(model=SpamFilter(trusted=["liar"], label_noise=0))
    stream.send(*map(message, range(4)), by("liar", message(4, SPAM)))
    stream.send(*(by("liar", label(i, SPAM)) for i in (0, 1, 9)), by("ann", label(2, HAM)))
    stream.send(by("liar", label(1, None)), by("bob", label(1, HAM)))
    assert len(carry_out(stream, Undo(reporter="liar"))) == 3
    assert (stream.model.class_counts, stream.join.store.states.n_waiting) == ({HAM: 2}, 0)
    assert carry_out(stream, Undo(reporter="liar")) == []
    follow(follower := SpamFilter(trusted=["liar"], label_noise=0), stream.entries)
    assert follower.to_bytes() == stream.model.to_bytes()


def test_a_span_goes_by_when_the_label_was_given():
    stream = Stream()
    stream.send(label(0, SPAM, time=5), label(1, SPAM, time=10), label(2, SPAM, time=20))
    stream.send(*(message(i, time=30) for i in range(3)), message(3, HAM, time=30))
    assert [entry.id for entry in carry_out(stream, Undo(since=10, until=20))] == ["1"]
    assert [entry.id for entry in carry_out(stream, Undo(since=21))] == ["3"]


def test_after_an_undo_the_right_labels_can_be_given():
    stream = Stream()
    stream.send(message(0, SPAM), message(1), label(1, SPAM))
    carry_out(stream, Undo(since=0))
    assert stream.model.to_bytes() == SpamFilter().to_bytes()
    assert stream.send(message(0, HAM), label(1, HAM)) == {HAM: 2}


@pytest.mark.parametrize("asked", [Undo(key=b"person-7"), Undo(id="secret-id")], ids=["key", "id"])
def test_an_erasure_leaves_nothing_on_disk_and_spares_the_rest(asked):
    stream, theirs = Stream(), {"key": b"person-7", "x": "my diagnosis"}
    stream.send(message("secret-id", time=0, **theirs), message(0, time=5, key=b"other"))
    stream.send(label("secret-id", SPAM, key=b"person-7"), clock=WINDOW + 1)
    stream.send(message("secret-id", time=WINDOW + 1, **theirs))
    lesson = stream.entries[0].state.lesson
    private = [b"secret-id", b"person-7", b"my diagnosis", lesson]
    assert all(each in on_disk(stream) for each in private)
    carry_out(stream, asked)
    assert not any(each in on_disk(stream) for each in private)
    stream.restart()
    assert stream.send(label("secret-id", SPAM, key=b"person-7"), label(0, HAM)) == {HAM: 1}
    stream.send(clock=10 * WINDOW)
    assert stream.causes == [join.ORPHANED]


def test_an_erasure_reaches_what_was_written_and_never_committed():
    stream = Stream(max_bytes=10**6)  # whose segments take 64 kB
    stream.send(message(0))
    stream.join.store.save()
    events = [message(1, x="x" * 70_000), message("theirs", key=b"k", x="my diagnosis")]
    stream.send(*events)
    stream.join.store.save = lambda: None  # as in a crash
    stream.restart()
    for each in events:
        stream.send(each)
    carry_out(stream, Undo(key=b"k"))
    assert b"my diagnosis" not in on_disk(stream)


def test_an_old_request_that_is_read_again_leaves_later_labels():
    stream = Stream(window=10**9)
    stream.send(message(0, SPAM, time=10), message(1, HAM, time=10**7))
    carry_out(stream, Undo(since=0))
    assert stream.model.class_counts == {HAM: 1}


def test_a_rebuild_erases_again_but_not_what_came_later():
    stream, first = Stream(), message(0, SPAM, key=b"k")
    stream.send(first)
    pages = [(0, stream.entries.copy())]
    pages.append((1, carry_out(stream, Undo(key=b"k"), before=first.record.offset + 1)))
    stream.send(later := message(1, HAM, key=b"k"))
    pages.append((2, stream.output.entries))
    rebuilt = Stream()
    rebuilt.send(replace(first, label=None), replace(later, label=None))
    rebuilt.join.store.restore(pages, horizon=0)
    rebuilt.restart()  # before it is scrubbed
    list(rebuilt.join.store.scrub())
    disk = on_disk(rebuilt)
    assert [TEXTS[i].encode() in disk for i in (0, 1)] == [False, True]
    assert [pages[i][1][0].state.lesson in disk for i in (0, 2)] == [False, True]


def test_only_a_sound_request_is_one():
    values = [
        b"{}",
        b'{"id": "1", "label": "spam"}',
        b"\xff",
        None,
        msgspec.json.encode(Undo(key=b"\xff")),
    ]
    records = [Record("l", 0, i, 0, undo.KEY, value) for i, value in enumerate(values)]
    other = Record("l", 0, 0, 0, b"1", msgspec.json.encode({"id": "1"}))
    assert undo.first_request(Records.of([other, *records])) == (5, Undo(key=b"\xff"))


def test_the_first_page_is_that_of_the_oldest_state_that_counts():
    stream = Stream()
    states = stream.join.store.states
    for page, time in ((3, 0), (8, 50)):
        states.next_page = page
        stream.send(message(time, SPAM, time=time))
    states.next_page = 9
    stream.send(message(50, time=90))
    firsts = []
    for clock in (100, 101, 151, 252):
        stream.send(clock=clock)
        firsts.append(states.first_page)
    assert firsts == [3, 8, 9, None]
    assert stream.entries[-1].before == stream.entries[-1].state.lesson  # journalled again


def test_restored_states_need_their_own_pages(tmp_path):
    stream = Stream()
    stream.send(*(message(i, SPAM, time=10 * i) for i in range(3)))
    store = JoinStore(tmp_path, 10**9, WINDOW)
    store.restore([(2 * i, [entry]) for i, entry in enumerate(stream.entries)], horizon=5)
    assert store.states.first_page == 2
    store.states.expire(horizon=15, most=10)
    assert store.states.first_page == 4


def test_labels_past_the_room_for_waiting_are_rejected_until_there_is_room_again():
    stream = Stream(max_bytes=10**6)
    stream.send(*(label(f"lost-{i}", SPAM) for i in range(3000)), message(0), label(0, HAM))
    waiting = stream.join.store.states.n_waiting
    assert stream.causes == [join.CROWDED] * (3000 - waiting)
    assert (1000 < waiting < 1500, stream.model.class_counts) == (True, {HAM: 1})
    stream.send(message("lost-0", x="hi"))
    assert stream.send(label(1, HAM), message(1)) == {HAM: 2, SPAM: 1}
