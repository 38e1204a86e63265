"""Imports point one way, as docs/architecture.md lists them."""

import ast

import pytest

from tests.support import REPO

BELOW = {"errors": set(), "wording": set(), "core": {"errors", "wording"}}
BELOW |= dict.fromkeys(["text", "network"], frozenset(BELOW))
BELOW["naive_bayes"] = BELOW["text"] | {"text"}
BELOW["semi_naive"] = BELOW["network"] | {"network"}
BELOW |= dict.fromkeys(["catalog", "min_risk"], frozenset(BELOW))
BELOW["stream"] = set(BELOW)
BELOW |= dict.fromkeys(["report", "files", "kafka"], frozenset(BELOW))
BELOW["cli"] = set(BELOW)


def imported(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


PARTS = [path.stem for path in (REPO / "streamnb").glob("[a-z]*") if path.suffix in ("", ".py")]


@pytest.mark.parametrize("part", sorted(PARTS))
def test_imports_point_down(part):
    paths = [*(REPO / "streamnb").glob(f"{part}.py"), *(REPO / "streamnb" / part).rglob("*.py")]
    names = [name.split(".") for path in paths for name in imported(path)]
    assert paths
    assert {name[1] for name in names if name[0] == "streamnb" and name[1:]} <= {part, *BELOW[part]}
    assert part == "kafka" or not {"kafka", "confluent_kafka"} & {name[0] for name in names}
