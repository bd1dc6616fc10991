"""Series in one flat array, with their dates and covariates."""

import zlib
from array import array
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from functools import cache
from typing import Any

import numpy as np

from gluonts_tfc.core import clock
from gluonts_tfc.series.details import Details
from gluonts_tfc.series.ragged import Ragged, in_batches

# Keeps three digits of the changes in float32. Networks cannot tell higher levels apart.
_MAX_LEVEL_OVER_RANGE = 1_000.0
# A window this far below its series' peak would overflow float32 when a loss divides by its scale.
_NEGLIGIBLE = 1e-20


@dataclass(frozen=True, eq=False)
class PackedSeries:
    """Series `i` is `values[starts[i]:ends[i]] * units[i] + origins[i]`, with NaN for gaps.

    The origin is 0 unless the level dwarfs the changes, so signs and ratios keep their meaning.
    """

    values: np.ndarray  # (points,) float32, within [-1, 1]
    starts: np.ndarray  # (series,) int64
    ends: np.ndarray  # (series,) int64
    units: np.ndarray  # (series,) float64
    origins: np.ndarray  # (series,) float64
    details: np.ndarray  # (series,) `Details`: the id, dates and covariates of the whole series
    skipped: np.ndarray  # (series,) int64: the whole series' points before `starts`
    training_rows: np.ndarray  # (series,) int64: its row in the training data; -1 if it has none

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: int) -> np.ndarray:
        return self.values[self.starts[index] : self.ends[index]]

    @property
    def lengths(self) -> np.ndarray:
        return self.ends - self.starts

    @property
    def ids(self) -> np.ndarray:
        return np.fromiter((each.item_id for each in self.details), object, len(self))

    def select(self, rows: np.ndarray | slice | list[int]) -> "PackedSeries":
        """The series at these positions or under this mask, sharing the same values."""
        return replace(self, **{name: getattr(self, name)[rows] for name in _COLUMNS})

    def without_last(self, points: np.ndarray | int) -> "PackedSeries":
        return replace(self, ends=np.maximum(self.ends - points, self.starts))

    def latest(self, points: int) -> "PackedSeries":
        """Each series' last `points`."""
        dropped = (self.lengths - points).clip(0)
        return replace(self, starts=self.starts + dropped, skipped=self.skipped + dropped)

    def with_values(self, rows: list[np.ndarray]) -> "PackedSeries":
        """The same series with other values, of the same lengths and in the same units."""
        ends, values = self.lengths.cumsum(), np.concatenate(rows, dtype=np.float32)
        return replace(self, values=values, starts=ends - self.lengths, ends=ends)

    def end_times(self) -> list[int | None]:
        """When each series' last period ends, as `clock` counts; None where it is undated."""
        time, ends = cache(clock.time), (self.skipped + self.lengths).tolist()
        pairs = zip(self.details, ends, strict=True)
        return [time(each.start, end) if each.dated else None for each, end in pairs]

    def until(self, moment: int) -> "PackedSeries":
        """Without the periods that end after `moment`, which can leave a series empty."""
        steps = cache(clock.steps_until)
        kept = [steps(each.start, moment) if each.dated else np.inf for each in self.details]
        return self.without_last((self.skipped + self.lengths - kept).clip(0).astype(int))

    def in_fixed_order(self) -> "PackedSeries":
        """Sorted by content, so that the order in which they were given changes nothing."""
        keys = [
            (zlib.crc32(self[row].data), self.units[row], str(each.item_id))
            for row, each in enumerate(self.details)
        ]
        return self.select(np.array(sorted(range(len(self)), key=keys.__getitem__), int))


_COLUMNS = [field.name for field in fields(PackedSeries)[1:]]


def pack_arrays(targets: Iterable[tuple[Any, np.ndarray]]) -> PackedSeries:
    """Pack (id, values) pairs as undated series, without checking them."""
    return pack_batches(in_batches((Details(item_id), values) for item_id, values in targets))


def pack_batches(batches: Iterable[tuple[list[Details], Ragged]]) -> PackedSeries:
    """Pack batches in one pass, never holding more than one of them in float64."""
    # These grow in place, where joining the batches at the end would hold everything twice.
    values, bounds, units, origins = array("f"), array("q", [0]), array("d"), array("d")
    details: list[Details] = []
    for batch_details, batch in batches:
        scaled, unit, origin = _scale(batch)
        bounds.frombytes((len(values) + batch.ends).tobytes())
        values.frombytes(scaled.tobytes())
        units.frombytes(unit.tobytes())
        origins.frombytes(origin.tobytes())
        details += batch_details
    edges, count = np.frombuffer(bounds, np.int64), len(details)
    return PackedSeries(
        np.frombuffer(values, np.float32),
        edges[:-1],
        edges[1:],
        np.frombuffer(units),
        np.frombuffer(origins),
        np.fromiter(details, object, count),
        skipped=np.zeros(count, np.int64),
        training_rows=np.full(count, -1),
    )


def _scale(series: Ragged) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The values, units and origins of `PackedSeries`."""
    low, high = series.lows, series.highs
    with np.errstate(over="ignore"):  # infinite headroom gives an origin of 0
        headroom = _MAX_LEVEL_OVER_RANGE * (high - low)
        origins = np.maximum(low - headroom, 0.0) + np.minimum(high + headroom, 0.0)
    origins = np.where(high > low, origins, 0.0)
    units = np.maximum(high - origins, origins - low)
    units[units == 0] = 1.0
    scaled = series.values - origins.repeat(series.lengths)
    scaled /= units.repeat(series.lengths)
    scaled = scaled.astype(np.float32)
    scaled[np.abs(scaled) < _NEGLIGIBLE] = 0
    return scaled, units, origins


def concatenate(parts: list[PackedSeries]) -> PackedSeries:
    joined = {name: np.concatenate([getattr(part, name) for part in parts]) for name in _COLUMNS}
    sizes = [0, *(len(part.values) for part in parts[:-1])]
    shifts = np.cumsum(sizes).repeat([len(part) for part in parts])
    joined |= {name: joined[name] + shifts for name in ("starts", "ends")}
    return PackedSeries(np.concatenate([part.values for part in parts]), **joined)
