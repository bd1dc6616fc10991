"""A network's forecast at any horizon."""

import math

import torch
from torch import Tensor
from torch.nn.functional import pad

from gluonts_tfc.core.quantiles import MEDIAN
from gluonts_tfc.network.base import ForecastNetwork
from gluonts_tfc.network.scaling import Window

_STEPS_AT_ONCE = 2_048  # over all series; more would not fit the processor's cache
_MAX_PASSES = 20  # after these, the last cycles repeat
_DAMPING = 0.85  # of growth, per pass; fed back undamped, a slight drift compounds


@torch.no_grad()
def forecast_quantiles(
    network: ForecastNetwork,
    history: Tensor,
    seasons: tuple[int, int],
    horizon: int,
    context_length: int,
    adapters: Tensor | None = None,
    scaled: Window | None = None,
) -> Tensor:
    """The members' mean quantiles (batch, horizon, levels) after `history` (batch, time).

    Past the network's own horizon, the median is fed back in as history while its growth fades,
    and the first pass's intervals go on widening at the rate that they had. `scaled` is the
    history's window, if that is at hand.
    """

    def one_pass(past: Tensor, window: Window | None = None) -> Tensor:
        window = window or network.scale(past.expand(network.members, -1, -1), seasons, horizon)
        size, results = max(_STEPS_AT_ONCE // window.season.shape[-1], 1), []
        for row in range(0, len(past), size):
            part = type(window)(*(each[:, row : row + size] for each in window))
            shifts = None if adapters is None else adapters[:, row : row + size]
            results.append(network.forecast(part, horizon, shifts).quantiles.mean(0))
        return torch.cat(results)

    first = one_pass(history, scaled)
    if horizon <= network.horizon:
        return first
    # Whole cycles back from the steps of a pass, where the context can reach that far.
    lags = [cycle * math.ceil(network.horizon / cycle) for cycle in {seasons[0], max(seasons)}]
    lags = [lag for lag in lags if lag <= 2 * context_length] or [network.horizon]
    kept = max(context_length, *lags)
    history = pad(history, (kept - history.shape[1], 0), value=torch.nan)
    medians = [first[..., MEDIAN]]
    reach = min(horizon, max(_MAX_PASSES * network.horizon, *lags))
    for done in range(math.ceil(reach / network.horizon) - 1):
        history = torch.cat([history, medians[-1]], -1)[:, -kept:]
        median = one_pass(history[:, -context_length:])[..., MEDIAN]
        medians.append(median - (1 - _DAMPING**done) * _growth(history, median, lags))
    path = torch.cat(medians, -1)
    path = torch.cat([path, path[:, -max(lags) :].repeat(1, horizon // max(lags))], -1)
    offsets = _extend(first - first[..., MEDIAN, None], seasons[0], horizon)
    return path[:, :horizon, None] + offsets


def _growth(history: Tensor, median: Tensor, lags: list[int]) -> Tensor:
    """(batch, 1): the change of level that none of the cycles explains."""
    earlier = torch.stack([history[:, -lag:][:, : median.shape[1]] for lag in lags], 1)
    growths = (median[:, None] - earlier).nanmean(-1)
    return growths.gather(1, growths.abs().nan_to_num(torch.inf).argmin(1, True)).nan_to_num()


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
