"""From dates to GluonTS's periods: the frequency, and the period of each point."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gluonts_tfc.core import frequency
from gluonts_tfc.core.clock import DAY, HOUR, WEEK
from gluonts_tfc.datasets.tables.calendars import date_styles, find_calendar
from gluonts_tfc.datasets.tables.clocks import on_local_clock
from gluonts_tfc.datasets.tables.options import TableOptions
from gluonts_tfc.datasets.tables.points import Points
from gluonts_tfc.datasets.tables.unfinished import without_period_to_date, without_unfinished

AGGREGATE = "if the rows are transactions, pass aggregate and freq (--aggregate sum --freq D)"
_WEEKDAYS = ("MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN")


@dataclass(frozen=True)
class Timeline:
    points: Points
    freq: str
    ordinals: np.ndarray  # (points,) of their periods. Those of "15min" count single minutes.
    styles: list[dict[str, Any]]  # one for each series; see `calendars`
    end: int | None = None  # the ordinal of the last whole period of transactions


def find_timeline(points: Points, options: TableOptions) -> Timeline:
    stated = options.freq or points.layouts[0].table.freq
    is_semimonthly = stated in ("SM", "SME", "SMS")  # pandas' names, which have no periods
    freq = None if is_semimonthly or not stated else frequency.period_freq(stated)
    if "steps" in points.style:
        if options.aggregate or not freq:
            raise ValueError(f"{points.name} counts steps, so it takes freq and no aggregate.")
        ordinals = points.seconds * frequency.multiple(freq)
        return Timeline(points, freq, ordinals, [points.style] * len(points.ids))
    points = on_local_clock(points)
    if options.aggregate:
        freq = frequency.period_freq(options.freq or "")
        ordinals = points.dates.to_period(freq).asi8
        # Several days or weeks count from the table's first; hours and months from the calendar's.
        origin = ordinals.min() if freq.lstrip("0123456789")[0] in "DBW" else 0
        ordinals = ordinals - (ordinals - origin) % frequency.multiple(freq)
        points, end = without_unfinished(points, ordinals, freq)
        return Timeline(points, freq, ordinals, [points.style] * len(points.ids), end)

    if is_semimonthly and not find_calendar(points.distinct_dates()):
        points = _snap_to_half_months(points, "SMS" if stated == "SMS" else "SME")
    dates = points.distinct_dates()
    calendar = find_calendar(dates)
    if calendar and (not freq or frequency.step(freq) == frequency.step(calendar[0])):
        freq, ordinals, style = calendar
        ordinals = ordinals[np.searchsorted(dates.asi8, points.seconds)]
        return Timeline(points, freq, ordinals, [style] * len(points.ids))

    if not freq or not frequency.is_finer(freq, WEEK):
        points = without_period_to_date(points)
    is_inferred = not freq
    freq = frequency.period_freq(freq or _infer_freq(points))
    size, unit = frequency.step(freq)
    if unit == "seconds" and (not is_inferred or size % WEEK == 0):
        points = _snap(points, size)
    lasts = np.searchsorted(points.series, np.arange(len(points.ids), dtype=np.int32), "right") - 1
    styles = date_styles(points.dates[lasts], points.distinct_dates(), freq)
    ordinals = points.dates.to_period(freq).asi8
    _check_steps(points, freq, ordinals, is_inferred)
    return Timeline(points, freq, ordinals, [style | points.style for style in styles])


def _infer_freq(points: Points) -> str:
    is_step = points.continues & (points.seconds[1:] > points.seconds[:-1])
    if not is_step.any():
        raise ValueError(
            f"{points.name}: no series has two dates to tell the frequency by. Pass freq (--freq), "
            "or name the right id_column (--id-column)."
        )
    tally = pd.Series(np.diff(points.seconds)[is_step]).value_counts().sort_index()
    steps, counts = tally.index.to_numpy(), tally.to_numpy()
    # The shortest step that is common: longer ones span gaps, and rare ones are mistakes.
    step = int(steps[counts >= counts.max() / 4][0])
    dates = points.distinct_dates()
    on_one_day = dates.day.nunique() == 1 or dates.is_month_end.all()
    in_weeks = not (steps % (step if step % WEEK == 0 and step > 26 * DAY else WEEK)).any()
    if 2 * counts[steps >= 26 * DAY].sum() >= counts.sum() and (on_one_day or not in_weeks):
        months = np.diff(points.seconds.view("datetime64[s]").astype("datetime64[M]").astype(int))
        count = int(np.gcd.reduce(months[is_step])) or 1
        return f"{count // 12}Y" if count % 12 == 0 else "Q" if count == 3 else f"{count}M"
    if step % WEEK == 0:
        return f"{step // WEEK}W-{_WEEKDAYS[np.bincount(dates.weekday).argmax()]}"
    if step == DAY and dates.weekday.max() < 5 and (np.diff(dates.weekday) < 0).any():
        return "B"
    units = {"D": DAY, "h": HOUR, "min": 60, "s": 1}
    return next(f"{step // size}{unit}" for unit, size in units.items() if step % size == 0)


def _check_steps(points: Points, freq: str, ordinals: np.ndarray, is_inferred: bool) -> None:
    """Refuse a date off the grid. An inferred frequency must explain their distances too."""
    (size, unit), multiple = frequency.step(freq), frequency.multiple(freq)
    is_stray = np.diff((ordinals % multiple).astype(np.int32)) != 0
    if is_inferred and unit == "months":
        months = np.diff(ordinals) * (size // multiple)
        is_stray |= abs(np.diff(points.seconds) / DAY - 30.44 * months) > 12
    elif is_inferred and unit == "seconds" and size != DAY:
        is_stray |= np.diff(points.seconds) % size > 0
    for point in np.flatnonzero(is_stray & points.continues)[:1] + 1:
        problem = f"is out of step with the frequency {freq}. Correct it, or pass freq (--freq)"
        raise points.refusal(point, f"{problem}; {AGGREGATE}.")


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


def _snap_to_half_months(points: Points, freq: str) -> Points:
    """Pay days, for one, move off weekends."""
    margin, dates = pd.Timedelta(days=16), points.dates.normalize()
    days = pd.date_range(dates.min() - margin, dates.max() + margin, freq=freq, unit="s")
    return replace(points, seconds=days.asi8[days.get_indexer(dates, "nearest")])
