"""The lengths and the forms at which the multi-scale encoder reads one channel."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import avg_pool1d, interpolate, pad

FORMS = ("values", "slope", "curvature", "detail")
_FINEST, _COARSEST, _MAX_ZOOM = 320, 80, 4
_DETAIL_POINTS = 17


class Lengths(NamedTuple):
    """Of the series of one task."""

    shortest: int
    typical: int
    longest: int


def scale_lengths(length: int, task: Lengths) -> list[int]:
    """Three lengths: at the first no point is lost, and at the last the encoder sees the whole.

    The first two zoom all series alike, so that a rhythm looks the same in a longer recording.
    The last fits the task's lengths to one, so that a shape looks the same when it is slower.
    """
    typical = min(task.typical, _MAX_ZOOM * length)
    finest = max(typical, min(_FINEST, _MAX_ZOOM * typical))
    coarsest = min(_COARSEST, finest / _MAX_ZOOM)
    within = min(max(length, task.shortest), task.longest, _MAX_ZOOM * length)
    zooms = finest / typical, (finest * coarsest) ** 0.5 / typical, coarsest / within
    return [max(round(length * min(zoom, _MAX_ZOOM)), 1) for zoom in zooms]


def forms(series: Tensor, length: int) -> Tensor:
    """`series` (batch, time) at `length` points, as (batch, forms, length), each standardised."""
    # Differences come after shrinking, which removes noise, and before stretching, which would
    # turn them into steps.
    series = resize(series, min(length, series.shape[-1]))
    slope = _difference(series)
    values, slope, curvature = _standardise(
        torch.stack([resize(each, length) for each in (series, slope, _difference(slope))])
    )
    # A few jumps would otherwise drown the texture between them.
    curvature = torch.asinh(curvature / (0.2 * curvature.abs().mean(-1, keepdim=True) + 1e-6))
    # The ripple around the local mean, made equally loud everywhere.
    ripple = values - _moving_average(values)
    power = _moving_average(ripple.square())
    detail = ripple * (power + 1e-4 * power.mean(-1, keepdim=True) + 1e-8).rsqrt()
    return torch.stack([values, slope, _standardise(curvature), _standardise(detail)], 1)


def resize(series: Tensor, length: int) -> Tensor:
    if length == series.shape[-1]:
        return series
    shrinks = length < series.shape[-1]
    return interpolate(
        series[None, None], (len(series), length), mode="bilinear", antialias=shrinks
    )[0, 0]


def _difference(series: Tensor) -> Tensor:
    return series.diff() if series.shape[-1] > 1 else torch.zeros_like(series)


def _standardise(series: Tensor) -> Tensor:
    """The floor keeps the rounding errors of a straight line from passing for a signal."""
    centred = series - series.mean(-1, keepdim=True)
    return centred * (centred.square().mean(-1, keepdim=True) + 1e-10).rsqrt()


def _moving_average(series: Tensor) -> Tensor:
    padded = pad(series, (_DETAIL_POINTS // 2,) * 2, "replicate")
    return avg_pool1d(padded, _DETAIL_POINTS, 1)
