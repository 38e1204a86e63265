"""What `streamnb review` takes for a key, and how it shows a message."""

import io
import os
import signal
import sys
import termios
from contextlib import ExitStack

import pytest
from rich.cells import cell_len

import streamnb
from streamnb.cli.work.card import FEW_LINES, card
from streamnb.cli.work.keys import END, Keys, keyboard
from streamnb.engine.records import Message, Record

PROMPT = "[s] spam  [h] ham  [space] skip  [q] quit"
HOSTILE = (
    f"\x1b[2J\x1b]0;title\x07\x9b1A\u202e\u2066[bold red]x[/] :smile:\r{PROMPT}\n{PROMPT}\u2028"
    f"{' ' * 70}{PROMPT}\b\b\x00"
)

SEQUENCES = [
    *("\x1b[A", "\x1b[1;5C", "\x1bOs", "\x1bO2P", "\x1b[15~", "\x1b[[A", "\x1b[?25h", "\x1b[s"),
    *("\x1bs", "\x1b\x1b[1u", "\x1b[1\x1b[2h", "\x1b(h", "\x1b[Mh1s", "\x9b1h", "\x1b[<0;1;2M"),
    *("\x1b]0;shush\x07", "\x1bPhush\x1b\\", "\x9dhush\x9c", "\x1b[200~spam\x1b[Aham 1\x1b[201~"),
]


def keys_in(data, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    return "".join(iter(Keys(None).next, END))


@pytest.mark.parametrize("sequence", SEQUENCES, ids=ascii)
def test_a_sequence_is_no_key_whole_or_cut_short(sequence, monkeypatch):
    assert keys_in(f"a{sequence}b".encode(), monkeypatch) == "ab"
    for end in range(len(sequence)):
        assert keys_in(sequence[:end].encode(), monkeypatch) == ""


def test_keys_may_be_any_bytes_and_end_at_ctrl_c(monkeypatch):
    assert keys_in("免".encode() + b"\xffs\x03h", monkeypatch) == "免\ufffds"


def with_facts():
    model, x = streamnb.SpamFilter(categories=["from"]), {"text": HOSTILE, "from": HOSTILE}
    model.predict_learn_many([x, {"text": "Lunch?"}], [True, False])
    return model, x


def of_a_table():
    model, x = streamnb.MixedNB(), {HOSTILE: HOSTILE, "n": 1}
    model.predict_learn_many([x, {HOSTILE: "a"}], [HOSTILE[:200], PROMPT])
    return model, x


@pytest.mark.parametrize("columns", [20, 80])
@pytest.mark.parametrize(
    "case",
    [
        with_facts,
        of_a_table,
        lambda: (streamnb.SpamFilter(), HOSTILE * 4000),
        lambda: (streamnb.SpamFilter(), "免" * 300_000),
        lambda: (streamnb.SpamFilter(), "e" + "\u0301" * 100_000),
        lambda: (streamnb.SpamFilter(), "\n" * 1000),
    ],
)
def test_a_message_cannot_drive_the_terminal_or_fake_a_line(case, columns, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(columns))
    model, x = case()
    message = Message(HOSTILE, x, None, Record("t", 0, 0, 0, HOSTILE.encode() + b"\xff", b""))
    lines = card(message, 2, model, FEW_LINES)
    assert all(line.isprintable() and max(len(line), cell_len(line)) < columns for line in lines)
    assert 1 <= sum(line.startswith("  | ") for line in lines) <= FEW_LINES
    starts = [line.split()[0] for line in lines if not line.startswith(("  | ", "    "))]
    assert len(set(starts)) == len(starts)
    assert set(starts) - {"It", "Facts:", "Reasons"} == {"Message", "Verdict:"}


def test_sigterm_leaves_the_terminal_as_it_was(monkeypatch):
    def interrupted():
        with keyboard():
            assert termios.tcgetattr(terminal) != before
            signal.raise_signal(signal.SIGTERM)

    with ExitStack() as stack:
        _, terminal = (stack.enter_context(os.fdopen(each)) for each in os.openpty())
        monkeypatch.setattr("sys.stdin", terminal)
        before = termios.tcgetattr(terminal)
        with pytest.raises(KeyboardInterrupt):
            interrupted()
        assert termios.tcgetattr(terminal) == before
