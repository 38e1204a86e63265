"""One message to a line, with its label: as fastText marks it, or a plain `spam` or `ham` first."""

import re
from collections.abc import Iterator

import pyarrow.compute as pc

from streamnb.io import arrow
from streamnb.io.chunks import Grid
from streamnb.io.text_file import TextFile

_LABELS = [r"(?:^|\s)__label__(?P<label>[^\s,]+)(?: ?,)?", r"^(?P<label>(?i:spam|ham)):? +[^\s,;|]"]


def label_pattern(lines: list[str]) -> str | None:
    """The one that most of these lines have."""
    found = (p for p in _LABELS if 2 * sum(bool(re.search(p, line)) for line in lines) > len(lines))
    return next(found, None)


def grids(file: TextFile, label: str) -> Iterator[Grid]:
    label = label.removesuffix(r"[^\s,;|]")
    for block in file.blocks():
        labels = pc.extract_regex(block.lines, label).field(0)
        texts = pc.replace_substring_regex(block.lines, label, "", max_replacements=1)
        several = block.numbers[arrow.where(pc.match_substring(texts, "__label__"))].tolist()
        faults = dict.fromkeys(several, "several labels, and a message can have one") | block.faults
        yield Grid(block.numbers, [labels, texts], faults=faults)
