"""Network files: from any of the formats to checked nodes, and back."""

import gzip
import io
import os
import warnings
import zlib
from pathlib import Path
from types import ModuleType

from streamnb.errors import InputError
from streamnb.network import nodes
from streamnb.network.formats import bif, hugin, markup, xdsl, xmlbif
from streamnb.network.nodes import Node, Written
from streamnb.network.tables import Tables
from streamnb.persistence.atomic import replacing
from streamnb.utils import checks
from streamnb.utils.encoding import encoding_of
from streamnb.wording import brief, listing

MAX_BYTES = 100_000_000

_WRITERS = {
    **dict.fromkeys(("", ".bif", ".txt"), bif),
    **dict.fromkeys((".xml", ".xmlbif", ".bifxml", ".xbif"), xmlbif),
    **dict.fromkeys((".net", ".hugin"), hugin),
    ".xdsl": xdsl,
}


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
    if text.lstrip().startswith("<"):
        root = markup.tree(text)
        written = (xdsl if root.tag == "SMILE" else xmlbif).parse(root)
    else:
        written = (hugin if hugin.START.match(text) else bif).parse(text)
    if not written:
        raise InputError("it holds no variable; expected BIF, XMLBIF, Hugin's NET or GeNIe's XDSL")
    listed = []
    for each in written:
        if each.table is None:
            raise InputError(f"{brief(each.name)} has no table")
        cuts = nodes.cuts_in(each.states)
        listed.append(nodes.node(each.name, each.parents, None if cuts else each.states, cuts=cuts))
    by_name = nodes.checked(listed)
    nodes.set_tables(by_name, {each.name: each.table for each in written})
    return by_name


def writer_of(path: str | os.PathLike[str]) -> ModuleType:
    """The format that the suffix names."""
    suffix = Path(Path(path).name.removesuffix(".gz")).suffix.lower()
    if suffix not in _WRITERS:
        fault = "is for saved models" if suffix == ".snb" else "names no format that is written"
        raise InputError(f"{os.fspath(path)}: that suffix {fault}; use .bif, .xml, .net or .xdsl")
    return _WRITERS[suffix]


def write(path: str | os.PathLike[str], tables: Tables, fade: float) -> None:
    writer = writer_of(path)
    written = []
    for node in tables.nodes:
        states = list(map(checks.spelled, nodes.labels(node, tables.states[node.name])))
        if not states:
            raise InputError(f"{brief(node.name)} has no states, which the format needs; use save")
        if len(set(states)) < len(states) or not "".join([node.name, *states]).isprintable():
            raise InputError(f"the states of {brief(node.name)} cannot be told apart as text")
        table = tables.probabilities(node.name, fade)
        written.append(Written(node.name, node.parents, states, table))
    if doubtful := dict.fromkeys(map(brief, writer.doubtful(written))):
        warnings.warn(
            f"{os.fspath(path)}: other tools may refuse or change these names: "
            f"{listing(doubtful, 10)}; an .xml file holds any name",
            stacklevel=4,
        )
    data = "".join(f"{line}\n" for line in writer.lines(written)).encode()
    with replacing(path) as file:
        file.write(gzip.compress(data) if Path(path).suffix == ".gz" else data)
