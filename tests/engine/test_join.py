import itertools
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from streamnb import GaussianNB, MixedNB, MultinomialNB, SpamFilter, TextClassifier
from streamnb.engine import join
from streamnb.engine.batch import Batch
from streamnb.engine.entries import Name, follow
from streamnb.engine.output import Tally
from streamnb.engine.records import Label, Message, Prediction, Record
from streamnb.engine.scoring import Extras
from streamnb.engine.store import label_states
from streamnb.engine.store.join_store import JoinStore
from streamnb.models import counting
from streamnb.persistence.segments import SegmentLog
from tests.support import TEXTS, scores

SPAM, HAM, WINDOW = True, False, 100
_offsets = itertools.count()


def message(id_, label=None, time=0, key=None, x=None):
    record = Record("m", 0, next(_offsets), time, key, b"")
    return Message(str(id_), x or TEXTS[id_], label, record)


def label(id_, label, time=0, carries=False, key=None):
    record = Record("l", 0, next(_offsets), time, key, b"the label")
    return Label(str(id_), TEXTS[id_] if carries else None, label, record)


def process(join, events, clock=0):
    """Messages and labels in their order. The messages' offsets must rise."""
    messages, labels, following = [], [], 2**62
    for event in reversed(events):
        if isinstance(event, Message):
            messages.append(event)
            following = event.record.offset
        else:
            labels.append((following, event))
    return join.process(Batch.of(messages[::-1]), labels[::-1], clock)


decode_predictions = msgspec.json.Decoder(Prediction).decode_lines


class Stream:
    def __init__(self, max_bytes=10**9, model=None, window=WINDOW, silence=None):
        self.model, self._folder = model or SpamFilter(), tempfile.TemporaryDirectory()
        self.folder, self._max_bytes = Path(self._folder.name), max_bytes
        store = JoinStore(self.folder, max_bytes, window)
        self.join = join.Join(self.model, Extras(), store, window, 0, Tally(), silence)
        self.entries, self.predictions, self.causes, self.bad_labels = [], [], [], []

    def send(self, *events, clock=0):
        self.output = output = process(self.join, events, clock)
        self.entries += output.entries
        self.predictions += [
            p for scored in output.scored for p in decode_predictions(scored.encoded())
        ]
        self.causes += [reject.cause for reject in output.rejects]
        self.bad_labels += output.bad_labels
        return self.model.class_counts

    def restart(self):
        old = self.join
        old.store.save()
        store = JoinStore(self.folder, self._max_bytes, old.window)
        self.join = join.Join(self.model, Extras(), store, old.window, old.clock, old.tally)

    @property
    def results(self):
        """The order of entries counts only among those of one name."""
        entries = sorted(self.entries, key=lambda entry: entry.name)
        return self.predictions, entries, sorted(self.causes), self.model.to_bytes()

    def __del__(self):
        self._folder.cleanup()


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
    assert stream.join.store.states.n_waiting == 2
    assert stream.send(message(0), message(1, HAM)) == {SPAM: 1, HAM: 1}
    assert [each.lessons for each in stream.predictions] == [0, 1]
    assert [stream.model.predict_one(text) for text in TEXTS[:2]] == [HAM, SPAM]
    assert stream.join.store.states.n_waiting == 0


events = st.lists(
    st.tuples(
        st.sampled_from(["message", "label", "carrier", "commit"]),
        st.tuples(st.integers(0, 2), st.sampled_from([b"a", b"b"])),
        st.sampled_from([SPAM, HAM, None]),
    ),
    max_size=25,
)


@settings(max_examples=400)
@given(events)
def test_each_messages_last_label_counts_once_however_it_is_batched(script):
    whole, split = Stream(), Stream()
    batches, inline, from_topic, has_text, settled = [[]], {}, {}, set(), set()
    for kind, name, y in script:
        id_, key = name
        if kind == "commit":
            batches.append([])
        elif kind == "message":
            batches[-1].append(message(id_, y, key=key))
            has_text.add(name)
            inline |= {} if y is None else {name: y}
        else:
            batches[-1].append(label(id_, y, carries=kind == "carrier", key=key))
            has_text |= {name} if kind == "carrier" and y is not None else set()
            settled |= set() if y is None else {name}
            from_topic[name] = y
    whole.send(*itertools.chain(*batches))
    for batch in batches:
        split.send(*batch)
        split.restart()

    last = {name: y for name, y in (inline | from_topic).items() if y is not None}
    assert whole.model.class_counts == Counter(y for name, y in last.items() if name in has_text)
    lone_withdrawals = from_topic.keys() - settled
    assert whole.join.store.states.n_waiting == len((last.keys() | lone_withdrawals) - has_text)
    assert split.results == whole.results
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
    assert 1500 < stream.join.store.messages.n_bytes <= 2000
    assert stream.send(label(0, HAM), label(1, SPAM), label(99, HAM)) == {HAM: 2}
    assert stream.causes == [join.DROPPED]


def test_the_join_store_holds_no_more_than_a_window():
    stream, sizes = Stream(max_bytes=5000), []
    for time in range(3000):
        fresh = Message(f"id{time}", TEXTS[0], time % 2 == 0, message(0, time=time).record)
        stream.send(fresh, clock=time)
        if time % 100 == 0:
            stream.join.store.save()
            sizes.append(sum(path.stat().st_size for path in stream.folder.iterdir()))
    assert max(sizes[5:]) < 1.2 * sizes[2]


@pytest.mark.parametrize(("last", "tally"), [(HAM, (2, 1)), (SPAM, (2, 2)), (None, (1, 1))])
def test_the_tally_compares_first_verdicts_with_last_labels(last, tally):
    stream = Stream()
    stream.send(message(0, HAM), message(1), label(1, SPAM), message(1), label(1, last))
    assert [each.prediction for each in stream.predictions] == [None, "ham", "spam"]
    assert stream.join.tally == Tally(*tally)


def learned(*lessons):
    model = SpamFilter()
    for text, y in lessons:
        model.learn_one(text, y)
    return model.to_bytes()


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
@pytest.mark.parametrize(("other", "own"), [(b"a", b"b"), (b"b", b"a")])
def test_a_label_joins_the_message_with_its_key(order, other, own):
    events = [
        lambda: message(1, key=other, x="lunch"),
        lambda: message(1, key=own, x="prize"),
        lambda: label(1, SPAM, key=own),
    ]
    stream = Stream()
    stream.send(*(events[i]() for i in order))
    assert stream.model.to_bytes() == learned(("prize", SPAM))


@pytest.mark.parametrize(("other", "own"), [(None, b"a"), (b"a", None)])
def test_the_very_key_beats_a_missing_one(other, own):
    stream = Stream()
    stream.send(message(1, HAM, key=other, x="lunch"), message(1, key=own, x="prize"))
    stream.send(label(1, SPAM, key=own))
    assert stream.model.to_bytes() == learned(("lunch", HAM), ("prize", SPAM))


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
@pytest.mark.parametrize("keys", list(itertools.product([None, b"a"], repeat=3)), ids=str)
def test_a_missing_key_on_either_side_matches_any(order, keys):
    events = [message(1, SPAM, key=keys[0]), label(1, HAM, key=keys[1]), label(1, HAM, key=keys[2])]
    stream = Stream()
    stream.send(*(events[i] for i in order))
    stream.send(clock=2 * WINDOW)
    assert (stream.model.to_bytes(), stream.causes) == (learned((TEXTS[1], HAM)), [])


def test_a_label_without_a_key_teaches_only_one_of_the_messages_with_its_id():
    stream = Stream()
    stream.send(label(1, SPAM), message(1, key=b"a", x="prize"))
    stream.send(message(1, HAM, key=b"b", x="lunch"), message(1, key=b"c"))
    assert stream.model.to_bytes() == learned(("prize", SPAM), ("lunch", HAM))


def test_a_label_state_that_was_stored_without_a_key_belongs_to_the_first_message_with_its_id():
    former, stream = Stream(), Stream()
    former.send(message(1, HAM, x="prize"))
    stream.send(message(1, key=b"a", x="prize"), clock=50)
    follow(stream.model, former.entries)
    for entry in former.entries:
        stream.join.store.states.put(entry.name, entry.state)
    stream.send(message(1, key=b"a", x="prize", time=90), clock=WINDOW + 1)
    assert stream.send(message(1, HAM, key=b"b", x="lunch")) == {HAM: 2}
    assert stream.send(message(1, HAM, key=b"a", x="prize")) == {HAM: 2}
    assert stream.send(label(1, SPAM, key=b"a")) == {SPAM: 1, HAM: 1}


mixed = st.tuples(
    st.sampled_from([message, label, partial(label, carries=True)]),
    st.sampled_from([SPAM, HAM, None]),
    st.sampled_from([None, b"a", b"b"]),
)


@settings(max_examples=400)
@given(st.lists(mixed, max_size=12))
def test_with_and_without_keys_the_entries_give_the_model_and_the_label_states(script):
    whole, split, rebuilt = Stream(), Stream(), Stream()
    events = [make(1, y, key=key) for make, y, key in script]
    whole.send(*events)
    for event in events:
        split.send(event)
    assert split.results == whole.results
    follow(rebuilt.model, whole.entries)
    for entry in whole.entries:
        rebuilt.join.store.states.put(entry.name, entry.state)
    states = whole.join.store.states.matching(Name("1", b""))
    assert rebuilt.join.store.states.matching(Name("1", b"")) == states
    taught = Counter(each.label for each in states.values() if each.taught)
    assert rebuilt.model.class_counts == whole.model.class_counts == taught


def test_another_keys_message_neither_keeps_a_label_state_nor_counts_as_dropped():
    stream = Stream(max_bytes=2000)
    stream.send(message(0, SPAM, key=b"a"), *(message(i, key=b"a") for i in range(1, 100)))
    stream.send(label(1, SPAM, key=b"b"), label(2, SPAM, key=b"a"), label(3, SPAM))
    assert (stream.causes, stream.join.store.states.n_waiting) == ([join.DROPPED] * 2, 1)
    stream.send(message(0, key=b"b", time=90), clock=150)
    assert stream.join.store.states.matching(Name("0", b"")) == {}


@pytest.mark.parametrize("kind", [SpamFilter, TextClassifier, MultinomialNB])
def test_a_cached_message_beats_the_text_in_its_label(kind):
    stream, expected = Stream(model=kind()), kind()
    stream.send(message(1, x="win a prize"), label(1, SPAM, carries=True))
    stream.send(label(2, HAM, carries=True))
    expected.learn_one("win a prize", SPAM)
    expected.learn_one(TEXTS[2], HAM)
    assert stream.model.to_bytes() == expected.to_bytes()


def test_known_features_in_a_label_beat_a_cached_record_of_a_table():
    stream = Stream(model=MixedNB())
    stream.send(message(0, "pear", x={"colour": "green"}), message(1, x={"colour": "grene"}))
    stream.send(replace(label(1, "apple"), x={"colour": "red"}))
    assert sorted(stream.model.features["colour"]) == ["green", "red"]


def test_a_withdrawal_that_finds_nothing_is_rejected_with_the_cause():
    stream = Stream(max_bytes=2000)
    stream.send(*map(message, range(100)))
    stream.send(label(0, None), label(98, None), label(99, None, WINDOW + 1))
    assert stream.causes == [join.DROPPED, join.LATE]
    stream.send(clock=WINDOW + 1)
    stream.send(label(97, None), label(97, None, carries=True), clock=2 * WINDOW + 1)
    assert stream.join.store.states.n_waiting == 1
    stream.send(clock=2 * WINDOW + 2)
    assert stream.causes == [join.DROPPED, join.LATE, join.ORPHANED]


def test_an_early_withdrawal_outranks_the_label_in_its_message():
    stream = Stream()
    assert stream.send(label(0, None), message(0, SPAM), message(0, SPAM)) == {}
    stream.send(clock=2 * WINDOW)
    assert (len(stream.predictions), stream.causes) == (2, [])


def test_a_label_that_the_model_refuses_costs_no_message_its_verdict(monkeypatch):
    monkeypatch.setattr(counting, "MAX_CLASSES", 2)
    stream = Stream(model=TextClassifier())
    first, second, inline, again = map(message, (0, 1, 2, 0), "abcc")
    counts = stream.send(first, second, inline, again, message(4, "a"))
    assert stream.send(label(3, "c"), message(3), clock=2 * WINDOW) == counts == {"a": 2, "b": 1}
    assert [each.id for each in stream.predictions] == list("012043")
    assert [bad.record for bad in stream.bad_labels] == [inline.record, again.record]
    assert ["more than 2 classes" in cause for cause in stream.causes] == [True]


def test_late_labels_do_not_break_up_the_scoring(monkeypatch):
    stream, expected, calls = Stream(), SpamFilter(), []
    stream.send(message(0, HAM))
    predict_learn = stream.model.predict_learn
    monkeypatch.setattr(
        SpamFilter, "predict_learn", lambda _, *given: calls.append(1) or predict_learn(*given)
    )
    stream.send(*(e for i in range(1, 40) for e in (message(i + 1), label(i, i % 2 == 0)) if i > 1))
    monkeypatch.undo()
    assert len(calls) == 1
    expected.learn_one(TEXTS[0], HAM)
    for i, prediction in enumerate(stream.predictions[1:], 2):
        assert prediction.proba["spam"] == expected.predict_proba_one(TEXTS[i + 1])[SPAM]
        assert prediction.lessons == expected.n_lessons
        if i > 2:
            expected.learn_one(TEXTS[i], i % 2 == 0)


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
@pytest.mark.parametrize("size", [1, 3])
def test_a_label_passes_over_a_message_that_the_model_refused(order, size):
    makers = [
        partial(message, 1, x={"n": "many"}),
        partial(message, 1, x={"n": 7}),
        partial(label, 1, "a"),
    ]
    stream, events = Stream(model=GaussianNB()), [makers[i]() for i in order]
    for start in range(0, 3, size):
        stream.send(*events[start : start + size])
    assert (stream.model.class_counts, len(stream.predictions)) == ({"a": 1}, 1)
    assert ["must be a number" in cause for cause in stream.causes] == [True]


def test_a_state_that_outlived_its_time_ends_with_the_last_copy_of_its_message():
    stream = Stream()
    stream.send(message(0, SPAM))
    stream.send(message(0, time=20), clock=WINDOW + 10)
    stream.send(clock=WINDOW + 21)
    assert stream.send(message(0, SPAM, time=WINDOW + 21)) == {SPAM: 2}


def test_a_name_that_is_corrected_again_and_again_stays_cheap_to_find(monkeypatch):
    stream, reads = Stream(), []
    for i in range(200):
        stream.send(message(0), label(0, i % 2 == 0))
    blob = SegmentLog.blob
    monkeypatch.setattr(SegmentLog, "blob", lambda *given: reads.append(1) or blob(*given))
    assert stream.send(label(0, SPAM)) == {SPAM: 1}
    assert 0 < len(reads) < 5


records = st.sampled_from([{"n": 1}, {"n": 2, "m": 5}, {"n": "many"}, {"m": "few", "by": 1}])
with_refusals = st.tuples(
    st.sampled_from([message, label]),
    st.integers(0, 1),
    st.sampled_from(["a", "b", None]),
    st.sampled_from([None, b"a", b"b"]),
    records | st.sampled_from([None, {"by": 7}]),
)


@settings(max_examples=600)
@given(st.lists(with_refusals, max_size=10))
def test_records_that_the_model_refuses_do_not_make_results_depend_on_batches(script):
    whole, split = Stream(model=GaussianNB()), Stream(model=GaussianNB())
    events = [
        replace(make(id_, y, key=key), x=x or ({} if make is message else None))
        for make, id_, y, key, x in script
    ]
    whole.send(*events)
    for event in events:
        split.send(event)
    assert split.results == whole.results


def test_an_expiry_does_a_bounded_amount_of_work_and_says_when_more_is_due(monkeypatch):
    monkeypatch.setattr(join, "_MAX_EXPIRIES", 5)
    monkeypatch.setattr(label_states, "_MOST_EXAMINED", 20)
    stream, turns = Stream(), []
    stream.send(*(label(i, SPAM) for i in range(112)))
    stream.send(*map(message, range(100)))
    while not turns or stream.join.store.states.is_behind:
        stream.send(clock=2 * WINDOW)
        turns.append(len(stream.output.rejects))
    assert turns == [0, 0, 0, 0, 0, 5, 5, 2]
    assert stream.join.store.states.n_waiting == 0


def test_a_label_skips_the_copies_of_its_message_that_are_too_old(monkeypatch):
    stream, reads = Stream(), []
    stream.send(*(message(0, time=i // 10) for i in range(1000)))
    blob = SegmentLog.blob
    monkeypatch.setattr(SegmentLog, "blob", lambda *given: reads.append(1) or blob(*given))
    assert stream.send(label(0, SPAM, time=WINDOW + 90)) == {SPAM: 1}
    assert len(reads) == 1
