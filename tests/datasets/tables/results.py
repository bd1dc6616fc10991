"""What a loaded table holds, in plain values."""

import numpy as np
from gluonts.model.forecast import QuantileForecast

from gluonts_tfc.core.clock import business_days_allowed
from gluonts_tfc.datasets import forecast_frame


def contents(data):
    return {
        entry["item_id"]: (
            str(entry["start"]),
            [None if np.isnan(value) else value for value in entry["target"]],
        )
        for entry in data.train
    }


def next_dates(data, steps=2):
    """The dates that a forecast of the first series gets."""
    entry = data.train[0]
    with business_days_allowed():
        start = entry["start"] + len(entry["target"])
    forecast = QuantileForecast(np.ones((2, steps)), start, ["mean", "0.5"], info=entry["info"])
    return list(forecast_frame([forecast], [0.5])["date"])


def csv(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)])
