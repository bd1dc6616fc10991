"""All series laid end to end, with a slot for each period."""

from dataclasses import dataclass

import numpy as np

from gluonts_tfc.core import frequency
from gluonts_tfc.core.limits import MAX_SERIES_LENGTH
from gluonts_tfc.datasets.tables.spacing import Timeline


@dataclass(frozen=True)
class Slots:
    # Each of these is (series,).
    firsts: np.ndarray  # the ordinal of the first period
    lengths: np.ndarray  # from the first value to the last
    spans: np.ndarray  # and on to the last row, where that holds future covariates
    # (points,) The points outside their series share a spare slot at the end.
    of_points: np.ndarray

    @property
    def begins(self) -> np.ndarray:
        return np.cumsum(self.spans) - self.spans

    def has_row(self) -> np.ndarray:
        has_row = np.zeros(self.spans.sum() + 1, bool)
        has_row[self.of_points] = True
        return has_row[:-1]

    def gather(self, values: np.ndarray, add_up: bool = False) -> np.ndarray:
        """The mean or the sum of the points' values in each slot; NaN where there is none."""
        slots, spare = self.of_points, self.spans.sum()
        if np.isnan(values).any():
            slots = np.where(np.isnan(values), spare, slots)
        counts = np.zeros(spare + 1, np.int32)
        np.add.at(counts, slots, np.int32(1))
        counts = counts[:-1]
        if counts.max(initial=0) > 2:  # the last digit of a sum depends on the order of its terms
            order = np.argsort(values)
            slots, values = slots[order], values[order]
        sums = np.zeros(spare + 1)
        np.add.at(sums, slots, values)
        sums = sums[:-1]
        sums[counts == 0] = np.nan
        return sums if add_up else np.divide(sums, counts, out=sums, where=counts > 1)


def find_slots(timeline: Timeline, end: int | None, has_future: bool) -> Slots:
    """Each series runs from its first value to its last, or to the ordinal `end`."""
    points, ordinals = timeline.points, timeline.ordinals
    size = frequency.multiple(timeline.freq)

    def extremes(which: np.ndarray | bool) -> tuple[np.ndarray, np.ndarray]:
        """Each series' first and last ordinal among these points; the first is larger if none."""
        first = np.full(len(points.ids), ordinals.max() + 1)
        last = np.full(len(points.ids), ordinals.min() - 1)
        np.minimum.at(first, points.series, np.where(which, ordinals, first[0]))
        np.maximum.at(last, points.series, np.where(which, ordinals, last[0]))
        return first, last

    (first, last), (earliest, latest) = extremes(~np.isnan(points.values)), extremes(True)
    lengths = np.where(first <= last, ((last if end is None else end) - first) // size + 1, 0)
    first = np.where(first <= last, first, earliest)
    spans = np.maximum(lengths, has_future * ((latest - first) // size + 1))

    slots = first[points.series]
    np.subtract(ordinals, slots, out=slots)
    slots //= size
    if (gaps := spans.sum() - len(slots)) > MAX_SERIES_LENGTH:
        raise points.refusal(
            int(np.diff(slots, prepend=0).argmax()),
            f"is far from the date before it: at frequency {timeline.freq} the table has {gaps:,} "
            f"gaps, and the limit is {MAX_SERIES_LENGTH:,}. Correct the dates, or pass freq "
            "(--freq).",
        )
    outside = (slots < 0) | (slots >= spans.astype(np.int32)[points.series])
    slots = slots.astype(np.int32)
    slots += (np.cumsum(spans) - spans).astype(np.int32)[points.series]
    slots[outside] = spans.sum()
    return Slots(first, lengths, spans, slots)
