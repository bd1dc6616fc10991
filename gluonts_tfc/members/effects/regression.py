"""A robust regression for each series, shrunk towards coefficients that all series share.

A series' coefficients are normal around the shared ones. Both those and each term's variance
between series have heavy-tailed priors, so a large effect is kept whole and a doubtful one
vanishes. The variances follow from the data by MacKay's updates (Tipping, JMLR 2001).
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dposv
from scipy.ndimage import uniform_filter1d

from gluonts_tfc.members.history import History

_HUBER_LIMIT = 2.0  # in standard deviations
_MIN_NOISE = 1e-3
_MAX_MEMORY = 0.6  # of the errors, from one step to the next
_SD_OVER_MEAN_DEVIATION = 1.25  # for a normal distribution
_FILTER_INFLATION = 1.1  # taking out the level and the season makes errors look smaller
_ITERATIONS = 8


def irregular(history: History, table: np.ndarray) -> np.ndarray:
    """`table` (rows, points) less its seasonal profile and local level; 0 in the target's gaps.

    The networks forecast those two, so effects are estimated from what is left.
    """
    seen, (season, longer) = history.seen.astype(np.float32), history.task.seasons
    within_days = season < longer <= 7 * season
    cycles = [each for each in (longer * within_days, season) if 1 < each <= len(seen) / 2.5]
    window = 7 * season if within_days else max(2 * season + 1, 9) if season < 12 else season + 1
    cycle = cycles[0] if cycles else 1
    # Padded to whole cycles, the last row marking the observed points.
    padded = np.zeros((len(table) + 1, -(-len(seen) // cycle) * cycle), np.float32)
    padded[:-1, : len(seen)], padded[-1, : len(seen)] = table * seen, seen
    by_cycle = padded.reshape(len(padded), -1, cycle)

    def remove_profile() -> None:
        sums = np.ones(by_cycle.shape[1], np.float32) @ by_cycle
        padded[:-1] -= np.tile(sums[:-1] / sums[-1].clip(1), by_cycle.shape[1]) * padded[-1]

    remove_profile()
    means = uniform_filter1d(padded, window, mode="constant")
    padded[:-1] -= means[:-1] * (padded[-1] / means[-1].clip(0.5 / window))
    remove_profile()
    return padded[:-1, : len(seen)]


@dataclass(frozen=True)
class Likelihood:
    """What data tells of coefficients b. Its logarithm is b'score - b'precision b / 2."""

    precision: np.ndarray  # (terms, terms)
    score: np.ndarray  # (terms,)

    @classmethod
    def of_least_squares(cls, rows: np.ndarray) -> "Likelihood":
        """From (terms and the response, points) with errors of unit variance."""
        products = rows @ rows.T
        return cls(products[:-1, :-1], products[:-1, -1])

    def posterior_mean(self, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """Under an independent normal prior."""
        return mean + self.covariance_times(variance, self.score - self.precision @ mean)

    def covariance_times(self, variance: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        # scipy's own solvers spend longer on their checks than on so small a system.
        return dposv(self.precision + np.diag(1 / variance), vectors, overwrite_a=True)[1]


def regress(
    history: History, columns: np.ndarray, mean: np.ndarray, variance: np.ndarray
) -> tuple[Likelihood, np.ndarray]:
    """The series' likelihood, and its residuals in standard deviations, with NaN in gaps.

    Errors are autoregressive, and outliers among them get Huber's weights.
    """
    seen, count = history.seen, max(int(history.seen.sum()), 1)
    rows = irregular(history, np.vstack([columns[:, : len(seen)], history.response], dtype="f"))
    used = min((np.einsum("ij,ij->i", rows[:-1], rows[:-1]) > 1e-8).sum(), count) / 2
    inflation = _SD_OVER_MEAN_DEVIATION * _FILTER_INFLATION * (count / (count - used)) ** 0.5
    rows = rows.astype(np.float64)
    errors = rows[-1] - mean @ rows[:-1]
    noise = max(np.sqrt(errors @ errors / count), _MIN_NOISE)
    first = Likelihood.of_least_squares(rows)
    coefficients = Likelihood(first.precision / noise**2, first.score / noise**2).posterior_mean(
        mean, variance
    )

    errors = rows[-1] - coefficients @ rows[:-1]
    spread = max(_SD_OVER_MEAN_DEVIATION * np.abs(errors).sum() / count, _MIN_NOISE)
    tame = errors.clip(-_HUBER_LIMIT * spread, _HUBER_LIMIT * spread)
    memory = min(max(tame[1:] @ tame[:-1] / (tame @ tame + 1e-30), 0), _MAX_MEMORY)
    white = rows.copy()
    white[:, 1:] -= memory * rows[:, :-1]
    after_gap = np.where(np.concatenate([[False], seen[:-1]]), 1, (1 - memory**2) ** 0.5) * seen
    sizes = np.abs(white[-1] - coefficients @ white[:-1]) * after_gap
    noise = max(inflation * sizes.sum() / count, _MIN_NOISE)
    white *= after_gap / noise / np.sqrt((sizes / (_HUBER_LIMIT * noise)).clip(1))
    return Likelihood.of_least_squares(white), np.where(seen, errors / spread, np.nan)


@dataclass(frozen=True)
class Pooled:
    mean: np.ndarray  # (terms,) the shared coefficients
    variance: np.ndarray  # (terms,) of a series' coefficients around them
    log_evidence: float  # for these terms, against none
    precisions: np.ndarray  # (series, terms, terms): what each series tells of `mean`
    scores: np.ndarray  # (series, terms)

    def group_shift(self, rows: np.ndarray) -> np.ndarray:
        """How these series differ from all, if half the variance lies between such groups."""
        group = Likelihood(self.precisions[rows].sum(0), self.scores[rows].sum(0))
        return group.posterior_mean(self.mean, self.variance / 2) - self.mean


def pool(
    likelihoods: list[Likelihood], mean: np.ndarray, scale: np.ndarray, independence: float
) -> Pooled:
    """`independence` is what each series counts for: less than 1 where they share their luck."""
    precision = np.stack([each.precision for each in likelihoods])
    score = np.stack([each.score for each in likelihoods])
    # The priors count as one observation: of a shared effect of `scale`, and of half that spread.
    spread = scale / 2
    shared_variance, variance = 9 * scale**2, 4 * spread**2
    for _ in range(_ITERATIONS):
        covariance = np.linalg.inv(precision + np.diag(1 / variance))
        gain = covariance / variance[:, None]
        precisions, scores = gain @ precision, (gain @ score[..., None])[..., 0]
        total = Likelihood(independence * precisions.sum(0), independence * scores.sum(0))
        shared = total.posterior_mean(mean, shared_variance)
        doubt = np.diag(total.covariance_times(shared_variance, np.eye(len(mean))))
        deviations = (scores - precisions @ shared) * variance

        own = np.sum(deviations * (score - precision @ shared)) + np.linalg.slogdet(gain)[1].sum()
        fit = 2 * score.sum(0) @ shared - shared @ precision.sum(0) @ shared
        occam = np.sum(np.log(shared_variance / doubt) + (shared - mean) ** 2 / shared_variance)
        pooled = Pooled(
            shared, variance, (independence * (own + fit) - occam) / 2, precisions, scores
        )

        shared_variance = (scale**2 + (shared - mean) ** 2) / (2 - doubt / shared_variance)
        determined = (1 - np.diagonal(gain, 0, 1, 2)).sum(0)
        variance = (spread**2 + np.square(deviations).sum(0)) / (1 + determined)
    return pooled
