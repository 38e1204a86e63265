"""The spam filter."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, Self

import msgspec
import numpy as np

from streamnb.core import checks, sums
from streamnb.core.explanation import Explanation
from streamnb.core.kernel import Floats, Hashes, Ints
from streamnb.core.learner import Lesson
from streamnb.core.model import Model
from streamnb.core.token_table import Rows, TokenTable
from streamnb.errors import InputError, brief
from streamnb.text import spam_kernels as k
from streamnb.text import tokens
from streamnb.text.characters import plain

Message = str | Mapping[Any, str | None]

_CLASSES: dict[object, bool] = {
    **dict.fromkeys([True, "spam", "true", "1", "1.0", "yes"], True),
    **dict.fromkeys([False, "ham", "false", "0", "0.0", "no"], False),
}
_SIGNED = np.isin(range(k.FADE), [k.E, k.ES])
_MAX_EVIDENCE = 1e6  # |r| is below 710, the log of the largest float, and √n is below 100


class SpamLesson(Lesson, frozen=True):
    """A message's token hashes, with the model's error e and evidence s when it was labelled."""

    features: bytes
    label: bool
    error: float
    evidence: float


class _Counts(msgspec.Struct):
    totals: bytes
    table: Rows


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
    half_life
        After this many more lessons, a lesson counts half. By default nothing is forgotten.

    Examples
    --------
    >>> model = SpamFilter()
    >>> model.learn_one("WIN a free prize, call now!", "spam")
    >>> model.learn_one("Are we still on for lunch?", "ham")
    >>> model.predict_one("Call now for your free prize")
    True
    """

    kind = "spam"
    reads = "text"
    features_version = tokens.VERSION
    lesson_type = SpamLesson

    def __init__(self, max_tokens: int = 2_000_000, half_life: float | None = None) -> None:
        super().__init__(half_life)
        self.max_tokens = checks.whole("max_tokens", max_tokens, 2)
        self._table = TokenTable(width=len(k.ROW), counted=2, cap=self.max_tokens, signed=k.U)
        self._totals = np.append(np.zeros(k.FADE), 1.0)

    @property
    def classes(self) -> list[bool]:
        return [False, True]

    @property
    def class_counts(self) -> dict[bool, float]:
        weights = self._totals[k.MESSAGES : k.TOKENS] * self._clock.fade
        return {y: n for y, n in zip(self.classes, weights.tolist(), strict=True) if n}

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

    def contents(self) -> dict[str, str]:
        return {"Tokens": f"{self.n_tokens:,}"}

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
        text, spam, w = plain(x), self.as_class(y), checks.weight(w)
        if self.half_life or not (w and k.learn_one(text, int(spam), w, *self._arrays())):
            super().learn_one(x, spam, w)

    def predict_proba_one(self, x: Message, **kwargs: Any) -> dict[Any, float]:
        p = k.predict_one(plain(x), *self._arrays())
        return {False: 1 - p, True: p} if self._totals[k.LESSONS] else {}

    def debug_one(self, x: Message) -> Explanation:
        """Each known token's share of the message's log-odds of being spam."""
        text = plain(x)
        if not self.n_lessons:
            return Explanation()
        message = tokens.hashes(text)
        b, q = k.bias(self._totals), 1 / math.sqrt(len(message))
        shares = [("(bias)", b)] + [
            (name, q * (k.score(message[i : i + 1], *self._arrays())[0] - b))
            for i, name in enumerate(tokens.names(text))
        ]
        terms = [(name, np.array([0, share])) for name, share in shares]
        return Explanation.of(["ham", "spam"], self._proba(_packed(message)), terms, towards=1)

    def _arrays(self) -> tuple[Hashes, Floats, Ints, Floats]:
        table = self._table
        return table.keys, table.sums, table.meta, self._totals

    def _features(self, x: Message) -> bytes:
        return _packed(tokens.hashes(plain(x)))

    def _lesson(self, features: bytes, y: bool, w: float) -> SpamLesson:
        z, s = k.score(_hashes(features), *self._arrays())
        return SpamLesson(features, y, w, self._clock.applied, y - k.sigmoid(z), s)

    def _log_joint(self, features: bytes) -> Floats:
        z = k.score(_hashes(features), *self._arrays())[0]
        return np.array([-np.logaddexp(0, z), -np.logaddexp(0, -z)])

    def _proba(self, features: bytes) -> Floats:
        p = k.sigmoid(k.score(_hashes(features), *self._arrays())[0])
        return np.array([1 - p, p])

    def _is_sound(self, lesson: SpamLesson) -> bool:
        features = lesson.features
        return (
            isinstance(features, bytes)
            and 0 < len(features) <= 8 * tokens.MAX_TOKENS
            and len(features) == 8 * np.count_nonzero(_hashes(features))
            and isinstance(lesson.label, bool)
            and abs(lesson.error) <= 1
            and abs(lesson.evidence) <= _MAX_EVIDENCE
        )

    def _add(self, lesson: SpamLesson, w: float) -> None:
        message, e, s = _hashes(lesson.features), float(lesson.error), float(lesson.evidence)
        self._table.reserve(len(message))
        k.add(message, int(lesson.label), w, e, s, *self._arrays())
        self._table.trim()
        self._totals[k.FADE] = self._clock.fade

    def _subtract(self, lesson: SpamLesson, w: float) -> None:
        message, e, s = _hashes(lesson.features), float(lesson.error), float(lesson.evidence)
        if self._totals[k.MESSAGES + lesson.label]:
            k.subtract(message, int(lesson.label), w, e, s, *self._arrays())

    def _rescale(self, factor: float) -> None:
        self._totals[: k.LESSONS] *= factor
        self._table.sums *= factor
        self._table.sweep()

    def _study(self, xs: list[Message], ys: list[Any]) -> tuple[Floats, Iterator[SpamLesson]]:
        if self.half_life:
            return super()._study(xs, ys)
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
                    yield SpamLesson(_packed(hashes[edges[j] : edges[j + 1]]), y, 1.0, 0, y - p, s)

        return np.column_stack([1 - scores[:, 0], scores[:, 0]]), lessons()

    def _merge(self, other: Self, base: Self | None) -> None:
        self._absorb(other._dump_counts(), 1)
        if base is not None:
            self._absorb(base._dump_counts(), -1)
        self._table.trim()

    def _dump_counts(self) -> _Counts:
        return _Counts(sums.packed(self._totals[: k.FADE]), self._table.dump())

    def _load_counts(self, data: bytes) -> None:
        self._absorb(msgspec.msgpack.decode(data, type=_Counts), 1)
        self._table.trim()
        self._totals[k.FADE] = self._clock.fade

    def _absorb(self, counts: _Counts, sign: int) -> None:
        own, more = self._totals[: k.FADE], sums.unpacked(counts.totals, k.FADE, signed=True)
        if (more[~_SIGNED] < 0).any():
            raise InputError("it holds an impossible count")
        self._table.absorb(counts.table, list(k.ROW), sign)
        own[:] = np.where(_SIGNED, own + sign * more, sums.absorbed(own, sign * more))


def _packed(hashes: Hashes) -> bytes:
    return hashes.astype("<u8", copy=False).tobytes()


def _hashes(features: bytes) -> Hashes:
    return np.frombuffer(features, "<u8", len(features) // 8).astype(np.uint64)
