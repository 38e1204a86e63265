"""The work of `streamnb inspect`."""

import json
from typing import Any

import click

from streamnb.cli.models import is_network
from streamnb.models.min_risk import without_costs
from streamnb.wording import brief, listing, printable

_MOST = 100  # items on a line; --json gives them all


def show_contents(chosen: Any, as_json: bool) -> None:
    facts = _facts(chosen)
    if as_json:
        click.echo(json.dumps({name.lower(): fact for name, fact in facts.items()}))
        return
    for name, fact in facts.items():
        if text := _in_words(fact):
            click.echo(f"{name:13}{printable(text)}")


def _facts(chosen: Any) -> dict[str, Any]:
    model = without_costs(chosen)
    settings = {name: value for name, value in model.recipe.settings.items() if name != "nodes"}
    facts = {"Model": type(model).__name__, "Settings": settings, "Lessons": model.n_lessons}

    def by_name(by_class: dict[Any, float]) -> dict[str, float]:
        return {model.class_name(y): value for y, value in by_class.items()}

    if not is_network(model):
        facts |= {"Classes": by_name(model.class_counts), "Fill": round(model.fill, 4)}
    facts |= model.contents()
    if chosen is not model:
        rows = chosen.loss.items()
        facts["Costs"] = {str(a): by_name(r) if isinstance(r, dict) else r for a, r in rows}
    return facts


def _in_words(fact: object) -> str:
    if isinstance(fact, dict):
        shown = {k: f"{v:,.10g}" if type(v) is float else brief(v) for k, v in fact.items()}
        return listing((f"{name}={value}" for name, value in shown.items()), _MOST)
    if isinstance(fact, list):
        return listing(map(_in_words, fact), _MOST)
    if isinstance(fact, tuple):  # an edge
        return " → ".join(map(str, fact))
    return f"{fact:,}" if type(fact) is int else str(fact)
