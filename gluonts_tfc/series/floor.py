"""The rules behind `nonnegative`."""

from collections.abc import Iterable

import numpy as np

from gluonts_tfc.series.ragged import Ragged, in_batches

_MIN_POINTS, _MIN_ZEROS, _MIN_SHARE_OF_SERIES = 36, 3, 0.9


def shows_floor(series: Iterable[np.ndarray]) -> bool:
    """Whether nearly all series avoid negative values, for long or while touching zero."""
    count = floored = points = zeros = 0
    for labels, batch in in_batches(enumerate(series)):
        rows = batch.lows >= 0
        count += len(labels)
        floored += rows.sum()
        points += batch.count(batch.values >= 0)[rows].sum()
        zeros += batch.count(batch.values == 0)[rows].sum()
    return bool(_is_evidence(points, zeros) and floored >= _MIN_SHARE_OF_SERIES * count)


def forecast_floors(series: Ragged, nonnegative: bool | str, floor_seen: bool) -> np.ndarray:
    """For each series, the level below which a forecast means zero; -inf if it may be negative.

    The level is above zero for intermittent demand, which is never just a little above it.
    `floor_seen` is what `shows_floor` said of the training data.
    """
    values = series.values
    zeros = series.count(values == 0)
    floored: bool | np.ndarray = bool(nonnegative)
    if nonnegative == "auto":
        own_evidence = _is_evidence(series.count(values >= 0), zeros)
        floored = (series.lows >= 0) & (own_evidence | floor_seen)
    least_positive = Ragged(np.where(values > 0, values, np.nan), series.ends).lows
    levels = np.where(zeros >= _MIN_ZEROS, np.nan_to_num(least_positive) / 2, 0.0)
    return np.where(floored, levels, -np.inf)


def _is_evidence(points: int | np.ndarray, zeros: int | np.ndarray) -> bool | np.ndarray:
    return (points >= _MIN_POINTS) | (zeros >= _MIN_ZEROS)
