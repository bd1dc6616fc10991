"""Steps around the blend, which change what the members see or what they give."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial, wraps
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

import numpy as np
from torch import Tensor

from gluonts_tfc.members.base import Part
from gluonts_tfc.series import PackedSeries

# (series, horizon) -> (series, horizon, LEVELS) float32 quantiles, in the series' packed units
Forecaster = Callable[[PackedSeries, int], Tensor]
Method = TypeVar("Method", bound=Callable[..., Any])


class Adjustment(Part):
    """Takes something out of the series, has the rest forecast, and puts it back."""

    zero_shot = False  # whether it also serves a model that has seen no target

    def fit(self, target: PackedSeries, stage: str) -> "Adjustment | None":
        """The adjustment that has learnt from `target`, at a member's stages; None if needless."""
        return self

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


def once_a_batch(method: Method) -> Method:
    """Keep what `method(self, series, ...)` returns while `series` lives: each member asks anew."""
    kept: WeakKeyDictionary[PackedSeries, dict[Any, Any]] = WeakKeyDictionary()

    @wraps(method)
    def remembered(self: Any, series: PackedSeries, *more: Any) -> Any:
        results = kept.setdefault(series, {})
        if (self, *more) not in results:
            # The method gets a copy, as a result that held `series` would keep it alive.
            results[self, *more] = method(self, replace(series), *more)
        return results[self, *more]

    return cast(Method, remembered)
