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
        """The variables' names."""
        return list(self._counts.nodes)

    @property
    @locked
    def edges(self) -> list[tuple[str, str]]:
        """The edges, each as a pair of the parent's name and the child's."""
        return [(parent, name) for name, parents in self.parents.items() for parent in parents]

    @property
    @locked
    def parents(self) -> dict[str, list[str]]:
        """Each variable's parents, in the order of its table's axes."""
        return {name: node.parents.copy() for name, node in self._counts.nodes.items()}

    @property
    @locked
    def states(self) -> dict[str, list[Any]]:
        """The states of each variable that is not Gaussian."""
        counts = self._counts
        return {name: counts.labels(name) for name, n in counts.nodes.items() if not n.gaussian}

    @locked
    def named(self, names: Names) -> list[str]:
        """Check names, and return them as a list. One that is no variable raises `InputError`.

        Parameters
        ----------
        names
            A name, or several.
        """
        return [nodes.named(self._counts.nodes, name).name for name in as_list(names)]

    @locked
    def has_value(self, variable: str, value: Any) -> bool:
        """Whether a value counts as evidence. One that was never learned is skipped there.

        Parameters
        ----------
        variable, value
            A variable's name, and a value for it.
        """
        return bool(queries.given(self._counts, {variable: value}).observed)

    @locked
    def markov_blanket(self, variable: str) -> set[str]:
        """A variable's parents, its children and their other parents.

        Parameters
        ----------
        variable
            The variable's name.
        """
        return graph.markov_blanket(self.parents, self.named(variable)[0])

    @locked
    def d_separated(self, a: Names, b: Names, given: Names = ()) -> bool:
        """Whether the graph makes some variables independent of others.

        Parameters
        ----------
        a, b
            Each is a variable's name, or a list of them.
        given
            The variables that are observed.
        """
        return graph.d_separated(self.parents, *(set(self.named(n or ())) for n in (a, b, given)))

    @locked
    def cpt(self, variable: str, parents: Any = None) -> dict[Any, float]:
        """One row of a table: each state's probability, or a Gaussian's `mean` and `sd`.

        Parameters
        ----------
        variable
            The variable whose table it is.
        parents
            The parents' values, as a dict or as a tuple in their order. A variable with no parents
            needs none.
        """
        return queries.cpt(self._counts, variable, queries.row(self._counts, variable, parents))

    @locked
    def interval(
        self, variable: str, parents: Any = None, level: float = 0.95
    ) -> dict[Any, tuple[float, float]]:
        """The equal-tailed credible interval of each probability in one row of a table.

        Expected counts are taken as real ones, so records with gaps make it too narrow.

        Parameters
        ----------
        variable
            The variable whose table it is. It must not be Gaussian.
        parents
            The parents' values, as a dict or as a tuple in their order. A variable with no parents
            needs none.
        level
            The probability that each interval holds, under its Beta marginal.
        """
        row = queries.row(
            self._counts, queries.discrete(self._counts, as_list(variable))[0], parents
        )
        return queries.intervals(self._counts, variable, row, checks.number("level", level, 0, 1))

    @locked
    def query(
        self, variables: Names, evidence: Record | None = None,
        *, likelihood: Likelihood | None = None, do: Record | None = None,
    ) -> dict[Any, float]:  # fmt: skip
        """The exact posterior of a variable, or the joint posterior of several.

        It is a dict of probabilities by state, or for a list of variables by tuple of states. For a
        Gaussian it has the `mean` and `sd`. Evidence that cannot occur raises
        `ImpossibleEvidenceError`. A question that is too large raises `TooLargeError`, before the
        memory is allocated.

        Parameters
        ----------
        variables
            A variable's name, or a list of them.
        evidence
            A dict of the observed values, by variable.
        likelihood
            Soft evidence: a dict that gives a variable a dict of weights, one for each state.
        do
            A dict of values that are set from outside, which says nothing about their causes.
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
        """What `query` gives for each variable that is neither observed nor set, in one pass.

        Parameters
        ----------
        evidence, likelihood, do
            They mean what they do for `query`.
        """
        given = queries.supposed(self._counts, evidence, likelihood, do)
        return queries.all_marginals(self._counts, given)

    @locked
    def estimate(
        self, variables: Names, evidence: Record | None = None, n: int = 100_000, seed: int = 0,
        *, likelihood: Likelihood | None = None, do: Record | None = None,
    ) -> dict[Any, float]:  # fmt: skip
        """Approximate `query` by likelihood weighting. States that were never drawn are left out.

        Parameters
        ----------
        variables
            A variable's name, or a list of them. None may be Gaussian.
        evidence, likelihood, do
            They mean what they do for `query`.
        n
            How many records to draw.
        seed
            With the same seed, the answer is the same.
        """
        given = queries.supposed(self._counts, evidence, likelihood, do)
        [named] = queries.estimates(self._counts, [as_list(variables)], given, n, seed)
        return {key[0]: p for key, p in named.items()} if isinstance(variables, str) else named

    @locked
    def most_probable(
        self, evidence: Record | None = None,
        *, likelihood: Likelihood | None = None, do: Record | None = None,
    ) -> dict[str, Any]:  # fmt: skip
        """The likeliest states, taken together, of all discrete variables not observed or set.

        Parameters
        ----------
        evidence, likelihood, do
            They mean what they do for `query`.
        """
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
        """The natural log of the probability that the next record has these values.

        Parameters
        ----------
        record
            A dict of values by variable. The variables that it lacks are summed out.
        """
        return queries.log_prob(self._counts, record)

    @locked
    def picture(
        self, evidence: Record | None = None,
        *, likelihood: Likelihood | None = None, do: Record | None = None,
    ) -> "Picture":  # fmt: skip
        """A picture of the graph with each variable's marginal as bars, which a notebook shows.

        Parameters
        ----------
        evidence, likelihood, do
            They mean what they do for `query`.
        """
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
        """Write the `picture` to a file.

        Parameters
        ----------
        path
            The file, whose suffix must be `.svg` or `.png`.
        evidence, likelihood, do
            They mean what they do for `query`.
        """
        self.picture(evidence, likelihood=likelihood, do=do).save(path)

    @locked
    def _repr_svg_(self) -> str | None:
        return self.picture().svg() if len(self._counts.nodes) <= _MOST_SHOWN else None


def as_list(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
