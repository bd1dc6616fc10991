"""Neighbours by date: a new series takes its season from those that moved like it meanwhile."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import ndtri

from gluonts_tfc.core import frequency
from gluonts_tfc.core.quantiles import LEVELS, MEDIAN
from gluonts_tfc.core.task import Task
from gluonts_tfc.datsing.borrowing.consensus import MIN_LEVEL, Candidates, Matching
from gluonts_tfc.datsing.borrowing.lender import (
    HELD_OUT_A_ROUND,
    MAX_REPLAY_POOL,
    ROUNDS,
    Lender,
    usual_limit,
)
from gluonts_tfc.datsing.borrowing.periods import position
from gluonts_tfc.datsing.borrowing.pool import Pool
from gluonts_tfc.datsing.borrowing.profiles import MIN_MEMBERS, Aligned, build_profiles
from gluonts_tfc.members.adjustment import Forecaster
from gluonts_tfc.series.details import Details
from gluonts_tfc.series.packed import pack_batches
from gluonts_tfc.series.ragged import in_batches

_MIN_HALF_LIFE = 18  # steps; of a date's weight in grouping the older series
_TINY = 2.0**-60
_CYCLES_OF_REACH = 3  # how long after their last date profiles still serve


class ByDate(Lender):
    """Profiles over the latest dates. The model forecasts them, as they have the past for it."""

    name, usual_weights, margins = "date", (0.7, 0.2), (1.06, 1.06)
    matching = Matching(
        warped=False, half_life=0.6, trend_discount=0.6, sharpness=(0.2, 0.4), ridge=(2.0, 0.25)
    )

    @classmethod
    def older(cls, pool: Pool, task: Task, youngest: int) -> tuple[Pool, int]:
        pool = pool.select(pool.dated)
        if len(pool) < MIN_MEMBERS:
            return pool, 0
        # A series with well over half of the others' history has little to learn from them.
        longest = int(np.sort(pool.lengths)[-MIN_MEMBERS])
        limit = min(usual_limit(task), longest // 2 + 6, longest - 2)
        # One whole cycle is enough to lend, or a few long series would shut out closer relatives.
        least = min(limit, max(max(task.seasons) + 1, 2 * youngest + 6))
        return _running(pool.select(pool.lengths >= least), task), limit

    @classmethod
    def of(cls, older: Pool, task: Task, limit: int, planned: Sequence[Details] = ()) -> Lender:
        end = _common_end(older)
        width = min(max(task.context_length, limit), int(end - older.launches.min()))
        recency = 0.5 ** (np.arange(width)[::-1] / max(*task.seasons, _MIN_HALF_LIFE))
        aligned = Aligned(older, end - width - older.launches, recency, recency)
        return cls(task, limit, build_profiles(aligned, planned), end)

    @classmethod
    def rounds(cls, older: Pool, task: Task) -> Iterator[tuple[Pool, Pool]]:
        """Cut-offs spread over the latest cycle, as far as the rest keep one cycle before them."""
        length, cycle = int(np.median(older.lengths)), max(task.seasons)
        room = max(length - max(cycle + 1, length // 2), length // 3, 1)
        first = min(task.horizon, room)
        last = min(first + max(cycle, 2 * task.horizon), room)
        folds = max(min(len(older), 3), -(-len(older) // HELD_OUT_A_ROUND))
        for number, back in enumerate(np.linspace(first, last, ROUNDS).astype(int)):
            held = np.arange(len(older)) % folds == number % folds
            rest = older.select(~held).at_most(MAX_REPLAY_POOL).until(_common_end(older) - back)
            if len(rest):
                yield older.select(held), _running(rest, task)

    def cut(self, held_out: Pool, ages: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.end - ages - held_out.launches, self.end - held_out.launches

    def moments(self, pool: Pool) -> np.ndarray:
        return pool.ends - (self.end - self.profiles.curves.shape[1])

    def serves(self, new: Pool) -> np.ndarray:
        task, cycle = self.task, max(self.task.seasons)
        # Long after their end, profiles have only their season to lend, if they show one.
        seasonal = self.profiles.curves.shape[1] >= 1.5 * cycle
        far, near = (
            _CYCLES_OF_REACH * max(cycle, task.horizon),
            max(task.horizon // 4, task.seasons[0]),
        )
        reach = np.where(seasonal | (new.lengths == 0), far, near)
        covered = self.moments(new) >= new.lengths.clip(1)
        return super().serves(new) & covered & (new.ends <= self.end + reach)

    def candidates(self, moment: int, new: Pool, horizon: int, forecast: Forecaster) -> Candidates:
        """What the profiles did from `moment` on stays out, so that no backtest sees it."""
        curves, start = self.profiles.curves[:, :moment], new.series.details[0].start
        first = self.end - self.profiles.curves.shape[1]
        start = frequency.shift(start, first - position(start, self.task.freq))
        steps = moment - curves.shape[1] + horizon
        medians, deviations = _forecast_roots(curves, start, steps, forecast, self.task)
        past, future = np.hsplit(np.nan_to_num(np.hstack([curves, medians]), nan=1), [moment])
        echo = _echo(past, future, self.task.seasons)
        return Candidates(past, future, echo, deviations[:, -horizon:], self.profiles.scatter)


def _echo(past: np.ndarray, future: np.ndarray, seasons: tuple[int, int]) -> np.ndarray:
    """The last cycle at the latest level. It keeps the short peaks that a forecast smooths away."""
    lag = max(seasons) // seasons[0] * seasons[0]  # 364 days, so that weekdays meet
    if (span := min(past.shape[1] - lag, max(lag // 4, 2))) < 1:
        return future
    now, then = past[:, -span:].mean(1), past[:, -lag - span : -lag].mean(1).clip(MIN_LEVEL)
    return past[:, np.arange(future.shape[1]) % lag - lag] * (now / then).clip(max=2)[:, None]


def _forecast_roots(
    curves: np.ndarray, start: pd.Period, steps: int, forecast: Forecaster, task: Task
) -> tuple[np.ndarray, np.ndarray]:
    """The medians and deviations (curves, steps) of what follows the roots `curves`."""
    if np.isnan(curves).all():
        return np.ones((len(curves), steps)), np.zeros((len(curves), steps))
    details = Details("profile", start, dated=True)
    series = pack_batches(in_batches((details, curve**2) for curve in curves))
    # Profiles have no unit, so give them one that no `upper_bound` objects to.
    small = replace(series, units=series.units * _TINY, origins=series.origins * _TINY)
    quantiles = forecast(small if task.upper_bound else series, steps).numpy()[
        ..., [LEVELS.index(0.1), MEDIAN, LEVELS.index(0.9)]
    ]
    values = quantiles.transpose(2, 0, 1) * series.units[:, None] + series.origins[:, None]
    low, medians, high = np.sqrt(values.clip(0))
    return medians, (high - low) / (2 * ndtri(0.9))


def _common_end(pool: Pool) -> int:
    """The latest position that two series reach."""
    return int(np.sort(pool.ends)[-MIN_MEMBERS:][0])


def _running(pool: Pool, task: Task) -> Pool:
    """Without the series that stopped before the others."""
    return pool.select(pool.ends >= _common_end(pool) - max(task.horizon, task.seasons[0]))
