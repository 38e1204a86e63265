import itertools
import sqlite3
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamnb import SpamFilter
from streamnb.stream import join
from streamnb.stream.entries import follow
from streamnb.stream.ledger import Ledger
from streamnb.stream.records import Label, Message, Record
from tests.support import TEXTS, scores

SPAM, HAM, WINDOW = True, False, 100
_offsets = itertools.count()


def message(id_, label=None, time=0):
    return Message(str(id_), TEXTS[id_], label, Record("m", 0, next(_offsets), time, None, b""))


def label(id_, label, time=0, carries=False):
    record = Record("l", 0, next(_offsets), time, None, b"the label")
    return Label(str(id_), TEXTS[id_] if carries else None, label, record)


class Stream:
    def __init__(self, max_bytes=10**9):
        self.model, self.db = SpamFilter(), sqlite3.connect(":memory:")
        self.join = join.Join(
            self.model, None, Ledger(self.db, 0, max_bytes), WINDOW, 0, join.Tally()
        )
        self.entries, self.predictions, self.causes = [], [], []

    def send(self, *events, clock=0):
        output = self.join.process(events, clock)
        self.entries += output.entries
        self.predictions += [p for scored in output.scored for p in scored.predictions()]
        self.causes += [reject.cause for reject in output.rejects]
        return self.model.class_counts


def test_a_correction_replaces_the_lesson():
    stream, only_ham = Stream(), SpamFilter()
    stream.send(message(7), label(7, SPAM), label(7, HAM), label(7, HAM))
    only_ham.learn_one(TEXTS[7], HAM)
    assert stream.model.to_bytes() == only_ham.to_bytes()


def test_a_correction_stands_when_the_labelled_message_is_sent_again():
    stream = Stream()
    assert stream.send(message(7, SPAM), label(7, HAM), message(7, SPAM)) == {HAM: 1}
    assert len(stream.predictions) == 2


def test_an_early_label_is_learned_only_after_its_message_is_scored():
    stream = Stream()
    assert stream.send(label(1, SPAM), label(0, HAM)) == {}
    assert stream.join.ledger.n_waiting == 2
    assert stream.send(message(0), message(1, HAM)) == {SPAM: 1, HAM: 1}
    assert [each.lessons for each in stream.predictions] == [0, 1]
    assert [stream.model.predict_one(text) for text in TEXTS[:2]] == [HAM, SPAM]
    assert stream.join.ledger.n_waiting == 0


events = st.lists(
    st.tuples(
        st.sampled_from(["message", "label", "carrier", "commit"]),
        st.integers(0, 3),
        st.sampled_from([SPAM, HAM, None]),
    ),
    max_size=25,
)


@settings(max_examples=400)
@given(events)
def test_each_ids_last_label_counts_once_however_it_is_batched(script):
    whole, split = Stream(), Stream()
    batches, inline, firm, has_text = [[]], {}, {}, set()
    for kind, id_, y in script:
        if kind == "commit":
            batches.append([])
        elif kind == "message":
            batches[-1].append(message(id_, y))
            has_text.add(id_)
            inline |= {} if y is None else {id_: y}
        else:
            batches[-1].append(label(id_, y, carries=kind == "carrier"))
            has_text |= {id_} if kind == "carrier" and y is not None else set()
            firm[id_] = y
    whole.send(*itertools.chain(*batches))
    for batch in batches:
        split.send(*batch)

    last = {id_: y for id_, y in (inline | firm).items() if y is not None}
    assert whole.model.class_counts == Counter(y for id_, y in last.items() if id_ in has_text)
    assert whole.join.ledger.n_waiting == len(last.keys() - has_text)
    assert (split.predictions, split.entries) == (whole.predictions, whole.entries)
    follow(follower := SpamFilter(), whole.entries)
    np.testing.assert_allclose(scores(follower, TEXTS[:4]), scores(whole.model, TEXTS[:4]))


def test_labels_join_up_to_the_edge_of_the_window_and_no_further():
    stream = Stream()
    stream.send(message(0), message(1), label(2, HAM), label(3, HAM))
    assert stream.send(label(0, SPAM, WINDOW), message(2, time=WINDOW)) == {SPAM: 1, HAM: 1}
    stream.send(label(1, SPAM, WINDOW + 1), message(3, time=WINDOW + 1))
    assert (stream.model.n_lessons, stream.causes) == (2, [join.LATE, join.ORPHANED])


def test_a_label_whose_message_never_comes_is_rejected_once():
    stream = Stream()
    stream.send(label(0, SPAM), clock=WINDOW)
    assert stream.causes == []
    stream.send(clock=WINDOW + 1)
    stream.send(message(0), clock=WINDOW + 2)
    assert (stream.model.n_lessons, stream.causes) == (0, [join.ORPHANED])


def test_old_records_that_arrive_late_get_a_whole_window():
    stream = Stream()
    stream.send(clock=1000)
    stream.send(message(0, time=5), clock=1050)
    assert stream.send(label(0, SPAM, time=6), clock=1060) == {SPAM: 1}


def test_a_label_does_not_count_twice_while_a_copy_of_its_message_is_cached():
    stream = Stream()
    stream.send(message(0, SPAM), message(0, SPAM, time=90), clock=150)
    assert stream.send(label(0, SPAM, time=160), message(0, SPAM, time=160)) == {SPAM: 1}


def test_at_the_byte_cap_the_oldest_messages_go_but_corrections_still_hold():
    stream = Stream(max_bytes=2000)
    stream.send(message(0, SPAM), *map(message, range(1, 100)))
    assert 1500 < stream.join.ledger.n_bytes <= 2000
    assert stream.send(label(0, HAM), label(1, SPAM), label(99, HAM)) == {HAM: 2}
    assert stream.causes == [join.DROPPED]


def test_the_ledger_holds_no_more_than_a_window():
    stream, pages = Stream(max_bytes=5000), []
    for time in range(3000):
        fresh = Message(f"id{time}", TEXTS[0], time % 2 == 0, message(0, time=time).record)
        stream.send(fresh, clock=time)
        pages.append(stream.db.execute("PRAGMA page_count").fetchone()[0])
    assert pages[-1] <= pages[500] + 2


@pytest.mark.parametrize(("last", "tally"), [(HAM, (2, 1)), (SPAM, (2, 2)), (None, (1, 1))])
def test_the_tally_compares_first_verdicts_with_last_labels(last, tally):
    stream = Stream()
    stream.send(message(0, HAM), message(1), label(1, SPAM), message(1), label(1, last))
    assert [each.prediction for each in stream.predictions] == [None, "ham", "spam"]
    assert stream.join.tally == join.Tally(*tally)
