"""A series that never falls is a running total, and is forecast through what each step adds."""

import numpy as np
import torch
from scipy.special import ndtri
from torch import Tensor

from gluonts_tfc.core.quantiles import LEVELS, MEAN_WEIGHTS, MEDIAN
from gluonts_tfc.members.adjustment import Adjustment, Forecaster, once_a_batch
from gluonts_tfc.members.shocks.records import rises
from gluonts_tfc.members.shocks.views import changed, measured, recent
from gluonts_tfc.series import PackedSeries

_MIN_RISES = 32  # economies and populations often grow for fewer years on end
_CORRELATIONS = 0.01, 0.6  # the least and the most, between the errors of two steps
_LOW, _HIGH = LEVELS.index(0.1), LEVELS.index(0.9)


def _is_total(history: np.ndarray) -> np.ndarray:
    rising = (np.diff(history) > 0).sum(1) >= _MIN_RISES
    rising[rising] = ~(history[rising] < np.fmax.accumulate(history[rising], 1)).any(1)
    return rising


class RunningTotals(Adjustment):
    kind = "running_totals"
    zero_shot = True

    def remove(self, series: PackedSeries) -> PackedSeries:
        return self._split(series)[0]

    def predict(self, series: PackedSeries, horizon: int, forecast: Forecaster) -> Tensor:
        additions, rows = self._split(series)
        quantiles = forecast(additions, horizon).numpy().copy()
        if len(rows):
            history, ahead = recent(series.select(rows)), np.sort(quantiles[rows]).clip(0)
            quantiles[rows] = _totals(history, ahead, self.task.seasons[0])
        return torch.from_numpy(quantiles)

    @once_a_batch
    def _split(self, series: PackedSeries) -> tuple[PackedSeries, np.ndarray]:
        rows = np.flatnonzero(measured(_is_total, series))
        additions = changed(series, rows, lambda _, values: np.diff(values, prepend=np.nan))
        return additions, rows


@np.errstate(all="ignore")
def _totals(history: np.ndarray, additions: np.ndarray, season: int) -> np.ndarray:
    """(series, steps, LEVELS) of the totals, from those of the additions."""
    means, steps = additions @ MEAN_WEIGHTS, np.arange(1, additions.shape[1] + 1)
    deviations = (additions[..., _HIGH] - additions[..., _LOW]) / (2 * ndtri(0.9))
    deviations = np.maximum(deviations, (additions[..., -1] - means) / 4)  # for rare additions
    # Errors are correlated as far as long stretches have varied more than chance would have it.
    lags, _, scatter = rises(history, season)
    own, shared = (deviations**2).cumsum(1), deviations.cumsum(1) ** 2
    correlation = (scatter / lags)[:, None] ** 2 / (own / steps)
    correlation = np.nan_to_num(correlation, nan=1).clip(*_CORRELATIONS)
    deviations = np.sqrt(own + correlation * (shared - own))
    # The median of a sum lies below its mean, though by less than those of its terms add up to.
    medians = means.cumsum(1) - (means - additions[..., MEDIAN]).cumsum(1) / steps**0.5
    sums = (medians[..., None] + deviations[..., None] * ndtri(LEVELS)).clip(0)
    return np.nanmax(history, 1)[:, None, None] + sums
