"""Points that share a series and a period: in one table, or in several."""

import numpy as np
import pandas as pd

from gluonts_tfc.core import frequency
from gluonts_tfc.core.clock import DAY
from gluonts_tfc.datasets.tables.clocks import repeats_by_clock_change
from gluonts_tfc.datasets.tables.points import Points
from gluonts_tfc.datasets.tables.spacing import AGGREGATE, Timeline


def merge_tables(points: Points, times: np.ndarray, name: str, values: np.ndarray) -> np.ndarray:
    """Blank what a table repeats of another, and refuse where they disagree.

    What came true replaces what was planned, and a table of the future replaces planned rows.
    """
    is_future = np.array([not layout.values for layout in points.layouts])[points.tables]
    ranks = np.where(np.isnan(points.values), np.where(is_future, 1, 2), 0)
    keys = {"series": points.series, "time": times, "rank": ranks, "table": points.tables}
    rows = pd.DataFrame(keys | {"value": values, "point": np.arange(len(values))}).dropna()
    rows = rows.sort_values(["rank", "table"], kind="stable")
    rows["sum"] = rows.groupby(["series", "time", "table"])["value"].transform("sum")
    chosen = rows.groupby(["series", "time"]).transform("first")
    differs = (rows["rank"] == chosen["rank"]) & ~np.isclose(rows["sum"], chosen["sum"], 1e-9, 0)
    for point in rows.index[differs][:1]:
        raise points.refusal(
            point,
            f"has the {name} {rows['sum'][point]:g}, but {chosen['sum'][point]:g} at "
            f"{points.place(chosen['point'][point])}. Keep the right one only.",
        )
    merged = values.copy()
    merged[rows.index[rows["table"] != chosen["table"]]] = np.nan
    return merged


def check_repeats(timeline: Timeline, which: np.ndarray) -> None:
    """Refuse two of these points in one period, unless the clock was put back between them."""
    points, freq = timeline.points.select(which), timeline.freq
    ordinals = timeline.ordinals if which.all() else timeline.ordinals[which]
    repeats = np.flatnonzero(points.continues & (ordinals[1:] == ordinals[:-1]))
    if len(points.layouts) > 1:
        repeats = repeats[points.tables[repeats] == points.tables[repeats + 1]]
    is_same = points.seconds[repeats] == points.seconds[repeats + 1]
    if len(repeats) and is_same.all() and frequency.is_finer(freq, DAY) and not points.style:
        is_twice = np.diff(repeats, prepend=-2) > 1
        repeats = repeats[~(is_twice & repeats_by_clock_change(points.seconds[repeats]))]
    for first in repeats[:1]:
        same = points.seconds[first] == points.seconds[first + 1]
        raise points.refusal(
            first + 1,
            f"{'repeats the date' if same else f'is in the same period ({freq}) as the date'} at "
            f"{points.place(first).removeprefix(f'{points.name}, ')}. Remove one, or "
            + ("tell the series apart with id_column (--id-column)" if same else "pass --freq")
            + f"; {AGGREGATE}.",
        )
