"""The quickest recursion, for pairs whose `E = exp(-R / gamma)` fits a plain float.

Inputs come scaled, so that a cell's weight `exp(-cost / gamma)` is `2**-(x - y)**2`. The table
starts as high as it can without overflow. Each cell gains a floor, the least normal float, to keep
slow subnormals away. A result counts only if all that could have grown from floors is negligible.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gluonts_tfc.softdtw import simd
from gluonts_tfc.softdtw.simd import WIDTH, choose, inner, load, multiply_add, store

ROUNDING = 1.5e-7  # of a float32 input, or of one step of the recursion
ENTROPY = 0.89  # two series of n points in all have under exp(0.89 * n) alignments
LOG2_E = math.log2(math.e)
WIDEST = math.sqrt(125)  # the difference whose weight is still a normal float32
_GROWTH = ENTROPY * LOG2_E  # doublings for each point
_GUARD_BITS = 12  # results that come near the floor are over 70 gamma, so this is 4e-6 of them
_ROUNDER = 1.5 * 2**23  # adding it rounds a float32 to an integer, left in the low bits


@inner
def half_to_the(f: Any) -> Any:
    """Minimax quintic for 2**-f on [-1/2, 1/2], exact at 0; relative error 1e-7."""
    # Its first two operations do not wait on each other, as Horner's would.
    line, square = multiply_add(f, -0.0013264727, 0.009671513), multiply_add(f, f, 41.845818)
    cubic = multiply_add(line, square, -0.16448994)
    return multiply_add(multiply_add(cubic, f, -0.693147), f, 1.0)


@inner
def _roughly_half_to_the(f: Any) -> Any:
    """The same in four operations; relative error 1.2e-6."""
    line, square = multiply_add(f, -0.0011139251, 0.009666425), multiply_add(f, f, 24.94499)
    return multiply_add(multiply_add(line, square, -0.24203423), square, 1.0225838)


class Precision(NamedTuple):
    lowest: int  # exponents
    highest: int
    most_points: int  # of a pair; past this, too many normalised pairs would be out of range
    rounding: float  # of one step


# Only short pairs can afford the rough polynomial, and only they fit float32.
SINGLE, DOUBLE = Precision(-126, 127, 52, 1.3e-6), Precision(-1022, 1023, 400, ROUNDING)


@inner
def _split_square(difference: Any) -> tuple[Any, Any]:
    """The square's nearest integer, in the low bits of a float, and the rest."""
    whole = multiply_add(difference, difference, _ROUNDER)
    return whole, multiply_add(difference, difference, _ROUNDER - whole)


@inner
def _weight(whole: Any, fraction: Any, rough: bool) -> Any:
    return simd.halve(_roughly_half_to_the(fraction) if rough else half_to_the(fraction), whole)


@inner
def tables(work: Any, rows: Any, precision: Precision, shape: Any, points: Any) -> Any:
    """`-log2(E)` at the end of each lane's table, or NaN where it is too near the floor."""
    y, weights, (sums, cells), (n, shortest, longest, own) = work.y, work.mantissas, rows, shape
    top = int(precision.highest - _GROWTH * precision.most_points)
    floor, rough = math.ldexp(1.0, precision.lowest), simd.is_single(load(sums, 0))
    x = load(work.x, 1)
    for j in range(1, longest + 1):
        store(sums, j, 0.0)  # E[i-1, j-1] + E[i-1, j]
        store(weights, j, _weight(*_split_square(x - load(y, j)), rough))
    zero = load(sums, 1)
    store(sums, 1, math.ldexp(1.0, top))
    for i in range(1, n + 1):
        if i >= (shortest if own else n):
            left = zero
            for j in range(1, longest + 1):
                left = multiply_add(simd.like(load(weights, j), zero), load(sums, j) + left, floor)
                store(cells, j, left)
            for lane in range(WIDTH):
                if work.lengths[lane] == i or not own:
                    cells[0, lane] = cells[work.lengths[lane], lane]
        if i < n:
            # Three stages that do not wait on each other: this row's cell, the next row's
            # weight, and the first half of the weight after that.
            x, left = load(work.x, i + 1), zero
            whole, fraction = _split_square(x - load(y, 1))
            for j in range(1, longest + 1):
                cell = multiply_add(simd.like(load(weights, j), zero), load(sums, j) + left, floor)
                store(sums, j, left + cell)
                store(weights, j, _weight(whole, fraction, rough))
                whole, fraction = _split_square(x - load(y, j + 1))
                left = cell
    height = simd.log2(simd.to_double(load(cells, 0)))
    least_height = points * _GROWTH + (precision.lowest + _GUARD_BITS)
    return choose(height - least_height, top - height, np.nan)
