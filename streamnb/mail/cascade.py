"""How an element looks: from its tag, its attributes, the page's sheets and its parent."""

import re
from functools import cache, lru_cache
from typing import Any, NamedTuple

from selectolax.lexbor import LexborHTMLParser

from streamnb.mail import css, sheets
from streamnb.mail.budget import Budget
from streamnb.mail.css import CURRENT, UNKNOWN, Colour, Declarations, FontSize, Style
from streamnb.mail.markup import TAMED

Attributes = dict[str, str | None]

# These part words. Any other tag is inline, as an unknown one is in a browser.
BLOCKS = {
    "address", "article", "aside", "blockquote", "br", "button", "caption", "center", "dd",
    "details", "dialog", "dir", "div", "dl", "dt", "fieldset", "figcaption", "figure", "footer",
    "form", "h1", "h2", "h3", "h4", "h5", "h6", "header", "hgroup", "hr", "iframe", "img", "input",
    "legend", "li", "listing", "main", "marquee", "menu", "nav", "ol", "option", "p", "plaintext",
    "pre", "search", "section", "select", "summary", "table", "td", "text", "textarea", "th", "tr",
    "ul", "xmp",
}  # fmt: skip
HINTS = frozenset(["style", "hidden", "href", "color", "size", "text", "bgcolor", "background"])
_SMALL_PAGE = 50_000
_LEAST_CONTRAST = 0.04
_PAINTED = {"body", "table", "thead", "tbody", "tfoot", "tr", "td", "th", "marquee"}
_INHERITED = ("color", "background-color", "background-image", "font-size", "visibility")
_UNSTYLED = Declarations({}, {})
_LEGIBLE = FontSize(16)
_NUMBER = re.compile(r"\s*[+-]?\d")


class Look(NamedTuple):
    """What an element hands down to the text inside it."""

    colour: Colour = css.BLACK
    background: Colour = css.WHITE
    font_size: float = 16
    invisible: bool = False
    shows: bool = True


class Box(NamedTuple):
    look: Look
    display: str


class Cascade:
    """Raises `OverBudget` if the page's styles cost too much."""

    def __init__(self, tree: LexborHTMLParser, size: int, budget: Budget) -> None:
        self.from_sheets = sheets.matched(tree, size, budget)
        self._budget, self._essentials = budget, {"": ""}
        self._box = _shared_box if size < _SMALL_PAGE else cache(_box)

    def box(self, element: int, tag: str, attributes: Attributes, parent: Look) -> Box:
        get = attributes.get
        if (own := self._essentials.get(text := get("style") or "")) is None:
            own = self._essentials[text] = css.essentials(text, self._budget)
        hints = (
            "hidden" in attributes, "href" in attributes, get("color"), get("size"), get("text"),
            get("bgcolor"), bool(get("background")),
        )  # fmt: skip
        if sheet := self.from_sheets.get(element):
            return _box(tag, hints, own, parent, sheet)
        return self._box(tag, hints, own, parent)


def _box(
    tag: str, hints: tuple[Any, ...], inline: str, parent: Look, sheet: Declarations = _UNSTYLED
) -> Box:
    own, style = css.inline(inline), _hints(tag.removeprefix(TAMED), *hints)
    style |= {**sheet.normal, **own.normal, **sheet.important, **own.important}
    if tag in ("td", "th") and "display" not in style:
        style["overflow"] = False  # a cell grows to hold its text
    display = style.get("display", "block" if tag in BLOCKS else "inline")
    look = _look(parent, *map(style.get, _INHERITED))
    return Box(look, "none" if _is_removed(style, display) else display)


# Pages repeat a few looks many times. Only small ones share a cache, as it keeps their attributes.
_shared_box = lru_cache(1024)(_box)


def _hints(
    tag: str, hidden: bool, href: bool, color: str | None, size: str | None, text: str | None,
    bgcolor: str | None, background: bool,
) -> Style:  # fmt: skip
    """What old attributes mean in CSS, on the tags that have them."""
    style: Style = {"display": "none"} if hidden else {}
    if colour := color if tag == "font" else text if tag == "body" else None:
        style["color"] = css.html_colour(colour[:30])
    if tag == "a" and href:
        style["color"] = UNKNOWN
    if tag == "font" and size and _NUMBER.match(size):
        style["font-size"] = _LEGIBLE
    if tag in _PAINTED:
        style["background-color"] = bgcolor and css.html_colour(bgcolor[:30])
        style["background-image"] = background
    return style


def _is_removed(style: Style, display: str) -> bool:
    """Whether nothing inside the element can show, whatever its own style."""
    has = style.get
    is_pulled_away = has("margin-left") and "left" not in style  # with it, that centres a box
    if has("opacity") or is_pulled_away or (has("position") and (has("left") or has("top"))):
        return True
    is_flat = has("overflow") and any(map(has, ("height", "max-height", "width", "max-width")))
    return display != "inline" and bool(is_flat or has("text-indent"))


@lru_cache(2048)
def _look(
    parent: Look, colour: Colour | None, paint: Colour | None, has_image: bool | None,
    size: FontSize | None, invisible: bool | None,
) -> Look:  # fmt: skip
    colour = parent.colour if colour is None or colour == CURRENT else colour
    background = _over(colour if paint == CURRENT else paint or css.CLEAR, parent.background)
    background = UNKNOWN if has_image else background
    pixels = min(1000, size.pixels + size.times * parent.font_size) if size else parent.font_size
    invisible = parent.invisible if invisible is None else invisible
    shows = not invisible and pixels >= css.TINY_PIXELS and _stands_out(colour, background)
    return Look(colour, background, pixels, invisible, shows)


def _over(top: Colour, below: Colour) -> Colour:
    if isinstance(top, str) or top[3] == 1:
        return top
    if isinstance(below, str):
        return below
    return (*(top[3] * a + (1 - top[3]) * b for a, b in zip(top[:3], below[:3], strict=True)), 1)


def _stands_out(colour: Colour, background: Colour) -> bool:
    seen = _over(colour, background)
    if isinstance(seen, str) or isinstance(background, str):
        return isinstance(colour, str) or colour[3] >= _LEAST_CONTRAST
    return max(abs(a - b) for a, b in zip(seen, background, strict=True)) >= _LEAST_CONTRAST
