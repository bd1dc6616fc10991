"""Whether two series whose windows meet are copies. `docs/softdtw.md` states the rule."""

import math
from typing import Any

import numpy as np

from gluonts_tfc.copies.keys import MIN_POINTS, ROUNDING, VALUES, Arrays
from gluonts_tfc.softdtw.kernel import entry_point, inner

# The most that two series' changes may differ on average, as a share of the median error of a naive
# forecast of those changes. It rises to twice this for overlaps of 24 points or more.
TOLERANCE = 0.1
MIN_BITS = 32.0  # the entropy that a match needs, so that counts and lines do not match by chance
MIN_EXACT_VALUES = 5  # distinct values that suffice when one series lies whole in the other
_LONGEST_SEASON = 24
# These bound the work for each source point, whatever the data and however many the targets.
_NEIGHBOURS = 8  # target windows tried for each source window
_COMPARISONS = 256  # points compared


def confirmed_copies(
    source: Arrays, windows: Any, target: Arrays, index: Any, kind: int
) -> np.ndarray:
    """Which source series are copies, trying the nearest target windows of each source window."""
    lengths = source.ends - source.starts
    found = np.zeros(len(lengths), bool)
    refuted = np.zeros((len(target.starts), 2), np.int64)  # the last source and shift, by target
    work = found, _COMPARISONS * lengths, refuted, np.empty((3, lengths.max()))
    _try_neighbours(source, windows, target, index, kind, work)
    return found


@entry_point
def _try_neighbours(
    source: Arrays, windows: Any, target: Arrays, index: Any, kind: int, work: Any
) -> None:
    keys, owners, places = windows
    target_keys, target_owners, target_places, firsts = index
    found, budget, refuted, scratch = work
    key_radius = 1e-3 if kind == VALUES else 0.02
    for window in range(len(keys)):
        key, row = keys[window], owners[window]
        low, high = firsts[int(key)], firsts[int(key) + 1]
        right, stop = low, high
        while right < stop:
            middle = (right + stop) // 2
            right, stop = (middle + 1, stop) if target_keys[middle] < key else (right, middle)
        left = right - 1
        for _ in range(_NEIGHBOURS):
            below = key - target_keys[left] if left >= low else np.inf
            above = target_keys[right] - key if right < high else np.inf
            if min(below, above) > key_radius or found[row] or budget[row] < 0:
                break
            hit = left if below < above else right
            left, right = (left - 1, right) if below < above else (left, right + 1)
            other, shift = target_owners[hit], target_places[hit] - places[window]
            if refuted[other, 0] == row + 1 and refuted[other, 1] == shift:
                continue
            found[row], cost = _is_copy(
                source, row, target, other, shift, places[window], kind, scratch
            )
            if cost:
                budget[row] -= cost
                refuted[other, 0], refuted[other, 1] = row + 1, shift


@inner
def _is_copy(
    source: Arrays,
    row: int,
    target: Arrays,
    other: int,
    shift: int,
    at: int,
    kind: int,
    scratch: Any,
) -> tuple[bool, int]:
    """Whether source point `t` copies target point `t + shift`, and how many points that took.

    The count is 0 if only the points around `at` were compared, which does not refute the shift.
    """
    x = source.values[source.starts[row] : source.ends[row]]
    y = target.values[target.starts[other] : target.ends[other]]
    first, stop = max(0, -shift), min(len(x), len(y) - shift)
    if kind == VALUES:
        frames = source.units[row], source.origins[row], target.units[other], target.origins[other]
        return _same_values(x, y, shift, frames, scratch)
    # Most proposals fail near the window, so look there first, and leniently.
    low = min(max(first, at - 3), stop - MIN_POINTS)
    if low < first or _curvatures_differ(x, y, low, shift):
        return False, 0
    radius = 16
    while stop - first > 3 * radius:
        low = min(max(first, at - radius), stop - 2 * radius)
        near_x, near_y = x[low : low + 2 * radius], y[low + shift : low + shift + 2 * radius]
        points, mismatch, _ = _mismatch(near_x, near_y, scratch)
        changes = scratch[0, : 2 * radius]
        if points >= MIN_POINTS and not _naive_error_exceeds(changes, mismatch / TOLERANCE / 4):
            return False, (0 if radius == 16 else 2 * radius)
        radius *= 8

    points, mismatch, noise = _mismatch(x[first:stop], y[first + shift : stop + shift], scratch)
    changes, steps, levels = scratch[0], scratch[1, : points - 1], scratch[2, :points]
    least_error = mismatch / (TOLERANCE * min(2, points / MIN_POINTS))
    match = points >= MIN_POINTS and _naive_error_exceeds(changes[: stop - first], least_error)
    match = match and min(_bits(steps, 8 * noise), _bits(levels, 8 * noise)) >= MIN_BITS
    if match and stop - first < 2 * _LONGEST_SEASON:
        # A short overlap may hold just one turn of a season that the source keeps repeating.
        around = x[max(0, first - 2 * _LONGEST_SEASON) : stop + 2 * _LONGEST_SEASON]
        _mismatch(around, around, scratch)
        match = _naive_error_exceeds(changes[: len(around)], least_error * 0.7)
    return match, stop - first


@inner
def _curvatures_differ(x: Any, y: Any, low: int, shift: int) -> bool:
    """Whether second differences are plainly unrelated over the 12 points from `low`."""
    cross = square_x = square_y = 0.0
    for step in range(MIN_POINTS - 2):
        t, u = np.uint64(low + step), np.uint64(low + step + shift)
        one, two = np.uint64(1), np.uint64(2)
        a, b = x[t] - 2.0 * x[t + one] + x[t + two], y[u] - 2.0 * y[u + one] + y[u + two]
        if not math.isnan(a + b):
            cross, square_x, square_y = cross + a * b, square_x + a * a, square_y + b * b
    return cross * cross < 0.85 * square_x * square_y


@inner
def _mismatch(x: Any, y: Any, scratch: np.ndarray) -> tuple[int, float, float]:
    """The shared points, how far `x` is from changing as a multiple of `y`, and float32's noise.

    Leaves in `scratch` the changes of `x` by time, and its changes and values without the gaps.
    """
    changes, others, levels = scratch[0], scratch[1], scratch[2]
    previous, points = -1, 0
    cross = square = size_x = size_y = 0.0
    for t in range(len(x)):
        changes[t] = np.nan
        if not math.isnan(x[t] + y[t]):
            if points:
                step = 1.0 if t == previous + 1 else 1 / (t - previous)
                changes[t] = (np.float64(x[t]) - x[previous]) * step
                others[t] = (np.float64(y[t]) - y[previous]) * step
                cross, square = cross + changes[t] * others[t], square + others[t] * others[t]
            size_x, size_y = max(size_x, abs(x[t])), max(size_y, abs(y[t]))
            levels[points], previous, points = x[t], t, points + 1
    scale, total, count = (cross / square if square else 0.0), 0.0, 0
    for t in range(len(x)):
        if not math.isnan(changes[t]):
            total += abs(changes[t] - scale * others[t])
            others[count], count = changes[t], count + 1
    noise = ROUNDING * (size_x + abs(scale) * size_y)
    return points, (total / count if total > count * noise / 2 else 0.0), noise


@inner
def _naive_error_exceeds(changes: np.ndarray, size: float) -> bool:
    """Whether the median error of every simple forecast of the changes is at least `size`.

    The forecasts repeat the change of some season before, or carry on a smooth curve. What they
    explain, unrelated series share; and a median is blind to a shared spike.
    """
    for lag in range(1, min(len(changes) // 2, _LONGEST_SEASON) + 1):
        large = small = 0
        for t in range(lag, len(changes)):
            error = abs(changes[t] - changes[t - lag])
            large, small = large + (error >= size), small + (error < size)
        if small > large or (lag == 1 and size and not large):
            return False
    large = small = 0
    for t in range(3, len(changes)):
        error = abs(changes[t] - 3 * changes[t - 1] + 3 * changes[t - 2] - changes[t - 3])
        error /= math.sqrt(10)  # the extra noise of this filter, on a random walk
        large, small = large + (error >= size), small + (error < size)
    return large >= small


@inner
def _bits(values: np.ndarray, resolution: float) -> float:
    """The entropy of the first values, in all: a bound on the odds of drawing them by chance."""
    bits, count = 0.0, 0
    while count < len(values) and bits < MIN_BITS:
        # Adding a value that has `alike` forerunners adds this much to the sum of -log2(share).
        alike = 0
        for earlier in range(count - 1, max(-1, count - 1_000), -1):
            alike += abs(values[earlier] - values[count]) <= resolution
        bits += _log_mass(min(count, 999)) - _log_mass(alike)
        count += 1
    return bits


@inner
def _log_mass(count: int) -> float:
    return (count + 1) * math.log2(count + 1) - count * math.log2(max(count, 1))


@inner
def _same_values(x: Any, y: Any, shift: int, frames: Any, scratch: np.ndarray) -> tuple[bool, int]:
    """Whether the overlap holds equal values, with digits or variety enough to rule out chance."""
    unit_x, origin_x, unit_y, origin_y = frames
    first, stop = max(0, -shift), min(len(x), len(y) - shift)
    values, points, noise = scratch[0], 0, 0.0
    for t in range(first, stop):
        if not math.isnan(x[t] + y[t + shift]):
            a, b = x[t] * unit_x, y[t + shift] * unit_y
            noise = max(noise, ROUNDING * (abs(a) + abs(b)))
            if abs(a + origin_x - b - origin_y) > ROUNDING * (abs(a) + abs(b)):
                return False, (points if points > MIN_POINTS else 0)
            values[points], points = a + origin_x, points + 1
    inside = stop - first == min(len(x), len(y))
    if inside and _distinct(values[:points], noise, scratch[1]) >= MIN_EXACT_VALUES:
        return True, points
    return points < MIN_POINTS and _digit_bits(values[:points], noise) >= MIN_BITS, points


@inner
def _distinct(values: np.ndarray, noise: float, kept: np.ndarray) -> int:
    """How many distinct values there are, up to `MIN_EXACT_VALUES`."""
    count = 0
    for value in values:
        new = count < MIN_EXACT_VALUES
        for earlier in range(count):
            new &= abs(value - kept[earlier]) > noise
        if new:
            kept[count], count = value, count + 1
    return count


@inner
def _digit_bits(values: np.ndarray, noise: float) -> float:
    """The bits that it takes to write the changes in the values' last decimal place."""
    place = 10.0 ** np.ceil(math.log10(noise) + 10)
    for value in values:
        while place > noise and abs(value - np.rint(value / place) * place) > noise:
            place /= 10
    bits = 0.0
    for t in range(1, len(values)):
        bits += math.log2(1 + 2 * abs(values[t] - values[t - 1]) / place)
    return bits
