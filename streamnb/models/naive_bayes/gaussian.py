"""Naive Bayes for numbers."""

from typing import Any

import numpy as np

from streamnb.errors import InputError
from streamnb.models.counting import Counting, Prior
from streamnb.models.tabular import Tabular
from streamnb.stats.moments import Moments, log_density, normals, tally
from streamnb.utils import checks
from streamnb.utils.checks import Fields
from streamnb.utils.kernel import Floats, kernel
from streamnb.utils.locking import locked
from streamnb.wording import brief


class Gaussians(Counting):
    """The counting and scoring of numbers, which `MixedNB` shares."""

    def _use_gaussians(self, ddof: int, max_features: int) -> None:
        self.ddof = checks.whole("ddof", ddof, 0, 1)
        self.max_features = checks.whole("max_features", max_features, 2)
        self._moments = Moments(self.max_features)

    def _gaussian_scores(self, encoded: bytes) -> Floats:
        return _scores(encoded, self._clock.fade, self.ddof, self._moments.cells)


class GaussianNB(Gaussians, Tabular):
    """Naive Bayes in which each feature is normal within each class.

    Its answers do not depend on a feature's unit. A class whose n values of a feature are all alike
    takes that feature's overall variance over n², and a feature that never varies is skipped.

    Parameters
    ----------
    ddof
        0 for the population variance, as in River and scikit-learn; 1 for the sample variance.
    prior, prior_alpha, half_life
        As for `CategoricalNB`.
    max_features
        The most features to keep. Past it, the rarest are evicted.

    Examples
    --------
    >>> model = GaussianNB()
    >>> for links, label in [(0, "ham"), (0, "ham"), (2, "spam"), (5, "spam")]:
    ...     model.learn_one({"links": links}, label)
    >>> model.predict_one({"links": 0}), model.predict_one({"links": 30})
    ('ham', 'spam')
    """

    kind = "gaussiannb"

    def __init__(
        self,
        ddof: int = 0,
        prior: Prior = "learned",
        prior_alpha: float = 0.0,
        max_features: int = 10_000,
        half_life: float | None = None,
    ) -> None:
        super().__init__(half_life, prior, prior_alpha)
        self._use_gaussians(ddof, max_features)
        self._stores = [self._moments]

    @property
    @locked
    def fill(self) -> float:
        return len(self._moments.features) / self.max_features

    @locked
    def contents(self) -> dict[str, Any]:
        return {"Numbers": self._moments.names}

    def _features(self, x: Any) -> Fields:
        fields = checks.fields(x)
        if str in map(type, fields.values()):
            name, value = next(item for item in fields.items() if isinstance(item[1], str))
            raise InputError(
                f"the feature {brief(name)} must be a number, got {brief(value)}; "
                "MixedNB (--model nb) takes categories too"
            )
        return fields

    def _count(self, features: Fields, column: int, w: float, sign: int) -> None:
        self._moments.count(features, column, w, sign)

    def _log_likelihoods(self, features: Fields) -> Floats:
        return self._gaussian_scores(self._moments.encoded(features))

    def _count_at_once(self, x: Any, column: int, w: float) -> bool:
        if encoded := self._moments.familiar(x):
            tally(encoded, column, w, 1, self._moments.cells)
        return bool(encoded)

    def _score_at_once(self, x: Any) -> Floats:
        encoded = self._moments.familiar(x)
        return self._gaussian_scores(encoded) if encoded else super()._score_at_once(x)


@kernel
def _scores(record: bytes, fade: float, ddof: int, cells: Floats) -> Floats:
    numbers = np.frombuffer(record, np.float64)
    n, n_classes = len(numbers) // 2, cells.shape[1]
    scores, normal = np.zeros(n_classes), np.empty((n_classes, 2))
    for i in range(n):
        if numbers[i] >= 0 and normals(cells[int(numbers[i])], fade, ddof, normal):
            for c in range(n_classes):
                scores[c] += log_density(numbers[n + i], normal[c, 0], normal[c, 1])
    return scores
