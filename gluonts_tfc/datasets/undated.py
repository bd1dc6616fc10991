"""Stand-in dates for series that were published without any."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pandas as pd
from gluonts.dataset.common import MetaData, TrainDatasets

from gluonts_tfc.core import frequency

# Fixing the end rather than the start keeps every forecast within the years that pandas can
# plot (1677 to 2262), even after M4's 835 yearly values.
FIRST_FORECAST_DATE = "2000-01-01"


def with_stand_in_dates(
    series: Sequence[tuple[str, np.ndarray, np.ndarray | None]], freq: str, horizon: int | None
) -> TrainDatasets:
    """Date (name, history, future) triples so that each future begins on the same day.

    As in GluonTS, a test entry holds both parts. A series without a future has no test entry.
    """
    first_forecast = frequency.period(FIRST_FORECAST_DATE, freq)

    @cache
    def start(length: int) -> pd.Period:
        return first_forecast - length

    train, test = [], []
    for name, history, future in series:
        train.append({"item_id": name, "start": start(len(history)), "target": history})
        if future is not None:
            test.append({**train[-1], "target": np.concatenate([history, future])})
    metadata = MetaData(freq=frequency.period_freq(freq), prediction_length=horizon)
    return TrainDatasets(metadata, train, test or None)
