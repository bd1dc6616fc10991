"""What a user states of the series: periods to ignore, and an upper bound."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from gluonts_tfc.core import clock
from gluonts_tfc.core.calendar import DAY
from gluonts_tfc.core.limits import MAX_CONTEXT_LENGTH
from gluonts_tfc.members.adjustment import Adjustment, Forecaster, once_a_batch
from gluonts_tfc.members.shocks.views import copied
from gluonts_tfc.series import PackedSeries


def read_periods(ignore: Any) -> list[tuple[int, int]]:
    """The first and the last second of each period, as `clock` counts."""
    periods = []
    for pair in ignore if isinstance(ignore, Sequence) else [ignore]:
        try:
            first, last = (pd.Period(_year_first(date)) for date in pair)
            periods.append((first.asfreq("s", "start").ordinal, last.asfreq("s", "end").ordinal))
        except (TypeError, ValueError):
            raise ValueError(
                f"ignore holds {pair!r}, which is not a first and a last date. Give a list of "
                "pairs with the year first, such as [('2020-03', '2021-06')]."
            ) from None
        if periods[-1][0] > periods[-1][1]:
            raise ValueError(f"ignore holds {pair!r}, which ends before it begins. Swap the two.")
    return periods


def _year_first(date: Any) -> str:
    if not re.match(r"\d{4}", str(date)):  # pandas would guess whether 03/04 is in March
        raise ValueError(date)
    return str(date)


def ignored_stretches(ignore: Any, series: PackedSeries) -> np.ndarray:
    """(stretches, 3): a row, and where the steps that touch an ignored period begin and stop."""
    if not (periods := read_periods(ignore)):
        return np.zeros((0, 3), int)

    @cache
    def bounds(start: pd.Period) -> list[tuple[int, int]]:
        begun = [last >= clock.time(start, 0) for _, last in periods]
        return [
            (clock.steps_until(start, first), clock.steps_until(start, last) + overlaps)
            for (first, last), overlaps in zip(periods, begun, strict=True)
        ]

    for each in series.details:
        if not each.dated:
            raise ValueError(
                f"Series {each.item_id!r} has no real dates, so ignore cannot find its periods. "
                "Put NaN in place of those values instead."
            )
    steps = np.array([bounds(each.start) for each in series.details])  # (series, periods, 2)
    steps = (steps - series.skipped[:, None, None]).clip(0, series.lengths[:, None, None])
    rows, columns = np.nonzero(steps[..., 0] < steps[..., 1])
    return np.c_[rows, steps[rows, columns]]


class Ignored(Adjustment):
    """Turns the periods of `task.ignore` into gaps."""

    kind = "ignored"
    zero_shot = True

    @property
    def history_length(self) -> int:
        days = sum(last - first for first, last in read_periods(self.task.ignore)) / DAY
        return self.task.context_length + min(int(days / self.task.days) + 2, MAX_CONTEXT_LENGTH)

    def fit(self, target: PackedSeries, stage: str) -> "Ignored":
        if stage == "adapting":
            self._up_to_the_gaps(target)
        return self

    def remove(self, series: PackedSeries) -> PackedSeries:
        stretches = ignored_stretches(self.task.ignore, series)
        series = copied(series) if len(stretches) else series
        for row, first, stop in stretches.tolist():
            series[row][first:stop] = np.nan
        return series

    def predict(self, series: PackedSeries, horizon: int, forecast: Forecaster) -> Tensor:
        series, gaps = self._up_to_the_gaps(series)
        quantiles = forecast(series, horizon + int(gaps.max()))
        return quantiles[np.arange(len(series))[:, None], gaps[:, None] + np.arange(horizon)]

    @once_a_batch
    def _up_to_the_gaps(self, series: PackedSeries) -> tuple[PackedSeries, np.ndarray]:
        series, gaps = self.remove(series), np.zeros(len(series), int)
        for row, each in enumerate(series.details):
            observed = np.isfinite(series[row])
            if not observed.any():
                raise ValueError(
                    f"ignore leaves nothing of series {each.item_id!r}. Name shorter periods, or "
                    "leave the series out."
                )
            gaps[row] = observed[::-1].argmax()
        return series.without_last(gaps), gaps


class UpperBound(Adjustment):
    """Refuses a bound that the data contradicts. `QuantileFunction` applies it."""

    kind = "upper_bound"
    zero_shot = True

    def remove(self, series: PackedSeries) -> PackedSeries:
        bounds = (np.float64(self.task.upper_bound) - series.origins) / series.units
        for row, bound in enumerate(bounds + 1e-6):  # packed values are rounded
            if (series[row] > bound).sum() > (series[row] <= bound).sum():
                raise ValueError(
                    f"Most of series {series.details[row].item_id!r} lies above "
                    f"upper_bound={self.task.upper_bound:g}. State the bound in the series' units."
                )
        return series
