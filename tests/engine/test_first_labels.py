"""The figures on verdicts and labels, from what the join gives for a batch."""

import random

import pytest
from msgspec.structs import replace

from benchmarks import data
from streamnb import SpamFilter, TextClassifier
from streamnb.engine import undo
from streamnb.engine.entries import Undo
from streamnb.engine.reconcile import Reconciler
from streamnb.service.monitoring import recent
from streamnb.service.monitoring.recent import MOST_CLASSES, OTHERS, RecentVerdicts
from streamnb.service.monitoring.status import Status
from tests.engine.test_join import HAM, SPAM, WINDOW, Stream, label, message
from tests.engine.test_silence import Served, junk_button, late, stream
from tests.support import IS_SPAM, TEXTS, require_data, trained

A_HAM, A_SPAM = TEXTS[IS_SPAM.index(HAM)], TEXTS[IS_SPAM.index(SPAM)]


class Watched(Stream):
    def __init__(self, model=None):
        super().__init__(model=model or trained())
        self.status = Status()

    def send(self, *events, clock=0):
        """Returns the figures on labels."""
        super().send(*events, clock=clock)
        self.status.count(self.output)
        return figures(self.status.recent_labels.collect())


def figures(families):
    samples = (sample for family in families for sample in family.samples)
    return {
        " ".join([each.name.removeprefix("streamnb_"), *each.labels.values()]): each.value
        for each in samples
    }


def shares(verdicts):
    return figures([verdicts.gauge("of")])


@pytest.fixture
def minutes(monkeypatch):
    """The clock, as a list of one."""
    now = [0.0]
    monkeypatch.setattr(recent, "monotonic", lambda: 60 * now[0])
    return now


def test_good_messages_blocked_and_spam_missed_however_the_labels_come():
    watched = Watched()
    watched.send(message("late", x=A_SPAM), label("early", SPAM), label("never", SPAM))
    found = watched.send(
        *(message(i, HAM, x=A_HAM) for i in "abc"),
        *(message("d", SPAM, x=A_SPAM), message("early", x=A_HAM), label("late", HAM)),
    )
    assert found == {
        **{"judged_labels_total ham": 4, "wrong_verdicts_total ham": 1},
        **{"judged_labels_total spam": 2, "wrong_verdicts_total spam": 1},
        **{"recent_error_share ham": 1 / 4, "recent_error_share spam": 1 / 2},
        **{"weighed_labels_total": 6, "doubted_labels_total": 2, "recent_doubt_share": 2 / 6},
    }
    assert shares(watched.status.recent_verdicts) == {"of ham": 4 / 6, "of spam": 2 / 6}


def test_nothing_that_happens_to_a_label_later_changes_the_figures():
    watched = Watched()
    first = watched.send(
        *(message(i, y) for i, y in enumerate(IS_SPAM[:4])), label(9, HAM, 0, True)
    )
    assert (first["weighed_labels_total"], first["recent_error_share ham"]) == (5, 0)
    for events in (
        [label(0, IS_SPAM[0])],  # the same again
        [label(0, not IS_SPAM[0]), label(0, IS_SPAM[0]), message(1, not IS_SPAM[1])],
        [label(2, None), label(2, not IS_SPAM[2])],
        [message(9, HAM, key=b"k")],  # which moves the state to the message's name
    ):
        assert watched.send(*events) == first
        assert watched.output.entries
    for output in undo.carry_out(Undo(since=0), watched.join, 50, 2**62):
        watched.status.count(output)
    assert watched.status.lessons_retracted > 5
    assert watched.send(clock=3 * WINDOW) == first


def test_a_label_that_another_partition_takes_over_counts_once():
    here, there = Watched(model := trained()), Watched(model)
    here.send(message(0))
    there.send(label(0, IS_SPAM[0], carries=True))
    reconciler = Reconciler({0: here.join})
    reconciler.hear(1, there.entries)
    here.status.count(reconciler.settle(0))
    both = [*here.send().items(), *there.send().items()]
    for name in ("judged_labels_total", "weighed_labels_total"):
        assert sum(n for key, n in both if key.startswith(name)) == 1


def test_silence_is_no_label_and_the_label_that_replaces_it_is_a_first_one():
    messages, status = stream(1000, junk_button), Status()
    served = Served().send(messages, size=1000)
    status.count(served.output)
    before = figures(status.recent_labels.collect())
    assert status.silent_lessons > 50
    assert before["weighed_labels_total"] == status.lessons_applied
    assert "judged_labels_total ham" not in before
    quiet = [messages[int(name[1:])] for name in served.silent[-2:]]
    status.count(served.send([late(quiet[0], SPAM), late(quiet[1], None)]).output)
    after = figures(status.recent_labels.collect())
    for name in ("weighed_labels_total", "judged_labels_total spam", "wrong_verdicts_total spam"):
        assert after[name] == before[name] + 1


def test_no_verdict_is_no_error():
    watched = Watched(SpamFilter())
    assert not [name for name in watched.send(message(0, HAM)) if name.endswith("ham")]
    assert shares(watched.status.recent_verdicts) == {"of none": 1}


def doubt_share(texts, labels, share_wrong):
    """Of the last three eighths of a stream, whose labels have turned wrong by chance."""
    model, lot, turn = SpamFilter(), random.Random(0), len(texts) * 5 // 8
    model.predict_learn_many(texts[:turn], labels[:turn])
    given = {i: labels[i] != (lot.random() < share_wrong) for i in range(turn, len(texts))}
    events = (message(i, y, x=texts[i]) for i, y in given.items())
    return Watched(model).send(*events)["recent_doubt_share"]


def test_doubt_rises_with_the_share_of_wrong_labels():
    none, few, many = (doubt_share(TEXTS, IS_SPAM, wrong) for wrong in (0, 0.1, 0.3))
    assert none < 0.03 < 0.06 < few < 0.12 < many


def test_doubt_on_the_public_sms_is_as_the_manual_says():
    require_data()
    found = [doubt_share(*data.messages("sms"), wrong) for wrong in (0, 0.05, 0.1, 0.3, 1)]
    assert found == pytest.approx([0.004, 0.066, 0.104, 0.181, 0.027], abs=0.002)


def test_a_trusted_label_is_an_error_but_is_not_doubted():
    found = Watched(trained(trusted=["ann"])).send(
        replace(message(0, SPAM, x=A_HAM), reporter="ann")
    )
    assert (found["recent_error_share spam"], found["recent_doubt_share"]) == (1, 0)


def test_many_classes_make_few_series_and_lose_no_count():
    watched = Watched(TextClassifier())
    found = watched.send(*(message(i, f"c{i % 100}", x=f"w{i % 100}") for i in range(201)))
    judged = {name: n for name, n in found.items() if name.startswith("judged")}
    assert (len(judged), sum(judged.values())) == (MOST_CLASSES + 1, 200)
    assert f"recent_error_share {OTHERS}" in found
    assert "recent_doubt_share" not in found
    verdicts = shares(watched.status.recent_verdicts)
    assert (len(verdicts), sum(verdicts.values())) == (MOST_CLASSES + 1, pytest.approx(1))


def test_labels_leave_the_gauges_after_an_hour_and_stay_in_the_counters(minutes):
    watched = Watched()
    watched.send(message("a", SPAM, x=A_HAM))
    minutes[0] = 59.9
    assert watched.send(message("b", SPAM, x=A_SPAM))["recent_error_share spam"] == 1 / 2
    minutes[0] = 60
    assert watched.send()["recent_error_share spam"] == 0
    minutes[0] = 120
    assert watched.send() == {
        **{"judged_labels_total spam": 2, "wrong_verdicts_total spam": 1},
        **{"weighed_labels_total": 2, "doubted_labels_total": 1},
    }


def test_verdicts_leave_after_ten_minutes(minutes):
    verdicts = RecentVerdicts()
    assert shares(verdicts) == {}
    for second in range(1200):
        minutes[0] = second / 60
        verdicts.add([("spam", 1)] if second < 900 else [("ham", 1), (None, 1)])
    assert shares(verdicts) == {"of spam": 1 / 3, "of ham": 1 / 3, "of none": 1 / 3}
    minutes[0] = 26
    assert shares(verdicts) == {"of spam": 0, "of ham": 1 / 2, "of none": 1 / 2}
    minutes[0] = 30
    assert shares(verdicts) == {}
