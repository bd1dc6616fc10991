"""The rule behind `nonnegative="auto"`."""

from collections.abc import Iterable

import numpy as np

_MIN_POINTS, _MIN_ZEROS, _MIN_SHARE_OF_SERIES = 36, 3, 0.9


def shows_floor(series: Iterable[np.ndarray]) -> bool:
    """Whether nearly all series avoid negative values, for long or while touching zero."""
    count = floored = points = zeros = 0
    for values in series:
        count += 1
        if np.fmin.reduce(values) >= 0:
            floored += 1
            points += int(np.count_nonzero(values >= 0))
            zeros += int(np.count_nonzero(values == 0))
    enough = points >= _MIN_POINTS or zeros >= _MIN_ZEROS
    return enough and floored >= _MIN_SHARE_OF_SERIES * count
