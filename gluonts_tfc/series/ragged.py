"""Series of unequal length, end to end, so that one numpy call serves hundreds of them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

SERIES_AT_ONCE = 512
_BYTES_AT_ONCE = 2**24


@dataclass(frozen=True)
class Ragged:
    """Series with NaN for gaps. Results have one item a series, which is 0 for an empty one."""

    values: np.ndarray  # (points,) float64
    ends: np.ndarray  # (series,) int64

    def __getitem__(self, row: int) -> np.ndarray:
        return self.values[self.starts[row] : self.ends[row]]

    @cached_property
    def starts(self) -> np.ndarray:
        return np.concatenate([[0], self.ends[:-1]])

    @cached_property
    def lengths(self) -> np.ndarray:
        return self.ends - self.starts

    @cached_property
    def lows(self) -> np.ndarray:
        return self._reduce(np.fmin, self.values, np.float64)

    @cached_property
    def highs(self) -> np.ndarray:
        return self._reduce(np.fmax, self.values, np.float64)

    def count(self, mask: np.ndarray) -> np.ndarray:
        """How many of each series' points `mask` (points,) marks."""
        return self._reduce(np.add, mask, np.int32)

    def _reduce(self, function: np.ufunc, points: np.ndarray, dtype: type) -> np.ndarray:
        result: np.ndarray = np.zeros(len(self.ends), dtype)
        filled = self.lengths > 0
        result[filled] = function.reduceat(points, self.starts[filled], dtype=dtype)
        return result

    def end_gaps(self) -> np.ndarray:
        """How many steps follow the latest observed value."""
        observed = np.append(-1, np.flatnonzero(~np.isnan(self.values)))
        gaps = self.ends - 1 - observed[np.searchsorted(observed, self.ends) - 1]
        return np.minimum(gaps, self.lengths)

    def tails(self, length: int, before_end: np.ndarray) -> "Ragged":
        """Up to `length` points of each series, which stop `before_end` points short of its end."""
        lengths = np.minimum(self.lengths - before_end, length)
        ends = lengths.cumsum()
        points = np.arange(ends[-1]) + (self.ends - before_end - ends).repeat(lengths)
        return Ragged(self.values[points], ends)


def in_batches(
    labelled: Iterable[tuple[Any, np.ndarray]], size: int = SERIES_AT_ONCE
) -> Iterator[tuple[list[Any], Ragged]]:
    """Labels and values of `size` series at a time, or of fewer where they are very long."""
    labelled = iter(labelled)
    while True:
        labels, values, ends = [], bytearray(), []
        for label, series in labelled:
            # Copied at once, as a generator may fill the same array again.
            values += np.asarray(series, np.float64).tobytes()
            labels.append(label)
            ends.append(len(values))
            if len(labels) >= size or len(values) >= _BYTES_AT_ONCE:
                break
        if not labels:
            return
        yield labels, Ragged(np.frombuffer(values), np.array(ends) // 8)
