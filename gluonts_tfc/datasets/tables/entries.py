"""Points -> GluonTS entries: one series for each id, with NaN at its missing dates."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gluonts_tfc.datasets.tables import surprises
from gluonts_tfc.datasets.tables.calendars import DATE_OFFSET, OPEN, STAND_INS
from gluonts_tfc.datasets.tables.covariates import read_features, read_labels
from gluonts_tfc.datasets.tables.options import TableOptions
from gluonts_tfc.datasets.tables.repeats import check_repeats, merge_tables
from gluonts_tfc.datasets.tables.slots import find_slots
from gluonts_tfc.datasets.tables.spacing import Timeline


def to_entries(timeline: Timeline, options: TableOptions) -> list[dict[str, Any]]:
    points, freq, adds_up = timeline.points, timeline.freq, options.aggregate == "sum"
    known, past = (read_features(points, names, options) for names in (options.known, options.past))
    labels = read_labels(points, options.static)
    features = {name: feature[points.rows] for name, feature in (known | past).items()}
    if len(points.layouts) > 1:
        times = points.seconds if options.aggregate else timeline.ordinals
        features = {name: merge_tables(points, times, name, x) for name, x in features.items()}
        points = replace(points, values=merge_tables(points, times, "value", points.values))
    if not options.aggregate:
        stated = [~np.isnan(each) for each in (points.values, *(features[name] for name in known))]
        check_repeats(timeline, np.any(stated, axis=0))

    slots = find_slots(timeline, timeline.end if adds_up else None, bool(known))
    target = slots.gather(points.values, adds_up)
    if adds_up:
        target[~slots.has_row()] = 0
    pattern, is_open = surprises.opening_times(~np.isnan(target), slots, freq)
    if not options.aggregate:
        surprises.check_for_unwritten_zeros(points, ~slots.has_row()[is_open], freq)
    covariates = np.array([slots.gather(feature) for feature in features.values()])
    codes = np.array([np.unique(each, return_inverse=True)[1] for each in labels.values()]).T
    names = {"known": list(known), "past": list(past)}

    # A series without a value is a planned one, if static columns say what it is like.
    kept = np.flatnonzero((slots.lengths > 0) | bool(labels))
    starts = pd.PeriodIndex.from_ordinals(slots.firsts[kept], freq=freq)
    entries, mostly_gaps = [], []
    for series, start, begin in zip(kept, starts, slots.begins[kept], strict=True):
        history, style = slice(begin, begin + slots.lengths[series]), timeline.styles[series]
        entry = {"item_id": points.ids[series], "start": start, "target": target[history]}
        entry["info"] = {DATE_OFFSET: style} | ({"dated": False} if STAND_INS & {*style} else {})
        if "0" in pattern:
            entry["info"][OPEN] = pattern
        if known:
            entry["feat_dynamic_real"] = covariates[: len(known), begin:][:, : slots.spans[series]]
        if past:
            entry["past_feat_dynamic_real"] = covariates[len(known) :, history]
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
