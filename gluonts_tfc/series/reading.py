"""A GluonTS dataset, checked and packed."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import starmap
from typing import Any

import numpy as np
import pandas as pd

from gluonts_tfc.core import frequency
from gluonts_tfc.core.limits import MAX_SERIES_LENGTH
from gluonts_tfc.series.details import Details, read_details
from gluonts_tfc.series.packed import PackedSeries, pack_batches
from gluonts_tfc.series.ragged import SERIES_AT_ONCE, Ragged, in_batches

_MAPPINGS = (dict, Mapping)  # asking for `dict` first is several times faster
_UNOBSERVED = (
    "has no observed value. Remove it, or if it is yet to start, give it an empty target and "
    "static groups or 'like'."
)


def pack(
    dataset: Iterable[Mapping[str, Any]], freq: str | None = None, name: str = "the dataset"
) -> PackedSeries:
    """Check and pack a dataset. With a `freq`, every entry must have that frequency."""
    batches = read_batches(dataset, freq, name)
    packed = pack_batches((details, targets) for _, details, targets in batches)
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
) -> Iterator[tuple[list[Mapping[str, Any]], list[Details], Ragged]]:
    """The entries, details and values of up to `size` series at a time, all checked."""

    def read(position: int, entry: Mapping[str, Any]) -> tuple[Any, np.ndarray]:
        values, item_id = _unchecked_values(entry, position, freq, name), identify(entry, position)
        try:
            return (entry, read_details(entry, item_id)), values
        except ValueError as error:
            raise _refusal(item_id, name, str(error)) from None

    for labels, targets in in_batches(starmap(read, enumerate(dataset)), size):
        entries, details = map(list, zip(*labels, strict=True))
        finite = np.isfinite(targets.lows) & np.isfinite(targets.highs)
        for row in np.flatnonzero(~finite).tolist():
            _check_values(targets[row], details[row].item_id, name)
        yield entries, details, targets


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
    if not len(target) and not _is_planned(entry):
        raise refusal(_UNOBSERVED)
    return np.ma.filled(target, np.nan)


def _is_planned(entry: Mapping[str, Any]) -> bool:
    """Whether something but its values tells what kind of series it is."""
    details = read_details({key: entry[key] for key in entry if "dynamic" not in key}, None)
    return bool(details.static or details.like)


def _check_values(target: np.ndarray, item_id: Any, name: str) -> None:
    if np.isinf(target).any():
        index = np.isinf(target).argmax()
        problem = f"has an infinity at index {index}. Replace it, with NaN for a gap."
        raise _refusal(item_id, name, problem)
    if len(target) and np.isnan(target).all():
        raise _refusal(item_id, name, _UNOBSERVED)


def _refusal(item_id: Any, name: str, problem: str) -> ValueError:
    return ValueError(f"Series {item_id!r} of {name} {problem}")


@cache
def _agree(found: pd.offsets.BaseOffset, freq: str) -> bool:
    wanted = frequency.step(freq)
    try:
        return frequency.step(found.freqstr) == wanted
    except ValueError:  # finer than seconds
        return False
