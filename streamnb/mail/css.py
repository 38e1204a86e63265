"""CSS declarations, reduced to what decides whether text can be seen.

In a `Style`, `display` is "none", "inline", "inline-block" or "block". `color`, `background-color`
and `font-size` have their values. Any other property is true if it hides text, or helps to.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import tinycss2
from tinycss2 import color4

from streamnb.mail.budget import Budget

Token = Any  # tinycss2 has no types
Style = dict[str, Any]
Colour = tuple[float, ...] | str  # red, green, blue and alpha, from 0 to 1; or one of these:
CURRENT, UNKNOWN = "currentcolor", "unknown"
BLACK, WHITE, CLEAR = (0.0, 0.0, 0.0, 1.0), (1.0, 1.0, 1.0, 1.0), (0.0, 0.0, 0.0, 0.0)
TINY_PIXELS = 1.5

_PIXELS = {"px": 1, "pt": 4 / 3, "pc": 16, "in": 96, "cm": 37.8, "mm": 3.78, "rem": 16}
_RELATIVE = {"em": 1, "ex": 0.5, "ch": 0.5, "%": 0.01}
_INHERITING = ("inherit", "unset", "revert")
_SIZE_WORDS = re.compile(r"(x+-)?(small|large)|medium|initial|\(\)")
_INLINE = ("inline", "contents", "ruby", "initial", "unset", "()")
_BLOCK = ("block", "table", "flex", "grid", "list", "flow", "inherit", "revert", "-webkit", "-moz")
# The system's colours, and hex with no hash, which counts only in some pages.
_UNSURE_COLOUR = re.compile(r"text|window|canvas|button|highlight|field|mark|menu|^[\da-f]+$")
_FAINT = {"number": 0.1, "percentage": 10}
_HTML_COLOUR = re.compile(r"#?([\da-f]{6})|#[\da-f]{3}|[a-z]+", re.IGNORECASE)


class Declarations(NamedTuple):
    normal: Style
    important: Style


class FontSize(NamedTuple):
    """So many pixels, or so many times the parent's size."""

    pixels: float = 0
    times: float = 0


def essentials(text: str, budget: Budget) -> str:
    """Without most of the declarations that `declarations` would ignore, as tinycss2 is slow."""
    budget.spend_css(10 + len(text) // 20)
    budget.spend_css(len(text := _IGNORED.sub("", text)))
    return text


@lru_cache(512)
def inline(text: str) -> Declarations:
    """Of a `style` attribute."""
    return declarations(tokens_of(text))


def tokens_of(text: str) -> list[Token]:
    with suppress(ValueError):  # a number with thousands of digits
        return list(tinycss2.parse_component_value_list(text, skip_comments=True))
    return []


def declarations(tokens: list[Token]) -> Declarations:
    """As in a browser, an invalid declaration is passed over."""
    found = Declarations({}, {})
    for each in tinycss2.parse_declaration_list(tokens):
        if each.type == "declaration" and (read := _READERS.get(each.lower_name)):
            style = found.important if each.important else found.normal
            with suppress(ValueError, TypeError, ArithmeticError):
                value = read(*(token for token in each.value if token.type != "whitespace"))
                style |= value if isinstance(value, dict) else {each.lower_name: value}
    return found


@lru_cache(2048)
def html_colour(text: str) -> Colour:
    """Of an attribute such as `bgcolor`."""
    if not (found := _HTML_COLOUR.fullmatch(text.strip())):
        return UNKNOWN
    colour = _parsed(f"#{found[1]}" if found[1] else found[0])
    return colour if colour and colour not in (CLEAR, CURRENT) else UNKNOWN


def _word(token: Token) -> str:
    """A keyword. A function, such as `var` or `calc`, is "()"."""
    return str(token.lower_value if token.type == "ident" else "()" * (token.type == "function"))


def _parsed(source: Token | str) -> Colour | None:
    try:
        colour = color4.parse_color(source)
        if colour is None or isinstance(colour, str):
            return colour and CURRENT
        return tuple(min(1.0, max(0.0, part or 0.0)) for part in colour.to("srgb"))
    except (NotImplementedError, ValueError, ArithmeticError):
        return UNKNOWN


def _colour(token: Token) -> Colour:
    if colour := _parsed(token):
        return colour
    if token.type in ("function", "number", "dimension") or _UNSURE_COLOUR.search(_word(token)):
        return UNKNOWN
    raise ValueError


def _text_colour(token: Token) -> Colour:
    word = _word(token)
    return CURRENT if word in _INHERITING else BLACK if word == "initial" else _colour(token)


def _background_colour(token: Token) -> Colour:
    return CLEAR if _word(token) in (*_INHERITING, "initial") else _colour(token)


def _is_image(*tokens: Token) -> bool:
    return any(t.type in ("url", "function") and not _parsed(t) for t in tokens)


def _background(*tokens: Token) -> Style:
    is_reset = all(_word(token) in (*_INHERITING, "initial", "none") for token in tokens)
    colour = next(filter(None, map(_parsed, tokens)), None)
    if not (colour or is_reset or _is_image(*tokens)):
        colour = _colour(*tokens)
    return {"background-color": colour or CLEAR, "background-image": _is_image(*tokens)}


def _size(token: Token) -> FontSize:
    """A length, in the units that it was given in."""
    if token.type not in ("number", "dimension", "percentage"):
        raise ValueError
    unit = "%" if token.type == "percentage" else getattr(token, "lower_unit", "px")
    if unit in _RELATIVE:
        return FontSize(times=token.value * _RELATIVE[unit])
    return FontSize(token.value * _PIXELS.get(unit, 16))


def _pixels(token: Token) -> float:
    """Roughly. A keyword or a function is taken for a harmless length."""
    pixels, times = (16, 0) if _word(token) else _size(token)
    return pixels + 16 * times


def _font_size(token: Token) -> FontSize:
    if (word := _word(token)) in (*_INHERITING, "smaller", "larger"):
        return FontSize(times=1)
    size = FontSize(16) if _SIZE_WORDS.fullmatch(word) else _size(token)
    if min(size) < 0:
        raise ValueError
    return size


def _font(*tokens: Token) -> Style:
    """The size stands before the family, and a bare number other than 0 is a weight."""
    for token in tokens[:-1] or filter(_word, tokens):
        if token.type != "number" or not token.value:
            with suppress(ValueError):
                return {"font-size": _font_size(token)}
    return {}


def _display(token: Token) -> str:
    if (word := _word(token)) in _INLINE:
        return "inline"
    if word == "none":
        return word
    if not word.startswith((*_BLOCK, "inline-")):
        raise ValueError
    return "inline-block" if word.startswith("inline-") else "block"


def _is_faint(token: Token) -> bool:
    return token.type in _FAINT and token.value < _FAINT[token.type]


def _visibility(token: Token) -> bool | None:
    word = _word(token)
    if word not in (*_INHERITING, "hidden", "collapse", "visible", "initial", "()"):
        raise ValueError
    return None if word in _INHERITING else word in ("hidden", "collapse")


_READERS: dict[str, Callable[..., Any]] = {
    "display": _display,
    "visibility": _visibility,
    "opacity": _is_faint,
    "color": _text_colour,
    "background": _background,
    "background-color": _background_colour,
    "background-image": _is_image,
    "font": _font,
    "font-size": _font_size,
    "overflow": lambda *tokens: all(_word(token) in ("hidden", "clip") for token in tokens),
    "position": lambda token: _word(token) in ("absolute", "fixed", "relative"),
    **dict.fromkeys(
        ["height", "max-height", "width", "max-width"], lambda t: 0 <= _pixels(t) < 0.1
    ),
    **dict.fromkeys(["text-indent", "margin-left", "left", "top"], lambda t: _pixels(t) <= -500),
}
_IGNORED = re.compile(
    rf"(?:^|(?<=[{{;]))\s*+(?!(?i:{'|'.join(_READERS)})\s*+:)[\w-]++:"
    r"""(?:[\w\s#%.,!-]++|"[\w ]*+"|'[\w ]*+')*+(?:;|(?=})|\Z)"""
)
