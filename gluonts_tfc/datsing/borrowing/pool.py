"""Series on the target's calendar, read as square roots.

Roots keep a change of unit a plain factor, as logarithms do, but they let zeros through and even
out the noise of counts.
"""

from dataclasses import dataclass, replace

import numpy as np

from gluonts_tfc.core.task import Task
from gluonts_tfc.datsing.borrowing.periods import position
from gluonts_tfc.members.shocks import Ignored
from gluonts_tfc.series import PackedSeries


@dataclass(frozen=True)
class Pool:
    """Series from their launch on: their first value that is neither missing nor zero."""

    series: PackedSeries
    ends: np.ndarray  # (series,) the `position` after each one's last step; NaN if it is undated
    offset: float = 0.0  # is added to every value, where most series go below zero

    @classmethod
    def of(cls, series: PackedSeries, task: Task, offset: float = 0.0) -> "Pool":
        series, freq = Ignored(task).remove(series) if task.ignore else series, task.freq
        starts = [position(each.start, freq) if each.dated else np.nan for each in series.details]
        ends = np.array(starts, float) + series.skipped + series.lengths
        waits, rows = np.zeros(len(series), int), np.flatnonzero(series.lengths)
        for row in rows[~(np.abs(series.values[series.starts[rows]]) > 0)]:
            waits[row] = (np.abs(series[row]) > 0).argmax()
        return cls(series, ends, offset).part(waits, series.lengths)

    def __len__(self) -> int:
        return len(self.series)

    @property
    def lengths(self) -> np.ndarray:
        return self.series.lengths

    @property
    def launches(self) -> np.ndarray:
        return self.ends - self.lengths

    @property
    def dated(self) -> np.ndarray:
        return np.isfinite(self.ends)

    def select(self, rows: np.ndarray | slice) -> "Pool":
        return replace(self, series=self.series.select(rows), ends=self.ends[rows])

    def at_most(self, count: int) -> "Pool":
        """Evenly spread rows. They are sorted by a hash, so that is a fair sample."""
        return self.select(slice(None, None, -(-len(self) // count) or 1))

    def part(self, firsts: np.ndarray | int, lasts: np.ndarray | int) -> "Pool":
        """The steps from `firsts` up to `lasts` of each series, as far as it has them."""
        series = self.series
        first, last = (np.clip(each, 0, self.lengths).astype(int) for each in (firsts, lasts))
        starts, ends = series.starts + first, series.starts + last
        cut = replace(series, starts=starts, ends=ends, skipped=series.skipped + first)
        return replace(self, series=cut, ends=self.launches + last)

    def until(self, end: float) -> "Pool":
        """Without what is dated from the position `end` on, and the series that this empties."""
        cut = self.part(0, np.fmin(end - self.launches, self.lengths))
        return cut.select(cut.lengths > 0)

    def values(self, firsts: np.ndarray | int, width: int) -> np.ndarray:
        """(series, width) packed values from the steps `firsts` on, with NaN outside a series."""
        steps = np.broadcast_to(firsts, len(self)).astype(int)[:, None] + np.arange(width)
        inside = (steps >= 0) & (steps < self.lengths[:, None])
        values = np.full(steps.shape, np.nan)
        values[inside] = self.series.values[(steps + self.series.starts[:, None])[inside]]
        return values

    @property
    def shifts(self) -> np.ndarray:
        """(series,): a packed value plus this is the square of its root."""
        return (self.series.origins + self.offset) / self.series.units

    def squares(self, firsts: np.ndarray | int, width: int) -> np.ndarray:
        return self.values(firsts, width) + self.shifts[:, None]

    def roots(self, firsts: np.ndarray | int, width: int) -> np.ndarray:
        return np.sqrt(self.squares(firsts, width).clip(0))
