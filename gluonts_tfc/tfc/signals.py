"""Multichannel recordings, in whatever form users hold them, checked and packed."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, groupby, starmap
from typing import Any

import numpy as np
import torch
from gluonts.itertools import batcher
from scipy.sparse import issparse
from sklearn.utils import check_array
from torch import Tensor

from gluonts_tfc.core.limits import MAX_SERIES_LENGTH
from gluonts_tfc.datasets.recordings import Recordings
from gluonts_tfc.series.reading import identify
from gluonts_tfc.tfc.scales import Lengths

_POINTS_AT_ONCE = 2**18  # about 30 MB of feature maps
_MAX_JOINT_CHANNELS = 8
_QUIETEST_CHANNEL = 0.25
_SMALLEST_LEVEL = 1e-15
_SWAPPED = (
    "The axes look swapped: we need (series, channels, time), and tslearn puts time second. "
    "Transpose each series, as with X.swapaxes(1, 2)"
)


@dataclass(frozen=True)
class Signals:
    """Centred and scaled series without gaps, laid end to end."""

    values: Tensor  # (channels, points)
    starts: Tensor  # (series,)
    lengths: Tensor  # (series,)
    levels: Tensor  # (series, channels, 3): logs of the divisor and the RMS, and mean / RMS
    stuck: Tensor  # (series, channels): whether the channel has one value most of the time
    missing: Tensor  # (series, channels): whether it has no value at all
    ids: list[Any]

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def channels(self) -> int:
        return len(self.values)

    @property
    def task_lengths(self) -> Lengths:
        return Lengths(int(self.lengths.min()), int(self.lengths.median()), int(self.lengths.max()))

    @property
    def common_length(self) -> int | None:
        return int(self.lengths[0]) if (self.lengths == self.lengths[0]).all() else None

    @property
    def joint_channels(self) -> int:
        """How many channels a network for these signals should read at once."""
        return math.ceil(self.channels / math.ceil(self.channels / _MAX_JOINT_CHANNELS))

    def take(self, rows: Tensor) -> "Signals":
        """These series alone. Their values are not copied."""
        columns = self.starts, self.lengths, self.levels, self.stuck, self.missing
        starts, lengths, levels, stuck, missing = (each[rows] for each in columns)
        ids = [self.ids[row] for row in rows.tolist()]
        return Signals(self.values, starts, lengths, levels, stuck, missing, ids)

    def channel_groups(self, size: int) -> Tensor:
        """All channels in groups of `size`, as (groups, size), starting over to fill the last."""
        groups = math.ceil(self.channels / size)
        return torch.arange(groups * size).view(groups, size) % self.channels

    def crop(self, rows: Tensor, channels: Tensor, offsets: Tensor, length: int) -> Tensor:
        """(rows, size, length) from `channels` (rows, size). A series that runs out repeats."""
        points = (offsets[:, None] + torch.arange(length)) % self.lengths[rows, None]
        points += self.starts[rows, None]
        return self.values[channels[..., None], points[:, None]]

    def whole(self, rows: Tensor, size: int) -> tuple[Tensor, Tensor]:
        """Equally long series and their levels, with a row for each group of `size` channels."""
        groups = self.channel_groups(size)
        series = self.values.unfold(1, int(self.lengths[rows[0]]), 1)[:, self.starts[rows]]
        return (
            series.transpose(0, 1)[:, groups].flatten(0, 1),
            self.levels[rows][:, groups].flatten(0, 1),
        )

    def batches(self) -> Iterator[Tensor]:
        """Rows in batches of one length: padding would change an embedding."""
        lengths, order = self.lengths.sort(stable=True)
        lengths, counts = lengths.unique_consecutive(return_counts=True)
        for length, group in zip(lengths.tolist(), order.split(counts.tolist()), strict=True):
            yield from group.split(_rows_at_once(self.channels * max(length, 64)))


def read_signals(X: Any, check_axes: bool = True) -> Signals:
    """Pack a 3-D or 2-D array, a list of series of any lengths, `Recordings` or a dataset."""
    if isinstance(X, Signals):
        return X
    values: list[np.ndarray] = []
    lengths: list[np.ndarray] = []
    levels, stuck, missing = [], [], []
    ids: list[Any] = []
    for names, block in chain.from_iterable(starmap(_without_padding, _blocks(X))):
        count, channels, length = block.shape
        if values and channels != len(values[0]):
            raise ValueError(
                f"Series {names[0]!r} has {channels} channels, but earlier ones have "
                f"{len(values[0])}. Give all the same channels, with NaN for a missing one."
                + (f" {_SWAPPED}." if length == lengths[0][0] else "")
            )
        scaled, level = _standardise(_fill_gaps(names, block))
        values.append(scaled.transpose(1, 0, 2).reshape(channels, -1))
        lengths.append(np.full(count, length))
        levels.append(level)
        stuck.append((scaled == scaled[..., length // 2, None]).mean(-1) > 0.5)
        ids.extend(names[:count])
        missing.append(np.isnan(block).all(-1))
    if not values:
        raise ValueError("There is no series in X. Pass at least one.")
    sizes = torch.from_numpy(np.concatenate(lengths))
    if check_axes and len(values[0]) > sizes.max():
        raise ValueError(
            f"X has {len(values[0])} channels but only {int(sizes.max())} time steps. "
            f"{_SWAPPED}, or set check_axes=False if they are right."
        )
    return Signals(
        torch.from_numpy(np.concatenate(values, 1)),
        sizes.cumsum(0) - sizes,
        sizes,
        torch.from_numpy(np.concatenate(levels)),
        torch.from_numpy(np.concatenate(stuck)),
        torch.from_numpy(np.concatenate(missing)),
        ids,
    )


def as_recordings(X: Any) -> Recordings:
    """Any form that `read_signals` takes, with its values as they are."""
    if isinstance(X, Recordings):
        return X
    named = [pair for names, block in _blocks(X) for pair in zip(names, block, strict=False)]
    return Recordings([each for _, each in named], ids=[name for name, _ in named])


def is_array(X: Any) -> bool:
    return hasattr(X, "__array__") or issparse(X)


def _rows_at_once(points: int) -> int:
    return max(_POINTS_AT_ONCE // max(points, 1), 1)


def _blocks(X: Any) -> Iterator[tuple[Any, np.ndarray]]:
    """Names and (series, channels, time) values, a few equally long series at a time."""
    if isinstance(X, Recordings):
        X = [
            {"item_id": name, "target": each}
            for name, each in zip(X.ids.tolist(), X.series, strict=True)
        ]
    if is_array(X) and not (getattr(X, "ndim", 0) == 1 and X.dtype == object):
        if np.ma.isMaskedArray(X):
            X = np.ma.filled(X.astype(float), np.nan)
        array = check_array(X, ensure_all_finite=False, allow_nd=True, input_name="X")
        if array.ndim > 3:
            raise ValueError(f"X has shape {array.shape}. Pass (series, channels, time).")
        array = array if array.ndim == 3 else array[:, None]
        _check_length(0, array)
        step = _rows_at_once(array[0].size)
        for first in range(0, len(array), step):
            yield range(first, len(array)), array[first : first + step]
        return
    if isinstance(X, str | Mapping) or not isinstance(X, Iterable):
        raise ValueError(
            f"X is a {type(X).__name__}. Pass an array, a list of series or a GluonTS dataset."
        )
    for shape, alike in groupby(_named_series(X), lambda named: named[1].shape):
        for batch in batcher(alike, _rows_at_once(math.prod(shape))):
            names, series = zip(*batch, strict=True)
            yield names, np.array(series)


def _named_series(X: Iterable[Any]) -> Iterator[tuple[Any, np.ndarray]]:
    for position, entry in enumerate(X):
        name = identify(entry, position)
        try:
            target = entry["target"] if isinstance(entry, Mapping) else entry
            series = np.ma.filled(np.asanyarray(target, dtype=float), np.nan)
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(
                f"Series {name!r} is neither numbers nor a dict with a numeric 'target' ({error})."
            ) from None
        if series.ndim not in (1, 2):
            raise ValueError(
                f"Series {name!r} has shape {series.shape}. Give each series as (time,) or "
                "(channels, time), and a single one as [series]."
            )
        _check_length(name, series)
        yield name, np.atleast_2d(series).copy()  # a generator may fill the same array again


def _check_length(name: Any, series: np.ndarray) -> None:
    if series.shape[-1] > MAX_SERIES_LENGTH:
        raise ValueError(
            f"Series {name!r} has {series.shape[-1]:,} points; the limit is "
            f"{MAX_SERIES_LENGTH:,}. Cut it into windows."
        )


def _without_padding(names: Any, block: np.ndarray) -> Iterator[tuple[Any, np.ndarray]]:
    """Cut off the points at either end at which all channels are NaN."""
    seen = ~np.isnan(block).all(1)
    if not seen.size or seen[:, [0, -1]].all():
        yield names, block
        return
    for row, (first, padding) in enumerate(
        zip(seen.argmax(1), seen[:, ::-1].argmax(1), strict=True)
    ):
        yield [names[row]], block[row : row + 1, :, first : block.shape[-1] - padding]


def _fill_gaps(names: Any, block: np.ndarray) -> np.ndarray:
    """A float64 copy with straight lines across gaps, and zeros for a channel that is missing."""
    block = block.astype(np.float64)
    time = np.arange(block.shape[-1])
    for row in np.flatnonzero(~np.isfinite(block).all((1, 2)) | (not block.size)):
        if np.isinf(block[row]).any():
            raise ValueError(
                f"Series {names[row]!r} has an infinity. Replace it, with NaN for a gap."
            )
        if np.isnan(block[row]).all():
            raise ValueError(f"Series {names[row]!r} has no observed value. Remove it.")
        for channel in block[row]:
            seen = ~np.isnan(channel)
            channel[:] = np.interp(time, time[seen], channel[seen]) if seen.any() else 0.0
    return block


def _standardise(block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centre and scale `block`, which is overwritten, and return it with its levels.

    Channels share one scale, since their relative sizes carry meaning. A quiet channel, which
    may just be in other units, is raised so that the network still hears it.
    """
    first = block[..., :1].copy()
    block -= first  # leaves exact zeros of a constant channel
    mean = block.mean(-1, keepdims=True)
    block -= mean
    mean += first
    variance = np.einsum("sct,sct->sc", block, block)[..., None] / block.shape[-1]
    spread = np.sqrt(variance)
    joint = np.sqrt(variance.mean(1, keepdims=True))
    scale = np.minimum(joint, spread / _QUIETEST_CHANNEL) + _SMALLEST_LEVEL
    size = np.hypot(mean, spread) + _SMALLEST_LEVEL
    levels = np.concatenate([np.log(scale), np.log(size), mean / size], -1)
    block /= scale
    return block.astype(np.float32), levels.astype(np.float32)
