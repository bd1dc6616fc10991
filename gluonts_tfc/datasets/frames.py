"""Forecasts -> a pandas frame."""

from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np
import pandas as pd
from gluonts.model import Forecast

from gluonts_tfc.datasets.tables.calendars import DATE_OFFSET, labels_of

DEFAULT_QUANTILES = (0.1, 0.5, 0.9)


def forecast_frame(
    forecasts: Iterable[Forecast], quantiles: Sequence[float] = DEFAULT_QUANTILES
) -> pd.DataFrame:
    """A row for each series and date.

    Parameters
    ----------
    forecasts
        What any GluonTS predictor's `predict` yields.
    quantiles
        The levels to include, between 0 and 1.

    Returns
    -------
    pd.DataFrame
        Columns "item_id", "date", "mean" and one for each level, such as "0.1". Dates follow the
        table that `load_dataset` read (month ends after month ends); for other data they are the
        start of each period.
    """
    if not all(0 < level < 1 for level in quantiles):
        raise ValueError(f"quantiles={list(quantiles)} must lie between 0 and 1, such as 0.9.")
    levels = sorted(set(map(float, quantiles)))

    @cache  # most series of a table end together
    def future(start: pd.Period, length: int, **offset: int) -> np.ndarray:
        return labels_of(start, length, {DATE_OFFSET: offset}).to_numpy()

    ids, dates, values = [], [], []
    for position, forecast in enumerate(forecasts):
        length, info = forecast.prediction_length, forecast.info
        offset = info.get(DATE_OFFSET, {}) if isinstance(info, dict) else {}
        ids += [position if forecast.item_id is None else forecast.item_id] * length
        dates.append(future(forecast.start_date, length, **offset))
        values.append(np.column_stack([forecast.mean, *map(forecast.quantile, levels)]))
    if not values:
        raise ValueError("There is no forecast. `predict` yields each one once: call it again.")
    frame = pd.DataFrame(np.concatenate(values), columns=["mean", *map(str, levels)])
    frame.insert(0, "date", np.concatenate(dates))
    frame.insert(0, "item_id", ids)
    return frame
