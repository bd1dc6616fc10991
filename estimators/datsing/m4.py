"""M4's training files, split into the series that backbones train on and those held out."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
from scipy.sparse.csgraph import connected_components

from gluonts_tfc.copies import find_copies
from gluonts_tfc.datasets import load_dataset
from gluonts_tfc.datasets.competition import NAMES
from gluonts_tfc.series.packed import PackedSeries, concatenate
from gluonts_tfc.series.reading import pack

M4 = Callable[[str], PackedSeries]  # the training series of a period


def m4_file(folder: Path, period: str) -> Path:
    return min(folder.glob(f"{period}-train*.csv*"))


def held_out(series: PackedSeries, period: str) -> np.ndarray:
    """The mask of the M4 series that no backbone trains on."""
    if period not in ("Hourly", "Weekly"):
        return np.arange(len(series)) % 20 == 0
    # Many of these are near copies of one another, so whole clusters are held out.
    recent = logarithms(series, series.lengths.min())
    clusters = connected_components(np.corrcoef(np.diff(recent)) > 0.8)[1]
    return clusters % 3 == 1


@cache
def training_series(folder: Path, period: str) -> PackedSeries:
    """Those that are neither held out nor copies of an evaluation series."""
    series = pack(load_dataset(m4_file(folder, period)).train)
    evaluation = concatenate([pack(load_dataset(name).train) for name in NAMES])
    return series.select(~find_copies(series, evaluation) & ~held_out(series, period))


def logarithms(series: PackedSeries, length: int) -> np.ndarray:
    """Of the latest points, as (series, length), padded with NaN on the left."""
    points = series.ends[:, None] + np.arange(-length, 0)
    values = np.where(points >= series.starts[:, None], series.values[points.clip(min=0)], np.nan)
    return np.log(values.astype(np.float64))
