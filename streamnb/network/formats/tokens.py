"""Reading a text format token by token, with errors that name the line."""

import re

from streamnb.errors import InputError
from streamnb.wording import brief

_MARKS = {*'{}()[],;|"', ""}


class Tokens:
    """The pattern's first group is a token. What it matches outside that group is passed over."""

    def __init__(self, text: str, pattern: re.Pattern[str]) -> None:
        self._text, self._matches = text, (m for m in pattern.finditer(text) if m[1])
        self._start = self._end = 0
        self.next, self.on_new_line = "", False
        self.take()

    def take(self) -> str:
        """The next token. At the end of the file it is empty."""
        token, match = self.next, next(self._matches, None)
        start, end = match.span() if match else (len(self._text),) * 2
        self.on_new_line = "\n" in self._text[self._end : start]
        self.next, self._start, self._end = self._text[start:end], start, end
        return token

    def skip(self, token: str) -> bool:
        return self.next.lower() == token and bool(self.take())

    def expect(self, token: str) -> None:
        if not self.skip(token):
            raise self.unexpected(repr(token))

    def name(self) -> str:
        if self.next in _MARKS:
            raise self.unexpected("a name")
        token = self.take()
        return re.sub(r'\\(["\\])', r"\1", token[1:-1]) if token[0] == '"' else token

    def unexpected(self, wanted: str) -> InputError:
        return self.error(f"expected {wanted}, got {brief(self.next) if self.next else 'the end'}")

    def error(self, message: str) -> InputError:
        line = self._text.count("\n", 0, self._start) + 1
        return InputError(f"line {line}: {message}")


def quoted(text: str) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", text) + '"'
