"""The table of cells, whose rows have a slot for each class that a lesson has mentioned."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from streamnb.models.adaptive import layout as at
from streamnb.models.adaptive.layout import PER_CLASS, PLANES
from streamnb.models.adaptive.scales import LONG, N_SCALES
from streamnb.stats.token_table import Dump, TokenTable
from streamnb.utils.kernel import Floats

_ROW_OVERHEAD = 24  # a key, and slots in the index


class Cells(TokenTable):
    """`slots` is replaced when it changes, so an old one still fits the notes that it was for."""

    def __init__(self, max_bytes: int) -> None:
        super().__init__(PLANES, counted=1, cap=0)
        self._max_bytes, self.slots = max_bytes, dict[Any, int]()
        self._arrange([], 0)

    @property
    def _room_for_slots(self) -> int:
        return int(self.sums.shape[1] - PLANES) // PER_CLASS

    def admit(self, classes: Iterable[Any]) -> None:
        """Slots to spare grow with their number, so that a new class costs the same at any."""
        if new := [y for y in classes if y not in self.slots]:
            n = len(self.slots) + len(new)
            if n > self._room_for_slots:
                self._arrange(list(self.slots), n + n // 4)
            self.slots = {y: slot for slot, y in enumerate([*self.slots, *new])}

    def keep(self, classes: list[Any]) -> None:
        self._arrange(classes, len(classes))

    def rescale(self, factors: Floats) -> None:
        """By a factor for each scale."""
        room = self._room_for_slots
        self.sums[:, [at.RECENT, at.MERIT]] *= factors[LONG]
        self.sums[:, PLANES + room :] *= np.tile(factors, 2 * room)

    def evict(self) -> None:
        self.trim(rarity=at.RECENT)

    def dump_of(self, classes: list[Any]) -> Dump:
        return self.dump(self._columns(classes))

    def absorb_of(self, classes: list[Any], dump: Dump, sign: int) -> None:
        self.admit(classes)
        self.absorb(dump, self._columns(classes), sign)

    def _columns(self, classes: list[Any]) -> list[int]:
        return _columns([self.slots[y] for y in classes], self._room_for_slots)

    def _arrange(self, classes: list[Any], room: int) -> None:
        sums = np.zeros((len(self), PLANES + PER_CLASS * room))
        sums[:, _columns(range(len(classes)), room)] = self.sums[:, self._columns(classes)]
        self.slots = {y: slot for slot, y in enumerate(classes)}
        self.signed = {at.MERIT, *range(PLANES + room, PLANES + room + N_SCALES * room)}
        self.cap = max(self._max_bytes // (8 * sums.shape[1] + _ROW_OVERHEAD), 8)
        self.fill(self.keys, sums)


def _columns(slots: Sequence[int], room: int) -> list[int]:
    """Those of a row that are about no class, and then these slots' in each plane."""
    by_scale = [N_SCALES * slot + scale for slot in slots for scale in range(N_SCALES)]
    signed = [PLANES + room + k for k in by_scale]
    squares = [k + N_SCALES * room for k in signed]
    return [*range(PLANES), *(PLANES + slot for slot in slots), *signed, *squares]
