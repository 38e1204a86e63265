"""A classifier that decides by least expected loss."""

import os
import warnings
from collections.abc import Collection, Iterator
from types import MethodType
from typing import Any, Self

import numpy as np
from river import base

from streamnb.base import warn_of_subclasses
from streamnb.errors import InputError
from streamnb.models.classifier import AnyModel, Model
from streamnb.models.risk import Costs, Loss
from streamnb.persistence import modelfile
from streamnb.persistence.atomic import replacing
from streamnb.utils import frames
from streamnb.utils.locking import Guarded, all_locked, locked
from streamnb.utils.vectors import Coded

_PASSED_ON = {
    *("lesson", "relabel", "apply", "apply_many", "retract"),
    *("predict_learn", "predict_learn_many", "debug_one"),
    *("classes", "class_counts", "n_lessons", "half_life", "decisions"),
    *("time_scales", "time_scale", "is_drifting"),
    *("joint_log_likelihood", "joint_log_likelihood_many"),
}

_ALL_CLASSES_BY = 1000  # lessons


class MinRisk(Guarded, base.Classifier):
    """Wraps any classifier, and predicts the action whose expected loss is least.

    Learning, probabilities and the lesson contract are those of the wrapped model.

    Parameters
    ----------
    model
        A classifier that gives probabilities: one of streamnb's, or any of River's.
    loss
        `loss[action][true class]`. A cell that is left out costs 0, and an action with a bare
        number costs that whatever the class. Actions need not be classes. A cost for a class that
        the model does not have brings a warning, if that looks like a slip.

    Examples
    --------
    >>> from streamnb import SpamFilter
    >>> loss = {"pass": {"spam": 1}, "block": {"ham": 10}, "review": 0.2}
    >>> model = MinRisk(SpamFilter(), loss)
    >>> model.learn_one("WIN a free prize, call now!", "spam")
    >>> model.learn_one("Are we still on for lunch?", "ham")
    >>> model.predict_one("Call now")
    'review'
    """

    kind = "minrisk"
    _wraps = "model"

    def __init__(self, model: Any, loss: Loss) -> None:
        self.model = model
        self._set_lock()
        last = getattr(model, "_last_step", model)  # of a pipeline
        self.costs = Costs(loss, last.as_class) if hasattr(last, "as_class") else Costs(loss)
        self.loss = self.costs.loss

    def __getattr__(self, name: str) -> Any:
        if name not in _PASSED_ON:
            raise AttributeError(f"'MinRisk' object has no attribute {name!r}")
        with self._lock:
            found = getattr(self.model, name)
        if isinstance(self.model, Guarded) or not callable(found):
            return found
        return MethodType(locked(lambda _, *args, **kwargs: found(*args, **kwargs)), self)

    def __getstate__(self) -> dict[str, Any]:
        """A model with a lock pickles itself, so wrappers that share one still do afterwards."""
        return vars(self).copy() if isinstance(self.model, Guarded) else super().__getstate__()

    @locked
    def learn_one(self, x: Any, y: Any, w: float = 1.0, reporter: Any = None) -> None:
        """Teach the wrapped model that the record `x` has the label `y`.

        The weight `w` and the `reporter` are passed on only if they are given.
        """
        given = ({} if w == 1 else {"w": w}) | ({} if reporter is None else {"reporter": reporter})
        self.model.learn_one(x, y, **given)

    @locked
    def learn_many(self, X: Any, y: Any, **kwargs: Any) -> None:
        """Teach the wrapped model each row of `X`, with the labels `y`."""
        self.model.learn_many(X, y, **kwargs)

    @locked
    def predict_proba_one(self, x: Any, **kwargs: Any) -> Any:
        """Return the wrapped model's probabilities for the record `x`."""
        return self.model.predict_proba_one(x, **kwargs)

    @locked
    def predict_proba_many(self, X: Any) -> Any:
        """Return the wrapped model's probabilities for each row of `X`."""
        return self.model.predict_proba_many(X)

    def risks(self, x: Any) -> dict[Any, float]:
        """Return each action's expected loss for `x`, or `{}` while there are no probabilities."""
        proba = self.predict_proba_one(x)
        self._warn_of_slips(proba)
        return self.costs.risks(proba) if proba else {}

    def predict_one(self, x: Any, **kwargs: Any) -> Any:
        """Return the action of least expected loss for `x`, or `None` before any lesson."""
        proba = self.predict_proba_one(x, **kwargs)
        self._warn_of_slips(proba)
        return self.costs.decide(proba) if proba else None

    def predict_many(self, X: Any) -> Any:
        """Return a series with the action of least expected loss for each row of `X`."""
        proba = frames.columns(self.predict_proba_many(X))
        self._warn_of_slips(proba)
        if not proba:
            return frames.series([None] * len(X), like=X)
        least = self.costs.least({y: np.array(column, float) for y, column in proba.items()})
        return frames.series(Coded([*self.loss], np.broadcast_to(least, len(X))).items(), like=X)

    def merge(self, other: Self, base: Self | None = None) -> None:
        """Merge the model that `other` wraps into this one's, less any common `base`."""
        with all_locked(self, other, base):
            self.model.merge(without_costs(other), without_costs(base))

    def to_bytes(self) -> bytes:
        """Return the bytes of a model file that holds the costs and the wrapped model."""
        if not _is_ours(self.model):
            raise InputError("only a MinRisk around one of streamnb's own models can be saved")
        recipe = modelfile.Recipe(self.kind, {"loss": self.loss}, "")
        return modelfile.pack(modelfile.Contents(recipe, 0, 0, self.model.to_bytes()))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the costs and the wrapped model to `path`, which `streamnb.load` can read."""
        with replacing(path) as file:
            file.write(self.to_bytes())
            warn_of_subclasses(self, self.model)

    def _warn_of_slips(self, classes: Collection[Any]) -> None:
        """A class may be yet to come, unless another has no cost or the model has learned much."""
        try:
            if classes:
                self.costs.check(classes)
        except InputError as error:
            is_late = getattr(self.model, "n_lessons", 0) >= _ALL_CLASSES_BY
            if is_late or not self.costs.name_all(classes):
                warnings.warn(str(error), stacklevel=3)

    @property
    def _multiclass(self) -> bool:
        return bool(self.model._multiclass)

    def _more_tags(self) -> set[str]:
        return set(self.model._tags)

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        from streamnb.models.naive_bayes.gaussian import GaussianNB

        yield {"model": GaussianNB(), "loss": {True: {False: 9}, False: {True: 1}}}


def without_costs(model: Any) -> Any:
    return model.model if isinstance(model, MinRisk) else model


def model_and_costs(model: AnyModel | MinRisk) -> tuple[AnyModel, Costs | None]:
    """For a stream: the model that learns, and the costs if there are any."""
    inner, costs = (model.model, model.costs) if isinstance(model, MinRisk) else (model, None)
    if not _is_ours(inner):
        got = type(inner).__name__
        raise InputError(f"a stream needs one of streamnb's classifiers, got {got}")
    return inner, costs


def _is_ours(model: object) -> bool:
    """To `isinstance`, a pipeline passes for its last step."""
    return isinstance(model, Model) and not hasattr(model, "_last_step")
