"""The CPU kernel: soft-DTW of `WIDTH` pairs at once, one pair in each vector lane.

With `E = exp(-R / gamma)`, the recursion for `R` becomes
`E[i, j] = exp(-cost / gamma) * (E[i-1, j-1] + E[i-1, j] + E[i, j-1])`: one exponential a cell and
no logarithm. `E` would leave any float's range, so each cell holds `mantissa * 2**-exponent` as
two float32. The rare pair for which float32 is too coarse is computed again in float64.
"""

import math
from typing import Any

import numpy as np
from numba import njit

from gluonts_tfc.softdtw import simd
from gluonts_tfc.softdtw.simd import WIDTH, load, maximum, minimum, multiply_add, store

TOLERANCE = 1e-4
LOG2_E = math.log2(math.e)
# Exponents are counted in the units of a float32's bits, so that scaling is an integer addition.
_DOUBLING = 2.0**23
# Mantissas are reset in every 16th row and column, so over 31 cells they stay within 2**-16 and
# 2**65. Halved 110 times, the smallest is still a normal number and the largest is negligible.
_RESET_EVERY = 16
_MOST_HALVINGS = 110 * _DOUBLING
# Minimax fit of 2**-f on [-1/2, 1/2], exact at 0; relative error 1e-7.
_C1, _C2, _C3, _C4, _C5 = -0.693146978, 0.240222421, -0.0555073375, 0.00967151305, -0.00132647273

# Called from compiled code alone, and on arrays that the caller keeps alive: counting references
# to them would cost more than a short row does.
inner = njit(_nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True, error_model="numpy")
entry_point = njit(cache=True, nogil=True, _nrt=False, no_cfunc_wrapper=True, error_model="numpy")


def workspace(longest: int) -> tuple[np.ndarray, ...]:
    """Scratch rows for `fill`, aligned to cache lines."""
    size = 4 * (longest + 1) * WIDTH
    memory = np.empty(size + WIDTH, np.float32)
    singles = memory[-memory.ctypes.data % 64 // 4 :][:size].reshape(4, -1, WIDTH)
    doubles = np.empty((longest, WIDTH)), np.empty(longest + 1)
    return (*singles, *doubles, np.empty((3, WIDTH), np.float32), np.empty(WIDTH, np.int64))


@inner
def _reset(mantissa: Any, exponent: Any) -> tuple[Any, Any]:
    excess = simd.exponent_bits(mantissa)
    return simd.add_to_bits(mantissa, 0.0 - excess), exponent - excess


@inner
def _soft_cells(
    x: Any, y: np.ndarray, mantissas: np.ndarray, exponents: np.ndarray, span: Any, carry: Any
) -> Any:
    """Advance the columns in `span` by one row, in place."""
    left_m, left_e, corner_m, corner_e = carry
    for j in range(span[0], span[1]):
        difference = x - load(y, j)
        cost = difference * difference
        whole = simd.rint(cost)
        f = cost - whole
        weight = multiply_add(multiply_add(multiply_add(f, _C5, _C4), f, _C3), f, _C2)
        weight = multiply_add(multiply_add(weight, f, _C1), f, 1.0)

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
def _hard_cells(x: Any, y: np.ndarray, costs: np.ndarray, span: Any, carry: Any) -> Any:
    """The same for plain DTW, whose costs take the exponents' place."""
    left_m, left, corner_m, corner = carry
    for j in range(span[0], span[1]):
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
    work: Any, n: int, shortest: int, longest: int, own: bool, soft: bool, band: int
) -> Any:
    """The last cell of each lane's table. With `own`, a lane's table is square."""
    x, y, mantissas, exponents, _, _, ends, lengths = work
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
            span = j, (shared_stop if shared else j + 1)
            if soft:
                carry = _soft_cells(load(x, i), y, mantissas, exponents, span, carry)
            else:
                carry = _hard_cells(load(x, i), y, exponents, span, carry)
            if not shared:
                for lane in range(WIDTH):
                    low, high = _columns(i, n, lengths[lane], band)
                    if j < low or j >= high:
                        mantissas[j, lane], exponents[j, lane] = 1.0, np.inf
                carry = load(mantissas, j), load(exponents, j), carry[2], carry[3]
            j = span[1]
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
    """One pair, by the definition."""
    n, m = len(x), len(y)
    for j in range(m + 1):
        row[j] = np.inf if j else 0.0
    for i in range(1, n + 1):
        first, stop = _columns(i, n, m, band)
        left, corner = np.inf, row[first - 1]
        row[first - 1] = np.inf
        for j in range(first, stop):
            up = row[j]
            low, high = min(corner, up), max(corner, up)
            least, other = min(low, left), max(low, left)
            if min(other, high) - least < 40 * gamma:
                rest = math.exp((least - other) / gamma) + math.exp((least - high) / gamma)
                least -= gamma * math.log(1 + rest)
            difference = x[i - 1] - y[j - 1]
            row[j] = left = difference * difference + least
            corner = up
    return row[m]


@entry_point
def fill(
    a: Any,
    b: Any,
    rows: np.ndarray,
    columns: np.ndarray,
    own: bool,
    gamma: float,
    band: int,
    work: Any,
    out: np.ndarray,
) -> None:
    """Set `out[r, c]` to the soft-DTW of series `rows[r]` of `a` and `columns[r, c]` of `b`.

    One row of `columns` may serve all rows. With `own`, each column is compared with itself.
    """
    (a_values, a_bounds), (b_values, b_bounds) = a, b
    x, y, _, _, gathered, scratch, ends, lengths = work
    scale = math.sqrt(LOG2_E / gamma) if gamma else 1.0
    count = columns.shape[1]
    shortest = longest = 0
    for block in range(0, count, WIDTH):
        for r in range(len(rows)):
            group = min(r, len(columns) - 1)
            if group == r:
                shortest, longest = len(gathered), 0
                for lane in range(WIDTH):
                    column = columns[group, min(block + lane, count - 1)]
                    m = b_bounds[column + 1] - b_bounds[column]
                    lengths[lane] = ends[2, lane] = m
                    shortest, longest = min(shortest, m), max(longest, m)
                for lane in range(WIDTH):
                    start, last = (
                        b_bounds[columns[group, min(block + lane, count - 1)]],
                        lengths[lane] - 1,
                    )
                    for j in range(longest):
                        gathered[j, lane] = b_values[np.uint64(start + min(j, last))]

            # Centre each pair on its first series in float64, or a high level eats the precision.
            start = a_bounds[rows[r]]
            n = longest if own else a_bounds[rows[r] + 1] - start
            zero = load(gathered, 0) * 0.0
            low, high = zero + np.inf, zero - np.inf
            for i in range(n):
                value = load(gathered, i) if own else zero + a_values[start + i]
                low, high = minimum(low, value), maximum(high, value)
            centre = (low + high) * 0.5
            for i in range(n):
                value = load(gathered, i) if own else zero + a_values[start + i]
                store(x, i + 1, simd.to_single((value - centre) * scale))
            for j in range(longest):
                store(y, j + 1, simd.to_single((load(gathered, j) - centre) * scale))

            mantissa, exponent = _tables(work, n, shortest, longest, own, gamma > 0, band)
            result = simd.to_double(exponent)
            if gamma:
                result = result * (1 / _DOUBLING) - simd.to_double(simd.log2(mantissa))
                result = result * (gamma / LOG2_E)

            # What rounding may have cost: in each mantissa, in the inputs, and in summing.
            steps = simd.to_double(load(ends, 2))
            steps = steps + (steps if own else zero + n)
            cost = simd.absolute(result + steps * (0.89 * gamma))
            blur = (high - centre) * 1.5e-7
            error = (
                steps * (1.5e-7 * gamma)
                + blur * (simd.sqrt(steps * cost) + steps * blur)
                + steps * simd.absolute(result) * 1e-8
            )
            margin = maximum(simd.absolute(result), 1.0) * TOLERANCE - error
            for lane in range(min(WIDTH, count - block)):
                out[r, block + lane] = simd.lane_of(result, lane)
                if not simd.lane_of(margin, lane) >= 0:
                    column = columns[group, block + lane]
                    second = b_values[b_bounds[column] : b_bounds[column + 1]]
                    first = second if own else a_values[start : start + n]
                    out[r, block + lane] = _in_float64(first, second, gamma, band, scratch)
