"""The levels that networks forecast, and what follows from them: other levels, and the mean."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr, ndtri

LEVELS = (0.01, 0.025, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.975, 0.99)
MEDIAN = LEVELS.index(0.5)


def interpolation_weights(levels: Sequence[float] | np.ndarray) -> np.ndarray:
    """(LEVELS, levels): other quantiles, linear in the normal score and so exact for a normal."""
    known, wanted = ndtri(LEVELS), ndtri(levels)
    left = np.clip(np.searchsorted(known, wanted) - 1, 0, len(known) - 2)
    share = (wanted - known[left]) / (known[left + 1] - known[left])
    unit = np.eye(len(known))
    return unit[:, left] * (1 - share) + unit[:, left + 1] * share


def _mean_weights() -> np.ndarray:
    edges = np.linspace(-5.0, 5.0, 401)
    mass = np.diff(ndtr(edges))
    return interpolation_weights(ndtr((edges[1:] + edges[:-1]) / 2)) @ (mass / mass.sum())


# The mean is the integral of the quantile function, tails included: `quantiles @ MEAN_WEIGHTS`.
MEAN_WEIGHTS = _mean_weights()
