"""Base64, quoted-printable and encoded words, decoded as leniently as mail readers do."""

import binascii
import re
import string
from itertools import groupby

from streamnb.mail import charsets
from streamnb.mail.budget import MAX_TEXT, Budget

_ALPHABET = f"{string.ascii_letters}{string.digits}+/=".encode()
_NOT_BASE64 = bytes(range(256)).translate(None, _ALPHABET)
_CASES = string.ascii_uppercase.encode(), string.ascii_lowercase.encode()
_TO_LAST_FULL_LINE = re.compile(rb"(?s:.*\n)?[A-Za-z0-9+/]{40}|")
# A rule, or words or a link with none of base64's capitals in the middle of a word.
_PROSE = re.compile(rb"^(?:--|__|(?!.*[a-z][A-Z]).*(?:\S \S|://))", re.MULTILINE)
_WORD = r"=\?([^?*\s]*+)[^?\s]*+\?([bBqQ])\?((?:[^?]++|\?(?!=))*+)\?="
_WORDS = re.compile(rf"{_WORD}(?:\s*+{_WORD})*+")


def decode_body(body: bytes, encoding: str) -> bytes:
    if encoding == "quoted-printable":
        return binascii.a2b_qp(body.replace(b"= \n", b"=\n"))
    if encoding != "base64":
        return body
    # A list's footer may follow in plain text, and some senders only claim base64.
    start = found.end() if (found := _TO_LAST_FULL_LINE.match(body)) else 0
    prose = _PROSE.search(body, start, start + MAX_TEXT)
    if prose and not _has_cases_of_base64(body[prose.start() :]):
        return _base64(body[: prose.start()]) + b"\n" + body[prose.start() :]
    return _base64(body)


def decode_words(header: str, budget: Budget) -> str:
    """RFC 2047. Neighbours are joined as bytes, since senders cut characters in two."""

    def decoded(run: re.Match[str]) -> str:
        neighbours = groupby(re.findall(_WORD, run[0]), lambda word: word[0].lower())
        return "".join(
            charsets.decode(b"".join(_word(*word[1:]) for word in words), label, budget)
            for label, words in neighbours
        )

    return _WORDS.sub(decoded, header) if "=?" in header else header


def _has_cases_of_base64(text: bytes) -> bool:
    """About as many capitals as small letters, however it is spaced."""
    capitals, small = (len(text) - len(text.translate(None, case)) for case in _CASES)
    return small < 2 * capitals < 6 * small


def _word(encoding: str, text: str) -> bytes:
    data = text.encode()
    return _base64(data) if encoding in "bB" else binascii.a2b_qp(data, header=True)


def _base64(data: bytes) -> bytes:
    """Stray characters are passed over, and padding may be missing or may end each line."""
    runs = data.translate(None, _NOT_BASE64).split(b"=", 10 + len(data) // 30)
    runs[-1] = runs[-1].replace(b"=", b"")
    whole = (run[:-1] if len(run) % 4 == 1 else run for run in runs if run)
    return b"".join(binascii.a2b_base64(run + b"==") for run in whole)
