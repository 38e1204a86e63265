"""River's data sets as tables."""

import hashlib
from collections.abc import Iterator
from itertools import islice
from typing import Any

from streamnb.engine.parsed import Objects
from streamnb.engine.records import at_lines
from streamnb.errors import InputError
from streamnb.io.tables.chunks import CHUNK_ROWS, Chunk, RowSource
from streamnb.wording import brief

PREFIX = "river:"


def rows_of(source: str) -> RowSource:
    dataset = _named(source.removeprefix(PREFIX))

    def read() -> Iterator[Chunk]:
        documents = ({str(k): _plain(v) for k, v in x.items()} | {"label": y} for x, y in dataset)
        first = 1
        while some := list(islice(documents, CHUNK_ROWS)):
            yield Objects(at_lines(source, range(first, first + len(some))), some)
            first += len(some)

    return RowSource(source, read, hashlib.sha256(source.lower().encode()).hexdigest)


def _named(name: str) -> Any:
    from river import datasets

    tasks = (datasets.base.BINARY_CLF, datasets.base.MULTI_CLF)
    kinds = (getattr(datasets, each) for each in datasets.__all__)
    sets = [kind() for kind in kinds if isinstance(kind, type)]
    by_name = {type(each).__name__: each for each in sets if each.task in tasks}
    for title, dataset in by_name.items():
        if title.lower() == name.lower():
            return dataset
    raise InputError(f"River has no data set {brief(name)} to classify: {', '.join(by_name)}")


def _plain(value: Any) -> Any:
    return value if isinstance(value, str | int | float | None) else str(value)
