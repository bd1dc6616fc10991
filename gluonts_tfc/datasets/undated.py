"""Stand-in dates for series that were published without any."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pandas as pd
from gluonts.dataset import DataEntry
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
        entry = {"item_id": name, "start": start(len(history)), "target": history}
        train.append({**entry, "info": {"dated": False}})
        if future is not None:
            test.append({**train[-1], "target": np.concatenate([history, future])})
    metadata = MetaData(freq=frequency.period_freq(freq), prediction_length=horizon)
    return TrainDatasets(metadata, train, test or None)


def mark_stand_in_dates(entry: DataEntry) -> DataEntry:
    """GluonTS's recipes start undated series in 1750 (M3, M4) or in 1970 (the Monash archive)."""
    start = entry["start"]
    # Real monthly or yearly series begin in January 1970 too, and lose little by being undated.
    if start.year <= 1750 or start == pd.Period("1970-01-01", start.freq):
        return {**entry, "info": {**entry.get("info", {}), "dated": False}}
    return entry
