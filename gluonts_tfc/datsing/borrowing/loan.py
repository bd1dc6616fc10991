"""A lender's two forecasts of new series, and how they mix with the series' own."""

from dataclasses import dataclass, replace

import numpy as np

from gluonts_tfc.core.quantiles import LEVELS, MEDIAN
from gluonts_tfc.datsing.borrowing.consensus import MAX_COMPARED
from gluonts_tfc.datsing.borrowing.lender import Lender
from gluonts_tfc.datsing.borrowing.likeness import fit
from gluonts_tfc.datsing.borrowing.pool import Pool
from gluonts_tfc.members.adjustment import Forecaster
from gluonts_tfc.series import PackedSeries
from gluonts_tfc.series.details import Details

_NEARLY_CLOSED = 0.05  # of the usual value; a ratio to less than this is noise


@dataclass(frozen=True)
class Loan:
    """What a lender makes of the series at `rows`, which are those that it can serve."""

    rows: np.ndarray
    shares: np.ndarray  # (rows, profiles)
    fits: np.ndarray  # (rows,) from 0 to 1
    consensus: np.ndarray  # (rows, horizon, LEVELS) in packed units
    pasts: list[np.ndarray]  # the consensus over each one's history, as squares of roots
    futures: np.ndarray  # (rows, horizon) and over the horizon

    @classmethod
    def of(
        cls, lender: Lender, new: Pool, horizon: int, forecast: Forecaster, strengths: np.ndarray
    ) -> "Loan":
        served, lengths = np.zeros(len(new), bool), new.lengths
        shares = np.zeros((len(new), len(lender.profiles.curves)))
        quantiles = np.zeros((len(new), horizon, len(LEVELS)), np.float32)
        pasts, fits, futures = {}, np.ones(len(new)), np.zeros((len(new), horizon))
        for rows, candidates, found in lender.match(new, horizon, forecast, strengths):
            served[rows] = True
            shares[rows] = found.shares.reshape(len(rows), len(lender.paces), -1).sum(1)
            quantiles[rows] = found.quantiles() - new.shifts[rows, None, None]
            loads = found.shares * found.scales
            futures[rows] = (loads @ candidates.future) ** 2
            curves = loads @ candidates.last(lengths[rows].max()).past
            if length := min(curves.shape[1], MAX_COMPARED):
                roots = new.select(rows).roots(lengths[rows] - length, length)
                fits[rows] = fit(roots, curves[:, -length:], lender.task.seasons[0])
            for row, curve in zip(rows, curves, strict=True):
                pasts[row] = curve[len(curve) - lengths[row] :] ** 2
        rows = np.flatnonzero(served)
        kept = [pasts[row] for row in rows]
        return cls(rows, shares[rows], fits[rows], quantiles[rows], kept, futures[rows])

    def forecasts(self, new: Pool, forecast: Forecaster) -> np.ndarray:
        """(2, rows, horizon, LEVELS): the consensus, and the ratio's forecast times it.

        The model forecasts each series' ratio to the consensus, and so adds its own trend, cycle
        and noise. The ratio has no dates or covariates, as the consensus already holds holidays.
        """
        both, new = np.stack([self.consensus] * 2), new.select(self.rows)
        usual = np.array([past.mean() if len(past) else 0 for past in self.pasts])
        if not len(rows := np.flatnonzero(usual > 0)):
            return both
        series, shifts = new.series.select(rows), new.shifts[rows]
        factors = (self.pasts[row] / usual[row] for row in rows)
        ratios = [
            (series[row] + shifts[row]) / np.where(each > _NEARLY_CLOSED, each, np.nan)
            - shifts[row]
            for row, each in enumerate(factors)
        ]
        plain = np.array([Details(each.item_id, each.start) for each in series.details])
        found = forecast(replace(series.with_values(ratios), details=plain), both.shape[2]).numpy()
        shifts, factor = shifts[:, None, None], self.futures[rows] / usual[rows, None]
        both[1, rows] = (found + shifts).clip(0) * factor[..., None] - shifts
        return both


def covariate_effects(series: PackedSeries, own: np.ndarray, forecast: Forecaster) -> np.ndarray:
    """(series, horizon, 1): the factor by which known covariates move the medians of `own`."""
    factors = np.ones_like(own[..., :1])
    rows = np.flatnonzero([bool(each.known) for each in series.details] & (series.lengths > 0))
    if len(rows):
        plain = np.array([replace(each, known={}) for each in series.details[rows]])
        without = forecast(replace(series.select(rows), details=plain), own.shape[1]).numpy()
        medians = np.stack([own[rows], without])[..., MEDIAN, None].clip(0)
        medians += _NEARLY_CLOSED * medians.mean((0, 2), keepdims=True) + 1e-20
        factors[rows] = medians[0] / medians[1]
    return factors


def mixture(
    own: np.ndarray, borrowed: np.ndarray, weights: np.ndarray, effects: np.ndarray
) -> np.ndarray:
    """`own` moved towards the two `borrowed` forecasts, by `weights` (2,) or (2, series)."""
    weights = np.reshape(weights, (2, -1, 1, 1)).astype(np.float32)
    return own + (weights * (borrowed * effects - own)).sum(0, dtype=np.float32)
