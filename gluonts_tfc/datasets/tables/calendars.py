"""GluonTS's periods -> the dates of the user's table, and calendars that pandas has no periods for.

An entry's `info[DATE_OFFSET]`, which GluonTS hands on to forecasts, is the style of its dates:

    {"seconds": s}                      so far into each period
    {"months": m, "day": d}             that day of the period's month m; 31 is the last day
    {"label": "2008-09"}                named like this fiscal year or period
    {"steps": 1}                        whole numbers: the period's ordinal counts them
    {"days_of_month": "1,15"}           each period is the next of these days
    {"days_of_year": "1,17,33"}         likewise
    {"weeks": "445445", "date": d, "ordinal": o}    lengths, from the period o that is dated d

In the last five the periods are stand-ins, with the right number to a year.
"""

import re
from typing import Any

import numpy as np
import pandas as pd

from gluonts_tfc.core import frequency
from gluonts_tfc.core.clock import business_days_allowed
from gluonts_tfc.datasets.tables.dates import FISCAL

DATE_OFFSET, OPEN = "date_offset", "open"
STAND_INS = {"label", "steps", "days_of_month", "days_of_year", "weeks"}
_BY_WEEKS_IN_THREE_PERIODS = {12: "4W", 13: "M", 39: "Q"}


def find_calendar(dates: pd.DatetimeIndex) -> tuple[str, np.ndarray, dict[str, Any]] | None:
    """A stand-in frequency, ordinals and style for sorted, distinct dates of uneven spacing."""
    if len(dates) < 5 or not dates.is_normalized:
        return None
    steps = np.diff(dates).astype("timedelta64[D]").astype(int)
    usual = int(np.bincount(steps).argmax())
    if usual < 5 or not (steps % usual).any():
        return None
    if usual > 20:
        return _in_weeks(dates, steps)

    years = dates.year.to_numpy() - 1970
    days = np.where(dates.is_month_end & (dates.day.max() > 28), dates.day.max(), dates.day)
    in_month, places, counts = np.unique(days, return_inverse=True, return_counts=True)
    in_year = np.arange(1, dates.dayofyear.max() + 1, usual)
    if len(in_month) == round(30.4 / steps.mean()) > 1 and counts.min() > 1:
        slots = (12 * years + dates.month.to_numpy() - 1) * len(in_month) + places
        per_year, style = 12 * len(in_month), {"days_of_month": ",".join(map(str, in_month))}
    elif np.isin(dates.dayofyear, in_year).all() and in_year[-1] + 2 * usual > 366:
        slots = years * len(in_year) + dates.dayofyear.to_numpy() // usual
        per_year, style = len(in_year), {"days_of_year": ",".join(map(str, in_year))}
    else:
        return None
    # The models take the length of the year from the frequency.
    length, unit = round(365.25 / per_year), "D"
    if round(365.25 / length) != per_year:
        length, unit = round(365.25 * 24 / per_year), "h"
    return f"{length}{unit}", slots.astype(np.int64) * length, style


def _in_weeks(
    dates: pd.DatetimeIndex, steps: np.ndarray
) -> tuple[str, np.ndarray, dict[str, Any]] | None:
    """A retail calendar such as 4-4-5, which gains a week every five or six years."""
    weeks = steps // 7
    cycle = _cycle(weeks)
    extra = weeks - np.resize(cycle, len(weeks))
    freq = _BY_WEEKS_IN_THREE_PERIODS.get(cycle.sum())
    if (steps % 7).any() or not freq or extra.sum() > 1 + weeks.sum() // 260 or extra.max() > 1:
        return None
    first = frequency.period(dates[0], freq)
    style = {"weeks": ",".join(map(str, weeks)), "date": f"{dates[0]:%F}", "ordinal": first.ordinal}
    return freq, first.ordinal + first.freq.n * np.arange(len(dates)), style


def _cycle(weeks: np.ndarray) -> np.ndarray:
    return np.array([weeks[place::3].min() for place in range(3)])


def date_styles(
    lasts: pd.DatetimeIndex, dates: pd.DatetimeIndex, freq: str
) -> list[dict[str, Any]]:
    """How far into its period each series is dated, judged by its last date and by all dates."""
    starts = lasts.to_period(freq).to_timestamp()
    if frequency.step(freq)[1] != "months":
        return [{"seconds": int(seconds)} for seconds in (lasts - starts).total_seconds()]
    # The last working day of a month counts as its end too.
    at_end = dates.is_month_end.all() or (dates.day.min() >= 26 and dates.day.max() == 31)
    day = 31 if at_end else int(np.bincount(dates.day).argmax())
    return [{"months": int(months), "day": day} for months in (lasts.month - starts.month) % 12]


def dates_of(start: pd.Period, length: int, info: dict | None) -> pd.Index:
    """The dates of `length` periods in the style of their table, or its whole-number steps."""
    style = (info.get(DATE_OFFSET) if isinstance(info, dict) else None) or {}
    slots = start.ordinal // start.freq.n + np.arange(length)
    if "steps" in style:
        return pd.Index(slots)
    if "weeks" in style:
        weeks = _numbers(style["weeks"])
        slots += (start.ordinal - style["ordinal"]) // start.freq.n - slots[:1]
        lengths = np.resize(_cycle(weeks), max(len(weeks), slots.max(initial=0)))
        lengths[: len(weeks)] = weeks
        return pd.Timestamp(style["date"]) + pd.to_timedelta(
            7 * np.r_[0, lengths.cumsum()][slots], "D"
        )
    for key, unit in (("days_of_month", "M"), ("days_of_year", "Y")):
        if key in style:
            days = _numbers(style[key])
            firsts = pd.DatetimeIndex((slots // len(days)).astype(f"M8[{unit}]").astype("M8[ns]"))
            return _on_day(firsts, days[slots % len(days)], within_month=unit == "M")

    with business_days_allowed():
        periods = pd.period_range(start, periods=length)
        if periods[-1].year >= pd.Timestamp.max.year:
            raise ValueError(
                f"The forecast runs to {periods[-1]}, and pandas has no dates from "
                f"{pd.Timestamp.max.year} on. Use a shorter horizon."
            )
        dates = periods.to_timestamp()
    if "months" not in style:
        return dates + pd.Timedelta(seconds=style.get("seconds", 0))
    return _on_day(dates + pd.DateOffset(months=style["months"]), style["day"])


def is_open(start: pd.Period, length: int, pattern: str) -> np.ndarray:
    """Which periods fall on the weekdays and times of day that their table has.

    `pattern` is `info[OPEN]`: a 1 or a 0 for each step of a day, week or year, from period 0 on.
    """
    cycle = np.frombuffer(pattern.encode(), "S1") == b"1"
    return cycle[(start.ordinal // start.freq.n + np.arange(length)) % len(cycle)]


def labels_of(start: pd.Period, length: int, info: dict | None) -> pd.Index:
    """As `dates_of`, but fiscal years and their parts are named as the table names them."""
    dates = dates_of(start, length, info)
    name = FISCAL.fullmatch(((info or {}).get(DATE_OFFSET) or {}).get("label", ""))
    if not name:
        return dates
    before, prefix, year, dash, following, after = name.groups("")
    months = {"q": 3, "h": 6}.get((before + after).strip(" -").lower()[:1], 1)

    def label(date: pd.Timestamp) -> str:
        number = f"{(date.month - 1) // months + 1:0{1 + (months == 1)}}"
        first, second = (re.sub(r"\d+", number, part) for part in (before, after))
        years = str(date.year)[4 - len(year) :] + dash + str(date.year + 1)[4 - len(following) :]
        return first + prefix + years + second

    return pd.Index(map(label, dates))


def _numbers(text: str) -> np.ndarray:
    return np.array(text.split(","), int)


def _on_day(firsts: pd.DatetimeIndex, day: Any, within_month: bool = True) -> pd.DatetimeIndex:
    day = np.minimum(day, firsts.days_in_month) if within_month else day
    return firsts + pd.to_timedelta(day - 1, "D")
