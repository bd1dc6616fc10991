"""The arguments of the public functions, checked, and series packed end to end."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

MAX_LENGTH = 100_000
MAX_RESULTS = 1_000_000_000
MAX_MAGNITUDE = 1e100  # sums of squares stay finite

Collection = np.ndarray | Iterable[ArrayLike]


@dataclass(frozen=True)
class Packed:
    """Series `i` is `values[bounds[i]:bounds[i + 1]]`."""

    values: np.ndarray  # (points,) float64
    bounds: np.ndarray  # (series + 1,) int64

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.bounds)

    @cached_property
    def longest(self) -> int:
        return int(self.lengths.max(initial=0))

    @property
    def ragged(self) -> bool:
        return self.longest * len(self) != len(self.values)

    @cached_property
    def by_length(self) -> np.ndarray:
        """Positions from shortest to longest: series that run side by side should end together."""
        return np.argsort(self.lengths.astype(np.min_scalar_type(self.longest)), kind="stable")


def pack(collection: Collection, name: str) -> Packed:
    try:
        values, lengths = _flatten(collection)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name} is not a set of real-valued series ({error}). "
            "Pass a (series, time) array or a list of 1-D series; [x] for one series."
        ) from None
    if not 1 <= lengths.min(initial=1) <= lengths.max(initial=1) <= MAX_LENGTH:
        series = np.argmax((lengths < 1) | (lengths > MAX_LENGTH))
        raise ValueError(
            f"Series {series} of {name} has {lengths[series]:,} points. "
            f"Pass series of 1 to {MAX_LENGTH:,} points."
        )
    bounds = np.concatenate([[0], np.cumsum(lengths)])
    values = np.ascontiguousarray(values, np.float64).reshape(-1)
    if not -MAX_MAGNITUDE <= values.min(initial=0) <= values.max(initial=0) <= MAX_MAGNITUDE:
        point = np.argmin(np.abs(values) <= MAX_MAGNITUDE)
        series = np.searchsorted(bounds, point, "right") - 1
        raise ValueError(
            f"Series {series} of {name} has {values[point]} at index {point - bounds[series]}. "
            f"Values must be finite and within {MAX_MAGNITUDE:g}: fill or drop gaps, and pass "
            "series of unequal length as a list, without padding."
        )
    # numba compiles once for writable arrays and again for read-only ones, so give it one kind.
    values.flags.writeable = False
    return Packed(values, bounds)


def _flatten(collection: Any) -> tuple[np.ndarray, np.ndarray]:
    """The values in order, with NaN for masked ones, and the length of each series."""
    if hasattr(collection, "shape") and np.asarray(collection).dtype != object:
        values = np.asanyarray(collection)
        if values.ndim != 2:
            raise ValueError(f"its shape is {values.shape}")
        lengths = np.full(len(values), values.shape[1])
    else:
        parts = list(collection)
        lengths = np.fromiter(map(len, parts), np.int64, len(parts))
        masked = any(issubclass(kind, np.ma.MaskedArray) for kind in set(map(type, parts)))
        values = (np.ma.concatenate if masked else np.concatenate)(parts or [[]])
        if values.ndim != 1:
            raise ValueError("its series are not 1-D")
    if values.dtype.kind not in "biuf":
        raise ValueError(f"its values are of type {values.dtype}")
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(np.float64), np.nan)
    return values, lengths


def check_gamma(gamma: Any) -> float:
    if not isinstance(gamma, Real) or not 0 <= float(gamma) <= MAX_MAGNITUDE:
        raise ValueError(
            f"gamma={gamma!r} is invalid. Pass a number from 0 (plain DTW) to {MAX_MAGNITUDE:g}."
        )
    return float(gamma)


def check_band(band: Any) -> int:
    return MAX_LENGTH if band is None else min(check_count(band, "band", 0), MAX_LENGTH)


def check_count(count: Any, name: str, least: int) -> int:
    if isinstance(count, bool) or not isinstance(count, Integral) or int(count) < least:
        raise ValueError(f"{name}={count!r} is not allowed. Pass an integer of at least {least}.")
    return int(count)


def check_result_size(rows: int, columns: int, remedy: str) -> None:
    if rows * columns > MAX_RESULTS:
        raise ValueError(
            f"The result would have {rows:,} x {columns:,} entries; "
            f"the limit is {MAX_RESULTS:,}. {remedy}"
        )
