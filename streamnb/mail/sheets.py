"""Which rules of a page's style sheets apply to which of its elements."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import tinycss2
from selectolax.lexbor import LexborHTMLParser, SelectolaxError

from streamnb.mail import css, selectors
from streamnb.mail.budget import Budget
from streamnb.mail.css import Declarations, Style, Token

_EVERY_SCREEN = re.compile(r"(?:^|,)\s*(?:only\s+)?(?:screen|all)\s*(?:,|$)|^\s*$", re.IGNORECASE)
_NO_SCREEN = re.compile(r"\s*(?:only\s+)?(?:print|speech)\b[^,]*", re.IGNORECASE)
_MAX_NESTING = 4
_MAX_CACHED = 5000
_SELECTOR_COST = 10  # in characters, for each further selector of a list


class Rule(NamedTuple):
    selector: selectors.Selector
    declarations: Declarations


def matched(tree: LexborHTMLParser, size: int, budget: Budget) -> dict[int, Declarations]:
    """For each element, by `mem_id`: the declarations that win among those of the sheets."""
    rules = []
    for node in tree.tags("style"):
        text = css.essentials(node.text(), budget)
        budget.spend_css(_SELECTOR_COST * text.count(","))
        parse = _sheet if len(text) < _MAX_CACHED else _sheet.__wrapped__
        rules += parse(text, node.attrs.sget("media")[:200])
    found: dict[int, Declarations] = defaultdict(lambda: Declarations({}, {}))
    if not rules:
        return found
    matcher = selectors.Matcher(tree, size, budget)
    for rule in sorted(rules, key=lambda rule: rule.selector.specificity):
        with suppress(SelectolaxError):
            for element in matcher.select(rule.selector):
                found[element].normal.update(rule.declarations.normal)
                found[element].important.update(rule.declarations.important)
    return found


@lru_cache(128)
def _sheet(text: str, media: str) -> list[Rule]:
    return list(_rules(css.tokens_of(text), [media]))


def _rules(tokens: list[Token], conditions: list[str]) -> Iterator[Rule]:
    if len(conditions) > _MAX_NESTING or _NO_SCREEN.fullmatch(conditions[-1]):
        return
    for rule in tinycss2.parse_stylesheet(tokens, skip_whitespace=True):
        if rule.type == "qualified-rule" and any(found := css.declarations(rule.content)):
            if not all(map(_EVERY_SCREEN.search, conditions)):
                found = Declarations(*map(_showing, found))
            yield from (Rule(selector, found) for selector in selectors.parse(rule.prelude))
        elif rule.type == "at-rule" and rule.lower_at_keyword in ("media", "supports", "layer"):
            words = (str(getattr(token, "value", "()")) for token in rule.prelude)
            yield from _rules(rule.content or [], [*conditions, "".join(words)])


def _showing(style: Style) -> Style:
    """Of a rule that holds only for some readers: it may show text, but cannot hide it."""
    return {
        name: css.UNKNOWN if name.endswith("color") else value
        for name, value in style.items()
        if name == "background-image" or not _hides(value)
    }


def _hides(value: object) -> bool:
    if isinstance(value, css.FontSize):
        return value.pixels < css.TINY_PIXELS and value.times < 1
    return value is True or value == "none"
