"""The join store's logs, against lists in memory, and with damaged files."""

import itertools
import tempfile
import tracemalloc
from copy import deepcopy
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamnb.engine.entries import Entry, LabelState, Name
from streamnb.engine.store import named_log
from streamnb.engine.store.join_store import JoinStore
from streamnb.engine.store.named_log import NamedLog, name_bytes, name_in
from streamnb.persistence.segments import DamagedLogError, Extent
from tests.engine.test_join import HAM, SPAM, Stream, label, message

NAMES = [Name(*each) for each in itertools.product(["1", "12", "é"], [b"", b"2", b"\xff"])]


def add(log, names):
    texts = name_bytes(*zip(*names, strict=True))
    log.add(texts, log.hashes(texts), [0] * len(texts), 0)


def memory_held_after(work):
    named_log.compile_kernels()
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


steps = st.tuples(st.just("add"), st.lists(st.sampled_from(NAMES), min_size=1)) | st.tuples(
    st.sampled_from(["drop_before", "drop_from", "save", "crash"]), st.floats(0, 1)
)


@settings(max_examples=200)
@given(st.lists(steps, max_size=20))
def test_a_log_holds_what_a_list_would_and_reopens_as_it_was_saved(script):
    with tempfile.TemporaryDirectory() as folder:
        rows, first, saved = [], 0, (Extent(), [], 0)
        log = NamedLog(Path(folder) / "log", Extent(), 20, 10**9, salt=7)
        for step, what in script:
            if step == "add":
                add(log, what)
                rows += what
            elif step == "crash":
                extent, rows, first = deepcopy(saved)
                log = NamedLog(Path(folder) / "log", extent, 20, 10**9, salt=7)
            elif step == "drop_before":
                log.drop_before(first := first + int(what * (len(rows) - first)))
            else:
                if step == "drop_from":
                    log.drop_from(end := first + int(what * (len(rows) - first)))
                    del rows[end:]
                saved = deepcopy((log.extent, rows, first))
                log.sweep()
            held = list(enumerate(rows))[first:]
            assert [(i, name_in(log.blob(i))) for i in range(first, log.extent.end)] == held
            for name in NAMES:
                like = [i for i, other in held if other.id == name.id and name.matches(other.key)]
                assert list(log.find(name, exact=False)) == like
                assert list(log.find(name, exact=True)) == [i for i, other in held if other == name]
                assert log.may_match(log.hashes(name_bytes([name.id], [name.key]))) == bool(like)


def test_the_index_grows_and_sheds_expired_rows(tmp_path):
    log = NamedLog(tmp_path / "log", Extent(), 10_000, 10**9, salt=7)
    for start in range(0, 50_000, 500):
        add(log, [Name(str(i), b"key") for i in range(start, start + 500)])
        log.drop_before(start - 4000)
        for i in (start - 4001, start - 4000, start + 499):
            assert list(log.find(Name(str(i), b""), False)) == [i] * (i >= max(start - 4000, 0))
    log.sweep()
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 6000 * 60


def test_a_rebuild_holds_no_memory_for_the_entries_that_are_over(tmp_path):
    states, over = JoinStore(tmp_path, 10**9, 1000).states, LabelState(0, SPAM, lesson=b"x")

    def rebuild():
        for start in range(0, 10_000, 2000):
            entries = [Entry(str(i), over, None, b"key") for i in range(start, start + 2000)]
            states.restore(entries, [0] * len(entries), horizon=10**6)

    assert memory_held_after(rebuild) < 300_000


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("in_bulk", [False, True])
def test_searches_of_a_log_that_never_changes_hold_bounded_memory(
    tmp_path, monkeypatch, exact, in_bulk
):
    monkeypatch.setattr(named_log, "_MOST_FOUND", 100)
    log = NamedLog(tmp_path / "log", Extent(), 10_000, 10**9, salt=7)
    add(log, [held := Name("held", b"key")])

    def search():
        for start in range(0, 4000, 200):
            names = [held, *(Name(str(i), b"key") for i in range(start, start + 200))]
            log.look_up(names if in_bulk else [], exact)
            assert [row for name in names for row in log.find(name, exact)] == [0]

    assert memory_held_after(search) < 300_000


@pytest.mark.parametrize("harm", ["flip", "cut", "delete"])
@pytest.mark.parametrize(
    "name",
    [
        "names.0.heads",
        "contents.0.heads",
        "contents.0.blobs",
        "states.0.heads",
        "states.0.blobs",
        "manifest",
    ],
)
def test_damage_is_noticed(name, harm):
    stream = Stream()
    stream.send(message(0, SPAM))
    stream.restart()
    data = bytearray((path := stream.folder / name).read_bytes())
    data[-1] ^= 1
    path.write_bytes(data if harm == "flip" else data[:-1])
    if harm == "delete":
        path.unlink()
    if (name, harm) == ("manifest", "delete"):  # then it is a new store, with nothing left over
        stream.restart()
        assert list(stream.folder.iterdir()) == []
        return
    with pytest.raises(DamagedLogError):  # noqa: PT012 (a blob is checked only when it is read)
        stream.restart()
        stream.send(label(0, HAM))


def test_messages_leave_the_disk_soon_after_their_window():
    stream = Stream(window=1600)
    for time in range(0, 4000, 10):
        stream.send(message(time, time=time, x=f"secret{time}."), clock=time)
    stream.restart()
    kept = b"".join(path.read_bytes() for path in stream.folder.iterdir())
    assert b"secret2390." in kept
    assert b"secret2270." not in kept
