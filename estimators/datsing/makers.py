"""Ways to make new series from real ones. A maker returns (count, time), with NaN for padding."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.ndimage import convolve1d

from estimators.datsing.m4 import logarithms
from gluonts_tfc.datasets.synthetic import synthetic_series
from gluonts_tfc.series.packed import PackedSeries

Maker = Callable[[int, Generator], np.ndarray]
_BATCH = 2_000


def make(maker: Maker, count: int, seed: int) -> list[np.ndarray]:
    """About this many series, without their padding."""
    rng = np.random.default_rng(seed)
    rows = (row for _ in range(0, count, _BATCH) for row in maker(_BATCH, rng).astype(np.float32))
    usable = (row for row in rows if np.isfinite(row[-2:]).all() and not np.isinf(row).any())
    return [row[np.isfinite(row).argmax() :] for row in usable]


# Makers of logarithms.


def pieces(series: PackedSeries, length: int) -> Maker:
    """Random stretches of real series; short ones come whole."""

    def maker(count: int, rng: Generator) -> np.ndarray:
        drawn = series.select(rng.integers(len(series), size=count))
        spare = (drawn.lengths - length).clip(min=0)
        return logarithms(drawn.without_last(rng.integers(spare + 1)), length)

    return maker


def smoothed_quarters(series: PackedSeries, length: int) -> Maker:
    """Quarterly series, averaged over a year to take their seasons out."""
    source = pieces(series, length + 3)
    return lambda count, rng: convolve1d(source(count, rng), np.full(4, 0.25), origin=-2)[:, 3:]


def adjusted_quarters(series: PackedSeries, length: int) -> Maker:
    """Quarterly series less their mean season, which keeps their noise."""
    source = pieces(series, length)

    def maker(count: int, rng: Generator) -> np.ndarray:
        rows = source(count, rng)
        changes = np.nanmean(np.diff(rows, prepend=np.nan).reshape(count, -1, 4), 1)
        season = (changes - changes.mean(1, keepdims=True)).cumsum(1)
        return rows - np.tile(season, length // 4)

    return maker


def stretched(source: Maker, factor: int) -> Maker:
    """Interpolated to `factor` times the frequency."""

    def maker(count: int, rng: Generator) -> np.ndarray:
        rows, share = source(count, rng), np.arange(1, factor + 1) / factor
        return (rows[:, :-1, None] + np.diff(rows)[..., None] * share).reshape(count, -1)

    return maker


def pooled(source: Maker, factor: int) -> Maker:
    """Summed to a lower frequency."""
    return lambda count, rng: np.log(np.exp(source(count, rng)).reshape(count, -1, factor).sum(2))


# Makers of series.


def unchanged(source: Maker) -> Maker:
    return lambda count, rng: np.exp(source(count, rng))


def products(source: Maker) -> Maker:
    """Weighted products of pairs: new series with real noise and seasons."""
    return lambda count, rng: np.exp(
        sum(source(count, rng) * rng.uniform(0.1, 1.1, (count, 1)) for _ in range(2))
    )


def synthetic(length: int, seasons: tuple[int, int], trends: Maker | None = None) -> Maker:
    """Generated seasons and noise, over generated trends or over `trends`."""
    return lambda count, rng: synthetic_series(
        count, length, seasons, int(rng.integers(2**31)), trends and trends(count, rng)
    )
