"""Drawn records, as users get them: a list of dicts, or a frame."""

import importlib
from typing import Any

import numpy as np

from streamnb.errors import InputError, SetupError
from streamnb.network import inference, sampling
from streamnb.network.learning import NetCounts
from streamnb.utils import checks
from streamnb.utils.kernel import Floats, Ints
from streamnb.utils.vectors import Coded
from streamnb.wording import brief


def drawn(counts: NetCounts, n: int, random: np.random.Generator, library: str | None) -> Any:
    """In a frame, states that are text become categories, in the variable's order."""
    module = None if library is None else _imported(library)
    tables, columns = counts.tables, dict[str, Coded | Floats]()
    values = sampling.draw(tables, counts.clock.fade, n, inference.evidence(tables, ()), random)[0]
    for (name, node), row in zip(counts.nodes.items(), values, strict=True):
        if labels := counts.labels(name):
            columns[name] = Coded(labels, row.astype(np.int64))
        elif node.gaussian and counts.seen[name]:
            columns[name] = row
    if module:
        return module.DataFrame(
            {
                name: _series(module, *c) if isinstance(c, Coded) else c
                for name, c in columns.items()
            }
        )
    lists = [c.items() if isinstance(c, Coded) else c.tolist() for c in columns.values()]
    rows = zip(*lists, strict=True) if lists else [()] * n
    return [dict(zip(columns, row, strict=False)) for row in rows]


def _imported(library: str) -> Any:
    if library not in ("pandas", "polars"):
        raise InputError(f"frame must be 'pandas', 'polars' or None, got {brief(library)}")
    try:
        return importlib.import_module(library)
    except ImportError:
        raise SetupError(f"frame='{library}' needs that library: pip install {library}") from None


def _series(module: Any, labels: list[Any], codes: Ints) -> Any:
    is_text = any(isinstance(label, str) for label in labels)
    if module.__name__ == "pandas":
        if is_text:
            return module.Categorical.from_codes(codes, labels)
        return module.Series(labels).to_numpy()[codes]
    if is_text or len(set(map(checks.is_number, labels))) > 1:  # a column has one type
        labels = list(map(checks.spelled, labels))
        return module.Series(labels, dtype=module.Enum(list(dict.fromkeys(labels)))).gather(codes)
    return module.Series(labels, strict=False).gather(codes)
