"""From dates to GluonTS's periods: the frequency, and the period of each point."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gluonts_tfc.core import frequency
from gluonts_tfc.core.clock import business_days_allowed  # noqa: F401
from gluonts_tfc.datasets.tables.calendars import date_styles, dates_of, find_calendar  # noqa: F401
from gluonts_tfc.datasets.tables.cells import warn
from gluonts_tfc.datasets.tables.clocks import DAY, HOUR, on_local_clock
from gluonts_tfc.datasets.tables.options import TableOptions
from gluonts_tfc.datasets.tables.points import Points

_WEEK = 7 * DAY
_WEEKDAYS = ("MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN")


@dataclass(frozen=True)
class Timeline:
    points: Points
    freq: str
    ordinals: np.ndarray  # (points,) of their periods. Those of "15min" count single minutes.
    styles: list[dict[str, Any]]  # one for each series; see `calendars`
    strays: np.ndarray | None = None  # points that an inferred frequency does not explain
    end: int | None = None  # the ordinal of the last whole period of transactions


def find_timeline(points: Points, options: TableOptions) -> Timeline:
    stated = options.freq or points.layouts[0].table.freq
    is_semimonthly = stated in ("SM", "SME", "SMS")  # pandas' names, which have no periods
    freq = None if is_semimonthly or not stated else frequency.period_freq(stated)
    if "steps" in points.style:
        if options.aggregate or not freq:
            raise ValueError(f"{points.name} counts steps, so it takes freq and no aggregate.")
        ordinals = points.seconds * frequency.period("2000", freq).freq.n
        return Timeline(points, freq, ordinals, [points.style] * len(points.ids))
    points = on_local_clock(points)
    if options.aggregate:
        return _gather(points, frequency.period_freq(options.freq or ""))

    dates = _distinct_dates(points)
    calendar = find_calendar(dates)
    if calendar and (not freq or frequency.step(freq) == frequency.step(calendar[0])):
        freq, ordinals, style = calendar
        ordinals = ordinals[np.searchsorted(dates.asi8, points.seconds)]
        return Timeline(points, freq, ordinals, [style] * len(points.ids))

    if not freq or not is_finer(freq, _WEEK):
        points = _without_date_to_date(points)
    is_inferred = not freq
    freq = frequency.period_freq(freq or _infer_freq(points))
    size, unit = frequency.step(freq)
    if unit == "seconds" and (not is_inferred or size % _WEEK == 0):
        points = _snap(points, size)
    lasts = np.searchsorted(points.series, np.arange(len(points.ids), dtype=np.int32), "right") - 1
    styles = date_styles(points.dates[lasts], _distinct_dates(points), freq)
    ordinals = points.dates.to_period(freq).asi8
    strays = _strays(points, freq, ordinals) if is_inferred else None
    return Timeline(points, freq, ordinals, [style | points.style for style in styles], strays)


def _distinct_dates(points: Points) -> pd.DatetimeIndex:
    seconds = np.sort(points.seconds)
    return pd.DatetimeIndex(seconds[np.r_[True, seconds[1:] > seconds[:-1]]].view("datetime64[s]"))


def is_finer(freq: str, seconds: int) -> bool:
    size, unit = frequency.step(freq)
    return unit != "months" and size * (DAY if unit == "business days" else 1) < seconds


def _infer_freq(points: Points) -> str:
    is_step = points.continues & (points.seconds[1:] > points.seconds[:-1])
    if not is_step.any():
        raise ValueError(
            f"{points.name}: no series has two dates to tell the frequency by. Pass freq (--freq), "
            "or name the right id_column (--id-column)."
        )
    steps, counts = np.unique(np.diff(points.seconds)[is_step], return_counts=True)
    # The shortest step that is common: longer ones span gaps, and rare ones are mistakes.
    step = int(steps[counts >= counts.max() / 4][0])
    dates = _distinct_dates(points)
    on_one_day = dates.day.nunique() == 1 or dates.is_month_end.all()
    in_weeks = not (steps % (step if step % _WEEK == 0 and step > 26 * DAY else _WEEK)).any()
    if 2 * counts[steps >= 26 * DAY].sum() >= counts.sum() and (on_one_day or not in_weeks):
        months = np.diff(points.seconds.view("datetime64[s]").astype("datetime64[M]").astype(int))
        count = int(np.gcd.reduce(months[is_step])) or 1
        return f"{count // 12}Y" if count % 12 == 0 else "Q" if count == 3 else f"{count}M"
    if step % _WEEK == 0:
        return f"{step // _WEEK}W-{_WEEKDAYS[np.bincount(dates.weekday).argmax()]}"
    if step == DAY and dates.weekday.max() < 5 and (np.diff(dates.weekday) < 0).any():
        return "B"
    units = {"D": DAY, "h": HOUR, "min": 60, "s": 1}
    return next(f"{step // size}{unit}" for unit, size in units.items() if step % size == 0)


def _strays(points: Points, freq: str, ordinals: np.ndarray) -> np.ndarray:
    """Points whose distance from the one before is not that of their periods."""
    size, unit = frequency.step(freq)
    elapsed = np.diff(points.seconds)
    if unit == "months":
        expected = np.diff(ordinals) * (size // frequency.period("2000", freq).freq.n)
        is_stray = abs(elapsed / DAY - 30.44 * expected) > 12
    elif unit == "seconds" and size != DAY:
        is_stray = elapsed % size > 0
    else:
        is_stray = np.zeros(len(elapsed), bool)
    return np.flatnonzero(is_stray & points.continues) + 1


def _snap(points: Points, size: int) -> Points:
    """Move dates that are a little early or late, as a logger's or a holiday's are, into step."""
    if not (np.diff(points.seconds) % size)[points.continues].any():
        return points
    turns = np.exp(2j * np.pi * (points.seconds % size) / size)
    phase = np.angle(turns.mean()) * size / (2 * np.pi)
    errors = (points.seconds - phase + size / 2) % size - size / 2
    is_near = abs(errors) <= size / 4
    if is_near.mean() < 0.9:
        return points
    # The roundest time that the scatter allows: the full hour, not two seconds before it.
    scatter = min(abs(errors[is_near]).max(), size / 8)
    units = [unit for unit in (size, DAY, HOUR, 300, 60) if unit <= size]
    rounded = [unit * round(phase / unit) for unit in units]
    phase = next((each for each in rounded if abs(each - phase) <= scatter), round(phase))
    snapped = phase + size * np.round((points.seconds - phase) / size).astype(np.int64)
    return replace(points, seconds=np.where(is_near, snapped, points.seconds))


def _without_date_to_date(points: Points) -> Points:
    """Leave out a last date that falls short of the ends of weeks or months before it."""
    dates = _distinct_dates(points.select(~np.isnan(points.values)))
    if len(dates) < 4 or dates[-2] - dates[-3] < pd.Timedelta(days=7):
        return points
    ends, last = dates[:-1], dates[-1]
    shortest = (ends[1:] - ends[:-1]).min().days
    if shortest >= 26 and (ends.days_in_month - ends.day).max() <= 3:
        due = ends[-1] + pd.offsets.MonthEnd(0) + pd.offsets.MonthEnd(round(shortest / 30.44))
        due = (
            pd.offsets.BDay().rollback(due)
            if ends.is_month_end.all()
            else due - pd.Timedelta(days=4)
        )
    elif shortest >= 7 and ends.weekday.nunique() == 1:
        due = ends[-1] + pd.Timedelta(days=shortest - 1)
    else:
        return points
    if last.normalize() >= due.normalize():
        return points
    _note_unfinished(points, int(last.timestamp()))
    return points.select(points.dates != last)


def _gather(points: Points, freq: str) -> Timeline:
    """Put transactions into their periods, less a last one that is not over."""
    periods = points.dates.to_period(freq)
    size = periods.freq.n
    # Several days or weeks count from the table's first; hours and months from the calendar's.
    origin = periods.asi8.min() if freq.lstrip("0123456789")[0] in "DBW" else 0
    ordinals = periods.asi8 - (periods.asi8 - origin) % size
    filled = ~np.isnan(points.values)
    last = ordinals[filled].max(initial=ordinals.min())
    if filled.any() and not _is_over(points.select(filled), ordinals[filled], freq):
        unfinished = filled & (ordinals == last)
        if (unfinished == filled).all():
            raise ValueError(f"{points.name} covers no whole period of {freq}. Pass a finer freq.")
        _note_unfinished(points, points.seconds[unfinished].max())
        points = replace(points, values=np.where(unfinished, np.nan, points.values))
        last -= size
    return Timeline(points, freq, ordinals, [points.style] * len(points.ids), end=last)


def _is_over(points: Points, ordinals: np.ndarray, freq: str) -> bool:
    """Whether the table covers its last period to the end."""
    latest = pd.Series(points.seconds).groupby(ordinals).max()
    size = frequency.period("2000", freq).freq.n
    ends = pd.PeriodIndex.from_ordinals(latest.index + size, freq=freq).to_timestamp().as_unit("s")
    dates = _distinct_dates(points)
    if not dates.is_normalized and is_finer(freq, 2 * DAY):
        # No order comes at the stroke of midnight, so the earlier periods show what is usual.
        left = ends.asi8 - latest.to_numpy()
        return len(left) == 1 or left[-1] <= np.quantile(left[:-1], 0.9, method="higher")
    days = dates.normalize().unique()
    covered = days[-1] + pd.Timedelta(days=1)
    if len(days) > 2 and (days.day == 1).all():  # rows of months or quarters
        covered = days[-1] + pd.DateOffset(
            months=round(np.diff(days).min() / np.timedelta64(730, "h"))
        )
    missing = pd.date_range(covered, ends[-1], inclusive="left") if covered < ends[-1] else days[:0]
    # A shop that is shut on Sundays has finished its week on Saturday.
    weekdays = days.weekday.unique() if len(days) >= 12 else range(7)
    return not missing.weekday.isin(weekdays).any()


def _note_unfinished(points: Points, last: int) -> None:
    warn(points.name, f"the last period is left out, as it is unfinished on {points.show(last)}.")
