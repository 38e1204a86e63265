"""The spam filter."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from streamnb.errors import InputError
from streamnb.features import spam_tokens, tokens
from streamnb.features.characters import plain
from streamnb.features.facts import Facts
from streamnb.features.folding import plain_many
from streamnb.features.spam_tokens import Packed
from streamnb.models import loop
from streamnb.models.classifier import Model
from streamnb.models.explanation import Explanation, Reason
from streamnb.models.labels import Labels
from streamnb.models.spam import columns, learning, reasons, scoring
from streamnb.models.spam import lesson as spam_lesson
from streamnb.models.spam.batch import SOURCE, STEP, Texts, Work, Z
from streamnb.models.spam.counts import SpamCounts
from streamnb.models.spam.learning import GIVEN, JUDGED, OWNER, SILENT, TRUSTED
from streamnb.models.spam.lesson import MAX_LESSON_BYTES, SpamLesson
from streamnb.persistence import modelfile
from streamnb.stats.reporters import reporter_name
from streamnb.utils import checks, frames
from streamnb.utils.kernel import Floats
from streamnb.utils.locking import locked
from streamnb.wording import brief

Text = str | Mapping[Any, Any]

_CLASSES: dict[object, bool] = {
    **dict.fromkeys([True, "spam", "true", "1", "1.0", "yes"], True),
    **dict.fromkeys([False, "ham", "false", "0", "0.0", "no"], False),
}
_LABEL_NOISE = 0.03
_UNSAID = {"label_noise": _LABEL_NOISE, "categories": [], "tenant": None, "trusted": []}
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
        The fields that are facts and not prose, such as the sender. A fact's whole value counts as
        one token.
    tenant
        The field that names the customer or the mailbox. Each one's labels count most for itself.
    trusted
        The reporters whose labels are always believed, named as in `learn_one(reporter=...)`.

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
    has_reporters = explains_as_it_learns = True
    _counts: SpamCounts

    def __init__(
        self,
        max_tokens: int = 2_000_000,
        half_life: float | None = None,
        label_noise: float = _LABEL_NOISE,
        categories: Iterable[str] = (),
        tenant: str | None = None,
        trusted: Iterable[str | int] = (),
    ) -> None:
        self.max_tokens = checks.whole("max_tokens", max_tokens, 2)
        self.label_noise = checks.number("label_noise", label_noise, 0, 0.4)
        self.categories, self.tenant = checks.names("categories", categories), tenant
        self.trusted = checks.names("trusted", trusted)
        self._facts, self._trusted = Facts(self.categories, tenant), frozenset(self.trusted)
        super().__init__(SpamCounts(self.max_tokens, self.label_noise, half_life))

    @property
    def classes(self) -> list[bool]:
        return [False, True]

    @property
    @locked
    def class_counts(self) -> dict[bool, float]:
        weights = self._counts.totals[scoring.LABELS : scoring.TOKENS] * self._counts.clock.fade
        return {y: n for y, n in zip(self.classes, weights.tolist(), strict=True) if n}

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
            if name not in _UNSAID or value != _UNSAID[name]
        }
        return modelfile.Recipe(self.kind, settings, self.features_version)

    @locked
    def contents(self) -> dict[str, Any]:
        reporters, fade = self._counts.reporters, self._counts.clock.fade
        worst = reporters.least_reliable(_REPORTERS_SHOWN, self.label_noise, fade)
        more = {
            "Silent": self.n_silent,
            "Reporters": len(reporters),
            "Unreliable": {name: round(noise, 2) for name, noise in worst.items()},
        }
        return {"Tokens": self.n_tokens} | {name: fact for name, fact in more.items() if fact}

    def warm_up(self) -> None:
        scratch = SpamFilter(2, self.half_life)  # so small that it evicts
        scratch.predict_learn_many(["", "s p a c e d"])
        scratch.apply(lesson := scratch.lesson("a b", True))
        scratch.predict_proba_one("s p a c e d")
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
        """Learn one labelled message.

        Parameters
        ----------
        x
            The message: a string, or a dict of text fields and facts.
        y
            Its label: `True` or `"spam"`, or else `False` or `"ham"`.
        w
            The label's weight. At 2 it counts as two labels.
        reporter
            The name of whoever gave the label. The filter learns how far to believe each one.
        """
        spam, counts = y if type(y) is bool else self.as_class(y), self._counts
        w = w if type(w) is float and w == 1 else checks.weight(w)
        at_once = w and reporter is None and not (self.half_life or self._facts.names)
        with self._lock:
            table, totals = counts.table.arrays, counts.totals
            if not (at_once and learning.learn_one(plain(x), +spam, w, table, totals)):
                counts.apply(self._checked_lesson(x, spam, w, reporter))

    def predict_proba_one(self, x: Text, **kwargs: Any) -> dict[Any, float]:
        counts, p = self._counts, -1.0
        with self._lock:
            if not self._facts.names:
                p = scoring.predict_one(plain(x), counts.table.arrays, counts.totals)
            if p < 0:
                p = scoring.sigmoid(self._log_odds(self._features(x)))
                if not counts.n_lessons:
                    return {}
        return {False: 1 - p, True: p}

    @locked
    def predict_learn(
        self, xs: Iterable[Any], ys: Iterable[Any] | None = None,
        reporters: Iterable[Any] | None = None,
    ) -> tuple[Floats, Iterator[SpamLesson]]:  # fmt: skip
        # To score a lone message takes a twentieth of the time that a batch of one does.
        is_lone = type(xs) is list and len(xs) == 1 and type(ys) is list and ys == [None]
        if is_lone and reporters is None and (proba := self.predict_proba_one(*xs)):
            return np.array([[*proba.values()]]), iter(())
        return super().predict_learn(xs, ys, reporters)

    @locked
    def joint_log_likelihood(self, x: Text) -> dict[Any, float]:
        scores = _log_probabilities(self._log_odds(self._features(x)))
        return dict(zip(self.classes, scores.tolist(), strict=True)) if self.n_lessons else {}

    @locked
    def debug_one(self, x: Text) -> Explanation:
        """Each known token's and fact's share of the message's log-odds of being spam."""
        [proba], _, [found] = self.predict_learn_why([x], None, None, reasons.MOST_PARTS)
        shares = [Reason("(bias)", scoring.bias(self._counts.totals)), *found]
        parts = [(share.name, np.array([0, share.weight])) for share in shares]
        return Explanation.of(["ham", "spam"], proba, parts, 1) if self.n_lessons else Explanation()

    @locked
    def predict_learn_why(
        self, xs: Sequence[Text], ys: list[Any] | None, reporters: list[Any] | None, n: int
    ) -> tuple[Floats, Iterator[SpamLesson], list[list[Reason]]]:
        batch = self._batch(xs := frames.sequence(xs))
        work = self._worked(batch, Labels.of(batch.size, ys, self.as_class, reporters), n)
        rejoined = {i: text for i, (text, _) in work.rejoined.items()}
        why = reasons.named(work.steps[:, STEP:], xs, batch.texts, rejoined, self._facts)
        return work.proba, work.lessons, why

    @locked
    def learn_silence(self, xs: Iterable[Text]) -> Iterator[SpamLesson]:
        """Learn messages that nobody reported as ham, and hand out the lessons that were applied.

        These are no labels, so `class_counts` leaves them out.
        """
        batch = self._batch(xs)
        labels = Labels([False] * batch.size, {False: False}, 1.0, [_NOBODY] * batch.size)
        return self._run(batch, labels, scored=False)[1]

    def _joint_log_likelihoods(self, X: Any) -> Floats:
        batch = self._batch(X)
        work = self._worked(batch, Labels.of(batch.size, None, self.as_class, None))
        return _log_probabilities(work.steps[:, Z])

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

    def _witness(self, reporter: Any, facts: bytes) -> tuple[int, str | None]:
        """A label's source, and its reporter's name."""
        if reporter is _NOBODY:
            return SILENT, None
        name = reporter_name(reporter)
        if self.trusts(name):
            return TRUSTED, name
        return OWNER if self._facts.is_tenant(name, facts) else GIVEN, name

    def _lesson(self, features: _Read, y: bool, w: float, reporter: Any) -> SpamLesson:
        message, counts = self._message(features), self._counts
        source, name = (GIVEN, None) if reporter is None else self._witness(reporter, message[-1])
        reputation = counts.reporters.of(name if source in JUDGED else None)
        update = spam_lesson.judged(
            message, +y, source, reputation, counts.table.arrays, counts.totals
        )
        return SpamLesson.of(message, y, w, self._counts.clock.applied, update, source, name)

    @property
    def _reading(self) -> object:
        return self.kind, self.categories, self.tenant

    def _read(self, data: Any) -> Texts:
        texts, facts = self._facts.split(data)
        return Texts(texts, spam_tokens.read_many(*plain_many(texts), facts))

    def _run(
        self, batch: Texts, labels: Labels, scored: bool
    ) -> tuple[Floats, Iterator[SpamLesson]]:
        work = self._worked(batch, labels)
        return work.proba, work.lessons

    def _worked(self, batch: Texts, labels: Labels, n_reasons: int = 0) -> Work:
        steps = loop.steps_of(labels, labels.classes, loop.FRESH, STEP + 2 * n_reasons)
        work, reporters = Work(batch, steps, {}, {}), labels.reporters or []
        for i in loop.labelled(steps) if reporters else ():
            if (by := reporters[i]) is not None:
                facts = batch.messages.facts[i].tobytes()
                steps[i, SOURCE], work.reporters[i] = self._witness(by, facts)
        self._counts.run(work, work.lesson)
        return work

    def _is_sound(self, lesson: SpamLesson) -> bool:
        return columns.is_sound(lesson)

    def _apply_by_column(self, lessons: list[SpamLesson]) -> bool:
        if work := columns.work_of(lessons):
            self._counts.run(work, lessons.__getitem__)
        return work is not None


def _log_probabilities(log_odds: Any) -> Floats:
    """Of ham and of spam, for one message or for each of an array."""
    return np.asarray(-np.logaddexp(0, np.multiply.outer(log_odds, [1, -1])))
