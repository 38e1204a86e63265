"""Which rules of a page's style sheets apply to which of its elements."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

import tinycss2
from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from streamnb.mail import css
from streamnb.mail.budget import Budget
from streamnb.mail.css import Declarations, Style, Token
from streamnb.mail.markup import TAMED, TAMED_TAGS

_EVERY_SCREEN = re.compile(r"(?:^|,)\s*(?:only\s+)?(?:screen|all)\s*(?:,|$)|^\s*$", re.IGNORECASE)
_NO_SCREEN = re.compile(r"\s*(?:only\s+)?(?:print|speech)\b[^,]*", re.IGNORECASE)
_TAMED_TAG = re.compile(rf"^(?:{TAMED_TAGS})(?![\w-])", re.IGNORECASE)
_BRACKETED = re.compile(r"\[[^\]]*+\]?")
_CLASS = re.compile(r"[.\[]|:(?!not\(|is\(|where\()")
_TYPE = re.compile(r"(?:^|[\s>+~(])[a-zA-Z]")
_MAX_NESTING = 4
_MAX_CACHED = 5000
_PYTHON_STEP = 30  # steps of lexbor's that take as long as one here


class Rule(NamedTuple):
    specificity: tuple[int, int, int]
    steps: list[tuple[str, str]]  # each compound selector, after the combinator that leads to it
    declarations: Declarations


def matched(tree: LexborHTMLParser, size: int, budget: Budget) -> dict[int, Declarations]:
    """For each element, by `mem_id`: the declarations that win among those of the sheets."""
    rules = []
    for node in tree.tags("style"):
        text = css.essentials(node.text(), budget)
        parse = _sheet if len(text) < _MAX_CACHED else _sheet.__wrapped__
        rules += parse(text, node.attrs.sget("media")[:200])
    found: dict[int, Declarations] = defaultdict(lambda: Declarations({}, {}))
    if not rules:
        return found
    select = _Selector(tree, size, budget)
    for rule in sorted(rules, key=lambda rule: rule.specificity):
        with suppress(SelectolaxError):
            for element in select(rule.steps):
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
            yield from (Rule(*selector, found) for selector in _selectors(rule.prelude))
        elif rule.type == "at-rule" and rule.lower_at_keyword in ("media", "supports", "layer"):
            words = (str(getattr(token, "value", "()")) for token in rule.prelude)
            yield from _rules(rule.content or [], [*conditions, "".join(words)])


def _showing(style: Style) -> Style:
    """Of a rule that holds only for some readers: it may show text, but cannot hide it."""
    hiding = (True, "none", css.FontSize())
    return {
        name: css.UNKNOWN if name.endswith("color") else value
        for name, value in style.items()
        if value not in hiding or name == "background-image"
    }


def _selectors(
    prelude: list[Token],
) -> Iterator[tuple[tuple[int, int, int], list[tuple[str, str]]]]:
    """Each selector of a list, with its specificity. One that lexbor may be slow on is left out."""
    for is_comma, group in groupby(prelude, lambda token: token == ","):
        tokens, steps, combinator = list(group), [], " "
        if is_comma or not all(map(_is_simple, tokens)):
            continue
        for is_combinator, run in groupby(tokens, _is_combinator):
            text = tinycss2.serialize(run)
            if is_combinator:
                combinator = text.strip() or " "
            else:
                steps.append((combinator, _TAMED_TAG.sub(rf":is(\g<0>,{TAMED}\g<0>)", text)))
        text = _BRACKETED.sub("[", tinycss2.serialize(tokens))
        if steps:
            yield (text.count("#"), len(_CLASS.findall(text)), len(_TYPE.findall(text))), steps


def _is_combinator(token: Token) -> bool:
    return token.type == "whitespace" or token in (">", "+", "~")


def _is_simple(token: Token) -> bool:
    """Whether it holds no selector with combinators, as `:has` and `:not(a b)` do."""
    inside = getattr(token, "arguments", None) or getattr(token, "content", [])
    if any(hasattr(each, "arguments") or hasattr(each, "content") for each in inside):
        return False
    if token.type != "function":
        return True
    if token.lower_name.startswith("nth-"):
        return "of" not in tinycss2.serialize(inside).lower()
    return token.lower_name in ("not", "is", "where") and not re.search(
        r"[>+~]|[^\s,]\s+[^\s,]", tinycss2.serialize(inside)
    )


class _Selector:
    """Lexbor matches compound selectors. It backtracks over combinators, so they are done here."""

    def __init__(self, tree: LexborHTMLParser, size: int, budget: Budget) -> None:
        self._tree, self._size, self._budget = tree, size, budget
        self._elements = len(tree.css("*"))

    def __call__(self, steps: list[tuple[str, str]]) -> set[int]:
        found: set[int] | None = None
        for combinator, compound in steps:
            nodes = self._matching(compound)
            if found is not None:
                known = dict.fromkeys(found, True)
                nodes = [node for node in nodes if self._follows(node, combinator, known)]
            if not (found := {node.mem_id for node in nodes}):
                break
        return found or set()

    def _matching(self, compound: str) -> list[LexborNode]:
        counts_siblings = "nth-" in (lower := compound.lower()) or "-of-type" in lower
        once = self._size // 10 + self._elements * (1 + counts_siblings * self._elements // 4)
        self._budget.spend_steps(once * (1 + len(compound) // 10) * (1 + 5 * ("*=" in compound)))
        nodes = self._tree.css(compound)
        self._budget.spend_steps(_PYTHON_STEP * (10 + len(nodes)))
        return nodes

    def _follows(self, node: LexborNode, combinator: str, known: dict[int, bool]) -> bool:
        """`known` has the elements matched so far, and learns the answer for those on the way."""
        other: LexborNode | None = node
        path, answer = [], False
        while other and (other := other.parent if combinator in " >" else other.prev):
            path.append(other.mem_id)
            if path[-1] in known or (combinator in ">+" and other.is_element_node):
                answer = known.get(path.pop(), False)
                break
        self._budget.spend_steps(_PYTHON_STEP * (1 + len(path)))
        known |= dict.fromkeys(path, answer)
        return answer
