"""Series of any start and frequency on the target's calendar."""

from functools import cache, lru_cache

import numpy as np
import pandas as pd

from gluonts_tfc.core import clock, frequency
from gluonts_tfc.series import PackedSeries
from gluonts_tfc.series.details import Details
from gluonts_tfc.series.packed import concatenate, pack_batches
from gluonts_tfc.series.ragged import in_batches

_MIN_COVERAGE = 0.7  # of a period, for finer values to stand for it
_SECONDS = {"months": 2_629_800, "business days": 120_960, "seconds": 1}  # on average


@lru_cache(maxsize=65_536)
def position(start: pd.Period, freq: str) -> int:
    """The number of the period of `freq` that holds the middle of `start`.

    By the middle, a week that ends on Thursday meets the week to Sunday that it overlaps most.
    """
    period = _period_at((clock.time(start, 0) + clock.time(start, 1)) // 2, freq)
    return period.ordinal // period.freq.n


def _period_at(moment: int, freq: str) -> pd.Period:
    with clock.business_days_allowed():
        return pd.Period(ordinal=moment, freq="s").asfreq(frequency.period_freq(freq))


def at_frequency(series: PackedSeries, model: pd.Period) -> PackedSeries:
    """Finer dated series summed over periods like `model`. Coarser ones are left out."""

    @cache
    def seconds(freq: pd.offsets.BaseOffset) -> int:
        size, unit = frequency.step(freq.freqstr)
        return size * _SECONDS[unit]

    steps = np.array([seconds(each.start.freq) if each.dated else 0 for each in series.details])
    wanted = seconds(model.freq)
    same = series.select((steps == 0) | (steps == wanted))
    finer = series.select((steps > 0) & (steps < wanted))
    if not len(finer):
        return same
    edges = cache(lambda start, length: _edges(start, length, model))

    def summed(row: int) -> tuple[Details, np.ndarray]:
        details, values = finer.details[row], finer[row] * finer.units[row] + finer.origins[row]
        own, coarse, start = edges(details.start, len(values))
        # Differences of running totals split a week between the two months that share it.
        totals, covered = (
            np.diff(np.interp(coarse, own, np.append(0, each.cumsum())))
            for each in (np.nan_to_num(values), np.isfinite(values) * np.diff(own))
        )
        share = covered / np.diff(coarse)
        totals /= np.where(share >= _MIN_COVERAGE, share, np.nan)
        return Details(details.item_id, start, True, static=details.static), totals

    sums = (each for each in map(summed, range(len(finer))) if np.isfinite(each[1]).any())
    return concatenate([same, pack_batches(in_batches(sums))])


def _edges(
    start: pd.Period, length: int, model: pd.Period
) -> tuple[np.ndarray, np.ndarray, pd.Period]:
    """When a series' steps begin, when the periods that cover it do, and the first of those."""
    own = clock.times(start, np.arange(length + 1))
    first = _period_at(int(own[0]), model.freqstr)
    first = frequency.shift(model, (first.ordinal - model.ordinal) // model.freq.n)
    count = clock.steps_until(first, int(own[-1]))
    return own, clock.times(first, np.arange(count + 1)), first
