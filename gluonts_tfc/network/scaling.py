"""Per-window scaling: from raw histories to what a network reads, and back.

Each window is divided by its magnitude, so multiplying a series by a positive number changes
nothing that a network sees. Ensemble members take turns to read logarithms, which suit growth
and multiplicative seasons, and plain values, which suit the rest.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from gluonts_tfc.network.echoes import ECHO_COUNT, RUN_UP_MEMORIES, find_echoes
from gluonts_tfc.network.profiles import (
    LONG_CYCLE_MEMORIES,
    SEASON_MEMORIES,
    linear_fit,
    seasonal_profiles,
)

LOG_SHIFT = 0.1  # of the magnitude; lets zeros through the logarithm
_MAX_LOG = 9.0
_LEVEL_MEMORIES = (0.5, 0.8, 0.95)
_SLOPE_MEMORIES = (0.75, 0.97)
PROFILE_COUNT = len(SEASON_MEMORIES) + len(LONG_CYCLE_MEMORIES) + 2
LINE_COUNT = len(_LEVEL_MEMORIES) + len(_SLOPE_MEMORIES)
STATISTIC_COUNT = 2 * PROFILE_COUNT + LINE_COUNT + 11
ECHO_STATISTIC_COUNT = 2 * ECHO_COUNT * len(RUN_UP_MEMORIES)


def restore(window: Any, scaled: Tensor) -> Tensor:
    """Map (members, batch, values) back to the units of the window's history."""
    plain = torch.addcmul(window.location, scaled, window.scale)
    grown = plain.clamp(-_MAX_LOG, _MAX_LOG).exp() - LOG_SHIFT
    return torch.where(window.logarithmic, grown, plain) * window.magnitude


class Window(NamedTuple):
    """Scaled windows. Every shape starts with (members, batch)."""

    values: Tensor  # (input,) seasonally adjusted, 0 at the latest point and in gaps
    observed: Tensor  # (input,) 1 or 0
    changes: Tensor  # (input,) first differences before seasonal adjustment
    statistics: Tensor  # (STATISTIC_COUNT,), and ECHO_STATISTIC_COUNT more with echoes
    season: Tensor  # (horizon,) the adjustment, carried forward
    profiles: Tensor  # (PROFILE_COUNT, input + horizon)
    lines: Tensor  # (LINE_COUNT, horizon): recent levels and slopes, carried forward
    echoes: Tensor  # (0 or 2 * ECHO_COUNT, horizon): as they were, and moved; 0 where unknown
    location: Tensor  # (1,)
    scale: Tensor  # (1,)
    logarithmic: Tensor  # (1,) bool
    magnitude: Tensor  # (1,) 0 for a history of zeros, whose forecast is then zero

    def restore(self, scaled: Tensor) -> Tensor:
        return restore(self, scaled)


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """Mean over the last axis, which is kept; 0 where the mask is empty."""
    return (values * mask).sum(-1, keepdim=True) / mask.sum(-1, keepdim=True).clamp(min=1e-30)


def squash(values: Tensor) -> Tensor:
    """Linear near zero and logarithmic far from it, so that outliers stay in range."""
    return values.abs().log1p().copysign(values)


@torch.no_grad()
def scale_windows(
    history: Tensor, seasons: tuple[int, int], input_length: int, horizon: int, echoes: bool
) -> Window:
    """Scale `history` (members, batch, time), which has NaN for padding and gaps.

    Profiles and echoes use the whole history, and the rest its last `input_length` points.
    """
    members, batch, length = history.shape
    history = pad(history.flatten(0, 1), (max(input_length - length, 0), 0), value=torch.nan)
    observed = history.isfinite().float()
    values = history.nan_to_num(0.0)

    magnitude = masked_mean(values.abs(), observed)
    values = values / magnitude.clamp(min=1e-30)
    signed = values.amin(-1, keepdim=True) < 0
    zero_share = masked_mean((values == 0).float(), observed)
    member = torch.arange(members, device=history.device).repeat_interleave(batch)[:, None]
    logarithmic = (member % 2 == 0) & ~signed
    values = torch.where(logarithmic, (values.abs() + LOG_SHIFT).log(), values) * observed

    short = seasonal_profiles(values, observed, seasons[0], horizon, SEASON_MEMORIES)
    remainder = values - short.season[:, :-horizon]
    long = seasonal_profiles(remainder, observed, seasons[1], horizon, LONG_CYCLE_MEMORIES)
    shown = input_length + horizon
    season = short.season[:, -shown:] + long.season[:, -shown:]
    profiles = torch.cat([short.curves[..., -shown:], long.curves[..., -shown:]], 1)

    whole = values
    count = observed.sum(-1, keepdim=True)
    overall_mean = masked_mean(values, observed)
    overall_spread = masked_mean((values - overall_mean).abs(), observed)
    values, observed = values[:, -input_length:], observed[:, -input_length:]
    adjusted = values - season[:, :input_length]
    age = torch.arange(input_length - 1, -1, -1, device=history.device)
    location = adjusted.gather(-1, (observed * (input_length - age)).argmax(-1, keepdim=True))
    adjusted = (adjusted - location) * observed

    # A few equal points do not show that a series is constant; many do.
    floor = 0.1 / count.clamp(min=1) ** 3 + 1e-5 + 0.01 * overall_spread
    paired = pad(observed[:, 1:] * observed[:, :-1], (1, 0))
    changes = pad(values.diff(), (1, 0)) * paired
    roughness = masked_mean(changes.abs(), paired) + floor
    noise = masked_mean(pad(adjusted.diff(), (1, 0)).abs(), paired) + floor
    spread = masked_mean((adjusted - masked_mean(adjusted, observed)).abs(), observed) + floor
    scale = (noise * spread).sqrt() + 0.05 * (roughness + spread)
    adjusted, profiles = adjusted / scale, profiles / scale[..., None]

    memories = history.new_tensor(_LEVEL_MEMORIES + _SLOPE_MEMORIES)[:, None]
    weights = (memories**age).clamp(min=1e-9) * observed[:, None]  # (windows, lines, input)
    levels = masked_mean(adjusted[:, None], weights[:, : len(_LEVEL_MEMORIES)])
    slopes = linear_fit(adjusted[:, None], weights[:, len(_LEVEL_MEMORIES) :])[1]
    steps = torch.arange(1, horizon + 1, device=history.device)
    lines = torch.cat([levels.expand(-1, -1, horizon), slopes * steps], 1)

    level = torch.where(logarithmic, 1.0, location)
    statistics = [
        short.fit,
        long.fit,
        profiles[..., -horizon:].abs().mean(-1).log1p(),
        squash(levels[..., 0]),
        squash(slopes[..., 0] * scale / noise),
        (torch.cat([roughness, noise], -1) / scale).log(),
        squash((level / scale).clamp(-300, 300)) / 2 - 1,
        squash((overall_mean - location) / scale),
        count.log1p() / 2 - 1.5,
        zero_share,
        signed,
        logarithmic,
        (count > 2 * seasons[0]) & (seasons[0] > 1),
        history.new_tensor(seasons).log().expand(len(history), 2) / 3,
    ]
    ahead = season[:, input_length:] / scale
    echo_curves = lines[:, :0]
    if echoes:
        whole = ((whole - location) / scale).masked_fill(history.isnan(), torch.nan)
        futures, shifts, misfits = find_echoes(whole, seasons, horizon)
        futures = futures - ahead[:, None]
        echo_curves = torch.cat([futures, futures + shifts[..., 1:2]], 1).nan_to_num()
        statistics += [squash(shifts).flatten(1), (misfits + 0.02).log().flatten(1) / 2]
    window = Window(
        values=adjusted,
        observed=observed,
        changes=squash(changes / roughness),
        statistics=torch.cat(statistics, -1),
        season=ahead,
        profiles=profiles,
        lines=lines,
        echoes=echo_curves,
        location=location,
        scale=scale,
        logarithmic=logarithmic,
        magnitude=magnitude,
    )
    return Window(*(part.unflatten(0, (members, batch)) for part in window))
