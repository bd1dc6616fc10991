"""Compiled loops that find and mend the shocks of each series.

A series, in logarithms where it can be, loses its season, and exponential smoothing follows what
is left. Where the series leaves that level by far more than it usually does, the level is held
until the series comes back. A stretch that comes back is a shock, and is replaced. One that does
not is a step, or too recent to tell. The constants were chosen with `evaluation/shocks.py`.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gluonts_tfc.members.shocks.levels import fit_level, inner, rank, remove_season, typical_size
from gluonts_tfc.members.shocks.table import BEFORE_LAUNCH, SLUMP, SURGE
from gluonts_tfc.softdtw.kernel import entry_point

_MIN_POINTS = 12
_MAX_ZERO_SHARE = 0.4  # of a series that is not intermittent
_CYCLES, _NEAR_CYCLES = 7, 3  # whose median is the season: to find shocks, and to replace them
_THRESHOLD, _SECOND_WAVE_THRESHOLD = 4.5, 2.8  # in standard deviations
_ONSET = 12  # points within which a shock must show
_HOLD = 6  # points for which the series must stay back after a long shock
_RECOVERY = 0.4  # the share of its depth that a finished shock may leave behind
_LAUNCH_CHANCE = 0.002


class Settings(NamedTuple):
    season: int
    longer: int  # the calendar cycle around the season, or 1
    window: int  # points that are judged together
    longest: int  # of a shock
    horizon: int


def mend(values: np.ndarray, ends: np.ndarray, settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    """Replace the shocks in `values` (points,), which holds series end to end.

    It returns each point's kind, and (series, 3) for the latest jump that has not come back: the
    steps since, its size in logarithms (0 if values are negative), and the smoothing rate.
    """
    marks, jumps = np.zeros(len(values), np.int8), np.zeros((len(ends), 3))
    _mend_each(values, ends, settings, np.empty((6, settings.window)), marks, jumps)
    return marks, jumps


@entry_point
def _mend_each(
    values: Any, ends: Any, settings: Settings, work: Any, marks: Any, jumps: Any
) -> None:
    for row in range(len(ends)):
        start, end = ends[row - 1] if row else 0, ends[row]
        launch = start + _launch(values[start:end])
        for point in range(start, launch):
            values[point], marks[point] = math.nan, BEFORE_LAUNCH
        for stop in range(end, launch, -settings.window):
            first = max(stop - settings.window, launch)
            _mend(values[first:stop], settings, stop == end, work, marks[first:stop], jumps[row])


@inner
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
    steady = sales > max(longest, run)  # a burst of a rare item is no launch
    return first if chance < _LAUNCH_CHANCE and leading > 2 * longest and steady else 0


@inner
def _mend(values: Any, settings: Settings, latest: bool, work: Any, marks: Any, jump: Any) -> None:
    length = len(values)
    curve, adjusted, spreads = work[0, :length], work[1, :length], work[2, :length]
    errors, sizes, spare = work[3, :length], work[4, :length], work[5]
    count, zeros, low, high = 0, 0, math.inf, -math.inf
    for point, value in enumerate(values):
        curve[point] = value
        if not math.isnan(value):
            count, zeros = count + 1, zeros + (value == 0)
            low, high = min(low, value), max(high, value)
    if count < _MIN_POINTS or zeros > _MAX_ZERO_SHARE * count or low == high:
        return
    shift = 0.1 * typical_size(curve) if low >= 0 else 0.0  # lets zeros through the logarithm
    if shift:
        low, high = math.log(low + shift), math.log(high + shift)
        for point in range(length):
            curve[point] = math.log(curve[point] + shift)
    point = length - 1
    while latest and not abs(values[point - 1]) > 0 and values[point] == 0:
        curve[point], point = math.nan, point - 1  # last zeros have no season, and are one jump
    cycle = settings.season if length >= 2 * settings.season else 1
    if settings.longer % cycle == 0 and length >= 3 * settings.longer:
        cycle = max(settings.longer, cycle)

    remove_season(curve, marks, cycle, spare[:_CYCLES], errors, adjusted, spreads)
    rate, drift, noise = fit_level(adjusted, errors)
    # A median of few cycles lies close to each of them, which hides some of the noise.
    noise = max(noise * (1 + 2 * (cycle > 1) / min(count / cycle, _CYCLES)), (high - low) / 200)
    _scan(adjusted, spreads, rate, drift, noise, settings, errors, sizes, marks)
    _spare_the_usual(errors, sizes, settings, latest, spare[: 3 + length // 200], marks)
    for point in range(length if latest else 0):
        if sizes[point] and not marks[point]:
            jump[0], jump[1], jump[2] = length - point, errors[point] if shift else 0, rate
    if not _join_waves(marks):
        return
    _bridge(curve, adjusted, marks)
    remove_season(curve, marks, cycle, spare[:_NEAR_CYCLES], errors, adjusted, spreads)
    _bridge(curve, adjusted, marks)
    for point in range(length):
        if marks[point] and not math.isnan(values[point]):
            values[point] = max(math.exp(curve[point]) - shift, 0) if shift else curve[point]


@inner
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
    """Mark the shocks. `errors` gets each point's distance from the level.

    `sizes` gets the standard deviations of each shock and step at its first point, and else 0.
    """
    length, recent = len(adjusted), noise
    first, second, third = adjusted[0] - drift, adjusted[1] - 2 * drift, adjusted[2] - 3 * drift
    level = first + second + third - max(first, second, third) - min(first, second, third)
    for each in range(length):
        errors[each] = sizes[each] = 0
    point: Any = np.int64(0)  # a plain 0 would compile the callees twice
    settled = wary_until = 0
    last_wave = 0.0
    while point < length:
        level += drift
        error = adjusted[point] - level
        if math.isnan(error):
            level = adjusted[point] if math.isnan(level) else level
            point += 1
            continue
        errors[point], usual, settled = error, max(noise, recent), settled + 1
        size, steps, trend = 0.0, 0, 0.0
        if abs(error) > 2 * usual:
            size = _size(adjusted[point:], spreads[point:], level, drift, rate, usual)
        wary = point < wary_until and error * last_wave > 0
        odd = size > (_SECOND_WAVE_THRESHOLD if wary else _THRESHOLD)
        if odd:
            trend = _trend(adjusted, marks, point)
            steps = _duration(adjusted[point:], level, trend, rate, usual, settings.longest)
            odd = _stands_out(adjusted, marks, point, steps or _ONSET, level, trend)
            odd &= settled > 3 or steps == 1  # a level that is new can only show an outlier
            if not steps and abs(error) < _THRESHOLD * usual and point + 1 < length:
                # A slight change must not make the jump after it seem to have lasted longer.
                odd &= not abs(adjusted[point + 1] - level) > 3 * abs(error)
        if not odd:
            level += max(rate, 1 / (settled + 1)) * error
            drift += 0.05 * rate**2 * min(max(error, -2 * usual), 2 * usual)
            recent += 0.1 * (1.25 * min(abs(error), 3 * usual) - recent)
            point += 1
            continue
        sizes[point] = size
        for step in range(steps):
            marks[point + step] = SURGE if error > 0 else SLUMP
            errors[point + step] = adjusted[point + step] - level - trend * step
        if steps > 2:
            last_wave, wary_until = error, point + steps + max(steps, settings.season)
        # After a step or a long shock, the level has to be found anew.
        level = level + trend * (steps - 1) if steps else adjusted[point]
        point, settled = point + max(steps, 1), settled if 0 < steps <= 2 else 1


@inner
def _size(ahead: Any, spreads: Any, level: float, drift: float, rate: float, noise: float) -> float:
    """How many standard deviations the mean of the first few points lies from the level."""
    side, total, count, size = math.copysign(1, ahead[0] - level), 0.0, 0, 0.0
    for step in range(min(_ONSET, len(ahead))):
        distance = side * (ahead[step] - level - drift * step) / max(noise, spreads[step])
        if distance < (1 if step else 2):
            break
        if not math.isnan(distance):
            total, count = total + distance, count + 1
            # Noise averages out, while the level wanders off.
            variance = (1 - rate) / count + rate * (1 + rate * step)
            size = max(size, total / count / math.sqrt(variance))
    return size


@inner
def _duration(ahead: Any, level: float, trend: float, rate: float, noise: float, most: int) -> int:
    """The steps until the series is as far back as it gets, or 0 if that is not far enough."""
    side = math.copysign(1, ahead[0] - level)
    trend = trend if side * trend > 0 else 0.0  # growth may have paused for a slump
    goal, nearest = 0.0, math.inf
    for _ in range(2):  # first for the old level, then for the nearest that it came to
        depth = side * (ahead[0] - level)
        for step in range(1, min(most + 1, len(ahead))):
            distance, remaining = side * (ahead[step] - level - trend * step), len(ahead) - step
            if distance > depth:
                depth = distance
            if not distance <= _RECOVERY * depth or 12 * remaining < step:
                continue
            total, count = 0.0, 0
            for later in range(step, step + min(1 + min(step // 3, _HOLD), remaining)):
                if not math.isnan(ahead[later]):
                    total, count = total + side * (ahead[later] - level - trend * later), count + 1
            left = max(total / count, distance)
            if left > _RECOVERY * depth:
                continue
            if left <= goal + max(noise * math.sqrt(1 + rate**2 * step), 0.03 * depth):
                return step
            if remaining >= max(3, step / 6):  # or the recovery is still under way
                nearest = min(nearest, left)
        if nearest == math.inf:
            break
        goal = nearest
    return 0


@inner
def _stands_out(
    adjusted: Any, marks: Any, first: int, steps: int, level: float, trend: float
) -> bool:
    """Whether a stretch also differs from as long a time before it, which a return does not."""
    side, steps = math.copysign(1, adjusted[first] - level), min(steps, len(adjusted) - first)
    inside = _mean(adjusted, marks, first, first + steps) - trend * (steps - 1) / 2
    span = min(max(steps, _ONSET), first)
    before = _mean(adjusted, marks, first - span, first) + trend * (span + 1) / 2
    return not side * (inside - before) < 0.7 * side * (inside - level)


@inner
def _trend(adjusted: Any, marks: Any, stop: int) -> float:
    rise = _mean(adjusted, marks, stop // 2, stop) - _mean(adjusted, marks, np.int64(0), stop // 2)
    return 0.0 if math.isnan(rise) else 2 * rise / stop


@inner
def _mean(values: Any, marks: Any, first: int, stop: int) -> float:
    total, count = 0.0, 0
    for point in range(first, stop):
        if not (marks[point] or math.isnan(values[point])):
            total, count = total + values[point], count + 1
    return total / count


@inner
def _spare_the_usual(
    errors: Any, sizes: Any, settings: Settings, latest: bool, largest: Any, marks: Any
) -> None:
    """Unmark what comes every year, and what is not twice the last of its side's `largest`."""
    length = len(errors)
    cycle = settings.longer if 1 < settings.longer < length + settings.horizon else settings.season
    for side in (-1, 1):
        for place in range(len(largest)):
            largest[place] = 0
        for point in range(length):
            if sizes[point] and side * errors[point] > 0:
                rank(sizes[point], largest)
        for point in range(length):
            if not (sizes[point] and side * errors[point] > 0):
                continue
            stop = point + 1
            while stop < length and marks[stop] and not sizes[stop]:
                stop += 1
            due = latest and length - stop < cycle <= length - point + settings.horizon
            if sizes[point] < 2 * largest[-1] or _recurs(errors, point, stop, cycle, due):
                sizes[point] = 0
                for each in range(point, stop):
                    marks[each] = 0


@inner
def _recurs(errors: Any, first: int, stop: int, cycle: int, due: bool) -> bool:
    """Whether half of the nearby cycles have its like. With none to ask, whether it is `due`."""
    if cycle == 1:
        return False
    reach, asked, alike = (cycle + 26) // 52, 0, 0  # a week in a year
    for shift in range(-3 * cycle, 4 * cycle, cycle):
        if shift and first + shift >= 0 and stop + shift <= len(errors):
            match = 0.0
            for point in range(max(first + shift - reach, 0), first + shift + reach + 1):
                if point < len(errors) and errors[point] / errors[first] > match:
                    match = errors[point] / errors[first]
            asked, alike = asked + 1, alike + (match > 0.5)
    return 2 * alike >= asked if asked else due


@inner
def _join_waves(marks: Any) -> bool:
    """Mark each lull that is shorter than the mean of the waves around it. Is anything marked?"""
    start = stop = first = 0  # the last wave is start:stop, and this one begins at `first`
    for point in range(len(marks) - 1):  # the last point is never marked
        if marks[point] and not marks[point - 1]:
            first = point
        if marks[point] and not marks[point + 1]:
            last, this, lull = stop - start, point + 1 - first, first - stop
            if min(last, this) > 2 and 2 * lull <= last + this and marks[start] == marks[first]:
                for each in range(stop, first):
                    marks[each] = marks[first]
                first = start
            start, stop = first, point + 1
    return stop > 0


@inner
def _bridge(curve: Any, adjusted: Any, marks: Any) -> None:
    """Give marked points of `curve` the season, on a line between the levels around them."""
    before = -1
    for point in range(len(curve)):
        if not (marks[point] or math.isnan(adjusted[point])):
            slope = (adjusted[point] - adjusted[before]) / (point - before) if before >= 0 else 0.0
            for each in range(before + 1, point):
                curve[each] += adjusted[point] + slope * (each - point) - adjusted[each]
            before = point
