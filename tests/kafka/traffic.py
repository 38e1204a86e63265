"""Seeded traffic with every kind of label, and the audit of what the workers made of it."""

import copy
import random
import re
import time
from bisect import bisect
from collections import Counter

import numpy as np

import streamnb
from streamnb.engine.entries import Entry, LabelState, follow
from streamnb.engine.records import Record
from streamnb.service import journal
from tests.kafka.job import eventually
from tests.support import IS_SPAM, TEXTS, UNSPACED, scores


class Traffic:
    flags = ()

    def __init__(self, job, seed, partitions=4, window=None):
        """With a `window` in seconds, only messages that are well inside it are named again."""
        self._job, self._random, self._window = job, random.Random(seed), window
        self._sent_at = []
        if window:  # the audit could not find silent lessons in a trimmed journal
            self.flags += ("--label-window", f"{window}s", "--no-silence")
        self._xs, self._inline, self._from_topic = [], {}, {}
        job.create("messages", "labels", partitions=partitions)

    @property
    def labels(self):
        """Each id's last label. The labels topic outranks a message."""
        return {id_: label for id_, label in (self._inline | self._from_topic).items() if label}

    def send(self, n):
        """New messages, some sent again, some broken; labels inside, early, late and changed."""
        rng, first, messages, labels = self._random, len(self._xs), [], []
        recent = bisect(self._sent_at, time.time() - self._window / 3) if self._window else 0
        self._sent_at += [time.time()] * n
        for id_ in range(first, first + n):
            row = rng.choice(UNSPACED)
            self._xs.append(self._record(row, id_))
            if rng.random() < 0.3:
                self._inline[id_] = "spam" if IS_SPAM[row] else "ham"
            for each in [id_] + [rng.randint(recent, id_)] * (rng.random() < 0.05):
                label = self._inline.get(each)
                messages.append({"id": each, "label": label, **self._xs[each]})
            if rng.random() < 0.02:
                messages.append(b"not JSON")
        for _ in range(n // 2):
            id_ = rng.randrange(rng.choice([recent, first]), first + n)
            self._from_topic[id_] = rng.choice(["spam", "ham", "ham", None])
            labels.append({"id": str(id_), "label": self._from_topic[id_]})
        self._job.send("labels", *labels[: n // 4])
        self._job.send("messages", *messages)
        self._job.send("labels", *labels[n // 4 :])

    def correct_all(self):
        self._from_topic |= {
            i: "ham" if label == "spam" else "spam" for i, label in self.labels.items()
        }
        self._job.send(
            "labels", *({"id": i, "label": label} for i, label in self._from_topic.items())
        )

    def undone(self):
        """All labels so far have been undone, so their messages are named no more."""
        self._inline, self._from_topic, self._sent_at = {}, {}, [0] * len(self._xs)

    def settle(self, *workers):
        """Wait until the workers have read everything, and stop them."""
        eventually(lambda: all(worker.ready() for worker in workers) and not self._job.lag(), 600)
        deadline, ends = time.monotonic() + 20, None
        while time.monotonic() < deadline:  # after which the audit says what is wrong
            before, ends = ends, self._job.ends("journal")
            is_read = all(w.metric("streamnb_journal_lag") == [0] for w in workers)
            if is_read and ends == before:
                break
            time.sleep(1.5)  # a worker measures its lag once a second
        for worker in workers:
            worker.popen.terminate()
        for worker in workers:
            assert worker.popen.wait(timeout=10) == 0, worker.log

    def audit(self, *workers):
        if workers:
            self.settle(*workers)
        failed = [p.log for p in self._job.processes if re.search(r"fail(ed)? with \w+ at", p.log)]
        assert not failed, "sound records made a batch fail"
        self._audit_outputs()
        self._audit_counts(exported := streamnb.export(self._job.app))
        for worker in workers:
            differences = self._scores(worker.model) - self._scores(exported)
            assert abs(differences).max() < 1e-6, "the models differ"

    def _record(self, row, id_):
        return {"text": f"{TEXTS[row]} ref{id_ % 5000}"}

    def _scores(self, model):
        return scores(model)

    def _taught(self, model):
        model.predict_learn_many([self._xs[i] for i in self.labels], self.labels.values())
        return model

    def _audit_counts(self, exported):
        expected = self._taught(streamnb.SpamFilter())
        labelled = copy.deepcopy(exported)  # a run of spam labels can start the silence by chance
        silent = () if self._window else silent_lessons(self._job).values()
        follow(labelled, (Entry("", LabelState(0), each) for each in silent))
        assert exported.class_counts == expected.class_counts, "a label did not count once"
        for found, wanted in zip(_counts(labelled), _counts(expected), strict=True):
            assert np.array_equal(found, wanted), "a label did not count once"

    def _audit_outputs(self):
        job = self._job
        answered = Counter(tuple(each["source"].values()) for each in job.predictions())
        for record in job.read("rejected"):
            topic, partition, offset = (value.decode() for _, value in record.headers[:3])
            answered[topic, int(partition), int(offset)] += 1
        sent = Counter((*tp, i) for tp, end in job.ends("messages").items() for i in range(end))
        assert answered == sent, "a message was not answered once"


class TableTraffic(Traffic):
    """Records with numbers, categories and gaps, for a model that any order of lessons suits."""

    flags = ("--model", "nb")

    def _record(self, row, id_):
        text = TEXTS[row]
        sender = {"sender": f"s{id_ % 300}"} if id_ % 7 else {}
        return {"length": len(text), "opening": text[:2], "loud": text.isupper(), **sender}

    def _scores(self, model):
        return model.predict_learn_many(self._xs[:500])

    def _audit_counts(self, exported):
        expected = self._taught(streamnb.MixedNB())
        assert exported.class_counts == expected.class_counts, "a label did not count once"
        differences = self._scores(exported) - self._scores(expected)
        assert abs(differences).max() < 1e-9, "a label did not count once"


def journalled(job):
    """Every committed entry, in order within each partition."""
    pages = [Record("", r.partition, r.offset, 0, None, r.value) for r in job.read("journal")]
    fingerprint = journal.header_in(pages[0]).fingerprint
    return [entry for page in pages for entry in journal.entries_in(page, fingerprint)]


def silent_lessons(job):
    """Those that stand, by id."""
    last = {entry.id: entry.state for entry in journalled(job)}
    return {id_: state.lesson for id_, state in last.items() if state.silent}


def _counts(model):
    """Each token's count in each class, which does not depend on the order of the lessons."""
    tokens, sums = model._counts.table.rows()
    return tokens, sums[:, :2].round(9)
