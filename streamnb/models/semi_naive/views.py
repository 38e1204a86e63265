"""The ways in which `TAN` and `KDB` show their structure."""

from typing import TYPE_CHECKING, Any

from streamnb.models.semi_naive.structured import Structure
from streamnb.utils.locking import locked

if TYPE_CHECKING:
    from streamnb.network.net import BayesNet


@locked
def parents(self: Any) -> Structure:
    """Each feature's parents besides the class, as they stand, with the strongest first."""
    return {name: own.copy() for name, own in self.counts.parents.items()}


@locked
def net(self: Any) -> "BayesNet":
    """The model as it stands, as a network in which the class is the variable `class`."""
    return to_net(self)


@locked
def to_net(self: Any, target: str = "class") -> "BayesNet":
    """Make a network that has the model's counts, with its smoothing as the prior.

    Parameters
    ----------
    target
        The name to give to the class's variable.
    """
    made: BayesNet = self.counts.to_net(target)
    return made
