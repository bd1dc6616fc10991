"""Periods of any frequency on one axis: seconds since 1970 on the local clock."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd

from gluonts_tfc.core import frequency

HOUR, DAY, WEEK = 3_600, 86_400, 604_800


@contextmanager
def business_days_allowed() -> Iterator[None]:
    """pandas deprecates business-day periods, but GluonTS has no other way to state them."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r".*(BDay|PeriodDtype\[B\])", FutureWarning)
        yield


def times(start: pd.Period, steps: np.ndarray) -> np.ndarray:
    """When the periods `start + steps` begin."""
    with business_days_allowed():
        periods = pd.PeriodIndex.from_ordinals(
            start.ordinal + steps * start.freq.n, freq=start.freq
        )
        return periods.asfreq("s", "start").asi8


def time(start: pd.Period, steps: int) -> int:
    return frequency.shift(start, int(steps)).asfreq("s", "start").ordinal


def steps_until(start: pd.Period, moment: int) -> int:
    """How many periods from `start` on are over at `moment`."""
    with business_days_allowed():
        current = pd.Period(ordinal=moment, freq="s").asfreq(start.freq)
    return max((current.ordinal - start.ordinal) // start.freq.n, 0)


def as_text(moment: int) -> str:
    return str(np.datetime64(moment, "s")).removesuffix("T00:00:00")
