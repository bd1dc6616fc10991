"""Events of the calendar, and how many days of each fall into a series' periods.

Days count from 1970-01-01. An event is an array of days, under a name that saved models keep.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd
from dateutil.easter import easter

from gluonts_tfc.core import clock

DAY = 86_400
HOLIDAY, BRIDGE, EASTER = "any holiday", "bridge day", "Easter Sunday"
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
AROUND = {"day before {}": (-1,), "day after {}": (1,), "week before {}": range(-7, -1)}
_FIRST_YEAR, _LAST_YEAR = 1700, 2250  # within pandas' dates
_EASTER_DAYS = (-48, -47, -46, -3, -2, -1, 0, 1, 39, 40, 49, 50, 60)  # carnival to Corpus Christi
_MAX_HOLIDAYS_A_YEAR = 20  # a name that comes more often is a weekly day of rest

Events = dict[str, np.ndarray]


def check_country(country: str) -> None:
    try:
        _holidays(country, [2000])
    except NotImplementedError as error:
        raise ValueError(
            f"holidays={country!r}: {error}. Pass an ISO code such as 'DE', or 'AU-VIC' for a "
            "region."
        ) from None


def _holidays(country: str, years: Sequence[int]) -> Any:
    import holidays  # only those who name a country pay for the import

    code, _, region = country.upper().partition("-")
    return holidays.country_holidays(code, region or None, years, language="en_US")


def _days(dates: object) -> np.ndarray:
    return np.sort(np.array(dates, "datetime64[D]").astype(np.int64))


def weekday(days: np.ndarray) -> np.ndarray:
    """Monday is 0."""
    return (days + 3) % 7


@lru_cache(maxsize=16)
def named_holidays(country: str | None, years: range) -> Events:
    """A country's public holidays, and `EASTER` where it keeps a day around that."""
    if country is None:
        return {}
    calendar, dates = _holidays(country, years), defaultdict(list)
    for date in calendar:
        for name in calendar.get_list(date):
            dates[name].append(date)
    if dates.keys() & {"Good Friday", "Easter Monday"}:
        dates[EASTER] = [easter(year) for year in years]
    most = _MAX_HOLIDAYS_A_YEAR * len(years)
    return {name: _days(each) for name, each in sorted(dates.items()) if len(each) <= most}


@lru_cache(maxsize=16)
def recurring_dates(years: range) -> Events:
    """Dates that need no country: fixed ones, days of the month, nth weekdays, and Easter's."""
    dates = pd.date_range(f"{years[0]}-01-01", f"{years[-1]}-12-31")
    days, day, month = _days(dates), dates.day.to_numpy(), dates.month.to_numpy() - 1
    left, weekdays = dates.days_in_month.to_numpy() - day, weekday(days)
    working_left = np.busday_count(
        dates.values.astype("M8[D]") + 1, (days + left + 1).astype("M8[D]")
    )
    working_past = np.busday_count((days - day + 1).astype("M8[D]"), dates.values.astype("M8[D]"))
    masks = {
        "last day of the month": left == 0,
        "last day but one of the month": left == 1,
        "last day of the quarter": (left == 0) & (month % 3 == 2),
        "last working day of the month": (working_left == 0) & (weekdays < 5),
        "first working day of the month": (working_past == 0) & (weekdays < 5),
        "last 5 days of the month": left < 5,
        **{
            f"days {a} to {b} of the month": (a <= day) & (day <= b)
            for a, b in [(1, 3), (1, 10), (14, 17)]
        },
        **{f"day {each} of the month": day == each for each in range(1, 32)},
        "27 to 30 Dec": (month == 11) & (day >= 27) & (day <= 30),
    }
    events = {name: days[mask] for name, mask in masks.items()}
    for index, rows in pd.Series(days).groupby(month * 31 + day - 1):
        events[f"{index % 31 + 1} {MONTHS[index // 31]}"] = rows.to_numpy()
    for nth, rows in (*((f"{n + 1}.", (day - 1) // 7 == n) for n in range(4)), ("last", left < 7)):
        for index, found in pd.Series(days[rows]).groupby((month * 7 + weekdays)[rows]):
            events[f"{nth} {WEEKDAYS[index % 7]} of {MONTHS[index // 7]}"] = found.to_numpy()
    sundays = _days([easter(year) for year in years])
    return events | {f"Easter{each:+}": sundays + each for each in _EASTER_DAYS}


@lru_cache(maxsize=16)
def _all_events(country: str | None, years: range) -> Events:
    named = named_holidays(country, years)
    official = [days for name, days in named.items() if name != EASTER]
    named = named | {HOLIDAY: np.unique(np.concatenate([np.zeros(0, int), *official]))}
    events, holidays = {**recurring_dates(years), **named}, named[HOLIDAY]
    for name, days in named.items():
        for pattern, offsets in AROUND.items():
            events[pattern.format(name)] = np.setdiff1d(days[:, None] + offsets, holidays)
    bridges = holidays[weekday(holidays) == 1] - 1, holidays[weekday(holidays) == 3] + 1
    events[BRIDGE] = np.setdiff1d(np.concatenate(bridges), holidays)
    every = np.arange(*_days([f"{years[0]}-01-01", f"{years[-1] + 1}-01-01"]))
    return events | {name: every[weekday(every) == day] for day, name in enumerate(WEEKDAYS)}


@dataclass(frozen=True)
class Periods:
    """`count` periods, from `first` steps after `start` on."""

    start: pd.Period
    first: int
    count: int

    @cached_property
    def times(self) -> np.ndarray:
        """(count + 1,) their edges, as `clock` counts."""
        return clock.times(self.start, np.arange(self.first, self.first + self.count + 1))

    @cached_property
    def days(self) -> tuple[np.ndarray, np.ndarray]:
        """Each period's first day, and the day after its last."""
        firsts = self.times // DAY
        if isinstance(self.start.freq, pd.offsets.BusinessDay) and self.start.freq.n == 1:
            return firsts[:-1], firsts[:-1] + 1
        return firsts[:-1], np.maximum(firsts[1:], firsts[:-1] + 1)

    @cached_property
    def years(self) -> range:
        """Whole decades around them, so that series share their tables of events."""
        first, last = self.times[[0, -1]].astype("M8[s]").astype("M8[Y]").astype(int) + 1970
        first, last = np.clip([first - 1, last + 1], _FIRST_YEAR, _LAST_YEAR) // 10 * 10
        return range(first, last + 10)

    @cached_property
    def week_slots(self) -> np.ndarray:
        """(count,) 7 times the rank of each period's time of day, plus its weekday."""
        days, seconds = np.divmod(self.times[:-1], DAY)
        return np.unique(seconds, return_inverse=True)[1] * 7 + weekday(days)

    def events(self, country: str | None, names: Sequence[str]) -> np.ndarray:
        """(names, count) float32: each event's days in each period; 1 or 0 in finer periods."""
        return _count_events(self, country, tuple(names))


shared_periods = lru_cache(maxsize=64)(Periods)  # series on the same dates work them out once


@lru_cache(maxsize=64)
def _count_events(periods: Periods, country: str | None, names: tuple[str, ...]) -> np.ndarray:
    events, (firsts, ends) = _all_events(country, periods.years), periods.days
    counts = np.zeros((len(names), periods.count), np.float32)
    for row, days in zip(counts, (events.get(name, firsts[:0]) for name in names), strict=True):
        row[:] = days.searchsorted(ends) - days.searchsorted(firsts)
    counts.flags.writeable = False
    return counts
