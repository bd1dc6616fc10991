"""What a careful analyst would build from the same source in a spreadsheet.

Both take their quantiles from their own errors on the source's series.
"""

import numpy as np
import pandas as pd

from evaluation.dated.tasks import Cutoff, Entry, Task
from evaluation.forecasting.tasks import LEVELS

_YEARS, _ERROR_CUTOFFS = 3, 12
_YEAR = {"M": 12, "W": 52, "D": 364}


def _table(entries: list[Entry], end: pd.Period, length: int) -> np.ndarray:
    """(series, length) values on the dates before `end`."""
    dates = np.arange(end.ordinal - length, end.ordinal)
    rows = (
        pd.Series(each["target"], each["start"].ordinal + np.arange(len(each["target"])))
        for each in entries
    )
    return np.array([row.reindex(dates) for row in rows])


def _index_forecast(histories: np.ndarray, source: np.ndarray, task: Task) -> np.ndarray:
    """Each history's level without the season, times the source's index of up to three years.

    Daily series take two thirds of their weekday pattern from their own history.
    """
    year, length, horizon = _YEAR[task.freq], histories.shape[1], task.horizon
    years = source[:, -_YEARS * year :].reshape(len(source), _YEARS, year)
    level = np.nanmean(years, 2, keepdims=True)
    whole = np.isfinite(years).mean(2, keepdims=True) > 0.7
    whole[:, -1] = True
    index = np.nanmean(np.where(whole & (level > 0), years / level, np.nan), (0, 1))
    index = np.nan_to_num(index, nan=1)[np.arange(-length, horizon) % year]
    # The latest dates are known, so the source's actual values stand in for the index there.
    index[:length] = np.nanmean(source[:, -length:] / level[:, -1].clip(1e-9), 0)
    seen = np.isfinite(histories)
    levels = np.nansum(histories, 1, keepdims=True) / (seen @ index[:length])[:, None]
    forecasts = levels * index[length:]
    if length >= 2 * task.season > 2:
        phases = np.eye(task.season)[np.arange(length + horizon) % task.season]
        expected = (levels * index[:length] * seen) @ phases[:length]
        own = (np.nan_to_num(histories) @ phases[:length] + 1e-9) / (expected + 1e-9)
        forecasts *= (1 + 2 * own.clip(max=4)) / 3 @ phases[length:].T
    return forecasts


def _with_errors(forecasts: np.ndarray, points: np.ndarray, actual: np.ndarray) -> np.ndarray:
    """Quantiles of `forecasts`, by the ratios of `actual` to `points` (windows, horizon)."""
    usable = points > 0.05 * np.nanmean(points, 1, keepdims=True)
    ratios = np.where(usable, actual / points, np.nan)
    factors = pd.DataFrame(np.nanquantile(ratios, LEVELS, 0).T)
    smooth = factors.rolling(7, min_periods=1, center=True).median().ffill().bfill()
    return forecasts[..., None] * smooth.to_numpy()


def seasonal_index(task: Task, cutoff: Cutoff) -> np.ndarray:
    end = max(each["start"] + len(each["target"]) for each in cutoff.inputs)
    year, horizon = _YEAR[task.freq], task.horizon
    source = _table(cutoff.source, end, (_YEARS + 1) * year + horizon)
    points, actual = [], []
    for back in np.linspace(horizon, horizon + year, _ERROR_CUTOFFS).astype(int):
        before = source[:, :-back]
        points.append(_index_forecast(before[:, -task.history :], before, task))
        actual.append(source[:, -back:][:, :horizon])
    histories = np.concatenate(
        [_table([e], e["start"] + len(e["target"]), task.history) for e in cutoff.inputs]
    )
    forecasts = _index_forecast(histories, source, task)
    return _with_errors(forecasts, np.concatenate(points), np.concatenate(actual))


def life_cycle_average(task: Task, cutoff: Cutoff) -> np.ndarray:
    """The latest level, times how the source's total went on from the same age."""
    age, span = task.history, task.history + task.horizon

    def by_age(entries: list[Entry]) -> np.ndarray:
        return np.array([np.append(each["target"], [np.nan] * span)[:span] for each in entries])

    source = by_age([each for each in cutoff.source if len(each["target"]) > age])
    source /= np.nanmean(source, 1, keepdims=True)
    weights = 0.5 ** (np.arange(age)[::-1] / (0.3 * age))
    levels, own = (
        np.nan_to_num(each[:, :age]) @ weights[:, None] for each in (source, by_age(cutoff.inputs))
    )
    future = source[:, age:]
    curve = np.nansum(future, 0) / np.nansum(levels * np.isfinite(future), 0)
    curve = pd.Series(curve).ffill().to_numpy()
    return _with_errors(own * curve, levels * curve, future)
