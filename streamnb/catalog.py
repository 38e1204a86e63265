"""Models by name: making an empty one, reading a saved one, and changing its settings."""

import inspect
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

import streamnb
from streamnb.errors import InputError, ModelFileError
from streamnb.persistence import modelfile
from streamnb.wording import brief

# Each kind that `--model` can name, and its public class.
KINDS = {
    "spam": "SpamFilter",
    "text": "TextClassifier",
    "cosine": "CosineClassifier",
    "adaptive": "AdaptiveBayes",
    "nb": "MixedNB",
    **{
        name.lower(): name
        for name in (
            *("CategoricalNB", "GaussianNB", "MultinomialNB", "BernoulliNB", "ComplementNB"),
            *("SPODE", "AODE", "TAN", "KDB"),
        )
    },
}
_SAVED = KINDS | {"net": "BayesNet", "netclassifier": "BayesNetClassifier"}


def create(name: str, settings: Mapping[str, Any]) -> Any:
    """An empty model, from a name and settings that a user gave."""
    found = [each for kind, each in KINDS.items() if name.lower() in (kind, each.lower())]
    if not found:
        raise InputError(
            f"there is no model {brief(name)}; choose a network file, or from: {', '.join(KINDS)}"
        )
    model_type = getattr(streamnb, found[0])
    check_settings(name, settings, list(inspect.signature(model_type).parameters))
    return model_type(**settings)


def check_settings(name: str, settings: Mapping[str, Any], known: list[str]) -> None:
    if unknown := sorted(settings.keys() - known):
        raise InputError(
            f"the {name} model has no setting {brief(unknown[0])}; it has: {', '.join(known)}"
        )


def from_recipe(recipe: modelfile.Recipe) -> Any:
    if recipe.kind not in _SAVED:
        raise InputError(f"a model of the kind {brief(recipe.kind)} needs a newer streamnb")
    model_type = getattr(streamnb, _SAVED[recipe.kind])
    if recipe.features != model_type.features_version:
        raise InputError(
            f"the model was counted with {brief(recipe.features)}, "
            f"and this release of streamnb uses {brief(model_type.features_version)}"
        )
    try:
        return model_type.from_settings(recipe.settings)
    except (TypeError, KeyError) as error:
        raise InputError(f"its settings are not those of this release: {error}") from None


def from_bytes(data: bytes, name: str) -> Any:
    """The inverse of a model's `to_bytes`. Errors call the data `name`."""
    try:
        return _opened(data)
    except (InputError, msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise ModelFileError(f"{name}: {error}") from None


def adjusted(model: Any, settings: Mapping[str, Any]) -> Any:
    """A model with the same counts and these settings: the model itself, if it has them already.

    A lower cap evicts. Raises `InputError` for a change to a setting that is not `adjustable`.
    """
    if not settings:
        return model
    if model.kind == "minrisk":
        inner = adjusted(model.model, {k: v for k, v in settings.items() if k != "loss"})
        costed = streamnb.MinRisk(inner, settings.get("loss", model.loss))
        same_costs = list(costed.loss.items()) == list(model.loss.items())  # ties go by order
        return model if inner is model.model and same_costs else costed
    if not (changes := _changes(model, settings)):
        return model
    changed, before = model.emptied(changes), model.settings
    changed.restore(modelfile.unpack(model.to_bytes()))
    changed.counts.check_change({name: before[name] for name in changes})
    if getattr(changed, "n_tokens", 0) < getattr(model, "n_tokens", 0):
        return _opened(changed.to_bytes())  # which frees the memory of what was evicted
    return changed


def load(path: str | os.PathLike[str], **settings: Any) -> Any:
    """Read a model that `save` wrote.

    It raises `ModelFileError` if the file is not sound, and `InputError` if a setting is not.

    Parameters
    ----------
    path
        The model's file.
    **settings
        New values for any of the model's `adjustable` settings.
    """
    return adjusted(from_bytes(Path(path).read_bytes(), os.fspath(path)), settings)


def _changes(model: Any, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Those that differ from the model's own once they are checked and spelled as it does."""
    before, free = model.settings, f"these can change: {', '.join(sorted(model.adjustable))}"
    if unknown := [name for name in settings if name not in before]:
        raise InputError(f"the {model.kind} model has no setting {brief(unknown[0])}; {free}")
    changes = {k: v for k, v in model.emptied(settings).settings.items() if v != before[k]}
    if fixed := [name for name in changes if name in model.fixed]:
        raise InputError(
            f"the {model.kind} model counted with {fixed[0]}={brief(before[fixed[0]])}, "
            f"which cannot change; {free}"
        )
    return changes


def _opened(data: bytes) -> Any:
    contents = modelfile.unpack(data)
    if contents.recipe.kind == "minrisk":
        return streamnb.MinRisk(_opened(contents.counts), contents.recipe.settings.get("loss", {}))
    model = from_recipe(contents.recipe)
    model.restore(contents)
    return model
