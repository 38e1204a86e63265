"""What a classifier of bags of tokens has learned."""

from typing import Any

from streamnb.features.bags import BagReader, words_of
from streamnb.models.class_counts import ClassCounts
from streamnb.stats.bag_counts import BagCounts
from streamnb.stats.classes import Classes
from streamnb.stats.token_table import find
from streamnb.utils import checks
from streamnb.utils.checks import Fields


class Vocabulary(ClassCounts):
    reader: BagReader

    def __init__(
        self,
        reader: BagReader,
        classes: Classes,
        max_tokens: int,
        half_life: float | None,
        store: type[BagCounts] = BagCounts,
    ) -> None:
        max_tokens = checks.whole("max_tokens", max_tokens, 2)
        self.bags = store(max_tokens)
        super().__init__(reader, [self.bags], classes, half_life)
        self.settings["max_tokens"] = max_tokens

    @property
    def size(self) -> int:
        return len(self.bags.table)

    @property
    def fill(self) -> float:
        return self.size / self.bags.table.cap

    def contents(self) -> dict[str, Any]:
        return {"Tokens": self.size}

    def knows(self, x: Fields) -> bool:
        return bool(find(self.bags.table.arrays, self.reader.tokens_named(x)).any())

    def count(self, features: bytes, column: int, w: float, sign: int) -> None:
        self.bags.count(words_of(features), column, w, sign)

    def count_at_once(self, x: Any, column: int, w: float) -> bool:
        self.bags.count(self.reader.one(x), column, w, 1)
        return True
