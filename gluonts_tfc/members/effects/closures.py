"""Conditions under which a series is zero, such as a holiday or `open = 0`."""

import numpy as np
from scipy.ndimage import convolve1d
from scipy.special import betaln

from gluonts_tfc.members.history import History

_ZERO_WHEN_CLOSED = 0.995
_PARTLY_CLOSED = 0.02  # the prior chance that a condition only makes zeros more common
_SHARES = np.linspace(0.05, 0.95, 19)
_MIN_LOG_EVIDENCE = 4.0

# The source, its value under the condition, and the share of series that it closes.
Closure = tuple[str, int, float]


def _log_odds(history: History, holds: np.ndarray) -> np.ndarray:
    """(conditions,) the evidence that each of `holds` (count, conditions) closes this series."""
    is_zero, seen = history.values == 0, history.seen
    holds, steps_a_day = holds[: len(seen)] & seen[:, None], max(round(1 / history.task.days), 1)
    # Zeros come in runs, as in a stock-out, so each is judged against those around it.
    around = np.r_[
        np.ones(3 * steps_a_day), np.zeros(2 * steps_a_day - 1), np.ones(3 * steps_a_day)
    ]
    near_zeros, near = (convolve1d(each * 1.0, around, mode="constant") for each in (is_zero, seen))
    elsewhere = (is_zero @ (~holds * 1.0) + 0.5) / (seen @ (~holds * 1.0) + 1)
    usual = np.maximum((near_zeros / (near + 1))[:, None], elsewhere)
    # A day counts once, however many steps it has.
    unaffected = (np.log(np.where(is_zero[:, None], usual, 1 - usual)) * holds).sum(0) / steps_a_day
    zeros, others = holds[is_zero].sum(0) / steps_a_day, holds[~is_zero].sum(0) / steps_a_day
    closed = zeros * np.log(_ZERO_WHEN_CLOSED) + others * steps_a_day * np.log1p(-_ZERO_WHEN_CLOSED)
    partly = betaln(zeros + 1, others + 1) + np.log(_PARTLY_CLOSED)
    return closed - np.logaddexp(unaffected + np.log1p(-_PARTLY_CLOSED), partly)


def _holds(history: History, conditions: list[tuple[str, int]]) -> np.ndarray:
    names, values = zip(*conditions, strict=True)
    return np.equal(history.sources(names).T, values)


def find_closures(histories: list[History], conditions: list[tuple[str, int]]) -> list[Closure]:
    """Those of the conditions that close some share of the series."""
    if not (conditions and any((each.values == 0).any() for each in histories)):
        return []
    odds = np.array([_log_odds(each, _holds(each, conditions)) for each in histories])[..., None]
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
    holds = _holds(history, [(name, value) for name, value, _ in closures])
    shares = np.array([share for *_, share in closures])
    return holds & (_log_odds(history, holds) + np.log(shares / (1 - shares)) > 0)
