"""A network's forecast at any horizon."""

import math

import torch
from torch import Tensor

from gluonts_tfc.network import ForecastNetwork
from gluonts_tfc.quantiles import MEDIAN
from gluonts_tfc.scaling import masked_mean

_MAX_GROWTH = 1e12  # keeps a runaway trend finite over thousands of steps


@torch.no_grad()
def forecast_quantiles(
    network: ForecastNetwork,
    history: Tensor,
    seasons: tuple[int, int],
    horizon: int,
    context_length: int,
    adapters: Tensor | None = None,
) -> Tensor:
    """The members' mean quantiles (batch, horizon, levels) after `history` (batch, time).

    Past the network's own horizon, the median is fed back in as history, and the first pass's
    intervals go on widening at the rate that they had.
    """

    def one_pass(past: Tensor) -> Tensor:
        past = past.expand(network.members, -1, -1)
        return network(past, seasons, horizon, adapters).quantiles.mean(0)

    first = one_pass(history)
    if horizon <= network.horizon:
        return first
    size = masked_mean(history.nan_to_num().abs(), history.isfinite().float())
    medians = [first[..., MEDIAN]]
    for _ in range(math.ceil(horizon / network.horizon) - 1):
        history = torch.cat([history, medians[-1]], -1)[:, -context_length:]
        medians.append(
            one_pass(history)[..., MEDIAN].clamp(-_MAX_GROWTH * size, _MAX_GROWTH * size)
        )
    offsets = _extend(first - first[..., MEDIAN, None], seasons[0], horizon)
    return torch.cat(medians, -1)[:, :horizon, None] + offsets


def _extend(offsets: Tensor, season: int, horizon: int) -> Tensor:
    """Continue (batch, steps, levels) distances from the median by a power of the step."""
    known = offsets.shape[1]
    season = season if season <= known else 1
    step = torch.arange(horizon, device=offsets.device)
    # The latest known step at the same point of the season.
    model = torch.where(step < known, step, known - 1 - (known - 1 - step) % season)
    power = offsets.new_full((len(offsets), 1), 0.5)
    if known > 1:
        half = known // 2
        early, late = (part.abs().mean((1, 2)) for part in (offsets[:, :half], offsets[:, half:]))
        power = (late / early).log()[:, None] / math.log((known + half + 1) / (half + 1))
    growth = ((step + 1) / (model + 1)) ** power.nan_to_num(0.0).clamp(0.05, 1.0)
    return offsets[:, model] * growth[..., None]
