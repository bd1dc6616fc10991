"""Series with points blanked, and their forecasts."""

from dataclasses import replace

import numpy as np
from torch import Tensor

from gluonts_tfc.members.adjustment import Forecaster
from gluonts_tfc.series import PackedSeries


def compact(series: PackedSeries) -> PackedSeries:
    """The same series in an array of their own, end to end."""
    return series.with_values([series[row] for row in range(len(series))])


def blanked(series: PackedSeries, mask: np.ndarray) -> PackedSeries:
    """A compact `series` with gaps where `mask` (points,) is set."""
    return replace(series, values=np.where(mask, np.float32("nan"), series.values))


def forecast_across(
    series: PackedSeries, gaps: np.ndarray, horizon: int, forecast: Forecaster
) -> Tensor:
    """The forecast of what follows each series, made without its last `gaps` points."""
    quantiles = forecast(series.without_last(gaps), horizon + int(gaps.max()))
    return quantiles[np.arange(len(series))[:, None], gaps[:, None] + np.arange(horizon)]
