"""From dates to GluonTS's periods and back: the frequency, and where in a period its date lies."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd

# The key in an entry's `info`, which GluonTS hands on to forecasts. A period does not say whether
# the user wrote the first or the last of the month; these arguments of `pd.DateOffset` do.
DATE_OFFSET = "date_offset"
_DAY = 86_400
_WEEKDAYS = ("MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN")


@contextmanager
def business_days_allowed() -> Iterator[None]:
    """pandas deprecates business-day periods, but GluonTS has no other way to state them."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r".*(BDay|PeriodDtype\[B\])", FutureWarning)
        yield


def infer_freq(dates: pd.DatetimeIndex, series: np.ndarray) -> str | None:
    """The frequency of dates sorted within each series; None if no series has two."""
    seconds = np.diff(dates.as_unit("s").asi8)
    is_step = (np.diff(series) == 0) & (seconds > 0)
    if not is_step.any():
        return None
    seconds = seconds[is_step]
    on_one_day = dates.day.nunique() == 1 or dates.is_month_end.all()
    if np.median(seconds) >= 26 * _DAY and (on_one_day or (seconds % (7 * _DAY)).any()):
        months = int(np.gcd.reduce(np.diff(dates.year * 12 + dates.month)[is_step])) or 1
        return f"{months // 12}Y" if months % 12 == 0 else "Q" if months == 3 else f"{months}M"

    # The shortest step that is common: longer ones span gaps, and rare ones are mistakes.
    steps, counts = np.unique(seconds, return_counts=True)
    step = int(steps[counts >= counts.max() / 4][0])
    if step % (7 * _DAY) == 0:
        return f"{step // (7 * _DAY)}W-{_WEEKDAYS[np.bincount(dates.weekday).argmax()]}"
    if step == _DAY and dates.weekday.max() < 5 and (np.diff(dates.weekday)[is_step] < 0).any():
        return "B"
    units = {"D": _DAY, "h": 3_600, "min": 60, "s": 1}
    return next(f"{step // size}{unit}" for unit, size in units.items() if step % size == 0)


def date_offsets(
    last_dates: pd.DatetimeIndex, dates: pd.DatetimeIndex, freq: str, in_months: bool
) -> list[dict[str, int]]:
    """How far into its period each series is dated, judged by its last date."""
    starts = last_dates.to_period(freq).to_timestamp()
    if not in_months:
        return [{"seconds": int(seconds)} for seconds in (last_dates - starts).total_seconds()]
    # The last working day of a month counts as its end too. pandas clips day 31 to the end.
    at_end = dates.is_month_end.all() or (dates.day.min() >= 26 and dates.day.max() == 31)
    day = 31 if at_end else int(np.bincount(dates.day).argmax())
    return [
        {"months": int(months), "day": day} for months in (last_dates.month - starts.month) % 12
    ]


def dates_of(start: pd.Period, length: int, info: dict | None) -> pd.DatetimeIndex:
    """The dates of `length` periods, in the style of the table that they continue."""
    offset = info.get(DATE_OFFSET) if isinstance(info, dict) else None
    with business_days_allowed():
        periods = pd.period_range(start, periods=length)
        if periods[-1].year >= pd.Timestamp.max.year:
            raise ValueError(
                f"The forecast runs to {periods[-1]}, and pandas has no dates from "
                f"{pd.Timestamp.max.year} on. Use a shorter horizon."
            )
        dates = periods.to_timestamp()
    if offset and "day" in offset:
        dates += pd.DateOffset(months=offset["months"])
        return dates + pd.to_timedelta(np.minimum(offset["day"], dates.days_in_month) - 1, "D")
    return dates + pd.Timedelta(seconds=offset["seconds"]) if offset else dates
