"""Matrices and searches on a CUDA device. Tiles and the running best stay there until the end."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from gluonts_tfc.softdtw import gpu_kernel
from gluonts_tfc.softdtw.inputs import Packed
from gluonts_tfc.softdtw.kernel import LOG2_E

STRIP = 8  # rows in a thread's registers
LANES = 128  # threads in a program
_TILE_PAIRS = 2**25  # some milliseconds even of short series, beside which a wait is nothing
_TILE_ROWS = 256
_SCRATCH_BYTES = 2**29


@dataclass(frozen=True)
class _Group:
    """A run of series on the device, shortest first, so that neighbouring threads end together."""

    span: slice  # of their batch
    positions: Tensor  # (series,) in their batch
    values: Tensor  # (time, series) float64, each padded with its last value
    lengths: Tensor  # (series,) int32
    centres: Tensor  # (series,) float64
    half_ranges: Tensor  # (series,) float64

    def __len__(self) -> int:
        return len(self.positions)


@dataclass(frozen=True)
class Device:
    """The same `matrix` and `search` as in `cpu`."""

    device: torch.device

    def matrix(self, a: Packed, b: Packed, gamma: float, band: int, divergence: bool) -> np.ndarray:
        out = np.empty((len(a), len(b)))
        for x, y, distances in self._tiles(a, b, gamma, band, divergence):
            # The order is restored on the device: on the host it would outlast the kernel.
            in_order = distances[x.positions.argsort()[:, None], y.positions.argsort()]
            torch.from_numpy(out)[x.span, y.span].copy_(in_order)
        return out

    def search(
        self, queries: Packed, pool: Packed, k: int, gamma: float, band: int, approximate: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        best = torch.full((len(queries), k), torch.inf, dtype=torch.float64, device=self.device)
        positions = torch.zeros_like(best, dtype=torch.int64)
        for x, y, distances in self._tiles(queries, pool, gamma, band, divergence=True):
            merged = _merge(best[x.positions], positions[x.positions], distances, y.positions)
            best[x.positions], positions[x.positions] = merged
        return best.cpu().numpy(), positions.cpu().numpy()

    def _tiles(
        self, a: Packed, b: Packed, gamma: float, band: int, divergence: bool
    ) -> Iterator[tuple[_Group, _Group, Tensor]]:
        # Neither a tile nor a group's values may pass `_TILE_PAIRS` entries.
        width = min(len(b), _TILE_PAIRS // max(min(len(a), _TILE_ROWS), b.longest))
        height = _TILE_PAIRS // max(width, a.longest)

        def half_own(group: _Group) -> Tensor:
            if divergence and gamma:
                return _distances(group, group, gamma, band, own=True) / 2
            return torch.zeros_like(group.centres)

        row_groups = [(x, half_own(x)) for x in self._groups(a, height)]
        for y in self._groups(b, width):
            y_terms = half_own(y)
            for x, x_terms in row_groups:
                distances = _distances(x, y, gamma, band).view(len(x), len(y))
                yield x, y, distances.sub_(y_terms).sub_(x_terms[:, None])

    def _groups(self, batch: Packed, size: int) -> Iterator[_Group]:
        values = torch.tensor(batch.values, device=self.device)
        bounds = torch.tensor(batch.bounds, device=self.device)
        for first in range(0, len(batch), size):
            lengths, order = bounds[first : first + size + 1].diff().sort()
            span, positions = slice(first, first + size), first + order
            time = torch.arange(int(lengths[-1]), device=self.device)[:, None]
            table = values[bounds[positions] + torch.minimum(time, lengths - 1)]
            low, high = table.aminmax(dim=0)
            yield _Group(span, positions, table, lengths.int(), (low + high) / 2, (high - low) / 2)


def _merge(best: Tensor, positions: Tensor, tile: Tensor, columns: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's least k among its sorted `best` and a tile. Ties go by position."""
    k, cut = best.shape[1], best[:, -1:]
    if len(columns) > k and cut.isinf().any():
        cut = tile.topk(k, largest=False).values[:, -1:]
    # Few entries make the cut, and only they are sorted.
    row, column = (tile <= cut).nonzero(as_tuple=True)
    each_row = torch.arange(len(best), device=best.device)
    rows = torch.cat([each_row.repeat_interleave(k), row])
    values = torch.cat([best.flatten(), tile[row, column]])
    places = torch.cat([positions.flatten(), columns[column]])
    order = places.argsort()
    for key in values, rows:
        order = order[key[order].argsort(stable=True)]
    starts = torch.searchsorted(rows[order], each_row)
    kept = order[starts[:, None] + torch.arange(k, device=best.device)]
    return values[kept], places[kept]


def _distances(x: _Group, y: _Group, gamma: float, band: int, own: bool = False) -> Tensor:
    """Soft-DTW of all pairs, flat, or with `own` of each series and itself."""
    out = x.values.new_empty(len(x) if own else len(x) * len(y))
    every_pair = torch.arange(len(out), dtype=torch.int32, device=out.device)
    _fill(out, every_pair, x, y, gamma, band, own, torch.float32)
    _fill(out, out.isnan().nonzero()[:, 0].int(), x, y, gamma, band, own, torch.float64)
    return out


def _fill(
    out: Tensor,
    pairs: Tensor,
    x: _Group,
    y: _Group,
    gamma: float,
    band: int,
    own: bool,
    dtype: torch.dtype,
) -> None:
    if not len(pairs):
        return
    softness, width = max(gamma / LOG2_E, 1e-300), len(y.values)
    constants = out.new_tensor([gamma, softness, 1 / softness, torch.finfo(dtype).max]).to(dtype)
    programs = min(
        math.ceil(len(pairs) / LANES), _SCRATCH_BYTES // (width * LANES * dtype.itemsize)
    )
    scratch = constants.new_empty((programs, width, LANES))
    series = x.values, x.lengths, x.centres, x.half_ranges, y.values, y.lengths
    sizes = len(x), len(y), int(own), width, band
    form = gamma > 0, band < max(len(x.values), width), STRIP, LANES
    with torch.cuda.device_of(out):
        for part in pairs.split(programs * LANES):
            launch = gpu_kernel.fill[math.ceil(len(part) / LANES),]
            launch(*series, part, out, constants, scratch, len(part), *sizes, *form)
