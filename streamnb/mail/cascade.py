"""How an element looks: from its tag, its attributes, the page's sheets and its parent."""

import re
from functools import lru_cache
from typing import NamedTuple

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
_TINY_PIXELS = 1.5
_LEAST_CONTRAST = 0.04
_PAINTED = {"body", "table", "thead", "tbody", "tfoot", "tr", "td", "th", "marquee"}
_VALUED = tuple(HINTS - {"href", "hidden"})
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
        self._budget, self._inline = budget, {"": _UNSTYLED}
        self._boxes: dict[object, Box] = {}

    def box(self, element: int, tag: str, attributes: Attributes, parent: Look) -> Box:
        if sheet := self.from_sheets.get(element):
            return self._box(tag, attributes, parent, sheet)
        key = (
            tag,
            parent,
            "href" in attributes,
            "hidden" in attributes,
            *map(attributes.get, _VALUED),
        )
        if not (box := self._boxes.get(key)):  # a page repeats a few looks many times
            box = self._boxes[key] = self._box(tag, attributes, parent, _UNSTYLED)
        return box

    def _box(self, tag: str, attributes: Attributes, parent: Look, sheet: Declarations) -> Box:
        if (text := attributes.get("style") or "") not in self._inline:
            self._inline[text] = css.inline(css.essentials(text, self._budget))
        own, style = self._inline[text], _hints(tag.removeprefix(TAMED), attributes)
        style |= {**sheet.normal, **own.normal, **sheet.important, **own.important}
        display = style.get("display", "block" if tag in BLOCKS else "inline")
        if not style:
            return Box(parent, display)
        look = _look(parent, *map(style.get, _INHERITED))
        return Box(look, "none" if _is_removed(style, display) else display)


def _hints(tag: str, attributes: Attributes) -> Style:
    """What old attributes mean in CSS, on the tags that have them."""
    style: Style = {"display": "none"} if "hidden" in attributes else {}
    if tag == "font":
        if colour := attributes.get("color"):
            style["color"] = css.html_colour(colour[:30])
        if _NUMBER.match(attributes.get("size") or ""):
            style["font-size"] = _LEGIBLE
    elif tag == "a":
        if "href" in attributes:
            style["color"] = UNKNOWN
    elif tag in _PAINTED:
        if colour := attributes.get("bgcolor"):
            style["background-color"] = css.html_colour(colour[:30])
        if attributes.get("background"):
            style["background-image"] = True
        if tag == "body" and (colour := attributes.get("text")):
            style["color"] = css.html_colour(colour[:30])
    return style


def _is_removed(style: Style, display: str) -> bool:
    """Whether nothing inside the element can show, whatever its own style."""
    has = style.get
    if has("opacity") or has("margin-left") or (has("position") and (has("left") or has("top"))):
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
    pixels = size.pixels + size.times * parent.font_size if size else parent.font_size
    invisible = parent.invisible if invisible is None else invisible
    shows = not invisible and pixels >= _TINY_PIXELS and _stands_out(colour, background)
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
