"""Forecasts -> a pandas frame."""

import warnings
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from gluonts.model import Forecast

from gluonts_tfc.datasets.tables.calendars import DATE_OFFSET, OPEN, is_open, labels_of

DEFAULT_QUANTILES = (0.1, 0.5, 0.9)
COLUMNS = "columns"  # in a forecast's `info`: further columns, with one value or one for each step


def forecast_frame(
    forecasts: Iterable[Forecast],
    quantiles: Sequence[float] = DEFAULT_QUANTILES,
    actuals: np.ndarray | None = None,
) -> pd.DataFrame:
    """A row for each series and date.

    Parameters
    ----------
    forecasts
        What any GluonTS predictor's `predict` yields.
    quantiles
        The levels to include, between 0 and 1.
    actuals
        What came true, as (forecasts, steps), for a column "actual".

    Returns
    -------
    pd.DataFrame
        Columns "item_id", "date", "mean" and one for each level, such as "0.1". Dates follow the
        table that `load_dataset` read (month ends after month ends); for other data they are the
        start of each period. Weekdays and times of day that the table never has get no row.
    """
    if not all(0 < level < 1 for level in quantiles):
        raise ValueError(f"quantiles={list(quantiles)} must lie between 0 and 1, such as 0.9.")
    levels = sorted(set(map(float, quantiles)))

    @cache  # most series of a table end together
    def future(start: pd.Period, length: int, cycle: str, **style: Any) -> tuple[np.ndarray, ...]:
        dates = labels_of(start, length, {DATE_OFFSET: style})
        return dates.to_numpy(), is_open(start, length, cycle)

    ids, futures, values = [], [], []
    labels: list[dict[str, Any]] = []
    for position, forecast in enumerate(forecasts):
        length = forecast.prediction_length
        info = forecast.info if isinstance(forecast.info, dict) else {}
        cycle, style = info.get(OPEN, "1"), info.get(DATE_OFFSET, {})
        labels.append(info.get(COLUMNS, {}))
        ids += [position if forecast.item_id is None else forecast.item_id] * length
        futures.append(future(forecast.start_date, length, cycle, **style))
        values.append(np.column_stack([forecast.mean, *map(forecast.quantile, levels)]))
    if not values:
        raise ValueError("There is no forecast. `predict` yields each one once: call it again.")
    dates, kept = map(np.concatenate, zip(*futures, strict=True))
    frame = pd.DataFrame(np.concatenate(values), columns=["mean", *map(str, levels)])
    frame.insert(0, "date", dates)
    frame.insert(0, "item_id", ids)
    for name in dict.fromkeys(name for each in labels for name in each):
        cells = [np.resize(a.get(name, ""), len(b)) for a, b in zip(labels, values, strict=True)]
        # A series' labels stand before the date, and those of a step after it.
        before = "mean" if np.ndim(labels[0].get(name, "")) else "date"
        frame.insert(frame.columns.get_loc(before), name, np.concatenate(cells))
    if actuals is not None:
        frame["actual"] = np.ravel(actuals)
    if not kept.any():
        warnings.warn("The horizon holds only closed days or hours. Lengthen it.", stacklevel=2)
    return frame if kept.all() else frame[kept].reset_index(drop=True)
