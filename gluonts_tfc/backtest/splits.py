"""Cutting a dataset, and its source, so that nothing after a cut-off is left."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from gluonts.dataset import DataEntry, Dataset
from gluonts.dataset.common import TrainDatasets

from gluonts_tfc.core import clock
from gluonts_tfc.series.details import is_dated
from gluonts_tfc.series.reading import identify, read_target

_TELLING_POINTS = 4  # with the start, they group the windows of series that have no id


@dataclass(frozen=True)
class Fold:
    """The data as it stood at one cut-off, and what followed."""

    histories: list[DataEntry]  # of every series that had begun
    ongoing: list[DataEntry]  # those of them that have run since the first cut-off, and go on
    inputs: list[DataEntry]  # those that are scored
    actuals: np.ndarray  # (inputs, steps)


def folds(entries: list[DataEntry], cuts: np.ndarray, lead_time: int, steps: int) -> Iterator[Fold]:
    """`cuts` (cut-offs, series) are indices into each series.

    A series that begins after the first is not scored: its copies could not be kept out of
    pre-training.
    """
    lengths = np.array([len(each["target"]) for each in entries])
    for number, points in enumerate(cuts, 1):
        found = (cut(*pair, lead_time + steps) for pair in zip(entries, points, strict=True))
        histories = {row: each for row, each in enumerate(found) if each is not None}
        if number == 1:
            known = list(histories)
            _check_first(known, lengths - points)
        futures = {row: _window(entries[row], points[row] + lead_time, steps) for row in known}
        scored = [row for row, future in futures.items() if np.isfinite(future).any()]
        if not scored:
            raise ValueError(f"No series has values on both sides of cut-off {number}.")
        yield Fold(
            list(histories.values()),
            [histories[row] for row in known if lengths[row] > points[row]],
            [histories[row] for row in scored],
            np.stack([futures[row] for row in scored]),
        )


def _check_first(known: list[int], hidden: np.ndarray) -> None:
    if not known:
        raise ValueError(
            f"No series has a value before the first cut-off, {hidden.max():,} steps from the end. "
            "Use a shorter horizon or fewer cut-offs."
        )
    if 2 * (ended := (hidden <= 0).sum()) > len(hidden):
        warnings.warn(
            f"{ended} of {len(hidden)} series end before the first cut-off and are not scored. "
            "Pass per_series=True (--per-series) to count back from each one's own end.",
            stacklevel=4,
        )


def _window(entry: DataEntry, start: int, length: int) -> np.ndarray:
    values = entry["target"][start : start + length]
    return np.concatenate([values, np.full(length - len(values), np.nan)])


def whole_series(data: TrainDatasets | Dataset, freq: str | None) -> list[DataEntry]:
    """Each series once. Of a rolling test set's windows, the latest holds the others' answers.

    All must have the frequency `freq`, or else that of the first.
    """
    dataset = (data.test or data.train) if isinstance(data, TrainDatasets) else data
    entries, groups = [], defaultdict(list)
    for row, entry in enumerate(dataset):
        start = entry.get("start") if isinstance(entry, Mapping) else None
        freq = freq or getattr(start, "freqstr", "D")  # any will do to refuse a bad start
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
    last = ends.max(initial=ends.min(), where=lengths > 0)  # a planned series may start later
    return lengths if per_series else lengths + (last - ends) // entries[0]["start"].freq.n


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
