"""A short series' future, as the profiles that began like it went on.

All is in roots. The constants were chosen on earlier cut-offs and on other data sets.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri, softmax

from gluonts_tfc import softdtw
from gluonts_tfc.core.quantiles import LEVELS

MAX_COMPARED, _MAX_WARPED = 168, 24
_SHARPNESS, _MAX_INDEPENDENT_POINTS = 0.28, 6
_TILT = 1.5
MIN_LEVEL = 0.05  # of a profile, whose mean is 1
_GAMMA = 0.1


@dataclass(frozen=True)
class Candidates:
    """Curves over a history's steps and the horizon that follows them."""

    past: np.ndarray  # (candidates, history)
    future: np.ndarray  # (candidates, horizon)
    deviation: np.ndarray  # (candidates, horizon) of the future, where that is itself a forecast
    scatter: np.ndarray  # (candidates,)

    def last(self, length: int) -> "Candidates":
        return replace(self, past=self.past[:, self.past.shape[1] - length :])


@dataclass(frozen=True)
class Matching:
    """How histories are compared with candidates."""

    warped: bool  # by soft-DTW, or else step by step
    half_life: float  # of a point's weight in the level, as a share of the history
    ridge: float  # holds back the regression that corrects for the remaining differences


@dataclass(frozen=True)
class Consensus:
    centre: np.ndarray  # (series, horizon)
    deviation: np.ndarray  # (series, horizon)
    shares: np.ndarray  # (series, candidates)
    scales: np.ndarray  # (series, candidates) bring each candidate to the series' level
    size_variance: np.ndarray | float = 0.0  # (series,) of the log root, for planned series

    def quantiles(self) -> np.ndarray:
        """(series, horizon, LEVELS) squares: a normal root, times a log-normal size."""
        centre, scores = self.centre.clip(0)[..., None], ndtri(LEVELS)
        variance, of_size = (
            self.deviation[..., None] ** 2,
            np.reshape(self.size_variance, (-1, 1, 1)),
        )
        scores = scores / np.sqrt(variance + of_size * centre**2 + 1e-300)
        return ((centre + scores * variance).clip(0) * np.exp(scores * of_size * centre)) ** 2


def without_history(
    sizes: np.ndarray, variances: np.ndarray, candidates: Candidates, prior: np.ndarray
) -> Consensus:
    """For planned series, whose roots are expected to be `sizes` (series,) times a profile."""
    shares = prior / prior.sum(1, keepdims=True)
    centre = shares @ candidates.future
    squares = candidates.future**2 + candidates.deviation**2 + candidates.scatter[:, None] ** 2
    deviation, sizes = np.sqrt((shares @ squares - centre**2).clip(0)), sizes[:, None]
    scales = sizes.repeat(shares.shape[1], 1)
    return Consensus(centre * sizes, deviation * sizes, shares, scales, variances)


def with_history(
    own: np.ndarray, candidates: Candidates, prior: np.ndarray, matching: Matching, season: int
) -> Consensus:
    """For histories `own` (series, history), each with a value above zero.

    Candidates are scaled to a series' level and weighed by their distance from it. A ridge
    regression among them then tells what the differences that remain mean for the future.
    """
    length, seen = own.shape[1], np.isfinite(own)
    counts = seen.sum(1, keepdims=True)
    recency = 0.5 ** (np.arange(length)[::-1] / (matching.half_life * length))
    weights = seen * recency / (seen @ recency)[:, None]
    level = (np.nan_to_num(own) * weights).sum(1, keepdims=True)
    own = np.nan_to_num(own) / level
    levels = (weights @ candidates.past.T).clip(MIN_LEVEL)  # (series, candidates)
    future = candidates.future / levels[..., None]
    misses = (own[:, None] - candidates.past / levels[..., None]) * seen[:, None]
    misfits = distances = (misses**2).sum(-1) / counts
    if matching.warped:
        theirs = (
            candidates.past / (candidates.past @ recency / recency.sum()).clip(MIN_LEVEL)[:, None]
        )
        ours, theirs = (shortened(each, _MAX_WARPED) for each in (np.where(seen, own, 1), theirs))
        distances = softdtw.cdist(ours, theirs, _GAMMA, divergence=True).clip(0) / ours.shape[1]

    # A power of the distance is the likelihood when the noise is unknown. The tilt leans away
    # from candidates that were low here, whose futures a small chance difference would blow up.
    power = _SHARPNESS * np.minimum(counts - 1, _MAX_INDEPENDENT_POINTS)
    with np.errstate(divide="ignore"):
        shares = softmax(np.log(prior * levels**_TILT) - power * np.log(distances + 1e-12), 1)

    mean_miss = _mean(shares, misses)
    spread = (mean_miss[:, None] - misses) * shares[..., None] ** 0.5
    noise = matching.ridge * (shares * misfits).sum(1)[:, None, None] + 1e-12
    gram = spread.mT @ spread
    # (series, history, candidates): how a miss at each step loads on each candidate
    loads = np.linalg.solve(gram + noise * np.eye(length), spread.mT)
    departures = (future - _mean(shares, future)[:, None]) * shares[..., None] ** 0.5
    future = future + misses @ (loads @ departures)
    residual = mean_miss - ((mean_miss[:, None] @ loads) @ spread)[:, 0]

    centre, fitted = _mean(shares, future), own - residual
    disagreement = _mean(shares, (future - centre[:, None]) ** 2)
    inherited = _mean(shares, candidates.deviation / levels[..., None]) ** 2
    factors = _own_season(own, fitted, seen, season, centre.shape[1])
    residual = (own - fitted * factors[:, :length]) * seen
    usual = (shares * candidates.scatter / levels).sum(1, keepdims=True)
    variance = ((residual**2).sum(1, keepdims=True) + usual**2 / 2) / (counts - 0.5)
    # Noise shrinks where a series is expected to stand still, as on a closed day.
    deviation = np.sqrt(disagreement + 0.8 * inherited + variance * centre.clip(0, 1))

    return Consensus(
        centre * factors[:, length:] * level, deviation * level, shares, level / levels
    )


def _mean(shares: np.ndarray, curves: np.ndarray) -> np.ndarray:
    return (shares[:, None] @ curves)[:, 0]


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


def shortened(curves: np.ndarray, length: int) -> np.ndarray:
    """(curves, steps) averaged down to at most `length` steps."""
    edges = np.unique(np.linspace(0, curves.shape[1], length + 1).astype(int))
    return np.add.reduceat(curves, edges[:-1], 1) / np.diff(edges)
