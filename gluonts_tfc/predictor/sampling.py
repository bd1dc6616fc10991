"""Sample paths: a forecast's own quantiles, dealt out in the order of correlated draws."""

import zlib
from collections.abc import Iterator

import numpy as np
import torch

from gluonts_tfc.core.task import Task
from gluonts_tfc.members.adjustment import Forecaster
from gluonts_tfc.predictor.contexts import Contexts
from gluonts_tfc.predictor.dependence import Dependence, normal_scores
from gluonts_tfc.predictor.forecasts import QuantileFunction
from gluonts_tfc.series.windows import Cuts, Windows

REPLAYED_WINDOWS = 4  # eight were no better on validation data
_SHORTEST_HISTORY = 3
_MAX_VALUES_A_SERIES, _VALUES_AT_ONCE = 20_000_000, 500_000


def latest_errors(contexts: Contexts, task: Task, length: int, forecast: Forecaster) -> np.ndarray:
    """Normal scores (series, REPLAYED_WINDOWS, steps) of forecasts from `length` earlier points.

    The windows count back from where the real forecast begins. Gaps have the score 0.
    """
    series, count = contexts.series, len(contexts.entries)
    windows = Windows(series, _SHORTEST_HISTORY, task.horizon)
    errors = np.zeros((count, REPLAYED_WINDOWS, task.horizon))
    for window in range(REPLAYED_WINDOWS):
        hidden = (window + 1) * task.horizon - contexts.gaps
        rows = np.flatnonzero((hidden > 0) & (series.lengths - hidden >= _SHORTEST_HISTORY))
        cuts = Cuts(*map(torch.from_numpy, (rows, (series.lengths - hidden)[rows])))
        latest, future = (each.numpy() for each in windows.gather(cuts))
        usable = np.isfinite(latest).any(1)
        if len(rows := rows[usable]):
            histories = series.select(rows).without_last(hidden[rows]).latest(length)
            scores = normal_scores(forecast(histories, task.horizon).numpy(), future[usable])
            errors[rows, window] = np.nan_to_num(scores)
    return errors[..., task.lead_time :]


class Sampler:
    """Draws paths batch by batch. A series' paths do not depend on which others are drawn."""

    def __init__(self, dependence: Dependence, steps: int, num_samples: int, seed: int) -> None:
        most = _MAX_VALUES_A_SERIES // steps
        if not 2 <= num_samples <= most:
            raise ValueError(
                f"num_samples={num_samples} must lie between 2 and {most:,} at this horizon. "
                "A few hundred are usual."
            )
        self.dependence, self.seed = dependence, seed
        self.levels = ((np.arange(num_samples) + 0.5) / num_samples).tolist()
        self.shape = steps, num_samples
        shape = steps, 1 + REPLAYED_WINDOWS, num_samples
        self.shared = np.random.default_rng(seed).standard_normal(shape)

    def draw(
        self, function: QuantileFunction, contexts: Contexts, errors: np.ndarray
    ) -> Iterator[np.ndarray]:
        """(samples, steps) for each series."""
        size = max(1, _VALUES_AT_ONCE // (self.shape[0] * self.shape[1]))
        for first in range(0, len(errors), size):
            rows = slice(first, first + size)
            targets = [np.asarray(entry["target"], np.float64) for entry in contexts.entries[rows]]
            own = np.stack([*map(self._own_draws, contexts.series.ids[rows], targets)])
            order = self.dependence.paths(errors[rows], own, self.shared).argsort()
            paths = np.empty_like(own)
            np.put_along_axis(paths, order, function.at(self.levels, rows).transpose(1, 2, 0), -1)
            for target, each in zip(targets, paths, strict=True):
                yield each.T.round() + 0 if _counts(target) else each.T.copy()

    def _own_draws(self, item_id: object, target: np.ndarray) -> np.ndarray:
        keys = zlib.crc32(ascii(str(item_id)).encode()), zlib.crc32(np.nan_to_num(target).data)
        return np.random.default_rng([self.seed, *keys, 1]).standard_normal(self.shape)


def _counts(target: np.ndarray) -> bool:
    observed = target[np.isfinite(target)]
    return bool(len(observed) and (observed == observed.round()).all())
