"""Imports point one way, as docs/architecture.md lists them."""

import ast
import graphlib

import pytest

import streamnb
from streamnb import catalog
from streamnb.models.classifier import Model
from tests.support import REPO

LAYERS = [
    ["errors", "wording"],
    ["utils"],
    ["features", "persistence"],
    ["stats"],
    ["base"],
    ["first_lessons", "mail"],
    ["network"],
    ["models", "catalog"],
    ["engine"],
    ["evaluation", "io", "kafka"],
    ["service"],
    ["cli"],
]
HEIGHT = {part: height for height, parts in enumerate(LAYERS) for part in parts}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def imports_of(part):
    paths = [*(REPO / "streamnb").glob(f"{part}.py"), *(REPO / "streamnb" / part).rglob("*.py")]
    assert paths
    return [name.split(".") for path in paths for name in imported(path)]


def parts_used_by(part):
    return {name[1] for name in imports_of(part) if name[0] == "streamnb" and name[1:]} - {part}


PARTS = [path.stem for path in (REPO / "streamnb").glob("[a-z]*") if path.suffix in ("", ".py")]


@pytest.mark.parametrize("part", sorted(PARTS))
def test_imports_point_down(part):
    assert all(HEIGHT[other] < HEIGHT[part] for other in parts_used_by(part))
    libraries = {name[0] for name in imports_of(part)}
    assert part in ("kafka", "service") or not {"kafka", "confluent_kafka"} & libraries


def test_the_kafka_clients_know_no_model():
    assert not {"base", "models", "catalog"} & parts_used_by("kafka")


def test_no_modules_import_each_other_in_a_cycle():
    paths = (REPO / "streamnb").rglob("[a-z]*.py")
    modules = {".".join(path.relative_to(REPO).with_suffix("").parts): path for path in paths}
    graph = {
        module: {m for name in imported(path) for m in (name, name.rpartition(".")[0])} & {*modules}
        for module, path in modules.items()
    }
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(modules)


OF_NAMED_TUPLES = {"_asdict", "_fields", "_replace"}
OF_RIVER = {"_multiclass", "_tags"}  # River's own protocol, which a wrapper must pass on
OF_PYTHON = {"_exit"}  # public, though it looks private
# These mend what is amiss inside libraries: the Kafka clients, and Numba's cache.
PATCHED = {REPO / "streamnb" / "kafka", REPO / "streamnb" / "utils" / "kernel.py"}


def private_names_of_others(source):
    """Each private name that is imported, or is read from anything but `self`, `cls`, `super()`."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.Attribute):
            names = [] if ast.unparse(node.value) in ("self", "cls", "super()") else [node.attr]
        else:
            continue
        private = {name for name in names if name.startswith("_") and not name.endswith("__")}
        yield from private - OF_NAMED_TUPLES - OF_RIVER - OF_PYTHON


def test_no_object_reaches_into_the_private_names_of_another():
    sample = "from a import _b\nself._own, self.net._nodes, other._merge()"
    assert sorted(private_names_of_others(sample)) == ["_b", "_merge", "_nodes"]
    paths = [p for p in (REPO / "streamnb").rglob("*.py") if not PATCHED & {p, *p.parents}]
    found = [(p.name, n) for p in paths for n in private_names_of_others(p.read_text("utf-8"))]
    assert not found


@pytest.mark.parametrize("name", [*catalog.KINDS.values(), "BayesNetClassifier"])
def test_an_estimator_has_the_base_class_above_it_and_at_most_a_family(name):
    above = getattr(streamnb, name).__mro__[1:]
    assert above.index(Model) <= 1
