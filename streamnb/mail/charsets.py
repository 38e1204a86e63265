"""Bytes to text, by a charset label that may be missing, unknown or wrong."""

import codecs
import re
from contextlib import suppress
from encodings.aliases import aliases
from functools import lru_cache

import webencodings

from streamnb.mail.budget import Budget

_WESTERN = "cp1252"
_SUPERSETS = {"gbk": "gb18030", "iso2022_jp": "iso2022_jp_ext"}
_SEVEN_BIT = ("iso2022", "utf-7", "hz")
_WIDE = ("utf-16", "utf-32")
_BOMS = {codecs.BOM_UTF8: "utf-8-sig", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
# With a free choice, chardet takes short texts for charsets that no mail is written in.
_GUESSES = [
    *(_WESTERN, "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    *("iso8859-2", "koi8-r", "koi8-u", "gb18030", "big5", "cp932", "euc-jp", "cp949"),
]
_ASCII = bytes(range(128))
_FOREIGN_WORD = re.compile(
    rb"([\x80-\x9f\xa1-\xff])(?!\1\1)[\x80-\x9f\xa1-\xff]{3}"
)  # no rule or padding
_META = re.compile(rb"<(?i:meta[^<>]{0,200}?charset)\s*+=[\s\"']*+([\w:.-]+)")


def decode(data: bytes, label: str, budget: Budget) -> str:
    """By a byte order mark; else as UTF-8, if it is that; else by the label, if it mostly fits."""
    codec = "iso2022_jp_ext" if b"\x1b" in data and b"\x1b$B" in data else _codec(label[:40])
    if data.isascii() and not codec.startswith(_SEVEN_BIT + _WIDE):
        return data.decode()
    if marked := _BOMS.get(data[:3]) or _BOMS.get(data[:2]):
        return _leniently(data, marked, budget)
    if _needs_its_codec(data, codec):
        with suppress(RuntimeError):  # which the ISO 2022 codecs raise on some escapes
            return _leniently(data, codec, budget).encode(errors="replace").decode()
    with suppress(UnicodeError):
        return data.decode()
    if codec == _WESTERN:  # programs write this label whatever the text is
        codec = _guess(data, budget) if _FOREIGN_WORD.search(data) else codec
        return _leniently(data, codec, budget)
    is_labelled = codec and not codec.startswith(_SEVEN_BIT)
    text = _leniently(data, codec if is_labelled else "utf-8", budget)
    # Text in another multibyte charset is half valid by chance.
    if 4 * text.count("\ufffd") <= len(text) - len(text.encode("ascii", "ignore")):
        return text
    return _leniently(data, _guess(data, budget), budget)


def meta_charset(html: bytes) -> str:
    """The label in a page's `meta`. One that could be read as ASCII cannot mean UTF-16."""
    label = found[1].decode() if (found := _META.search(html, 0, 4000)) else ""
    return "" if _codec(label[:40]).startswith(_WIDE) else label


@lru_cache(256)
def _codec(label: str) -> str:
    """Python's name for what browsers, or else Python, mean by a label. ASCII is no claim."""
    name = label.strip().lower().replace("-", "_")
    name = aliases.get(name, name)
    if name in ("", "ascii"):
        return ""
    for spelling in (label, name, name.replace("_", "-")):
        if (known := webencodings.lookup(spelling)) and known.name not in (
            "replacement",
            "x-user-defined",
        ):
            return _SUPERSETS.get(known.codec_info.name, known.codec_info.name)
    with suppress(LookupError):
        if name in aliases.values() and b"a".decode(name, "replace") is not None:
            return codecs.lookup(name).name
    return ""


def _needs_its_codec(data: bytes, codec: str) -> bool:
    """Whether it would pass for UTF-8, and is not."""
    if codec.startswith(_WIDE):
        return b"\0" in data
    return codec.startswith(_SEVEN_BIT) and data.isascii()


def _leniently(data: bytes, codec: str, budget: Budget) -> str:
    """Most codecs are slow to replace a bad byte, so past the budget UTF-8's takes over."""
    if codec == "utf-8":
        return data.decode(errors="replace")
    with suppress(UnicodeError):
        return data.decode(codec)
    n = min(len(data), budget.damaged_bytes)
    budget.damaged_bytes -= n
    return data[:n].decode(codec, "replace") + data[n:].decode(errors="replace")


def _guess(data: bytes, budget: Budget) -> str:
    """A few accents, quotes or currency signs say too little to be taken for anything else."""
    high = data.translate(None, _ASCII)
    if len(set(high[:1000])) < 4 or budget.charset_guesses <= 0:
        return _WESTERN
    import chardet

    budget.charset_guesses -= 1
    start = max(data.index(high[0]) - 100, 0)
    sample = data[start : start + 1000]
    found = chardet.detect(sample, include_encodings=_GUESSES, compat_names=False)
    return found["encoding"] or _WESTERN
