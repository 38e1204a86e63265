"""The Bayesian network."""

import copy
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Self

import msgspec
import numpy as np

from streamnb.base import Learner
from streamnb.errors import InputError
from streamnb.network import batches, editing, graph, nodes, samples
from streamnb.network.learning import NetCounts
from streamnb.network.lessons import NetLesson
from streamnb.network.nodes import Node
from streamnb.network.questions import Names, Questions, Record, as_list
from streamnb.persistence import modelfile
from streamnb.utils import checks
from streamnb.utils.locking import locked
from streamnb.wording import brief

Ess = float | Mapping[str, float] | None


class BayesNet(Questions, Learner[NetLesson]):
    """A network whose tables are Dirichlet counts: each record's posterior is the next one's prior.

    Records may lack variables, and a variable may never be seen: both are learned by EM.

    Parameters
    ----------
    edges
        Pairs of parent and child. A variable's parents keep this order.
    states
        By variable: its states, or their number. Those of other variables are discovered.
    cpts
        An expert's tables, by variable: `{parents' states: row}`, where a row is a dict by state or
        a list. A variable with no parents has just the row. A table may also be `noisy_or(...)`.
    ess
        The virtual records behind each row of the prior: one number, or a dict by variable, which
        gives 1 to those that it leaves out. By default 10 for an expert's table, and 1 for others.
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
        ess: Ess = None,
        *,
        bins: Mapping[str, int | Sequence[float]] | None = None,
        gaussian: Names = (),
        half_life: float | None = None,
        seed: int = 0,
    ) -> None:
        parents = graph.from_edges(edges)
        states, cpts = _by_variable("states", states), _by_variable("cpts", cpts)
        bins, gaussian = _by_variable("bins", bins), as_list(gaussian)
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
        return settings | {"ess": _in_short(ess), "cpts": cpts}

    @property
    @locked
    def defaults(self) -> dict[str, Any]:
        ess = _in_short(nodes.default_ess(self._counts.nodes.values()))
        return {"half_life": None, "seed": 0, "ess": ess}

    def emptied(self, changes: Mapping[str, Any]) -> Self:
        """A variable that `cpts` leaves out keeps its table, and `None` takes one away.

        An `ess` that is the default stays so, as tables come and go.
        """
        settings = self.settings
        if settings["ess"] == self.defaults["ess"]:
            settings["ess"] = None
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
    def learn_many(self, frame: Any, w: Any = None) -> None:
        """`learn_one` for each row of a pandas, polars or Arrow frame, or each dict of a list.

        `w` is one weight, or one for each. If any record is bad, none is learned.
        """
        batches.learn(self._counts, *batches.read(self._counts, frame), w)

    @locked
    def refit(self) -> None:
        """Run EM to convergence on the records with gaps that are kept, as at the end of a file."""
        self._counts.refit()

    @locked
    def lesson(self, record: Record, w: float = 1.0) -> NetLesson:
        """What this record would add to the counts. Changes nothing."""
        return self._counts.lesson(record, w)

    @classmethod
    def read(
        cls, path: str | os.PathLike[str], ess: Ess = None, half_life: float | None = None
    ) -> Self:
        """A network from a BIF, XMLBIF, Hugin or GeNIe file, whose tables become the prior."""
        from streamnb.network import formats

        nodes.set_ess(by_name := formats.read(path), ess)
        return cls.from_nodes(by_name.values(), half_life)

    @locked
    def write(self, path: str | os.PathLike[str]) -> None:
        """Write today's probabilities as .bif, .xml, .net or .xdsl. `save` keeps counts."""
        from streamnb.network import formats

        formats.write(path, self._counts.tables, self._counts.clock.fade)

    @locked
    def add_node(
        self,
        name: str,
        parents: Names = (),
        states: int | Sequence[Any] | None = None,
        cpt: Any = None,
        ess: float | None = None,
        *,
        bins: int | Sequence[float] | None = None,
        gaussian: bool = False,
    ) -> None:
        """Add a variable below existing ones. Every other table keeps its counts."""
        added = nodes.node(name, as_list(parents), states, 1, bins, gaussian)
        listed = [*map(msgspec.structs.replace, self._counts.nodes.values()), added]
        nodes.set_tables(nodes.checked(listed), {} if cpt is None else {name: cpt})
        nodes.set_ess({name: added}, ess)
        self._counts.define(listed)

    @locked
    def add_edge(self, parent: str, child: str, cpt: Any = None, ess: float | None = None) -> None:
        """Give `child` a further, last parent. Every other table keeps its counts.

        Each of its rows is copied for each state of the parent, and is then worth at most ten times
        its `ess`. If an expert's table `cpt` is given, the child starts from that alone.
        """
        editing.add_edge(self._counts, parent, child, cpt, ess)

    @locked
    def remove_edge(self, parent: str, child: str) -> None:
        """The child's counts are summed over the parent's states, so nothing learned is lost."""
        editing.remove_edge(self._counts, parent, child)

    @locked
    def set_cpt(self, variable: str, cpt: Any, ess: float | None = None) -> None:
        """Give a variable an expert's table as its prior, or with `None` take that away.

        Its counts stay. To outweigh them, give an `ess` that is larger than they are.
        """
        editing.set_cpt(self._counts, variable, cpt, ess)

    @locked
    def sample(
        self, n: int, seed: int | None = None, frame: Literal["pandas", "polars"] | None = None
    ) -> Any:
        """Draw n records: a list of dicts, or the same records as a frame of that library."""
        n, random = checks.whole("n", n, 0), np.random.default_rng(seed and checks.seed(seed))
        return samples.drawn(self._counts, n, random, frame)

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


def _nodes_in(settings: Mapping[str, Any]) -> list[Node]:
    listed = msgspec.convert(settings["nodes"], list[Node], builtin_types=[bytes])
    for n in listed:  # a file may come from anywhere
        states = n.states if n.bins is None else None
        if nodes.node(n.name, n.parents, states, n.ess, n.bins, n.gaussian).states != n.states:
            raise InputError(f"the states of {brief(n.name)} do not match its bins")
    return listed


def _in_short(ess: dict[str, float]) -> Ess:
    distinct = set(ess.values())
    return distinct.pop() if len(distinct) == 1 else ess


def _by_variable(name: str, given: Mapping[str, Any] | None) -> dict[str, Any]:
    if not isinstance(given, Mapping | None):
        raise InputError(f"{name} must be a dict by variable, got {brief(given)}")
    return dict(given or {})
