"""A message as `streamnb review` shows it.

No line starts with anything that a message, its id or a class has chosen. Its text is escaped and
wrapped here, and stands behind a bar, so that none of it can pass for the command's own lines.
"""

import re
import shutil
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import Any

from rich.cells import cell_len

from streamnb.cli.work.names import shown_class, shown_name
from streamnb.engine.copies import text_of
from streamnb.engine.entries import Name
from streamnb.engine.records import Message
from streamnb.models.classifier import AnyModel
from streamnb.models.spam.spam_filter import SpamFilter
from streamnb.utils.checks import spelled
from streamnb.wording import brief, listing, printable

FEW_LINES, MANY_LINES = 12, 300

_BAR, _INDENT = "  | ", "    "
_LEAST_WIDTH, _MOST_WIDTH = 10, 100
_CLASSES_SHOWN, _REASONS, _FACTS = 3, 4, 10
_PIECE = re.compile(r"[^ ]{1,20} ?| ")  # a line breaks between two of these


def card(message: Message, n_copies: int, model: AnyModel, n_lines: int) -> list[str]:
    """`n_copies` does not count the message itself."""
    x, sent = message.x, datetime.fromtimestamp(message.record.time // 1000)
    copies = f", {n_copies:,} near-cop{'y' if n_copies == 1 else 'ies'}" if n_copies else ""
    lines = own_lines(f"Message {shown_name(Name.of(message))}, {sent}{copies}")
    body = list(islice(_body(x, model), n_lines + 1))
    lines += [_BAR + line for line in body[:n_lines]] or [_BAR]
    if body[n_lines:]:
        lines += own_lines("It goes on" + (": m shows more." if n_lines < MANY_LINES else "."))
    if model.facts:
        facts = (f"{name} = {brief(value)}" for name, value in x.items() if name != "text")
        lines += own_lines(f"Facts: {listing(facts, _FACTS) or 'none'}")
    return lines + [line for each in _verdict(x, model) for line in own_lines(each)]


def own_lines(text: str) -> list[str]:
    """A line of the command's own. What does not fit goes on indented."""
    first, *rest = _wrapped(text)
    return [first, *(_INDENT + line for line in rest)]


def _body(x: Any, model: AnyModel) -> Iterator[str]:
    if isinstance(x, str) or model.reads == "text":
        lines = [" ".join(line.split()) for line in text_of(x).splitlines()]
    else:
        lines = [f"{name} = {spelled(value)}" for name, value in x.items()]
    for line in filter(None, lines):
        yield from _wrapped(line)


def _verdict(x: Any, model: AnyModel) -> Iterator[str]:
    with model.lock:
        proba = model.predict_proba_one(x)
        _, _, [reasons] = model.predict_learn_why([x], None, None, _REASONS)
    if not proba:
        yield "Verdict: none, as the model has no lesson yet"
        return
    best = sorted(proba, key=lambda y: -proba[y])[:_CLASSES_SHOWN]
    yield "Verdict: " + ", ".join(
        f"{shown_class(model.class_name(y))} {proba[y]:.1%}" for y in best
    )
    if reasons:
        towards = model.class_name(isinstance(model, SpamFilter) or best[0])
        weights = ", ".join(f"{brief(each.name, 40)} {each.weight:+.2g}" for each in reasons)
        yield f"Reasons (+ is for {shown_class(towards)}): {weights}"


def _wrapped(text: str) -> Iterator[str]:
    """Escaped, and in lines that no terminal wraps again. It reads only as far as is asked for."""
    columns = shutil.get_terminal_size().columns
    width = min(max(columns - len(_BAR) - 1, _LEAST_WIDTH), _MOST_WIDTH)
    line, used = "", 0
    for piece in (printable(found[0]) for found in _PIECE.finditer(text)):
        for part in [piece] if _cells(piece) <= width else piece:
            if used + _cells(part) > width:
                yield line.rstrip()
                line, used = "", 0
            line, used = line + part, used + _cells(part)
    yield line.rstrip()


def _cells(text: str) -> int:
    """At most. Terminals differ on marks and joined emoji, so each character counts as drawn."""
    return len(text) if text.isascii() else sum(max(cell_len(each), 1) for each in text)
