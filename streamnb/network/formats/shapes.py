"""What every reader checks of a variable, before it makes room for the table."""

import math
from collections.abc import Mapping, Sequence, Sized

import numpy as np

from streamnb.errors import InputError
from streamnb.network.nodes import MAX_ENTRIES, MAX_PARENTS
from streamnb.utils.kernel import Floats
from streamnb.wording import brief

MAX_TABLE = MAX_ENTRIES // 10


def of(child: str, parents: Sequence[str], states: Mapping[str, Sized]) -> list[int]:
    """The table's shape: an axis for each parent, and then the child's."""
    if len(parents) > MAX_PARENTS:
        raise InputError(f"{brief(child)} has {len(parents)} parents; the limit is {MAX_PARENTS}")
    for name in (child, *parents):
        if not states.get(name):
            fault = "has no states" if name in states else "is not declared"
            raise InputError(f"the table of {brief(child)} names {brief(name)}, which {fault}")
    shape = [len(states[name]) for name in (*parents, child)]
    if math.prod(shape) > MAX_TABLE:
        raise InputError(f"the table of {brief(child)} has more than {MAX_TABLE:,} entries")
    return shape


def table(name: str, words: Sequence[str], shape: Sequence[int]) -> Floats:
    """From numbers as text, in which the last axis varies fastest."""
    try:
        numbers = np.array(list(map(float, words)))
    except ValueError:
        raise InputError(f"the table of {brief(name)} must hold numbers, such as 0.25") from None
    check_count(name, numbers, math.prod(shape))
    return numbers.reshape(shape)


def check_count(name: str, entries: Sized, needed: int) -> None:
    if len(entries) != needed:
        raise InputError(
            f"the table of {brief(name)} has {len(entries)} entries, and needs {needed}"
        )


def not_chance(name: str, kind: str) -> InputError:
    return InputError(f"{brief(name)} is a {brief(kind)} node; only discrete chance nodes are read")
