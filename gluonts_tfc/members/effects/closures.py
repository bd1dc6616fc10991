"""Conditions under which a series is zero, such as a holiday or `open = 0`."""

import numpy as np
from scipy.ndimage import convolve1d
from scipy.special import betaln

from gluonts_tfc.core.calendar import HOLIDAY, named_holidays
from gluonts_tfc.members.history import History

_ZERO_WHEN_CLOSED = 0.995
_PARTLY_CLOSED = 0.01  # the prior chance that a condition only makes zeros more common
_EXCEPTION = 0.1  # and that a series which closes on holidays opens on a given one
_SHARES = np.linspace(0.05, 0.95, 19)
_MIN_LOG_EVIDENCE = 4.0

# The source, its value under the condition, and the share of series that it closes.
Closure = tuple[str, int, float]


def _judge(history: History, conditions: list[tuple[str, int]]) -> tuple[np.ndarray, np.ndarray]:
    """(count, conditions) where each holds, and the log odds that each closes this series."""
    names, values = zip(*conditions, strict=True)
    holds, exceptions = np.equal(history.sources(names).T, values), np.zeros(len(names))
    if history.periods and HOLIDAY in names:
        days = history.sources([*named_holidays(history.task.holidays, history.periods.years)]) > 0
        days &= holds[:, names.index(HOLIDAY)]
        opens = (
            days[:, : len(history.values)] @ np.where(history.values == 0, -1.0, history.seen) > 0
        )
        holds[:, names.index(HOLIDAY)] &= ~days[opens].any(0)
        exceptions[names.index(HOLIDAY)] = opens.sum()
    return holds, _log_odds(history, holds) + exceptions * np.log(_EXCEPTION)


def _log_odds(history: History, holds: np.ndarray) -> np.ndarray:
    is_zero, seen = history.values == 0, history.seen
    holds, day = holds[: len(seen)] & seen[:, None], max(round(1 / history.task.days), 1)
    # Zeros come in runs, as in a stock-out, so each is judged against the ordinary days around it.
    ordinary = history.sources([HOLIDAY])[0, : len(seen)] == 0
    around = np.concatenate([np.ones(3 * day), np.zeros(2 * day - 1), np.ones(3 * day)])
    near_zeros, near = convolve1d(
        np.stack([is_zero, seen]) * 1.0 * ordinary, around, mode="constant"
    )
    zeros, others = np.stack([is_zero, ~is_zero]) * 1.0 @ holds
    elsewhere = (is_zero.sum() - zeros + 0.5) / (seen.sum() - zeros - others + 1)
    # A day counts once, however many steps it has, but one step that is not zero tells against it.
    rows = holds.any(1)
    usual = np.maximum((near_zeros / (near + 1))[rows, None], elsewhere)
    unaffected = (np.log(np.where(is_zero[rows, None], usual, 1 - usual)) * holds[rows]).sum(
        0
    ) / day
    closed = zeros / day * np.log(_ZERO_WHEN_CLOSED) + others * np.log1p(-_ZERO_WHEN_CLOSED)
    partly = betaln(zeros / day + 1, others / day + 1) + np.log(_PARTLY_CLOSED)
    return closed - np.logaddexp(unaffected + np.log1p(-_PARTLY_CLOSED), partly)


def find_closures(histories: list[History], conditions: list[tuple[str, int]]) -> list[Closure]:
    """Those of the conditions that close some share of the series."""
    if not (conditions and any((each.values == 0).any() for each in histories)):
        return []
    odds = np.array([_judge(each, conditions)[1] for each in histories])[..., None]
    evidence = np.logaddexp(odds + np.log(_SHARES), np.log1p(-_SHARES)).sum(0)
    return [
        (*condition, float(_SHARES[row.argmax()]))
        for condition, row in zip(conditions, evidence, strict=True)
        if row.max() > _MIN_LOG_EVIDENCE
    ]


def closed_by(history: History, closures: list[Closure]) -> np.ndarray:
    """(count, closures) bool, by the series' own record and by the other series'."""
    if not closures:
        return np.zeros((history.count, 0), bool)
    holds, odds = _judge(history, [(name, value) for name, value, _ in closures])
    shares = np.array([share for *_, share in closures])
    return holds & (odds + np.log(shares / (1 - shares)) > 0)
