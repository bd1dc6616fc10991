"""The Triton kernel: one pair for each thread, and a strip of rows in its registers.

Within a strip a cell holds `(cost, mass)`, which stands for `cost - gamma * log(mass)`, so it takes
two hardware exponentials and no logarithm. Only a strip's last row goes to memory.
"""

# Triton builds tuples by unrolled loops, which mypy cannot follow.
# mypy: disable-error-code="assignment"

import triton
import triton.language as tl

from gluonts_tfc.softdtw import kernel

_TOLERANCE = tl.constexpr(kernel.TOLERANCE)
_ROUNDING = tl.constexpr(kernel.ROUNDING)
_DRIFT = tl.constexpr(kernel.DRIFT)
_ENTROPY = tl.constexpr(kernel.ENTROPY)


@triton.jit
def _soft_minimum(a: tl.tuple, b: tl.tuple, sharpness: tl.tensor, SOFT: tl.constexpr) -> tuple:
    mass = a[1]
    if SOFT:
        share = tl.exp2(tl.abs(a[0] - b[0]) * -sharpness)
        mass = tl.where(a[0] < b[0], a[1] + share * b[1], b[1] + share * a[1])
    return tl.minimum(a[0], b[0]), mass


@triton.jit
def _float32_suffices(
    result: tl.tensor, half_range: tl.tensor, steps: tl.tensor, gamma: tl.tensor
) -> tl.tensor:
    """As on the CPU, but rounding is relative to the path's cost, which may dwarf the result."""
    size, input_error = tl.abs(result), half_range * _ROUNDING
    path_cost = tl.abs(result + steps * gamma * _ENTROPY)
    error = steps * (gamma * _ROUNDING + input_error * input_error + path_cost * _DRIFT)
    error += input_error * tl.sqrt(steps * path_cost)
    return (error <= tl.maximum(size, 1.0) * _TOLERANCE) & (size + gamma < 1e30)


@triton.jit(
    do_not_specialize=["count", "x_count", "y_count", "own", "width", "band"],
    do_not_specialize_on_alignment=["pairs"],
)
def fill(
    x: tl.tensor,  # (time, x_count) float64
    x_lengths: tl.tensor,
    centres: tl.tensor,
    half_ranges: tl.tensor,
    y: tl.tensor,  # (width, y_count) float64
    y_lengths: tl.tensor,
    pairs: tl.tensor,  # (count,) the places of `out` to fill
    out: tl.tensor,  # (x_count, y_count) float64; with `own`, its diagonal alone
    constants: tl.tensor,  # in the precision to work in
    scratch: tl.tensor,  # (programs, width, LANES), likewise
    count: int,
    x_count: int,
    y_count: int,
    own: int,
    width: int,
    band: int,
    SOFT: tl.constexpr,
    BANDED: tl.constexpr,
    STRIP: tl.constexpr,
    LANES: tl.constexpr,
) -> None:
    """Write the soft-DTW of each pair, or NaN where float32 is too coarse for it."""
    program, lane = tl.program_id(0), tl.arange(0, LANES)
    pair = tl.load(pairs + tl.minimum(program * LANES + lane, count - 1))
    a, b = tl.where(own != 0, pair, pair // y_count), pair % y_count
    n, m, centre = tl.load(x_lengths + a), tl.load(y_lengths + b), tl.load(centres + a)
    gamma, softness = tl.load(constants), tl.load(constants + 1)
    # The boundary is the largest float, as infinity less itself would be NaN.
    sharpness, never = tl.load(constants + 2), tl.load(constants + 3)
    one = tl.full((LANES,), 1.0, gamma.dtype)
    last_row = scratch + program * width * LANES + lane  # rows and columns count from 0

    # Series are padded at the top, so that all end in the last row of the last strip.
    rows, columns = tl.cdiv(tl.max(n), STRIP) * STRIP, tl.max(m)
    behind = rows + band - tl.min(tl.minimum(n, m))  # how far any lane's band reaches
    ahead = band - rows + tl.max(tl.maximum(n, m))
    below, above = -band - tl.maximum(n - m, 0), band + tl.maximum(m - n, 0)
    written = tl.zeros_like(m)  # columns of `last_row`
    for top in range(0, rows, STRIP):
        i = top - (rows - n)
        first, stop = tl.maximum(top - behind, 0), tl.minimum(top + STRIP + ahead, columns)
        values, lefts = (), ()
        for r in tl.static_range(STRIP):
            value = tl.load(x + a + (i + r) * x_count, i + r >= 0, float("inf")) - centre
            values += (value.to(one.dtype),)
            lefts += ((tl.where(i + r < 0, 0.0, never), one),)
        up_left = tl.where(i > 0, never, 0.0)
        if first > 0:
            up_left = tl.load(last_row + (first - 1) * LANES)
        next_y = tl.load(y + b + first * y_count)
        next_up = tl.load(last_row + first * LANES, first < written, never)
        for j in range(first, stop):
            other = (next_y - centre).to(one.dtype)
            corner, cell, up_left = (up_left, one), (next_up, one), next_up
            # Loading a column ahead hides the memory's latency.
            next_y = tl.load(y + b + (j + 1) * y_count, j + 1 < m, 0.0)
            next_up = tl.load(last_row + (j + 1) * LANES, j + 1 < written, never)
            column = ()
            for r in tl.static_range(STRIP):
                earlier = _soft_minimum(corner, lefts[r], sharpness, SOFT)
                cost, mass = _soft_minimum(earlier, cell, sharpness, SOFT)
                difference = values[r] - other
                cost = tl.minimum(cost + difference * difference, never)
                if BANDED:
                    cost = tl.where((j - i - above <= r) & (j - i - below >= r), cost, never)
                corner, cell = lefts[r], (cost, mass)
                column += (cell,)
            lefts = column
            bottom = cell[0]
            if SOFT:
                bottom -= softness * tl.log2(cell[1])
            tl.store(last_row + j * LANES, bottom)
        written = tl.minimum(stop, m)
        tl.debug_barrier()

    result = tl.load(last_row + (m - 1) * LANES)
    if one.dtype == tl.float32:
        half_range = tl.load(half_ranges + a).to(tl.float32)
        result = tl.where(_float32_suffices(result, half_range, n + m, gamma), result, float("nan"))
    tl.store(out + pair, result)
