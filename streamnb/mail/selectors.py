"""CSS selectors, matched at a bounded cost."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import tinycss2
from selectolax.lexbor import LexborHTMLParser, LexborNode

from streamnb.mail.budget import Budget
from streamnb.mail.css import Token
from streamnb.mail.markup import TAMED, TAMED_TAGS

_INNER_COMBINATOR = re.compile(r"[>+~]|[^\s,]\s++[^\s,]")
_TAMED_TAG = re.compile(rf"^(?:{TAMED_TAGS})(?![\w-])", re.IGNORECASE)
_BRACKETED = re.compile(r"\[[^\]]*+\]?")
_CLASS = re.compile(r"[.\[]|:(?!not\(|is\(|where\()")
_TYPE = re.compile(r"(?:^|[\s>+~(])[a-zA-Z]")
_PYTHON_STEP = 30  # steps of lexbor's that take as long as one here


class Selector(NamedTuple):
    specificity: tuple[int, int, int]
    steps: list[tuple[str, str]]  # each compound selector, after the combinator that leads to it


def parse(prelude: list[Token]) -> Iterator[Selector]:
    """Each selector of a list. One that lexbor may be slow on is left out."""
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
            specificity = text.count("#"), len(_CLASS.findall(text)), len(_TYPE.findall(text))
            yield Selector(specificity, steps)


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
    is_compound = not _INNER_COMBINATOR.search(tinycss2.serialize(inside))
    return token.lower_name in ("not", "is", "where") and is_compound


class Matcher:
    """Lexbor matches compound selectors. It backtracks over combinators, so they are done here."""

    def __init__(self, tree: LexborHTMLParser, size: int, budget: Budget) -> None:
        self._tree, self._size, self._budget = tree, size, budget
        self._elements = len(tree.css("*"))

    def select(self, selector: Selector) -> set[int]:
        """The `mem_id` of each element that matches."""
        found: set[int] | None = None
        for combinator, compound in selector.steps:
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
