"""Steps around the blend, which change what the members see or what they give."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
from torch import Tensor

from gluonts_tfc.members.base import Part
from gluonts_tfc.series import PackedSeries

# (series, horizon) -> (series, horizon, LEVELS) float32 quantiles, in the series' packed units
Forecaster = Callable[[PackedSeries, int], Tensor]


class Adjustment(Part):
    """Takes something out of the series, has the rest forecast, and puts it back."""

    def remove(self, series: PackedSeries) -> PackedSeries:
        """The same rows in the same units, as the members are to see them."""
        return series

    def predict(self, series: PackedSeries, horizon: int, forecast: Forecaster) -> Tensor:
        return forecast(self.remove(series), horizon)

    def parts(
        self, series: PackedSeries, horizon: int, forecast: Forecaster
    ) -> dict[str, np.ndarray]:
        """(series, horizon) curves that it adds to the median, by name."""
        return {}


def around(adjustments: Iterable[Adjustment], forecast: Forecaster) -> Forecaster:
    """`forecast` inside the adjustments, of which the first is the outermost."""
    for adjustment in reversed([*adjustments]):
        forecast = partial(adjustment.predict, forecast=forecast)
    return forecast
