"""The Triton kernel: one pair for each thread, and a strip of four rows in its registers.

Within a strip a cell holds `cost - gamma * log(mass)`, where `cost` is the plain minimum, so it
takes three hardware exponentials and no logarithm. Only a strip's last row goes to memory.
"""

import triton
import triton.language as tl

STRIP = 4
BLOCK = 128
_STRIP = tl.constexpr(STRIP)
_NEVER = tl.constexpr(float("inf"))


@triton.jit
def _cell(
    difference: tl.tensor,
    inside: tl.tensor,
    corner: tl.tensor,
    corner_mass: tl.tensor,
    up: tl.tensor,
    up_mass: tl.tensor,
    left: tl.tensor,
    left_mass: tl.tensor,
    sharpness: tl.tensor,
    SOFT: tl.constexpr,
) -> tuple:
    least = tl.minimum(tl.minimum(corner, up), left)
    mass = left_mass
    if SOFT:
        finite = tl.where(least < _NEVER, least, 0.0)
        mass = (
            corner_mass * tl.exp2((finite - corner) * sharpness)
            + up_mass * tl.exp2((finite - up) * sharpness)
            + left_mass * tl.exp2((finite - left) * sharpness)
        )
    return tl.where(inside, least + difference * difference, _NEVER), mass


@triton.jit
def _row(x: tl.tensor, i: tl.tensor, stride: tl.tensor, centre: tl.tensor, one: tl.tensor) -> tuple:
    """The value of row `i` and its cost in column 0. Rows before the first repeat the boundary."""
    value = tl.load(x + (i - 1).to(tl.int64) * stride, mask=i > 0, other=_NEVER) - centre
    return value.to(one.dtype), tl.where(i > 0, _NEVER, one - one)


@triton.jit(do_not_specialize=["x_count", "y_count", "rows", "columns", "behind", "ahead", "band"])
def pairs(
    x: tl.tensor,  # (time, x_count) float64
    x_lengths: tl.tensor,
    centres: tl.tensor,
    y: tl.tensor,  # (time, y_count) float64
    y_lengths: tl.tensor,
    x_index: tl.tensor,  # (pairs,), a multiple of BLOCK
    y_index: tl.tensor,
    constants: tl.tensor,  # log2(e) / gamma and its inverse, in the precision to work in
    edge: tl.tensor,  # (pairs * columns,) scratch, full of infinity
    out: tl.tensor,  # (pairs,)
    x_count: int,
    y_count: int,
    rows: int,  # a multiple of STRIP; shorter series are padded at the top
    columns: int,
    behind: int,  # how far any pair's band reaches to either side of a padded row
    ahead: int,
    band: int,
    SOFT: tl.constexpr,
    LANES: tl.constexpr,
) -> None:
    start, lane = tl.program_id(0).to(tl.int64) * LANES, tl.arange(0, LANES)
    a, b = tl.load(x_index + start + lane), tl.load(y_index + start + lane)
    n, m, centre = tl.load(x_lengths + a), tl.load(y_lengths + b), tl.load(centres + a)
    sharpness, softness = tl.load(constants), tl.load(constants + 1)
    one = tl.full((LANES,), 1.0, sharpness.dtype)
    last_row = edge + start * columns + lane  # column j is at (j - 1) * LANES
    below, above = -band - tl.maximum(n - m, 0), band + tl.maximum(m - n, 0)

    for top in range(0, rows, _STRIP):
        i = top + 1 - (rows - n)
        first = tl.maximum(top + 1 - behind, 1)
        stop = tl.minimum(top + _STRIP + ahead, columns) + 1
        x0, left0 = _row(x + a, i, x_count, centre, one)
        x1, left1 = _row(x + a, i + 1, x_count, centre, one)
        x2, left2 = _row(x + a, i + 2, x_count, centre, one)
        x3, left3 = _row(x + a, i + 3, x_count, centre, one)
        mass0, mass1, mass2, mass3 = one, one, one, one
        corner = tl.where(i > 1, _NEVER, one - one)
        if first > 1:
            corner = tl.load(last_row + (first - 2) * LANES)
        for j in range(first, stop):
            value = (tl.load(y + b + (j - 1) * tl.cast(y_count, tl.int64)) - centre).to(one.dtype)
            up = tl.load(last_row + (j - 1) * LANES)
            low, high = j - i - above, j - i - below  # the strip's rows that hold column j
            new0, new_mass0 = _cell(
                x0 - value,
                (low <= 0) & (high >= 0),
                corner,
                one,
                up,
                one,
                left0,
                mass0,
                sharpness,
                SOFT,
            )
            new1, new_mass1 = _cell(
                x1 - value,
                (low <= 1) & (high >= 1),
                left0,
                mass0,
                new0,
                new_mass0,
                left1,
                mass1,
                sharpness,
                SOFT,
            )
            new2, new_mass2 = _cell(
                x2 - value,
                (low <= 2) & (high >= 2),
                left1,
                mass1,
                new1,
                new_mass1,
                left2,
                mass2,
                sharpness,
                SOFT,
            )
            left3, mass3 = _cell(
                x3 - value,
                (low <= 3) & (high >= 3),
                left2,
                mass2,
                new2,
                new_mass2,
                left3,
                mass3,
                sharpness,
                SOFT,
            )
            corner, left0, left1, left2 = up, new0, new1, new2
            mass0, mass1, mass2 = new_mass0, new_mass1, new_mass2
            bottom = left3
            if SOFT:
                bottom -= softness * tl.log2(mass3)
            tl.store(last_row + (j - 1) * LANES, bottom)
        tl.debug_barrier()
    tl.store(out + start + lane, tl.load(last_row + (m - 1) * LANES))
