"""Source series that copy a target series, and so could leak its future.

Short windows of both sides are hashed by shape. Windows that meet propose an alignment of two
series, which is then judged over their whole overlap. `docs/softdtw.md` states the rule.

Both halves stay in one file because numba's cache misses edits to functions in other files.
"""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numba
import numpy as np

from gluonts_tfc.series import PackedSeries
from gluonts_tfc.softdtw.kernel import entry_point, inner

MIN_POINTS = 12  # below this, only exact values match
TOLERANCE = 0.1  # mean mismatch of the changes over their median surprise; doubles by 24 points
MIN_BITS = 32.0  # what a match must tell, so that counts and lines do not match by chance
MIN_EXACT_VALUES = 5  # distinct values that suffice when one series lies whole in the other
_LONGEST_SEASON = 24
_ROUNDING = 1.2e-7  # of float32, in a difference of two values of size 1

# A window is keyed by its changes, by its values, or by its changes and when they happen.
_SHAPE, _VALUES, _EVENTS = range(3)
_WINDOW_POINTS = (7, 4, 7)
# These bound the work for each source point, whatever the data and however many the targets.
_NEIGHBOURS = 8
_GAP_PATTERNS = 64
_EFFORT = 256
# These bound the memory. The source is scanned once for each part of the target.
_INDEXED_POINTS, _SCANNED_POINTS = 2**21, 2**17


class _Arrays(NamedTuple):
    """`PackedSeries` as numba can take it."""

    values: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    units: np.ndarray
    origins: np.ndarray


def find_copies(source: PackedSeries, target: PackedSeries) -> np.ndarray:
    """Mark the source series that copy a target series.

    A copy may be longer or shorter, rescaled, shifted in level or time, and lightly rounded, and
    either side may have gaps. Flat stretches and straight lines resemble nothing.

    Returns
    -------
    np.ndarray
        (len(source),) bool.
    """
    found = np.zeros(len(source), bool)
    for kind, offsets, sources, targets in _searches(source, target):
        for rows in _parts(target, targets, _INDEXED_POINTS):
            _search(source, sources[~found[sources]], _arrays(target, rows), kind, offsets, found)
    return found


def _search(
    source: PackedSeries,
    rows: np.ndarray,
    target: _Arrays,
    kind: int,
    offsets: np.ndarray,
    found: np.ndarray,
) -> None:
    """Mark in `found` those of the source's `rows` that one kind of window shows to be copies."""
    points = int((target.ends - target.starts).sum())
    wanted = every_cell = np.ones(2 ** min(22, points.bit_length() + 3), bool)
    parts = _parts(source, rows, _SCANNED_POINTS)
    if (source.ends[rows] - source.starts[rows]).sum() < points:
        # Sorting is most of the work, so skip the cells that a small source never looks in.
        wanted = ~every_cell
        for part in parts:
            wanted[_windows(_arrays(source, part), kind, offsets, every_cell)[0].astype(int)] = True
    index = _index(target, kind, offsets, wanted)

    def scan(part: np.ndarray) -> None:
        scanned = _arrays(source, part)
        found[part] = _join(scanned, _windows(scanned, kind, offsets, wanted), target, index, kind)

    # The first part runs here, so that a small source starts no thread.
    for part in parts[:1]:
        scan(part)
    with ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS) as threads:  # type: ignore[attr-defined]
        list(threads.map(scan, parts[1:]))


def _searches(
    source: PackedSeries, target: PackedSeries
) -> Iterator[tuple[int, np.ndarray, np.ndarray, np.ndarray]]:
    """The kind of key, a window's offsets, and the source and target rows that take part."""
    sources, targets = np.arange(len(source)), np.arange(len(target))
    for kind, points in enumerate(_WINDOW_POINTS):
        yield kind, np.arange(points), sources, targets
        if kind != _EVENTS:
            # A series with many gaps has no full window, so the other side is read through its.
            for offsets, rows in _gap_patterns(target, points):
                yield kind, offsets, sources, rows
            for offsets, rows in _gap_patterns(source, points):
                yield kind, offsets, rows, targets


def _gap_patterns(series: PackedSeries, points: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    masks = np.zeros((len(series), 3), np.int64)
    _tightest_windows(_arrays(series, np.arange(len(series))), points, masks)
    patterns, counts = np.unique(masks[masks >= 2**points], return_counts=True)
    for pattern in patterns[np.argsort(-counts, kind="stable")[:_GAP_PATTERNS]]:
        yield (
            np.flatnonzero(pattern >> np.arange(63) & 1),
            np.flatnonzero((masks == pattern).any(1)),
        )


def _parts(series: PackedSeries, rows: np.ndarray, points: int) -> list[np.ndarray]:
    part = (series.ends[rows] - series.starts[rows]).cumsum() // points
    return np.split(rows, np.flatnonzero(np.diff(part)) + 1) if len(rows) else []


def _arrays(series: PackedSeries, rows: np.ndarray) -> _Arrays:
    # numba compiles once for writable arrays and again for read-only ones, so give it one kind.
    values = series.values.view()
    values.flags.writeable = False
    columns = series.starts, series.ends, series.units, series.origins
    return _Arrays(values, *(column[rows] for column in columns))


@entry_point
def _tightest_windows(series: _Arrays, points: int, masks: np.ndarray) -> None:
    """Bit masks of each series' windows with fewest gaps: at the head, the tail and anywhere."""
    values, starts, ends, _, _ = series
    for row in range(len(starts)):
        observed = 0
        for t in range(starts[row], ends[row]):
            observed += not math.isnan(values[t])
        if observed == ends[row] - starts[row]:
            continue
        # Short series are searched for by their values, and the others by their shape.
        if (observed < MIN_POINTS) != (points == _WINDOW_POINTS[_VALUES]):
            continue
        seen = 0
        for first in range(starts[row], ends[row]):
            if math.isnan(values[first]):
                continue
            mask = count = 0
            for offset in range(min(63, ends[row] - first)):
                if not math.isnan(values[first + offset]):
                    mask, count = mask | 1 << offset, count + 1
                    if count == points:
                        break
            regions = seen + points <= MIN_POINTS, observed - seen <= MIN_POINTS, True
            for region in range(3):
                if count == points and regions[region] and not 0 < masks[row, region] < mask:
                    masks[row, region] = mask
            seen += 1


def _windows(series: _Arrays, kind: int, offsets: np.ndarray, wanted: np.ndarray) -> Any:
    """Each window's key, series and position. A key is a hashed cell plus a place within it.

    `wanted` (cells,) says in which cells windows are kept.
    """
    size = (series.ends - series.starts).sum()
    out = np.empty(size), np.empty(size, np.int32), np.empty(size, np.int32)
    scratch = np.empty(len(offsets)), np.empty(len(offsets), np.int64)
    count = _key_windows(series, kind, offsets, wanted, scratch, out)
    return tuple(column[:count] for column in out)


def _index(series: _Arrays, kind: int, offsets: np.ndarray, wanted: np.ndarray) -> Any:
    """`_windows` in the order of their keys, and where each cell begins in that order."""
    keys, owners, places = _windows(series, kind, offsets, wanted)
    order = keys.argsort()
    keys.sort()
    owners = owners[order]
    places = places[order]
    del order
    firsts = np.zeros(len(wanted) + 1, np.int32)
    _count_before_cells(keys, firsts)
    return keys, owners, places, firsts


@entry_point
def _count_before_cells(keys: np.ndarray, firsts: np.ndarray) -> None:
    for key in keys:
        firsts[int(key) + 1] += 1
    for cell in range(1, len(firsts)):
        firsts[cell] += firsts[cell - 1]


@entry_point
def _key_windows(
    series: _Arrays, kind: int, offsets: Any, wanted: Any, scratch: Any, out: Any
) -> int:
    values, starts, ends, units, origins = series
    (window, times), (keys, owners, places), count = scratch, out, 0
    last, cells = len(offsets) - 1, len(wanted)
    for row in range(len(starts)):
        x, events = values[starts[row] : ends[row]], 0
        for t in range(len(x) - (0 if kind == _EVENTS else offsets[last])):
            timing = 0
            if kind == _EVENTS:
                if math.isnan(x[t]) or (events and x[t] == window[last]):
                    continue
                for i in range(last):
                    window[i], times[i] = window[i + 1], times[i + 1]
                window[last], times[last], events = x[t], t, events + 1
                if events <= last or t - times[0] == last:
                    continue
                for i in range(1, last):
                    timing = timing * 1_000_003 + t - times[i]
            else:
                for i in range(last + 1):
                    window[i] = x[t + offsets[i]]
            if kind == _VALUES:
                cell, place = _values_key(window, units[row], origins[row])
            else:
                cell, place = _shape_key(window)
            if not math.isnan(place):
                cell = ((cell + timing * 1_048_583) * 0x2545F4914F6CDD1D >> 40) & (cells - 1)
                keys[count], owners[count], places[count] = cell + place, row, t
                count += wanted[cell]
    return count


@inner
def _shape_key(window: np.ndarray) -> tuple[int, float]:
    """Unchanged by scale, sign and level, and usually by rounding. NaN for a gap or a line."""
    drift, spread = (window[6] - window[0]) / 6, 0.0
    for i in range(6):
        spread += abs(window[i + 1] - window[i] - drift)
    if not spread > 8 * _ROUNDING * max(abs(window[0]), abs(window[6])):
        return 0, np.nan
    # Odd weights and offsets keep small integers away from the edges of cells.
    scale = math.copysign(1 / spread, window[3] - 0.57 * window[2] - 0.43 * window[4])
    steepness = drift * scale / (1 + abs(drift * scale))
    cell, place = int(8.4173 + 5.9 * steepness), 0.5
    for i in range(6):
        change = (window[i + 1] - window[i] - drift) * scale  # within [-1/2, 1/2]
        cell = cell * 16 + int(8.4173 + 7.9 * change)
        place += change * (0.49, -0.31, 0.11, -0.47, 0.37, -0.13)[i]
    return cell, place


@inner
def _values_key(window: np.ndarray, unit: float, origin: float) -> tuple[int, float]:
    if window[0] == window[1] == window[2] == window[3]:
        return 0, np.nan
    blend = 0.1371 * window[0] + 0.2113 * window[1] + 0.2897 * window[2] + 0.3619 * window[3]
    bits = int(np.float64(blend * unit + origin).view(np.int64))
    return bits >> 47, (np.nan if math.isnan(blend) else (bits >> 17 & 2**30 - 1) / 2**30)


def _join(source: _Arrays, windows: Any, target: _Arrays, index: Any, kind: int) -> np.ndarray:
    """Which source series are copies, trying the nearest target windows of each source window."""
    lengths = source.ends - source.starts
    found = np.zeros(len(lengths), bool)
    refuted = np.zeros((len(target.starts), 2), np.int64)  # the last source and shift, by target
    work = found, _EFFORT * lengths, refuted, np.empty((3, lengths.max()))
    _try_neighbours(source, windows, target, index, kind, work)
    return found


@entry_point
def _try_neighbours(
    source: _Arrays, windows: Any, target: _Arrays, index: Any, kind: int, work: Any
) -> None:
    keys, owners, places = windows
    target_keys, target_owners, target_places, firsts = index
    found, effort, refuted, scratch = work
    reach = 1e-3 if kind == _VALUES else 0.02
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
            if min(below, above) > reach or found[row] or effort[row] < 0:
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
                effort[row] -= cost
                refuted[other, 0], refuted[other, 1] = row + 1, shift


@inner
def _is_copy(
    source: _Arrays,
    row: int,
    target: _Arrays,
    other: int,
    shift: int,
    at: int,
    kind: int,
    scratch: Any,
) -> tuple[bool, int]:
    """Whether source point `t` copies target point `t + shift`, and how many points that took.

    The count is 0 after a mere glance around `at`, which does not refute the shift.
    """
    x = source.values[source.starts[row] : source.ends[row]]
    y = target.values[target.starts[other] : target.ends[other]]
    first, stop = max(0, -shift), min(len(x), len(y) - shift)
    if kind == _VALUES:
        frames = source.units[row], source.origins[row], target.units[other], target.origins[other]
        return _same_values(x, y, shift, frames, scratch)
    # Most proposals fail near the window, so look there first, and leniently.
    low = min(max(first, at - 3), stop - MIN_POINTS)
    if low < first or _bend_apart(x, y, low, shift):
        return False, 0
    radius = 16
    while stop - first > 3 * radius:
        low = min(max(first, at - radius), stop - 2 * radius)
        near_x, near_y = x[low : low + 2 * radius], y[low + shift : low + shift + 2 * radius]
        points, mismatch, _ = _mismatch(near_x, near_y, scratch)
        changes = scratch[0, : 2 * radius]
        if points >= MIN_POINTS and not _surprise_exceeds(changes, mismatch / TOLERANCE / 4):
            return False, (0 if radius == 16 else 2 * radius)
        radius *= 8

    points, mismatch, noise = _mismatch(x[first:stop], y[first + shift : stop + shift], scratch)
    changes, steps, levels = scratch[0], scratch[1, : points - 1], scratch[2, :points]
    least_surprise = mismatch / (TOLERANCE * min(2, points / MIN_POINTS))
    match = points >= MIN_POINTS and _surprise_exceeds(changes[: stop - first], least_surprise)
    match = match and min(_bits(steps, 8 * noise), _bits(levels, 8 * noise)) >= MIN_BITS
    if match and stop - first < 2 * _LONGEST_SEASON:
        # A short overlap may hold just one turn of a season that the source keeps repeating.
        around = x[max(0, first - 2 * _LONGEST_SEASON) : stop + 2 * _LONGEST_SEASON]
        _mismatch(around, around, scratch)
        match = _surprise_exceeds(changes[: len(around)], least_surprise * 0.7)
    return match, stop - first


@inner
def _bend_apart(x: Any, y: Any, low: int, shift: int) -> bool:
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
    noise = _ROUNDING * (size_x + abs(scale) * size_y)
    return points, (total / count if total > count * noise / 2 else 0.0), noise


@inner
def _surprise_exceeds(changes: np.ndarray, size: float) -> bool:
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
            noise = max(noise, _ROUNDING * (abs(a) + abs(b)))
            if abs(a + origin_x - b - origin_y) > _ROUNDING * (abs(a) + abs(b)):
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
