"""From blended quantiles to GluonTS forecasts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from gluonts.model.forecast import Quantile, QuantileForecast
from torch import Tensor

from gluonts_tfc.core import frequency
from gluonts_tfc.core.quantiles import MEAN_WEIGHTS, MEDIAN, interpolation_weights
from gluonts_tfc.core.task import Task
from gluonts_tfc.network.losses import point_forecast
from gluonts_tfc.predictor.contexts import Contexts


@dataclass(frozen=True)
class QuantileFunction:
    """Every quantile of a batch of forecasts, in the series' own units."""

    native: np.ndarray  # (LEVELS, series, steps) in order, before the floor
    point: np.ndarray  # (series, steps): what stands at level 0.5
    floors: np.ndarray  # (series, 1): values below become zero; -inf where they may be negative
    ceiling: float = np.inf

    @classmethod
    def of(
        cls, quantiles: Tensor, contexts: Contexts, task: Task, widths: list[float]
    ) -> "QuantileFunction":
        """From calibrated `quantiles` (series, steps, LEVELS) in packed units."""
        quantiles = quantiles.double()
        median = quantiles[..., MEDIAN, None]
        # Networks are trained for the point that their uncalibrated quantiles give.
        point = point_forecast(median + (quantiles - median) / torch.tensor(widths), task.loss)
        units, origins = contexts.series.units[:, None], contexts.series.origins[:, None]
        native = np.multiply(np.sort(quantiles.numpy()).transpose(2, 0, 1), units, order="C")
        ceiling = np.inf if task.upper_bound is None else task.upper_bound
        floors = contexts.floors[:, None]
        return cls(native + origins, point.numpy() * units + origins, floors, ceiling)

    def at(self, levels: Sequence[float], rows: Any = slice(None)) -> np.ndarray:
        """(levels, series, steps) for rising `levels`."""
        centre = self.native[MEDIAN, rows]  # taken out, so that a high level costs no digits
        offsets, point = self.native[:, rows] - centre, self.point[rows]
        values = np.einsum("lw,l...->w...", interpolation_weights(levels), offsets) + centre
        for below, above in pairwise(values):
            np.maximum(below, above, out=above)
        for level, row in zip(levels, values, strict=True):
            row.clip(point if level >= 0.5 else -np.inf, point if level <= 0.5 else np.inf, row)
        return np.where(values < self.floors[rows], 0.0, values).clip(max=self.ceiling)

    def mean(self) -> np.ndarray:
        lowest = np.minimum(self.floors, 0.0)
        mean = np.einsum("l,l...", MEAN_WEIGHTS, self.native.clip(lowest, self.ceiling))
        return mean.clip(lowest, self.ceiling)


class TransferForecast(QuantileForecast):
    """Gives any level by the rules of those that it holds, such as the floor at zero.

    It is `row` of `function`. `labels` are its start date, `item_id` and `info`.
    """

    def __init__(
        self, function: QuantileFunction, row: int, array: np.ndarray, keys: list[str], *labels: Any
    ) -> None:
        # Given the keys, GluonTS would parse each, which takes longer than making the forecast.
        super().__init__(array[:0], labels[0], [], *labels[1:])
        self.forecast_array, self.forecast_keys = array, keys
        self.function, self.row = function, row

    @property
    def mean(self) -> np.ndarray:
        return self.forecast_array[0]

    def quantile(self, inference_quantile: float | str) -> np.ndarray:
        level = Quantile.parse(inference_quantile).value
        if str(level) in self.forecast_keys:
            return self.forecast_array[self.forecast_keys.index(str(level))]
        return self.function.at([min(max(level, 1e-9), 1 - 1e-9)], self.row)[0]


def as_forecasts(
    function: QuantileFunction, contexts: Contexts, task: Task, infos: list[Any]
) -> Iterator[QuantileForecast]:
    keys = ["mean", *map(str, task.quantiles)]
    arrays = np.stack([function.mean(), *function.at(task.quantiles)], 1)
    distances = (contexts.lengths + task.lead_time).tolist()
    for row, entry in enumerate(contexts.entries):
        start = frequency.shift(entry["start"], distances[row])
        labels = start, entry.get("item_id"), infos[row]
        yield TransferForecast(function, row, arrays[row], keys.copy(), *labels)
