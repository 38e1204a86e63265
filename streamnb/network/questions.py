"""What users can ask of a network. None of it changes the network."""

import itertools
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from streamnb.errors import TooLargeError
from streamnb.network import graph, inference, nodes, queries
from streamnb.network.learning import NetCounts
from streamnb.utils import checks
from streamnb.utils.locking import Guarded, locked

if TYPE_CHECKING:
    from streamnb.network.drawing import Picture

Record = Mapping[str, Any]
Likelihood = Mapping[str, Mapping[Any, float]]
Names = str | Iterable[str]

_MOST_SHOWN = 100  # variables that a notebook draws unasked


class Questions(Guarded):
    _counts: NetCounts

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
        return [nodes.named(self._counts.nodes, name).name for name in as_list(names)]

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
        row = queries.row(
            self._counts, queries.discrete(self._counts, as_list(variable))[0], parents
        )
        return queries.intervals(self._counts, variable, row, checks.number("level", level, 0, 1))

    @locked
    def query(
        self, variables: Names, evidence: Record | None = None,
        *, likelihood: Likelihood | None = None, do: Record | None = None,
    ) -> dict[Any, float]:  # fmt: skip
        """The exact posterior of a variable by state, or of a list of them by tuple of states.

        A Gaussian's is its `mean` and `sd`. `likelihood` is soft evidence: a weight for each state
        of a variable. `do` sets variables from outside, which says nothing of their causes.
        Raises `ImpossibleEvidenceError`, or `TooLargeError` before anything is allocated.
        """
        given = queries.supposed(self._counts, evidence, likelihood, do)
        if isinstance(variables, str):
            if nodes.named(self._counts.nodes, variables).gaussian:
                return queries.mixture(self._counts, variables, given)
            p = queries.joint(self._counts, [variables], given)
            return dict(zip(self._counts.labels(variables), p.tolist(), strict=False))
        names = queries.discrete(self._counts, variables)
        p = queries.joint(self._counts, names, given)
        return dict(
            zip(itertools.product(*map(self._counts.labels, names)), p.tolist(), strict=False)
        )

    @locked
    def marginals(
        self, evidence: Record | None = None,
        *, likelihood: Likelihood | None = None, do: Record | None = None,
    ) -> dict[str, dict[Any, float]]:  # fmt: skip
        """What `query` gives for each variable that is neither observed nor set, in one pass."""
        given = queries.supposed(self._counts, evidence, likelihood, do)
        return queries.all_marginals(self._counts, given)

    @locked
    def estimate(
        self, variables: Names, evidence: Record | None = None, n: int = 100_000, seed: int = 0,
        *, likelihood: Likelihood | None = None, do: Record | None = None,
    ) -> dict[Any, float]:  # fmt: skip
        """`query` by likelihood weighting, from n draws. It leaves out what was never drawn."""
        given = queries.supposed(self._counts, evidence, likelihood, do)
        [named] = queries.estimates(self._counts, [as_list(variables)], given, n, seed)
        return {key[0]: p for key, p in named.items()} if isinstance(variables, str) else named

    @locked
    def most_probable(
        self, evidence: Record | None = None,
        *, likelihood: Likelihood | None = None, do: Record | None = None,
    ) -> dict[str, Any]:  # fmt: skip
        """The likeliest states, taken together, of all discrete variables not observed or set."""
        given = queries.supposed(self._counts, evidence, likelihood, do)
        best = inference.most_probable(self._counts.tables, self._counts.clock.fade, given)
        if best is None:
            raise queries.impossible(self._counts, given)
        names = self.variables
        return {
            names[i]: labels[s]
            for i, s in best.items()
            if (labels := self._counts.labels(names[i]))
        }

    @locked
    def log_prob(self, record: Record) -> float:
        """The natural log of the probability that the next record has these values."""
        return queries.log_prob(self._counts, record)

    @locked
    def picture(
        self, evidence: Record | None = None,
        *, likelihood: Likelihood | None = None, do: Record | None = None,
    ) -> "Picture":  # fmt: skip
        """The graph with each variable's marginal as bars, which a notebook shows."""
        from streamnb.network.drawing import Picture

        given, shown = queries.supposed(self._counts, evidence, likelihood, do), {}
        with suppress(TooLargeError):
            shown = queries.all_marginals(self._counts, given)
        for name in self._counts.nodes.keys() - shown.keys():
            try:
                shown[name] = self.query(name, evidence, likelihood=likelihood, do=do)
            except TooLargeError:
                shown[name] = self.estimate(name, evidence, 20_000, likelihood=likelihood, do=do)
        return Picture(self.parents, shown, set(self.states), queries.told(self._counts, given))

    @locked
    def draw(
        self, path: str | os.PathLike[str], evidence: Record | None = None,
        *, likelihood: Likelihood | None = None, do: Record | None = None,
    ) -> None:  # fmt: skip
        """Write the `picture` to an SVG or PNG file."""
        self.picture(evidence, likelihood=likelihood, do=do).save(path)

    @locked
    def _repr_svg_(self) -> str | None:
        return self.picture().svg() if len(self._counts.nodes) <= _MOST_SHOWN else None


def as_list(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
