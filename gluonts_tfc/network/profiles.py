"""Seasonal profiles of a window, for a cycle of any length.

A profile at a time step is the weighted mean of the detrended values at the same phase of the
*other* cycles. Leaving the step's own cycle out makes the profile as fallible over the history
as it will be over the horizon, so a network can see how far to trust it.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import avg_pool1d, pad

# Weight kept per cycle of distance: from "the latest cycle" to "all of them alike".
SEASON_MEMORIES = (0.1, 0.65, 0.95)
LONG_CYCLE_MEMORIES = (0.8,)
_MAX_CYCLES = 104


class Profiles(NamedTuple):
    curves: Tensor  # (windows, memories + 1, time + horizon); the last is smoothed over phases
    fit: Tensor  # (windows, memories + 1): regression slope of the detrended values on each curve
    season: Tensor  # (windows, time + horizon): the middle curve, shrunk by how well it fits


def linear_fit(values: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """Weighted least-squares line through (windows, time): its values, and its slope."""
    time = torch.arange(1 - values.shape[-1], 1, device=values.device, dtype=values.dtype)
    weights = weights / weights.sum(-1, keepdim=True).clamp(min=1e-30)
    time = time - (weights * time).sum(-1, keepdim=True)
    mean = (weights * values).sum(-1, keepdim=True)
    lever = weights * time
    slope = (lever * (values - mean)).sum(-1, keepdim=True)
    slope = slope / (lever * time).sum(-1, keepdim=True).clamp(min=1e-3)
    return mean + slope * time, slope


def _detrend(values: Tensor, observed: Tensor, cycle: int) -> Tensor:
    """Subtract a moving average over one cycle, which stays inside the observed span."""
    length = values.shape[-1]
    # Without its overall slope, a series loses little where the average cannot be centred.
    values = (values - linear_fit(values, observed)[0]) * observed
    sums = pad(torch.stack([values, observed]).cumsum(-1), (1, 0))
    sums = sums[..., cycle:] - sums[..., :-cycle]
    averages = sums[0] / sums[1].clamp(min=1)  # (windows, first step of the average)
    first = torch.arange(length, device=values.device) - cycle // 2
    first = torch.maximum(first, observed.argmax(-1, keepdim=True)).clamp(max=length - cycle)
    return (values - averages.gather(-1, first)) * observed


def seasonal_profiles(
    values: Tensor, observed: Tensor, cycle: int, horizon: int, memories: tuple[float, ...]
) -> Profiles:
    """Profiles of `values` (windows, time), where `observed` is 1 or 0."""
    windows, length = values.shape
    if cycle == 1 or length <= cycle:
        curves = values.new_zeros(windows, len(memories) + 1, length + horizon)
        return Profiles(curves, curves[..., 0], curves[:, 0])

    cycles = min(-(-length // cycle), _MAX_CYCLES)
    extra = cycles * cycle - length  # negative where old cycles are cut off
    values, observed = pad(values, (extra, 0)), pad(observed, (extra, 0))
    # A single cycle cannot tell a season from noise.
    observed = observed * (observed.sum(-1, keepdim=True) > cycle)
    detrended = _detrend(values, observed, cycle)

    index = torch.arange(cycles + 1, device=values.device)
    distance = (index[:, None] - index[:-1]).abs()  # (cycles + the one ahead, cycles)
    decay = values.new_tensor(memories)[:, None, None]
    # The floor keeps far cycles out of the slow subnormal range, and usable across gaps.
    weights = ((decay ** (distance - 1)).clamp(min=1e-6) * (distance > 0)).flatten(0, 1)
    sums = weights @ torch.stack([detrended, observed]).unflatten(-1, (cycles, cycle))
    curves = (sums[0] / sums[1].clamp(min=1e-9)).unflatten(1, (len(memories), cycles + 1))

    middle = len(memories) // 2
    reach = max(1, round(cycle**0.5 / 3))
    wrapped = pad(curves[:, middle], (reach, reach), mode="circular")
    curves = torch.cat([curves, avg_pool1d(wrapped, 2 * reach + 1, stride=1)[:, None]], 1)

    past = curves[:, :, :-1].flatten(2) * observed[:, None]
    ahead = curves[:, :, -1, torch.arange(horizon, device=values.device) % cycle]
    fit = (past * detrended[:, None]).sum(-1) / (past.square().sum(-1) + 1e-11)
    curves = pad(torch.cat([past, ahead], -1), (-extra, 0))
    return Profiles(curves, fit.clamp(-1, 2), curves[:, middle] * fit[:, middle, None].clamp(0, 1))
