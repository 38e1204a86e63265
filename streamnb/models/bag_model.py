"""A classifier of bags of tokens."""

import abc
from collections.abc import Iterator
from typing import Any

from streamnb.models.counting import Counting, Prior
from streamnb.stats.bag_counts import BagCounts, bag_of, is_bag, parts
from streamnb.utils import checks
from streamnb.utils.kernel import Floats
from streamnb.utils.locking import locked


class BagModel(Counting):
    _store_type = BagCounts

    def __init__(
        self,
        max_tokens: int,
        half_life: float | None,
        prior: Prior = "learned",
        prior_alpha: float = 0.0,
    ) -> None:
        super().__init__(half_life, prior, prior_alpha)
        self.max_tokens = checks.whole("max_tokens", max_tokens, 2)
        self._bags = self._store_type(self.max_tokens)
        self._stores = [self._bags]

    @property
    @locked
    def n_tokens(self) -> int:
        """How many tokens the table holds: at most `max_tokens`."""
        return len(self._bags.table)

    @property
    @locked
    def fill(self) -> float:
        return self._bags.fill

    def contents(self) -> dict[str, Any]:
        return {"Tokens": self.n_tokens}

    @abc.abstractmethod
    def _names(self, x: Any) -> list[str]:
        """A name for each token of the record's bag."""

    def _count(self, features: bytes, column: int, w: float, sign: int) -> None:
        self._bags.count(features, column, w, sign)

    def _count_at_once(self, x: Any, column: int, w: float) -> bool:
        self._count(self._features(x), column, w, 1)
        return True

    def _is_sound(self, lesson: Any) -> bool:
        return super()._is_sound(lesson) and is_bag(lesson.features)

    def _terms(self, x: Any) -> Iterator[tuple[str, Floats]]:
        """This suits a model in which each token adds a term of its own."""
        tokens, amounts = parts(self._features(x))
        for i, name in enumerate(self._names(x)):
            yield name, self._log_likelihoods(bag_of(tokens[i : i + 1], amounts[i : i + 1]))
