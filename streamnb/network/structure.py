"""A whole network, learned from records when no structure is known."""

import math
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from streamnb.errors import InputError
from streamnb.network import batches, graph, imputing, nodes, scores, search, window
from streamnb.network.net import BayesNet
from streamnb.network.scores import Codes
from streamnb.network.search import Graph
from streamnb.network.variables import MAX_STATES
from streamnb.utils import checks
from streamnb.utils.checks import Fields
from streamnb.utils.kernel import Ints
from streamnb.utils.locking import Guarded, locked
from streamnb.wording import brief

MAX_VARIABLES = 200

_FIRST_SEARCH = 16
_EM_ROUNDS, _SWEEPS = 3, 4
UPSETS = 4  # for each variable
_BUDGET = 1.5e8  # of work on upsets, in a search that `learn_one` sets off: about 0.2 s

Edges = Iterable[tuple[str, str]]


class StructureLearner(Guarded):
    """Learns a network's graph and its tables from a stream. `net` is the current `BayesNet`.

    The network learns every record at once. The graph is searched afresh, from the current one,
    each time that the records double, and then once a `window`. Missing values are handled by
    structural EM: they are drawn given the graph, and the graph is searched given them, in turns.

    Parameters
    ----------
    edges
        An expert's graph, to which the search adds. Its edges stay, unless `revise` is set or
        they are forbidden, against the order, or the reverse of a required edge.
    order
        A list of variables in an order that edges must follow. Those that it leaves out are free.
    required, forbidden
        The edges that the graph must have, and those that it must not. Each is (parent, child).
    score
        What the search maximises, which is `"bdeu"` or `"bic"`.
    ess
        BDeu's equivalent sample size. A larger one gives more edges.
    max_parents
        The most parents that the search gives a variable.
    bins
        About how many bins a numeric variable gets, if it has over twice that many values.
    window
        How many of the latest records are kept for the search, which bounds the memory. A table
        whose parents change is counted again from those.
    half_life, seed
        They mean what they do for `BayesNet`. The seed also fixes the search.
    revise
        Whether the search may also remove and reverse the expert's `edges`.

    Examples
    --------
    >>> learner = StructureLearner(order=["rain", "wet", "die"])
    >>> for i in range(64):
    ...     learner.learn_one({"rain": i % 2 == 0, "wet": i % 2 == 0, "die": "abc"[i % 3]})
    >>> learner.net.edges
    [('rain', 'wet')]
    """

    _wraps = "net"

    def __init__(
        self,
        edges: Edges = (),
        order: Sequence[str] = (),
        required: Edges = (),
        forbidden: Edges = (),
        score: str = "bdeu",
        ess: float = 1.0,
        max_parents: int = 4,
        bins: int = 5,
        window: int = 20_000,
        half_life: float | None = None,
        seed: int = 0,
        *,
        revise: bool = False,
    ) -> None:
        if not isinstance(revise, bool):
            raise InputError(f"revise must be true or false, got {brief(revise)}")
        if score not in ("bdeu", "bic"):
            raise InputError(f"score must be 'bdeu' or 'bic', got {brief(score)}")
        self._ess = checks.number("ess", ess, 1e-6, 1e9) if score == "bdeu" else 0.0
        self._max_parents = checks.whole("max_parents", max_parents, 0, 10)
        self._bins = checks.whole("bins", bins, 2, MAX_STATES // 2)
        self._rank = {name: i for i, name in enumerate(order)}
        self._required, self._forbidden = _edges(required), _edges(forbidden)
        if barred := [" → ".join(edge) for edge in self._required if not self._allows(*edge)]:
            raise InputError(f"{barred[0]} is required, but forbidden or against the order")
        start = [edge for edge in _edges(edges) if self._allows(*edge)]
        start = self._required + [edge for edge in start if edge[::-1] not in self._required]
        self._required = self._required if revise else start
        self.net = BayesNet(start, half_life=half_life, seed=seed)
        self._set_lock()
        self.window = checks.whole("window", window, _FIRST_SEARCH)
        self._records: deque[Fields] = deque(maxlen=self.window)
        self._seen, self._next_search = 0, _FIRST_SEARCH
        self._random = np.random.default_rng(seed)

    @locked
    def learn_one(self, record: Mapping[str, Any]) -> None:
        """Learn a record. A search that falls due is cut short if it would take long.

        Parameters
        ----------
        record
            A dict of values by variable. A name that is new becomes a variable.
        """
        x = window.checked(record)
        self._admit([x])
        self.net.learn_one(x)
        self._records.append(x)
        self._seen += 1
        if self._seen >= self._next_search:
            self._search(_BUDGET)

    @locked
    def learn_many(self, frame: Any) -> None:
        """Learn many records. If any is bad, none is learned.

        If a search falls due among them, there is a full one for each `window` of them, counted
        back from the last.

        Parameters
        ----------
        frame
            A pandas, polars or Arrow frame with a column for each variable, or a list of dicts.
        """
        records = window.checked_many(frame)
        self._admit(records)
        is_due, size = self._seen + len(records) >= self._next_search, self.window
        for end in reversed(range(len(records), 0, -size)):
            part = records[max(end - size, 0) : end]
            if is_due and self._seen + len(part) <= size:
                self._search_with(part)
                continue
            self.net.learn_many(part)
            self._records += part
            self._seen += len(part)
            if is_due:
                self._search(math.inf)

    @locked
    def search(self) -> None:
        """Search for the graph now and in full, as at the end of a file."""
        self._search(math.inf)

    def _admit(self, records: list[Fields]) -> None:
        """Check that the network can take these records, and give it their new variables."""
        counts = self.net.counts
        new = [name for name in dict.fromkeys(chain(*records)) if name not in counts.nodes]
        if len(counts.nodes) + len(new) > MAX_VARIABLES or not all(map(_is_name, new)):
            raise InputError(f"a network takes at most {MAX_VARIABLES} variables, named by text")
        for name in counts.bins.named:
            for value in {x.get(name) for x in records}:
                counts.value(name, value)
        if new:
            counts.define([*counts.nodes.values(), *map(nodes.node, new)])

    def _search_with(self, records: list[Fields]) -> None:
        """While the window holds every record, the search's new network counts them all."""
        before = self._records.copy(), self._seen, self._next_search
        self._records += records
        self._seen += len(records)
        try:
            self._search(math.inf)
        except InputError:
            self._records, self._seen, self._next_search = before
            raise

    def _search(self, budget: float) -> None:
        self._next_search = self._seen + max(min(self._seen, len(self._records)), _FIRST_SEARCH)
        names = self.net.variables
        if not (self._records and names):
            return
        columns = [window.column(self._records, name, self._bins) for name in names]
        data: Codes = np.array([c.codes * (not c.is_id) for c in columns], np.int16)
        widths = np.array([1 if c.is_id else max(len(c.states), 1) for c in columns])
        found = self._structural_em(names, data, widths, budget)
        for column, filled in zip(columns, data, strict=True):
            if column.states and not column.is_id:
                column.codes[:] = filled
        edges = [(names[parent], names[child]) for child, parent in np.argwhere(found)]
        self._rebuild(edges, dict(zip(names, columns, strict=True)))

    def _allows(self, parent: str, child: str) -> bool:
        against = self._rank.get(parent, -1) > self._rank.get(child, len(self._rank))
        return parent != child and not against and (parent, child) not in self._forbidden

    def _structural_em(self, names: list[str], data: Codes, widths: Ints, budget: float) -> Graph:
        """The best graph found. `data` is left with its missing values filled in."""

        def matrix(edges: Edges) -> Graph:
            listed = set(edges)
            return np.array([[(parent, child) in listed for parent in names] for child in names])

        varies = widths > 1
        required = matrix(self._required)
        allowed = np.array([[self._allows(p, c) for p in names] for c in names]) & varies
        allowed &= varies[:, None]
        best, missing = matrix(self.net.edges) & allowed | required, data < 0
        data[missing] = 0
        if missing.any():
            imputing.impute(data, missing, widths, np.zeros_like(best), self._random)
        rules = search.Rules(allowed, required, self._max_parents)
        rounds = _EM_ROUNDS if missing[varies].any() else 1
        for _ in range(rounds):
            for _ in range(_SWEEPS if rounds > 1 else 0):
                imputing.impute(data, missing, widths, best, self._random)
            sample, upsets = scores.sample(data, widths, self._ess), UPSETS * len(names) // rounds
            best = search.best(sample, rules, best, upsets, self._random, budget / rounds)
        found: Graph = best
        return found

    def _rebuild(self, edges: Edges, columns: dict[str, window.Column]) -> None:
        """Count the window into a new network. Tables that did not change keep all their counts."""
        old, parents = self.net, graph.from_edges(edges)
        listed = [nodes.node(n, parents.get(n, ()), cuts=c.cuts) for n, c in columns.items()]
        net = BayesNet.from_nodes(listed, old.half_life, old.seed)
        net.share_lock(self)
        net.counts.discover({name: state} for name, c in columns.items() for state in c.states)
        raw = {name: (c.states, c.codes) for name, c in columns.items()}
        batches.learn(net.counts, len(self._records), raw)
        if self._seen > len(self._records):
            net.counts.inherit(old.counts)
        self.net = net


def _edges(edges: Edges) -> list[tuple[str, str]]:
    return [(p, child) for child, parents in graph.from_edges(edges).items() for p in parents]


def _is_name(name: object) -> bool:
    return isinstance(name, str) and bool(name)
