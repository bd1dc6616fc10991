"""Points -> GluonTS entries: one series for each id, with NaN at its missing dates."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from gluonts.dataset.common import MetaData, TrainDatasets

from gluonts_tfc.core import frequency
from gluonts_tfc.core.clock import business_days_allowed
from gluonts_tfc.core.limits import MAX_SERIES_LENGTH
from gluonts_tfc.datasets.tables import surprises
from gluonts_tfc.datasets.tables.calendars import DATE_OFFSET, STAND_INS
from gluonts_tfc.datasets.tables.clocks import DAY, repeats_by_clock_change
from gluonts_tfc.datasets.tables.covariates import read_features, read_labels
from gluonts_tfc.datasets.tables.options import TableOptions
from gluonts_tfc.datasets.tables.points import Points
from gluonts_tfc.datasets.tables.spacing import Timeline, find_timeline, is_finer

_AGGREGATE = "if the rows are transactions, pass aggregate and freq (--aggregate sum --freq D)"


def to_dataset(points: Points, options: TableOptions) -> TrainDatasets:
    """Each series runs from its first value to its last; the whole table is the training part."""
    if np.isnan(points.values).all() and not options.static:
        layout = points.layouts[0]
        raise ValueError(f"{points.name} has no value in {layout.table.names(layout.values)}.")
    with business_days_allowed():
        timeline = find_timeline(points, options)
        entries = _entries(timeline, options)
    return TrainDatasets(MetaData(freq=timeline.freq), entries)


def _entries(timeline: Timeline, options: TableOptions) -> list[dict[str, Any]]:
    points, ordinals, freq = timeline.points, timeline.ordinals, timeline.freq
    known, past = (read_features(points, names, options) for names in (options.known, options.past))
    labels = read_labels(points, options.static)
    features = {name: feature[points.rows] for name, feature in (known | past).items()}
    if len(points.layouts) > 1:
        values, *merged = _merge_tables(timeline, {"value": points.values} | features, options)
        points, features = replace(points, values=values), dict(zip(features, merged, strict=True))
    filled = ~np.isnan(points.values)
    counts = filled | np.any([~np.isnan(features[name]) for name in known], axis=0)
    if not options.aggregate:
        _check_repeats(timeline, np.flatnonzero(counts) if not counts.all() else None)

    def extremes(which: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each series' first and last ordinal among these points; the first is larger if none."""
        first = np.full(len(points.ids), ordinals.max() + 1)
        last = np.full(len(points.ids), ordinals.min() - 1)
        np.minimum.at(first, points.series, np.where(which, ordinals, first[0]))
        np.maximum.at(last, points.series, np.where(which, ordinals, last[0]))
        return first, last

    size = frequency.period("2000", freq).freq.n
    first, last = extremes(filled)
    has_values = first <= last
    earliest, latest = extremes(np.ones_like(filled))
    if options.aggregate == "sum":
        last[has_values] = timeline.end
    first = np.where(has_values, first, earliest)
    kept = has_values | (bool(labels) & (earliest <= latest))
    lengths = np.where(has_values, (last - first) // size + 1, 0)
    spans = np.maximum(lengths, kept * ((latest - first) // size + 1) if known else 0)

    # All series lie end to end on one grid, and each point has a slot in it.
    slots = first[points.series]
    np.subtract(ordinals, slots, out=slots)
    strays = np.flatnonzero((slots % size > 0) & counts) if size > 1 else []
    for point in [*strays[:1], *(() if timeline.strays is None else timeline.strays[:1])]:
        problem = f"is out of step with the frequency {freq}. Correct it, or pass freq (--freq); "
        raise points.refusal(point, f"{problem}{_AGGREGATE}.")
    slots //= size
    if (gaps := spans.sum() - len(slots)) > MAX_SERIES_LENGTH:
        raise points.refusal(
            int(np.diff(slots, prepend=0).argmax()),
            f"is far from the date before it: at frequency {freq} the table has {gaps:,} gaps, and "
            f"the limit is {MAX_SERIES_LENGTH:,}. Correct the dates, or pass freq (--freq).",
        )
    begins, total = np.cumsum(spans) - spans, int(spans.sum())
    outside = (slots < 0) | (slots >= spans[points.series])
    slots += begins[points.series]
    slots[outside] = total  # a spare slot, which is cut off

    has_row = np.zeros(total + 1, bool)
    has_row[slots] = True
    has_row = has_row[:-1]
    target = _on_grid(points.values, slots, total, options.aggregate == "sum")
    if options.aggregate == "sum":
        target[~has_row] = 0
    is_open = surprises.open_slots(has_row, first // size, spans, freq)
    if not options.aggregate:
        surprises.check_for_unwritten_zeros(points, ~has_row[is_open], freq)
    grid = np.array([_on_grid(each, slots, total, False) for each in features.values()])

    codes = np.array([np.unique(each, return_inverse=True)[1] for each in labels.values()]).T
    names = {"known": list(known), "past": list(past)}
    starts = pd.PeriodIndex.from_ordinals(first[kept], freq=freq)
    entries, mostly_gaps = [], []
    for series, start in zip(np.flatnonzero(kept), starts, strict=True):
        begin, style = begins[series], timeline.styles[series]
        history = slice(begin, begin + lengths[series])
        entry = {"item_id": points.ids[series], "start": start, "target": target[history]}
        entry["info"] = {DATE_OFFSET: style} | ({"dated": False} if STAND_INS & {*style} else {})
        if known:
            entry["feat_dynamic_real"] = grid[: len(known), begin : begin + spans[series]]
        if past:
            entry["past_feat_dynamic_real"] = grid[len(known) :, history]
        if labels:
            entry["feat_static_cat"] = codes[series]
        if known or past or labels:
            static = {name: each[series] for name, each in labels.items()}
            entry["info"]["covariates"] = {**names, "static": static}
        entries.append(entry)
        if 2 * np.isnan(target[history][is_open[history]]).sum() > is_open[history].sum():
            mostly_gaps.append(entry["item_id"])
    surprises.warn_of_surprises(points, entries, freq, mostly_gaps)
    return entries


def _on_grid(values: np.ndarray, slots: np.ndarray, total: int, add_up: bool) -> np.ndarray:
    """The sum or the mean of the values in each slot; NaN where there is none."""
    if np.isnan(values).any():
        slots = np.where(np.isnan(values), total, slots)
    counts = np.bincount(slots, minlength=total + 1)[:-1].astype(np.int32)
    if counts.max(initial=0) > 2:  # the last digit of a sum depends on the order of its terms
        order = np.argsort(values)
        slots, values = slots[order], values[order]
    grid = np.bincount(slots, values, total + 1)[:-1]
    grid[counts == 0] = np.nan
    return grid if add_up else np.divide(grid, counts, out=grid, where=counts > 1)


def _merge_tables(
    timeline: Timeline, columns: dict[str, np.ndarray], options: TableOptions
) -> list[np.ndarray]:
    """Blank what a table repeats of another, and refuse where they disagree.

    What came true replaces what was planned, and a table of the future replaces planned rows.
    """
    points, tables = timeline.points, timeline.points.tables
    is_future = np.array([not layout.values for layout in points.layouts])[tables]
    ranks = np.where(np.isnan(points.values), np.where(is_future, 1, 2), 0)
    times = points.seconds if options.aggregate else timeline.ordinals
    merged = []
    for name, values in columns.items():
        rows = pd.DataFrame(
            {"series": points.series, "time": times, "rank": ranks, "table": tables}
        )
        rows = rows.assign(value=values).dropna().sort_values(["rank", "table"], kind="stable")
        rows["sum"] = rows.groupby(["series", "time", "table"])["value"].transform("sum")
        chosen = (
            rows.reset_index().groupby(["series", "time"]).transform("first").set_index(rows.index)
        )
        differs = (rows["rank"] == chosen["rank"]) & ~np.isclose(
            rows["sum"], chosen["sum"], 1e-9, 0
        )
        if differs.any():
            point = differs.idxmax()
            raise points.refusal(
                point,
                f"has the {name} {rows['sum'][point]:g}, but {chosen['sum'][point]:g} at "
                f"{points.place(chosen['index'][point])}. Keep the right one only.",
            )
        merged.append(values.copy())
        merged[-1][rows.index[rows["table"] != chosen["table"]]] = np.nan
    return merged


def _check_repeats(timeline: Timeline, which: np.ndarray | None) -> None:
    """Refuse two of these points in one period, unless the clock was put back between them."""
    points, ordinals, freq = timeline.points, timeline.ordinals, timeline.freq
    if which is not None:
        points, ordinals = points.select(which), ordinals[which]
    repeats = np.flatnonzero(points.continues & (ordinals[1:] == ordinals[:-1]))
    if len(points.layouts) > 1:
        repeats = repeats[points.tables[repeats] == points.tables[repeats + 1]]
    is_same = points.seconds[repeats] == points.seconds[repeats + 1]
    if len(repeats) and is_same.all() and is_finer(freq, DAY) and not points.style:
        is_twice = np.diff(repeats, prepend=-2) > 1
        repeats = repeats[~(is_twice & repeats_by_clock_change(points.seconds[repeats]))]
    for first in repeats[:1]:
        same = points.seconds[first] == points.seconds[first + 1]
        raise points.refusal(
            first + 1,
            f"{'repeats the date' if same else f'is in the same period ({freq}) as the date'} at "
            f"{points.place(first).removeprefix(f'{points.name}, ')}. Remove one, or "
            + ("tell the series apart with id_column (--id-column)" if same else "pass --freq")
            + f"; {_AGGREGATE}.",
        )
