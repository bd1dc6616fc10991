"""From the networks' blended quantiles to GluonTS forecasts."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from gluonts.model.forecast import QuantileForecast
from torch import Tensor

from gluonts_tfc.core import frequency
from gluonts_tfc.core.quantiles import MEAN_WEIGHTS, MEDIAN, interpolation_weights
from gluonts_tfc.core.task import Task
from gluonts_tfc.network.losses import point_forecast
from gluonts_tfc.predictor.contexts import Batch


def forecast_arrays(quantiles: Tensor, batch: Batch, task: Task, widths: list[float]) -> np.ndarray:
    """Calibrate `quantiles` (batch, steps, LEVELS), and restore them to the series' own units.

    Returns
    -------
    np.ndarray
        (batch, the mean and the task's levels, steps)
    """
    count, steps, _ = quantiles.shape
    quantiles = quantiles.flatten(0, 1).double()
    median = quantiles[:, MEDIAN, None]
    native = (quantiles - median).mul_(torch.tensor(widths)).add_(median)
    native.numpy().sort()  # several times faster than torch's sort

    # From here on a row is a level and a column is a step of a series: numpy likes long rows.
    # The products stay in torch, as numpy's own threads would then compete with torch's.
    wanted = (torch.from_numpy(interpolation_weights(task.quantiles)).T @ native.T).numpy()
    for below, above in pairwise(wanted):
        np.maximum(below, above, out=above)
    point = point_forecast(quantiles, task.loss).numpy()
    for level, row in zip(task.quantiles, wanted, strict=True):
        if level >= 0.5:
            np.maximum(row, point, out=row)
        if level <= 0.5:
            np.minimum(row, point, out=row)

    columns = batch.series.units, batch.series.origins, batch.floors
    units, origins, floors = (column.repeat(steps) for column in columns)
    wanted *= units
    wanted += origins
    wanted[wanted < floors] = 0
    lowest = np.minimum(floors, 0.0)
    restored = np.maximum(np.multiply(native.numpy().T, units, order="C") + origins, lowest)
    mean = np.maximum(np.einsum("l,lc->c", MEAN_WEIGHTS, restored), lowest)
    return np.vstack([mean, wanted]).reshape(-1, count, steps).transpose(1, 0, 2).copy()


def as_forecasts(
    arrays: np.ndarray, batch: Batch, task: Task, infos: list[Any]
) -> Iterator[QuantileForecast]:
    """A forecast for each of `forecast_arrays`."""
    keys = ["mean", *map(str, task.quantiles)]
    # The constructor parses every key, which takes longer than the networks do. So it runs once
    # for the batch, and each forecast is a copy with its own attributes.
    shared = vars(QuantileForecast(arrays[0, :1], batch.entries[0]["start"], keys[:1]))
    rows = iter(arrays.reshape(-1, arrays.shape[-1]))
    distances = (batch.lengths + task.lead_time).tolist()
    for entry, distance, array, info in zip(batch.entries, distances, arrays, infos, strict=True):
        forecast = object.__new__(QuantileForecast)
        forecast.__dict__ = {
            **shared,
            "forecast_array": array,
            "forecast_keys": keys.copy(),
            "_forecast_dict": dict(zip(keys, rows)),  # noqa: B905 - takes just the next rows
            "start_date": frequency.shift(entry["start"], distance),
            "item_id": entry.get("item_id"),
            "info": info,
        }
        yield forecast
