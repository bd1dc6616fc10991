"""A short series' future, as the profiles that began like it went on.

All is in roots. The constants were chosen on earlier cut-offs and on other data sets.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, softmax

from gluonts_tfc import softdtw
from gluonts_tfc.core.quantiles import LEVELS

MAX_COMPARED, _MAX_WARPED = 168, 24  # of a history's latest points
MIN_LEVEL = 0.05  # of a profile, whose mean is 1
_MAX_INDEPENDENT_POINTS = 6
_GAMMA = 0.1
_INHERITED_SHARE = 0.8  # of the variance of the profiles' forecasts; the rest is their own noise


@dataclass(frozen=True)
class Candidates:
    """Curves over a history's steps and the horizon that follows them."""

    past: np.ndarray  # (candidates, history)
    future: np.ndarray  # (candidates, horizon)
    echo: np.ndarray  # (candidates, horizon): what followed a cycle earlier, at today's level
    deviation: np.ndarray  # (candidates, horizon) of the future, where that is itself a forecast
    scatter: np.ndarray  # (candidates,) as in `Profiles`

    def last(self, length: int) -> "Candidates":
        return replace(self, past=self.past[:, self.past.shape[1] - length :])


class Settings(NamedTuple):
    """What the replay chooses, as (series,) arrays."""

    strength: np.ndarray  # of static groups, as `Groups.prior` takes it
    focus: np.ndarray  # from 0 to 1, as in `Matching`
    echo: np.ndarray  # the weight of `Candidates.echo` in a candidate's future


@dataclass(frozen=True)
class Matching:
    """How histories are compared with candidates.

    Pairs hold a value at a focus of 0, where a series' first points say little of its kind, and at
    a focus of 1, where they say much.
    """

    warped: bool  # by soft-DTW, or else step by step
    half_life: float  # of a point's weight in the level, as a share of the history
    trend_discount: float  # from 0 to 1: how little a trend tells whether two series are alike
    sharpness: tuple[float, float]  # how much each point counts in the shares
    ridge: tuple[float, float]  # holds back the correction for the remaining differences
    # Leans away from candidates that were low, whose futures a chance difference would blow up.
    tilt: tuple[float, float] = (2.0, 1.0)


@dataclass(frozen=True)
class Consensus:
    centre: np.ndarray  # (series, horizon)
    deviation: np.ndarray  # (series, horizon)
    shares: np.ndarray  # (series, candidates)
    scales: np.ndarray  # (series, candidates) bring each candidate to the series' level
    size_variance: np.ndarray | float = 0.0  # (series,) of the log root, for planned series

    def quantiles(self) -> np.ndarray:
        """(series, horizon, LEVELS) squares: of a normal root, times a log-normal size."""
        centre, variance = self.centre.clip(0)[..., None], self.deviation[..., None] ** 2
        of_size = np.reshape(self.size_variance, (-1, 1, 1))
        # Each of the two errors goes as far out as its share of the variance.
        scores = ndtri(LEVELS) / np.sqrt(variance + of_size * centre**2 + 1e-300)
        return ((centre + scores * variance).clip(0) * np.exp(scores * of_size * centre)) ** 2


def without_history(
    sizes: np.ndarray, variances: np.ndarray, candidates: Candidates, prior: np.ndarray
) -> Consensus:
    """For planned series, whose roots are expected to be `sizes` (series,) times a profile."""
    shares, sizes = prior / prior.sum(1, keepdims=True), sizes[:, None]
    centre = shares @ candidates.future
    squares = candidates.future**2 + candidates.deviation**2 + candidates.scatter[:, None] ** 2
    deviation = np.sqrt((shares @ squares - centre**2).clip(0))
    scales = np.broadcast_to(sizes, shares.shape)
    return Consensus(centre * sizes, deviation * sizes, shares, scales, variances)


def with_history(
    own: np.ndarray,
    candidates: Candidates,
    prior: np.ndarray,
    matching: Matching,
    settings: Settings,
    season: int,
) -> Consensus:
    """For histories `own` (series, history), each with a value above zero.

    Candidates are scaled to a series' level and weighed by their distance from it.
    """
    sharpness, ridge, tilt = (
        low * (high / low) ** settings.focus[:, None]
        for low, high in (matching.sharpness, matching.ridge, matching.tilt)
    )
    length, seen = own.shape[1], np.isfinite(own)
    own, counts = np.nan_to_num(own), seen.sum(1, keepdims=True)
    recency = 0.5 ** (np.arange(length)[::-1] / (matching.half_life * length))
    weights = seen * recency / (seen @ recency)[:, None]
    level = (own * weights).sum(1, keepdims=True)
    own, levels = own / level, (weights @ candidates.past.T).clip(MIN_LEVEL)
    # (series, candidates, history)
    misses = (own[:, None] - candidates.past / levels[..., None]) * seen[:, None]
    misfits = distances = (misses**2).sum(-1) / counts
    if matching.warped:
        distances = _warped_distances(np.where(seen, own, 1), candidates.past, recency)
    # A power of the distance is the likelihood when the noise is unknown.
    power = sharpness * np.minimum(counts - 1, _MAX_INDEPENDENT_POINTS)
    shares = softmax(np.log(prior * levels**tilt + 1e-300) - power * np.log(distances + 1e-12), 1)

    penalty = ridge * (shares * misfits).sum(1, keepdims=True)
    futures = candidates.future + settings.echo[:, None, None] * (
        candidates.echo - candidates.future
    )
    futures, residual = _corrected(futures / levels[..., None], misses, shares, penalty)
    centre, fitted = _mean(shares, futures), own - residual
    factors = _own_season(own, fitted, seen, season, centre.shape[1])

    # The series' noise, where the members' scatter counts as half a point more.
    scatter = (shares * candidates.scatter / levels).sum(1, keepdims=True)
    squares = ((own - fitted * factors[:, :length]) ** 2 * seen).sum(1, keepdims=True)
    noise = (squares + scatter**2 / 2) / (counts - 0.5)
    variance = (
        noise * centre.clip(0, 1)  # it shrinks where sales stand still, as on a closed day
        + _mean(shares, (futures - centre[:, None]) ** 2)
        + _INHERITED_SHARE * _mean(shares, candidates.deviation / levels[..., None]) ** 2
    )
    centre *= factors[:, length:]
    return Consensus(centre * level, variance**0.5 * level, shares, level / levels)


def _mean(shares: np.ndarray, curves: np.ndarray) -> np.ndarray:
    return (shares[:, None] @ curves)[:, 0]


def _warped_distances(own: np.ndarray, past: np.ndarray, recency: np.ndarray) -> np.ndarray:
    """Soft-DTW divergences (series, candidates) a step, on curves averaged down to a few steps."""
    past = past / np.average(past, 1, recency).clip(MIN_LEVEL)[:, None]
    edges = np.unique(np.linspace(0, own.shape[1], _MAX_WARPED + 1).astype(int))
    ours, theirs = (np.add.reduceat(each, edges[:-1], 1) / np.diff(edges) for each in (own, past))
    return softdtw.cdist(ours, theirs, _GAMMA, divergence=True).clip(0) / ours.shape[1]


def _corrected(
    futures: np.ndarray, misses: np.ndarray, shares: np.ndarray, penalty: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each candidate's future had it begun like the series, and the miss that is left unexplained.

    For each series, a weighted ridge regression among the candidates tells what a difference in
    the past means for the future.
    """
    weights, mean_miss = shares[..., None] ** 0.5, _mean(shares, misses)
    inputs = (mean_miss[:, None] - misses) * weights
    outputs = (futures - _mean(shares, futures)[:, None]) * weights
    ridge = (penalty[..., None] + 1e-12) * np.eye(misses.shape[2])
    loads = np.linalg.solve(inputs.mT @ inputs + ridge, inputs.mT)  # (series, history, candidates)
    explained = (mean_miss[:, None] @ loads @ inputs)[:, 0]
    return futures + misses @ (loads @ outputs), mean_miss - explained


def _own_season(
    own: np.ndarray, fitted: np.ndarray, seen: np.ndarray, season: int, horizon: int
) -> np.ndarray:
    """(series, history + horizon) factors for the season that `fitted` lacks, after James-Stein."""
    length = own.shape[1]
    if not 1 < season <= length // 2:
        return np.ones((len(own), length + horizon))
    phases = np.arange(length + horizon) % season
    indicator, fitted = np.eye(season)[phases[:length]], fitted * seen
    energy = fitted**2 @ indicator + 1e-3
    effects = ((own - fitted) * fitted) @ indicator / energy
    left = ((own - fitted * (1 + effects[:, phases[:length]])) ** 2).sum(1)
    noise = left / (seen.sum(1) - season).clip(1)
    shrinkage = (1 - season * noise / ((effects**2 * energy).sum(1) + 1e-300)).clip(0)
    return 1 + (shrinkage[:, None] * effects)[:, phases]
