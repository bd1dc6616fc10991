"""What a predictor reads of a dataset: batches of each series' latest points."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gluonts_tfc.core.limits import MAX_HORIZON
from gluonts_tfc.core.quantiles import LEVELS
from gluonts_tfc.core.task import Task
from gluonts_tfc.series.floor import forecast_floors
from gluonts_tfc.series.packed import PackedSeries, pack_batches, read_batches

_BATCH_SIZE, _BATCH_POINTS = 512, 1_000_000


@dataclass(frozen=True)
class Batch:
    entries: list[Mapping[str, Any]]
    series: PackedSeries  # each one's context, up to its latest observed value
    lengths: np.ndarray  # of the whole series
    gaps: np.ndarray  # steps from the latest observed value to the series' end
    floors: np.ndarray  # quantiles below this become zero; -inf where they may be negative


def context_batches(
    dataset: Iterable[Mapping[str, Any]], task: Task, floor_seen: bool
) -> Iterator[Batch]:
    """Check and pack `dataset`, reading no further than the batch that is asked for."""
    size = min(_BATCH_SIZE, _BATCH_POINTS // (task.context_length + task.horizon * len(LEVELS)))
    for entries, ids, targets in read_batches(dataset, task.freq, size=size):
        gaps = targets.end_gaps()
        contexts = pack_batches([(ids, targets.tails(task.context_length, gaps))])
        # Past the limit, only the point of the season still matters.
        gaps = np.minimum(gaps, MAX_HORIZON + (gaps - MAX_HORIZON) % task.seasons[0])
        floors = forecast_floors(targets, task.nonnegative, floor_seen)
        yield Batch(entries, contexts, targets.lengths, gaps, floors)


def with_like_gaps(gaps: np.ndarray, horizon: int) -> Iterator[Tensor]:
    """Groups of rows that share a pass, so that one long gap slows no other series."""
    doublings = np.ceil(np.log2(1 + gaps / horizon))
    for count in np.unique(doublings):
        size = max(1, int(_BATCH_POINTS / (horizon * 2**count * len(LEVELS))))
        yield from torch.from_numpy(np.flatnonzero(doublings == count)).split(size)
