"""The spam filter."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

import msgspec
import numpy as np

from streamnb.errors import InputError
from streamnb.features import spam_tokens, tokens
from streamnb.features.characters import plain
from streamnb.features.facts import Facts
from streamnb.features.spam_tokens import Packed
from streamnb.models.classifier import Model
from streamnb.models.explanation import Explanation
from streamnb.models.spam import learning, scoring
from streamnb.models.spam import lesson as spam_lesson
from streamnb.models.spam.batch import ANYONE, SpamBatch, Witness
from streamnb.models.spam.counts import SpamCounts, Stored
from streamnb.models.spam.learning import GIVEN, JUDGED, OWNER, SILENT, TRUSTED
from streamnb.models.spam.lesson import MAX_LESSON_BYTES, SpamLesson
from streamnb.persistence import modelfile
from streamnb.stats.reporters import reporter_name
from streamnb.utils import checks
from streamnb.utils.kernel import Floats
from streamnb.utils.locking import locked
from streamnb.wording import brief

Text = str | Mapping[Any, Any]

_CLASSES: dict[object, bool] = {
    **dict.fromkeys([True, "spam", "true", "1", "1.0", "yes"], True),
    **dict.fromkeys([False, "ham", "false", "0", "0.0", "no"], False),
}
_LABEL_NOISE = 0.03
_ADJUSTABLE = {"label_noise": _LABEL_NOISE, "categories": [], "tenant": None, "trusted": []}
_REPORTERS_SHOWN = 10
_NOBODY = object()  # the reporter of a silent lesson


# A checked record, and its text if that has spaced letters: they are joined only when it is scored.
_Read = tuple[Packed, bytes | None]


class SpamFilter(Model[SpamLesson]):
    """Tells spam from ham, in any language, and learns from each label at once.

    Plain naive Bayes scores nearly every message 0 or 1. This model adds a correction learned from
    its own errors, so its probabilities are fit for a threshold. It knows that labels can be wrong.

    A message is a string, or a dict of text fields and facts. The classes are `True` (spam) and
    `False`; the labels `"spam"` and `"ham"` are understood.

    Parameters
    ----------
    max_tokens
        The most tokens to keep. Past it, the rarest are evicted. A full table of the default
        size takes 97 MB.
    half_life
        After this many more lessons, a lesson counts half. By default nothing is forgotten.
    label_noise
        How often a label is wrong. At 0, every label teaches in full.
    categories
        The fields that are facts and not prose, such as the sender.
    tenant
        The field that names the customer or the mailbox. Each one's labels count most for itself.
    trusted
        The reporters whose labels are always believed.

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
    has_reporters = True
    adjustable = frozenset(_ADJUSTABLE)

    def __init__(
        self,
        max_tokens: int = 2_000_000,
        half_life: float | None = None,
        label_noise: float = _LABEL_NOISE,
        categories: Iterable[str] = (),
        tenant: str | None = None,
        trusted: Iterable[str | int] = (),
    ) -> None:
        super().__init__(half_life)
        self.max_tokens = checks.whole("max_tokens", max_tokens, 2)
        self.label_noise = checks.number("label_noise", label_noise, 0, 0.4)
        self.categories, self.tenant = checks.names("categories", categories), tenant
        self.trusted = checks.names("trusted", trusted)
        self._facts, self._trusted = Facts(self.categories, tenant), frozenset(self.trusted)
        self._counts = SpamCounts(self.max_tokens, self.label_noise)

    @property
    def classes(self) -> list[bool]:
        return [False, True]

    @property
    @locked
    def class_counts(self) -> dict[bool, float]:
        weights = self._counts.totals[scoring.LABELS : scoring.TOKENS] * self._clock.fade
        return {y: n for y, n in zip(self.classes, weights.tolist(), strict=True) if n}

    @property
    @locked
    def n_lessons(self) -> int:
        return int(self._counts.totals[scoring.LESSONS])

    @property
    @locked
    def n_silent(self) -> int:
        return int(self._counts.totals[scoring.SILENT_LESSONS])

    @property
    @locked
    def n_tokens(self) -> int:
        """How many tokens the table holds: at most `max_tokens`."""
        return len(self._counts.table)

    @property
    def fill(self) -> float:
        return self.n_tokens / self.max_tokens

    @property
    def facts(self) -> tuple[str, ...]:
        return self._facts.names

    @property
    def largest_lesson(self) -> int:
        return MAX_LESSON_BYTES

    @property
    def recipe(self) -> modelfile.Recipe:
        """Journals are named by their recipe, so one leaves out what it need not say."""
        settings = {
            name: value
            for name, value in self._get_params().items()
            if name not in _ADJUSTABLE or value != _ADJUSTABLE[name]
        }
        return modelfile.Recipe(self.kind, settings, self.features_version)

    @locked
    def contents(self) -> dict[str, Any]:
        reporters, fade = self._counts.reporters, self._clock.fade
        worst = reporters.least_reliable(_REPORTERS_SHOWN, self.label_noise, fade)
        more = {
            "Silent": self.n_silent,
            "Reporters": len(reporters),
            "Unreliable": {name: round(noise, 2) for name, noise in worst.items()},
        }
        return {"Tokens": self.n_tokens} | {name: fact for name, fact in more.items() if fact}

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

    def trusts(self, reporter: str | None) -> bool:
        return reporter in self._trusted

    def learn_one(self, x: Text, y: Any, w: float = 1.0, reporter: Any = None) -> None:
        """The same as `apply(lesson(x, y, w, reporter))`. `reporter` names who gave the label."""
        spam, counts = y if type(y) is bool else self.as_class(y), self._counts
        w = w if type(w) is float and w == 1 else checks.weight(w)
        at_once = w and reporter is None and not (self.half_life or self._facts.names)
        with self._lock:
            table, totals = counts.table.arrays, counts.totals
            if not (at_once and learning.learn_one(plain(x), +spam, w, table, totals)):
                self._apply(self._checked_lesson(x, spam, w, reporter))

    def predict_proba_one(self, x: Text, **kwargs: Any) -> dict[Any, float]:
        counts = self._counts
        if not self._facts.names:
            with self._lock:
                p = scoring.predict_one(plain(x), counts.table.arrays, counts.totals)
            if p >= 0:
                return {False: 1 - p, True: p}
        return super().predict_proba_one(x)

    @locked
    def debug_one(self, x: Text) -> Explanation:
        """Each known token's and fact's share of the message's log-odds of being spam."""
        message, spaced = self._features(x)
        if not self.n_lessons:
            return Explanation()
        text = self._counts.rejoined(spaced) if spaced else plain(self._facts.text_of(x))
        message = spam_tokens.read_packed(text, message[-1])[0] if spaced else message
        table, totals = self._counts.table.arrays, self._counts.totals
        _, score, terms = spam_lesson.explained(message, table, totals)
        facts = zip(self._facts.values_of(x)[1:], self._facts.hashes_of([x])[0, 1:], strict=True)
        q = 1 / math.sqrt(len(terms) - message[1])
        shares = [
            ("(bias)", scoring.bias(totals)),
            *zip(spam_tokens.names(text), q * terms, strict=True),
            *((f"{n} = {v}", scoring.fact_term(t, table, totals)) for (n, v), t in facts if t),
            ("(a stretch that looks like spam)", score.stretch),
            ("(too little ham is known)", score.caution),
            ("(labels on copies of this message)", score.copies),
            ("(this tenant's own labels)", score.tenant),
        ]
        parts = [(name, np.array([0, share])) for name, share in shares]
        return Explanation.of(["ham", "spam"], self._proba((message, None)), parts, towards=1)

    def read_ahead(self, xs: list[Text]) -> SpamBatch:
        return xs if isinstance(xs, SpamBatch) else SpamBatch(xs, self._facts)

    @locked
    def learn_silence(self, xs: Iterable[Text]) -> Iterator[SpamLesson]:
        """Learn messages that nobody reported as ham, and hand out the lessons that were applied.

        These are no labels, so `class_counts` leaves them out.
        """
        records = self._records(xs)
        return self._predict_learn(records, [False] * len(records), [_NOBODY] * len(records))[1]

    def _features(self, x: Text) -> _Read:
        text = plain(self._facts.text_of(x))
        message, spaced = spam_tokens.read_packed(text, self._facts.packed(x))
        return message, text if spaced else None

    def _features_in(self, lesson: SpamLesson) -> _Read:
        return lesson.message, None

    def _message(self, features: _Read) -> Packed:
        message, spaced = features
        if spaced is None:
            return message
        return spam_tokens.read_packed(self._counts.rejoined(spaced), message[-1])[0]

    def _log_odds(self, features: _Read) -> float:
        counts = self._counts
        return spam_lesson.log_odds(self._message(features), counts.table.arrays, counts.totals)

    def _witness(self, reporter: Any, facts: bytes) -> Witness:
        if reporter is _NOBODY:
            return SILENT, None
        name = reporter_name(reporter)
        if self.trusts(name):
            return TRUSTED, name
        return OWNER if self._facts.is_tenant(name, facts) else GIVEN, name

    def _lesson(self, features: _Read, y: bool, w: float) -> SpamLesson:
        return self._reported_lesson(features, y, w, None)

    def _reported_lesson(self, features: _Read, y: bool, w: float, reporter: Any) -> SpamLesson:
        message, counts = self._message(features), self._counts
        source, name = ANYONE if reporter is None else self._witness(reporter, message[-1])
        reputation = counts.reporters.of(name if source in JUDGED else None)
        update = spam_lesson.judged(
            message, +y, source, reputation, counts.table.arrays, counts.totals
        )
        return SpamLesson.of(message, y, w, self._clock.applied, update, source, name)

    def _log_joint(self, features: _Read) -> Floats:
        z = self._log_odds(features)
        return np.array([-np.logaddexp(0, z), -np.logaddexp(0, -z)])

    def _proba(self, features: _Read) -> Floats:
        p = scoring.sigmoid(self._log_odds(features))
        return np.array([1 - p, p])

    def _predict_learn(
        self, xs: list[Text], ys: list[Any], reporters: list[Any] | None
    ) -> tuple[Floats, Iterator[SpamLesson]]:
        batch = self.read_ahead(xs)
        witnesses = [
            ANYONE if by is None or ys[i] is None else self._witness(by, batch.facts_of(i))
            for i, by in enumerate(reporters or ())
        ]
        names = {name for _, name in witnesses if name}
        if self.half_life or not self._counts.reporters.have_room_for(names):
            return super()._predict_learn(xs, ys, reporters)
        p, lessons = batch.predict_learn(self._counts, ys, witnesses)
        return np.column_stack([1 - p, p]), lessons

    def _is_sound(self, lesson: SpamLesson) -> bool:
        return lesson.is_sound

    def _add(self, lesson: SpamLesson, w: float) -> None:
        self._counts.add(lesson, w)
        self._counts.totals[scoring.FADE] = self._clock.fade

    def _subtract(self, lesson: SpamLesson, w: float) -> None:
        self._counts.subtract(lesson, w)

    def _rescale(self, factor: float) -> None:
        self._counts.rescale(factor)

    def _merge(self, other: Self, base: Self | None) -> None:
        self._counts.absorb(other._dump_counts(), 1)
        if base is not None:
            self._counts.absorb(base._dump_counts(), -1)
        self._counts.trim()

    def _file_version(self) -> int:
        return self._counts.file_version

    def _dump_counts(self) -> Stored:
        return self._counts.dump()

    def _load_counts(self, data: bytes) -> None:
        self._counts.absorb(msgspec.msgpack.decode(data, type=Stored), 1)
        self._counts.trim()
        self._counts.totals[scoring.FADE] = self._clock.fade
