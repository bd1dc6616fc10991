"""What a model keeps of older series: the unit-free averages of groups that move alike."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from gluonts_tfc.datsing.borrowing.groups import Groups
from gluonts_tfc.datsing.borrowing.pool import Pool
from gluonts_tfc.series.details import Details

MIN_MEMBERS, _MAX_PROFILES = 2, 64
_SAMPLE, _COMPONENTS, _POINTS_AT_ONCE = 256, 32, 500_000


@dataclass(frozen=True)
class Profiles:
    """Each profile averages the roots of at least two series, after their levels are taken out."""

    curves: np.ndarray  # (profiles, steps), about 1 on average; NaN where too few series have data
    scatter: np.ndarray  # (profiles,) how far its members stray from it
    groups: Groups


@dataclass(frozen=True)
class Aligned:
    """The steps of `pool` from `firsts` on, on one axis."""

    pool: Pool
    firsts: np.ndarray  # (series,)
    leveling: np.ndarray  # (steps,) each step's weight in a series' level
    matching: np.ndarray  # (steps,) and in what counts as moving alike

    @property
    def sample(self) -> np.ndarray:
        """Rows spread evenly over the lengths, which always include the two longest."""
        order = np.argsort(-self.pool.lengths, kind="stable")
        return np.union1d(order[:MIN_MEMBERS], order[:: -(-len(order) // _SAMPLE)])

    def common_curve(self) -> np.ndarray:
        """The curve that a sample shares, when each series is that curve times a level."""
        roots = self._roots(self.sample)
        counts, curve = np.isfinite(roots).sum(0), np.ones(len(self.leveling))
        for _ in range(3):
            curve = np.nansum(roots / self._levels(roots, curve), 0) / counts.clip(1)
            curve /= np.average(curve, weights=self.leveling * (counts > 0) + 1e-300) or 1
        return np.where(counts >= min(MIN_MEMBERS, len(roots)), curve, np.nan)

    def unit_free(self, rows: np.ndarray, common: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Roots over their level, with `common` in their gaps, and the levels."""
        roots, common = self._roots(rows), np.nan_to_num(common)
        levels = self._levels(roots, common)
        return np.where(np.isnan(roots), common, roots / levels), levels[:, 0]

    def batches(self) -> Iterator[np.ndarray]:
        rows, size = np.arange(len(self.pool)), max(_POINTS_AT_ONCE // len(self.leveling), 1)
        return (rows[first : first + size] for first in range(0, len(rows), size))

    def _roots(self, rows: np.ndarray) -> np.ndarray:
        return self.pool.select(rows).roots(self.firsts[rows], len(self.leveling))

    def _levels(self, roots: np.ndarray, curve: np.ndarray) -> np.ndarray:
        seen = np.isfinite(roots)
        total = np.where(seen, roots, 0) @ (self.leveling * (curve > 0))
        levels = total / (seen @ (self.leveling * curve)).clip(1e-300)
        return np.where(levels > 0, levels, 1.0)[:, None]


def build_profiles(aligned: Aligned, planned: Sequence[Details]) -> Profiles:
    """Two passes over the pool, in batches: one groups the series, and one averages them."""
    common, series = aligned.common_curve(), aligned.pool.series

    def shapes(rows: np.ndarray) -> np.ndarray:
        curves = aligned.unit_free(rows, common)[0]
        return np.log((curves + 0.1) / (np.nan_to_num(common) + 0.1)) * aligned.matching**0.5

    # Series are grouped by the sample's first principal components, which keeps memory small.
    sample = shapes(aligned.sample)
    basis = np.linalg.qr(sample.T @ np.linalg.eigh(sample @ sample.T)[1][:, -_COMPONENTS:])[0]
    members = _bisect(np.concatenate([shapes(rows) @ basis for rows in aligned.batches()]))
    counts = np.bincount(members)[:, None]
    sums, squares = np.zeros((2, len(counts), len(common)))
    log_levels = np.log(series.units) / 2
    for rows in aligned.batches():
        curves, levels = aligned.unit_free(rows, common)
        indicator = csr_array(np.eye(len(counts))[:, members[rows]])
        sums += indicator @ curves
        squares += indicator @ curves**2
        log_levels[rows] += np.log(levels)
    means = sums / counts
    variances = (squares - counts * means**2).clip(0) / (counts - 1).clip(1)
    return Profiles(
        np.where(np.isfinite(common), means, np.nan),
        np.average(variances, 1, aligned.leveling) ** 0.5,
        Groups.of(series.details, members, log_levels, planned),
    )


def _bisect(points: np.ndarray) -> np.ndarray:
    """(points,) cluster numbers. The loosest cluster is cut across its first principal axis.

    Unlike k-means, this draws nothing at random and keeps to a least size.
    """
    members, heap, count = np.zeros(len(points), np.int32), [(0.0, 0, np.arange(len(points)))], 1
    while heap and count < _MAX_PROFILES:
        _, number, rows = heapq.heappop(heap)
        if len(rows) < 2 * MIN_MEMBERS:
            continue
        centred = points[rows] - points[rows].mean(0)
        scores = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1]
        order = scores.argsort(kind="stable")
        sizes = np.arange(MIN_MEMBERS, len(rows) - MIN_MEMBERS + 1)  # of the lower half
        between = scores[order].cumsum()[sizes - 1] ** 2 / (sizes * (len(rows) - sizes))
        halves = np.split(rows[order], [sizes[between.argmax()]])
        for label, half in zip((number, count), halves, strict=True):
            members[half] = label
            heapq.heappush(heap, (-points[half].var(0).sum() * len(half), label, half))
        count += 1
    return members
