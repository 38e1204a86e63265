"""The Bayesian network."""

import copy
import itertools
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import msgspec
import numpy as np

from streamnb.base import Learner
from streamnb.errors import ImpossibleEvidenceError, InputError, TooLargeError
from streamnb.network import graph, inference, nodes, queries, sampling
from streamnb.network.learning import NetCounts, NetLesson
from streamnb.network.nodes import Node
from streamnb.persistence import modelfile
from streamnb.utils import checks
from streamnb.utils.locking import locked
from streamnb.wording import brief

Record = Mapping[str, Any]
Names = str | Iterable[str]
Ess = float | Mapping[str, float]


class BayesNet(Learner[NetLesson]):
    """A network whose tables are Dirichlet counts: each record's posterior is the next one's prior.

    Records may lack variables, and a variable may never be seen: both are learned by online EM.

    Parameters
    ----------
    edges
        Pairs of parent and child. A variable's parents keep this order.
    states
        By variable: its states, or their number. Those of other variables are discovered.
    cpts
        An expert's tables, by variable: `{parents' states: row}`, where a row is a dict by state or
        a list. A variable with no parents has just the row.
    ess
        The virtual records behind each row of the prior: one number, or a dict by variable.
    bins
        By numeric variable: about how many bins to learn, or the cut points.
    gaussian
        Numeric leaves that are normal given their parents.
    half_life
        After this many more lessons, a lesson counts half. The prior never fades.
    seed
        Breaks the symmetry between a hidden variable's states.

    Examples
    --------
    >>> net = BayesNet(
    ...     [("wins", "hosts")],
    ...     states={"wins": [True, False], "hosts": [True, False]},
    ...     cpts={"wins": [0.35, 0.65], "hosts": {True: [0.75, 0.25], False: [0.3, 0.7]}},
    ...     ess=10,
    ... )
    >>> round(net.query("wins", {"hosts": True})[True], 4)
    0.5738
    >>> net.learn_one({"wins": True, "hosts": True})
    >>> round(net.query("wins", {"hosts": True})[True], 4)
    0.6407
    """

    kind = "net"
    fixed = Learner.fixed | {"nodes"}
    lesson_type = NetLesson
    _counts: NetCounts

    def __init__(
        self,
        edges: Iterable[tuple[str, str]],
        states: Mapping[str, int | Sequence[Any]] | None = None,
        cpts: Mapping[str, Any] | None = None,
        ess: Ess = 1.0,
        *,
        bins: Mapping[str, int | Sequence[float]] | None = None,
        gaussian: Names = (),
        half_life: float | None = None,
        seed: int = 0,
    ) -> None:
        parents = graph.from_edges(edges)
        states, cpts = _by_variable("states", states), _by_variable("cpts", cpts)
        bins, gaussian = _by_variable("bins", bins), _listed(gaussian)
        names = dict.fromkeys([*states, *parents, *bins, *gaussian])
        listed = [
            nodes.node(n, parents.get(n, ()), states.get(n), 1, bins.get(n), n in gaussian)
            for n in names
        ]
        nodes.set_tables(by_name := nodes.checked(listed), cpts)
        nodes.set_ess(by_name, ess)
        super().__init__(NetCounts(listed, half_life, seed))

    @classmethod
    def from_nodes(
        cls, listed: Iterable[Node], half_life: float | None = None, seed: int = 0
    ) -> Self:
        net = cls.__new__(cls)
        Learner.__init__(net, NetCounts(listed, half_life, seed))
        return net

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> Self:
        return cls.from_nodes(_nodes_in(settings), settings["half_life"], settings["seed"])

    @property
    @locked
    def recipe(self) -> modelfile.Recipe:
        listed = [msgspec.structs.asdict(node) for node in self._counts.nodes.values()]
        settings = {"nodes": listed, "half_life": self.half_life, "seed": self.seed}
        return modelfile.Recipe(self.kind, settings, self.features_version)

    @property
    @locked
    def settings(self) -> dict[str, Any]:
        """The recipe's, with the prior apart from the nodes: `ess`, and `cpts` as packed tables."""
        settings = copy.deepcopy(self.recipe.settings)
        ess = {each["name"]: each.pop("ess") for each in settings["nodes"]}
        cpts = {each["name"]: each.pop("table") for each in settings["nodes"]}
        distinct = set(ess.values())
        return settings | {"ess": distinct.pop() if len(distinct) == 1 else ess, "cpts": cpts}

    @property
    def defaults(self) -> dict[str, Any]:
        plain = BayesNet([("a", "b")]).settings
        return {name: plain[name] for name in ("half_life", "seed", "ess")}

    def emptied(self, changes: Mapping[str, Any]) -> Self:
        """A variable that `cpts` leaves out keeps its table, and `None` takes one away."""
        settings = self.settings
        cpts = settings["cpts"] | _by_variable("cpts", changes.get("cpts"))
        settings |= changes
        try:
            by_name = nodes.checked(_nodes_in(settings))
        except msgspec.ValidationError as error:
            raise InputError(f"nodes must be those of a network: {error}") from None
        for name, table in cpts.items():
            nodes.named(by_name, name).table = table if isinstance(table, bytes) else None
        nodes.set_tables(
            by_name, {n: t for n, t in cpts.items() if not isinstance(t, bytes | None)}
        )
        nodes.set_ess(by_name, settings["ess"])
        return self.from_nodes(by_name.values(), settings["half_life"], settings["seed"])

    @property
    def seed(self) -> int:
        return self._counts.seed

    @property
    def counts(self) -> NetCounts:
        return self._counts

    @locked
    def learn_one(self, record: Record, w: float = 1.0) -> None:
        """Learn whichever of the network's variables the record has. Other fields are ignored.

        Raises `InputError` if it has only other fields.
        """
        self._counts.apply(self._counts.lesson(record, w))

    @locked
    def lesson(self, record: Record, w: float = 1.0) -> NetLesson:
        """What this record would add to the counts. Changes nothing."""
        return self._counts.lesson(record, w)

    @classmethod
    def read(
        cls, path: str | os.PathLike[str], ess: Ess = 1.0, half_life: float | None = None
    ) -> Self:
        """A network from a BIF or XMLBIF file, whose tables become the prior."""
        from streamnb.network import formats

        nodes.set_ess(by_name := formats.read(path), ess)
        return cls.from_nodes(by_name.values(), half_life)

    @locked
    def write(self, path: str | os.PathLike[str]) -> None:
        """Write today's probabilities as BIF, or as XMLBIF by the suffix. `save` keeps counts."""
        from streamnb.network import formats

        formats.write(path, self._counts.tables, self._counts.clock.fade)

    @locked
    def draw(self, path: str | os.PathLike[str], evidence: Record | None = None) -> None:
        """Draw the graph, with each variable's marginal, to an SVG or PNG file."""
        from streamnb.network import drawing

        def marginal(name: str) -> dict[Any, float]:
            try:
                return self.query(name, evidence)
            except TooLargeError:
                return self.estimate(name, evidence, n=20_000)

        observed = [name for name, value in (evidence or {}).items() if value is not None]
        drawing.draw(path, self.parents, marginal, self.states, observed)

    @locked
    def add_node(
        self,
        name: str,
        parents: Names = (),
        states: int | Sequence[Any] | None = None,
        cpt: Any = None,
        ess: float = 1.0,
        *,
        bins: int | Sequence[float] | None = None,
        gaussian: bool = False,
    ) -> None:
        """Add a variable below existing ones. Every other table keeps its counts."""
        added = nodes.node(name, _listed(parents), states, ess, bins, gaussian)
        listed = [*map(msgspec.structs.replace, self._counts.nodes.values()), added]
        nodes.set_tables(nodes.checked(listed), {} if cpt is None else {name: cpt})
        self._counts.define(listed)

    @property
    @locked
    def variables(self) -> list[str]:
        return list(self._counts.nodes)

    @property
    @locked
    def edges(self) -> list[tuple[str, str]]:
        return [(parent, name) for name, parents in self.parents.items() for parent in parents]

    @property
    @locked
    def parents(self) -> dict[str, list[str]]:
        return {name: node.parents.copy() for name, node in self._counts.nodes.items()}

    @property
    @locked
    def states(self) -> dict[str, list[Any]]:
        """Those of each variable that is not Gaussian."""
        counts = self._counts
        return {name: counts.labels(name) for name, n in counts.nodes.items() if not n.gaussian}

    @locked
    def named(self, names: Names) -> list[str]:
        """The names as a list. Raises `InputError` for one that is no variable."""
        return [nodes.named(self._counts.nodes, name).name for name in _listed(names)]

    @locked
    def has_value(self, variable: str, value: Any) -> bool:
        """False for a value that was never learned: as evidence, that one is skipped."""
        return bool(queries.given(self._counts, {variable: value}).observed)

    @locked
    def markov_blanket(self, variable: str) -> set[str]:
        return graph.markov_blanket(self.parents, self.named(variable)[0])

    @locked
    def d_separated(self, a: Names, b: Names, given: Names = ()) -> bool:
        """Whether the graph makes a and b independent once `given` is observed."""
        return graph.d_separated(self.parents, *(set(self.named(n or ())) for n in (a, b, given)))

    @locked
    def cpt(self, variable: str, parents: Any = None) -> dict[Any, float]:
        """A row of a table, by its parents' values: a dict, or a tuple in their order.

        A Gaussian's row is its `mean` and `sd`.
        """
        return queries.cpt(self._counts, variable, queries.row(self._counts, variable, parents))

    @locked
    def interval(
        self, variable: str, parents: Any = None, level: float = 0.95
    ) -> dict[Any, tuple[float, float]]:
        """The equal-tailed credible interval of each entry in a row, from its Beta marginal."""
        row = queries.row(self._counts, self._discrete(variable)[0], parents)
        return queries.intervals(self._counts, variable, row, checks.number("level", level, 0, 1))

    @locked
    def query(self, variables: Names, evidence: Record | None = None) -> dict[Any, float]:
        """The exact posterior of a variable by state, or of a list of them by tuple of states.

        A Gaussian's is its `mean` and `sd`. Raises `ImpossibleEvidenceError`, or `TooLargeError`
        before anything is allocated.
        """
        given = queries.given(self._counts, evidence)
        if isinstance(variables, str):
            if nodes.named(self._counts.nodes, variables).gaussian:
                return queries.mixture(self._counts, variables, given)
            p = self._counts.joint([variables], given)
            return dict(zip(self._counts.labels(variables), p.tolist(), strict=False))
        names = self._discrete(variables)
        p = self._counts.joint(names, given)
        return dict(
            zip(itertools.product(*map(self._counts.labels, names)), p.tolist(), strict=False)
        )

    @locked
    def estimate(
        self, variables: Names, evidence: Record | None = None, n: int = 100_000, seed: int = 0
    ) -> dict[Any, float]:
        """`query` by likelihood weighting, from n draws. It leaves out what was never drawn."""
        tables, names, given = (
            self._counts.tables,
            self._discrete(variables),
            queries.given(self._counts, evidence),
        )
        shares = sampling.likelihood_weighting(
            tables, self._counts.clock.fade, map(tables.index.__getitem__, names), given,
            checks.whole("n", n, 1, 10**9), checks.seed(seed),
        )  # fmt: skip
        if not shares:
            raise ImpossibleEvidenceError(f"none of {n:,} draws could have given the evidence")
        labels = [self._counts.labels(name) or [None] for name in names]
        named = {tuple(map(list.__getitem__, labels, key)): p for key, p in shares.items()}
        return {key[0]: p for key, p in named.items()} if isinstance(variables, str) else named

    @locked
    def most_probable(self, evidence: Record | None = None) -> dict[str, Any]:
        """The likeliest states, taken together, of all discrete variables not in the evidence."""
        given = queries.given(self._counts, evidence)
        best = inference.most_probable(self._counts.tables, self._counts.clock.fade, given)
        if best is None:
            raise self._counts.impossible(given)
        names = self.variables
        return {
            names[i]: labels[s]
            for i, s in best.items()
            if (labels := self._counts.labels(names[i]))
        }

    @locked
    def log_prob(self, record: Record) -> float:
        """The natural log of the probability that the next record has these values."""
        tables = self._counts.tables_for([features := self._counts.read(record)])
        self._counts.check_names(record)
        return inference.log_probability(
            tables, self._counts.clock.fade, self._counts.evidence(features, tables)
        )

    @locked
    def sample(self, n: int, seed: int | None = None) -> list[dict[str, Any]]:
        """Draw n records."""
        n, random = checks.whole("n", n, 0), np.random.default_rng(seed and checks.seed(seed))
        return queries.sample(self._counts, n, random)

    @locked
    def contents(self) -> dict[str, Any]:
        """Each variable's number of states, and the edges."""
        widths = {name: len(states) for name, states in self.states.items()}
        variables = {name: widths.get(name, "Gaussian") for name in self._counts.nodes}
        return {"Variables": variables, "Edges": self.edges}

    @locked
    def __repr__(self) -> str:
        return f"BayesNet({len(self._counts.nodes)} variables, {len(self.edges)} edges)"

    def _is_sound(self, lesson: NetLesson) -> bool:
        return self._counts.is_sound(lesson)

    def _discrete(self, names: Names) -> list[str]:
        listed = self.named(names)
        if len(set(listed)) < len(listed) or any(
            self._counts.nodes[name].gaussian for name in listed
        ):
            raise InputError(f"expected distinct variables that have states, got {brief(listed)}")
        return listed


def _nodes_in(settings: Mapping[str, Any]) -> list[Node]:
    listed = msgspec.convert(settings["nodes"], list[Node], builtin_types=[bytes])
    for n in listed:  # a file may come from anywhere
        states = n.states if n.bins is None else None
        if nodes.node(n.name, n.parents, states, n.ess, n.bins, n.gaussian).states != n.states:
            raise InputError(f"the states of {brief(n.name)} do not match its bins")
    return listed


def _by_variable(name: str, given: Mapping[str, Any] | None) -> dict[str, Any]:
    if not isinstance(given, Mapping | None):
        raise InputError(f"{name} must be a dict by variable, got {brief(given)}")
    return dict(given or {})


def _listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
