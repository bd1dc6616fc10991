"""What each bundled backbone trains on: M4's training files, and synthetic series."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from scipy.ndimage import convolve1d
from scipy.sparse.csgraph import connected_components

from gluonts_tfc.copies import find_copies
from gluonts_tfc.datasets import load_dataset
from gluonts_tfc.datasets.competition import NAMES
from gluonts_tfc.datasets.synthetic import synthetic_series
from gluonts_tfc.series import PackedSeries, concatenate, pack, pack_arrays


@dataclass(frozen=True)
class Part:
    series: PackedSeries
    share: float  # of its group's windows
    reach: int  # see `Windows.draw_in`


@dataclass(frozen=True)
class Group:
    """Parts with the same seasons, which can share a batch."""

    seasons: tuple[int, int]
    parts: list[Part]
    share: float = 1.0  # of the batches


def m4_file(folder: Path, period: str) -> Path:
    return min(folder.glob(f"{period}-train*.csv*"))


def held_out(series: PackedSeries, period: str) -> np.ndarray:
    """The mask of the M4 series that no backbone trains on."""
    if period not in ("Hourly", "Weekly"):
        return np.arange(len(series)) % 20 == 0
    # Many of these are near copies of one another, so whole clusters are held out.
    recent = _latest(series, series.lengths.min())
    clusters = connected_components(np.corrcoef(np.diff(recent)) > 0.8)[1]
    return clusters % 3 == 1


@cache
def m4(folder: Path, period: str) -> tuple[PackedSeries, PackedSeries]:
    """The training and validation series, without copies of any evaluation series."""
    series = pack(load_dataset(m4_file(folder, period)).train)
    evaluation = concatenate([pack(load_dataset(name).train) for name in NAMES])
    usable, validation = ~find_copies(series, evaluation), held_out(series, period)
    return series.select(usable & ~validation), series.select(usable & validation)


def _latest(series: PackedSeries, length: int) -> np.ndarray:
    """Logarithms of the latest points as (series, length), padded with NaN on the left."""
    points = series.ends[:, None] + np.arange(-length, 0)
    values = np.where(points >= series.starts[:, None], series.values[points.clip(min=0)], np.nan)
    return np.log(values.astype(np.float64))


def _resample(rows: np.ndarray, count: int, seed: int) -> np.ndarray:
    return rows[np.random.default_rng(seed).integers(len(rows), size=count)]


def _stretch(trends: np.ndarray, factor: int) -> np.ndarray:
    """Interpolate to `factor` times the frequency."""
    share = np.arange(1, factor + 1) / factor
    return (trends[:, :-1, None] + np.diff(trends)[..., None] * share).reshape(len(trends), -1)


def _generate(
    count: int, length: int, seasons: tuple[int, int], seed: int, trends: np.ndarray | None = None
) -> PackedSeries:
    chunks = (
        synthetic_series(
            500,
            length,
            seasons,
            seed * 1_000 + chunk,
            None if trends is None else _resample(trends, 500, chunk)[:, -length:],
        )
        for chunk in range(count // 500)
    )
    return _pack_rows(chunks)


def _mix(series: PackedSeries, count: int, length: int) -> PackedSeries:
    """Weighted products of pairs of real series: new series with real noise and seasons."""
    logarithms = _latest(series, length)
    weights = np.random.default_rng(2).uniform(0.1, 1.1, (2, count, 1))
    first, second = (_resample(logarithms, count, seed) for seed in (0, 1))
    return _pack_rows([np.exp(weights[0] * first + weights[1] * second)])


def _pack_rows(chunks: Iterable[np.ndarray]) -> PackedSeries:
    rows = (row[np.isfinite(row).argmax() :] for chunk in chunks for row in chunk)
    return pack_arrays((None, row) for row in rows if np.isfinite(row[-1]))


def _quarterly_trends(folder: Path, length: int) -> np.ndarray:
    """M4's quarterly series, averaged over a year to take their seasons out."""
    logarithms = _latest(m4(folder, "Quarterly")[0], length + 3)
    return convolve1d(logarithms, np.full(4, 0.25), origin=-2)[:, 3:]


def _weekly_pieces(folder: Path, length: int) -> np.ndarray:
    series = m4(folder, "Weekly")[0]
    pieces = [_latest(series.without_last(back), length) for back in range(0, 2_000, 100)]
    return np.concatenate([rows[np.isfinite(rows).sum(1) >= 80] for rows in pieces])


def yearly(folder: Path) -> list[Group]:
    seasons = (1, 1)
    real = m4(folder, "Yearly")[0]
    of_quarters = _quarterly_trends(folder, 160)[:, 3::4]
    parts = [
        Part(real, 0.6, 10),
        Part(_pack_rows([np.exp(of_quarters)]), 0.15, 10),
        Part(_generate(20_000, 40, seasons, 1, _latest(real, 40)), 0.1, 12),
        Part(_generate(30_000, 40, seasons, 2), 0.15, 16),
    ]
    return [Group(seasons, parts)]


def quarterly(folder: Path) -> list[Group]:
    seasons = (4, 1)
    real = m4(folder, "Quarterly")[0]
    parts = [
        Part(real, 0.55, 40),
        Part(_mix(real, 40_000, 80), 0.1, 40),
        Part(_generate(40_000, 80, seasons, 3, _quarterly_trends(folder, 80)), 0.2, 40),
        Part(_generate(30_000, 80, seasons, 4), 0.15, 40),
    ]
    return [Group(seasons, parts)]


def monthly(folder: Path) -> list[Group]:
    seasons = (12, 1)
    real = m4(folder, "Monthly")[0]
    stretched = _stretch(_quarterly_trends(folder, 61), 3)
    parts = [
        Part(real, 0.15, 80),
        Part(_mix(real, 40_000, 180), 0.1, 80),
        Part(_generate(20_000, 180, seasons, 5, _latest(real, 180)), 0.05, 80),
        Part(_generate(120_000, 180, seasons, 6, stretched), 0.38, 80),
        Part(_generate(120_000, 180, seasons, 7), 0.32, 80),
    ]
    return [Group(seasons, parts)]


def general(folder: Path) -> list[Group]:
    hourly, weekly = m4(folder, "Hourly")[0], m4(folder, "Weekly")[0]
    real = {
        (24, 168): [Part(hourly, 0.15, 1_000), Part(_mix(hourly, 4_000, 700), 0.15, 500)],
        (1, 52): [Part(weekly, 0.2, 1_000), Part(_mix(weekly, 8_000, 400), 0.15, 400)],
        (1, 1): [Part(m4(folder, "Yearly")[0], 0.2, 10)],
    }
    plans = [  # seasons, length, series, share
        ((24, 168), 900, 12_000, 0.24),
        ((7, 365), 1_300, 5_000, 0.08),
        ((7, 365), 300, 25_000, 0.2),
        ((1, 52), 300, 20_000, 0.17),
        ((5, 261), 400, 8_000, 0.05),
        ((48, 336), 1_100, 3_000, 0.04),
        ((96, 672), 1_600, 2_000, 0.03),
        ((288, 2_016), 1_500, 1_500, 0.02),
        ((1, 1), 200, 10_000, 0.04),
        ((2, 1), 100, 10_000, 0.03),
        ((4, 28), 200, 10_000, 0.03),
        ((12, 84), 350, 6_000, 0.03),
        ((13, 1), 150, 10_000, 0.02),
        ((52, 1), 300, 5_000, 0.02),
    ]
    groups = []
    for index, (seasons, length, count, share) in enumerate(plans):
        trends = _weekly_pieces(folder, length)
        parts = [
            Part(_generate(count, length, seasons, 10 + 2 * index), 0.55, length),
            Part(_generate(count // 3, length, seasons, 11 + 2 * index, trends), 0.15, length),
            *real.get(seasons, []),
        ]
        groups.append(Group(seasons, parts, share))
    return groups


CORPORA = {"yearly": yearly, "quarterly": quarterly, "monthly": monthly, "general": general}
