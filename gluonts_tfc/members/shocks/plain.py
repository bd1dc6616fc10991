"""Histories whose own record shows a simple forecast to be right: lines, walks and rare sales.

Each function reads `history` (series, time), which has NaN for padding and gaps, and gives a
weight from 0 to 1 for each series, so that a small change in the data changes a forecast little.
"""

import numpy as np
from scipy.special import ndtri

from gluonts_tfc.core.quantiles import LEVELS, MEAN_WEIGHTS

P = dict(lo=0.1, hi=0.3, n0=40, n1=120, z0=1.5, z1=3.0, r0=0.7, r1=0.85)


def ramp(value: np.ndarray, none: float, full: float) -> np.ndarray:
    """0 at `none` and where `value` is unknown, 1 at `full`, and linear between."""
    return np.nan_to_num((value - none) / (full - none)).clip(0, 1)


def _mean(values: np.ndarray) -> np.ndarray:
    known = ~np.isnan(values)
    return np.where(known, values, 0).sum(-1) / known.sum(-1)


def _changes(history: np.ndarray, lag: int) -> np.ndarray:
    return history[:, lag:] - history[:, :-lag]


def line(history: np.ndarray, season: int) -> tuple[np.ndarray, np.ndarray]:
    """The weight and the slope of a straight line: every stretch has risen by about as much."""
    counts = np.isfinite(history).sum(1)
    # About a sixth of the series, in whole seasons where it has two.
    cycle = np.where(counts >= 2 * season, season, 1)
    lags = cycle * 2 ** np.log2(np.maximum(counts / 6 / cycle, 1)).round().astype(int)
    weights, slopes = np.zeros((2, len(history)))
    for lag in np.unique(lags):
        rises = _changes(history[lags == lag], lag)
        rise = _mean(rises)
        scatter = np.sqrt(_mean((rises - rise[:, None]) ** 2)) / np.abs(rise)
        weights[lags == lag], slopes[lags == lag] = ramp(scatter, P["hi"], P["lo"]), rise / lag
    return weights * ramp(counts, 5, 10), np.nan_to_num(slopes)


def walk(history: np.ndarray, season: int) -> tuple[np.ndarray, np.ndarray]:
    """The weight of a random walk, whose changes tell nothing of each other, and their size."""
    changes = _changes(history, 1)
    counts, variance = np.isfinite(changes).sum(1), _mean(changes**2)
    scores = [
        _mean(changes[:, lag:] * changes[:, :-lag]) / variance * np.sqrt(counts)
        for lag in (1, max(season, 2))
    ]
    for lag in (4, 16):  # Lo and MacKinlay's variance ratio
        ratio = _mean(_changes(history, lag) ** 2) / (lag * variance)
        scores.append(np.log(ratio) * np.sqrt(counts / (4 * lag / 3 - 2)))
    weights = ramp(np.sqrt(np.square(scores).mean(0)), P["z1"], P["z0"])
    weights *= ramp(counts, P["n0"], P["n1"]) * ramp(_mean(np.sign(changes) ** 2), 0.5, 0.8)
    return weights, np.sqrt((variance + _mean(changes[:, -64:] ** 2)) / 2)


def rare(history: np.ndarray, seasons: tuple[int, int]) -> np.ndarray:
    """The weight of sales that come seldom, and at no particular point of a cycle."""
    sold = np.where(history < 0, np.inf, np.sign(history))
    rate, count = _mean(sold), np.isfinite(sold).sum(1)
    weights = ramp(1 - rate, P["r0"], P["r1"])
    for lag in {1, *seasons}:
        if lag < history.shape[1]:
            pairs = sold[:, lag:] * sold[:, :-lag]
            expected = np.isfinite(pairs).sum(1) * rate**2
            weights *= 1 - ramp(np.sqrt(np.nansum(pairs, 1)) - np.sqrt(expected), 0.7, 1.4)
    return weights


def rare_quantiles(history: np.ndarray) -> np.ndarray:
    """(series, LEVELS) of past values, of which the later count for more.

    Each is the mean over the share of outcomes that its level stands for. That keeps the mean
    right even where sales are too rare for the highest level to show them.
    """
    known = np.isfinite(history)
    ages = np.arange(history.shape[1])[::-1] / known.sum(1, keepdims=True)
    order = history.argsort(1)
    values = np.take_along_axis(np.nan_to_num(history), order, 1)
    masses = np.take_along_axis(known * 0.25**ages, order, 1)
    above = (masses / masses.sum(1, keepdims=True)).cumsum(1)
    steps, edges = np.diff(values, prepend=0), np.r_[0, MEAN_WEIGHTS.cumsum()]
    below = np.c_[np.zeros(len(history)), above[:, :-1]]
    integrals = [(steps * (edge - below).clip(0)).sum(1) for edge in edges]
    return np.diff(integrals, axis=0).T / MEAN_WEIGHTS


def dead(history: np.ndarray, patience: float) -> np.ndarray:
    """The weight of an item that is gone: its last zeros far outlast any before."""
    time = np.arange(history.shape[1])
    zeros = (history == 0).cumsum(1)
    runs = zeros - np.maximum.accumulate(np.where(np.abs(history) > 0, zeros, 0), 1)
    earlier = (runs[:, :-1] * (np.abs(history[:, 1:]) > 0)).max(1, initial=0)
    return ramp(runs[:, -1] / (earlier + 1), 1.5, 3) * ramp(runs[:, -1] / patience, 3, 6)
