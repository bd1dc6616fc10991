"""A lender's two forecasts of new series, and how they mix with the series' own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gluonts_tfc.core.quantiles import LEVELS, MEDIAN
from gluonts_tfc.core.task import Task
from gluonts_tfc.datsing.borrowing.consensus import MAX_COMPARED, Settings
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
    fits: np.ndarray  # (rows,) as `fit` gives them
    consensus: np.ndarray  # (rows, horizon, LEVELS) in packed units
    pasts: list[np.ndarray]  # the consensus over each one's history, as squares of roots
    futures: np.ndarray  # (rows, horizon) and over the horizon

    @classmethod
    def of(
        cls, lender: Lender, new: Pool, horizon: int, forecast: Forecaster, settings: np.ndarray
    ) -> "Loan":
        served, lengths = np.zeros(len(new), bool), new.lengths
        shares = np.zeros((len(new), len(lender.profiles.curves)))
        quantiles = np.zeros((len(new), horizon, len(LEVELS)), np.float32)
        pasts, fits, futures = {}, np.ones(len(new)), np.zeros((len(new), horizon))
        for rows, candidates, found in lender.match(new, horizon, forecast, settings):
            served[rows] = True
            shares[rows] = found.shares.reshape(len(rows), len(lender.paces), -1).sum(1)
            quantiles[rows] = found.quantiles() - new.shifts[rows, None, None]
            loads = found.shares * found.scales
            echo = Settings(*settings[rows].T).echo[:, None]
            future = (loads * (1 - echo)) @ candidates.future + (loads * echo) @ candidates.echo
            futures[rows] = future**2
            curves = loads @ candidates.last(lengths[rows].max()).past
            if length := min(curves.shape[1], MAX_COMPARED):
                roots = new.select(rows).roots(lengths[rows] - length, length)
                fits[rows] = fit(roots, curves[:, -length:], lender.task.seasons[0])
            for row, curve in zip(rows, curves, strict=True):
                pasts[row] = curve[len(curve) - lengths[row] :] ** 2
        rows = np.flatnonzero(served)
        kept = [pasts[row] for row in rows]
        return cls(rows, shares[rows], fits[rows], quantiles[rows], kept, futures[rows])

    def __len__(self) -> int:
        return len(self.rows)

    def select(self, rows: np.ndarray) -> "Loan":
        arrays = self.rows[rows], self.shares[rows], self.fits[rows], self.consensus[rows]
        return Loan(*arrays, [self.pasts[row] for row in rows], self.futures[rows])


def ratio_forecast(loan: Loan, new: Pool, task: Task, forecast: Forecaster) -> np.ndarray:
    """(rows, horizon, LEVELS): the model's forecast of each series over its consensus, times that.

    This adds a series' own trend, cycle and noise. The ratio has no dates or covariates, or the
    holidays that the consensus holds would count twice.
    """
    quantiles, new = loan.consensus.copy(), new.select(loan.rows)
    usual = np.array([past.mean() if len(past) else 0 for past in loan.pasts])
    # A model with periods to ignore refuses series without dates.
    if task.ignore or not len(rows := np.flatnonzero(usual > 0)):
        return quantiles
    series, shifts, ratios = new.series.select(rows), new.shifts[rows], []
    for row, shift in zip(rows.tolist(), shifts, strict=True):
        values, factor = new.series[row], loan.pasts[row] / usual[row]
        ratio = (values + shift) / np.where(factor > _NEARLY_CLOSED, factor, np.nan) - shift
        ratios.append(ratio if np.isfinite(ratio).any() else values)
    plain = np.array([Details(each.item_id, each.start) for each in series.details])
    found = forecast(replace(series.with_values(ratios), details=plain), quantiles.shape[1]).numpy()
    shifts, factors = shifts[:, None, None], loan.futures[rows] / usual[rows, None]
    quantiles[rows] = (found + shifts).clip(0) * factors[..., None] - shifts
    return quantiles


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
    own: np.ndarray, borrowed: Sequence[np.ndarray], weights: np.ndarray, effects: np.ndarray
) -> np.ndarray:
    """`own` moved towards the two `borrowed` forecasts, by `weights` (2,) or (series, 2)."""
    pairs = zip(borrowed, weights.astype(np.float32).T, strict=True)
    moves = (np.reshape(weight, (-1, 1, 1)) * (each * effects - own) for each, weight in pairs)
    return (own + sum(moves)).astype(np.float32, copy=False)
