"""A GluonTS dataset, checked and packed into one flat array."""

import warnings
from array import array
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from gluonts_tfc.core import frequency
from gluonts_tfc.core.limits import MAX_SERIES_LENGTH
from gluonts_tfc.series.ragged import SERIES_AT_ONCE, Ragged, in_batches

_COVARIATES = ("feat_dynamic_real", "feat_dynamic_cat", "past_feat_dynamic_real")
_STATIC_COVARIATES = ("feat_static_real", "feat_static_cat")
# Keeps three digits of the changes in float32. Networks cannot tell higher levels apart.
_MAX_LEVEL_OVER_RANGE = 1_000.0
# A window this far below its series' peak would overflow float32 when a loss divides by its scale.
_NEGLIGIBLE = 1e-20
_MAPPINGS = (dict, Mapping)  # asking for `dict` first is several times faster
_UNOBSERVED = "has no observed value. Remove it."


@dataclass(frozen=True)
class PackedSeries:
    """Series `i` is `values[starts[i]:ends[i]] * units[i] + origins[i]`, with NaN for gaps.

    The origin is 0 unless the level dwarfs the changes, so signs and ratios keep their meaning.
    """

    values: np.ndarray  # (points,) float32, within [-1, 1]
    starts: np.ndarray  # (series,) int64
    ends: np.ndarray  # (series,) int64
    units: np.ndarray  # (series,) float64
    origins: np.ndarray  # (series,) float64
    ids: np.ndarray  # (series,) object: `item_id`, or the position where there is none

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: int) -> np.ndarray:
        return self.values[self.starts[index] : self.ends[index]]

    @property
    def lengths(self) -> np.ndarray:
        return self.ends - self.starts

    def select(self, rows: np.ndarray) -> "PackedSeries":
        """The series at these positions or under this mask, sharing the same values."""
        columns = (self.starts, self.ends, self.units, self.origins, self.ids)
        return PackedSeries(self.values, *(column[rows] for column in columns))

    def without_last(self, points: np.ndarray | int) -> "PackedSeries":
        return replace(self, ends=np.maximum(self.ends - points, self.starts))


def pack_arrays(targets: Iterable[tuple[Any, np.ndarray]]) -> PackedSeries:
    """Pack (id, values) pairs, without checking them."""
    return pack_batches(in_batches(targets))


def pack_batches(batches: Iterable[tuple[list[Any], Ragged]]) -> PackedSeries:
    """Pack (ids, series) batches in one pass, never holding more than one of them in float64."""
    # These grow in place, where joining the batches at the end would hold everything twice.
    values, bounds, units, origins, ids = array("f"), array("q", [0]), array("d"), array("d"), []
    for batch_ids, batch in batches:
        scaled, unit, origin = _scale(batch)
        bounds.frombytes((len(values) + batch.ends).tobytes())
        values.frombytes(scaled.tobytes())
        units.frombytes(unit.tobytes())
        origins.frombytes(origin.tobytes())
        ids += batch_ids
    edges = np.frombuffer(bounds, np.int64)
    return PackedSeries(
        np.frombuffer(values, np.float32),
        edges[:-1],
        edges[1:],
        np.frombuffer(units),
        np.frombuffer(origins),
        np.fromiter(ids, object, len(ids)),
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
    shifts = np.cumsum([0, *(len(part.values) for part in parts[:-1])])
    return PackedSeries(
        np.concatenate([part.values for part in parts]),
        np.concatenate([part.starts + shift for part, shift in zip(parts, shifts, strict=True)]),
        np.concatenate([part.ends + shift for part, shift in zip(parts, shifts, strict=True)]),
        np.concatenate([part.units for part in parts]),
        np.concatenate([part.origins for part in parts]),
        np.concatenate([part.ids for part in parts]),
    )


def pack(
    dataset: Iterable[Mapping[str, Any]], freq: str | None = None, name: str = "the dataset"
) -> PackedSeries:
    """Check and pack a dataset. With a `freq`, every entry must have that frequency."""
    batches = read_batches(dataset, freq, name)
    packed = pack_batches((ids, targets) for _, ids, targets in batches)
    if not len(packed):
        raise ValueError(f"There is no series in {name}. Pass at least one.")
    return packed


def identify(entry: Mapping[str, Any], position: int) -> Any:
    item_id = entry.get("item_id") if isinstance(entry, _MAPPINGS) else None
    return position if item_id is None else item_id


def read_batches(
    dataset: Iterable[Mapping[str, Any]],
    freq: str | None,
    name: str = "the dataset",
    size: int = SERIES_AT_ONCE,
) -> Iterator[tuple[list[Mapping[str, Any]], list[Any], Ragged]]:
    """The entries, ids and values of up to `size` series at a time, checked as by `read_target`."""
    labelled = (
        ((entry, identify(entry, position)), _unchecked_values(entry, position, freq, name))
        for position, entry in enumerate(dataset)
    )
    for labels, targets in in_batches(labelled, size):
        entries, ids = map(list, zip(*labels, strict=True))
        for row in np.flatnonzero(~(np.isfinite(targets.lows) & np.isfinite(targets.highs))):
            _check_values(targets[row], ids[row], name)
        yield entries, ids, targets


def read_target(
    entry: Mapping[str, Any], position: int, freq: str | None, name: str = "the dataset"
) -> np.ndarray:
    """The entry's values as (time,) float64, or an error that names the series."""
    target = _unchecked_values(entry, position, freq, name)
    _check_values(target, identify(entry, position), name)
    return target


def _unchecked_values(
    entry: Mapping[str, Any], position: int, freq: str | None, name: str
) -> np.ndarray:
    """All of `read_target` that needs no look at each point."""

    def refusal(problem: str) -> ValueError:
        return _refusal(identify(entry, position), name, problem)

    if not isinstance(entry, _MAPPINGS) or "target" not in entry:
        raise refusal(
            "is not a dict with 'start' and 'target'. Pass a GluonTS dataset; "
            "gluonts_tfc.datasets.load_dataset makes one from a name, a file or a frame."
        )
    if freq is not None:
        start = entry.get("start")
        if not isinstance(start, pd.Period):
            raise refusal(f"has start={start!r}. Give it a pandas Period, as ListDataset does.")
        if not _agree(start.freq, freq):
            raise refusal(
                f"has frequency {start.freqstr!r}, but the model has freq={freq!r}. "
                "Set freq to the data's, or resample the data."
            )
    try:
        target = np.asarray(entry["target"])
        if target.dtype.kind in "cmM":
            raise TypeError(f"its type is {target.dtype}")
        if target.size <= MAX_SERIES_LENGTH:
            target = np.asanyarray(entry["target"], np.float64)
    except (TypeError, ValueError) as error:
        raise refusal(f"is not numeric ({error}). Use numbers, and NaN for gaps.") from None
    if target.ndim != 1:
        raise refusal(
            f"has shape {target.shape}, but the models are univariate. "
            "Pass each variable as a series of its own."
        )
    if len(target) > MAX_SERIES_LENGTH:
        raise refusal(
            f"has {len(target):,} points; the limit is {MAX_SERIES_LENGTH:,}. Keep the latest."
        )
    if not len(target):
        raise refusal(_UNOBSERVED)
    return np.ma.filled(target, np.nan)


def _check_values(target: np.ndarray, item_id: Any, name: str) -> None:
    if np.isinf(target).any():
        index = np.isinf(target).argmax()
        problem = f"has an infinity at index {index}. Replace it, with NaN for a gap."
        raise _refusal(item_id, name, problem)
    if np.isnan(target).all():
        raise _refusal(item_id, name, _UNOBSERVED)


def _refusal(item_id: Any, name: str, problem: str) -> ValueError:
    return ValueError(f"Series {item_id!r} of {name} {problem}")


def warn_of_covariates(dataset: Iterable[Mapping[str, Any]]) -> None:
    found: set[str] = set()
    for position, entry in enumerate(dataset):
        found.update(field for field in _COVARIATES if field in entry)
        # GluonTS's own datasets carry the row number as a category, which tells nothing.
        found.update(
            field
            for field in _STATIC_COVARIATES
            if field in entry and np.ravel(entry[field]).tolist() != [position]
        )
    if found:
        warnings.warn(
            f"The models are univariate, so {', '.join(sorted(found))} will not be used. "
            "Drop these fields to silence this warning.",
            stacklevel=4,
        )


@cache
def _agree(found: pd.offsets.BaseOffset, freq: str) -> bool:
    wanted = frequency.step(freq)
    try:
        return frequency.step(found.freqstr) == wanted
    except ValueError:  # finer than seconds
        return False
