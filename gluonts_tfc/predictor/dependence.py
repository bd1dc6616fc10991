"""How forecast errors move together, from step to step and from series to series.

This is a Gaussian copula. An error is measured by its normal score: the level of the forecast at
which the actual value fell, as a standard normal deviate.
"""

from dataclasses import dataclass

import numpy as np
from scipy.fft import dct, idct
from scipy.special import expit, ndtri, softmax
from torch import Tensor

from gluonts_tfc.core.quantiles import LEVELS
from gluonts_tfc.members.evidence import Evidence

# These were chosen on validation data. The prior's persistence counts as 40 pairs of steps.
_PERSISTENCE, _PRIOR_PAIRS = 0.8, 40
# Beside a series' own errors, the pooled ones count as four windows, whose scores have a variance
# of 0.8.
_POOLED_WEIGHT = 4 * 0.8
_MASS = np.diff([0, *np.convolve(LEVELS, [0.5, 0.5], "valid"), 1])  # of each level's surroundings


def normal_scores(quantiles: np.ndarray, actuals: np.ndarray) -> np.ndarray:
    """For `quantiles` (..., LEVELS) and `actuals` (...). A gap gives NaN.

    The comparison is a little blurred, so that a value on which many levels agree, such as a day
    without sales, falls in their middle.
    """
    blur = 0.03 * np.ptp(quantiles, axis=-1, keepdims=True) + 1e-12
    return ndtri((expit((actuals[..., None] - quantiles) / blur) @ _MASS).clip(0.01, 0.99))


@dataclass(frozen=True)
class Dependence:
    """What all series have in common. The defaults serve a model without held-out errors.

    Attributes
    ----------
    persistence
        The correlation of a series' errors at two steps.
    common_share
        The correlation of two series' errors.
    """

    persistence: float = _PERSISTENCE
    common_share: float = 0.5

    @classmethod
    def learn(cls, rehearsal: tuple[Evidence, Tensor] | None, lead_time: int) -> "Dependence":
        """From held-out windows and their forecasts."""
        if rehearsal is None:
            return cls()
        evidence, quantiles = rehearsal
        scores = normal_scores(quantiles.double().numpy(), evidence.future.numpy())
        ends = np.array([end or 0 for end in evidence.histories.end_times()])
        return cls.of_scores(scores[:, lead_time:], ends)

    @classmethod
    def of_scores(cls, scores: np.ndarray, cut_offs: np.ndarray) -> "Dependence":
        """From (windows, steps) scores. Windows with equal `cut_offs` cover the same dates.

        Persistence is measured between neighbouring steps, of which there are many, and taken to
        hold at any distance. That errs on the wide side, as a few windows seldom show a lasting
        shift; letting it fade did no better.
        """
        if not np.nan_to_num(scores).any():
            return cls()
        products = scores[:, 1:] * scores[:, :-1] / np.nanmean(scores**2)
        pairs = np.isfinite(products).sum() + _PRIOR_PAIRS
        persistence = (np.nansum(products) + _PRIOR_PAIRS * _PERSISTENCE) / pairs
        return cls(float(np.clip(persistence, 0.02, 0.95)), _common_share(scores, cut_offs))

    def paths(self, errors: np.ndarray, own: np.ndarray, shared: np.ndarray) -> np.ndarray:
        """Correlated normal values (series, steps, samples), of no particular scale.

        `errors` (series, windows, steps) are each series' latest scores, with 0 in gaps. `own`
        (series, steps, samples) and `shared` (steps, 1 + windows, samples) are standard normal.
        Every series multiplies the same `shared` draws by its own errors, so two series get the
        covariance that their errors had, and no matrix of all pairs is needed. That is done for
        each cosine wave over the horizon, so slow errors stay slow. The first wave is the mean.
        """
        variances = np.full((own.shape[1], 1), 1 - self.persistence)
        variances[0] += own.shape[1] * self.persistence
        deviations = np.sqrt(_POOLED_WEIGHT * variances)
        waves = own * (deviations * (1 - self.common_share) ** 0.5)
        waves += shared[:, 0] * (deviations * self.common_share**0.5)
        waves += np.einsum("iks,skn->isn", dct(errors, norm="ortho"), shared[:, 1:])
        return idct(waves, axis=1, norm="ortho", overwrite_x=True)


def _common_share(scores: np.ndarray, cut_offs: np.ndarray) -> float:
    """The posterior mean of the correlation between series, from a uniform prior.

    The likelihood is that of equally correlated normal scores, with a scale of its own each date.
    """
    groups = np.unique(cut_offs, return_inverse=True)[1]
    totals = np.zeros((groups.max() + 1, scores.shape[1], 3))
    values = np.nan_to_num(scores)
    np.add.at(totals, groups, np.stack([np.isfinite(scores), values, values**2], -1))
    counts, sums, squares = totals[totals[..., 0] > 1].T[..., None]  # (dates, 1)
    between = sums**2 / counts
    shares = expit(np.linspace(-10, 6, 161))
    inflation = 1 + counts * shares / (1 - shares)  # of the variance of a date's mean
    spread = (squares - between).clip(0) + between / inflation + 1e-9
    log_likelihood = -0.5 * (np.log(inflation) + counts * np.log(spread)).sum(0)
    return float(softmax(log_likelihood + np.log(shares * (1 - shares))) @ shares)
