"""A series that never falls is a running total, and is forecast through what each step adds."""

import numpy as np
import torch
from scipy.special import ndtri
from torch import Tensor

from gluonts_tfc.core.quantiles import LEVELS, MEAN_WEIGHTS, MEDIAN
from gluonts_tfc.members.adjustment import Adjustment, Forecaster, once_a_batch
from gluonts_tfc.members.shocks.views import changed, measured
from gluonts_tfc.series import PackedSeries

P = dict(rises=16, rho=0.4)
_LOW, _HIGH = LEVELS.index(0.1), LEVELS.index(0.9)


def _latest_total(history: np.ndarray) -> np.ndarray:
    """NaN for a series that is no total."""
    highest = np.fmax.accumulate(history, 1)
    rising = (np.diff(history) > 0).sum(1) >= P["rises"]
    return np.where(rising & ~(history < highest).any(1), highest[:, -1], np.nan)


class RunningTotals(Adjustment):
    kind = "running_totals"
    zero_shot = True

    def remove(self, series: PackedSeries) -> PackedSeries:
        return self._split(series)[0]

    def predict(self, series: PackedSeries, horizon: int, forecast: Forecaster) -> Tensor:
        additions, rows, totals = self._split(series)
        quantiles = forecast(additions, horizon).clone()
        sums = _sums(np.sort(quantiles[rows].numpy()).clip(0))
        quantiles[rows] = torch.from_numpy(totals[:, None, None] + sums).float()
        return quantiles

    @once_a_batch
    def _split(self, series: PackedSeries) -> tuple[PackedSeries, np.ndarray, np.ndarray]:
        totals = measured(_latest_total, series)
        rows = np.flatnonzero(np.isfinite(totals))
        additions = changed(series, rows, lambda _, values: np.diff(values, prepend=np.nan))
        return additions, rows, totals[rows]


def _sums(quantiles: np.ndarray) -> np.ndarray:
    """(series, steps, LEVELS) of the sums up to each step, whose errors are partly shared."""
    means, steps = quantiles @ MEAN_WEIGHTS, np.arange(1, quantiles.shape[1] + 1)
    deviations = (quantiles[..., _HIGH] - quantiles[..., _LOW]) / (2 * ndtri(0.9))
    deviations = np.maximum(deviations, (quantiles[..., -1] - means) / 4)  # for rare additions
    own, shared = (deviations**2).cumsum(1), deviations.cumsum(1) ** 2
    deviations = np.sqrt((1 - P["rho"]) * own + P["rho"] * shared)
    # The median of a sum stays about as far below its mean as that of one term does.
    skew = (means - quantiles[..., MEDIAN]).cumsum(1) / steps ** P.get("sk", 0)
    return ((means.cumsum(1) - skew)[..., None] + deviations[..., None] * ndtri(LEVELS)).clip(0)
