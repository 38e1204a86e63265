"""Batch EM on coded records, beside counts that need no guess.

A step takes counts c to `rest` + E(records | the tables that c gives). It never lowers the
objective, which is the records' log-likelihood + Σ (ess·prior + rest)·log(table).
"""

import math
from typing import NamedTuple

import numpy as np

from streamnb.network import expectation
from streamnb.network.tables import SIZE, WIDTH, Tables
from streamnb.stats.moments import CELL, LESSONS, W
from streamnb.utils.kernel import Floats, Ints, Mask

CONVERGED = 1e-4  # nats, gained by three steps on all the records together
NEARLY_CONVERGED = 0.02

_LONGEST_LEAP = 32.0
_RESTART_RECORDS, _RESTART_STEPS = 1000, 45
_BETTER_BY = 1.0  # nats. The same optimum with its states in another order is no better.


class Step(NamedTuple):
    before: Floats  # the counts that gave the tables
    expected: Floats
    after: Floats
    objective: float  # of `before`


class Problem:
    """`values` has a row of codes and numbers for each record, with NaN in its gaps."""

    def __init__(self, rest: Tables, fade: float, values: Floats, weights: Floats) -> None:
        self._rest, self._fade, self._values, self._weights = rest, fade, values, weights
        self._expectation = expectation.Expectation(rest, values, weights)
        sizes, widths = rest.layout[:, SIZE], rest.layout[:, WIDTH]
        self._rows = np.repeat(np.arange((sizes // widths).sum()), widths.repeat(sizes // widths))
        self._virtual = rest.ess.repeat(sizes) * rest.prior

    def step(self, counts: Floats) -> Step:
        tables, fade = self._rest.holding(counts), self._fade
        expected, fit = self._expectation.under(tables, fade)
        alphas, known = self._virtual + fade * counts, self._virtual + fade * self._rest.counts
        at = np.flatnonzero(tables.is_discrete & (known > 0) & (alphas > 0))
        logs = np.log(alphas[at] / np.bincount(self._rows, alphas)[self._rows[at]])
        objective = fade * fit + float((known[at] * logs).sum())
        objective += sum(self._normal_fit(tables, n.name) for n in tables.nodes if n.gaussian)
        return Step(counts, expected, self._rest.plus(expected, 1), objective)

    def _normal_fit(self, tables: Tables, name: str) -> float:
        """−Σ w·(log σ² + (s² + (m − μ)²)/σ²)/2, for `rest`'s weight w, mean m and variance s²."""
        weights = self._fade * self._rest.of(name)[..., W]
        m, s2 = np.moveaxis(self._rest.normals(name, self._fade), -1, 0)
        mean, variance = np.moveaxis(tables.normals(name, self._fade), -1, 0)
        if not (weights.any() and variance.all()):
            return 0.0
        return -float((weights * (np.log(variance) + (s2 + (m - mean) ** 2) / variance)).sum()) / 2

    def climb(self, counts: Floats, steps: int, enough: float = CONVERGED) -> Step:
        """About so many steps, by SQUAREM, or fewer once three gain no more than `enough`.

        From c₀, c₁ and c₂, with r = c₁ − c₀ and v = c₂ − 2c₁ + c₀, it leaps to c₀ + 2ar + a²v,
        where a = |r|/|v|. The lengths are those of relative changes, and Gaussians do not leap.
        """
        is_discrete, best = self._rest.is_discrete, self.step(counts)
        for _ in range(max(steps // 3, 1)):
            first, second = best, self.step(best.after)
            r = np.where(is_discrete, first.after - first.before, 0.0)
            v = np.where(is_discrete, second.after - first.after, 0.0) - r
            scale = 1 / (self._fade * np.abs(first.after) + 1)
            length, bend = (float((scale * (self._fade * x) ** 2).sum()) for x in (r, v))
            a = min(max(math.sqrt(length / bend), 1.0), _LONGEST_LEAP) if bend else 1.0
            leap = np.maximum(first.before + 2 * a * r + a * a * v, second.after / 4)
            landed = self.step(np.where(is_discrete, leap, second.after))
            best = self.step(landed.after)
            if not best.objective >= second.objective:
                best = second
            if not best.objective - first.objective > enough:
                break
        return best

    def restarted(
        self, best: Step, hidden: list[int], random: np.random.Generator, afforded: float
    ) -> Step:
        """The better of `best` and a climb from a fresh start of the hidden variables' tables.

        That start gives each hidden state a few records by chance, and climbs on a sample, for
        no more than the `afforded` expectations of one record.
        """
        rest, n = self._rest, len(self._values)
        widths, total = rest.layout[hidden, WIDTH], self._weights.sum()
        picked = random.choice(n, 2 * widths.max(), p=self._weights / total)
        seeds = self._values[picked]
        for variable, width in zip(hidden, widths, strict=True):
            seeds[:, variable] = random.permutation(len(seeds)) % width
        ones = np.full(len(seeds), 1 / self._fade)
        seeded = expectation.expected(rest.holding(best.after), self._fade, seeds, ones)
        start = np.where(_tables_of(rest, hidden), seeded, best.after)
        some = random.permutation(n)[: int(min(afforded / _RESTART_STEPS, _RESTART_RECORDS))]
        if not (part := self._weights[some].sum()):
            return best
        sample = Problem(rest, self._fade, self._values[some], self._weights[some] * total / part)
        other = self.climb(sample.climb(start, _RESTART_STEPS, NEARLY_CONVERGED).after, 3)
        return other if other.objective > best.objective + _BETTER_BY else best

    def by_lesson(self, step: Step, copies: Ints) -> Floats:
        """The step's sums, in which a Gaussian's cell counts every copy of a record as a lesson."""
        tables = self._rest.holding(step.before)
        if tables.is_discrete.all() or (copies == 1).all():
            return step.expected
        expected, at = step.expected.copy(), np.flatnonzero(~tables.is_discrete)[LESSONS::CELL]
        for n in np.unique(copies[copies > 1]):
            rows = copies == n
            once = expectation.expected(tables, self._fade, self._values[rows], self._weights[rows])
            expected[at] += (n - 1) * once[at]
        return expected


def _tables_of(tables: Tables, variables: list[int]) -> Mask:
    """The entries of the tables that have any of these variables."""
    names = {tables.nodes[i].name for i in variables}
    has = [not names.isdisjoint([node.name, *node.parents]) for node in tables.nodes]
    return np.repeat(has, tables.layout[:, SIZE])
