"""The text that a reader would see in HTML, and where its links lead."""

import contextlib
import re
from collections import defaultdict
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

MAX_TAGS = 10_000
MAX_RULES = 200  # of a style sheet's, that hide or colour text

_UNSEEN = {"head", "script", "style", "template", "title", "noscript", "datalist", "noframes"}
_INLINE = {
    "a", "abbr", "b", "bdi", "bdo", "big", "cite", "code", "del", "em", "font", "i", "ins", "kbd",
    "label", "mark", "nobr", "o:p", "q", "s", "small", "span", "strike", "strong", "sub", "sup",
    "tt", "u", "wbr",
}  # fmt: skip
_STYLE_ATTRIBUTES = {
    "color": "color",
    "text": "color",
    "bgcolor": "background",
    "size": "font",
    "background": "background",
}
_DECLARATION = re.compile(r"(?<![\w-])([\w-]+)\s*:\s*([^;!]*)")
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.DOTALL)
_MATTERS = re.compile(r"display|visibility|opacity|font|color|background|height|width|indent|left")
_ZERO = re.compile(r"(?:0+|0*\.0\d*)[a-z%]*")
_TINY = re.compile(rf"{_ZERO.pattern}|(?:1|0*\.\d+)(?:px|pt|%)")
_FAR_AWAY = re.compile(r"-(?:[5-9]\d\d|\d{4,}).*")
_COLOURS = {"white": "#ffffff", "black": "#000000"}


class _Look(NamedTuple):
    """What an element hands down to the text inside it."""

    tiny: bool = False
    invisible: bool = False
    colour: str = "#000000"
    background: str = "#ffffff"

    @property
    def shows(self) -> bool:
        return not (self.tiny or self.invisible or self.colour in (self.background, "transparent"))


def read_html(markup: str) -> tuple[str, list[str]]:
    """The visible text, and the addresses of visible links and images."""
    tree = LexborHTMLParser("<".join(markup.split("<", MAX_TAGS)[:MAX_TAGS]))
    sheet, texts, links = _sheet(tree), list[str](), list[str]()
    todo: list[tuple[LexborNode | None, _Look]] = [(tree.root, _Look())]
    while todo:
        node, look = todo.pop()
        if node is None:  # the end of a block
            texts.append("\n")
        elif node.is_text_node:
            texts.append(node.text_content or "" if look.shows else "")
        elif node.is_element_node and node.tag not in _UNSEEN:
            attributes = node.attributes
            style = _style(attributes, sheet.get(node.mem_id, ""))
            if "hidden" in attributes or _is_removed(style):
                continue
            links += filter(None, (attributes.get("href"), attributes.get("src")))
            if node.tag not in _INLINE:
                texts.append("\n")
                todo.append((None, look))
            if node.tag == "a" and "href" in attributes:
                look = look._replace(colour="link")
            look = _inherited(look, style) if style else look
            todo += [(child, look) for child in node.iter(include_text=True)][::-1]
    return "\n".join(filter(None, (" ".join(s.split()) for s in "".join(texts).split("\n")))), links


def _sheet(tree: LexborHTMLParser) -> dict[int, str]:
    """The declarations that the style blocks give each element. Rules under @media are left out."""
    rules, depth = list[tuple[str, str, int]](), 0
    for piece in _COMMENT.sub("", " ".join(s.text() for s in tree.css("style"))).split("}"):
        *selectors, declarations = piece.replace("<!--", "").split("{")
        if depth == 0 and len(selectors) == 1 and _MATTERS.search(declarations):
            rules.append((selectors[0].rpartition(";")[2][:500], declarations[:2000], len(rules)))
        depth = max(depth + len(selectors) - 1, 0)
    rules.sort(key=lambda rule: not _is_removed(_style({}, rule[1])))  # those matter most
    matches = []
    for group, declarations, place in rules[:MAX_RULES]:
        for selector in group.split(",")[:10]:
            if len(selector.split()) <= 3 and "(" not in selector:  # others can be slow
                rank = selector.count("#"), selector.count("."), len(selector.split()), place
                matches.append((rank, selector, declarations))
    styles: dict[int, str] = defaultdict(str)
    for _, selector, declarations in sorted(matches):  # the most specific, and latest, comes last
        with contextlib.suppress(SelectolaxError):
            for node in tree.css(selector):
                styles[node.mem_id] = f"{styles[node.mem_id][-2000:]};{declarations}"
    return styles


def _style(attributes: dict[str, str | None], from_sheet: str) -> dict[str, str]:
    style = {
        meaning: (attributes[name] or "").lower()
        for name, meaning in _STYLE_ATTRIBUTES.items()
        if name in attributes
    }
    if text := from_sheet + ";" * bool(from_sheet) + (attributes.get("style") or ""):
        style |= {k: v.strip() for k, v in _DECLARATION.findall(_COMMENT.sub("", text).lower())}
    return style


def _is_removed(style: dict[str, str]) -> bool:
    def has(pattern: re.Pattern[str], *names: str) -> bool:
        return any(style.get(name) and pattern.fullmatch(style[name][:20]) for name in names)

    clipped = style.get("overflow") == "hidden"
    return bool(style) and (
        style.get("display") == "none"
        or has(_ZERO, "opacity")
        or (clipped and has(_ZERO, "height", "max-height", "width", "max-width"))
        or has(_FAR_AWAY, "text-indent", "margin-left")
        or (style.get("position", "static") != "static" and has(_FAR_AWAY, "left", "top"))
    )


def _inherited(look: _Look, style: dict[str, str]) -> _Look:
    if size := style.get("font-size") or _size_in(style.get("font", "")):
        relative = size.endswith(("em", "%")) and not size.endswith("rem")
        look = look._replace(tiny=bool(_TINY.fullmatch(size[:20])) or (look.tiny and relative))
    if visibility := style.get("visibility"):
        look = look._replace(invisible=visibility in ("hidden", "collapse"))
    if colour := style.get("color"):
        look = look._replace(colour=_colour(colour))
    for name in ("background", "background-color", "background-image"):
        if style.get(name, "none") not in ("none", "transparent", ""):
            look = look._replace(background=_colour(style[name]))
    return look


def _size_in(font: str) -> str:
    return next((word.split("/")[0] for word in font.split() if word[0] in ".0123456789+-"), "")


def _colour(text: str) -> str:
    text = text.replace(" ", "")
    if rgb := re.fullmatch(r"rgba?\((\d{1,3}),(\d{1,3}),(\d{1,3})(,[\d.]+)?\)", text):
        clear = rgb[4] and _ZERO.fullmatch(rgb[4][1:20])
        return "transparent" if clear else "#" + "".join(f"{int(n):02x}" for n in rgb.groups()[:3])
    if re.fullmatch(r"#?[0-9a-f]{3}", text):
        return "#" + "".join(digit * 2 for digit in text[-3:])
    return "#" + text if re.fullmatch(r"[0-9a-f]{6}", text) else _COLOURS.get(text, text)
