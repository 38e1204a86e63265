"""The work of `streamnb learn`."""

import inspect

from streamnb import catalog
from streamnb.cli.inputs import Rejects, open_sources, wanted_from
from streamnb.cli.models import settings_from
from streamnb.cli.options import Given
from streamnb.cli.progress import progress_bar
from streamnb.errors import InputError, brief
from streamnb.network.net import BayesNet
from streamnb.network.structure import StructureLearner
from streamnb.stream.records import Reject, at_line


def learned(files: tuple[str, ...], given: Given, start: list[tuple[str, str]]) -> BayesNet:
    settings = settings_from(given)
    catalog.check_settings(
        "structure", settings, list(inspect.signature(StructureLearner).parameters)[4:]
    )
    order = [name.strip() for name in given["order"].split(",")] if given["order"] else []
    required, forbidden = ([_edge(text) for text in given[flag]] for flag in ("require", "forbid"))
    learner, rejects = StructureLearner(start, order, required, forbidden, **settings), Rejects()
    with open_sources(files, given) as opened, progress_bar(opened.size) as show:
        tables = opened.tables(wanted_from(given))
        columns = [name for table in tables for name in table.sample]
        for name in {*order, *(n for edge in start + required + forbidden for n in edge)} - {
            *columns
        }:
            raise InputError(f"there is no column {brief(name)}; there are: {', '.join(columns)}")
        for table in tables:
            for line, document in (each for rows in table.read() for each in table.documents(rows)):
                show(table.name, opened.bytes_read)
                try:
                    if isinstance(document, InputError):
                        raise document
                    learner.learn_one(table.features(document))
                except InputError as error:
                    rejects.add(Reject(at_line(table.name, line), str(error)))
        if not learner.net.n_lessons:
            raise InputError("no row could be used")
        learner.search()
    return learner.net


def _edge(text: str) -> tuple[str, str]:
    parent, colon, child = text.partition(":")
    if not colon:
        raise InputError(f"an edge is PARENT:CHILD, got {brief(text)}")
    return parent.strip(), child.strip()
