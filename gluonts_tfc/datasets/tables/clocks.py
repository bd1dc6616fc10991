"""Time zones and daylight saving. Every series ends up on its own local clock."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from gluonts_tfc.core.clock import DAY, HOUR
from gluonts_tfc.datasets.tables.points import Points


def on_local_clock(points: Points) -> Points:
    """Offsets are dropped, except where a change of the clock would put dates out of step."""
    if points.utc_offsets.any():
        offsets = pd.Series(900 * points.utc_offsets.astype(np.int32))
        shifts = (offsets.groupby(points.series).transform("last") - offsets).to_numpy()
        if abs(shifts).max() > HOUR:
            raise points.refusal(
                int(abs(shifts).argmax()),
                "is in another time zone than the series' last date. Write the series in one zone.",
            )
        # Readings six hours apart, say, that keep to UTC while the local clock changes.
        if _common_step(points, points.seconds + shifts) > max(_common_step(points), HOUR):
            return replace(points, seconds=points.seconds + shifts)
        return points

    # A reading a day or fewer, at two times of day an hour apart: local dates, written in UTC.
    times = pd.unique(points.seconds % DAY)
    if len(times) != 2 or np.ptp(times) not in (HOUR, DAY - HOUR):
        return points
    if np.diff(points.seconds)[points.continues].min(initial=DAY) < DAY - HOUR:
        return points
    dates = pd.DatetimeIndex(points.dates.unique(), tz="UTC")
    zone = _find_zone(lambda zone: all(d.tz_convert(zone).hour == 0 for d in dates))
    if zone:
        local = points.dates.tz_localize("UTC").tz_convert(zone).tz_localize(None).normalize()
        return replace(points, seconds=local.asi8)
    latest = points.seconds.max()
    return replace(points, seconds=points.seconds + (latest - points.seconds + HOUR) % DAY - HOUR)


def repeats_by_clock_change(seconds: np.ndarray) -> np.ndarray:
    """Which of these times came twice on some country's clock."""
    distinct, codes = np.unique(seconds, return_inverse=True)
    repeats = np.zeros(len(distinct), bool)
    for index, count in enumerate(distinct):
        time = datetime(1970, 1, 1) + timedelta(seconds=int(count))
        again = time.replace(fold=1)
        if not _find_zone(lambda zone: zone.utcoffset(time) > zone.utcoffset(again)):  # type: ignore[operator]  # noqa: B023
            break  # the table is refused for this one
        repeats[index] = True
    return repeats[codes]


def _find_zone(fits: Callable[[ZoneInfo], bool]) -> ZoneInfo | None:
    return next(filter(fits, _zones()), None)


@cache
def _zones() -> list[ZoneInfo]:
    return list(map(ZoneInfo, sorted(available_timezones())))


def _common_step(points: Points, seconds: np.ndarray | None = None) -> int:
    steps = np.diff(points.seconds if seconds is None else seconds)
    return int(np.gcd.reduce(steps[points.continues]))
