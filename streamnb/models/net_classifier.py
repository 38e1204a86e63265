"""A network as a River classifier."""

import copy
from collections.abc import Iterator
from typing import Any, Self

import msgspec
import numpy as np

from streamnb.errors import InputError
from streamnb.models.classifier import Model, label_named
from streamnb.models.explanation import Explanation
from streamnb.models.tabular import term_name
from streamnb.network import inference, nodes
from streamnb.network.learning import NetLesson
from streamnb.network.net import BayesNet
from streamnb.network.variables import MAX_STATES
from streamnb.persistence import modelfile
from streamnb.utils import checks
from streamnb.utils.checks import Fields
from streamnb.utils.kernel import Floats
from streamnb.utils.locking import locked
from streamnb.wording import brief


class BayesNetClassifier(Model[NetLesson]):
    """Predicts one variable of a network from whichever others a record has, and learns from it.

    If the target's states are declared, it predicts from the prior before any lesson.

    Parameters
    ----------
    net
        The network to start from. It is copied: the one that learns is the attribute `net`.
    target
        The variable that is the label.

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
    lesson_type = NetLesson
    _wraps = "net"

    def __init__(self, net: BayesNet, target: str) -> None:
        if not isinstance(net, BayesNet):
            raise InputError(f"net must be a BayesNet, got {brief(net)}")
        self.net = net = copy.deepcopy(net)
        self._set_lock()
        self.target = net._discrete([target])[0]
        if isinstance(net._nodes[target].bins, int):
            raise InputError(f"the target {brief(target)} needs given cut points, not learned bins")
        self.label_field = target
        self._prior = BayesNet.from_settings(net.recipe.settings)
        self.half_life, self._clock = net.half_life, net._clock

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> Self:
        return cls(BayesNet.from_settings(settings), settings["target"])

    @property
    def recipe(self) -> modelfile.Recipe:
        settings = self.net.recipe.settings | {"target": self.target}
        return modelfile.Recipe(self.kind, settings, self.features_version)

    @property
    @locked
    def classes(self) -> list[Any]:
        return self.net._labels(self.target)

    @property
    @locked
    def class_counts(self) -> dict[Any, float]:
        table = self.net._tables.of(self.target)
        counts = table.reshape(-1, table.shape[-1]).sum(axis=0) * self._clock.fade
        return {y: n for y, n in zip(self.classes, counts.tolist(), strict=False) if n}

    @property
    def n_lessons(self) -> int:
        return self.net.n_lessons

    @property
    @locked
    def can_predict(self) -> bool:
        return bool(self.net._tables.states[self.target])

    @property
    @locked
    def fill(self) -> float:
        return len(self.net._tables.counts) / nodes.MAX_ENTRIES

    @property
    @locked
    def largest_lesson(self) -> int:
        return super().largest_lesson + 8 * len(self.net._tables.counts)

    @property
    def variables(self) -> set[str]:
        return set(self.net.variables) - {self.target}

    @property
    @locked
    def features(self) -> dict[Any, list[Any] | None]:
        found: dict[Any, list[Any] | None] = {}
        for name in self.variables:
            node, states = self.net._nodes[name], self.net._tables.states[name]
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
    def contents(self) -> dict[str, Any]:
        return {"Target": self.target} | self.net.contents()

    def warm_up(self) -> None:
        scratch = BayesNet([("a", "b")], {"a": 2, "b": 2})
        scratch.learn_one({"b": 0})
        scratch.query("a")

    @locked
    def as_class(self, y: object) -> Any:
        value = self.net._value(self.target, y)
        if value is None:
            raise InputError(f"a label must be a state of {brief(self.target)}, got {brief(y)}")
        if self.net._nodes[self.target].bins is None:
            return value
        return self.classes[self.net._bins.index(self.target, value)]

    @locked
    def read_label(self, label: object) -> Any:
        discovered = self.net._nodes[self.target].states is None
        return self.as_class(label_named(label, self.classes) if discovered else label)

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
            terms.append(("(prior)" if name is None else term_name(name, x[name]), after - before))
            before = after
        return Explanation.of(self.class_names, self._proba(features), terms)

    def _features(self, x: Any) -> Fields:
        features = self.net._read(x)
        features.pop(self.target, None)
        return features

    def _lesson(self, features: Fields, y: Any, w: float) -> NetLesson:
        return msgspec.structs.replace(self.net._lesson(features | {self.target: y}, w), label=y)

    def _proba(self, features: Fields) -> Floats:
        return self.net._joint([self.target], self.net._evidence(features, self.net._tables))

    def _log_joint(self, features: Fields) -> Floats:
        tables = self.net._tables
        records = (features | {self.target: state} for state in tables.states[self.target])
        given = (self.net._evidence(record, tables) for record in records)
        return np.array([inference.log_probability(tables, self._clock.fade, e) for e in given])

    def _predict_learn(
        self, xs: list[Any], ys: list[Any], reporters: list[Any] | None
    ) -> tuple[Floats, Iterator[NetLesson]]:
        """Only scoring shows that evidence is impossible, so a batch may have to be undone."""
        before = copy.deepcopy(self.net) if any(y is not None for y in ys[:-1]) else self.net
        try:
            return super()._predict_learn(xs, ys, reporters)
        except InputError:
            vars(self.net).update(vars(before))
            self._clock = self.net._clock
            raise

    def _classes_after(self, labels: list[Any]) -> list[Any]:
        if self.net._nodes[self.target].states is not None:
            return self.classes
        return sorted(dict.fromkeys(self.classes + labels), key=checks.order)

    def _check_room(self, records: list[Fields], labels: list[Any]) -> None:
        if len(self._classes_after(labels)) > max(MAX_STATES, len(self.classes)):
            raise InputError(f"there are more than {MAX_STATES} classes: is the label an id?")
        if len(records) > 1:
            self.net._tables_for([*records, *({self.target: y} for y in labels)])

    def _is_sound(self, lesson: NetLesson) -> bool:
        return self.net._is_sound(lesson)

    def _add(self, lesson: NetLesson, w: float) -> None:
        self.net._add(lesson, w)

    def _subtract(self, lesson: NetLesson, w: float) -> None:
        self.net._subtract(lesson, w)

    def _rescale(self, factor: float) -> None:
        self.net._rescale(factor)

    def _merge(self, other: Self, base: Self | None) -> None:
        self.net._merge(other.net, base.net if base else None)

    def _dump_counts(self) -> msgspec.Struct:
        return self.net._dump_counts()

    def _load_counts(self, data: bytes) -> None:
        self.net._clock = self._clock
        self.net._load_counts(data)

    def _get_params(self) -> dict[str, Any]:
        """With the prior alone, so that a clone has learned nothing."""
        return {"net": self._prior, "target": self.target}

    @property
    def _multiclass(self) -> bool:
        return True

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        yield {"net": BayesNet([("class", "https"), ("class", "is_popular")]), "target": "class"}
