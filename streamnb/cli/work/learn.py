"""The work of `streamnb learn`."""

import inspect
from collections import deque
from collections.abc import Sequence
from itertools import chain

from streamnb import catalog
from streamnb.cli.faults import Rejects, check_usable
from streamnb.cli.inputs import open_sources, wanted_from
from streamnb.cli.models import prepare_numba, settings_from
from streamnb.cli.options import Given
from streamnb.cli.progress import progress_bar
from streamnb.engine.parsed import Parsed
from streamnb.errors import InputError
from streamnb.network import formats
from streamnb.network.net import BayesNet
from streamnb.network.structure import StructureLearner
from streamnb.utils.checks import Fields
from streamnb.wording import brief, listing

_FLAGS = ("edges", "order", "required", "forbidden")  # parameters that have flags of their own
_SEARCHES_WITH_GAPS = 3  # each goes on with structural EM, from the graph of the one before

_Block = tuple[Parsed, Sequence[Fields]]


def learned(files: tuple[str, ...], given: Given, start: list[tuple[str, str]]) -> BayesNet:
    if given["out"]:
        formats.writer_of(given["out"])  # refuse a wrong suffix before the work
    prepare_numba()
    settings = settings_from(given)
    known = [name for name in inspect.signature(StructureLearner).parameters if name not in _FLAGS]
    catalog.check_settings("structure", settings, known)
    order = [name.strip() for name in given["order"].split(",")] if given["order"] else []
    required, forbidden = ([_edge(text) for text in given[flag]] for flag in ("require", "forbid"))
    learner, rejects = StructureLearner(start, order, required, forbidden, **settings), Rejects()
    with open_sources(files, given) as opened, progress_bar(opened.size) as show, rejects:
        tables = opened.tables(wanted_from(given))
        columns = [name for table in tables for name in table.sample]
        named = chain(order, *start, *required, *forbidden)
        if unknown := [brief(name) for name in named if name not in columns]:
            raise InputError(f"there is no column {unknown[0]}; there are: {listing(columns)}")
        held, widths = list[_Block](), deque[int](maxlen=learner.window)
        for table in tables:
            for parsed in table:
                show(table.name, opened.bytes_read)
                if sum(len(records) for _, records in held) + len(parsed) > learner.window:
                    widths += map(len, _learn(learner, held, rejects))
                    held = []
                held.append((parsed, table.features.of(parsed)))
        widths += map(len, _learn(learner, held, rejects))
        check_usable(" and ".join(files), learner.net.n_lessons, rejects.count, rejects.first)
        has_gaps = min(widths, default=0) < len(learner.net.variables)
        for _ in range(_SEARCHES_WITH_GAPS if has_gaps else 1):
            learner.search()
    return learner.net


def _learn(learner: StructureLearner, blocks: list[_Block], rejects: Rejects) -> list[Fields]:
    """All at once, which takes one search; or one by one, if that must show which are bad."""
    rows = [x for parsed, xs in blocks for i, x in enumerate(xs) if i not in parsed.causes]
    before = learner.net.n_lessons
    try:
        learner.learn_many(rows)
    except InputError:
        if learner.net.n_lessons > before:
            raise
        for parsed, records in blocks:
            parsed.each(learner.learn_one, records)
    for parsed, _ in blocks:
        for reject in parsed.rejects():
            rejects.add(reject)
    return rows


def _edge(text: str) -> tuple[str, str]:
    parent, colon, child = text.partition(":")
    if not colon:
        raise InputError(f"an edge is PARENT:CHILD, got {brief(text)}")
    return parent.strip(), child.strip()
