"""The CPU kernel: soft-DTW of `WIDTH` pairs at once, one pair in each vector lane.

With `E = exp(-R / gamma)`, the recursion for `R` becomes
`E[i, j] = exp(-cost / gamma) * (E[i-1, j-1] + E[i-1, j] + E[i, j-1])`: one exponential a cell and
no logarithm. `E` would leave any float's range, so each cell holds `mantissa * 2**-exponent` as two
float32. The rare pair for which float32 is too coarse is computed again in float64.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from gluonts_tfc.softdtw import simd
from gluonts_tfc.softdtw.simd import WIDTH, inner, load, maximum, minimum, multiply_add, store

TOLERANCE = 1e-4
ROUNDING = 1.5e-7  # relative error of a float32 input, or of one step of the recursion
DRIFT = 1e-8  # relative error that each term adds to a long float32 sum
ENTROPY = 0.89  # two series of n points in all have under exp(0.89 * n) alignments
LOG2_E = math.log2(math.e)
# Exponents are counted in the units of a float32's bits, so that scaling is an integer addition.
_DOUBLING = 2.0**23
# Mantissas are reset in every 16th row and column, so over 31 cells they stay within 2**-16 and
# 2**65. Halved 110 times, the smallest is still a normal number and the largest is negligible.
_RESET_EVERY = 16
_MOST_HALVINGS = 110 * _DOUBLING


def entry_point(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls. The code is cached if numba can write anywhere."""
    options = {"nogil": True, "_nrt": False, "no_cfunc_wrapper": True, "error_model": "numpy"}
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError:
        return njit(**options)(function)


class Workspace(NamedTuple):
    """Scratch rows of (time, WIDTH). The table's rows count from 1, after its boundary."""

    x: np.ndarray
    y: np.ndarray
    mantissas: np.ndarray
    exponents: np.ndarray
    ends: np.ndarray  # each lane's last mantissa, last exponent and length
    gathered: np.ndarray  # `y` in float64, before centring
    results: np.ndarray  # (1, WIDTH)
    lengths: np.ndarray  # (WIDTH,) of `y`
    one_pair: np.ndarray  # (time, 2) for one pair in float64


def workspace(longest: int) -> Workspace:
    def rows(count: int, dtype: type) -> np.ndarray:
        """Aligned to cache lines. Zeroed, as lanes may read past their end."""
        memory: np.ndarray = np.zeros((count * (longest + 2) + 1) * WIDTH, dtype)
        start = -memory.ctypes.data % 64 // memory.itemsize
        return memory[start : start - WIDTH].reshape(count, -1, WIDTH)

    rest = np.empty((1, WIDTH)), np.empty(WIDTH, np.int64), np.empty((longest + 1, 2))
    return Workspace._make([*rows(5, np.float32), *rows(1, np.float64), *rest])


@inner
def _half_to_the(f: Any) -> Any:
    """Minimax quintic for 2**-f on [-1/2, 1/2], exact at 0; relative error 1e-7."""
    # Its first two operations do not wait on each other, as Horner's would.
    line, square = multiply_add(f, -0.0013264727, 0.009671513), multiply_add(f, f, 41.845818)
    cubic = multiply_add(line, square, -0.16448994)
    return multiply_add(multiply_add(cubic, f, -0.693147), f, 1.0)


@inner
def _reset(mantissa: Any, exponent: Any) -> tuple[Any, Any]:
    """The same numbers, with mantissas between 1 and 2."""
    return simd.significand(mantissa), multiply_add(simd.exponent(mantissa), -_DOUBLING, exponent)


@inner
def _soft_cells(work: Workspace, i: int, first: int, stop: int, carry: Any) -> Any:
    """Advance these columns to row `i`, in place."""
    x, mantissas, exponents = load(work.x, i), work.mantissas, work.exponents
    left_m, left_e, corner_m, corner_e = carry
    for j in range(first, stop):
        # The inputs come scaled, so that exp(-cost / gamma) = 2**-square = weight * 2**-whole.
        difference = x - load(work.y, j)
        square = difference * difference
        whole = simd.rint(square)
        weight = _half_to_the(square - whole)

        up_m, up_e = load(mantissas, j), load(exponents, j)
        least = minimum(minimum(corner_e, up_e), left_e)
        total = (
            simd.add_to_bits(corner_m, maximum(least - corner_e, -_MOST_HALVINGS))
            + simd.add_to_bits(up_m, maximum(least - up_e, -_MOST_HALVINGS))
            + simd.add_to_bits(left_m, maximum(least - left_e, -_MOST_HALVINGS))
        )
        left_m, left_e = total * weight, multiply_add(whole, _DOUBLING, least)
        if j & (_RESET_EVERY - 1) == 0:
            left_m, left_e = _reset(left_m, left_e)
        store(mantissas, j, left_m)
        store(exponents, j, left_e)
        corner_m, corner_e = up_m, up_e
    return left_m, left_e, corner_m, corner_e


@inner
def _hard_cells(work: Workspace, i: int, first: int, stop: int, carry: Any) -> Any:
    """The same for plain DTW, whose costs take the exponents' place."""
    x, y, costs = load(work.x, i), work.y, work.exponents
    left_m, left, corner_m, corner = carry
    for j in range(first, stop):
        difference, up = x - load(y, j), load(costs, j)
        left = multiply_add(difference, difference, minimum(minimum(corner, up), left))
        store(costs, j, left)
        corner = up
    return left_m, left, corner_m, corner


@inner
def _columns(row: int, n: int, m: int, band: int) -> tuple[int, int]:
    """The half-open span of an n by m table's row that lies in the band. Both count from 1."""
    return max(1, row - band - max(0, n - m)), min(m, row + band + max(0, m - n)) + 1


@inner
def _tables(
    work: Workspace, n: int, shortest: int, longest: int, own: bool, soft: bool, band: int
) -> Any:
    """The last cell of each lane's table. With `own`, a lane's table is square."""
    mantissas, exponents, ends, lengths = work.mantissas, work.exponents, work.ends, work.lengths
    for j in range(longest + 1):
        store(mantissas, j, 1.0)
        store(exponents, j, np.inf)
    one, never = load(mantissas, 0), load(exponents, 0)
    store(exponents, 0, 0.0)
    for i in range(1, n + 1):
        first, _ = _columns(i, n, longest if own else shortest, band)
        shared_first, stop = _columns(i, n, longest, band)
        carry = one, never, load(mantissas, first - 1), load(exponents, first - 1)
        store(exponents, first - 1, never)
        # Lanes of unequal length have unequal bands. Columns that only some of them hold go one
        # at a time, and are struck out in the others. Columns past a lane's end do no harm.
        shared_stop = min(stop, i + band + max(0, shortest - n) + 1)
        j = first
        while j < stop:
            shared = shared_first <= j < shared_stop
            until = shared_stop if shared else j + 1
            if soft:
                carry = _soft_cells(work, i, j, until, carry)
            else:
                carry = _hard_cells(work, i, j, until, carry)
            if not shared:
                for lane in range(WIDTH):
                    low, high = _columns(i, n, lengths[lane], band)
                    if j < low or j >= high:
                        mantissas[j, lane], exponents[j, lane] = 1.0, np.inf
                carry = load(mantissas, j), load(exponents, j), carry[2], carry[3]
            j = until
        if soft and i & (_RESET_EVERY - 1) == 0:
            for j in range(first, stop):
                mantissa, exponent = _reset(load(mantissas, j), load(exponents, j))
                store(mantissas, j, mantissa)
                store(exponents, j, exponent)
        if i >= (shortest if own else n):
            for lane in range(WIDTH):
                m = lengths[lane]
                if m == i or not own:
                    ends[0, lane], ends[1, lane] = mantissas[m, lane], exponents[m, lane]
    return _reset(load(ends, 0), load(ends, 1))


@inner
def _in_float64(x: np.ndarray, y: np.ndarray, gamma: float, band: int, row: np.ndarray) -> float:
    """One pair. A cell holds `cost - gamma * log(mass)`, so that no step waits on a logarithm."""
    n, m = len(x), len(y)
    for j in range(m + 1):
        row[j, 0], row[j, 1] = (np.inf if j else 0.0), 1.0
    for i in range(1, n + 1):
        first, stop = _columns(i, n, m, band)
        left, corner = (np.inf, 1.0), (row[first - 1, 0], row[first - 1, 1])
        row[first - 1, 0] = np.inf
        for j in range(first, stop):
            up = row[j, 0], row[j, 1]
            least, mass = min(corner[0], up[0], left[0]), 0.0
            for cost, weight in (corner, up, left):
                if cost == least:
                    mass += weight
                elif cost - least < 100 * gamma:
                    mass += weight * math.exp((least - cost) / gamma)
            if mass > 1e20:
                least, mass = least - gamma * math.log(mass), 1.0
            difference = x[i - 1] - y[j - 1]
            left, corner = (least + difference * difference, mass), up
            row[j, 0], row[j, 1] = left
    return row[m, 0] - gamma * math.log(row[m, 1])


@inner
def _gather(batch: Any, columns: np.ndarray, work: Workspace) -> tuple[int, int]:
    """Put a series in each lane, padded with its last value; give the least and greatest length."""
    values, bounds = batch
    shortest, longest = len(work.gathered), 0
    for lane in range(WIDTH):
        column = columns[min(lane, len(columns) - 1)]
        work.lengths[lane] = work.ends[2, lane] = length = bounds[column + 1] - bounds[column]
        shortest, longest = min(shortest, length), max(longest, length)
    for lane in range(WIDTH):
        start, length = bounds[columns[min(lane, len(columns) - 1)]], work.lengths[lane]
        for j in range(length):
            work.gathered[j, lane] = values[np.uint64(start + j)]
        for j in range(length, longest):
            work.gathered[j, lane] = values[start + length - 1]
    return shortest, longest


@inner
def _extent(longest: int, work: Workspace) -> Any:
    """The middle and the half range of each gathered series."""
    low = high = load(work.gathered, 0)
    for j in range(1, longest):
        low, high = minimum(low, load(work.gathered, j)), maximum(high, load(work.gathered, j))
    return (low + high) * 0.5, (high - low) * 0.5


@inner
def _centre(
    query: np.ndarray, longest: int, extent: Any, own: bool, scale: float, work: Workspace
) -> Any:
    """Round both sides to float32 about the first one's middle; give its half range.

    Without centring, a high level would eat the precision.
    """
    centre, half_range = extent
    if not own:
        low = high = query[0]
        for i in range(1, len(query)):
            low, high = min(low, query[i]), max(high, query[i])
        middle, zero = (low + high) * 0.5, half_range * 0.0
        for i in range(len(query)):
            store(work.x, i + 1, (query[i] - middle) * scale)
        centre, half_range = zero + middle, zero + (high - low) * 0.5
    for j in range(longest):
        store(work.y, j + 1, simd.to_single((load(work.gathered, j) - centre) * scale))
        if own:
            store(work.x, j + 1, load(work.y, j + 1))
    return half_range


@inner
def _results(mantissa: Any, exponent: Any, points: Any, half_range: Any, gamma: float) -> Any:
    """Soft-DTW from each table's last cell, or NaN where rounding may have passed the tolerance.

    The error is bounded by three parts: the rounding of each of a pair's `points` steps, that of
    the inputs as it enters the squared differences, and that of the long sum.
    """
    result = simd.to_double(exponent)
    if gamma:
        result = (result * (1 / _DOUBLING) - simd.log2(simd.to_double(mantissa))) * (gamma / LOG2_E)
    size, input_error = simd.absolute(result), half_range * ROUNDING
    path_cost = simd.absolute(result + points * (ENTROPY * gamma))
    error = points * (ROUNDING * gamma + input_error * input_error + size * DRIFT)
    error = error + input_error * simd.sqrt(points * path_cost)
    return simd.choose(maximum(size, 1.0) * TOLERANCE - error, result, np.nan)


@entry_point
def fill(
    a: Any,
    b: Any,
    rows: np.ndarray,
    columns: np.ndarray,
    own: bool,
    gamma: float,
    band: int,
    work: Workspace,
    out: np.ndarray,
) -> None:
    """Set `out[r, c]` to the soft-DTW of series `rows[r]` of `a` and `columns[r, c]` of `b`.

    One row of `columns` may serve all rows. With `own`, each column is compared with itself.
    """
    (a_values, a_bounds), (b_values, b_bounds) = a, b
    scale = math.sqrt(LOG2_E / gamma) if gamma else 1.0
    shortest, longest, extent = 0, 0, (load(work.gathered, 0), load(work.gathered, 0))
    for block in range(0, columns.shape[1], WIDTH):
        for r in range(len(rows)):
            lanes = columns[min(r, len(columns) - 1)][block : block + WIDTH]
            if r < len(columns):
                shortest, longest = _gather(b, lanes, work)
                extent = _extent(longest, work)
            query = a_values[a_bounds[rows[r]] : a_bounds[rows[r] + 1]]
            half_range = _centre(query, longest, extent, own, scale, work)
            n = longest if own else len(query)
            mantissa, exponent = _tables(work, n, shortest, longest, own, gamma > 0, band)
            lengths = simd.to_double(load(work.ends, 2))
            points = lengths * 2 if own else lengths + n
            store(work.results, 0, _results(mantissa, exponent, points, half_range, gamma))
            for lane in range(len(lanes)):
                value = work.results[0, lane]
                if math.isnan(value):
                    other = b_values[b_bounds[lanes[lane]] : b_bounds[lanes[lane] + 1]]
                    value = _in_float64(other if own else query, other, gamma, band, work.one_pair)
                out[r, block + lane] = value
