"""Compiled filters over one series. `observed` is 1 or 0, and `values` is finite in gaps too.

Loops run from 0 over slices, which lets the compiler use vector instructions. numba's cache
watches only `kernel.py`: touch it after an edit to another file of this folder.
"""

from typing import Any

import numpy as np
from numba import njit

OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
}
inner = njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **OPTIONS)
inlined = njit(inline="always")  # compiles faster for a large function with one caller
Array = np.ndarray
f32: Any = np.float32
_TINY = f32(1e-12)  # also keeps fading sums out of the slow subnormal range


@inner
def zeros(length: int) -> Array:
    return np.zeros(length, np.float32)


@inner
def dot(first: Array, second: Array) -> float:
    """Over the length of `first`."""
    total = f32(0)
    for t in range(len(first)):
        total += first[t] * second[t]
    return total


@inner
def combined(first: Array, factor: float, second: Array) -> Array:
    """`first + factor * second`, over the length of `first`."""
    result = np.empty_like(first)
    for t in range(len(first)):
        result[t] = first[t] + f32(factor) * second[t]
    return result


@inner
def without_gaps(values: Array, observed: Array) -> Array:
    """The observed values, the latest first."""
    result, count = np.empty_like(values), 0
    for t in range(len(values) - 1, -1, -1):
        result[count] = values[t]
        count += observed[t] > 0
    return result[:count]


@inner
def fit_line(values: Array, observed: Array, span: int) -> tuple[float, float]:
    """The least-squares line through the last `span` points: its last value, and its slope."""
    values, observed = values[-span:], observed[-span:]
    last, centre = values[-1], f32(len(values) / 2)
    mass = time = square = total = moment = f32(0)
    for t in range(len(values)):
        lever, value = f32(np.int32(t)) - centre, observed[t] * (values[t] - last)
        mass += observed[t]
        time += observed[t] * lever
        square += observed[t] * lever * lever
        total += value
        moment += value * lever
    slope = (moment - total * time / mass) / max(square - time * time / mass, 0.25)
    return last + total / mass + slope * (centre - 1 - time / mass), slope


@inner
def mean_change(values: Array, observed: Array, lag: int, centre: float) -> float:
    """The mean distance from `centre` of the changes over `lag` steps; NaN if there is none."""
    later, later_observed = values[lag:], observed[lag:]
    total = mass = f32(0)
    for t in range(len(later)):
        weight = observed[t] * later_observed[t]
        total += weight * abs(later[t] - values[t] - f32(centre))
        mass += weight
    return total / mass


@inner
def moving_average(values: Array, observed: Array, width: int) -> Array:
    """Centred where it can be, and over the first or last `width` points elsewhere."""
    length = len(values)
    sums, masses = np.empty(length + 1), zeros(length + 1)
    sums[0] = total = 0.0
    mass = f32(0)
    for t in range(length):
        total += values[t] * observed[t]
        mass += observed[t]
        sums[t + 1], masses[t + 1] = total, mass
    result, half, count = zeros(length), width // 2, length - width + 1
    centred, later_sums, later_masses = result[half:], sums[width:], masses[width:]
    for t in range(count):
        centred[t] = f32(later_sums[t] - sums[t]) / max(later_masses[t] - masses[t], f32(1))
    result[:half] = centred[0]
    centred[count:] = centred[count - 1]
    return result


@inner
def _fading_sums(values: Array, cycle: int, memory: float, length: int) -> Array:
    """At each of `length` times, the fading sum of the values whole cycles before it."""
    sums = zeros(length)
    ahead = sums[cycle:]
    for t in range(len(values)):
        ahead[t] = f32(memory) * sums[t] + (values[t] + _TINY)
    return sums


@inner
def profile(
    values: Array, observed: Array, cycle: int, memory: float, both_ways: bool, fits: Array
) -> tuple[Array, Array]:
    """A season's broad shape and its detail, over the history and one more cycle.

    At each time they come from the detrended values of earlier cycles, and with `both_ways` of
    later ones, but never from the value itself. Each is shrunk by how well it fits; `fits` gets
    the two regression slopes.
    """
    length = len(values)
    if cycle == 1 or length <= cycle:
        return zeros(length + cycle), zeros(length + cycle)
    # Without its overall slope, a series loses little where the average cannot be centred.
    slope, detrended = f32(fit_line(values, observed, length)[1]), zeros(length)
    for t in range(length):
        detrended[t] = values[t] - slope * f32(np.int32(t))
    trend = moving_average(detrended, observed, cycle)
    for t in range(length):
        detrended[t] = (detrended[t] - trend[t]) * observed[t]

    width = 2 * max(1, int(cycle**0.5 / 3 + 0.5)) + 1 if cycle > 2 else 1
    size = length + cycle + width // 2
    curve = _fading_sums(detrended, cycle, memory, size)
    mass = _fading_sums(observed, cycle, memory, size)
    if both_ways:
        later = _fading_sums(detrended[::-1].copy(), cycle, memory, size)[:length][::-1]
        later_mass = _fading_sums(observed[::-1].copy(), cycle, memory, size)[:length][::-1]
        for t in range(length):
            curve[t] += later[t]
            mass[t] += later_mass[t]
    for t in range(size):
        curve[t] /= mass[t] + f32(1e-4)
        mass[t] = mass[t] > f32(1e-3)
    for t in range(length + cycle, size):
        curve[t], mass[t] = curve[t - cycle], mass[t - cycle]
    broad = moving_average(curve, mass, width)[: length + cycle]
    detail = combined(curve[: length + cycle], -1.0, broad)
    for t in range(len(detail)):
        detail[t] *= mass[t]

    pairs = dot(observed, mass)
    _shrink(detail, detrended, observed, pairs, fits[1:], broad)
    _shrink(broad, detrended, observed, pairs, fits, detail)
    return broad, detail


@inner
def _shrink(
    curve: Array, values: Array, observed: Array, pairs: float, fit: Array, other: Array
) -> None:
    """Scale `curve` by the slope on it of what `other` leaves of `values`."""
    product = square = f32(0)
    for t in range(len(values)):
        product += observed[t] * curve[t] * (values[t] - other[t])
        square += observed[t] * curve[t] * curve[t]
    fit[0] = min(max(product / (square + f32(1e-10)), -1.0), 2.0)
    share = f32(min(max(fit[0], 0.0), 1.0) * pairs**2 / (pairs**2 + 20))
    for t in range(len(curve)):
        curve[t] *= share


@inner
def find_cycle(values: Array, observed: Array, longest: int) -> tuple[int, float]:
    """The cycle at whose multiples the changes correlate most, and that correlation's z-score."""
    changes = zeros(len(values) - 1)
    limit = f32(4 * mean_change(values, observed, 1, 0.0))
    if not limit > 1e-6:
        return 1, 0.0
    for t in range(len(changes)):
        change = (values[t + 1] - values[t]) * observed[t] * observed[t + 1]
        changes[t] = min(max(change, -limit), limit)
    mean = f32(changes.sum() / dot(observed, observed))
    changes = combined(changes, -mean, observed)
    products = zeros(min(longest, len(changes) // 2) + 1)
    for lag in range(len(products)):
        products[lag] = dot(changes[lag:], changes)
    best, best_score = 1, 0.0
    for cycle in range(2, len(products)):
        total, count = 0.0, 0
        for lag in range(cycle, len(products), cycle):
            total, count = total + products[lag], count + 1
        score = total / (products[0] + 1e-10) * (len(changes) / count) ** 0.5
        if score > best_score:
            best, best_score = cycle, score
    return best, best_score


@inner
def autoregression(values: Array, observed: Array, order: int, horizon: int) -> tuple[Array, Array]:
    """The Yule-Walker forecast, and the partial autocorrelations, by Levinson's recursion."""
    mean = dot(values, observed) / dot(observed, observed)
    centred = zeros(len(values))
    for t in range(len(values)):
        centred[t] = (values[t] - mean) * observed[t]
    used = min(order, len(values) // 8)
    products = zeros(used + 1)
    for lag in range(used + 1):
        products[lag] = dot(centred[lag:], centred)
    weights, partials, error = zeros(used), zeros(order), 1.0001 * products[0] + 1e-12
    for k in range(used):
        rest = float(products[k + 1])
        for j in range(k):
            rest -= weights[j] * products[k - j]
        partial = min(max(rest / error, -0.9999), 0.9999)
        for j in range((k + 1) // 2):
            early, late = weights[j], weights[k - 1 - j]
            weights[j], weights[k - 1 - j] = early - partial * late, late - partial * early
        weights[k] = partials[k] = partial
        error *= 1 - partial * partial
    path, oldest_first = zeros(used + horizon), weights[::-1].copy()
    for t in range(used):
        time = len(values) - used + t
        path[t] = centred[time] if observed[time] > 0 or t == 0 else path[t - 1]
    for t in range(horizon):
        path[used + t] = dot(oldest_first, path[t:]) + _TINY
    for t in range(horizon):
        path[used + t] += mean
    return path[used:], partials


@inner
def in_order(values: Array) -> Array:
    """A few values, sorted. Counting ranks has no branches, and compiles faster than a sort."""
    result = np.empty_like(values)
    for i in range(len(values)):
        value, rank = values[i], np.int32(0)
        for j in range(i):
            rank += np.int32(values[j] <= value)
        later = values[i:]
        for j in range(len(later)):
            rank += np.int32(later[j] < value)
        result[rank] = value
    return result


@inner
def sort_columns(table: Array) -> Array:
    """Sort each column in place with NaN last, and return the count of its other values."""
    counts = np.zeros(table.shape[1], np.int64)
    for row in range(len(table)):
        for column in range(len(counts)):
            known = table[row, column] == table[row, column]
            counts[column] += known
            table[row, column] = table[row, column] if known else f32(np.inf)
        for above in range(row, 0, -1):
            low, high = table[above - 1], table[above]
            for column in range(len(counts)):
                first, second = low[column], high[column]
                low[column] = first if first < second else second
                high[column] = second if first < second else first
    return counts


@inner
def column_quantiles(table: Array, counts: Array, level: float, result: Array) -> None:
    """Of sorted columns; NaN where one is empty."""
    for column in range(len(counts)):
        position = level * max(counts[column] - 1, 0)
        low, high = table[int(position), column], table[int(position + 0.999), column]
        result[column] = low + f32(position - int(position)) * (high - low)


@inner
def fill(result: Array, values: Array) -> None:
    """`result[:] = values`, which numba takes seconds to compile."""
    for t in range(len(values)):
        result[t] = values[t]
