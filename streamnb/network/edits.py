"""How users can change a network's graph and its prior."""

from collections.abc import Sequence
from typing import Any

import msgspec

from streamnb.network import editing, nodes
from streamnb.network.learning import NetCounts
from streamnb.network.questions import Names, as_list
from streamnb.utils.locking import Guarded, locked


class Edits(Guarded):
    _counts: NetCounts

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
        """Add a variable, which has no children yet. Every other table keeps its counts.

        Parameters
        ----------
        name
            The new variable's name.
        parents
            The name of its parent, or a list of them.
        states
            A list of its states, or their number. By default they are discovered in the records.
        cpt
            An expert's table for it, as in the `cpts` of `BayesNet`.
        ess
            How many records each row of its prior is worth. By default that is 10 with an expert's
            table, and otherwise 1.
        bins
            If it is numeric, its cut points, or about how many bins to learn.
        gaussian
            Whether it is a number that is normal given its parents.
        """
        added = nodes.node(name, as_list(parents), states, 1, bins, gaussian)
        listed = [*map(msgspec.structs.replace, self._counts.nodes.values()), added]
        nodes.set_tables(nodes.checked(listed), {} if cpt is None else {name: cpt})
        nodes.set_ess({name: added}, ess)
        self._counts.define(listed)

    @locked
    def add_edge(self, parent: str, child: str, cpt: Any = None, ess: float | None = None) -> None:
        """Give a variable a further, last parent. Every other table keeps its counts.

        Each of the child's rows is copied for each state of the parent, and is then worth at most
        ten times its `ess`.

        Parameters
        ----------
        parent, child
            The names of the edge's two ends.
        cpt
            An expert's table for the child, which then starts from that table alone.
        ess
            How many records each row of the child's prior is worth. By default, a value that was
            chosen before is kept.
        """
        editing.add_edge(self._counts, parent, child, cpt, ess)

    @locked
    def remove_edge(self, parent: str, child: str) -> None:
        """Remove an edge. The child's counts are summed over the parent's states, so none is lost.

        Parameters
        ----------
        parent, child
            The names of the edge's two ends.
        """
        editing.remove_edge(self._counts, parent, child)

    @locked
    def set_cpt(self, variable: str, cpt: Any, ess: float | None = None) -> None:
        """Give a variable an expert's table as its prior. Its counts stay.

        Parameters
        ----------
        variable
            The variable's name.
        cpt
            The table, as in the `cpts` of `BayesNet`. `None` takes an expert's table away.
        ess
            How many records each row of the table is worth. To outweigh the counts, give a larger
            number than they hold.
        """
        editing.set_cpt(self._counts, variable, cpt, ess)
