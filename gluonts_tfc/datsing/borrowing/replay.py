"""Evidence for borrowing: older series are cut to a young age and forecast from the rest."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import softmax

from gluonts_tfc.core.quantiles import LEVELS
from gluonts_tfc.datsing.borrowing.lender import Lender
from gluonts_tfc.datsing.borrowing.loan import Loan, covariate_effects, mixture, ratio_forecast
from gluonts_tfc.datsing.borrowing.pool import Pool
from gluonts_tfc.members.adjustment import Forecaster
from gluonts_tfc.members.blend import interval_widths
from gluonts_tfc.members.evidence import Evidence

_AGE_RATIO, _LAST_AGE = 3, 0.75  # from one replayed age to the next; the last, over the limit
# Rows of `Settings`: the usual ones, and then others for one column at a time.
_USUAL, _PLANNED = (0.7, 0.5, 0.2), (2.0, 0.5, 0.0)
_OTHERS = [(0, 0.0), (0, 2.0), (1, 0.0), (1, 1.0), (2, 0.0), (2, 0.5)]
_RESPONSES = (0.0, 0.5, 1.0)
# Weights of the consensus and of the ratio's forecast; the series' own has the rest.
_WEIGHTS = np.array([(a, b) for a in range(7) for b in range(7 - a)]) / 6
_PRIOR_PRECISION = 8.0  # of the weights, around the lender's usual ones
_EVIDENCE_FACTOR = 4.0  # these windows are spread over more dates than the blend's


@dataclass(frozen=True)
class Replay:
    """What did best at each of `ages`. The last is the limit, where borrowing has faded out."""

    ages: np.ndarray
    windows: np.ndarray  # how many were forecast
    gain: np.ndarray  # the share of the own forecast's loss that is saved
    settings: np.ndarray  # (ages, 3) as `Lender.match` takes them
    response: np.ndarray  # how much of the covariates' effect the borrowed forecasts lack
    weights: np.ndarray  # (ages, 2) of the two borrowed forecasts
    widths: np.ndarray  # (ages, LEVELS) factors for each level's distance from the median

    def at(self, ages: np.ndarray) -> "Replay":
        """Interpolated in the logarithm of the age."""
        known, units = np.log1p(self.ages), np.eye(len(self.ages))
        mixing = np.stack([np.interp(np.log1p(ages), known, unit) for unit in units], 1)
        return Replay(**{name: mixing @ column for name, column in vars(self).items()})


@dataclass(frozen=True)
class _Trials:
    """Windows of held-out series, and their forecasts (windows, horizon, LEVELS)."""

    ages: np.ndarray
    future: np.ndarray  # (windows, horizon)
    scale: np.ndarray  # (windows, 1)
    own: np.ndarray
    effects: np.ndarray
    consensus: np.ndarray  # (windows, settings, horizon, LEVELS)
    ratio: np.ndarray

    @classmethod
    def join(cls, rounds: list["_Trials"], age: int) -> "_Trials":
        columns = ([column[each.ages == age] for column in vars(each).values()] for each in rounds)
        return cls(*map(np.concatenate, zip(*columns, strict=True)))


def replay(
    lender: Lender, older: Pool, ages: np.ndarray, forecast: Forecaster, calibrate: bool
) -> Replay:
    """For new series of these `ages`, and for all that they will have up to the limit."""
    task, limit, youngest = lender.task, lender.limit, max(ages.min(), 1)
    oldest = max(_LAST_AGE * limit, youngest)
    count = 1 + round(np.log(oldest / youngest) / np.log(_AGE_RATIO))
    ages = np.union1d(np.geomspace(youngest, oldest, count).round().astype(int), ages[ages == 0])
    changes = [each for each in _OTHERS if each[0] or lender.profiles.groups.names]
    settings = np.tile(_USUAL, (1 + len(changes), 1))
    for row, (column, value) in zip(settings[1:], changes, strict=True):
        row[column] = value
    rounds: list[_Trials] = []
    for held_out, rest in lender.rounds(older, task):
        planned = [] if ages.all() else list(held_out.series.details)
        others = type(lender).of(rest, task, limit, planned)
        rounds += filter(None, [_round(others, held_out, ages, settings, forecast)])
    rows = [
        _choose(lender, age, _Trials.join(rounds, age), settings, calibrate)
        if any(age in each.ages for each in rounds)
        else _untried(age)
        for age in [*ages, limit]
    ]
    return Replay(*(np.array(column, float) for column in zip(*rows, strict=True)))


def _untried(age: int) -> tuple:
    """Without evidence, only a planned series borrows."""
    return age, 0, 0, _PLANNED, 0, (age == 0, 0), np.ones(len(LEVELS))


def _round(
    lender: Lender, held_out: Pool, ages: np.ndarray, settings: np.ndarray, forecast: Forecaster
) -> _Trials | None:
    horizon, age = lender.task.horizon, ages.repeat(len(held_out))
    whole = held_out.select(np.tile(np.arange(len(held_out)), len(ages)))
    firsts, lasts = lender.cut(whole, age)
    new, future = whole.part(firsts, lasts), whole.values(lasts, horizon)
    rows = np.flatnonzero((new.lengths == age) & (np.abs(future) > 0).any(1))
    # One loan serves all settings, as the profiles are then forecast only once.
    repeated, count = new.select(np.tile(rows, len(settings))), len(rows)
    loan = Loan.of(lender, repeated, horizon, forecast, settings.repeat(count, 0))
    if not len(usual := loan.select(np.flatnonzero(loan.rows < count))):
        return None
    rows, ratio = rows[usual.rows], ratio_forecast(usual, repeated, lender.task, forecast)
    series, own = new.series.select(rows), usual.consensus.copy()
    if (begun := age[rows] > 0).any():
        own[begun] = forecast(series.select(begun), horizon).numpy()

    def as_far_as_it_fits(quantiles: np.ndarray, fits: np.ndarray) -> np.ndarray:
        fits = fits.clip(0, 1).reshape(-1, len(own), 1, 1)
        moves = (quantiles.reshape(-1, *own.shape) - own) * fits
        return (own + moves).astype(np.float32).swapaxes(0, 1)

    # The scale takes in the horizon, or the launches that start slowest would count the most.
    around = np.abs(whole.select(rows).values(lasts[rows] - horizon, 2 * horizon))
    return _Trials(
        age[rows],
        future[rows],
        np.nanmean(around, 1, keepdims=True),
        own,
        covariate_effects(series, own, forecast),
        as_far_as_it_fits(loan.consensus, loan.fits),
        as_far_as_it_fits(ratio, usual.fits)[:, 0],
    )


def _choose(
    lender: Lender, age: int, trials: _Trials, settings: np.ndarray, calibrate: bool
) -> tuple:
    """A row of `Replay`. Its numbers are posterior means, under the blend's likelihood."""
    future, scale = (torch.from_numpy(each).float() for each in (trials.future, trials.scale))
    evidence = Evidence(None, future, scale, "quantile")  # type: ignore[arg-type]

    def mixed(weights: np.ndarray, setting: int = 0, response: float = 0) -> torch.Tensor:
        borrowed = trials.consensus[:, setting], trials.ratio
        return torch.from_numpy(mixture(trials.own, borrowed, weights, trials.effects**response))

    usual = np.array(lender.usual_weights)
    robust = evidence.robust_weights(mixed(usual / 2))

    def loss(quantiles: torch.Tensor) -> float:
        return float(evidence.losses(quantiles) @ robust) + 1e-30

    def posterior(options: list[torch.Tensor], log_prior: np.ndarray | float = 0.0) -> np.ndarray:
        log_losses = np.log([*map(loss, options)])
        return softmax(log_prior - _EVIDENCE_FACTOR * evidence.sample_size * log_losses)

    weights = usual if age else np.array([1.0, 0.0])
    chances = posterior([mixed(weights, each) for each in range(len(settings))])
    best, response, chosen = int(chances.argmax()), 0.0, []
    for column in settings.T:  # each setting is weighed against the usual row alone
        rivals = (column != column[0]) | (np.arange(len(column)) == 0)
        chosen.append(np.average(column[rivals], weights=chances[rivals] + 1e-300))
    if (trials.effects != 1).any():
        response = posterior([mixed(weights, best, each) for each in _RESPONSES]) @ _RESPONSES
    if age:
        log_prior = -_PRIOR_PRECISION * ((_WEIGHTS - usual) ** 2).sum(1)
        weights = posterior([mixed(w, best, response) for w in _WEIGHTS], log_prior) @ _WEIGHTS
    quantiles = mixed(weights, best, response)
    gain = 1 - loss(quantiles) / loss(torch.from_numpy(trials.own))
    margins = np.where(np.array(LEVELS) < 0.5, *lender.margins)
    widths = margins * interval_widths(quantiles, evidence) if calibrate else np.ones(len(LEVELS))
    return age, len(evidence), gain, chosen, response, weights, widths
