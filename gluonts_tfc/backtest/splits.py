"""Cutting a dataset, and its source, so that nothing after a cut-off is left."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from gluonts.dataset import DataEntry, Dataset
from gluonts.dataset.common import TrainDatasets

from gluonts_tfc.core import clock
from gluonts_tfc.series.details import is_dated
from gluonts_tfc.series.reading import identify, read_target

_TELLING_POINTS = 4  # with the start, they group the windows of series that have no id


def whole_series(data: TrainDatasets | Dataset, freq: str) -> list[DataEntry]:
    """Each series once. Of a rolling test set's windows, the latest holds the others' answers."""
    dataset = (data.test or data.train) if isinstance(data, TrainDatasets) else data
    entries, groups = [], defaultdict(list)
    for row, entry in enumerate(dataset):
        target, item_id = read_target(entry, row, freq), entry.get("item_id")
        entries.append({**entry, "target": target, "item_id": identify(entry, row)})
        unnamed = entry["start"], target[:_TELLING_POINTS].tobytes()
        groups[unnamed if item_id is None else str(item_id)].append(entries[-1])
    if not entries:
        raise ValueError("There is no series in the dataset. Pass at least one.")
    earlier = set()
    for group in groups.values():
        last = max(map(_end, group))
        latest = [entry for entry in group if _end(entry) == last]
        earlier |= {id(each) for each in group if _end(each) < last and _continued(each, latest)}
    return [entry for entry in entries if id(entry) not in earlier]


def _end(entry: DataEntry) -> int:
    return entry["start"].ordinal + len(entry["target"]) * entry["start"].freq.n


def _continued(entry: DataEntry, others: list[DataEntry]) -> bool:
    """Whether one of the later `others` has the same values wherever both have dates."""
    for other in others:
        theirs = other["target"][: (_end(entry) - _end(other)) // entry["start"].freq.n]
        shared = min(len(theirs), len(entry["target"]))
        if shared and np.array_equal(theirs[-shared:], entry["target"][-shared:], equal_nan=True):
            return True
    return False


def data_ends(entries: list[DataEntry], per_series: bool) -> np.ndarray:
    """Where the data ends, as an index into each series."""
    lengths, ends = np.array([(len(each["target"]), _end(each)) for each in entries]).T
    return lengths if per_series else lengths + (ends.max() - ends) // entries[0]["start"].freq.n


def cut(entry: DataEntry, points: int, horizon: int = 0) -> DataEntry | None:
    """The first `points`, with `horizon` more of what is known ahead; None if all are gaps."""
    target = entry["target"][: max(points, 0)]
    if pd.isna(np.asarray(target)).all():
        return None
    timed = {
        key: np.asarray(entry[key])[..., : points + horizon * key.startswith("feat_")]
        for key in entry
        if "dynamic" in key and entry[key] is not None
    }
    return {**entry, **timed, "target": target}


def cut_off_time(histories: Iterable[DataEntry]) -> int | None:
    """When the first of the dated `histories` ends."""
    ends = {(each["start"], len(each["target"])) for each in histories if is_dated(each)}
    return min((clock.time(*each) for each in ends), default=None)


def source_until(source: Iterable[Any], moment: int) -> list[Any]:
    """Dated series up to `moment`, and the others whole."""
    entries = []
    for row, entry in enumerate(source):
        if is_dated(entry) and np.ndim(entry.get("target")) == 1:
            named = {**entry, "item_id": identify(entry, row)}
            entry = cut(named, clock.steps_until(entry["start"], moment))
        entries += [] if entry is None else [entry]
    if not entries:
        raise ValueError(
            f"The source has no value before the cut-off, {clock.as_text(moment)}, and later ones "
            "would give the hidden period away. Pass an older source or none. If its dates are "
            "made up, give its series info={'dated': False}."
        )
    return entries
