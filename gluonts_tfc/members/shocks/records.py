"""How far a series' own record shows it to be a line, a random walk, a rare item or a dead one.

`history` is (series, time), with NaN for padding and gaps. Weights rise from 0 to 1 by degrees,
so that a small change in the data changes a forecast little. Where each begins and ends was chosen
with `evaluation/shocks.py`.
"""

import numpy as np
from scipy.special import ndtri

from gluonts_tfc.core.quantiles import LEVELS, MEAN_WEIGHTS
from gluonts_tfc.core.task import Task

FEW_POINTS = 12


def patience(task: Task) -> float:
    """How many steps say as much about a lasting change as one month does."""
    days, steps = [1 / 24, 1, 7, 31, 92, 365], [4, 2, 1, 1, 0.7, 0.5]
    return float(np.interp(task.days, days, steps))


def ramp(value: np.ndarray, none: float, full: float) -> np.ndarray:
    """0 at `none` and where `value` is unknown, 1 at `full`, and linear between."""
    return np.fmin(np.fmax((value - none) / (full - none), 0), 1)


def _mean(values: np.ndarray) -> np.ndarray:
    known = values == values
    return np.where(known, values, 0).sum(-1) / known.sum(-1, np.float32)


def _changes(history: np.ndarray, lag: int) -> np.ndarray:
    return history[:, lag:] - history[:, :-lag]


def rises(history: np.ndarray, season: int) -> np.ndarray:
    """(3, series): a lag, and the mean and the standard deviation of the changes over it.

    The lag is about a sixth of the series, in whole seasons where it has two.
    """
    counts = np.isfinite(history).sum(1)
    cycle = np.where(counts >= 2 * season, season, 1)
    lags = cycle * 2 ** np.log2(np.maximum(counts / 6 / cycle, 1)).round().astype(int)
    result = np.stack([lags] * 3, dtype=float)
    for lag in np.unique(lags):
        changes = _changes(history[lags == lag], lag)
        mean = _mean(changes)
        result[1:, lags == lag] = mean, np.sqrt(_mean((changes - mean[:, None]) ** 2))
    return result


def slope(history: np.ndarray, season: int) -> np.ndarray:
    """The rise a step, times the weight of a line: that every stretch has risen about as much."""
    lags, rise, scatter = rises(history, season)
    tolerance = ramp(np.isfinite(history).sum(1), 5, 40)  # a short line must be all the straighter
    return np.nan_to_num(rise) / lags * ramp(scatter / np.abs(rise) / tolerance, 0.3, 0.1)


def least_width(history: np.ndarray) -> np.ndarray:
    """Of the 80% band. A few points cannot show that their changes will not go on."""
    weights = ramp(np.isfinite(history).sum(1), FEW_POINTS, FEW_POINTS // 2)
    return 1.2 * weights * np.nan_to_num(_mean(np.abs(_changes(history, 1))))


def walk(history: np.ndarray, season: int) -> np.ndarray:
    """The weight of many changes, none of them wild, that tell nothing of each other."""
    changes = _changes(history, 1)
    counts, variance = np.isfinite(changes).sum(1), _mean(changes**2)
    weights = ramp(counts, 200, 300) * np.isfinite(history[:, -1])
    # That ratio is 1.25 for normal changes.
    weights *= ramp(np.sqrt(variance) / _mean(np.abs(changes)), 1.7, 1.5)
    rows = np.flatnonzero(weights)
    history, changes, counts, variance = history[rows], changes[rows], counts[rows], variance[rows]
    lag = max(season, 2)
    scores = [_mean(changes[:, lag:] * changes[:, :-lag]) / variance * np.sqrt(counts)]
    for lag in (2, 4, 16):  # Lo and MacKinlay's variance ratio, over its standard error
        ratio = _mean(_changes(history, lag) ** 2) / (lag * variance)
        scores.append(np.log(ratio) * np.sqrt(1.5 * counts * lag / (2 * lag - 1) / (lag - 1)))
    weights[rows] *= ramp(np.sqrt(np.square(scores).mean(0)), 2.5, 1.5)
    return weights


def walk_quantiles(steps: np.ndarray, history: np.ndarray) -> np.ndarray:
    """(series, steps, LEVELS). The latest changes count for more, as calm and unrest persist."""
    squares = _changes(history, 1) ** 2
    ages = np.arange(squares.shape[1])[::-1]
    masses = np.isfinite(squares) * (0.98**ages + 0.1)
    variance = np.nansum(squares * masses, 1) / masses.sum(1)
    return history[:, -1:, None] + np.sqrt(variance[:, None] * steps)[..., None] * ndtri(LEVELS)


def rare(history: np.ndarray, seasons: tuple[int, int]) -> np.ndarray:
    """The weight of sales that come seldom, not in bursts, and at no set point of a cycle."""
    counts = np.isfinite(history).sum(1)
    weights = ramp((history == 0).sum(1) / counts, 0.75, 0.9) * ~(history < 0).any(1)
    rows = np.flatnonzero(weights)
    sold = np.sign(history[rows])
    rates = _mean(sold)
    for lag in {1, *seasons}:
        weights[rows] *= _by_chance(sold[:, lag:] * sold[:, :-lag], rates**2)
    latest = np.arange(sold.shape[1])[::-1] < np.maximum(counts[rows, None] / 16, 6)
    weights[rows] *= _by_chance(np.where(latest, sold, np.nan), rates)
    return weights


def _by_chance(events: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """0 where `events` far exceed their rate. The root of a count varies by about a half."""
    expected = np.isfinite(events).sum(1) * rates
    return ramp(np.sqrt(np.nansum(events, 1)) - np.sqrt(expected), 1.4, 0.7)


def rare_quantiles(history: np.ndarray) -> np.ndarray:
    """(series, 1, LEVELS) of past values, of which the later count for more.

    Each is the mean over the share of outcomes that its level stands for. That keeps the
    forecast's mean right even where sales are too rare for the highest level to show them.
    """
    known, order = np.isfinite(history), history.argsort(1)
    ages = np.arange(history.shape[1])[::-1] / known.sum(1, keepdims=True)
    masses = np.take_along_axis(known * 0.25**ages, order, 1)
    below = (masses.cumsum(1) - masses) / masses.sum(1, keepdims=True)
    rises = np.diff(np.take_along_axis(np.nan_to_num(history), order, 1), prepend=0)
    edges = np.r_[0, MEAN_WEIGHTS.cumsum()]
    integrals = np.stack([(rises * (edge - below).clip(0)).sum(1) for edge in edges], 1)
    return (np.diff(integrals) / MEAN_WEIGHTS)[:, None]


def dead(history: np.ndarray, patience: float) -> np.ndarray:
    """The weight of an item that is gone: its last zeros far outlast any between its sales."""
    weights, rows = np.zeros(len(history)), history[:, -1] == 0
    sold, zeros = np.abs(history[rows]) > 0, (history[rows] == 0).cumsum(1)
    runs = zeros - np.maximum.accumulate(zeros * sold, 1)
    earlier = (runs[:, :-1] * sold[:, 1:] * (sold.cumsum(1)[:, :-1] > 0)).max(1, initial=0)
    weights[rows] = ramp(runs[:, -1] / (earlier + 1), 1.5, 3) * ramp(runs[:, -1] / patience, 3, 6)
    return weights * ramp((np.abs(history) > 0).sum(1), 2, 6)  # a few sales show no usual pause
