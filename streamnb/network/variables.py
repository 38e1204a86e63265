"""A network's variables: reading their values from records, and discovering their states."""

import contextlib
import math
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import filterfalse
from typing import Any

from streamnb.errors import ImpossibleEvidenceError, InputError, TooLargeError
from streamnb.network import inference, nodes
from streamnb.network.inference import Evidence
from streamnb.network.nodes import Node
from streamnb.network.tables import Tables
from streamnb.stats import bins
from streamnb.utils import checks
from streamnb.utils.checks import Fields
from streamnb.utils.kernel import Floats
from streamnb.wording import brief, listing

MAX_STATES = 200  # discovered, for one variable. Further values are taken as missing.

Item = tuple[str, Any]


class Variables:
    def __init__(self, listed: list[Node], seed: int) -> None:
        self.seed = checks.seed(seed)
        self.mentions: Counter[Item] = Counter()  # how many lessons name each discovered state
        self.tables = Tables([], {}, self.seed)
        self.bins = bins.Bins({})
        self.define(listed)

    def define(self, listed: list[Node]) -> None:
        self.nodes = nodes.checked(listed)
        self.tables = self.tables.changed({}, listed)
        fitted = self.bins.fitted
        self.bins = bins.Bins({n.name: n.bins for n in listed if n.bins is not None})
        self.bins.fitted |= fitted
        self._open = {n.name for n in listed if n.states is None and not n.gaussian}
        self._plain = {
            (n.name, state): state for n in listed if n.bins is None for state in n.states or []
        }

    def read(self, record: Mapping[str, Any]) -> Fields:
        """The record's values of the network's variables, checked and spelled as the states are."""
        if not isinstance(record, Mapping):
            raise InputError(f"a record must be a dict of values by variable, got {brief(record)}")
        features = {}
        for item in record.items():
            try:
                features[item[0]] = self._plain[item]
            except (KeyError, TypeError):
                if item[0] in self.nodes and (value := self.value(*item)) is not None:
                    features[item[0]] = value
        return features

    def check_names(self, record: Mapping[str, Any], label: str | None = None) -> None:
        """Refuse a record that has fields and names no variable, leaving its `label` aside."""
        for name in record:
            if name in self.nodes and name != label:
                return
        if names := [name for name in record if name != label]:
            known = listing((brief(name) for name in self.nodes if name != label), 10)
            raise InputError(
                f"none of the record's fields is a variable: it has {listing(map(brief, names), 5)}"
                f", and the network has {known}; give a variable that is missing as None"
            )

    def value(self, name: str, given: object) -> Any:
        if type(given) is str and name in self._open and (name, given) in self.tables.codes:
            return given
        node, value = self.nodes[name], checks.scalar(given, f"the value of {brief(name)}")
        numeric = node.gaussian or node.bins is not None
        if value is None or (checks.is_number(value) if numeric else node.states is None):
            return value
        states, key = self.tables.states[name], checks.loosely(value)
        labels = nodes.labels(node, states)
        found = [s for s, label in zip(states, labels, strict=True) if checks.loosely(label) == key]
        if len(found) == 1:
            return found[0]
        wanted = "a number" if numeric else f"one of {listing(labels)}"
        raise InputError(f"{brief(name)} must be {wanted}, got {brief(value)}")

    def evidence(self, features: Fields, tables: Tables) -> Evidence:
        """A state that the tables lack gives no evidence."""
        if not (self.bins.fitted or tables.shape.gaussian):
            return inference.evidence(tables, filter(None, map(tables.codes.get, features.items())))
        coded = (
            (tables.index[name], value)
            if self.nodes[name].gaussian
            else tables.codes.get((name, value))
            for name, value in self.bins.binned(features).items()
        )
        return inference.evidence(tables, filter(None, coded))

    def coded(self, features: Fields, tables: Tables) -> Floats:
        return self.evidence(features, tables).values

    def check_measures(self, features: Fields, refuse: bool = True) -> None:
        """Refuse, or warn of, a number with no state in a variable that measurements filled."""
        for name in self._open.intersection(features):
            states, value = self.tables.states[name], features[name]
            if len(states) < MAX_STATES or (name, value) in self.tables.codes:
                continue
            numbers = self.nodes[name].bins is None and all(map(checks.is_number, [value, *states]))
            if numbers and any(state % 1 for state in states):
                problem = (
                    f"{brief(name)} has taken {MAX_STATES} numbers as its states, and other numbers"
                    f" say nothing: build the network with bins={{{name!r}: 5}} or"
                    f" gaussian=[{name!r}]"
                )
                if refuse:
                    raise InputError(problem)
                warnings.warn(problem, stacklevel=1)

    def labels(self, name: str) -> list[Any]:
        return nodes.labels(self.nodes[name], self.tables.states[name])

    def impossible(self, given: Evidence) -> ImpossibleEvidenceError:
        values = [
            f"{name}={labels[int(value)] if (labels := self.labels(name)) else value}"
            for name, value in zip(self.nodes, given.values.tolist(), strict=True)
            if not math.isnan(value)
        ]
        shown = listing(values, 20)
        return ImpossibleEvidenceError(f"the evidence is impossible in this network: {shown}")

    def tables_for(self, records: Iterable[Fields]) -> Tables:
        """The tables as they would be with these records' new states. Changes nothing."""
        return self._with_states(self._items(records))

    def check_room(self, records: Iterable[Fields]) -> None:
        """Refuse records whose new states would make the tables too large."""
        if grown := self._grown(self._items(records)):
            states = self.tables.states | grown
            nodes.check_size(self.tables.nodes, {name: len(each) for name, each in states.items()})

    def _items(self, records: Iterable[Fields]) -> Iterable[Item]:
        return (i for x in records for i in self.bins.binned(x).items()) if self._open else ()

    def _with_states(self, items: Iterable[Item]) -> Tables:
        return self.tables.changed(grown) if (grown := self._grown(items)) else self.tables

    def _grown(self, items: Iterable[Item]) -> dict[str, list[Any]]:
        """All the states of each variable to which these items bring a new one."""
        tables, grown = self.tables, dict[str, list[Any]]()
        for name, state in filterfalse(tables.codes.__contains__, items):
            if name in self._open and state is not None:
                states = grown.get(name, tables.states[name])
                if state not in states and len(states) < MAX_STATES:
                    grown[name] = [*states, state]
        return {name: sorted(states, key=checks.order) for name, states in grown.items()}

    def _state(self, item: Item, admit: bool) -> Item:
        if admit:
            self.bins.admit(dict([item]))
        return next(iter(self.bins.binned(dict([item])).items()))

    def _uncoded(self, name: str, value: Any) -> tuple[int, Any]:
        """A variable that has no state yet is counted as if it had one, until it gets one."""
        if self.nodes[name].gaussian:
            return self.tables.index[name], value
        stateless = value is None and not self.tables.states[name]
        return self.tables.index[name], 0 if stateless else -1

    def _discover(self, items: list[Item]) -> None:
        """Another worker's lesson is never refused: states that do not fit are left out."""
        with contextlib.suppress(TooLargeError):
            self.tables = self._with_states(items)

    def _drop_unmentioned(self) -> None:
        if any(n <= 0 for n in self.mentions.values()):
            self.mentions = +self.mentions
            self.tables = self.tables.changed(self._mentioned(self.mentions))

    def _mentioned(self, mentions: Iterable[Item]) -> dict[str, list[Any]]:
        states: dict[str, list[Any]] = {name: [] for name in self._open}
        for name, state in mentions:
            states[name].append(state)
        return {name: sorted(listed, key=checks.order) for name, listed in states.items()}
