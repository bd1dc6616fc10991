"""The stretches that were not taken at face value, as arrays, as a frame and in words."""

from functools import cache

import numpy as np
import pandas as pd

from gluonts_tfc.core import clock
from gluonts_tfc.series import PackedSeries

KINDS = ("", "slump", "surge", "before launch", "outlier", "odd end", "ignored")
SLUMP, SURGE, BEFORE_LAUNCH, OUTLIER, DOUBTFUL, IGNORED = range(1, len(KINDS))
EMPTY = np.zeros((0, 6), np.int64)
_NO_DATE = np.datetime64("NaT", "s").astype(np.int64)
_WORDS = {
    "slump": "slump{s}",
    "surge": "surge{s}",
    "outlier": "outlier{s}",
    "before launch": "run{s} of zeros before a launch",
    "odd end": "odd end{s} that may not last",
    "ignored": "ignored period{s}",
}


def runs(marks: np.ndarray, series: PackedSeries) -> np.ndarray:
    """(runs, 4) of equal `marks` (points,): a row, where the run begins and stops, and its kind."""
    points = np.flatnonzero(marks)
    rows = np.searchsorted(series.ends, points, "right")
    # Within a run, the mark, the row and this difference all stay the same.
    keys = np.c_[points - np.arange(len(points)), rows, marks[points]]
    firsts = np.flatnonzero(np.diff(keys, axis=0, prepend=-1).any(1))
    steps, rows, kinds = np.diff(firsts, append=len(points)), rows[firsts], keys[firsts, 2]
    kinds = np.where((steps == 1) & (kinds != BEFORE_LAUNCH), OUTLIER, kinds)
    firsts = points[firsts] - series.starts[rows]
    return np.c_[rows, firsts, firsts + steps, kinds]


def located(series: PackedSeries, stretches: np.ndarray) -> tuple[list[str], np.ndarray]:
    """Ids, and (stretches, 6): which id, the kind, two dates, the position and the steps."""
    rows, firsts, stops, kinds = stretches.T
    positions, steps, time = firsts + series.skipped[rows], stops - firsts, cache(clock.time)
    dates = [
        [time(each.start, point) if each.dated else _NO_DATE for point in (first, last)]
        for each, first, last in zip(
            series.details[rows], positions, positions + steps - 1, strict=True
        )
    ]
    named, owners = np.unique(rows, return_inverse=True)
    ids = [str(each.item_id) for each in series.details[named]]
    return ids, np.c_[owners, kinds, np.array(dates, np.int64).reshape(-1, 2), positions, steps]


def as_frame(ids: list[str], stretches: np.ndarray) -> pd.DataFrame:
    owners, kinds, firsts, lasts, positions, steps = stretches.T
    columns = {
        "item_id": np.array(ids, object)[owners],
        "kind": np.array(KINDS, object)[kinds],
        "first": firsts.astype("M8[s]"),
        "last": lasts.astype("M8[s]"),
        "position": positions,
        "steps": steps,
    }
    return pd.DataFrame(columns).sort_values(["item_id", "position"], ignore_index=True)


def describe(frame: pd.DataFrame) -> str:
    if frame.empty:
        return ""
    counts = frame["kind"].value_counts()
    parts = [
        f"{counts[kind]:,} {words.format(s='s' if counts[kind] > 1 else '')}"
        for kind, words in _WORDS.items()
        if kind in counts
    ]
    longest = frame.loc[frame["steps"].idxmax()]
    dates = dict.fromkeys(
        clock.as_text(int(longest[end].timestamp()))
        for end in ("first", "last")
        if pd.notna(longest[end])
    )
    when = " to ".join(dates) or f"from step {longest['position']:,}"
    where = "The longest is in" if len(frame) > 1 else "It is in"
    return (
        f"Discounted in {frame['item_id'].nunique():,} series: {', '.join(parts)}. "
        f"{where} {longest['item_id']!r}, {when}."
    )
