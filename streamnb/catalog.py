"""Models by name: making an empty one, and reading a saved one."""

import inspect
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from streamnb.core import modelfile
from streamnb.core.model import AnyModel
from streamnb.errors import InputError, ModelFileError, brief
from streamnb.text.spam_filter import SpamFilter

KINDS: dict[str, type[AnyModel]] = {model.kind: model for model in [SpamFilter]}


def create(kind: str, settings: Mapping[str, Any]) -> AnyModel:
    """An empty model, from a name and settings that a user gave."""
    if kind not in KINDS:
        raise InputError(f"there is no model {brief(kind)}; choose from: {', '.join(KINDS)}")
    known = inspect.signature(KINDS[kind]).parameters
    if unknown := sorted(settings.keys() - known):
        raise InputError(
            f"the {kind} model has no setting {brief(unknown[0])}; it has: {', '.join(known)}"
        )
    return KINDS[kind](**settings)


def from_recipe(recipe: modelfile.Recipe) -> AnyModel:
    model = create(recipe.kind, recipe.settings)
    if recipe.features != model.features_version:
        raise InputError(
            f"the model was counted with {brief(recipe.features)}, "
            f"and this release of streamnb uses {brief(model.features_version)}"
        )
    return model


def from_bytes(data: bytes, name: str) -> AnyModel:
    """The inverse of `Model.to_bytes`. Errors call the data `name`."""
    try:
        contents = modelfile.unpack(data)
        model = from_recipe(contents.recipe)
        model._load_counts(contents.counts)
    except (InputError, msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise ModelFileError(f"{name}: {error}") from None
    return model


def load(path: str | os.PathLike[str]) -> AnyModel:
    """Read a model that `save` wrote. Raises `ModelFileError` if the file is not sound."""
    return from_bytes(Path(path).read_bytes(), os.fspath(path))
