"""What a model is given of a parsed record: its text with any facts, or its features."""

import re
from collections.abc import Collection, Sequence

import msgspec

from streamnb.engine.documents import Document, field, flattened, json_type
from streamnb.errors import InputError
from streamnb.features.characters import joined
from streamnb.mail.parser import is_mail, mail_text, parse_mail
from streamnb.models.classifier import AnyModel
from streamnb.utils import checks
from streamnb.utils.checks import Fields
from streamnb.wording import brief

# These bound a lesson, and what a model keeps of one value.
MAX_FEATURES = 2000
MAX_FEATURE_BYTES = 20_000
MAX_VALUE_LENGTH = 1000

# A quick test that all mail passes, and little other text: its first line is a header or an mbox's.
_OPENS_AS_MAIL = re.compile(r"[\s\ufeff\xef\xbb\xbf]*+(?:From |[!-9;-~]++[ \t]*+:)")


class Content:
    """If lessons are `journalled`, each must fit in a record."""

    def __init__(
        self,
        model: AnyModel,
        text_fields: Sequence[str],
        not_features: Collection[str] = (),
        journalled: bool = False,
    ) -> None:
        self._reads, self._variables, self._journalled = model.reads, model.variables, journalled
        self._text_fields, self._not_features, self._facts = text_fields, not_features, model.facts
        used = {"text", model.label_field, *text_fields, *not_features}
        if taken := [name for name in model.facts if name in used]:
            raise InputError(
                f"{brief(taken[0])} holds the text, the label or the id, or is ignored, "
                "so it cannot be a fact"
            )

    def of(self, document: Document) -> str | Fields | None:
        text = None if self._reads == "fields" else self._text(document)
        if text is not None and self._facts:
            return _with_facts(text, document, self._facts)
        if text is not None or self._reads == "text":
            return text
        return self._features(document) or None

    def required(self, document: Document) -> str | Fields:
        """A model of text needs some. To any other, a record may be empty."""
        if (x := self.of(document)) is not None:
            return x
        if self._reads == "text":
            fields = " or ".join(map(brief, self._text_fields))
            raise InputError(f"no text: the record has no {fields} field")
        return {}

    def _text(self, document: Document) -> str | None:
        texts = []
        for name in self._text_fields:
            value = field(document, name)
            if isinstance(value, str):
                texts.append(read_text(value))
            elif value is not None and self._reads == "text":
                raise InputError(f"no text: {brief(name)} holds {json_type(value)}")
        return "\n".join(texts) if texts else None

    def _features(self, document: Document) -> Fields:
        is_nested = dict in map(type, document.values())
        items = flattened(document) if is_nested else document.items()
        skipped, only = self._not_features, self._variables
        wanted = {n: v for n, v in items if n not in skipped and (only is None or n in only)}
        x = checks.fields(wanted)
        if (size := len(msgspec.msgpack.encode(x))) > MAX_VALUE_LENGTH:
            self._check_size(x, size)
        return x

    def _check_size(self, x: Fields, size: int) -> None:
        if self._journalled and (len(x) > MAX_FEATURES or size > MAX_FEATURE_BYTES):
            raise InputError(
                f"too large: {len(x):,} features in {size:,} bytes, and the limits are "
                f"{MAX_FEATURES:,} and {MAX_FEATURE_BYTES:,}"
            )
        for name, value in x.items():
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
    return _with_facts(joined({n: v for n, v in fields.items() if n not in facts}), fields, facts)


def _with_facts(text: str, document: Document, facts: Sequence[str]) -> Fields:
    """Each fact is text, so that no value can cost a message its verdict."""
    x = {"text": text}
    for name in facts:
        if isinstance(value := field(document, name), list | dict):
            x[name] = msgspec.json.encode(value, order="sorted").decode()
        elif value is not None:
            x[name] = checks.spelled(value)
    return x


def read_text(text: str) -> str:
    """A text as a model is given it: parsed if it is a raw e-mail, and otherwise as it is."""
    return mail_text(_raw(text)) if _holds_mail(text) else text


def read_texts(texts: list[str]) -> list[str]:
    """`read_text` for each. Texts of one line, the common case, are told all at once."""
    return list(map(read_text, texts)) if _has_lines("".join(texts)) else texts


def verbatim(text: str) -> str:
    """A text that has been read, in a form that `read_text` will not parse a second time."""
    return f"\N{NO-BREAK SPACE}{text}" if _holds_mail(text) else text


def _holds_mail(text: str) -> bool:
    return _has_lines(text) and bool(_OPENS_AS_MAIL.match(text)) and is_mail(_raw(text))


def _has_lines(text: str) -> bool:
    return "\n" in text or "\r" in text


def _raw(text: str) -> bytes:
    """A mail's bytes are kept in text as Latin-1, unless they were decoded."""
    try:
        return text.encode("latin-1")
    except UnicodeError:
        return text.encode(errors="replace")
