"""A network as a River classifier."""

import copy
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from streamnb.errors import InputError
from streamnb.features.cells import term_name
from streamnb.models import loop, net_loop
from streamnb.models.classifier import Model, label_named
from streamnb.models.explanation import PRIOR, Explanation
from streamnb.models.labels import Labels
from streamnb.network import batches, inference, nodes
from streamnb.network.learning import NetCounts
from streamnb.network.lessons import NetLesson
from streamnb.network.net import BayesNet
from streamnb.network.variables import MAX_STATES
from streamnb.persistence import modelfile
from streamnb.utils import checks, frames
from streamnb.utils.checks import Fields
from streamnb.utils.kernel import Floats
from streamnb.utils.locking import locked
from streamnb.wording import brief


class _Records(NamedTuple):
    xs: list[Any]

    @property
    def size(self) -> int:
        return len(self.xs)


class BayesNetClassifier(Model[NetLesson]):
    """Predicts one variable of a network from whichever others a record has, and learns from it.

    If the target's states are declared, it predicts from the prior before any lesson. A record
    whose fields name no variable teaches nothing, and brings a warning.

    Parameters
    ----------
    net
        The network to start from. It is copied: the one that learns is the attribute `net`.
    target
        The name of the variable that is the label. It must have states, or given cut points.

    Examples
    --------
    >>> model = BayesNetClassifier(BayesNet([("flu", "fever"), ("flu", "cough")]), "flu")
    >>> model.learn_one({"fever": True, "cough": True}, "yes")
    >>> model.learn_one({"fever": False}, "no")
    >>> model.predict_one({"fever": True})
    'yes'
    """

    kind = "netclassifier"
    reads = "fields"
    fixed = BayesNet.fixed | {"target"}
    lesson_type = NetLesson
    _wraps = "net"

    def __init__(self, net: BayesNet, target: str) -> None:
        if not isinstance(net, BayesNet):
            raise InputError(f"net must be a BayesNet, got {brief(net)}")
        self.net = net = copy.deepcopy(net)
        self._set_lock()
        self.target = net.named([target])[0]
        if target not in net.states:
            raise InputError(f"the target {brief(target)} must have states, and is Gaussian")
        if isinstance(net.counts.nodes[target].bins, int):
            raise InputError(f"the target {brief(target)} needs given cut points, not learned bins")
        self.label_field = target
        self._prior = BayesNet.from_settings(net.recipe.settings)
        self.half_life = net.half_life

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> Self:
        return cls(BayesNet.from_settings(settings), settings["target"])

    @property
    def recipe(self) -> modelfile.Recipe:
        settings = self.net.recipe.settings | {"target": self.target}
        return modelfile.Recipe(self.kind, settings, self.features_version)

    @property
    def settings(self) -> dict[str, Any]:
        return self.net.settings | {"target": self.target}

    @property
    def defaults(self) -> dict[str, Any]:
        return self.net.defaults

    def emptied(self, changes: Mapping[str, Any]) -> Self:
        return type(self)(self.net.emptied(changes), changes.get("target", self.target))

    @property
    @locked
    def classes(self) -> list[Any]:
        return self._counts.labels(self.target)

    @property
    @locked
    def class_counts(self) -> dict[Any, float]:
        table = self._counts.tables.of(self.target)
        counts = table.reshape(-1, table.shape[-1]).sum(axis=0) * self._counts.clock.fade
        return {y: n for y, n in zip(self.classes, counts.tolist(), strict=False) if n}

    @property
    @locked
    def can_predict(self) -> bool:
        return bool(self._counts.tables.states[self.target])

    @property
    @locked
    def fill(self) -> float:
        return len(self._counts.tables.counts) / nodes.MAX_ENTRIES

    @property
    @locked
    def largest_lesson(self) -> int:
        return super().largest_lesson + 8 * len(self._counts.tables.counts)

    @property
    def variables(self) -> set[str]:
        return set(self.net.variables) - {self.target}

    @property
    @locked
    def features(self) -> dict[Any, list[Any] | None]:
        found: dict[Any, list[Any] | None] = {}
        for name in self.variables:
            node, states = self._counts.nodes[name], self._counts.tables.states[name]
            if node.gaussian or isinstance(node.bins, int):
                found[name] = None
            elif node.states is not None and node.bins is None:
                found[name] = states
            elif states and node.bins is None:
                found[name] = None if all(map(checks.is_number, states)) else states
        return found

    def knows(self, x: Fields) -> bool:
        return not x.keys().isdisjoint(self.variables)

    @locked
    def check_teachable(self, xs: Sequence[Any], ys: Sequence[Any]) -> None:
        for x, y in zip(xs, ys, strict=True):
            if y is not None:
                self._counts.check_names(x, self.target)

    @locked
    def contents(self) -> dict[str, Any]:
        return {"Target": self.target} | self.net.contents()

    def warm_up(self) -> None:
        scratch = BayesNet([("a", "b")], {"a": 2, "b": 2})
        scratch.learn_one({"b": 0})
        scratch.query("a")
        BayesNetClassifier(scratch, "a").predict_learn_many([{"b": 0}], [0])

    @locked
    def as_class(self, y: object) -> Any:
        value = self._counts.value(self.target, y)
        if value is None:
            raise InputError(f"a label must be a state of {brief(self.target)}, got {brief(y)}")
        if self._counts.nodes[self.target].bins is None:
            return value
        return self.classes[self._counts.bins.index(self.target, value)]

    @locked
    def read_label(self, label: object) -> Any:
        discovered = self._counts.nodes[self.target].states is None
        return self.as_class(label_named(label, self.classes) if discovered else label)

    @locked
    def learn_one(self, x: Any, y: Any, w: float = 1.0) -> None:
        self._counts.apply(self._checked_lesson(x, y, w))

    @locked
    def learn_many(self, X: Any, y: Any, w: Any = None) -> None:
        counts, data = self._counts, list(X) if isinstance(X, Iterator) else X
        try:
            n, raw = batches.read(counts, data, self.target)
        except InputError:  # a record may only need to be passed over
            super().learn_many(data, y, w)
            return
        labels = Labels.required(n, y, self.as_class, w)
        ys = list(map(labels.classes.get, labels.given))
        if counts.holds_lessons_after(n - ys.count(None)):  # and those note their labels
            self._run(self._read(data), labels, scored=False)
            return
        self._classes_after(list(labels.classes.values()))
        columns = {**raw, self.target: frames.distinct(ys)}
        batches.learn(counts, n, columns, w if w is None else labels.weights)

    @locked
    def predict_proba_one(self, x: Any, **kwargs: Any) -> dict[Any, float]:
        features = self._features(x)
        if not self.can_predict:
            return {}
        return dict(zip(self.classes, self._proba(features).tolist(), strict=True))

    @locked
    def joint_log_likelihood(self, x: Any) -> dict[Any, float]:
        counts, features, scores = self._counts, self._features(x), {}
        for y, state in zip(self.classes, counts.tables.states[self.target], strict=True):
            given = counts.evidence(features | {self.target: state}, counts.tables)
            scores[y] = inference.log_probability(counts.tables, counts.clock.fade, given)
        return scores

    @locked
    def debug_one(self, x: Any) -> Explanation:
        """What each value adds to the log-odds, given those before it in the network's order."""
        features, so_far = self._features(x), dict[str, Any]()
        if not self.can_predict:
            return Explanation()
        terms, before = [], np.zeros(len(self.classes))
        for name in [None, *(name for name in self.net.variables if name in features)]:
            so_far |= {} if name is None else {name: features[name]}
            after = np.log(self._proba(so_far).clip(min=1e-300))
            terms.append((PRIOR if name is None else term_name(name, x[name]), after - before))
            before = after
        return Explanation.of(self.class_names, self._proba(features), terms)

    @property
    def _counts(self) -> NetCounts:  # type: ignore[override]
        return self.net.counts

    def _features(self, x: Any) -> Fields:
        features = self._counts.read(x)
        features.pop(self.target, None)
        return features

    def _checked_lesson(self, x: Any, y: Any, w: float, reporter: Any = None) -> NetLesson:
        lesson = super()._checked_lesson(x, y, w, reporter)
        return _no_lesson(lesson.label) if self._is_stray(x) else lesson

    def _is_stray(self, x: Any) -> bool:
        """It only warns, since River expects a classifier to take a record with any features."""
        try:
            self._counts.check_names(x, self.target)
        except InputError as error:
            warnings.warn(f"nothing was learned, as {error}", stacklevel=1)
            return True
        return False

    def _lesson(self, features: Fields, y: Any, w: float, reporter: Any) -> NetLesson:
        self._classes_after([y])
        return net_loop.lesson(self._counts, self.target, features, y, w)

    def _proba(self, features: Fields) -> Floats:
        return net_loop.posterior(self._counts, self.target, features)

    def _read(self, data: Any) -> _Records:
        return _Records(frames.items(data))

    def _run(
        self, batch: _Records, labels: Labels, scored: bool
    ) -> tuple[Floats, Iterator[NetLesson]]:
        """Only scoring shows that evidence is impossible, so a batch may have to be undone."""
        counts, ys = self._counts, list(map(labels.classes.get, labels.given))
        records, made = list(map(self._features, batch.xs)), dict[int, NetLesson]()
        steps = loop.steps_of(labels, dict.fromkeys(labels.classes, 0), loop.FRESH)
        labelled = list(loop.labelled(steps))
        for i in labelled:
            if not records[i] and self._is_stray(batch.xs[i]):
                made[i], ys[i], steps[i, loop.CLASS] = _no_lesson(ys[i]), None, loop.UNLABELLED
        classes = self._classes_after(ys)
        states = {y: counts.value(self.target, y) for y in labels.classes.values()}
        for x, y in zip(records, ys, strict=True):
            x |= {} if y is None else {self.target: states[y]}
        counts.check_room(x for x in records if self.target in x)
        out = np.zeros((len(ys) if scored else 0, len(classes)))
        before = copy.deepcopy(counts) if any(y is not None for y in ys[:-1]) else counts
        try:
            made |= net_loop.drive(counts, self.target, records, ys, steps, out, classes)
        except InputError:
            vars(counts).update(vars(before))
            raise

        edits = counts.edits

        def lesson_at(i: int) -> NetLesson:
            _, w, stamp = steps[i].tolist()
            return made.get(i) or NetLesson(records[i], ys[i], w, int(stamp), {}, b"", 0, edits)

        return out, map(lesson_at, labelled)

    def _classes_after(self, labels: list[Any]) -> list[Any]:
        """What `classes` will be once these labels are learned, unless they are too many."""
        classes = self.classes
        if self._counts.nodes[self.target].states is not None:
            return classes
        after = sorted(dict.fromkeys([*classes, *labels]).keys() - {None}, key=checks.order)
        if len(after) > max(MAX_STATES, len(classes)):
            raise InputError(f"there are more than {MAX_STATES} classes: is the label an id?")
        return after

    def _is_sound(self, lesson: NetLesson) -> bool:
        return self._counts.is_sound(lesson)

    def _get_params(self) -> dict[str, Any]:
        """With the prior alone, so that a clone has learned nothing."""
        return {"net": self._prior, "target": self.target}

    @property
    def _multiclass(self) -> bool:
        return True

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        """Some features of each of the data sets that River's checks use."""
        flags = ["https", "is_popular", "ip_in_url", "age_of_domain"]
        numbers = ["hue-mean", "value-mean", "exred-mean", "exblue-mean"]
        net = BayesNet([("class", name) for name in flags + numbers], gaussian=numbers)
        yield {"net": net, "target": "class"}


def _no_lesson(y: Any) -> NetLesson:
    """It has no weight, so applying or retracting it changes nothing."""
    return NetLesson({}, y, 0.0, 0, {}, b"")
