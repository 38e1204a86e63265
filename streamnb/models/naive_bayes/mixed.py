"""Naive Bayes for categories and numbers together."""

from collections.abc import Mapping
from typing import Any

from streamnb.models.counting import Prior
from streamnb.models.naive_bayes.categorical import Categories
from streamnb.models.naive_bayes.gaussian import Gaussians
from streamnb.models.tabular import Binned
from streamnb.stats import bins
from streamnb.utils import checks
from streamnb.utils.checks import Fields
from streamnb.utils.kernel import Floats
from streamnb.utils.locking import locked


class MixedNB(Categories, Gaussians, Binned):
    """Naive Bayes in which text and booleans are categories, and numbers are Gaussian or binned.

    Parameters
    ----------
    alpha, m, p, prior, prior_alpha, max_values, half_life
        As for `CategoricalNB`.
    ddof, max_features
        As for `GaussianNB`.
    bins
        By default numbers are Gaussian. A whole number puts each numeric feature in about that many
        bins. A dict does so for the features that it names, each with a number or with cut points.
    settle_after
        Bins are fitted to this many first lessons, which the model holds whole until then.

    Examples
    --------
    >>> model = MixedNB()
    >>> model.learn_one({"status": "married", "income": 120}, "repays")
    >>> model.learn_one({"status": "single", "income": 85}, "defaults")
    >>> model.predict_one({"status": None, "income": 110})
    'repays'
    """

    kind = "nb"

    def __init__(
        self,
        alpha: float = 1.0,
        m: float | None = None,
        p: float | Mapping[Any, float] | None = None,
        ddof: int = 0,
        bins: bins.Setting = None,
        settle_after: int = 1000,
        prior: Prior = "learned",
        prior_alpha: float = 0.0,
        max_values: int = 100_000,
        max_features: int = 10_000,
        half_life: float | None = None,
    ) -> None:
        super().__init__(half_life, prior, prior_alpha)
        self._use_categories(alpha, m, p, max_values)
        self._use_gaussians(ddof, max_features)
        self._use_bins(bins, None, settle_after)
        self._stores = [self._values, self._moments]

    @property
    @locked
    def fill(self) -> float:
        values, numbers = len(self._values.codes), len(self._moments.features)
        return max(values / self.max_values, numbers / self.max_features)

    @locked
    def contents(self) -> dict[str, Any]:
        return {"Categories": self._values.sizes, "Numbers": self._moments.names}

    def _split(self, x: Fields) -> tuple[Fields, Fields]:
        """The categories, bins among them, and the Gaussian numbers."""
        categories, numbers, wanted = {}, {}, self._bins.wanted
        for name, value in x.items():
            if checks.is_number(value) and not wanted(name):
                numbers[name] = value
            else:
                categories[name] = value
        return self._bins.binned(categories), numbers

    def _categories(self, x: Fields) -> Fields:
        return self._split(x)[0]

    def _count(self, features: Fields, column: int, w: float, sign: int) -> None:
        categories, numbers = self._split(features)
        self._values.count(categories, column, w, sign)
        self._moments.count(numbers, column, w, sign)

    def _log_likelihoods(self, features: Fields) -> Floats:
        categories, numbers = self._split(features)
        codes, encoded = self._values.known(categories), self._moments.encoded(numbers)
        return self._category_scores(codes) + self._gaussian_scores(encoded)
