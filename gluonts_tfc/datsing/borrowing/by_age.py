"""Neighbours by age: a launch goes on as the launches did that began like it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from gluonts_tfc.core.task import Task
from gluonts_tfc.datsing.borrowing.consensus import Candidates, Matching
from gluonts_tfc.datsing.borrowing.lender import (
    HELD_OUT_A_ROUND,
    MAX_REPLAY_POOL,
    ROUNDS,
    Lender,
    usual_limit,
)
from gluonts_tfc.datsing.borrowing.pool import Pool
from gluonts_tfc.datsing.borrowing.profiles import MIN_MEMBERS, Aligned, build_profiles
from gluonts_tfc.members.adjustment import Forecaster
from gluonts_tfc.series.details import Details

_YOUTH_IN_HORIZONS, _MIN_YOUTH = 3, 26  # how long a series counts as a launch


class ByAge(Lender):
    """Profiles of the first steps after a launch, which hold their own futures."""

    name, usual_weights, margins = "age", (0.85, 0.0), (1.0, 1.3)
    paces = (0.8, 1.0, 1.25)
    matching = Matching(
        warped=True, half_life=0.25, trend_discount=0.0, sharpness=(0.1, 0.5), ridge=(20.0, 1.0)
    )

    @classmethod
    def older(cls, pool: Pool, task: Task, youngest: int) -> tuple[Pool, int]:
        # A series that begins with the data may be of any age.
        opening = np.nanmin(pool.launches, initial=np.inf) + task.seasons[0] // 2
        pool = pool.select(~(pool.launches <= opening))
        if len(pool) < MIN_MEMBERS:
            return pool, 0
        youth = max(_YOUTH_IN_HORIZONS * task.horizon, _MIN_YOUTH)
        longest = int(np.sort(pool.lengths)[-MIN_MEMBERS])
        limit = min(usual_limit(task), youth, longest - (task.horizon + 1) // 2)
        return pool.select(pool.lengths > min(max(youngest, 2), task.horizon, longest - 1)), limit

    @classmethod
    def of(cls, older: Pool, task: Task, limit: int, planned: Sequence[Details] = ()) -> Lender:
        width = min(limit + task.horizon, int(np.sort(older.lengths)[-MIN_MEMBERS:][0]))
        aligned = Aligned(older, np.zeros(len(older)), np.ones(width), 1 / np.arange(1, width + 1))
        profiles = build_profiles(aligned, planned)
        curves = pd.DataFrame(profiles.curves.T).interpolate(limit_direction="both").fillna(1)
        return cls(task, limit, replace(profiles, curves=curves.to_numpy().T))

    @classmethod
    def rounds(cls, older: Pool, task: Task) -> Iterator[tuple[Pool, Pool]]:
        # Series that were launched together share their luck, so they are held out together.
        older = older.at_most(MAX_REPLAY_POOL)
        keys = np.where(older.dated, older.launches, -0.5 - np.arange(len(older)))
        cohorts = np.unique(keys, return_inverse=True)[1]
        folds = min(cohorts.max() + 1, ROUNDS)
        for number in range(folds if folds > 1 else 0):
            held = cohorts % folds == number
            yield older.select(held).at_most(HELD_OUT_A_ROUND), older.select(~held)

    def cut(self, held_out: Pool, ages: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.zeros(len(held_out), int), ages

    def moments(self, pool: Pool) -> np.ndarray:
        return pool.lengths

    def candidates(self, moment: int, new: Pool, horizon: int, forecast: Forecaster) -> Candidates:
        curves = self.profiles.curves
        middles, ages = np.arange(moment + horizon) + 0.5, np.arange(curves.shape[1]) + 0.5
        paced = [np.interp(middles * pace, ages, curve) for pace in self.paces for curve in curves]
        past, future = np.hsplit(np.array(paced), [moment])
        scatter = np.tile(self.profiles.scatter, len(self.paces))
        return Candidates(past, future, future, np.zeros_like(future), scatter)
