"""What a predictor reads of a dataset: batches of each series' latest points."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gluonts_tfc.core.limits import MAX_HORIZON
from gluonts_tfc.core.quantiles import LEVELS
from gluonts_tfc.core.task import Task
from gluonts_tfc.predictor.known_series import SeriesIndex, training_row
from gluonts_tfc.predictor.provenance import Provenance
from gluonts_tfc.series.covariates import usable_covariates
from gluonts_tfc.series.floor import forecast_floors
from gluonts_tfc.series.packed import PackedSeries, pack_batches
from gluonts_tfc.series.reading import read_batches

_BATCH_SIZE, _BATCH_POINTS = 512, 1_000_000


@dataclass(frozen=True)
class Contexts:
    entries: list[Mapping[str, Any]]
    series: PackedSeries  # each one's context, up to its latest observed value
    lengths: np.ndarray  # of the whole series
    gaps: np.ndarray  # steps from the latest observed value to the series' end
    floors: np.ndarray  # quantiles below this become zero; -inf where they may be negative

    def passes(self, task: Task) -> Iterator[tuple[np.ndarray, PackedSeries, np.ndarray]]:
        """Rows to forecast together, their series, and the (rows, steps) that are wanted.

        A gap at a series' end lengthens its horizon. Like gaps share a pass, so that one long gap
        slows no other series.
        """
        doublings = np.ceil(np.log2(1 + self.gaps / task.horizon))
        for count in np.unique(doublings):
            size = max(1, int(_BATCH_POINTS / (task.horizon * 2**count * len(LEVELS))))
            group = np.flatnonzero(doublings == count)
            for rows in np.split(group, range(size, len(group), size)):
                steps = self.gaps[rows, None] + np.arange(task.lead_time, task.horizon)
                yield rows, self.series.select(rows), steps


def read_contexts(
    dataset: Iterable[Mapping[str, Any]],
    task: Task,
    length: int,
    floor_seen: bool,
    index: SeriesIndex,
    provenance: Provenance,
) -> Iterator[Contexts]:
    """Check `dataset` and pack up to `length` points a series, one batch at a time."""
    size = min(_BATCH_SIZE, _BATCH_POINTS // (length + task.horizon * len(LEVELS)))
    for entries, details, targets in read_batches(dataset, task.freq, size=size):
        for entry, each, points in zip(entries, details, targets.lengths.tolist(), strict=True):
            provenance.require_history(each, points)
            if entry.get("item_id") is not None:
                provenance.require_past(each, points, task.context_length)
        details = [
            usable_covariates(each, points + task.horizon, provenance.covariates)
            for each, points in zip(details, targets.lengths.tolist(), strict=True)
        ]
        gaps = targets.end_gaps()
        series = pack_batches([(details, targets.tails(length, gaps))])
        rows = np.array([training_row(index, entry) for entry in entries])
        series = replace(
            series, skipped=targets.lengths - gaps - series.lengths, training_rows=rows
        )
        # Past the limit, only the point of the season still matters.
        gaps = np.minimum(gaps, MAX_HORIZON + (gaps - MAX_HORIZON) % task.seasons[0])
        floors = forecast_floors(targets, task.nonnegative, floor_seen)
        yield Contexts(entries, series, targets.lengths, gaps, floors)
