"""HTML to a tree, at a bounded cost.

Lexbor is quadratic in the depth of nesting, in a tag's attributes and in the different names of
attributes. As the standard requires, it also copies each unclosed formatting element into every
later paragraph. Small markup can afford all that. Large markup is tamed first, in ways that leave
ordinary HTML as it looks.
"""

import re
from collections.abc import Iterator

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser

from streamnb.mail.budget import Budget

# With this before its name, an element is unknown to the parser, and is neither copied nor merged.
TAMED = "x-"
TAMED_TAGS = "a|b|big|body|code|em|font|html|i|nobr|s|small|strike|strong|tt|u"

_MOST_ATTRIBUTES = 20
_MOST_ATTRIBUTE_NAMES = 500

# No "<" may stand inside a tag, so these hold whatever state the parser's tokeniser is in.
_WS = r"\t\n\f\r "
_TAG_NAME = rf"/?[a-zA-Z][^{_WS}/<>]*+"
_NAME = rf"[^{_WS}/<>][^{_WS}/<>=]*+"
_VALUE = rf"""(?:[{_WS}]*+=[{_WS}]*+(?:"[^"<]*+"|'[^'<]*+'|(?!["'])[^{_WS}<>]*+)|(?![{_WS}]*+=))"""
_ATTRIBUTES = rf"(?:[{_WS}/]*+{_NAME}{_VALUE}){{0,{_MOST_ATTRIBUTES}}}+"
_FORMATTING = rf"(?ai:{TAMED_TAGS})(?=[{_WS}/>])"

_ATTRIBUTE = re.compile(rf"({_NAME}){_VALUE}")
_TAG = re.compile(rf"<({_TAG_NAME})({_ATTRIBUTES})")
_UNRULY_TAG = re.compile(
    rf"""<(?![^<>"']{{0,40}}+>)({_TAG_NAME}{_ATTRIBUTES})(?![{_WS}/]*+>)[^<>]*+>?"""
)
_MAYBE_UNCLOSED = re.compile(rf"<(({_FORMATTING}){_ATTRIBUTES})(?![^<]*+</\2>)")
_OPENING, _CLOSING = re.compile(rf"<(?={_FORMATTING})"), re.compile(rf"</(?={_FORMATTING})")
_ANY_TAG = re.compile(r"<[^<>]*+>")


def trees(markup: str, budget: Budget) -> Iterator[LexborHTMLParser]:
    """The page; then, if it has more tags than the budget, the rest of it as mere text."""
    markup = markup.replace("\0", "")  # which a browser ignores, and lexbor is slow to
    tags, rest = markup.count("<"), ""
    if tags > budget.tags:
        tags, rest = budget.tags, "<" + markup.split("<", budget.tags + 1)[-1]
        markup = markup[: -len(rest)]
    budget.tags -= tags
    yield LexborHTMLParser(_tamed(markup, tags, budget), options=LexborDocumentOptions.WO_EVENTS)
    if rest:
        yield LexborHTMLParser(_ANY_TAG.sub(" ", rest).replace("<", " "))


def _tamed(markup: str, tags: int, budget: Budget) -> str:
    copies = max(tags, 100)
    if budget.may_copy(len(markup) * copies):
        return markup
    # What is cut from a tag may have ended a comment, so "--" takes its place.
    markup = _UNRULY_TAG.sub(r"<\1 -->", markup)
    budget.attributes -= min(len(markup) // 3, tags * _MOST_ATTRIBUTES)
    if budget.attributes < 0 and _attribute_names(markup) > _MOST_ATTRIBUTE_NAMES:
        markup = _TAG.sub(r"<\1 --", markup)
    if budget.may_copy(_most_copied(markup) * copies):
        return markup
    return _CLOSING.sub(f"</{TAMED}", _OPENING.sub(f"<{TAMED}", markup))


def _attribute_names(markup: str) -> int:
    return len(set(_ATTRIBUTE.findall(">".join({each for _, each in _TAG.findall(markup)}))))


def _most_copied(markup: str) -> int:
    """The characters of the tags that may be copied at once: one link, and three of any other."""
    unclosed = set(_MAYBE_UNCLOSED.findall(markup))
    link = max((len(tag) for tag, name in unclosed if name in "aA"), default=0)
    return link + 3 * sum(len(tag) + 2 for tag, name in unclosed if name not in "aA")
