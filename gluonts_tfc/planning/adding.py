"""The history of a total, from the histories of its parts."""

import numpy as np
from gluonts.dataset import DataEntry

from gluonts_tfc.datasets.tables.calendars import OPEN
from gluonts_tfc.series.details import read_details

_COVARIATES = {"known": "feat_dynamic_real", "past": "past_feat_dynamic_real"}


def add_series(members: list[DataEntry], labels: dict[str, str]) -> DataEntry:
    """The sum of series that end together, with the static `labels`.

    A series counts as zero before it begins. Its gaps are bridged by straight lines, so that they
    make no dip in the total, which has a gap only where all its parts do. A covariate becomes its
    mean over the parts, weighted by their size: the share of sales that is on promotion.
    """
    longest = max(members, key=lambda each: len(each["target"]))
    length = len(longest["target"])
    total, observed, sizes = np.zeros(length), np.zeros(length, bool), []
    for each in members:
        values = np.asarray(each["target"], np.float64)
        known, own = np.flatnonzero(~np.isnan(values)), slice(length - len(values), length)
        if 0 < len(known) < len(values):
            values = np.interp(np.arange(len(values)), known, values[known], left=0)
        if len(known):
            total[own] += values
            observed[own][known] = True
        sizes.append(np.abs(values).mean() + 1e-12 if len(known) else 1e-12)

    info = dict(longest.get("info") or {})
    info["covariates"] = {"static": labels}
    if any((each.get("info") or {}).get(OPEN) != info.get(OPEN) for each in members):
        info.pop(OPEN, None)
    entry = {"start": longest["start"], "target": np.where(observed, total, np.nan), "info": info}
    details = [read_details(each, None) for each in members]
    offsets = [length - len(each["target"]) for each in members]
    for kind, key in _COVARIATES.items():
        rows = [getattr(each, kind) for each in details]
        info["covariates"][kind] = names = [*dict.fromkeys(name for own in rows for name in own)]
        if names:
            entry[key] = _weighted_means(names, rows, offsets, sizes)
    return entry


def _weighted_means(
    names: list[str], rows: list[dict[str, np.ndarray]], offsets: list[int], sizes: list[float]
) -> np.ndarray:
    """(names, time) over the series that have a value. Each one's rows begin at its offset."""
    width = max(a + len(row) for a, own in zip(offsets, rows, strict=True) for row in own.values())
    sums, weights = np.zeros((2, len(names), width))
    for own, offset, size in zip(rows, offsets, sizes, strict=True):
        for name, row in own.items():
            place = names.index(name), slice(offset, offset + len(row))
            sums[place] += size * np.nan_to_num(row)
            weights[place] += size * ~np.isnan(row)
    return sums / np.where(weights > 0, weights, np.nan)
