"""Silence as a label, and who may change a label, in the join and in `run`."""

import json
import random

import numpy as np
import pytest
from msgspec.structs import replace

from streamnb import SpamFilter
from streamnb.engine import offline
from streamnb.engine.batch import Batch
from streamnb.engine.entries import follow
from streamnb.engine.records import Label, LabelFault, Message, Record
from streamnb.engine.scoring import Extras
from streamnb.engine.silence import Silence, is_sampled
from tests.engine.test_join import Stream, label, message
from tests.support import IS_SPAM, TEXTS, cli, predictions_of, scores, trained


def stream(n, choose, seed=0):
    """Messages whose labels `choose` gives, from the truth and a number between 0 and 1."""
    rng = random.Random(seed)
    rows = [rng.randrange(len(TEXTS)) for _ in range(n)]
    return [
        Message(
            f"m{i}", TEXTS[row], choose(IS_SPAM[row], rng.random()), Record("m", 0, i, 0, None, b"")
        )
        for i, row in enumerate(rows)
    ]


def junk_button(spam, lot):
    return True if spam and lot < 0.3 else None


class Served(Stream):
    def __init__(self, max_bytes=10**9):
        self.silence = Silence()
        super().__init__(max_bytes, trained(slice(60)), 10**9, self.silence)

    def send(self, events, size=100):
        for start in range(0, len(events), size):
            super().send(*events[start : start + size])
        return self

    @property
    def silent(self):
        return [entry.id for entry in self.entries if entry.state.silent]


def run(messages, size, **options):
    model = trained(slice(60))
    batches = (Batch.of(messages[i : i + size]) for i in range(0, len(messages), size))
    assert sum(len(each.batch) for each in offline.run(model, Extras(), batches, **options)) == len(
        messages
    )
    return model


def delayed(messages, delay):
    return list(offline.in_order(offline.delay_labels([Batch.of(messages)], delay)))


def late(message, y, reporter=None):
    return Label(message.id, None, y, message.record, reporter)


def test_only_sampled_passed_and_unlabelled_messages_are_learned_and_each_once():
    messages = stream(1500, junk_button)
    messages[500:600] = [each.with_fault(LabelFault("", "")) for each in messages[500:600]]
    served = Served().send(messages)
    by_id = {each.id: each for each in messages}
    assert len(served.silent) == len(set(served.silent)) == served.model.n_silent > 300
    assert all(
        is_sampled(i) and by_id[i].label is by_id[i].label_fault is None for i in served.silent
    )
    assert {e.state.verdict for e in served.entries if e.state.silent} == {"ham"}
    assert served.join.tally.judged == sum(each.label is True for each in messages)
    follow(follower := trained(slice(60)), served.entries)
    assert follower.to_bytes() == served.model.to_bytes()


@pytest.mark.parametrize(
    "choose",
    [
        lambda spam, lot: spam,
        lambda spam, lot: True,
        lambda spam, lot: None,
        lambda spam, lot: spam if lot < 0.2 else None,
        lambda spam, lot: lot < 0.15 if lot < 0.3 else None,
    ],
    ids=["complete", "complete and all spam", "absent", "a sample", "half of them spam"],
)
def test_it_does_nothing_unless_labels_are_one_sided(choose):
    messages = stream(6000, choose)
    assert Served().send(messages).model.n_silent == 0
    assert run(messages, 500).n_silent == run(messages, 500, label_delay=200).n_silent == 0


def test_a_few_labels_of_ham_among_the_reports_do_not_stop_it():
    messages = stream(3000, lambda spam, lot: spam if lot < (0.3 if spam else 0.005) else None)
    assert False in [each.label for each in messages]
    assert run(messages, 500).n_silent > 700


@pytest.mark.parametrize("after", [lambda spam, lot: None, lambda s, lot: s if lot < 0.3 else None])
def test_it_stops_when_the_reports_stop_or_become_two_sided(after):
    rest = [
        replace(m, label=after(m.label, random.Random(m.id).random()))
        for m in stream(3000, lambda s, _: s)
    ]
    served = Served().send(stream(1000, junk_button) + rest[1000:])
    assert 900 < max(int(id_[1:]) for id_ in served.silent) < 1050


def test_files_and_workers_learn_the_same_however_the_stream_is_cut():
    messages = [replace(m, label=IS_SPAM[TEXTS.index(m.x)]) for m in stream(200, junk_button)]
    messages += stream(1500, junk_button)[200:]
    expected = Served().send(messages, 1500).model
    assert expected.n_silent > 300
    for size in (1, 37, 100, 1500):
        assert Served().send(messages, size).model.to_bytes() == expected.to_bytes()
        assert run(messages, size).to_bytes() == expected.to_bytes()


def test_files_and_workers_still_agree_once_it_is_learned_in_larger_steps():
    messages = stream(20_000, junk_button)
    served = Served().send(messages, 3000)
    assert served.silence.step > 100
    assert run(messages, 777).to_bytes() == served.model.to_bytes()


def test_the_grace_follows_the_delay_of_reports():
    messages = stream(4000, junk_button)
    events = delayed(messages, 300)
    served = Served().send(events[:3000])
    latest = max(each.record.offset for each in events[:3000])
    assert 550 < latest - int(served.silent[-1][1:]) < 700
    assert not {each.id for each in messages if each.label} & set(served.silent)
    assert (
        run(messages, 64, label_delay=300).to_bytes()
        == run(messages, 999, label_delay=300).to_bytes()
    )


def test_a_small_cache_shortens_the_grace():
    events = delayed(stream(3000, junk_button), 150)
    served = Served(max_bytes=45_000).send(events, 20)
    assert 150 < 3000 - served.join.store.messages.oldest_offset < 300
    assert served.model.n_silent > 500


def test_rare_reports_allow_few_silent_lessons():
    messages = stream(20_000, lambda spam, lot: True if spam and lot < 0.003 else None)
    assert 0 < run(messages, 5000).n_silent < 60 * sum(each.label is True for each in messages)


@pytest.mark.parametrize("y", [True, False, None])
@pytest.mark.parametrize("way", ["topic", "inside"])
def test_it_gives_way_to_a_label(y, way):
    messages = stream(1000, junk_button)
    served = Served().send(messages)
    model, quiet = served.model, messages[int(served.silent[0][1:])]
    n_silent, counts, judged = model.n_silent, model.class_counts, served.join.tally.judged
    again = replace(quiet, label=y, record=replace(quiet.record, offset=1000))
    served.send([late(quiet, y) if way == "topic" else again])
    gave_way = way == "topic" or y is not None
    assert n_silent - model.n_silent == served.output.silent_retracted == gave_way
    assert model.class_counts == counts | ({} if y is None else {y: counts[y] + 1})
    assert served.join.tally.judged == judged + (y is not None)


def rows_of(messages):
    rows = ({"id": m.id, "text": m.x, "label": m.label} for m in messages)
    return "\n".join(map(json.dumps, rows))


def test_run_counts_it_apart_and_one_option_turns_it_off(tmp_path):
    messages = stream(1500, junk_button)
    rows, truth = rows_of(messages), [IS_SPAM[TEXTS.index(each.x)] for each in messages]
    trained(slice(60)).save(start := tmp_path / "start.snb")
    flags, silent = ["-", "--load", start], run(messages, 100).n_silent
    on, off = (
        json.loads(cli("run", *flags, "--json", *more, input=rows).stdout)
        for more in ([], ["--no-silence"])
    )
    assert (on["silent"], off["silent"]) == (silent, 0)
    assert on["labelled"] == off["labelled"] == sum(each.label is True for each in messages)
    summary = cli("run", *flags, "--report", tmp_path / "report.html", input=rows).stdout
    assert f"Silence   {silent} unreported messages learned as ham" in summary
    with_it, without = (
        np.sum(
            np.array([p["prediction"] == "spam" for p in predictions_of(*flags, *more, input=rows)])
            != truth
        )
        for more in ([], ["--no-silence"])
    )
    assert with_it < without / 2


def test_an_empty_filter_starts_from_reports_alone():
    model = SpamFilter()
    list(offline.run(model, Extras(), [Batch.of(stream(4000, junk_button))]))
    assert np.mean((scores(model) > 0.5) == IS_SPAM) > 0.95


def test_it_does_not_bury_a_campaign_that_few_report():
    messages, rng = stream(6000, junk_button), random.Random(0)
    campaign = "Are we still on for lunch tomorrow? Let me know what time suits you"
    for i in range(1500, 6000, 10):
        messages[i] = replace(messages[i], x=campaign, label=rng.random() < 0.1 or None)
    assert run(messages, 500).predict_one(campaign) is True


def test_it_shields_a_message_that_is_now_and_then_reported_by_mistake():
    messages, code = stream(12_000, junk_button), "Your login code is {}. Do not share it."
    for i in range(0, 12_000, 4):
        messages[i] = replace(messages[i], x=code.format(i), label=i % 800 == 400 or None)
    assert run(messages, 500).predict_one(code.format(1)) is False


def by(event, reporter):
    return replace(event, reporter=reporter)


@pytest.mark.parametrize("first", [message, label], ids=["inside", "early"])
def test_a_lesson_is_that_of_the_labels_reporter(first):
    stream, expected = Stream(model=trained()), trained()
    stream.send(by(first(1, False), "a"), message(1), message(2), by(label(2, True), "b"))
    stream.send(by(label(2, False), "c"))
    expected.learn_one(TEXTS[1], False, reporter="a")
    expected.learn_one(TEXTS[2], False, reporter="c")
    assert stream.model.contents() == expected.contents()
    np.testing.assert_allclose(scores(stream.model), scores(expected), atol=1e-9)


def test_only_a_trusted_reporter_can_change_a_trusted_label():
    stream, ruled = Stream(model=SpamFilter(trusted=["boss", "deputy"])), SpamFilter(trusted="boss")
    stream.send(message(1), label(1, True), by(label(1, True), "boss"))
    ruled.learn_one(TEXTS[1], True, reporter="boss")
    assert scores(stream.model).tolist() == scores(ruled).tolist()
    assert stream.send(label(1, False), by(label(1, None), "a"), message(1, False)) == {True: 1}
    assert stream.send(by(label(1, False), "deputy")) == {False: 1}


@pytest.mark.parametrize("form", ["json", "csv"])
@pytest.mark.parametrize("delay", [[], ["--label-delay", 0]], ids=str)
@pytest.mark.parametrize(("column", "flags", "n"), [
    ("reporter", [], 2), ("by", [], 0), ("by", ["--reporter-field", "by"], 2),
    ("reporter", ["--ignore-field", "reporter"], 0),
])  # fmt: skip
def test_run_reads_who_gave_each_label(tmp_path, form, delay, column, flags, n):
    rows = [("win a prize", "spam", "a"), ("lunch", "ham", "7"), ("hi", "ham", ""), ("ho", "", "c")]
    names = ("text", "label", column)
    lines = [json.dumps(dict(zip(names, row, strict=True))) for row in rows]
    text = "\n".join(lines if form == "json" else map(",".join, [names, *rows]))
    cli("run", "-", *flags, *delay, "--save", saved := tmp_path / "model.snb", input=text)
    expected = SpamFilter()
    for x, y, reporter in rows[:3]:
        expected.learn_one(x, y, reporter=reporter if n else None)
    assert saved.read_bytes() == expected.to_bytes()
    assert expected.contents().get("Reporters", 0) == n


def test_a_label_with_a_bad_reporter_is_left_out_and_its_message_is_scored():
    rows = [{"text": "hi", "label": "ham", "reporter": each} for each in ("a", ["a"], "a" * 999)]
    figures = json.loads(cli("run", "-", "--json", input="\n".join(map(json.dumps, rows))).stdout)
    assert (figures["records"], figures["labelled"], figures["bad_labels"]) == (3, 1, 2)
