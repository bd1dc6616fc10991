"""Mend finished shocks, and forecast both readings of a jump that may or may not last."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.special import ndtri
from torch import Tensor

from gluonts_tfc.core.quantiles import LEVELS, MEDIAN, mixture
from gluonts_tfc.core.task import Task
from gluonts_tfc.members.adjustment import Adjustment, Forecaster, once_a_batch
from gluonts_tfc.members.shocks import table
from gluonts_tfc.members.shocks.records import patience, ramp
from gluonts_tfc.members.shocks.stated import ignored_stretches
from gluonts_tfc.members.shocks.views import copied
from gluonts_tfc.series import PackedSeries

_RUN_UP = 48  # points before the context, which show a shock that it begins with
_LONGEST_SHARE = 0.3  # of the history; a series that stays away for longer has taken a step
_STEP_ODDS, _SURE_STEP = 0.25, 0.88
_STEP_SPREAD = 0.25  # the standard deviation of a step's lasting size, as a share of the jump
_LONG_SHOCK = 3  # steps


@dataclass(frozen=True)
class Reading:
    mended: PackedSeries
    marks: np.ndarray  # (points,) a position in `table.KINDS`, or 0
    doubtful: np.ndarray  # the rows that end in a jump which may not last
    before: PackedSeries  # those, up to the jump
    since: np.ndarray  # (doubtful,) steps
    lasting: np.ndarray  # (doubtful,) the chance that it is a step


class Shocks(Adjustment):
    kind = "shocks"
    zero_shot = True

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.ids: list[str] = []  # of the training series that have a stretch
        self.stretches = table.EMPTY

    @property
    def history_length(self) -> int:
        return self.task.context_length + _RUN_UP

    def fit(self, target: PackedSeries, stage: str) -> "Shocks":
        fitted = Shocks(self.task)
        if stage == "adapting":
            fitted.ids, fitted.stretches = table.located(target, fitted.find(target))
        return fitted

    def remove(self, series: PackedSeries) -> PackedSeries:
        return self._read(series).mended

    def predict(self, series: PackedSeries, horizon: int, forecast: Forecaster) -> Tensor:
        reading = self._read(series)
        quantiles = forecast(reading.mended, horizon)
        if not len(reading.doubtful):
            return quantiles
        mixed, rows = quantiles.numpy().copy(), reading.doubtful
        without = forecast(reading.before, int(reading.since.max()) + horizon).numpy()
        readings = []
        for row, since, each in zip(rows.tolist(), reading.since, without, strict=True):
            back = each[since : since + horizon]
            readings.append((back, _moved(back, reading.mended[row], each[:since, MEDIAN])))
        back, step = np.swapaxes(readings, 0, 1)
        # Members may take a fresh jump for a blip, so theirs stands for the step only later on.
        step += ramp(reading.lasting, 0.7, _SURE_STEP)[:, None, None] * (mixed[rows] - step)
        mixed[rows] = mixture(back, step, reading.lasting[:, None])
        return torch.from_numpy(mixed)

    def settled_points(self, series: PackedSeries) -> np.ndarray:
        """How many of each series' latest points follow one that is clear of every long shock."""
        rows, firsts, stops, kinds = self.find(series).T
        long = stops - firsts >= max(_LONG_SHOCK, self.task.horizon / 4)
        chosen = (long & (kinds != table.DOUBTFUL)) | (kinds == table.IGNORED)
        points = series.lengths
        np.minimum.at(points, rows[chosen], (points[rows] - stops - 1)[chosen])
        return points.clip(0)

    def findings(self) -> dict[str, Any]:
        return {"discounted": table.as_frame(self.ids, self.stretches)}

    def summary(self) -> str:
        return table.describe(self.findings()["discounted"])

    @once_a_batch
    def _read(self, series: PackedSeries) -> Reading:
        from gluonts_tfc.members.shocks import kernel  # numba is slow to import

        task, mended = self.task, copied(series)
        lengths = self.history_length, int(_LONGEST_SHARE * self.history_length), task.horizon
        settings = kernel.Settings(*task.seasons, *lengths)
        marks, jumps = kernel.mend(mended.values, mended.ends, settings)
        lasting = self._chance_of_a_step(*jumps.T)
        rows = np.flatnonzero((jumps[:, 0] > 0) & (lasting < _SURE_STEP))
        since = jumps[rows, 0].astype(int)
        before = mended.select(rows).without_last(since)
        return Reading(mended, marks, rows, before, since, lasting[rows])

    def _chance_of_a_step(self, since: np.ndarray, jump: np.ndarray, rate: np.ndarray) -> Any:
        """It grows with time, and with the smoothing rate: how far the series' changes persist.

        A deep fall is more often a fault of the data, such as a month that is not over.
        """
        steps, modest = patience(self.task), ramp(np.maximum(-jump, jump / 3), 0.5, 0.1)
        odds = _STEP_ODDS * (1 + (since - 1) / steps) ** 2
        odds *= 1 + 4 * modest * (rate / min(steps, 1)) ** 2
        return odds / (1 + odds)

    def find(self, series: PackedSeries) -> np.ndarray:
        """(stretches, 4): a row, where the stretch begins and stops in it, and its kind."""
        reading, ignored = self._read(series), ignored_stretches(self.task.ignore, series)
        ends = series.lengths[reading.doubtful]
        doubtful = np.c_[reading.doubtful, ends - reading.since, ends]
        others = [(doubtful, table.DOUBTFUL), (ignored, table.IGNORED)]
        found = [np.insert(stretches, 3, kind, 1) for stretches, kind in others]
        return np.concatenate([table.runs(reading.marks, reading.mended), *found])


def _moved(quantiles: np.ndarray, values: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """(steps, LEVELS) moved by as much as the last `values` differ from what was `expected`."""
    latest = values[-len(expected) :]
    found, usual = np.nanmean(latest), expected[np.isfinite(latest)].mean()
    scales = np.nanmin(values) >= 0 and found < 3 * usual  # a rise from near zero has no ratio
    moved = quantiles * (found / usual) if scales else quantiles + (found - usual)
    median, scores = moved[:, MEDIAN, None], ndtri(LEVELS)
    doubt = _STEP_SPREAD * (found - usual) * scores
    return median + np.sign(scores) * np.hypot(moved - median, doubt)


def discounted(adjustments: list[Adjustment], batches: Iterable[PackedSeries]) -> pd.DataFrame:
    """What the `Shocks` among `adjustments` finds in what those outside it leave."""
    frames = []
    for series in batches:
        for each in adjustments:
            if isinstance(each, Shocks):
                frames.append(table.as_frame(*table.located(series, each.find(series))))
            series = each.remove(series)
    return pd.concat(frames, ignore_index=True) if frames else table.as_frame([], table.EMPTY)
