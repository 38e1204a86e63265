"""The characters that make a word look the same to a reader and different to a filter.

The code points follow Unicode's default-ignorable property and its list of confusables (UTS #39).
"""

import re
import unicodedata
from functools import cache

# Controls, format characters, fillers, variation selectors, tags, and strokes drawn over letters.
_INVISIBLE_BMP = (
    "\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f\xad\u0332-\u0337\u034f\u0600-\u0605\u061c\u06dd\u070f"
    "\u0890\u0891\u08e2\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f"
    "\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffb"
)
INVISIBLE = re.compile(
    f"[{_INVISIBLE_BMP}\U000110bd\U000110cd\U00013430-\U0001343f"
    "\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]+"
)

# In lower case, these are read as the Latin letter everywhere. So a word is the same whichever of
# its letters were swapped, even all, and in either direction. No two of one alphabet meet.
TWINS = dict(
    zip(
        "авекмнорстухіјѕԁԛԝ" "αβεζηικμνορτυχϳ" "ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘꞯʀꜱᴛᴜᴠᴡʏᴢɑɡ",
        "abekmhopctyxijsdqw" "abezhikmnoptyxj" "abcdefghijklmnopqrstuvwyzag",
        strict=True,
    )
)  # fmt: skip

TWINS |= dict(zip("‘’“”–—‐", "''\"\"---", strict=True))  # as word processors set them

# These are read as the Latin letter only in a word that also has Latin letters.
_IN_MIXED_WORDS = {
    "a": "13AA 15C5 A4EE 102A0 16F40",
    "b": "184 42C 13CF 13F4 1472 15AF 15F7 A4D0 A7B4 10282 102A1 10301",
    "c": "3F2 3F9 13DF 2CA4 2CA5 A4DA ABAF 102A2 10302 10415 1043D 1051C",
    "d": "13A0 13E7 146F 15DE 15EA A4D2 A4D3",
    "e": "4BD 13AC 2D39 A4F0 AB32 10286 118A6 118AE",
    "f": "3DC 584 15B4 1E9D A4DD A798 A799 AB35 10287 102A5 10525 118A2 118C2",
    "g": "18D 50C 581 13C0 13F3 1D83 A4D6",
    "h": "4BB 570 13BB 13C2 157C 2C8E A4E7 102CF",
    "i": "131 196 269 37A 4C0 13A5 2C92 A4F2 A647 AB75 118C3",
    "j": "13AB 148D A4D9 A7B2",
    "k": "13E6 16D5 2C94 A4D7 10518",
    "l": "1C0 4CF 5D5 5DF 627 7CA 13DE 14AA 16C1 2CD0 2D4F A4E1 1028A 10309 1041B 10526 118A3 "
    "118B2 16F16 16F28",
    "m": "3FA 13B7 15F0 16D6 2C98 A4DF 102B0 10311",
    "n": "3B7 578 57C 2C9A A4E0 10513",
    "o": "3C3 555 585 5E1 647 6BE 6C1 6D5 B20 D20 10FF 12D0 1D11 2C9E 2C9F 2D54 A4F3 AB3D 10292 "
    "102AB 10404 1042C 104C2 104EA 10516 118B5 118C8 118D7",
    "p": "13E2 146D 2CA2 2CA3 A4D1 10295",
    "q": "563 566 2D55",
    "r": "433 13A1 13D2 1587 1D26 2C85 A4E3 AB47 AB48 AB81 104B4 16F35",
    "s": "1BD 54F 13D5 13DA A4E2 ABAA 10296 10420 10448 118C1 16F3A",
    "t": "13A2 2CA6 A4D4 10297 102B1 10315 118BC 16F0A",
    "u": "28B 3C5 54D 57D 1200 144C A4F4 A79F AB4E AB52 104CE 104F6 118B8 118D8 16F42",
    "v": "3BD 474 475 5D8 13D9 142F 2D38 A4E6 A6DF ABA9 1051D 118A0 118C0 16F08",
    "w": "26F 3C9 461 561 13B3 13D4 A4EA AB83",
    "x": "1541 157D 16B7 2CAC 2D5D A4EB A7B3 10290 102B4 10317 10527",
    "y": "263 3B3 4AE 4AF 10E7 13A9 13BD 1D8C 1EFF 213D 2CA8 A4EC AB5A 102B2 118A4 118DC 16F43",
    "z": "13C3 A4DC AB93 118A9 118C4",
}
_LATIN = {
    int(code, 16): letter for letter, codes in _IN_MIXED_WORDS.items() for code in codes.split()
}
# Quick tests. A class with many characters past U+FFFF is slow, so those all count as suspects.
_ASTRAL = "\U00010000-\U0010ffff"
_SUSPECT = re.compile(f"[{''.join(chr(code) for code in _LATIN if code <= 0xFFFF)}{_ASTRAL}]")
_ODD = re.compile(f"[{_INVISIBLE_BMP}{_SUSPECT.pattern[1:]}")
_WORD_WITH_LATIN = re.compile(r"\b(?=\w*?[A-Za-z])\w+")
# A quick test that every mixed word passes: an ASCII letter or digit touches some other character.
_ASCII_AT_A_SEAM = re.compile(r"[A-Za-z0-9_](?:(?=[^\0-\x7f])|(?<=[^\0-\x7f].))")

_JOINING_LETTER = re.compile("[\u1160-\u11ff\U00016d67\U00016d68]")  # to the one before, in NFKC

# Normalising takes quadratic time in a run of combining marks, so it is done in pieces.
_PIECE = re.compile(r".{1,500}\S{0,100}", re.DOTALL)


def undisguised(text: str) -> str:
    """In NFKC and lower case, with nothing invisible. `TWINS` are left to the tokeniser."""
    if _ODD.search(text):
        text = _unmixed(INVISIBLE.sub("", text))
    if len(text) <= 500:
        normal = unicodedata.normalize("NFKC", text)
    else:
        normal = "".join(unicodedata.normalize("NFKC", piece) for piece in _PIECE.findall(text))
    return (normal if normal == text else _unmixed(normal)).casefold()


def may_join(character: str) -> bool:
    """Whether NFKC may make one character of it and something before it."""
    parts = unicodedata.normalize("NFKD", character)
    is_mark = unicodedata.category(parts[0])[0] == "M"
    return bool(_JOINING_LETTER.match(parts) or (is_mark and _joining_marks() & {*parts}))


def may_be_latin(character: str) -> bool:
    """Whether it is read as a Latin letter in a word that has any."""
    return bool(_LATIN.keys() & map(ord, character + unicodedata.normalize("NFKC", character)))


@cache
def _joining_marks() -> set[str]:
    """Whatever follows the first part of a character's canonical decomposition."""
    wholes = (unicodedata.normalize("NFD", chr(code)) for code in range(0x20000))
    return {part for whole in wholes for part in whole[1:]}


def _unmixed(text: str) -> str:
    if not (_SUSPECT.search(text) and _ASCII_AT_A_SEAM.search(text)):
        return text
    return _WORD_WITH_LATIN.sub(lambda word: word[0].translate(_LATIN), text)
