"""The table of cells, whose rows have a slot for each class that a lesson has mentioned."""

from collections.abc import Iterable

import numpy as np

from streamnb.models.adaptive import layout as at
from streamnb.models.adaptive.layout import PER_SLOT, SLOTS
from streamnb.models.adaptive.scales import LONG, MIDDLE
from streamnb.stats.token_table import Dump, TokenTable
from streamnb.utils.kernel import Floats

_ROW_OVERHEAD = 24  # a key, and slots in the index


class Cells(TokenTable):
    """Classes are given by their keys."""

    def __init__(self, max_bytes: int) -> None:
        super().__init__(SLOTS, counted=1, cap=0)
        self._max_bytes, self.slots = max_bytes, dict[int, int]()
        self._arrange([], 0)

    @property
    def _room_for_slots(self) -> int:
        return int(self.sums.shape[1] - SLOTS) // PER_SLOT

    def admit(self, classes: Iterable[int]) -> None:
        if new := [y for y in classes if y not in self.slots]:
            if (room := _room_for(len(self.slots) + len(new))) > self._room_for_slots:
                self._arrange(list(self.slots), room)
            self.slots |= {y: slot for slot, y in enumerate(new, len(self.slots))}

    def keep(self, classes: list[int]) -> None:
        self._arrange(classes, _room_for(len(classes)))

    def rescale(self, factors: Floats) -> None:
        """By a factor for each scale."""
        own = [1.0, factors[LONG], factors[MIDDLE]]
        self.sums[:] *= [*own, *[1.0, *factors, *factors] * self._room_for_slots]

    def evict(self) -> None:
        self.trim(rarity=at.RECENT)

    def dump_of(self, classes: list[int]) -> Dump:
        return self.dump(self._columns(classes))

    def absorb_of(self, classes: list[int], dump: Dump, sign: int) -> None:
        """The classes must have been admitted."""
        self.absorb(dump, self._columns(classes), sign)

    def _columns(self, classes: list[int]) -> list[int]:
        """Those of a row that are about no class, and then these classes'."""
        starts = (SLOTS + PER_SLOT * self.slots[y] for y in classes)
        return [*range(SLOTS), *(start + k for start in starts for k in range(PER_SLOT))]

    def _arrange(self, classes: list[int], room: int) -> None:
        sums, columns = np.zeros((len(self), SLOTS + PER_SLOT * room)), self._columns(classes)
        sums[:, : len(columns)] = self.sums[:, columns]
        self.slots = {y: slot for slot, y in enumerate(classes)}
        of_slots = range(SLOTS, sums.shape[1])
        self.signed = {at.MERIT, *(k for k in of_slots if at.U <= (k - SLOTS) % PER_SLOT < at.H)}
        self.cap = max(self._max_bytes // (8 * sums.shape[1] + _ROW_OVERHEAD), 8)
        self.fill(self.keys, sums)


def _room_for(n: int) -> int:
    """Slots to spare grow with n, so that a new class costs the same at any n.

    The cap depends on the room, so the room must not depend on how the classes came.
    """
    step = 1 << max(n.bit_length() - 3, 0)
    return -(-n // step) * step
