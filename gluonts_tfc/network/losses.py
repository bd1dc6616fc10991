"""Forecast losses. Futures hold NaN where there is nothing to score."""

from functools import cache

import torch
from torch import Tensor

from gluonts_tfc.core.quantiles import LEVELS, MEDIAN
from gluonts_tfc.core.task import Loss
from gluonts_tfc.network.scaling import masked_mean

_LOW, _HIGH, _NORMAL_WIDTH = LEVELS.index(0.2), LEVELS.index(0.8), 1.683
# Each level stands for the probability around it, and the tails for a little more.
_LEVEL_WEIGHTS = torch.tensor([0.4, 0.4, 0.5, *[1.0] * 9, 0.5, 0.4, 0.4])
_MAX_ERROR = 100.0


def seasonal_error(history: Tensor, season_length: int) -> Tensor:
    """The MASE scale (..., 1): the mean absolute seasonal difference of (..., time).

    Short or exactly periodic histories fall back on a share of their plain changes or level.
    """
    observed = history.isfinite()
    plain, seasonal = (
        (history[..., lag:] - history[..., :-lag]).abs().nanmean(-1, keepdim=True)
        for lag in (1, season_length)
    )
    level = masked_mean(history.nan_to_num().abs(), observed.float())
    plain = torch.where(plain.isnan(), 0.1 * level, plain)
    floor = level * (1e-5 + 0.1 / observed.sum(-1, keepdim=True).clamp(min=1) ** 2)
    return torch.where(seasonal.isnan(), plain, seasonal).maximum(0.05 * plain).maximum(floor)


def point_forecast(quantiles: Tensor, loss: Loss) -> Tensor:
    """The point (..., horizon) that `loss` scores, from `quantiles` (..., horizon, levels).

    That is the median, except under MAPE, which punishes high forecasts more. Its best point for
    a log-normal outcome is the median times exp(-variance of the logarithm).
    """
    median = quantiles[..., MEDIAN]
    if loss != "mape":
        return median
    low, high = quantiles[..., _LOW], quantiles[..., _HIGH]
    deviation = 2 * (high - low) / (high.abs() + low.abs()).clamp(min=1e-30) / _NORMAL_WIDTH
    return median * (-deviation.square()).exp()


def window_losses(quantiles: Tensor, future: Tensor, scale: Tensor, loss: Loss) -> Tensor:
    """Each window's loss, averaged over its observed steps; 0 where there are none.

    Parameters
    ----------
    quantiles
        (..., horizon, levels)
    future
        (..., horizon)
    scale
        (..., 1), from `seasonal_error`.
    loss
        "quantile" is twice the pinball loss over `scale`. The others add a point error to it.
    """
    observed = future.isfinite() & (scale > 0)
    scale = torch.where(scale > 0, scale, 1.0)
    # A jump after a flat stretch still pulls the right way, but cannot swamp the reported loss.
    centre = quantiles[..., MEDIAN].detach()
    future = future.nan_to_num().clamp(centre - _MAX_ERROR * scale, centre + _MAX_ERROR * scale)

    errors = future[..., None] - quantiles
    tilt, half = _pinball_slopes(errors.device)
    slopes = torch.addcmul(tilt, errors.detach().sign(), half)
    losses = (errors * slopes).sum(-1) / scale
    if loss != "quantile":
        point = point_forecast(quantiles, loss)
        losses = 0.25 * losses + _point_errors(point, future, scale, loss)
    return masked_mean(losses, observed.float())[..., 0]


@cache
def _pinball_slopes(device: torch.device) -> tuple[Tensor, Tensor]:
    """The weighted loss has the slope `tilt + half * sign(error)`. A CUDA graph cannot copy."""
    weights = 2 * _LEVEL_WEIGHTS / _LEVEL_WEIGHTS.sum()
    return (weights * (torch.tensor(LEVELS) - 0.5)).to(device), (weights / 2).to(device)


def _point_errors(point: Tensor, future: Tensor, scale: Tensor, loss: Loss) -> Tensor:
    error = (future - point).abs()
    if loss == "mase":
        return error / scale
    size = future.abs() if loss == "mape" else (future.abs() + point.abs()) / 2
    # Ten times a relative error is about the size of a scaled one. Zeros have no relative error.
    return 10 * error / size.maximum(0.01 * scale) * ((future != 0) | (loss == "smape"))
