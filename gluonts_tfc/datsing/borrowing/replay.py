"""Evidence for borrowing: older series are cut to a young age and forecast from the rest."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from scipy.special import softmax

from gluonts_tfc.core.quantiles import LEVELS
from gluonts_tfc.datsing.borrowing.lender import Lender
from gluonts_tfc.datsing.borrowing.loan import Loan, covariate_effects, mixture
from gluonts_tfc.datsing.borrowing.pool import Pool
from gluonts_tfc.members.adjustment import Forecaster
from gluonts_tfc.members.blend import interval_widths
from gluonts_tfc.members.evidence import Evidence
from gluonts_tfc.series.packed import concatenate

_AGE_RATIO, _LAST_AGE = 3, 0.75  # from one replayed age to the next; the last, over the limit
_STRENGTHS, _RESPONSES = (0.0, 0.7, 2.0), (0.0, 0.5, 1.0)
# The weights to try for the two borrowed forecasts; the series' own has the rest.
_WEIGHTS = np.array([(a, b) for a in range(7) for b in range(7 - a)]) / 6
_PRIOR_WEIGHTS = np.array([0.6, 0.3])
_PRIOR_STRENGTH, _EVIDENCE_FACTOR = 2.0, 4.0


@dataclass(frozen=True)
class Replay:
    """What did best at each of `ages`. The last is the limit, where borrowing has faded out."""

    ages: np.ndarray
    windows: np.ndarray  # how many were forecast
    gain: np.ndarray  # the share of the own forecast's loss that is saved
    strength: np.ndarray  # of static groups in the choice of profiles
    response: np.ndarray  # how much of the covariates' effect the borrowed forecasts lack
    weights: np.ndarray  # (ages, 2) of the borrowed forecasts
    widths: np.ndarray  # (ages, LEVELS) factors for each level's distance from the median

    def at(self, ages: np.ndarray) -> "Replay":
        """Interpolated in the logarithm of the age."""
        known, units = np.log1p(self.ages), np.eye(len(self.ages))
        mixing = np.stack([np.interp(np.log1p(ages), known, unit) for unit in units], 1)
        return Replay(**{name: mixing @ column for name, column in vars(self).items()})


def replay(
    lender: Lender, older: Pool, ages: np.ndarray, forecast: Forecaster, calibrate: bool
) -> Replay:
    """For new series of these `ages`, and for all that they will have up to the limit."""
    task, limit = lender.task, lender.limit
    youngest = max(ages.min(), 1)
    oldest = max(_LAST_AGE * limit, youngest)
    count = 1 + round(np.log(oldest / youngest) / np.log(_AGE_RATIO))
    ages = np.union1d(np.geomspace(youngest, oldest, count).round().astype(int), ages[ages == 0])
    rounds = []
    for held_out, rest in lender.rounds(older, task):
        planned = () if ages.all() else held_out.series.details
        rounds += _round(type(lender).of(rest, task, limit, planned), held_out, ages, forecast)
    rows = [_choose(age, [r for r in rounds if r.age == age], calibrate) for age in ages]
    rows.append((limit, 0, 0, 0, 0, np.zeros(2), np.ones(len(LEVELS))))
    return Replay(*(np.array(column, float) for column in zip(*rows, strict=True)))


@dataclass(frozen=True)
class _Trial:
    """Held-out series of one age, with their futures and forecasts (series, horizon, LEVELS)."""

    age: int
    evidence: Evidence
    own: np.ndarray
    effects: np.ndarray
    borrowed: np.ndarray  # (strengths, 2, series, horizon, LEVELS)


def _round(lender: Lender, held_out: Pool, ages: np.ndarray, forecast: Forecaster) -> list[_Trial]:
    horizon, age = lender.task.horizon, ages.repeat(len(held_out))
    whole = held_out.select(np.tile(np.arange(len(held_out)), len(ages)))
    firsts, lasts = lender.cut(whole, age)
    new, future = whole.part(firsts, lasts), whole.values(lasts, horizon)
    rows = np.flatnonzero((new.lengths == age) & (np.abs(future) > 0).any(1))
    # One call serves all strengths, as the profiles are then forecast only once.
    strengths = _STRENGTHS if lender.profiles.groups.names else _STRENGTHS[:1]
    repeated = new.select(np.tile(rows, len(strengths)))
    loan = Loan.of(lender, repeated, horizon, forecast, np.repeat(strengths, len(rows)))
    if not len(loan.rows):
        return []
    rows = rows[loan.rows[: len(loan.rows) // len(strengths)]]
    borrowed = loan.forecasts(repeated, forecast).reshape(2, len(strengths), len(rows), horizon, -1)
    borrowed, age, series = borrowed.swapaxes(0, 1), age[rows], new.series.select(rows)
    own = borrowed[0, 0].copy()
    if age.any():
        own[age > 0] = forecast(series.select(age > 0), horizon).numpy()
    effects = covariate_effects(series, own, forecast)
    # The scale takes in the horizon, or the launches that start slowest would count the most.
    around = np.abs(whole.select(rows).values(lasts[rows] - horizon, 2 * horizon))
    future, scale = torch.tensor(future[rows]).float(), torch.tensor(np.nanmean(around, 1)).float()
    fits = loan.fits.reshape(len(strengths), 1, -1, 1, 1).astype(np.float32)
    borrowed, trials = own + fits * (borrowed - own), []
    for each in np.unique(age):
        kept = age == each
        evidence = Evidence(series.select(kept), future[kept], scale[kept, None], "quantile")
        trials.append(_Trial(each, evidence, own[kept], effects[kept], borrowed[:, :, kept]))
    return trials


def _choose(age: int, trials: list[_Trial], calibrate: bool) -> tuple:
    """A row of `Replay`. The weights are a posterior mean, with the likelihood of the blend's."""
    widths = [1.0] * len(LEVELS)
    if not trials:
        return age, 0, 0, _STRENGTHS[-1], 0, _PRIOR_WEIGHTS * (age == 0), widths
    parts = [each.evidence for each in trials]
    evidence = Evidence(
        concatenate([each.histories for each in parts]),
        torch.cat([each.future for each in parts]),
        torch.cat([each.scale for each in parts]),
        "quantile",
    )
    own = np.concatenate([each.own for each in trials])
    effects = np.concatenate([each.effects for each in trials])
    borrowed = np.concatenate([each.borrowed for each in trials], 2)

    def mixed(weights: np.ndarray, strength: int, response: float) -> torch.Tensor:
        return torch.from_numpy(mixture(own, borrowed[strength], weights, effects**response))

    robust = evidence.robust_weights(mixed(_PRIOR_WEIGHTS / 2, 0, 0))

    def loss(*choice: object) -> float:
        return float(evidence.losses(mixed(*choice)) @ robust) + 1e-30  # type: ignore[arg-type]

    options = product(range(len(borrowed)), _RESPONSES if (effects != 1).any() else [0])
    best = min(options, key=lambda option: loss(_PRIOR_WEIGHTS, *option))
    weights = np.array([1.0, 0.0])
    if age:
        log_losses = np.log([loss(each, *best) for each in _WEIGHTS])
        log_prior = -_PRIOR_STRENGTH * ((_WEIGHTS - _PRIOR_WEIGHTS) ** 2).sum(1)
        weights = (
            softmax(log_prior - _EVIDENCE_FACTOR * evidence.sample_size * log_losses) @ _WEIGHTS
        )
    gain = 1 - loss(weights, *best) / loss(np.zeros(2), 0, 0)
    widths = interval_widths(mixed(weights, *best), evidence) if calibrate else widths
    return age, len(evidence), gain, _STRENGTHS[best[0]], best[1], weights, widths
