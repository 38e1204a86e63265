"""The Bayesian network."""

import copy
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Self

import msgspec
import numpy as np

from streamnb.base import Learner
from streamnb.errors import InputError
from streamnb.network import batches, graph, nodes, samples
from streamnb.network.edits import Edits
from streamnb.network.learning import NetCounts
from streamnb.network.lessons import NetLesson
from streamnb.network.nodes import Node
from streamnb.network.questions import Names, Questions, Record, as_list
from streamnb.persistence import modelfile
from streamnb.utils import checks
from streamnb.utils.locking import locked
from streamnb.wording import brief

Ess = float | Mapping[str, float] | None


class BayesNet(Questions, Edits, Learner[NetLesson]):
    """A Bayesian network that learns its tables from records, and answers questions about them.

    Each table holds Dirichlet counts, so the posterior after one record is the prior for the next.
    A record may lack variables, and a variable may never be seen. Both are learned by EM.

    Parameters
    ----------
    edges
        Pairs of a parent's name and its child's. A variable's parents keep this order.
    states
        A dict that gives a variable a list of its states, or their number. The states of any other
        variable are discovered in the records.
    cpts
        A dict that gives a variable an expert's table as its prior. A table is a dict from the
        parents' states to a row, and a row is a list of probabilities or a dict of them by state.
        A variable with no parents has just the row. A table may also be made by `noisy_or`.
    ess
        The equivalent sample size: how many records each row of the prior is worth. It is one
        number, or a dict by variable, which gives 1 to the variables that it leaves out. By default
        it is 10 for an expert's table, and 1 for any other.
    bins
        A dict that gives a numeric variable its cut points, or about how many bins to learn.
    gaussian
        The names of numeric variables that are normal given their parents. They have no children.
    half_life
        The number of further lessons after which a lesson counts half. By default nothing is
        forgotten, and the prior never fades.
    seed
        The seed for the random start that tells a hidden variable's states apart.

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
        """A network from nodes that are already built, as the file readers give them.

        Parameters
        ----------
        listed
            The variables, each with its parents, states and prior.
        half_life, seed
            They mean what they do for `BayesNet`.
        """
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
        """The settings as plain data: `nodes`, `half_life`, `seed`, `ess` and packed `cpts`."""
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
        """A network that has learned nothing, with some settings changed.

        An `ess` that is the default stays the default, as tables come and go.

        Parameters
        ----------
        changes
            New values by setting. A variable that `cpts` leaves out keeps its table, and `None`
            takes its table away.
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
        """The seed that the network was made with."""
        return self._counts.seed

    @property
    def counts(self) -> NetCounts:
        return self._counts

    @locked
    def learn_one(self, record: Record, w: float = 1.0) -> None:
        """Learn whichever of the network's variables a record has.

        Other fields are ignored, but a record that has only other fields raises `InputError`.

        Parameters
        ----------
        record
            A dict of values by variable. A variable that is left out or is `None` is missing.
        w
            How many records it counts for.
        """
        self._counts.apply(self._counts.lesson(record, w))

    @locked
    def learn_many(self, frame: Any, w: Any = None) -> None:
        """Learn many records, with the same counts as `learn_one` gives, and much faster.

        If any record is bad, none is learned.

        Parameters
        ----------
        frame
            A pandas, polars or Arrow frame with a column for each variable, or a list of dicts.
        w
            One weight for all the records, or a weight for each. By default each counts once.
        """
        batches.learn(self._counts, *batches.read(self._counts, frame), w)

    @locked
    def refit(self) -> None:
        """Run EM to convergence on the kept records that have gaps, as at the end of a file."""
        self._counts.refit()

    @locked
    def lesson(self, record: Record, w: float = 1.0) -> NetLesson:
        """What a record would add to the counts, for `apply` and `retract`. It changes nothing.

        Parameters
        ----------
        record
            A dict of values by variable. A variable that is left out or is `None` is missing.
        w
            How many records it counts for.
        """
        return self._counts.lesson(record, w)

    @classmethod
    def read(
        cls, path: str | os.PathLike[str], ess: Ess = None, half_life: float | None = None
    ) -> Self:
        """Read a network from a BIF, XMLBIF, Hugin or GeNIe file. Its tables become the prior.

        Parameters
        ----------
        path
            The file, which may be compressed as `.gz`. Its format is told by its contents.
        ess, half_life
            They mean what they do for `BayesNet`.
        """
        from streamnb.network import formats

        nodes.set_ess(by_name := formats.read(path), ess)
        return cls.from_nodes(by_name.values(), half_life)

    @locked
    def write(self, path: str | os.PathLike[str]) -> None:
        """Write the graph and its present probabilities for other tools. Only `save` keeps counts.

        Parameters
        ----------
        path
            The file, whose suffix chooses the format: `.bif`, `.xml`, `.net` or `.xdsl`. A further
            `.gz` compresses it.
        """
        from streamnb.network import formats

        formats.write(path, self._counts.tables, self._counts.clock.fade)

    @locked
    def sample(
        self, n: int, seed: int | None = None, frame: Literal["pandas", "polars"] | None = None
    ) -> Any:
        """Draw records at random from the network.

        Parameters
        ----------
        n
            How many records to draw.
        seed
            With the same seed, the same records are drawn.
        frame
            The library whose frame to return. By default the records are a list of dicts.
        """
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
