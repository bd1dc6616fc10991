"""Compiled loops that mark the shocks of each series.

A series, in logarithms where it can be, loses its season, and exponential smoothing follows what
is left. Where the series leaves that level by far more than it usually does, the level is held
until the series comes back. A stretch that comes back is a shock. One that does not is a step, and
one that the series ends in may be either.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from gluonts_tfc.members.shocks.table import BEFORE_LAUNCH, SLUMP, SURGE

_MIN_POINTS = 12
_MAX_ZERO_SHARE = 0.5  # of a series that is not intermittent
_CYCLES = 7  # whose median is the season
_RATES = (0.1, 0.3, 0.6, 1.0)
_ONSET = 12  # points within which a shock must show
_HOLD = 6
_LAUNCH_CHANCE = 0.002


class Settings(NamedTuple):
    season: int
    longer: int  # the calendar cycle around the season, or 1
    window: int  # points that are judged together
    longest: int  # of a shock
    horizon: int
    threshold: float = 5.0  # in standard deviations
    recovery: float = 0.4  # the share of its depth that a finished shock may leave behind
    rare: float = 3.0
    rate: float = 0.01
    slack: float = 1.5
    tail: float = 0.03
    apart: float = 0.5
    lasted: float = 6.0
    near: int = 7
    after: float = 1.0


def compiled(function: Callable[..., Any]) -> Any:
    """The code is cached if numba can write anywhere."""
    options = {"nogil": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError:
        return njit(**options)(function)


@compiled
def mend(values: Any, ends: Any, settings: Settings, marks: Any, jumps: Any) -> None:
    """Replace the shocks in `values` (points,), which holds series end to end, and mark them.

    `jumps` (series, 3) gets the latest jump that has not come back: the steps since, its size in
    logarithms (0 for a series with negative values), and the series' smoothing rate.
    """
    work = np.empty((5, settings.window))
    for row in range(len(ends)):
        start, end = ends[row - 1] if row else 0, ends[row]
        launch = start + _launch(values[start:end])
        for point in range(start, launch):
            values[point], marks[point] = math.nan, BEFORE_LAUNCH
        for stop in range(end, launch, -settings.window):
            first = max(stop - settings.window, launch)
            _mend(values[first:stop], settings, stop == end, work, marks[first:stop], jumps[row])


@compiled
def _launch(values: Any) -> int:
    """Where sales begin, if the zeros before are too many for chance and for a closed season."""
    first = leading = sales = zeros = run = longest = 0
    for point, value in enumerate(values):
        if value == 0 and not sales:
            first, leading = point + 1, leading + 1
        elif value == 0:
            zeros, run = zeros + 1, run + 1
        elif not math.isnan(value):
            if not leading:
                return 0
            sales, longest, run = sales + 1, max(longest, run), 0
    chance = 1.0  # that the points, shuffled, begin with as many zeros
    for count in range(1, leading + 1):
        chance *= (zeros + count) / (zeros + sales + count)
    return first if chance < _LAUNCH_CHANCE and leading > 2 * longest else 0


@compiled
def _typical_size(values: Any) -> float:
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


@compiled
def _mend(values: Any, settings: Settings, latest: bool, work: Any, marks: Any, jump: Any) -> None:
    length = len(values)
    curve, adjusted, spreads = work[0, :length], work[1, :length], work[2, :length]
    errors, sizes = work[3, :length], work[4, :length]
    count, zeros, low, high = 0, 0, math.inf, -math.inf
    for point, value in enumerate(values):
        curve[point] = value
        if not math.isnan(value):
            count, zeros = count + 1, zeros + (value == 0)
            low, high = min(low, value), max(high, value)
    if count < _MIN_POINTS or zeros > _MAX_ZERO_SHARE * count or low == high:
        return
    shift = 0.1 * _typical_size(curve) if low >= 0 else 0.0
    if shift:
        low, high = math.log(low + shift), math.log(high + shift)
        for point in range(length):
            curve[point] = math.log(curve[point] + shift)
    cycle = settings.season
    if settings.longer % cycle == 0 and length >= 3 * settings.longer:
        cycle = max(settings.longer, cycle)

    _remove_season(curve, marks, cycle, _CYCLES, errors, adjusted, spreads)
    rate, drift, noise = _fit_level(adjusted, errors)
    # A median of few cycles lies close to each of them, which hides some of the noise.
    noise = max(noise * (1 + 2 * (cycle > 1) / min(count / cycle, _CYCLES)), (high - low) / 200)
    _scan(adjusted, spreads, rate, drift, noise, settings, errors, sizes, marks)
    _spare_the_usual(errors, sizes, settings, latest, marks)
    found = False
    for point in range(length):
        if marks[point]:
            found = True
        elif sizes[point] and latest:
            jump[0], jump[1], jump[2] = length - point, errors[point] if shift else 0, rate
    if not found:
        return
    _bridge(curve, adjusted, marks)
    _remove_season(curve, marks, cycle, settings.near, errors, adjusted, spreads)  # now free of the shocks
    _bridge(curve, adjusted, marks)
    for point in range(length):
        if marks[point] and not math.isnan(values[point]):
            values[point] = max(math.exp(curve[point]) - shift, 0) if shift else curve[point]


@compiled
def _bridge(curve: Any, adjusted: Any, marks: Any) -> None:
    """Give marked points of `curve` the season, on a line between the levels around them."""
    before = -1
    for point in range(len(curve)):
        if not (marks[point] or math.isnan(adjusted[point])):
            slope = (adjusted[point] - adjusted[before]) / (point - before)
            for inner in range(before + 1, point):
                curve[inner] += adjusted[before] + slope * (inner - before) - adjusted[inner]
            before = point


@compiled
def _remove_season(
    curve: Any, marks: Any, cycle: int, near: int, detrended: Any, adjusted: Any, spreads: Any
) -> None:
    """`spreads` gets how much the cycles differ at each point's phase."""
    length = len(curve)
    if cycle == 1 or length <= cycle:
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
    ranked = np.empty(near)
    for phase in range(cycle):
        known = 0  # this phase's values, packed to the front of its own places
        own = detrended[phase::cycle]
        for value in own:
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


@compiled
def _median_and_spread(values: Any, ranked: Any) -> tuple[float, float]:
    count = len(values)
    for index in range(count):
        ranked[index] = -math.inf
        _rank(values[index], ranked[: index + 1])
    upper, lower = ranked[(count - 1) // 2], ranked[count // 2]
    if count < 3:  # of two cycles that disagree, the one nearer to the level is believed
        return (upper if count == 1 else min(max(lower, 0.0), upper)), 0.0
    return (lower + upper) / 2, (ranked[1] - ranked[count - 2]) / math.sqrt(max(count - 3, 1))


@compiled
def _rank(value: float, ranked: Any) -> None:
    """Put `value` among the falling `ranked`, whose last drops out."""
    for place in range(len(ranked)):
        held = ranked[place]
        ranked[place] = max(held, value)
        value = min(held, value)


@compiled
def _fit_level(adjusted: Any, errors: Any) -> tuple[float, float, float]:
    """The smoothing rate, the drift, and the standard deviation of the one-step errors."""
    previous = first = math.nan
    for point, value in enumerate(adjusted):
        errors[point] = value - previous
        if not math.isnan(value):
            previous, first = value, value if math.isnan(first) else first
    cap, drift, count = 3 * _typical_size(errors), 0.0, 0
    for change in errors:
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


@compiled
def _scan(
    adjusted: Any,
    spreads: Any,
    rate: float,
    drift: float,
    noise: float,
    settings: Settings,
    errors: Any,
    sizes: Any,
    marks: Any,
) -> None:
    """Mark the shocks, with their distances from the level in `errors`.

    `sizes` gets each one's size in standard deviations at its first point, and 0 elsewhere.
    """
    length, level, recent, seen = len(adjusted), math.nan, noise, 0
    for point in range(length):
        errors[point] = sizes[point] = 0
    point, until, side = 0, 0, 0.0
    while point < length:
        level += drift
        error = adjusted[point] - level
        if math.isnan(error):
            level = adjusted[point] if math.isnan(level) else level
            point += 1
            continue
        errors[point], usual, seen = error, max(noise, recent), seen + 1
        size = 0.0
        if abs(error) > 2 * usual and seen > 3:
            size = _size(adjusted[point:], spreads[point:], level, drift, rate, usual)
        steps = 0
        if side * error > 0 and point < until:
            size *= settings.after
        if size >= settings.threshold:
            steps = _duration(adjusted[point:], level, drift, rate, usual, settings)
            stop = point + (steps or min(length - point, _ONSET))
            if not _stands_out(adjusted, marks, point, stop, level, drift, settings):
                size = 0.0
        if size < settings.threshold:
            level += max(rate, 1 / (seen + 1)) * error
            drift += 0.05 * rate**2 * min(max(error, -2 * usual), 2 * usual)
            recent += 0.1 * (1.25 * min(abs(error), 3 * usual) - recent)
            point += 1
            continue
        sizes[point] = size
        if steps > 2:
            side, until = error, point + steps + max(steps, settings.season)
        for step in range(steps):
            marks[point + step] = SURGE if error > 0 else SLUMP
            errors[point + step] = adjusted[point + step] - level - drift * step
        level = level + drift * (steps - 1) if steps else adjusted[point]
        point, seen = point + max(steps, 1), seen if 0 < steps <= 2 else 1


@compiled
def _size(ahead: Any, spreads: Any, level: float, drift: float, rate: float, noise: float) -> float:
    """How many standard deviations the first few points, at most, lie from the level."""
    side, total, count, size = math.copysign(1, ahead[0] - level), 0.0, 0, 0.0
    for step in range(min(_ONSET, len(ahead))):
        distance = side * (ahead[step] - level - drift * step) / max(noise, spreads[step])
        if distance < 1 or (not step and distance < 2):
            break
        if not math.isnan(distance):
            total, count = total + distance, count + 1
            variance = (1 - rate) / count + rate * (1 + rate * step)
            size = max(size, total / count / math.sqrt(variance))
    return size


@compiled
def _stands_out(
    adjusted: Any, marks: Any, first: int, stop: int, level: float, drift: float, settings: Settings
) -> bool:
    """Whether a stretch differs throughout from as long a time before, as a return does not."""
    side, steps = math.copysign(1, adjusted[first] - level), stop - first
    inside = _mean(adjusted, marks, first, stop) - drift * (steps - 1) / 2
    span = min(max(steps, _ONSET), first)
    before = _mean(adjusted, marks, first - span, first) + drift * (span + 1) / 2
    return not side * (inside - before) < settings.apart * side * (inside - level)


@compiled
def _mean(values: Any, marks: Any, first: int, stop: int) -> float:
    total, count = 0.0, 0
    for point in range(first, stop):
        if not (marks[point] or math.isnan(values[point])):
            total, count = total + values[point], count + 1
    return total / count


@compiled
def _duration(
    ahead: Any, level: float, drift: float, rate: float, noise: float, settings: Settings
) -> int:
    """The steps until the series is as far back as it gets, or 0 if that is not far enough."""
    side = math.copysign(1, ahead[0] - level)
    drift = drift if side * drift > 0 else 0  # a trend may have paused for the shock
    nearest = math.inf
    for searching in (True, False):
        depth = 0.0
        for step in range(1, min(settings.longest + 1, len(ahead))):
            distance = side * (ahead[step - 1] - level - drift * (step - 1))
            if distance > depth:
                depth = distance
            if math.isnan(ahead[step]):
                continue
            # The longer the shock, the longer the series must stay back.
            total, count = 0.0, 0
            for later in range(step, min(step + 1 + min(step // 3, _HOLD), len(ahead))):
                if not math.isnan(ahead[later]):
                    total, count = total + side * (ahead[later] - level - drift * later), count + 1
            left = max(total / count, side * (ahead[step] - level - drift * step))
            if left <= settings.recovery * depth:
                slack = max(
                    settings.slack * noise * math.sqrt(1 + rate**2 * step), settings.tail * depth
                )
                if left <= slack + (0 if searching else nearest):
                    return step
                # A recovery that is still under way has not shown where it ends.
                if searching and len(ahead) - step >= max(3, step / settings.lasted):
                    nearest = min(nearest, left)
        if nearest == math.inf:
            break
    return 0


@compiled
def _spare_the_usual(errors: Any, sizes: Any, settings: Settings, latest: bool, marks: Any) -> None:
    """Unmark what comes every year, and what the series does too often to be called a shock."""
    length, cycle = len(errors), settings.longer if settings.longer > 1 else settings.season
    for side in (-1, 1):
        # The size that several shocks on this side reach.
        ranked = np.zeros(int(settings.rare + settings.rate * length))
        for point in range(length):
            if sizes[point] and side * errors[point] > 0:
                _rank(sizes[point], ranked)
        for point in range(length):
            if not (sizes[point] and side * errors[point] > 0):
                continue
            stop = point + 1
            while stop < length and marks[stop] and not sizes[stop]:
                stop += 1
            due = latest and length - stop < cycle <= length - point + settings.horizon
            if sizes[point] < 2 * ranked[-1] or _recurs(errors, point, stop, cycle, due):
                sizes[point] = 0
                for each in range(point, stop):
                    marks[each] = 0


@compiled
def _recurs(errors: Any, first: int, stop: int, cycle: int, due: bool) -> bool:
    """Whether half of the nearby cycles have its like. With none to ask, whether it is `due`."""
    if cycle == 1:
        return False
    reach, asked, alike = (cycle + 26) // 52, 0, 0
    for shift in range(-3 * cycle, 4 * cycle, cycle):
        if shift and first + shift >= 0 and stop + shift <= len(errors):
            match = 0.0
            for point in range(max(first + shift - reach, 0), first + shift + reach + 1):
                if point < len(errors) and errors[point] / errors[first] > match:
                    match = errors[point] / errors[first]
            asked, alike = asked + 1, alike + (match > 0.5)
    return 2 * alike >= asked if asked else due
