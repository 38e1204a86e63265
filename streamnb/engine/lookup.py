"""Ruling out, without parsing them, the records that cannot have a given id."""

import json
import re
from collections.abc import Callable
from itertools import compress

from streamnb.engine.layout import Layout
from streamnb.engine.records import Records

_POSITION = re.compile(r"(.+):([0-9]{1,9}):([0-9]{1,18})")
_NUMBER = re.compile(r"-?[0-9][0-9.e+-]*")


def position_in(id_: str) -> tuple[str, int, int] | None:
    """The topic, partition and offset, if it is of the form that `records.position` gives."""
    found = _POSITION.fullmatch(id_)
    return (found[1], int(found[2]), int(found[3])) if found else None


def sieve(id_: str, layout: Layout) -> Callable[[Records], Records]:
    """It keeps every record whose key or value gives it this id, and few others.

    One that opens with a zero may be framed, and then only its decoder can tell.
    """
    name = layout.id_field.rpartition(".")[2]
    spelled, escaped = _spelling(name, id_).search, _escapes(name + id_).search

    def by_key(records: Records) -> list[object]:
        keys = records.keys
        return [k and (not k[0] or k.decode(errors="backslashreplace") == id_) for k in keys]

    def by_value(records: Records) -> list[object]:
        return [v and (spelled(v) or escaped(v) or not v[0]) for v in records.values]

    def kept(records: Records) -> Records:
        fits = by_key(records) if layout.id_from_key else by_value(records)
        return Records.of(list(map(records.at, compress(range(len(records)), fits))))

    return kept


def _spelling(name: str, id_: str) -> re.Pattern[bytes]:
    """The field with that value, unescaped. As a number, 7 may also be written 7.0 or 0.7e1."""
    value = re.escape(id_.encode())
    number = rb"|-?%b(?![0-9])|-?[0-9]++[.eE]" % value if _NUMBER.fullmatch(id_) else b""
    return re.compile(rb'%b"\s*+:\s*+(?:"%b"%b)' % (re.escape(name.encode()), value, number))


def _escapes(text: str) -> re.Pattern[bytes]:
    """The start of any JSON escape that may stand for one of these characters."""
    starts = {f"u(?i:{c.encode('utf-16-be')[:2].hex()})" for c in text}
    starts |= {re.escape(json.dumps(c)[2]) for c in text if c in '"\\\b\f\n\r\t'}
    starts |= {"/"} & set(text)
    if "\N{REPLACEMENT CHARACTER}" in text:  # which half a surrogate pair is read as
        starts.add("u[dD]")
    return re.compile(rf"\\(?:{'|'.join(sorted(starts))})".encode())
