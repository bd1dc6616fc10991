"""The rules behind `nonnegative`."""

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


def zero_threshold(values: np.ndarray) -> float:
    """Forecasts below this mean zero: intermittent demand is never just a little above it."""
    if np.count_nonzero(values == 0) < _MIN_ZEROS or not (values > 0).any():
        return 0.0
    return float(values[values > 0].min()) / 2
