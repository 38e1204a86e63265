"""The counts by name, as River's naive Bayes classes show them in their attributes."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from streamnb.errors import InputError
from streamnb.features import tokens
from streamnb.features.characters import plain
from streamnb.models.class_counts import ClassCounts
from streamnb.stats.bag_counts import FIRST
from streamnb.stats.token_table import SUMS, find
from streamnb.utils.kernel import Floats
from streamnb.utils.locking import locked


def by_class(counts: ClassCounts, stored: Floats) -> Counter[Any]:
    """From stored weights by column, without the classes that have none."""
    fade = counts.clock.fade
    return Counter({y: stored.item(c) * fade for y, c in counts.classes.ranked if stored[c]})


@locked
def class_totals(model: Any) -> Counter[Any]:
    """Each class's amount of all tokens together."""
    return by_class(model.counts, model.counts.bags.totals)


class TokenCounts:
    """The amount of each token in each class, read as `feature_counts[token][class]`.

    Tokens are stored as hashes, so you can look one up but cannot list them.
    """

    def __init__(self, model: Any) -> None:
        self._model = model

    def get(self, token: Any, default: Any = None) -> Any:
        """The amounts of a field of this name, or else of this word in plain texts."""
        with self._model.lock:
            counts = self._model.counts
            reader, table = counts.reader, counts.bags.table.arrays
            row = find(table, reader.tokens_named([token]))[0]
            names = tokens.names(plain(token))[:-1] if not row and isinstance(token, str) else []
            if token in names:
                row = find(table, reader.one(token)[: len(names)])[names.index(token)]
            return by_class(counts, table[SUMS][row, FIRST:]) if row else default

    def __getitem__(self, token: Any) -> Any:
        return self.get(token, Counter())

    def __contains__(self, token: Any) -> bool:
        return self.get(token) is not None

    def __len__(self) -> int:
        return int(self._model.n_tokens)

    def __iter__(self) -> Iterator[Any]:
        raise InputError("tokens are kept as hashes, so they can be looked up but not listed")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TokenCounts) and self.by_hash() == other.by_hash()

    def by_hash(self) -> dict[int, Counter[Any]]:
        """A copy of all the amounts."""
        with self._model.lock:
            counts = self._model.counts
            rows = zip(*counts.bags.table.rows(), strict=True)
            return {int(token): by_class(counts, sums[FIRST:]) for token, sums in rows}
