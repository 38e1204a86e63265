"""The records that a structure search looks at: checked on the way in, and coded by variable."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat
from sys import intern
from typing import Any, NamedTuple

import numpy as np

from streamnb.network.variables import MAX_STATES
from streamnb.stats.bins import Bins
from streamnb.utils import checks, frames
from streamnb.utils.checks import Fields
from streamnb.utils.kernel import Ints
from streamnb.wording import brief


class Column(NamedTuple):
    codes: Ints  # −1 is missing
    states: list[Any]  # the commonest first
    cuts: list[float] | None
    is_id: bool  # most of its values are distinct, so it says nothing of other variables


def checked(record: Mapping[str, Any]) -> Fields:
    """One copy of each text serves the whole window."""
    return {
        intern(name) if type(name) is str else name: intern(value) if type(value) is str else value
        for name, value in checks.fields(record).items()
    }


def checked_many(frame: Any) -> list[Fields]:
    """As `checked` for each row. In a frame, each distinct value is checked once."""
    if not (found := frames.factorised(frame, _Everything())) or not found[0]:
        return list(map(checked, frames.items(frame)))
    columns = [
        ([checks.scalar(value, f"the feature {brief(name)}") for value in values], places)
        for name, (values, places) in found[2].items()
    ]
    return _records_of(found[2], columns)


def _records_of(names: Iterable[str], columns: Sequence[tuple[list[Any], Ints]]) -> list[Fields]:
    """From each variable's values, and each record's place among them, where −1 is missing."""
    taken = [np.array([*values, None], object)[places].tolist() for values, places in columns]
    records = list(map(dict, map(zip, repeat(list(names)), zip(*taken, strict=True))))
    for name, (values, places) in zip(names, columns, strict=True):
        for i in np.flatnonzero(np.array([*(v is None for v in values), True])[places]).tolist():
            del records[i][name]
    return records


def column(records: Iterable[Fields], name: str, bins: int) -> Column:
    """A number with over twice `bins` values is binned. States past the limit are missing."""
    given = list(map(dict.get, records, repeat(name)))
    index: dict[Any, int] = {value: i for i, value in enumerate(dict.fromkeys([None, *given]))}
    places = np.fromiter(map(index.__getitem__, given), np.int64, len(given))
    values, cuts = list(index)[1:], None
    if len(values) > 2 * bins and all(map(checks.is_number, values)):
        fitted = Bins(bins)
        fitted.fit({name: value} for value in given)
        starts = fitted.fitted[name].starts
        places = np.append(0, np.searchsorted(starts, np.array(values, float), "right"))[places]
        values, cuts = starts, starts[1:] or None
    counts = np.bincount(places, minlength=len(values) + 1)[1:]
    common, codes = (-counts).argsort(kind="stable")[:MAX_STATES], np.full(len(values) + 1, -1)
    codes[common + 1] = range(len(common))
    is_id = not cuts and len(values) > max(counts.sum() / 2, 20)
    return Column(codes[places], [values[i] for i in common], cuts, is_id)


class _Everything:
    def __contains__(self, _: object) -> bool:
        return True
