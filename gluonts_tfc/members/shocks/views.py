"""Packed series in the shapes that this folder computes on."""

from collections.abc import Callable

import numpy as np

from gluonts_tfc.series import PackedSeries

Measure = Callable[[np.ndarray], np.ndarray]  # of histories, as `recent` gives them
_RECENT_POINTS, _SERIES_AT_ONCE = 512, 128


def copied(series: PackedSeries) -> PackedSeries:
    """The same series end to end, in an array of their own that may be written to."""
    return series.with_values([series[row] for row in range(len(series))])


def recent(series: PackedSeries) -> np.ndarray:
    """(series, time): the latest points of each, after NaN where it has fewer."""
    lengths = np.minimum(series.lengths, _RECENT_POINTS)
    history = np.full((len(series), lengths.max(initial=1)), np.nan, np.float32)
    for row, end, length in zip(history, series.ends.tolist(), lengths.tolist(), strict=True):
        row[len(row) - length :] = series.values[end - length : end]
    return history


def measured(measure: Measure, series: PackedSeries) -> np.ndarray:
    """`measure(recent(series))`, which ends in an axis of series, a few of them at a time."""
    firsts = range(0, len(series), _SERIES_AT_ONCE)
    parts = (series.select(slice(row, row + _SERIES_AT_ONCE)) for row in firsts)
    with np.errstate(all="ignore"):  # what cannot be measured is NaN
        return np.concatenate([measure(recent(part)) for part in parts], -1)


def changed(
    series: PackedSeries, rows: np.ndarray, change: Callable[[int, np.ndarray], np.ndarray]
) -> PackedSeries:
    """`series` with `change(row, values)` in place of the values of these rows."""
    series = copied(series) if len(rows) else series
    for row in rows:
        series[row][:] = change(row, series[row])
    return series
