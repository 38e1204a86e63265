"""Spam lessons by column, and their check: they may come from anywhere."""

import numpy as np

from streamnb.features.facts import MAX_CATEGORIES
from streamnb.features.spam_tokens import MAX_TOKENS, Messages
from streamnb.models.loop import CLASS, STAMP, UNLABELLED, WEIGHT
from streamnb.models.spam.batch import REPORTER, SOURCE, STEP, UPDATE, Texts, Work
from streamnb.models.spam.learning import SILENT, SOURCES
from streamnb.models.spam.lesson import SpamLesson
from streamnb.stats.reporters import MAX_NAME_LENGTH
from streamnb.utils import packed
from streamnb.utils.checks import LARGEST
from streamnb.utils.kernel import Floats, Hashes, Ints, inner, lean
from streamnb.utils.packed import ABSENT, BINARY, BOOLEAN, INTEGER, REAL, TEXT, as_float, head

_MAX_EVIDENCE = 1e6  # |r| is below 710, the log of the largest float, and √n is below 100
_NUMBER = 1 << INTEGER | 1 << REAL

_ERROR, _EVIDENCE, _SURPRISE, _OWN_ERROR, _CREDIT, _DOUBT = range(UPDATE, STEP)

# What a lesson's `wholes` hold: its place among the tokens, and the rest of its message.
_END, _PATTERNS, _COPY, _FACT_BYTES = range(4)

# By field: the kinds that it may be of, its least and its most (or those of its length in bytes),
# and its column in the step, or from `STEP` on in `wholes`.
_RULES = {
    "features": (1 << BINARY, 8, 8 * MAX_TOKENS, STEP + _END),
    "label": (1 << BOOLEAN, 0, 1, CLASS),
    "weight": (_NUMBER, 0, LARGEST, WEIGHT),
    "stamp": (1 << INTEGER, 0, 2**53 - 1, STAMP),
    "error": (_NUMBER, -1, 1, _ERROR),
    "evidence": (_NUMBER, -_MAX_EVIDENCE, _MAX_EVIDENCE, _EVIDENCE),
    "surprise": (_NUMBER, 0, 1, _SURPRISE),
    "own_error": (_NUMBER, -1, 1, _OWN_ERROR),
    "credit": (_NUMBER, 0, 1, _CREDIT),
    "doubt": (_NUMBER, 0, 1, _DOUBT),
    "patterns": (1 << INTEGER, 0, MAX_TOKENS, STEP + _PATTERNS),
    "copy": (1 << INTEGER, -(2**63), 2**63, STEP + _COPY),
    "facts": (1 << BINARY, 0, 8 * MAX_CATEGORIES + 8, STEP + _FACT_BYTES),
    "source": (1 << INTEGER, 0, len(SOURCES) - 1, SOURCE),
    "reporter": (1 << ABSENT | 1 << TEXT, 0, 4 * MAX_NAME_LENGTH, REPORTER),
}
_FIELDS = np.array([_RULES[name] for name in SpamLesson.__struct_fields__], np.float64)


def is_sound(lesson: SpamLesson) -> bool:
    return bool(_parsed([lesson])) and len(lesson.reporter or "") <= MAX_NAME_LENGTH


def work_of(lessons: list[SpamLesson]) -> Work | None:
    """`None` unless all are sound."""
    if {*map(type, lessons)} != {SpamLesson} or not (parsed := _parsed(lessons)):
        return None
    tokens, wholes, steps = parsed
    named = np.flatnonzero(steps[:, REPORTER]).tolist()
    reporters = {i: lessons[i].reporter for i in named}
    if any(len(name or "") > MAX_NAME_LENGTH for name in {*reporters.values()}):
        return None
    steps[:, REPORTER] = 0  # it held the name's length
    ends, patterns, copies, fact_bytes = wholes.T.copy()
    bounds, width = np.concatenate([[0], ends]), int(fact_bytes.max())
    padded = bytearray().join([e.facts.ljust(width, b"\0") for e in lessons] if width else ())
    facts = np.frombuffer(padded, np.uint64).reshape(len(lessons), width // 8)
    sizes, spaced = ends - bounds[:-1] - patterns, np.zeros(len(lessons), np.bool_)
    messages = Messages(tokens, bounds, sizes, copies.view(np.uint64), spaced, facts)
    return Work(Texts(lessons, messages), steps, reporters, {})


def _parsed(lessons: list[SpamLesson]) -> tuple[Hashes, Ints, Floats] | None:
    try:
        data, n = packed.pack(lessons), len(lessons)
    except packed.PACKING_ERRORS:
        return None
    parts = np.empty(len(data) // 8, np.uint64), np.empty((n, 4), np.int64), np.empty((n, STEP))
    return parts if _parse(data, *parts) else None


@inner
def _copy_tokens(data: bytes, at: int, tokens: Hashes) -> bool:
    """False if one is 0."""
    sound, raw = True, tokens.view(np.uint8)
    for i in range(len(raw)):
        raw[i] = data[np.uint64(at + i)]
    for token in tokens:
        sound &= token != 0
    return sound


@lean
def _parse(data: bytes, tokens: Hashes, wholes: Ints, steps: Floats) -> bool:
    """Fill in the columns from a packed list of lessons. False if one breaks a rule."""
    at, start = head(data, 0)[2], 0
    for i in range(len(steps)):
        at, step, whole = head(data, at)[2], steps[i], wholes[i]
        first = head(data, at)[2]
        for field in range(len(_FIELDS)):
            kind, n, at = head(data, at)
            x, column = as_float(kind, n), int(_FIELDS[field, 3])
            at += n if kind in (TEXT, BINARY) else 0
            fits = _FIELDS[field, 1] <= x <= _FIELDS[field, 2] and not (kind == BINARY and n % 8)
            if not (int(_FIELDS[field, 0]) >> kind & 1 and fits and at <= len(data)):
                return False
            if column < STEP:
                step[column] = x
            else:
                whole[column - STEP] = n
        end = start + whole[_END] // 8
        if not _copy_tokens(data, first, tokens[start:end]) or whole[_PATTERNS] >= end - start:
            return False
        if step[SOURCE] == SILENT and step[CLASS]:
            return False
        step[_SURPRISE] = max(step[_SURPRISE], abs(step[_ERROR]))  # as in `SpamLesson.update`
        step[CLASS], whole[_END], start = step[CLASS] if step[WEIGHT] else UNLABELLED, end, end
    return True
