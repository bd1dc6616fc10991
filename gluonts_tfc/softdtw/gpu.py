"""Matrices and searches on a CUDA device. Tiles and the running best stay there until the end."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from gluonts_tfc.softdtw import gpu_kernel
from gluonts_tfc.softdtw.gpu_kernel import BLOCK, STRIP
from gluonts_tfc.softdtw.inputs import Batch
from gluonts_tfc.softdtw.kernel import DRIFT, ENTROPY, LOG2_E, ROUNDING, TOLERANCE

_TILE_FLOATS = 2**26  # of scratch rows and bookkeeping: a quarter of a gigabyte in float32
_BOOKKEEPING = 32  # floats for each pair


@dataclass(frozen=True)
class _Group:
    """Series of similar length, side by side on the device."""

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

    def matrix(self, a: Batch, b: Batch, gamma: float, band: int, divergence: bool) -> np.ndarray:
        out = np.empty((len(a), len(b)))
        for x, y, distances in self._tiles(a, b, gamma, band, divergence):
            where = np.ix_(x.positions.cpu().numpy(), y.positions.cpu().numpy())
            out[where] = distances.cpu().numpy()
        return out

    def search(
        self, queries: Batch, pool: Batch, k: int, gamma: float, band: int, approximate: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        best = torch.full((len(queries), k), torch.inf, dtype=torch.float64, device=self.device)
        positions = torch.zeros_like(best, dtype=torch.int64)
        for x, y, distances in self._tiles(queries, pool, gamma, band, divergence=True):
            values = torch.cat([best[x.positions], distances], 1)
            places = torch.cat([positions[x.positions], y.positions.expand(len(x), -1)], 1)
            # topk breaks ties anyhow, so it only finds the cut-off; ties there go by position.
            cut = values.topk(k, largest=False).values[:, -1:]
            priority = torch.where(values == cut, places, torch.where(values < cut, -1, len(pool)))
            kept = priority.topk(k, largest=False, sorted=False).indices
            best[x.positions] = values.gather(1, kept)
            positions[x.positions] = places.gather(1, kept)
        return best.cpu().numpy(), positions.cpu().numpy()

    def _tiles(
        self, a: Batch, b: Batch, gamma: float, band: int, divergence: bool
    ) -> Iterator[tuple[_Group, _Group, Tensor]]:
        pairs = max(1, _TILE_FLOATS // (max(a.longest, b.longest) + _BOOKKEEPING))
        width = min(len(b), max(1, pairs // min(len(a), 256)))

        def half_own(group: _Group) -> Tensor:
            each = torch.arange(len(group), device=self.device)
            if divergence and gamma:
                return _distances(group, group, each, each, gamma, band) / 2
            return torch.zeros_like(each)

        row_groups = [(x, half_own(x)) for x in self._groups(a, pairs // width)]
        for y in self._groups(b, width):
            y_terms = half_own(y)
            for x, x_terms in row_groups:
                pair = torch.arange(len(x) * len(y), device=self.device)
                distances = _distances(x, y, pair // len(y), pair % len(y), gamma, band)
                yield x, y, distances.view(len(x), len(y)) - y_terms - x_terms[:, None]

    def _groups(self, batch: Batch, size: int) -> Iterator[_Group]:
        values, bounds, order = (
            torch.tensor(array, device=self.device)
            for array in (batch.values, batch.bounds, batch.by_length)
        )
        for positions in order.split(size):
            starts, lengths = bounds[positions], bounds[positions + 1] - bounds[positions]
            time = torch.arange(int(lengths[-1]), device=self.device)[:, None]
            table = values[starts + torch.minimum(time, lengths - 1)]
            low, high = table.aminmax(dim=0)
            yield _Group(positions, table, lengths.int(), (low + high) / 2, (high - low) / 2)


def _distances(x: _Group, y: _Group, a: Tensor, b: Tensor, gamma: float, band: int) -> Tensor:
    """Soft-DTW of each `x[a[p]]` and `y[b[p]]`, in float32 and, where unsafe, in float64."""
    result = _launch(x, y, a, b, gamma, band, torch.float32)
    steps = (x.lengths[a] + y.lengths[b]).double()
    blur = x.half_ranges[a] * ROUNDING
    # As on the CPU, but here rounding is relative to the path's cost, which may dwarf the result.
    path_cost = (result + steps * (ENTROPY * gamma)).abs()
    error = steps * (ROUNDING * gamma + blur * blur + DRIFT * path_cost)
    error += blur * (steps * path_cost).sqrt()
    unsafe = (~(result.abs().clamp(min=1) * TOLERANCE - error >= 0)).nonzero()[:, 0]
    if len(unsafe):
        result[unsafe] = _launch(x, y, a[unsafe], b[unsafe], gamma, band, torch.float64)
    return result


def _launch(
    x: _Group, y: _Group, a: Tensor, b: Tensor, gamma: float, band: int, dtype: torch.dtype
) -> Tensor:
    count, device = len(a), a.device
    a, b = (torch.nn.functional.pad(index, (0, -count % BLOCK)) for index in (a, b))
    rows, columns = -(-len(x.values) // STRIP) * STRIP, len(y.values)
    n, m = x.lengths[a[:count]], y.lengths[b[:count]]
    behind, ahead = (
        rows + band - int(torch.minimum(n, m).min()),
        band - rows + int(torch.maximum(n, m).max()),
    )
    softness = max(gamma / LOG2_E, 1e-300)
    constants = torch.tensor([1 / softness, softness], dtype=torch.float64).to(device, dtype)
    edge = torch.full((len(a) * columns,), torch.inf, dtype=dtype, device=device)
    out = torch.empty(len(a), dtype=dtype, device=device)
    arrays = x.values, x.lengths, x.centres, y.values, y.lengths, a, b, constants, edge, out
    sizes = len(x), len(y), rows, columns, behind, ahead, band
    with torch.cuda.device_of(out):
        gpu_kernel.pairs[len(a) // BLOCK,](*arrays, *sizes, SOFT=gamma > 0, LANES=BLOCK)
    return out[:count].double()
