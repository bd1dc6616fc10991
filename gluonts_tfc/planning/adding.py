"""The history of a total, from the histories of its parts."""

import numpy as np
from gluonts.dataset import DataEntry

from gluonts_tfc.datasets.tables.calendars import OPEN
from gluonts_tfc.series.details import read_details

_COVARIATES = {"known": "feat_dynamic_real", "past": "past_feat_dynamic_real"}


def add_series(members: list[DataEntry], labels: dict[str, str]) -> DataEntry:
    """The sum of series that end together, with the static `labels`.

    A series counts as zero before it begins, and keeps its last value through a gap, so the total
    has no dip there. It has a gap only where all its parts do. A covariate becomes its mean over
    the parts. Nothing is taken from later values, which a backtest may have to hide.
    """
    longest = max(members, key=lambda each: len(each["target"]))
    length = len(longest["target"])
    total, observed = np.zeros(length), np.zeros(length, bool)
    offsets = [length - len(each["target"]) for each in members]
    for each, offset in zip(members, offsets, strict=True):
        values = np.asarray(each["target"], np.float64)
        seen = ~np.isnan(values)
        total[offset:] += np.append(0, values[seen])[seen.cumsum()]
        observed[offset:] |= seen

    info = dict(longest.get("info") or {})
    info["covariates"] = {"static": labels}
    if any((each.get("info") or {}).get(OPEN) != info.get(OPEN) for each in members):
        info.pop(OPEN, None)
    entry = {"start": longest["start"], "target": np.where(observed, total, np.nan), "info": info}
    details = [read_details(each, None) for each in members]
    for kind, key in _COVARIATES.items():
        rows = [getattr(each, kind) for each in details]
        info["covariates"][kind] = names = [*dict.fromkeys(name for own in rows for name in own)]
        if names:
            entry[key] = _means(names, rows, offsets)
    return entry


def _means(names: list[str], rows: list[dict[str, np.ndarray]], offsets: list[int]) -> np.ndarray:
    """(names, time) over the series that have a value. Each one's rows begin at its offset."""
    width = max(a + len(row) for a, own in zip(offsets, rows, strict=True) for row in own.values())
    sums, counts = np.zeros((2, len(names), width))
    for own, offset in zip(rows, offsets, strict=True):
        for name, row in own.items():
            place = names.index(name), slice(offset, offset + len(row))
            sums[place] += np.nan_to_num(row)
            counts[place] += ~np.isnan(row)
    return sums / np.where(counts > 0, counts, np.nan)
