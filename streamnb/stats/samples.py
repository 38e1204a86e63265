"""A sample of each numeric feature, which says where a value stands among the others.

It holds the first `SIZE` values of the latest era, and older ones until those have come. A lesson
names its era and its stamp, so the sample does not depend on the order in which lessons arrive.
For the same reason a retracted value keeps its seat. It is passed over until all seats are taken.
"""

import math
from collections import Counter
from collections.abc import Iterable

import msgspec
import numpy as np

from streamnb.errors import InputError
from streamnb.stats.sums import packed, unpacked
from streamnb.stats.token_table import SUMS, Arrays, TokenTable, admitted
from streamnb.utils.checks import LARGEST
from streamnb.utils.kernel import Floats, inlined, inner, lean

SIZE, _BLOCK = 256, 16

# A feature's row: its lessons, a summary, and from `_VALUES` on the seats. The first `LIVE` seats
# are sorted, and those of retracted values follow. A seat's turn is its stamp less its era's start.
HELD, LIVE, _TAKEN, DISTINCT, MEAN, SPREAD, _FIRST_TURN, _LAST_TURN, _VALUES = range(9)
_TURNS = _VALUES + SIZE
WIDTH = _TURNS + SIZE

_ERA = 2.0**40  # in turns

Seat = tuple[float, float]


class Sample(msgspec.Struct, array_like=True):
    """Each seat is a value and its turn."""

    key: int
    held: int
    live: bytes
    retracted: bytes


class Samples(TokenTable):
    def __init__(self, cap: int) -> None:
        super().__init__(WIDTH, counted=1, cap=cap)

    def listed(self) -> list[Sample]:
        keys, rows = self.rows()
        return list(map(_sample, keys.tolist(), rows))

    def take(self, *samples: Iterable[Sample], less: Iterable[Sample] = ()) -> None:
        """Replace the contents with the sum of these, which may come from anywhere."""
        held, seats, retracted = (
            Counter[int](),
            dict[int, Counter[Seat]](),
            dict[int, Counter[Seat]](),
        )
        for sign, part in [*((1, each) for each in samples), (-1, less)]:
            for sample in part:
                gone = _seats(sample.retracted)
                held[sample.key] += sign * sample.held
                for tally, more in (seats, _seats(sample.live) + gone), (retracted, gone):
                    counter = tally.setdefault(sample.key, Counter())
                    (counter.update if sign > 0 else counter.subtract)(more)
        if not all(0 < key < 2**64 and n < 2**53 for key, n in held.items()):
            raise InputError("it holds an impossible sample")
        self.fill(np.zeros(0, np.uint64), np.zeros((0, WIDTH)), len(held))
        for key, n in (+held).items():
            both = (np.reshape([*each[key].elements()], (-1, 2)) for each in (seats, retracted))
            _seat_all(self.arrays, np.uint64(key), n, *both)


def _sample(key: int, row: Floats) -> Sample:
    seats = row[_VALUES:].reshape(2, SIZE).T
    live, gone = np.split(seats[: int(row[_TAKEN])], [int(row[LIVE])])
    return Sample(key, int(row[HELD]), packed(live), packed(gone[np.lexsort(gone.T)]))


def _seats(data: bytes) -> list[Seat]:
    seats = unpacked(data, min(len(data) // 16, SIZE), 2, signed=True)
    if (abs(seats) > LARGEST).any():
        raise InputError("it holds an impossible sample")
    return list(map(tuple, seats.tolist()))


@inlined
def turn_of(era: float, stamp: float) -> float:
    """Lower turns are seated first."""
    return stamp - era * _ERA


@inlined
def _era(turn: float) -> float:
    return float(-np.floor(turn / _ERA))


@inlined
def era_of(row: Floats) -> float:
    return _era(row[_FIRST_TURN])


@inlined
def is_settled(row: Floats) -> bool:
    """Whether the latest era has every seat."""
    return bool(row[LIVE] == SIZE and _era(row[_LAST_TURN]) == era_of(row))


@inlined
def _below(row: Floats, x: float) -> int:
    """How many of the values are. Counting blocks and then seats is quicker than halving."""
    last, blocks, seats = np.uint64(_VALUES - 1 + row[LIVE]), np.uint64(0), 0
    for end in range(_VALUES + _BLOCK - 1, _TURNS, _BLOCK):
        blocks += np.uint64(_BLOCK * (row[min(np.uint64(end), last)] < x))
    for seat in range(_VALUES, _VALUES + _BLOCK):
        seats += row[min(blocks + np.uint64(seat), last)] < x
    return min(int(np.int64(blocks)) + seats, int(row[LIVE]))


@inlined
def rank_of(row: Floats, x: float) -> tuple[float, bool]:
    """From 0 to 1, with ties in their middle; and whether the sample has that very value."""
    low = high = _below(row, x)
    if low < row[LIVE] and row[_VALUES + low] == x:
        high = _below(row, np.nextafter(x, math.inf))
    return (low + high + 1) / (2 * row[LIVE] + 2), high > low


@inlined
def add(row: Floats, x: float, turn: float) -> None:
    if row[_TAKEN] < SIZE or turn <= row[_LAST_TURN]:
        _offer(row, x, turn)


@inner
def _offer(row: Floats, x: float, turn: float) -> None:
    if row[_TAKEN] < SIZE:
        _swap(row, int(row[LIVE]), int(row[_TAKEN]))
        seat = int(row[LIVE])
        row[LIVE], row[_TAKEN] = seat + 1, row[_TAKEN] + 1
    else:
        seat = SIZE - 1
        while row[_TURNS + seat] != row[_LAST_TURN]:
            seat -= 1
        if (turn, x) >= (row[_LAST_TURN], row[_VALUES + seat]):
            return
    row[_VALUES + seat], row[_TURNS + seat] = x + 0.0, turn
    _sort_in(row, seat)
    while row[LIVE] < row[_TAKEN] == SIZE:
        row[LIVE] += 1
        _sort_in(row, int(row[LIVE]) - 1)
    _summarise(row)


@inner
def retract(row: Floats, x: float, turn: float) -> None:
    for seat in range(int(row[LIVE]) if row[_TAKEN] < SIZE else 0):
        if row[_VALUES + seat] == x and row[_TURNS + seat] == turn:
            row[LIVE] -= 1
            for i in range(seat, int(row[LIVE])):
                _swap(row, i, i + 1)
            _summarise(row)
            return


@lean
def _seat_all(samples: Arrays, key: np.uint64, held: int, seats: Floats, gone: Floats) -> None:
    row = samples[SUMS][admitted(samples, key)]
    row[HELD] = held
    for i in range(len(seats)):
        add(row, seats[i, 0], seats[i, 1])
    for i in range(len(gone)):
        retract(row, gone[i, 0], gone[i, 1])


@inlined
def _swap(row: Floats, i: int, j: int) -> None:
    row[_VALUES + i], row[_VALUES + j] = row[_VALUES + j], row[_VALUES + i]
    row[_TURNS + i], row[_TURNS + j] = row[_TURNS + j], row[_TURNS + i]


@inlined
def _seat(row: Floats, i: int) -> Seat:
    return row[_VALUES + i], row[_TURNS + i]


@inner
def _sort_in(row: Floats, i: int) -> None:
    while i > 0 and _seat(row, i) < _seat(row, i - 1):
        _swap(row, i, i - 1)
        i -= 1
    while i + 1 < row[LIVE] and _seat(row, i + 1) < _seat(row, i):
        _swap(row, i, i + 1)
        i += 1


@inner
def _summarise(row: Floats) -> None:
    values, turns = row[_VALUES : _VALUES + int(row[LIVE])], row[_TURNS:]
    total, distinct, first, last = 0.0, 0, math.inf, -math.inf
    for i in range(len(values)):
        total += values[i] - values[0]
        distinct += i == 0 or values[i] != values[i - 1]
        first, last = min(first, turns[i]), max(last, turns[i])
    mean, squares = row[_VALUES] + total / max(len(values), 1), 0.0
    for x in values:
        squares += (x - mean) ** 2
    row[DISTINCT], row[MEAN], row[SPREAD] = distinct, mean, math.sqrt(squares / max(len(values), 1))
    row[_FIRST_TURN], row[_LAST_TURN] = first, last
