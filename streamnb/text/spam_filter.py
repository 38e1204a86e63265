"""The spam filter."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, Self

import msgspec
import numpy as np

from streamnb.core import checks, sums
from streamnb.core.explanation import Explanation
from streamnb.core.kernel import Floats, Hashes
from streamnb.core.learner import Lesson
from streamnb.core.locking import locked
from streamnb.core.model import Model
from streamnb.core.token_table import Dump, TokenTable, find
from streamnb.errors import InputError
from streamnb.text import spam_kernels as k
from streamnb.text import tokens
from streamnb.text.characters import plain, plain_many
from streamnb.wording import brief

Text = str | Mapping[Any, str | None]

_CLASSES: dict[object, bool] = {
    **dict.fromkeys([True, "spam", "true", "1", "1.0", "yes"], True),
    **dict.fromkeys([False, "ham", "false", "0", "0.0", "no"], False),
}
_CODES = {None: k.UNLABELLED, False: k.HAM, True: k.SPAM}
_SIGNED = np.isin(range(k.FADE), [k.E, k.ES])
_MAX_EVIDENCE = 1e6  # |r| is below 710, the log of the largest float, and √n is below 100


class SpamLesson(Lesson, frozen=True):
    """A message's token hashes, with the model's error e and evidence s when it was labelled."""

    features: bytes
    label: bool
    error: float
    evidence: float


class _Tokenised(list[Text]):
    """Messages with their tokens: message i has `hashes[bounds[i]:bounds[i + 1]]`."""

    def __init__(self, messages: list[Text]) -> None:
        super().__init__(messages)
        self.hashes, self.bounds = tokens.hashes_of_many(*plain_many(messages))


class _Counts(msgspec.Struct):
    totals: bytes
    table: Dump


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
        size takes 97 MB.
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
    @locked
    def class_counts(self) -> dict[bool, float]:
        weights = self._totals[k.MESSAGES : k.TOKENS] * self._clock.fade
        return {y: n for y, n in zip(self.classes, weights.tolist(), strict=True) if n}

    @property
    @locked
    def n_lessons(self) -> int:
        return int(self._totals[k.LESSONS])

    @property
    @locked
    def n_tokens(self) -> int:
        """How many tokens the table holds: at most `max_tokens`."""
        return len(self._table)

    @property
    def fill(self) -> float:
        return self.n_tokens / self.max_tokens

    @property
    def largest_lesson(self) -> int:
        return 8 * tokens.MAX_TOKENS + 100

    def contents(self) -> dict[str, Any]:
        return {"Tokens": self.n_tokens}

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

    def learn_one(self, x: Text, y: Any, w: float = 1.0) -> None:
        text, spam = plain(x), y if type(y) is bool else self.as_class(y)
        w = w if type(w) is float and w == 1 else checks.weight(w)
        at_once = w and not self.half_life
        with self._lock:
            if not (at_once and k.learn_one(text, +spam, w, self._table.arrays, self._totals)):
                super().learn_one(x, spam, w)

    def predict_proba_one(self, x: Text, **kwargs: Any) -> dict[Any, float]:
        with self._lock:
            p = k.predict_one(plain(x), self._table.arrays, self._totals)
        return {False: 1 - p, True: p} if p >= 0 else {}

    @locked
    def debug_one(self, x: Text) -> Explanation:
        """Each known token's share of the message's log-odds of being spam."""
        text = plain(x)
        if not self.n_lessons:
            return Explanation()
        message = tokens.hashes(text)
        b, q = k.bias(self._totals), 1 / math.sqrt(len(message))
        shares = [("(bias)", b)] + [
            (name, q * (self._score(message[i : i + 1])[0] - b))
            for i, name in enumerate(tokens.names(text))
        ]
        terms = [(name, np.array([0, share])) for name, share in shares]
        return Explanation.of(["ham", "spam"], self._proba(_packed(message)), terms, towards=1)

    def read_ahead(self, xs: list[Text]) -> _Tokenised:
        return xs if isinstance(xs, _Tokenised) else _Tokenised(xs)

    def _score(self, message: Hashes) -> tuple[float, float]:
        return k.score_tokens(message, self._table.arrays, self._totals)

    def _features(self, x: Text) -> bytes:
        return _packed(tokens.hashes(plain(x)))

    def _lesson(self, features: bytes, y: bool, w: float) -> SpamLesson:
        z, s = self._score(_hashes(features))
        return SpamLesson(features, y, w, self._clock.applied, y - k.sigmoid(z), s)

    def _log_joint(self, features: bytes) -> Floats:
        z = self._score(_hashes(features))[0]
        return np.array([-np.logaddexp(0, z), -np.logaddexp(0, -z)])

    def _proba(self, features: bytes) -> Floats:
        p = k.sigmoid(self._score(_hashes(features))[0])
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
        self._table.reserve(len(lesson.features) // 8)
        k.add(*self._arguments(lesson, w))
        self._table.trim()
        self._totals[k.FADE] = self._clock.fade

    def _subtract(self, lesson: SpamLesson, w: float) -> None:
        if self._totals[k.MESSAGES + lesson.label]:
            k.subtract(*self._arguments(lesson, w))

    def _arguments(self, lesson: SpamLesson, w: float) -> Any:
        message, table = _hashes(lesson.features), self._table.arrays
        y, e, s = int(lesson.label), float(lesson.error), float(lesson.evidence)
        return message, find(table, message), y, float(w), e, s, table, self._totals

    def _rescale(self, factor: float) -> None:
        self._totals[: k.LESSONS] *= factor
        self._table.sums[:] *= factor
        self._table.sweep()

    def _study(self, xs: list[Text], ys: list[Any]) -> tuple[Floats, Iterator[SpamLesson]]:
        if self.half_life:
            return super()._study(xs, ys)
        read = self.read_ahead(xs)
        hashes, bounds = read.hashes, read.bounds
        labels = np.fromiter(map(_CODES.__getitem__, ys), np.int64, len(ys))
        scores = np.empty((len(xs), 2))
        done = 0
        while done < len(xs):  # the kernel stops wherever the table must grow or evict
            if ys[done] is not None:
                self._table.reserve(int(bounds[done + 1] - bounds[done]))
            done = k.study(done, hashes, bounds, labels, scores, self._table.arrays, self._totals)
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
