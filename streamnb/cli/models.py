"""The model that a command's options describe."""

import json
from pathlib import Path
from typing import Any

import streamnb
from streamnb import catalog
from streamnb.cli import progress  # noqa: F401 (it tells a terminal when kernels are compiled)
from streamnb.cli.options import Given, pairs
from streamnb.core.model import AnyModel
from streamnb.core.modelfile import MAGIC
from streamnb.errors import InputError, brief
from streamnb.min_risk import MinRisk, unwrapped

_NETWORK_SETTINGS = ["ess", "half_life"]


def settings_from(given: Given) -> dict[str, Any]:
    return {key: value_of(text) for key, text in pairs(given["settings"], "--set").items()}


def model_from(given: Given) -> AnyModel | MinRisk:
    settings = settings_from(given)
    model = _loaded(given, settings) if given["load"] else _created(given, settings)
    if is_network(model):
        if not given["target"]:
            raise InputError(f"name the label with --target, from: {', '.join(model.variables)}")
        model = streamnb.BayesNetClassifier(model, given["target"])
    inner = unwrapped(model)[0]
    if given["target"] not in (None, getattr(inner, "target", None)):
        raise InputError(
            "--target names a network's label once; for other models use --label-field"
        )
    return MinRisk(inner, _loss(given["costs"], inner)) if given.get("costs") else model


def opened(path: str, settings: dict[str, Any] | None = None) -> Any:
    """A saved model, or a network file."""
    with Path(path).open("rb") as file:
        if file.read(len(MAGIC)) == MAGIC or path.endswith(".snb"):
            return catalog.load(path)
    catalog.check_settings("network", settings or {}, _NETWORK_SETTINGS)
    return streamnb.BayesNet.read(path, **settings or {})


def is_network(model: object) -> bool:
    return getattr(model, "kind", None) == "net"


def value_of(text: str) -> Any:
    """JSON if it is, and otherwise text."""
    try:
        value = json.loads({"None": "null", "True": "true", "False": "false"}.get(text, text))
    except (ValueError, RecursionError):
        return text
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _created(given: Given, settings: dict[str, Any]) -> Any:
    name = given["model"] or "spam"
    if "." not in name and "/" not in name:
        return catalog.create(name, settings)
    model = opened(name, settings)
    if not is_network(model) or (settings and model.n_lessons):
        raise InputError(f"{name} is a saved model: give it to --load")
    return model


def _loaded(given: Given, settings: dict[str, Any]) -> Any:
    model = catalog.load(given["load"])
    inner = model if is_network(model) else unwrapped(model)[0]
    recipe, name = inner.recipe, (given["model"] or inner.kind).lower()
    same_kind = name in (inner.kind, type(inner).__name__.lower()) or (
        "." in name and "net" in inner.kind
    )
    if not same_kind or recipe.settings | settings != recipe.settings:
        raise InputError(f"{given['load']} holds {recipe}, which --model and --set cannot change")
    return model


def _loss(costs: tuple[str, ...], model: AnyModel) -> dict[str, Any]:
    loss: dict[str, Any] = {}
    for cell, cost in pairs(costs, "--cost").items():
        action, colon, label = cell.partition(":")
        if action in loss and not (colon and isinstance(loss[action], dict)):
            raise InputError(f"--cost: {brief(action)} has both one cost and costs by class")
        if colon:
            loss.setdefault(action, {})[model.read_label(label)] = value_of(cost)
        else:
            loss[action] = value_of(cost)
    return loss
