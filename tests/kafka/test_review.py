"""`streamnb review`."""

import json
import os
import pty
import re
import select
import subprocess
import termios
import time

import numpy as np
import pytest

import streamnb
from streamnb.engine.entries import Name
from streamnb.service.tools import review as session
from tests.kafka.job import eventually, on_the_second_client_too
from tests.kafka.test_label import label, sent
from tests.kafka.test_undo import counts, undo
from tests.support import ROWS, STREAMNB, TEXTS, cli, scores, trained
from tests.test_terminal import HOSTILE, SEQUENCES


def review(job, keys, *flags):
    return cli("review", *job.flags[:6], *flags, input=keys).output


def shown(output):
    return re.findall(r"^Message id '(.*?)'", output, re.MULTILINE)


def serving(job, *flags):
    worker = job.start("state", *flags)
    eventually(lambda: worker.ready() and not job.lag())


@on_the_second_client_too
def test_it_chooses_again_as_the_model_moves_and_takes_back(job):
    job.create("messages", "labels", partitions=2)
    job.send("messages", *ROWS[:30], partition=0)
    for i in range(30, 60):
        job.send("messages", {"id": i, "text": TEXTS[i]}, key=b"sender", partition=i % 2)
    serving(job)
    model, left, expected = trained(slice(30)), list(range(30, 60)), []
    for is_spam in (True, False, True, True):
        expected.append(left.pop(np.argmin(abs(scores(model, [TEXTS[i] for i in left]) - 0.5))))
        model.learn_one(TEXTS[expected[-1]], is_spam, reporter="desk")
    said = review(job, "s\nhsuuuq", "--reporter", "desk")
    assert shown(said) == [str(expected[i]) for i in (0, 1, 2, 3, 2, 1, 0)]
    assert said.count("A worker has learned") == said.count("A worker has withdrawn") == 3
    assert said.endswith("Gave 0 labels, and skipped 0.\n")
    first = expected[0]
    assert (first % 2, b"sender", {"id": str(first), "label": "spam", "reporter": "desk"}) in sent(
        job
    )
    after = streamnb.export(job.app)
    assert (after.n_lessons, job.causes()) == (30, [])
    np.testing.assert_allclose(scores(after), scores(trained(slice(30))), atol=1e-9)


def test_what_is_left_out_with_no_worker_running(job):
    long_ago = int(1000 * (time.time() - 8 * 86_400))
    job.send("messages", {"id": "old", "text": TEXTS[0]}, timestamp_ms=long_ago)
    names = ["open", "withdrawn", "labelled", "unread", "erased", "to-erase"]
    job.send("messages", *({"id": name, "text": TEXTS[i]} for i, name in enumerate(names, 1)))
    job.send("messages", {"id": "inline", "text": TEXTS[9], "label": "ham"}, b"not JSON")
    job.send("messages", *({"id": f"copy{i}", "text": f"Your code is {i}"} for i in range(3)))
    job.send("labels", *({"id": name, "label": "ham"} for name in ("withdrawn", "labelled")))
    job.send("labels", {"id": "withdrawn", "label": None})
    job.drain()
    undo(job, "--id", "erased", "--yes")
    job.drain()
    undo(job, "--id", "to-erase", "--yes")
    job.send("labels", {"id": "unread", "label": "ham"}, key=None)
    said = review(job, " " * 9)
    assert sorted(name.rstrip("012") for name in shown(said)) == ["copy", "open", "withdrawn"]
    assert (said.count(", 2 near-copies"), said.count("Nothing is left")) == (1, 1)
    assert "The broker has the label ham. No worker" in review(job, "hh", "--recent", 2)
    assert sorted(shown(review(job, " " * 9))) == ["open", "withdrawn"]
    job.drain()
    assert counts(job) == {False: 4}
    assert sorted(shown(review(job, " " * 9))) == ["open", "withdrawn"]


def test_a_silent_lesson_is_no_label_and_does_not_come_back(job):
    job.send("messages", *({"id": i, "text": TEXTS[i]} for i in range(100)))
    job.send("labels", *({"id": i, "label": "spam"} for i in range(0, 100, 10)))
    job.send("messages", *({"id": i, "text": TEXTS[i]} for i in range(100, 140)))
    job.drain()
    before, states = streamnb.export(job.app), []
    with session.start(job.app, "desk", 2000) as desk:
        while not any(states):
            desk.skip(place := desk.next().place)
            states.append(desk.labeller.standing.of(Name.of(desk.messages[place])))
    assert states[-1].silent
    assert "silent lesson that the label replaced" in review(job, " " * (len(states) - 1) + "su")
    job.drain()
    after = streamnb.export(job.app)
    assert (after.class_counts, after.n_silent) == (before.class_counts, before.n_silent - 1)


def test_it_neither_replaces_nor_withdraws_the_label_of_another(job):
    job.send("messages", *({"id": i, "text": TEXTS[i]} for i in range(2)))
    serving(job)
    with session.start(job.app, "desk", 10) as review:
        first = review.next().place
        label(job, review.messages[first].id, "ham", "--reporter", "other")
        assert review.label(first, "spam") is None
        second = review.next().place
        assert review.label(second, "spam")
        label(job, review.messages[second].id, "ham", "--reporter", "other")
        assert (review.take_back(), review.next()) == (None, None)
    assert counts(job) == {False: 2}


def test_a_table_with_no_lessons_gets_its_classes_by_name(job):
    job.send("messages", *({"id": i, "size": {"cm": i}} for i in range(14)))
    serving(job, "--model", "nb")
    said = review(job, "1cpeat\x7fr\nycpaer\nn1capple\ny1")
    assert "Verdict: none" in said
    assert re.search(r"^  \| size.cm = \d+$", said, re.MULTILINE)
    assert "[1] pear  [2] apple  [c] another class" in said
    assert counts(job) == {"apple": 1, "pear": 3}
    job.send("labels", *({"label": f"kind{i}", "size": {"cm": i}} for i in range(14)))
    eventually(lambda: not job.lag())
    said = review(job, "1ckind13\n")
    [best, _, _], [first, _, _] = (re.findall(p, said) for p in (r"Verdict: (\w+)", r"\[1] (\w+)"))
    assert best == first
    assert [value["label"] for _, _, value in sent(job)[-2:]] == [best, "kind13"]


class Terminal:
    def __init__(self, command):
        self.ours, self.theirs = pty.openpty()
        termios.tcsetwinsize(self.ours, (24, 80))
        self.mode, self.seen = termios.tcgetattr(self.theirs), b""
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], self.theirs)
        self.process = subprocess.Popen(command, **streams)

    def type(self, keys, until=rb"\n\[.*\[q] quit\r\n"):
        """Returns what was shown in answer."""
        start = len(self.seen)
        os.write(self.ours, keys.encode())
        while not re.search(until, self.seen[start:]):
            assert select.select([self.ours], [], [], 120)[0], self.seen
            self.seen += os.read(self.ours, 1 << 16)
        return self.seen[start:].decode()


@pytest.fixture
def terminal(job):
    job.send("messages", {"id": HOSTILE, "text": HOSTILE * 1000})
    job.drain()
    terminal = Terminal([*STREAMNB, "review", *job.flags[:6]])
    yield terminal
    terminal.process.kill()
    terminal.process.wait()
    os.close(terminal.ours)
    os.close(terminal.theirs)


def test_on_a_terminal(job, terminal):
    first = terminal.type("ss")  # before there is anything to see
    assert len(first.splitlines()) <= 24
    assert len(terminal.type("".join(SEQUENCES) + "m").splitlines()) > 300
    assert job.read("labels") == []
    assert "Nothing is left" in terminal.type("hu")  # the second key is too early
    assert "Message id" in terminal.type("u")
    assert "Gave 1 label" in terminal.type("s\x03", until=rb"\x1b\[\?2004l")
    assert terminal.process.wait(60) == 0
    assert [json.loads(each.value)["label"] for each in job.read("labels")] == ["ham", None, "spam"]
    assert termios.tcgetattr(terminal.theirs) == terminal.mode
    lines = re.sub(r"\x1b\[\?2004[hl]", "", terminal.seen.decode()).split("\r\n")
    assert all(line.isprintable() and len(line) < 80 for line in lines)
    assert sum(line.startswith("[s] spam") for line in lines) == 3


def test_where_a_name_serves_many_messages_it_shows_the_one_that_will_teach(job):
    job.send("messages", *(text.encode() for text in TEXTS[:5]), key=b"sender")
    job.drain(trained(slice(100, 200)), layout=streamnb.Layout(values="text", id_from_key=True))
    assert TEXTS[0][:30] in review(job, "sq", "--recent", 2)
    job.drain()
    (expected := trained(slice(100, 200))).learn_one(TEXTS[0], True)
    np.testing.assert_allclose(scores(streamnb.export(job.app)), scores(expected), atol=1e-9)
