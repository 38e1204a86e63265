"""The spam filter."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, Self

import msgspec
import numpy as np
from river import base

from streamnb.core.explanation import Explanation
from streamnb.core.kernel import Floats, Hashes, Ints
from streamnb.core.model import Lesson, Model, checked_weight
from streamnb.core.token_table import TokenTable
from streamnb.errors import InputError, brief
from streamnb.text import spam_kernels as k
from streamnb.text import tokens
from streamnb.text.characters import encoded, plain

Message = str | Mapping[Any, str | None]

_CLASSES: dict[object, bool] = {
    **dict.fromkeys([True, "spam", "true", "1", "1.0", "yes"], True),
    **dict.fromkeys([False, "ham", "false", "0", "0.0", "no"], False),
}
_UNSIGNED_TOTALS = [i for i in range(k.N_TOTALS) if i not in (k.E, k.ES)]
_MAX_EVIDENCE = 1e6  # |r| is below 710, the log of the largest float, and √n is below 100


class SpamLesson(Lesson, frozen=True):
    """A message's token hashes, with the model's error e and evidence s when it was labelled."""

    features: bytes
    label: bool
    error: float
    evidence: float


class _Counts(msgspec.Struct):
    totals: list[float]
    tokens: bytes
    sums: bytes


class SpamFilter(Model[SpamLesson]):
    """Tells spam from ham, in any language, and learns from each label at once.

    Plain naive Bayes scores nearly every message 0 or 1. This model adds a correction learned from
    its own errors, so its probabilities are fit for a threshold.

    A message is a string, or a dict of text fields. The classes are `True` (spam) and `False`;
    the labels `"spam"` and `"ham"` are understood.

    Parameters
    ----------
    max_tokens
        The most tokens to keep. Past it, the rarest are evicted. A full table of the default
        size takes 168 MB.

    Examples
    --------
    >>> model = SpamFilter()
    >>> model.learn_one("WIN a free prize, call now!", "spam")
    >>> model.learn_one("Are we still on for lunch?", "ham")
    >>> model.predict_one("Call now for your free prize")
    True
    """

    kind = "spam"
    features_version = tokens.VERSION
    lesson_type = SpamLesson

    def __init__(self, max_tokens: int = 2_000_000) -> None:
        if not isinstance(max_tokens, int | np.integer) or not 2 <= max_tokens <= 10**8:
            raise InputError(
                f"max_tokens must be a whole number from 2 to 100 million, got {brief(max_tokens)}"
            )
        self.max_tokens = int(max_tokens)
        self._table = TokenTable(width=len(k.ROW), counted=2, cap=self.max_tokens)
        self._totals = np.zeros(k.N_TOTALS)

    @property
    def classes(self) -> list[bool]:
        return [False, True]

    @property
    def class_counts(self) -> dict[bool, float]:
        return {y: n for y in self.classes if (n := float(self._totals[k.MESSAGES + y]))}

    @property
    def n_lessons(self) -> int:
        return int(self._totals[k.LESSONS])

    @property
    def n_tokens(self) -> int:
        """How many tokens the table holds: at most `max_tokens`."""
        return len(self._table)

    @property
    def fill(self) -> float:
        return self.n_tokens / self.max_tokens

    def warm_up(self) -> None:
        scratch = SpamFilter()
        scratch.predict_learn_many([""])
        scratch.apply(lesson := scratch.lesson("", True))
        scratch.retract(lesson)

    def as_class(self, y: object) -> bool:
        try:
            return _CLASSES[y.strip().lower() if isinstance(y, str) else y]
        except (KeyError, TypeError):
            raise InputError(
                f"a label must be spam or ham (or true/false, or 1/0), got {brief(y)}"
            ) from None

    def class_name(self, y: bool) -> str:
        return "spam" if y else "ham"

    def learn_one(self, x: Message, y: Any, w: float = 1.0) -> None:
        text, spam, w = plain(x), self.as_class(y), checked_weight(w)
        if w and not k.learn_one(encoded(text), int(spam), w, *self._arrays()):
            self.apply(self.lesson(x, spam, w))

    def predict_proba_one(self, x: Message, **kwargs: Any) -> dict[Any, float]:
        p = k.predict_one(encoded(plain(x)), *self._arrays())
        return {False: 1 - p, True: p} if self._totals[k.LESSONS] else {}

    def debug_one(self, x: Message) -> Explanation:
        """Each known token's share of the message's log-odds of being spam."""
        text = plain(x)
        message, names = tokens.hashes(text), tokens.names(text)
        b, q = k.bias(self._totals), 1 / math.sqrt(len(message))
        parts = [("(bias)", b)]
        for i, name in enumerate(names):
            if share := q * (k.score(message[i : i + 1], *self._arrays())[0] - b):
                parts.append((name, share))
        parts.sort(key=lambda part: -abs(part[1]))
        return Explanation("spam", k.predict_one(encoded(text), *self._arrays()), parts)

    def apply(self, lesson: SpamLesson) -> None:
        message, y, w, e, s = _unpacked(lesson)
        if w:
            self._table.reserve(len(message))
            k.add(message, y, w, e, s, *self._arrays())
            self._table.trim()

    def retract(self, lesson: SpamLesson) -> None:
        message, y, w, e, s = _unpacked(lesson)
        if w and self._totals[k.MESSAGES + y]:
            k.subtract(message, y, w, e, s, *self._arrays())

    def _arrays(self) -> tuple[Hashes, Floats, Ints, Floats]:
        table = self._table
        return table.keys, table.sums, table.meta, self._totals

    def _features(self, x: Message) -> bytes:
        return _packed(tokens.hashes(plain(x)))

    def _lesson(self, features: bytes, y: bool, w: float) -> SpamLesson:
        z, s = k.score(_hashes(features), *self._arrays())
        return SpamLesson(features, y, w, y - k.sigmoid(z), s)

    def _study(self, xs: list[Message], ys: list[Any]) -> tuple[Floats, Iterator[SpamLesson]]:
        hashes, bounds = tokens.hashes_of_many([plain(x) for x in xs])
        labels = np.array([k.UNLABELLED if y is None else y for y in ys], np.int64)
        scores = np.empty((len(xs), 2))
        i = 0
        while (i := k.study(i, hashes, bounds, labels, scores, *self._arrays())) < len(xs):
            self._table.trim()
            self._table.reserve(int(bounds[i + 1] - bounds[i]))
        self._table.trim()

        def lessons() -> Iterator[SpamLesson]:
            edges = bounds.tolist()
            for j, (y, (p, s)) in enumerate(zip(ys, scores.tolist(), strict=True)):
                if y is not None:
                    yield SpamLesson(_packed(hashes[edges[j] : edges[j + 1]]), y, 1.0, y - p, s)

        return np.column_stack([1 - scores[:, 0], scores[:, 0]]), lessons()

    def _merge(self, other: Self, base: Self | None) -> None:
        terms = [(self, 1.0), (other, 1.0)] + ([] if base is None else [(base, -1.0)])
        totals = np.sum([sign * model._totals for model, sign in terms], axis=0)
        totals[_UNSIGNED_TOTALS] = totals[_UNSIGNED_TOTALS].clip(min=0)
        tables = [(*model._table.rows(), sign) for model, sign in terms]
        keys = np.unique(np.concatenate([keys for keys, _, _ in tables]))
        sums, scale = np.zeros((len(keys), len(k.ROW))), np.zeros((len(keys), len(k.ROW)))
        for some_keys, some_sums, sign in tables:
            rows = np.searchsorted(keys, some_keys)
            sums[rows] += sign * some_sums
            scale[rows] += some_sums if sign < 0 else 0
        for column in (k.HAM, k.SPAM, k.H):
            sums[sums[:, column] <= scale[:, column] * k.ROUNDING, column] = 0
        known = sums[:, k.HAM] + sums[:, k.SPAM] > 0
        self._table.fill(keys[known], sums[known])
        self._totals = totals

    def _dump_counts(self) -> _Counts:
        return _Counts(self._totals.tolist(), *self._table.dump())

    def _load_counts(self, data: bytes) -> None:
        counts = msgspec.msgpack.decode(data, type=_Counts)
        totals = np.array(counts.totals, np.float64)
        self._table.load(counts.tokens, counts.sums)
        if (
            len(totals) != k.N_TOTALS
            or not np.isfinite(totals).all()
            or (totals[_UNSIGNED_TOTALS] < 0).any()
            or (self._table.sums[:, k.H] < 0).any()
        ):
            raise InputError("the spam filter's sums are impossible")
        self._totals = totals

    def _more_tags(self) -> set[str]:
        return {base.tags.TEXT_INPUT}


def _packed(hashes: Hashes) -> bytes:
    return hashes.astype("<u8", copy=False).tobytes()


def _hashes(features: object) -> Hashes:
    if isinstance(features, bytes) and 0 < len(features) <= 8 * tokens.MAX_TOKENS:
        hashes = np.frombuffer(features, "<u8", len(features) // 8).astype(np.uint64)
        if np.count_nonzero(hashes) * 8 == len(features):
            return hashes
    raise InputError("the lesson's tokens are not a spam filter's")


def _unpacked(lesson: SpamLesson) -> tuple[Hashes, int, float, float, float]:
    """A lesson as the kernels take it. It may come from anywhere, so every part is checked."""
    if not (
        isinstance(lesson, SpamLesson)
        and isinstance(lesson.label, bool)
        and abs(lesson.error) <= 1
        and abs(lesson.evidence) <= _MAX_EVIDENCE
    ):
        raise InputError(f"expected a spam filter's lesson, got {brief(lesson)}")
    w, e, s = checked_weight(lesson.weight), float(lesson.error), float(lesson.evidence)
    return _hashes(lesson.features), int(lesson.label), w, e, s
