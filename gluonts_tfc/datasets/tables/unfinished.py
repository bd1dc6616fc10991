"""A last period that is not over, and would pass for a sudden fall."""

from dataclasses import replace

import numpy as np
import pandas as pd

from gluonts_tfc.core import frequency
from gluonts_tfc.core.clock import DAY
from gluonts_tfc.datasets.tables.cells import warn
from gluonts_tfc.datasets.tables.points import Points


def without_period_to_date(points: Points) -> Points:
    """Leave out a last date that falls short of the ends of weeks or months before it."""
    dates = points.select(~np.isnan(points.values)).distinct_dates()
    if len(dates) < 4 or dates[-2] - dates[-3] < pd.Timedelta(days=7):
        return points
    ends, last = dates[:-1], dates[-1]
    shortest = (ends[1:] - ends[:-1]).min().days
    if shortest >= 26 and (ends.days_in_month - ends.day).max() <= 3:
        # The last working day of a month may be some days before its end.
        due = ends[-1] + pd.offsets.MonthEnd(0) + pd.offsets.MonthEnd(round(shortest / 30.44))
        due = pd.offsets.BDay().rollback(due) - pd.Timedelta(days=3 * (not ends.is_month_end.all()))
    elif shortest >= 7 and ends.weekday.nunique() == 1:
        due = ends[-1] + pd.Timedelta(days=shortest - 1)
    else:
        return points
    if last.normalize() >= due.normalize():
        return points
    _note(points, int(last.timestamp()))
    return points.select(points.dates != last)


def without_unfinished(points: Points, ordinals: np.ndarray, freq: str) -> tuple[Points, int]:
    """Blank the transactions of a last period that is not over, and give the last that is."""
    filled = ~np.isnan(points.values)
    last = ordinals[filled].max(initial=ordinals.min())
    if not filled.any() or _is_over(points.select(filled), ordinals[filled], freq):
        return points, last
    unfinished = filled & (ordinals == last)
    if (unfinished == filled).all():
        raise ValueError(f"{points.name} covers no whole period of {freq}. Pass a finer freq.")
    _note(points, points.seconds[unfinished].max())
    values = np.where(unfinished, np.nan, points.values)
    return replace(points, values=values), last - frequency.multiple(freq)


def _is_over(points: Points, ordinals: np.ndarray, freq: str) -> bool:
    """Whether the table covers its last period to the end."""
    latest = pd.Series(points.seconds).groupby(ordinals).max()
    size = frequency.multiple(freq)
    ends = pd.PeriodIndex.from_ordinals(latest.index + size, freq=freq).to_timestamp().as_unit("s")
    dates = points.distinct_dates()
    if not dates.is_normalized and frequency.is_finer(freq, 2 * DAY):
        # No order comes at the stroke of midnight, so the earlier periods show what is usual.
        left = ends.asi8 - latest.to_numpy()
        return len(left) == 1 or left[-1] <= np.quantile(left[:-1], 0.9, method="higher")
    days = dates.normalize().unique()
    # The last day is covered unless its rows stop earlier than those of every other day.
    times = (dates - dates.normalize()).to_series(dates.normalize()).groupby(level=0).max()
    covered = days[-1] + pd.Timedelta(days=int(not times.iloc[-1] < times[:-1].min()))
    if len(days) > 2 and (days.day == 1).all():  # rows of months or quarters
        covered = days[-1] + pd.DateOffset(
            months=round(np.diff(days).min() / np.timedelta64(730, "h"))
        )
    missing = pd.date_range(covered, ends[-1], inclusive="left") if covered < ends[-1] else days[:0]
    # A shop that is shut on Sundays has finished its week on Saturday.
    weekdays = days.weekday.unique() if len(days) >= 12 else range(7)
    return not missing.weekday.isin(weekdays).any()


def _note(points: Points, last: int) -> None:
    warn(points.name, f"the last period is left out, as it is unfinished on {points.show(last)}.")
