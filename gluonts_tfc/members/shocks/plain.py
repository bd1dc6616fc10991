"""Simple forecasts that take over, series by series, as far as the record bears them out."""

from functools import partial

import numpy as np
import torch
from scipy.special import ndtri
from torch import Tensor

from gluonts_tfc.core.quantiles import LEVELS
from gluonts_tfc.members.adjustment import Adjustment, Forecaster, once_a_batch
from gluonts_tfc.members.shocks import records
from gluonts_tfc.members.shocks.views import Measure, changed, measured, recent
from gluonts_tfc.series import PackedSeries
from gluonts_tfc.series.floor import shows_floor


class PlainCases(Adjustment):
    """Continues straight lines, and knows random walks, rare sales and dead items."""

    kind = "plain_cases"
    zero_shot = True

    def remove(self, series: PackedSeries) -> PackedSeries:
        return self._without_lines(series)[0]

    def predict(self, series: PackedSeries, horizon: int, forecast: Forecaster) -> Tensor:
        level, slopes = self._without_lines(series)
        quantiles, steps = forecast(level, horizon).numpy().copy(), np.arange(1, horizon + 1)
        for rows, weights, simple in self._simple_forecasts(level, horizon):
            quantiles[rows] += weights[:, None, None] * (simple - quantiles[rows])
        if len(rows := np.flatnonzero(level.lengths < records.FEW_POINTS)):
            least = measured(records.least_width, level.select(rows))
            quantiles[rows] = _widened(quantiles[rows], least)
        for row in np.flatnonzero(slopes).tolist():
            quantiles[row] += slopes[row] * steps[:, None]
            if slopes[row] < 0 < np.nanmin(series[row]) and self._stays_above_zero(series[row]):
                # A fall towards zero ends somewhere within its last half step.
                quantiles[row] = quantiles[row].clip(-slopes[row] / 2 * np.array(LEVELS))
        return torch.from_numpy(quantiles)

    def _stays_above_zero(self, values: np.ndarray) -> bool:
        nonnegative = self.task.nonnegative
        return shows_floor([values]) if nonnegative == "auto" else bool(nonnegative)

    @once_a_batch
    def _without_lines(self, series: PackedSeries) -> tuple[PackedSeries, np.ndarray]:
        """Each series turned about its last point until its line is level, and the slopes."""
        slopes = measured(partial(records.slope, season=self.task.seasons[0]), series)

        def levelled(row: int, values: np.ndarray) -> np.ndarray:
            return values + slopes[row] * np.arange(len(values))[::-1]

        return changed(series, np.flatnonzero(slopes), levelled), slopes

    @once_a_batch
    def _simple_forecasts(
        self, series: PackedSeries, horizon: int
    ) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Rows, their weights, and quantiles that broadcast to (rows, horizon, LEVELS)."""
        task, steps = self.task, np.arange(1, horizon + 1)
        cases: list[tuple[Measure, Measure]] = [
            (partial(records.walk, season=task.seasons[0]), partial(records.walk_quantiles, steps)),
            (partial(records.rare, seasons=task.seasons), records.rare_quantiles),
            (partial(records.dead, patience=records.patience(task)), lambda _: np.zeros(1)),
        ]
        weights = measured(lambda history: np.stack([each(history) for each, _ in cases]), series)
        return [
            (rows, weight[rows], simple(recent(series.select(rows))))
            for (_, simple), weight in zip(cases, weights, strict=True)
            if len(rows := np.flatnonzero(weight))
        ]


def _widened(quantiles: np.ndarray, least: np.ndarray) -> np.ndarray:
    """`quantiles` with an 80% band of at least `least` (series,)."""
    low, high = LEVELS.index(0.1), LEVELS.index(0.9)
    lacking = (least[:, None] - quantiles[..., high] + quantiles[..., low]).clip(0)
    return quantiles + lacking[..., None] * ndtri(LEVELS) / (2 * ndtri(0.9))
