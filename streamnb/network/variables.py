"""A network's variables: reading their values from records, and discovering their states."""

import contextlib
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from streamnb.errors import InputError, TooLargeError
from streamnb.network import inference, nodes
from streamnb.network.inference import Evidence
from streamnb.network.nodes import Node
from streamnb.network.tables import Tables
from streamnb.stats import bins
from streamnb.utils import checks
from streamnb.utils.checks import Fields
from streamnb.wording import brief, listing

MAX_STATES = 200  # discovered, for one variable. Further values are taken as missing.

Item = tuple[str, Any]


class Variables:
    def __init__(self, listed: list[Node], seed: int) -> None:
        self.seed = checks.seed(seed)
        self._mentions: Counter[Item] = Counter()  # how many lessons name each discovered state
        self._tables = Tables([], {}, self.seed)
        self._bins = bins.Bins({})
        self._define(listed)

    def _define(self, listed: list[Node]) -> None:
        self._nodes = nodes.checked(listed)
        self._tables = self._tables.changed({}, listed)
        fitted = self._bins.fitted
        self._bins = bins.Bins({n.name: n.bins for n in listed if n.bins is not None})
        self._bins.fitted |= fitted
        self._open = {n.name for n in listed if n.states is None and not n.gaussian}
        self._plain = {
            (n.name, state): state for n in listed if n.bins is None for state in n.states or []
        }
        self._expert = np.array([n.table is not None for n in listed], bool)

    def _read(self, record: Mapping[str, Any]) -> Fields:
        """The record's values of the network's variables, checked and spelled as the states are."""
        if not isinstance(record, Mapping):
            raise InputError(f"a record must be a dict of values by variable, got {brief(record)}")
        features = {}
        for item in record.items():
            try:
                features[item[0]] = self._plain[item]
            except (KeyError, TypeError):
                if item[0] in self._nodes and (value := self._value(*item)) is not None:
                    features[item[0]] = value
        return features

    def _value(self, name: str, given: object) -> Any:
        node, value = self._nodes[name], checks.scalar(given, f"the value of {brief(name)}")
        numeric = node.gaussian or node.bins is not None
        if value is None or (checks.is_number(value) if numeric else node.states is None):
            return value
        states, key = self._tables.states[name], checks.loosely(value)
        labels = nodes.labels(node, states)
        found = [s for s, label in zip(states, labels, strict=True) if checks.loosely(label) == key]
        if len(found) == 1:
            return found[0]
        wanted = "a number" if numeric else f"one of {listing(labels)}"
        raise InputError(f"{brief(name)} must be {wanted}, got {brief(value)}")

    def _evidence(self, features: Fields, tables: Tables) -> Evidence:
        """A state that the tables lack gives no evidence."""
        coded = (
            (tables.index[name], value)
            if self._nodes[name].gaussian
            else tables.codes.get((name, value))
            for name, value in self._bins.binned(features).items()
        )
        return inference.evidence(tables, filter(None, coded))

    def _tables_for(self, records: Iterable[Fields]) -> Tables:
        """The tables as they would be with these records' new states. Changes nothing."""
        if not self._open:
            return self._tables
        return self._with_states(i for x in records for i in self._bins.binned(x).items())

    def _with_states(self, items: Iterable[Item]) -> Tables:
        tables, grown = self._tables, dict[str, list[Any]]()
        for name, state in items:
            if name in self._open and state is not None and (name, state) not in tables.codes:
                states = grown.get(name, tables.states[name])
                if state not in states and len(states) < MAX_STATES:
                    grown[name] = sorted([*states, state], key=checks.order)
        return tables.changed(grown) if grown else tables

    def _state(self, item: Item, admit: bool) -> Item:
        if admit:
            self._bins.admit(dict([item]))
        return next(iter(self._bins.binned(dict([item])).items()))

    def _uncoded(self, name: str, value: Any) -> tuple[int, Any]:
        """A variable that has no state yet is counted as if it had one, until it gets one."""
        if self._nodes[name].gaussian:
            return self._tables.index[name], value
        stateless = value is None and not self._tables.states[name]
        return self._tables.index[name], 0 if stateless else -1

    def _discover(self, items: list[Item]) -> None:
        """Another worker's lesson is never refused: states that do not fit are left out."""
        with contextlib.suppress(TooLargeError):
            self._tables = self._with_states(items)

    def _drop_unmentioned(self) -> None:
        if any(n <= 0 for n in self._mentions.values()):
            self._mentions = +self._mentions
            self._tables = self._tables.changed(self._mentioned(self._mentions))

    def _mentioned(self, mentions: Iterable[Item]) -> dict[str, list[Any]]:
        states: dict[str, list[Any]] = {name: [] for name in self._open}
        for name, state in mentions:
            states[name].append(state)
        return {name: sorted(listed, key=checks.order) for name, listed in states.items()}
