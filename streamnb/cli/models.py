"""The model that a command's options describe."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import streamnb
from streamnb import catalog
from streamnb.cli.options import Given, pairs
from streamnb.cli.progress import notice_compiling
from streamnb.errors import InputError
from streamnb.models.classifier import AnyModel
from streamnb.models.min_risk import MinRisk, model_and_costs, without_costs
from streamnb.persistence.modelfile import MAGIC
from streamnb.wording import brief, listing

_NETWORK_SETTINGS = ["ess", "half_life"]


def settings_from(given: Given) -> dict[str, Any]:
    return {key: value_of(text) for key, text in pairs(given["settings"], "--set").items()}


def model_from(given: Given, default: Callable[[], Any] = lambda: None) -> AnyModel | MinRisk:
    """Where the options name no model, it is the one that `default` gives, or the spam filter."""
    prepare_numba()
    settings = settings_from(given)
    if given["load"]:
        found = _loaded(given, settings)
    elif not given["model"] and (found := default()):
        found = catalog.adjusted(found, settings)
    else:
        found = _created(given, settings)
    model = with_facts(as_classifier(found, given["target"]), given)
    inner = model_and_costs(model)[0]
    if given["target"] not in (None, getattr(inner, "target", None)):
        raise InputError(
            "--target names a network's label once; for other models use --label-field"
        )
    return MinRisk(inner, _loss(given["costs"], inner)) if given.get("costs") else model


def with_facts(model: AnyModel | MinRisk, given: Given) -> AnyModel | MinRisk:
    """A spam filter takes the fields that the options name as its settings."""
    tenant, reporter = given.get("tenant_field"), given.get("reporter_field")
    refuse_spam_options(model, {"--tenant-field": tenant, "--reporter-field": reporter})
    named = {"categories": given.get("categories"), "tenant": tenant}
    adjustable = without_costs(model).adjustable
    settings = {name: value for name, value in named.items() if value and name in adjustable}
    return cast("AnyModel | MinRisk", catalog.adjusted(model, settings))


def refuse_spam_options(model: AnyModel | MinRisk, flags: dict[str, Any]) -> None:
    kind = without_costs(model).kind
    if kind != "spam" and (flag := next((flag for flag in flags if flags[flag]), None)):
        raise InputError(f"{flag} is for the spam filter, and this is the {kind} model")


def opened(path: str, settings: dict[str, Any] | None = None) -> Any:
    """A saved model, or a network file."""
    prepare_numba()
    with Path(path).open("rb") as file:
        if file.read(len(MAGIC)) == MAGIC or path.endswith(".snb"):
            return catalog.load(path)
    catalog.check_settings("network", settings or {}, _NETWORK_SETTINGS)
    return streamnb.BayesNet.read(path, **settings or {})


def network_in(path: str) -> "streamnb.BayesNet":
    """A network file, a saved network, or the network of a saved model that has one."""
    model = without_costs(opened(path))
    net: streamnb.BayesNet = getattr(model, "net", model)
    if not is_network(net):
        raise InputError(f"{path} holds a {type(model).__name__}, which is not a network")
    return net


def as_classifier(model: Any, target: str | None) -> AnyModel | MinRisk:
    """A network becomes one, given its target."""
    if is_network(model):
        if not target:
            raise InputError(f"name a variable with --target, from: {listing(model.variables)}")
        model = streamnb.BayesNetClassifier(model, target)
    return cast("AnyModel | MinRisk", model)


def is_network(model: object) -> bool:
    return getattr(model, "kind", None) == "net"


def value_of(text: str) -> Any:
    """JSON if it is, and otherwise text."""
    try:
        value = json.loads({"None": "null", "True": "true", "False": "false"}.get(text, text))
    except (ValueError, RecursionError):
        return text
    return int(value) if isinstance(value, float) and value.is_integer() else value


def prepare_numba() -> None:
    """To be called before a command makes or loads its first model.

    Numba looks for BLAS by importing SciPy, a tenth of a command's start. No kernel uses it.
    """
    notice_compiling()
    blas = "scipy.linalg.cython_blas"
    if blas not in sys.modules:
        sys.modules[blas] = cast(Any, None)  # which makes importing it fail
        try:
            import numba.np.arraymath  # noqa: F401
        finally:
            del sys.modules[blas]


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
    inner = without_costs(model)
    recipe, name = inner.recipe, (given["model"] or inner.kind).lower()
    both_networks = "." in name and "net" in inner.kind
    same_kind = name in (inner.kind, type(inner).__name__.lower()) or both_networks
    if not same_kind:
        raise InputError(f"{given['load']} holds {recipe}, which --model cannot change")
    return catalog.adjusted(model, settings)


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
