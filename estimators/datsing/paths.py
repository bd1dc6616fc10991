"""Training windows from many sets of series, each set by its share, with mishaps added."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from estimators.datsing.mishaps import Chances
from estimators.datsing.processes import Seasons, log_uniform

_SHORTENED_SHARE, _MIXED_SHARE = 0.2, 0.3


class Source(NamedTuple):
    share: float  # of the windows
    seasons: Seasons
    series: Sequence[np.ndarray]
    mixable: bool = False  # whether sums of its series, aligned at their ends, are as good as they


class Paths(NamedTuple):
    history: np.ndarray  # (windows, context) with NaN for padding and gaps
    future: np.ndarray  # (windows, horizon), likewise
    reach: np.ndarray  # (windows,) the steps until the series or the horizon ends
    seasons: np.ndarray  # (windows, 2)


def draw_paths(
    sources: list[Source], chances: Chances, count: int, context: int, horizon: int, rng: Generator
) -> Paths:
    shares = np.array([each.share for each in sources])
    drawn = [sources[each] for each in rng.choice(len(sources), count, p=shares / shares.sum())]
    paths, reach = np.full((count, context + horizon), np.nan, np.float32), np.zeros(count, int)
    mishaps, befall = list(chances), rng.random((count, len(chances))) < [*chances.values()]
    for row, (source, dice) in enumerate(zip(drawn, rng.random((count, 5)).tolist(), strict=True)):
        series = source.series[int(dice[0] * len(source.series))]
        # Late cuts are likelier, as they have the longer histories.
        cut = 1 + int((len(series) - 1) * dice[1] ** 0.6)
        past, reach[row] = min(cut, context), min(len(series) - cut, horizon)
        if dice[2] < _SHORTENED_SHARE:
            past = int((past + 1) ** (dice[2] / _SHORTENED_SHARE) ** 0.6)
        path = paths[row, context - past : context + reach[row]]
        path[:] = series[cut - past : cut + reach[row]]
        if source.mixable and dice[3] < _MIXED_SHARE:
            other = source.series[int(dice[4] * len(source.series))]
            _mix(path, other, len(series) - cut - reach[row], rng)
        for index in befall[row].nonzero()[0] if past > 3 else ():
            mishaps[index](path, past, rng)
    seasons = np.array([each.seasons for each in drawn])
    return Paths(paths[:, :context], paths[:, context:], reach, seasons)


def _mix(path: np.ndarray, other: np.ndarray, before_end: int, rng: Generator) -> None:
    """Add the same stretch of `other`, at a like size."""
    end = len(other) - before_end
    if end >= len(path):
        other = other[end - len(path) : end]
        sizes = [np.fmax.reduce(np.abs(each)) for each in (path, other)]
        if sizes[1] > 0:
            path += other * (sizes[0] / sizes[1] * log_uniform(rng, 0.3, 3))
