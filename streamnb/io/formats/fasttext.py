"""One message to a line, with its label: as fastText marks it, or a plain `spam` or `ham` first."""

import re
from collections.abc import Iterator

import pyarrow.compute as pc

from streamnb.io import arrow
from streamnb.io.tables.chunks import Grid
from streamnb.io.text_file import TextFile

_SPACE = "\t\n \xa0\u3000"
_FASTTEXT = f"(?:^|[{_SPACE}])__label__(?P<label>[^{_SPACE},]+)(?: ?,)?"
_FIRST_WORD = f"^(?P<label>(?i:spam|ham)):?[{_SPACE}]"
_NO_TABLE = "(?<!\t)(?! *[,;|\t])"  # no delimiter follows


def label_pattern(lines: list[str]) -> str | None:
    """The one that most of these lines have, unless the first may be the header of a table."""
    for pattern, after, clue in (_FASTTEXT, "", "__label__"), (_FIRST_WORD, _NO_TABLE, ""):
        found = [clue in line and bool(re.search(pattern + after, line)) for line in lines]
        if 2 * sum(found) > len(lines) and (found[0] or not re.search("[,;\t]", lines[0])):
            return pattern
    return None


def grids(file: TextFile, label: str) -> Iterator[Grid]:
    for block in file.blocks():
        labels = pc.extract_regex(block.lines, label).field(0)
        texts = pc.replace_substring_regex(block.lines, label, "", max_replacements=1)
        several = block.numbers[arrow.where(pc.match_substring(texts, "__label__"))].tolist()
        faults = dict.fromkeys(several, "several labels, and a message can have one") | block.faults
        yield Grid(block.numbers, [labels, texts], faults=faults)
