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


def mixture(first: np.ndarray, second: np.ndarray, share: np.ndarray) -> np.ndarray:
    """The quantiles of an outcome that follows `second` with the chance `share`, else `first`.

    Both are (..., LEVELS), and `share` is (...). A mean of quantiles would lie between two
    outcomes that are far apart, where neither is likely.
    """
    levels = np.array([0.0, *LEVELS, 1.0])
    ends = interpolation_weights([0.001, *LEVELS, 0.999])
    first, second = (np.sort(np.sort(each) @ ends) for each in (first, second))
    values = np.sort(np.concatenate([first, second], -1))
    below = [_interpolate(values, each, levels) for each in (first, second)]
    return _interpolate(levels[1:-1], below[0] + share[..., None] * (below[1] - below[0]), values)


def _interpolate(wanted: np.ndarray, known: np.ndarray, values: np.ndarray) -> np.ndarray:
    """`np.interp` along the last axis."""
    values = np.broadcast_to(values, known.shape)
    left = ((wanted[..., None] >= known[..., None, :]).sum(-1) - 1).clip(0, known.shape[-1] - 2)
    x0, x1, y0, y1 = (np.take_along_axis(a, left + b, -1) for a in (known, values) for b in (0, 1))
    share = np.divide(wanted - x0, x1 - x0, out=(wanted >= x1) * 1.0, where=x1 > x0)
    return y0 + share.clip(0, 1) * (y1 - y0)
