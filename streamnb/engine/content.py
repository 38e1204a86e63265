"""What a model is given of a parsed record: its text with any facts, or its features."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec

from streamnb.engine.documents import Document, field, flattened, json_type, without
from streamnb.engine.parsed import Objects, Parsed
from streamnb.errors import InputError
from streamnb.features.characters import joined
from streamnb.mail.chat import unread_words
from streamnb.mail.parser import is_mail, mail_text, parse_mail
from streamnb.models.classifier import AnyModel
from streamnb.utils import checks
from streamnb.utils.checks import Fields
from streamnb.utils.vectors import Strings
from streamnb.wording import brief, clipped

# These bound a lesson, and what a model keeps of one value.
MAX_FEATURES = 2000
MAX_FEATURE_BYTES = 20_000
MAX_VALUE_LENGTH = 1000

_NUMBERS = {float, int, bool}

# A quick test that all mail passes, and little other text: its first line is a header or an mbox's.
_OPENS_AS_MAIL = re.compile(r"[\s\ufeff\xef\xbb\xbf]*+(?:From |[!-9;-~]++[ \t]*+:)")


class Content:
    """The one way from a record to a model's input.

    If lessons are `journalled`, each must fit in a record. A file says in which `columns` it keeps
    the facts, and how its cells are `typed` as features.
    """

    def __init__(
        self, model: AnyModel, text_fields: Sequence[str], label_field: str,
        ignored: Collection[str] = (), journalled: bool = False,
        columns: Mapping[str, str] | None = None,
        typed: Callable[[Parsed], Sequence[Fields]] | None = None,
    ) -> None:  # fmt: skip
        self._reads, self._variables, self._journalled = model.reads, model.variables, journalled
        self._text_fields, self._label_field, self._typed = text_fields, label_field, typed
        self._texts_read = () if model.reads == "fields" else text_fields
        self._text_only = model.reads == "text" or columns is not None
        self._not_features = {label_field, *ignored}
        self._facts = columns or {name: name for name in model.facts}
        used = {"text", model.label_field, *text_fields, *self._not_features}
        if taken := [name for name in model.facts if name in used]:
            raise InputError(
                f"{brief(taken[0])} holds the text, the label or the id, or is ignored, "
                "so it cannot be a fact"
            )

    def of(self, parsed: Parsed) -> Sequence[Any]:
        """For each record: its text, its text and facts, its features, or `None`."""
        if self._typed:
            return self._typed(parsed)
        xs = self._texts(parsed)
        if self._facts:
            facts = map(parsed.column, self._facts.values())
            return parsed.each(partial(_with_facts, self._facts), xs, *facts)
        if self._text_only or None not in xs or not isinstance(parsed, Objects):
            return xs
        return parsed.each(self._text_or_features, xs, parsed.documents)

    def of_one(self, document: Document) -> str | Fields | None:
        """`of`, for one JSON object, which has no use for columns. It raises `InputError`."""
        text = _as_lines(*[self._text(name, field(document, name)) for name in self._texts_read])
        if self._facts:
            facts = [field(document, name) for name in self._facts.values()]
            return _with_facts(self._facts, text, *facts)
        return text if self._text_only else self._text_or_features(text, document)

    def required(self, parsed: Parsed, xs: Sequence[Any]) -> Sequence[Any]:
        """A model of text needs some. To any other, a record may be empty."""
        if None not in xs:
            return xs
        if self._variables is not None and isinstance(parsed, Objects):
            return parsed.each(self._or_strays, xs, parsed.documents)
        return parsed.each(self._required, xs)

    def _or_strays(self, x: Fields | None, document: Document) -> Fields:
        """A record that names no variable keeps a few names, to say why its label is refused."""
        if x is not None:
            return x
        names = [name for name, _ in self._fields(document) if name not in self._not_features]
        is_stray = set(names).isdisjoint(self._variables or ())
        return {clipped(name, 60): None for name in names[:5] if is_stray}

    def _required(self, x: str | Fields | None) -> str | Fields:
        if x is None and self._reads == "text":
            fields = " or ".join(map(brief, self._text_fields))
            raise InputError(f"no text: the record has no {fields} field")
        return {} if x is None else x

    def _texts(self, parsed: Parsed) -> Sequence[Any]:
        names = self._texts_read
        columns = [self._texts_in(parsed, name) for name in names] or [parsed.column(None)]
        return columns[0] if len(columns) == 1 else list(map(_as_lines, *columns))

    def _texts_in(self, parsed: Parsed, name: str) -> Sequence[Any]:
        """Texts of one line, the common case, are told from mail all at once."""
        column = parsed.texts(name)
        with suppress(TypeError):
            if not _any_has_lines(column):
                return column
        return parsed.each(partial(self._text, name), column)

    def _text(self, name: str, value: object) -> str | None:
        if isinstance(value, str):
            return read_text(value)
        if value is not None and self._reads == "text":
            raise InputError(f"no text: {brief(name)} holds {json_type(value)}")
        return None

    def _text_or_features(self, text: str | None, document: Document) -> str | Fields | None:
        if text is not None:
            return text
        items, skipped, only = self._fields(document), self._not_features, self._variables
        x = {
            name: value
            for name, value in items
            if value is not None and name not in skipped and (only is None or name in only)
        }
        x = x if (is_plain := _is_plain(x)) else checks.fields(x)
        if self._journalled:
            _check_size(x)
        for name, value in () if is_plain else x.items():
            check_length(name, value)
        return x or None

    def _fields(self, document: Document) -> Iterable[tuple[str, Any]]:
        is_nested = dict in map(type, document.values())
        return flattened(without(document, self._label_field)) if is_nested else document.items()


def _is_plain(x: Document) -> bool:
    """A quick test that all is short text or modest numbers. The parser has checked the texts."""
    for value in x.values():
        if (kind := type(value)) is str:
            if len(value) > MAX_VALUE_LENGTH:
                return False
        elif not (kind in _NUMBERS and -1e18 < value < 1e18):
            return False
    return max(map(len, x), default=0) <= MAX_VALUE_LENGTH and "".join(x).isprintable()


def _check_size(x: Fields) -> None:
    if (size := len(msgspec.msgpack.encode(x))) > MAX_FEATURE_BYTES or len(x) > MAX_FEATURES:
        raise InputError(
            f"too large: {len(x):,} features in {size:,} bytes, and the limits are "
            f"{MAX_FEATURES:,} and {MAX_FEATURE_BYTES:,}"
        )


def check_length(name: object, value: object) -> None:
    if max(len(str(name)), len(str(value))) > MAX_VALUE_LENGTH:
        raise InputError(
            f"the feature {brief(name)} is over {MAX_VALUE_LENGTH:,} characters long; "
            "leave it out with --ignore-field"
        )


def mail_record(raw: bytes, facts: Sequence[str]) -> str | Fields:
    """A raw e-mail as a model is given it. Its facts are among the fields of `parse_mail`."""
    if not facts:
        return mail_text(raw)
    fields = parse_mail(raw)
    text = joined({name: value for name, value in fields.items() if name not in facts})
    return _with_facts(facts, text, *(field(fields, name) for name in facts)) or text


def _with_facts(names: Iterable[str], text: str | None, *values: object) -> Fields | None:
    """Each fact is text, so that no value can cost a message its verdict."""
    x = {"text": text}
    for name, value in zip(names, values, strict=True):
        if isinstance(value, list | dict):
            x[name] = msgspec.json.encode(value, order="sorted").decode()
        elif value is not None:
            x[name] = checks.spelled(value)
    return None if text is None else x


def _as_lines(*texts: str | None) -> str | None:
    present = [text for text in texts if text is not None]
    return "\n".join(present) if present else None


def read_text(text: str) -> str:
    """A text as a model is given it: parsed if it is a raw e-mail, and otherwise as it is."""
    if not _holds_mail(text):
        return text
    parsed = mail_text(raw := _raw(text))
    return f"{parsed}\n{unread}" if (unread := unread_words(text, raw, parsed)) else parsed


def verbatim(text: str) -> str:
    """A text that has been read, in a form that `read_text` will not parse a second time."""
    return f"\N{NO-BREAK SPACE}{text}" if _holds_mail(text) else text


def _holds_mail(text: str) -> bool:
    return _has_lines(text) and bool(_OPENS_AS_MAIL.match(text)) and is_mail(_raw(text))


def _any_has_lines(texts: Sequence[str]) -> bool:
    if isinstance(texts, Strings):
        return b"\n" in texts.data or b"\r" in texts.data
    return _has_lines("".join(texts))


def _has_lines(text: str) -> bool:
    return "\n" in text or "\r" in text


def _raw(text: str) -> bytes:
    """A mail's bytes are kept in text as Latin-1, unless they were decoded."""
    try:
        return text.encode("latin-1")
    except UnicodeError:
        return text.encode(errors="replace")
