"""Compiled estimates of one series' season, level and noise that a few wild points cannot move."""

import math
from typing import Any

from numba import njit

# Called from compiled code alone. Counting references to arrays would take most of the time.
inner = njit(_nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True, error_model="numpy")

_RATES = (0.1, 0.3, 0.6, 1.0)


@inner
def typical_size(values: Any) -> float:
    """The mean absolute value, in which none counts for more than three times the result."""
    size = math.inf
    for _ in range(8):
        total, count, cap = 0.0, 0, 3 * size
        for value in values:
            if not math.isnan(value):
                total, count = total + min(abs(value), cap), count + 1
        size, before = total / max(count, 1), size
        if size > 0.9 * before:
            break
    return size


@inner
def remove_season(
    curve: Any, marks: Any, cycle: int, ranked: Any, detrended: Any, adjusted: Any, spreads: Any
) -> None:
    """Fill `adjusted`, and `spreads` with how much the cycles differ at each point's phase.

    The season is the median of the nearest `len(ranked)` cycles, apart from marked points.
    """
    length, near = len(curve), len(ranked)
    if cycle == 1:
        for point in range(length):
            adjusted[point], spreads[point] = curve[point], 0
        return
    total, count, stop = 0.0, 0, 0
    for point in range(length):
        while stop < min(max(point + (cycle + 1) // 2, cycle), length):
            if not math.isnan(curve[stop]):
                total, count = total + curve[stop], count + 1
            if stop >= cycle and not math.isnan(curve[stop - cycle]):
                total, count = total - curve[stop - cycle], count - 1
            stop += 1
        detrended[point] = math.nan if marks[point] else curve[point] - total / count
    for phase in range(cycle):
        own, known = detrended[phase::cycle], 0
        for value in own:  # the known values move to the front
            if not math.isnan(value):
                own[known] = value
                known += 1
        passed, done, season, spread = 0, -1, 0.0, 0.0
        for point in range(phase, length, cycle):
            first = max(min(passed - near // 2, known - near), 0)
            if first != done and known:
                done = first
                season, spread = _median_and_spread(own[first : min(first + near, known)], ranked)
            adjusted[point], spreads[point] = curve[point] - season, spread
            passed += not (marks[point] or math.isnan(curve[point]))


@inner
def _median_and_spread(values: Any, ranked: Any) -> tuple[float, float]:
    count = len(values)
    for index in range(count):
        ranked[index] = -math.inf
        rank(values[index], ranked[: index + 1])
    upper, lower = ranked[(count - 1) // 2], ranked[count // 2]
    if count < 3:  # of two cycles that disagree, the one nearer to the level is believed
        return (upper if count == 1 else min(max(lower, 0.0), upper)), 0.0
    return (lower + upper) / 2, (ranked[1] - ranked[count - 2]) / math.sqrt(max(count - 3, 1))


@inner
def rank(value: float, ranked: Any) -> None:
    """Put `value` among the falling `ranked`, whose last drops out."""
    for place in range(len(ranked)):
        held = ranked[place]
        ranked[place] = held if held > value else value
        value = held if held < value else value


@inner
def fit_level(adjusted: Any, changes: Any) -> tuple[float, float, float]:
    """The smoothing rate, the drift, and the standard deviation of the one-step errors."""
    previous = first = math.nan
    for point, value in enumerate(adjusted):
        changes[point] = value - previous
        if not math.isnan(value):
            previous, first = value, value if math.isnan(first) else first
    cap, drift, count = 3 * typical_size(changes), 0.0, 0
    for change in changes:
        if not math.isnan(change):
            drift, count = drift + min(max(change, -cap), cap), count + 1
    drift /= count
    best, least = 1.0, math.inf
    for rate in _RATES:
        level, total = first - drift, 0.0
        for value in adjusted:
            level += drift
            error = value - level
            if not math.isnan(error):
                total += min(abs(error), cap)
                level += error if abs(error) > cap else rate * error
        if total < least:
            best, least = rate, total
    return best, drift, 1.25 * least / count
