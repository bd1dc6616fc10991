"""Short windows of series, hashed so that those of a copy meet their originals.

numba's cache misses edits in other files. After changing a constant here, touch `rule.py`.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gluonts_tfc.softdtw.kernel import entry_point, inner

MIN_POINTS = 12  # below this, only exact values match
ROUNDING = 1.2e-7  # of float32, in a difference of two values of size 1

# A window is keyed by its changes, by its values, or by its changes and when they happen.
SHAPE, VALUES, EVENTS = range(3)
WINDOW_POINTS = (7, 4, 7)


class Arrays(NamedTuple):
    """`PackedSeries` as numba can take it."""

    values: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    units: np.ndarray
    origins: np.ndarray


@entry_point
def tightest_windows(series: Arrays, points: int, masks: np.ndarray) -> None:
    """Bit masks of each series' windows with fewest gaps: at the head, the tail and anywhere."""
    values, starts, ends, _, _ = series
    for row in range(len(starts)):
        observed = 0
        for t in range(starts[row], ends[row]):
            observed += not math.isnan(values[t])
        if observed == ends[row] - starts[row]:
            continue
        # Short series are searched for by their values, and the others by their shape.
        if (observed < MIN_POINTS) != (points == WINDOW_POINTS[VALUES]):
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


def keyed_windows(series: Arrays, kind: int, offsets: np.ndarray, wanted: np.ndarray) -> Any:
    """Each window's key, series and position. A key is a hashed cell plus a place within it.

    `wanted` (cells,) says in which cells windows are kept.
    """
    size = (series.ends - series.starts).sum()
    out = np.empty(size), np.empty(size, np.int32), np.empty(size, np.int32)
    scratch = np.empty(len(offsets)), np.empty(len(offsets), np.int64)
    count = _key_windows(series, kind, offsets, wanted, scratch, out)
    return tuple(column[:count] for column in out)


def index_windows(series: Arrays, kind: int, offsets: np.ndarray, wanted: np.ndarray) -> Any:
    """`keyed_windows` in the order of their keys, and where each cell begins in that order."""
    keys, owners, places = keyed_windows(series, kind, offsets, wanted)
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
    series: Arrays, kind: int, offsets: Any, wanted: Any, scratch: Any, out: Any
) -> int:
    values, starts, ends, units, origins = series
    (window, times), (keys, owners, places), count = scratch, out, 0
    last, cells = len(offsets) - 1, len(wanted)
    for row in range(len(starts)):
        x, events = values[starts[row] : ends[row]], 0
        for t in range(len(x) - (0 if kind == EVENTS else offsets[last])):
            timing = 0
            if kind == EVENTS:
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
            if kind == VALUES:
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
    if not spread > 8 * ROUNDING * max(abs(window[0]), abs(window[6])):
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
