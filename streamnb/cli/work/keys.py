"""Single keys from standard input. An escape sequence, or a paste on a terminal, is no key."""

import codecs
import os
import select
import signal
import sys
import termios
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import click

from streamnb.errors import InputError

END = ""  # of the input; also Ctrl-C and Ctrl-D

_ESCAPE = "\x1b"
_STRINGS = ("]", "P", "X", "^", "_")  # after an escape, each opens a string such as a window title
_STRING_ENDS = ("\a", "\x1b\\", "\x9c")
_PASTE, _PASTE_END = "200~", "\x1b[201~"
_MARK_PASTES, _STOP_MARKING = "\x1b[?2004h", "\x1b[?2004l"
_GAP_SECONDS = 1.0  # on a terminal, a sequence that pauses for this long has ended


class Keys:
    """From a terminal's descriptor, or else from standard input as a stream."""

    def __init__(self, terminal: int | None) -> None:
        self.terminal = terminal
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._decoded: deque[str] = deque()
        self._has_ended = False

    def next(self) -> str:
        while (key := self._key()) is None:
            pass
        return key

    def drop_early(self, last_key: str) -> None:
        """What was typed before a message is shown is not about it. `last_key` ends the input."""
        while self.terminal is not None and not self._has_ended and self._is_ready(0):
            self._has_ended = self._key() in (END, last_key)

    def _key(self) -> str | None:
        """`None` for a sequence. A control from 0x80 on is short for an escape and a character."""
        key = self._character(None)
        if key != _ESCAPE and not "\x80" <= key <= "\x9f":
            return key
        kind = key if key == _ESCAPE else chr(ord(key) - 0x40)
        while kind == _ESCAPE:
            kind = self._character()
        if kind == "[":
            self._pass_control()
        elif kind in ("N", "O"):
            self._through_final("?")
        elif kind in _STRINGS:
            self._through(_STRING_ENDS)
        elif " " <= kind <= "/":
            self._through_final("/")
        return None

    def _pass_control(self) -> None:
        rest = self._through_final("?")
        if rest == _PASTE:
            self._through((_PASTE_END,))
        for _ in range({"[": 1, "M": 3}.get(rest, 0)):  # a console's function key, and a mouse
            self._character()

    def _through_final(self, highest: str) -> str:
        """Up to the first character above `highest`. An escape starts the next sequence."""
        read = ""
        while (character := self._character()) and character != _ESCAPE:
            read = read[-len(_PASTE) :] + character
            if character > highest:
                return read
        self._decoded.extendleft(character)
        return ""

    def _through(self, ends: tuple[str, ...]) -> None:
        read = ""
        while not read.endswith(ends) and (character := self._character()):
            read = read[-len(_PASTE_END) :] + character

    def _character(self, seconds: float | None = _GAP_SECONDS) -> str:
        """It is empty at the end, or if a terminal has none in that time."""
        while not (self._decoded or self._has_ended) and self._is_ready(seconds):
            data = sys.stdin.buffer.read(1) if self.terminal is None else self._typed()
            self._has_ended = data in (b"", b"\x03", b"\x04")
            self._decoded += self._decode(data)
        return self._decoded.popleft() if self._decoded and not self._has_ended else END

    def _typed(self) -> bytes:
        assert self.terminal is not None
        with suppress(OSError):  # the terminal has hung up
            return os.read(self.terminal, 1)
        return b""

    def _is_ready(self, seconds: float | None) -> bool:
        if self.terminal is None or self._decoded:
            return True
        return bool(select.select([self.terminal], [], [], seconds)[0])


@contextmanager
def keyboard() -> Iterator[Keys]:
    """Ctrl-C comes as a key, so that it cannot overtake the label that was typed before it."""
    if sys.stdin is None:
        raise InputError("standard input is closed, and the keys come from there")
    if not sys.stdin.isatty():
        yield Keys(None)
        return
    terminal = sys.stdin.fileno()
    before, mode = termios.tcgetattr(terminal), termios.tcgetattr(terminal)
    mode[3] &= ~(termios.ECHO | termios.ICANON | termios.ISIG)
    mode[6][termios.VMIN], mode[6][termios.VTIME] = 1, 0
    termios.tcsetattr(terminal, termios.TCSANOW, mode)
    _tell_terminal(_MARK_PASTES)
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield Keys(terminal)
    finally:
        signal.signal(signal.SIGTERM, previous)
        with suppress(termios.error, OSError):
            termios.tcsetattr(terminal, termios.TCSAFLUSH, before)
            _tell_terminal(_STOP_MARKING)


def _tell_terminal(code: str) -> None:
    if stream := next((each for each in (sys.stdout, sys.stderr) if each.isatty()), None):
        click.echo(code, stream, nl=False)
