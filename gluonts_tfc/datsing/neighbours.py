"""DATSING's second step: source windows whose histories resemble the target's latest."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool1d

from gluonts_tfc.members.network import NeighbourTable
from gluonts_tfc.series import PackedSeries
from gluonts_tfc.series.windows import Cuts, Windows, as_batch
from gluonts_tfc.training.examples import Examples

# (queries, pool, k) -> distances and indices, (queries, k) each
Search = Callable[[np.ndarray, np.ndarray, int], tuple[np.ndarray, ...]]
_MAX_COMPARED_POINTS = 24
_CHUNK = 4_096
_MAX_NEIGHBOURS = 500_000  # over all targets; far more than an adaptation draws
_GENERAL_SHARE = 0.67  # of the batch size, drawn on top for the discriminator


def comparable(series: PackedSeries, cuts: Cuts, length: int) -> np.ndarray:
    """The `length` points before each cut: filled, averaged down and standardised."""
    windows = Windows(series, length, 0)
    shapes = []
    for start in range(0, len(cuts), _CHUNK):
        history = windows.gather(cuts[start : start + _CHUNK])[0]
        observed = history.isfinite()
        # Repeating a value costs little under time warping, so fill with an earlier one.
        nearest = (observed * torch.arange(length)).cummax(-1).values
        nearest = nearest.maximum(observed.float().argmax(-1, keepdim=True))
        filled = history.gather(-1, nearest).nan_to_num()
        filled = adaptive_avg_pool1d(filled, min(length, _MAX_COMPARED_POINTS))
        centred = filled - filled.mean(-1, keepdim=True)
        deviation = centred.square().mean(-1, keepdim=True).sqrt()
        shapes.append(centred / (deviation + 1e-6))
    return torch.cat(shapes).numpy()


def draw_pool(source: PackedSeries, size: int, length: int, horizon: int) -> Cuts:
    """Up to `size` distinct cuts, where possible with `length` before and `horizon` after."""
    windows = Windows(source, length, horizon)
    rows = windows.draw_rows(size)
    lengths = windows.lengths[rows]
    last = (lengths - horizon).maximum(lengths // 2)
    first = last.clamp(max=length)
    points = first + (torch.rand(size) * (last - first + 1)).long()
    stride = int(lengths.max()) + 1
    distinct = (rows * stride + points).unique()
    return Cuts(distinct // stride, distinct % stride)


def _pool_for(
    target: Windows, source: PackedSeries, season_length: int, k: int, pool_size: int
) -> tuple[Cuts, int, int]:
    """The windows to choose from, the length that is compared, and how many each target gets."""
    typical = int(np.median(target.series.lengths))
    length = max(min(max(2 * target.horizon, 2 * season_length, 12), typical), 4)
    pool = draw_pool(source, pool_size, length, target.horizon)
    return pool, length, min(k, len(pool), max(_MAX_NEIGHBOURS // len(target.series), 1))


def draw_stand_ins(
    target: Windows, source: PackedSeries, season_length: int, k: int, pool_size: int
) -> Cuts:
    """(targets, k) random source windows, which take the neighbours' place in the rehearsal."""
    pool, _, k = _pool_for(target, source, season_length, k, pool_size)
    return pool[torch.randint(len(pool), (len(target.series), k))]


def find_neighbours(
    target: Windows,
    source: PackedSeries,
    season_length: int,
    k: int,
    pool_size: int,
    search: Search,
) -> tuple[Cuts, NeighbourTable]:
    """The (targets, k) nearest source windows, and their table for the report."""
    pool, length, k = _pool_for(target, source, season_length, k, pool_size)
    queries = comparable(target.series, target.latest(), length)
    distances, indices = search(queries, comparable(source, pool, length), k)
    cuts = pool[torch.from_numpy(indices).long()]
    used, sources = np.unique(cuts.rows.numpy(), return_inverse=True)
    return cuts, NeighbourTable(
        [str(each) for each in target.series.ids],
        [str(each) for each in source.select(used).ids],
        sources.reshape(distances.shape).astype(np.int32),
        cuts.points.numpy().astype(np.int32),
        distances.astype(np.float32),
    )


class NeighbourExamples(Examples):
    """The target's windows, mixed with neighbours and with their known futures.

    With `general`, each batch ends in random source histories that have no future, for the
    discriminator to tell from the rest.
    """

    def __init__(
        self,
        own: Examples,
        source: PackedSeries,
        borrowed: Cuts | None,
        neighbour_share: float,
        general: bool,
    ) -> None:
        super().__init__(own.windows, own.members, own.batch_size, own.half_life)
        self.source = Windows(source, own.windows.context_length, own.windows.horizon)
        self.borrowed = borrowed
        self.neighbour_share = neighbour_share
        self.general = general

    def __call__(self, device: torch.device, steps: int = 1) -> dict[str, Tensor]:
        batch = super().__call__(device, steps)
        if self.general:
            count = self.members * steps * max(1, round(_GENERAL_SHARE * self.batch_size))
            general = self.source.gather(self.source.to(device).draw(count, self.half_life))[0]
            shape = self.members, steps, -1, general.shape[-1]
            both = torch.cat([batch["past_target"].reshape(shape), general.reshape(shape)], 2)
            batch["past_target"] = both.flatten(1, 2)
        return batch

    def of_series(self, rows: Tensor) -> dict[str, Tensor]:
        own = super().of_series(rows)
        if self.borrowed is None:
            return own
        self.borrowed = self.borrowed.to(rows.device)
        owners = rows.flatten()
        ranks = torch.randint_like(owners, self.borrowed.rows.shape[1])
        history, future = self.source.to(rows.device).gather(self.borrowed[owners, ranks])
        # A neighbour shows no more history than its target has.
        age = torch.arange(history.shape[1], 0, -1, device=rows.device)
        history = history.masked_fill(age > self.windows.lengths[owners, None], torch.nan)
        lent = torch.rand(*rows.shape, 1, device=rows.device) < self.neighbour_share
        borrowed = as_batch(history, future, self.members)
        return {name: torch.where(lent, borrowed[name], own[name]) for name in own}
