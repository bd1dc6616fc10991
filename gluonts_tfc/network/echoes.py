"""Echoes: what followed this point of the cycle in each of several earlier cycles.

A profile averages cycles, and so blurs a Monday into the Sunday before it. An echo keeps one
cycle as it was, beside a measure of how well its run-up matches the present.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

_SEASONS_BACK, _LONG_CYCLES_BACK = 4, 3
ECHO_COUNT = _SEASONS_BACK + _LONG_CYCLES_BACK
RUN_UP_MEMORIES = (0.3, 0.8, 1.0)
_MIN_RUN_UP, _MAX_RUN_UP = 8, 48


class Echoes(NamedTuple):
    """Every shape starts with (windows, ECHO_COUNT)."""

    futures: Tensor  # (horizon,) NaN where the history does not tell
    shifts: Tensor  # (memories,) how far the present lies above the echo's run-up
    misfits: Tensor  # (memories,) their mean distance once that is taken off; 0 where unknown


def find_echoes(values: Tensor, seasons: tuple[int, int], horizon: int) -> Echoes:
    """The echoes of `values` (windows, time), which has NaN for padding and gaps."""
    season, longer = seasons
    lags = [(season, back * season) for back in range(1, ECHO_COUNT + 1)]
    if longer > 1:
        lags[_SEASONS_BACK:] = [(longer, back * longer) for back in range(1, _LONG_CYCLES_BACK + 1)]
    cycle, lag = torch.tensor([(1, 0), *lags], device=values.device).T[..., None]
    run_up = min(max(2 * season, _MIN_RUN_UP), _MAX_RUN_UP)
    step = torch.arange(-run_up, horizon, device=values.device)
    points = values.shape[1] + torch.where(step < 0, step, step % cycle) - lag
    # (windows, the present and its echoes, run_up + horizon); unknown points read the padding.
    points = points.clamp(-1, values.shape[1]) + 1
    paths = pad(values, (1, 1), value=torch.nan).index_select(1, points.flatten())
    paths = paths.unflatten(1, points.shape)

    differences = paths[:, :1, :run_up] - paths[:, 1:, :run_up]
    weights = (values.new_tensor(RUN_UP_MEMORIES) ** -step[:run_up, None]).clamp(min=1e-6)
    mass = (differences.isfinite().float() @ weights).clamp(min=1e-9)
    shifts = differences.nan_to_num() @ weights / mass
    misfits = (differences - shifts[..., -1:]).abs().nan_to_num() @ weights / mass
    return Echoes(paths[:, 1:, run_up:], shifts, misfits)
