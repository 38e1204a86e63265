"""Several joins, among which one message's records may be spread in any way."""

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from streamnb import SpamFilter
from streamnb.engine.entries import Undo, follow
from streamnb.engine.reconcile import Reconciler
from streamnb.engine.undo import carry_out
from tests.engine.test_join import HAM, SPAM, Stream, label, message
from tests.support import TEXTS

WINDOW, NOW = 10**6, 1000


class App:
    """Each partition has a worker of its own, which reads the others' journals when it is told."""

    def __init__(self, n=3, **settings):
        model = self.model = SpamFilter(label_noise=0, **settings)
        self.streams = [Stream(model=model, window=WINDOW) for _ in range(n)]
        self._reconcilers, self._heard = {}, {}
        for p, stream in enumerate(self.streams):
            stream.join.has_rivals = True
            self.restart(p)

    def restart(self, p):
        self._reconcilers[p] = Reconciler({p: self.streams[p].join})
        self._heard[p] = [0] * len(self.streams)

    def send(self, p, event):
        self.streams[p].send(event, clock=event.record.time)
        self._reconcilers[p].on_messages(p, [event.id])

    def reconcile(self, p):
        for other, stream in enumerate(self.streams):
            self._reconcilers[p].hear(other, stream.entries[self._heard[p][other] :])
            self._heard[p][other] = len(stream.entries)
        self.streams[p].entries += (entries := self._reconcilers[p].settle(p).entries)
        return entries

    def settle(self):
        for stream in self.streams:
            stream.send(clock=NOW)
        for _ in range(10):
            if not [entry for p in self._heard for entry in self.reconcile(p)]:
                return self.model.class_counts
        raise AssertionError("the joins go on answering each other")

    @property
    def n_waiting(self):
        return sum(stream.join.store.states.n_waiting for stream in self.streams)


def tokens(model):
    names, sums = model.counts.table.rows()
    return names.tolist(), sums[:, :2].round(9).tolist()


def test_a_label_finds_its_message_and_can_be_corrected_and_withdrawn():
    app = App()
    app.send(0, message(0))
    for time, (y, counts) in enumerate([(SPAM, {SPAM: 1}), (HAM, {HAM: 1}), (None, {})], NOW - 3):
        app.send(1, label(0, y, time))
        assert (app.settle(), app.n_waiting) == (counts, 0)


def test_a_label_that_waits_finds_a_message_that_comes_elsewhere():
    app = App()
    app.send(0, label(0, SPAM))
    assert app.settle() == {}
    app.send(1, message(0, HAM))
    assert (app.settle(), app.n_waiting) == ({SPAM: 1}, 0)


def test_a_comment_in_a_label_gives_way_to_the_message():
    app, expected = App(), SpamFilter(label_noise=0)
    app.send(0, message(0))
    app.send(1, replace(label(0, SPAM, 1), x="reported from my phone"))
    app.settle()
    expected.learn_one(TEXTS[0], SPAM)
    assert tokens(app.model) == tokens(expected)


def test_a_trusted_label_stands():
    app = App(trusted=["staff"])
    app.send(0, message(0))
    app.send(0, replace(label(0, HAM, 1), reporter="staff"))
    app.send(1, label(0, SPAM, 2))
    assert (app.settle(), app.n_waiting) == ({HAM: 1}, 0)


def test_a_join_with_a_backlog_takes_a_label_only_after_its_own_earlier_ones():
    app = App()
    app.send(0, message(0, time=1))
    app.send(1, label(0, HAM, 3))
    app.reconcile(0)
    app.send(0, label(0, SPAM, 2))
    assert app.settle() == {HAM: 1}


def test_a_label_from_before_an_undo_is_not_taken_over_after_it():
    app = App()
    app.send(0, message(0))
    app.send(1, label(0, SPAM, 1))
    for stream in app.streams:
        stream.entries += [
            e for part in carry_out(Undo(since=0), stream.join, 2, 0) for e in part.entries
        ]
        app.settle()
    assert (app.settle(), app.n_waiting) == ({}, 0)
    app.send(1, label(0, HAM, NOW))
    assert app.settle() == {HAM: 1}


def test_the_same_id_under_two_keys_is_still_two_messages():
    app = App()
    app.send(0, message(0, SPAM, key=b"a"))
    app.send(1, message(0, HAM, key=b"b"))
    assert app.settle() == {SPAM: 1, HAM: 1}


PARTITIONS, IDS = st.integers(0, 2), st.integers(0, 2)
STEPS = st.one_of(
    st.tuples(st.just("message"), PARTITIONS, IDS, st.booleans()),
    st.tuples(st.just("label"), PARTITIONS, IDS, st.sampled_from([SPAM, HAM, None])),
    st.tuples(st.sampled_from(["reconcile", "reconcile", "restart"]), PARTITIONS),
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(STEPS, max_size=25))
def test_however_records_are_spread_the_model_is_that_of_one_partition(steps):
    app, whole = App(), App(n=1)
    for time, (kind, p, *rest) in enumerate(steps, 1):
        if rest:
            id_, y = rest
            inline = bool(id_ % 2) if y else None
            event = message(id_, inline, time) if kind == "message" else label(id_, y, time)
            app.send(p, event)
            whole.send(0, event)
        else:
            getattr(app, kind)(p)
    assert app.settle() == whole.settle()
    assert tokens(app.model) == tokens(whole.model)
    came = {str(step[2]) for step in steps if step[0] == "message"}
    for stream in app.streams:
        last = {entry.id: entry.state for entry in stream.entries}
        assert not any(last[id_].waiting for id_ in came & last.keys())
    follower = SpamFilter(label_noise=0)
    for stream in app.streams:
        follow(follower, stream.entries)
    assert tokens(follower) == tokens(app.model)
