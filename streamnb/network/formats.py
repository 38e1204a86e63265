"""Network files: from either format to checked nodes, and back."""

import gzip
import io
import os
import zlib
from pathlib import Path

from streamnb.errors import InputError
from streamnb.network import bif, nodes, xmlbif
from streamnb.network.nodes import Node, Written
from streamnb.network.tables import Tables
from streamnb.persistence.atomic import replacing
from streamnb.utils import checks
from streamnb.utils.encoding import encoding_of
from streamnb.wording import brief

MAX_BYTES = 100_000_000

_XML_SUFFIXES = (".xml", ".xmlbif", ".bifxml", ".xbif")


def read(path: str | os.PathLike[str]) -> dict[str, Node]:
    """The format is told by the contents."""
    try:
        with (gzip.open if Path(path).suffix == ".gz" else open)(path, "rb") as file:
            return parse(file.read(MAX_BYTES + 1))
    except (InputError, UnicodeError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{os.fspath(path)}: {error}") from None


def parse(data: bytes) -> dict[str, Node]:
    if len(data) > MAX_BYTES:
        raise InputError(f"larger than the limit of {MAX_BYTES:,} bytes")
    text = io.TextIOWrapper(io.BytesIO(data), encoding_of(data) or "utf-8", "replace").read()
    written = (xmlbif if text.lstrip().startswith("<") else bif).parse(text)
    if not written:
        raise InputError("it holds no variable; expected BIF or XMLBIF")
    listed = []
    for each in written:
        if each.table is None:
            raise InputError(f"{brief(each.name)} has no table")
        cuts = nodes.cuts_in(each.states)
        listed.append(nodes.node(each.name, each.parents, None if cuts else each.states, cuts=cuts))
    by_name = nodes.checked(listed)
    nodes.set_tables(by_name, {each.name: each.table for each in written})
    return by_name


def write(path: str | os.PathLike[str], tables: Tables, fade: float) -> None:
    if Path(path).suffix == ".snb":
        raise InputError(f"{os.fspath(path)}: that suffix is for saved models; use .bif or .xml")
    written = []
    for node in tables.nodes:
        states = list(map(checks.spelled, nodes.labels(node, tables.states[node.name])))
        if not states:
            raise InputError(f"{brief(node.name)} has no states, which the format needs; use save")
        if len(set(states)) < len(states) or not "".join([node.name, *states]).isprintable():
            raise InputError(f"the states of {brief(node.name)} cannot be told apart as text")
        table = tables.probabilities(node.name, fade)
        written.append(Written(node.name, node.parents, states, table))
    lines = (xmlbif if Path(path).suffix.lower() in _XML_SUFFIXES else bif).lines(written)
    with replacing(path) as file:
        file.writelines(f"{line}\n".encode() for line in lines)
