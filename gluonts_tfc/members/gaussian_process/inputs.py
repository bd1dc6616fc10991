"""The points of a series that the process reads, and the features of their moments."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from gluonts_tfc.core.calendar import DAY, HOLIDAY, weekday
from gluonts_tfc.core.task import Task
from gluonts_tfc.members.history import History, Term, smoothed_terms
from gluonts_tfc.series import PackedSeries
from gluonts_tfc.series.covariates import Covariate

POINTS, TRAINING_POINTS = 720, 360  # the cost grows with their cube
_SPAN_WITHIN_DAYS = 2_160


def ages(task: Task, points: int = POINTS) -> np.ndarray:
    """How many steps back each point lies. The older half is thinned out to cover the span.

    The strides, 1, 3, 5 and 11, share no factor with a week's days or a day's hours.
    """
    span = _SPAN_WITHIN_DAYS if task.days < 1 else POINTS if task.days == 1 else points
    latest = np.arange(points // 2, 0, -1)
    return np.concatenate([len(latest) + (span // len(latest) - 1) * latest, latest])


@dataclass(frozen=True)
class Inputs:
    """A series' observed points, and then the steps of its horizon."""

    values: Tensor  # (observed,)
    shift: float | None  # the least that is added before a logarithm; None if it has negatives
    steps: Tensor  # (points,) with 0 for the first step ahead
    features: dict[str, Tensor]  # (points, any) each, by the name of their length scale

    @classmethod
    def of(
        cls,
        series: PackedSeries,
        row: int,
        horizon: int,
        task: Task,
        covariates: Sequence[Covariate],
        most: int,
    ) -> "Inputs":
        back = ages(task, most if series.lengths[row] > most else POINTS)
        history = History(series.select([row]).latest(back[0]), 0, horizon, task, covariates)
        length = len(history.values)
        observed = length - back[back <= length]
        observed = observed[history.seen[observed]]
        points = np.concatenate([observed, length + np.arange(horizon)])
        features = _calendar(history, points)
        terms = [Term(each.name) for each in covariates]
        terms += [term for each in covariates for term in smoothed_terms(each, task)]
        for index, column in enumerate(history.columns(terms)):
            features[f"{terms[index].form} {index}"] = column[points]
        return cls(
            _tensor(history.values[observed]),
            history.scaling[1],
            _tensor(points - length),
            {name: _tensor(np.c_[each]) for name, each in features.items()},
        )


def _calendar(history: History, points: np.ndarray) -> dict[str, np.ndarray]:
    """An undated series has the same cycles, from an unknown point on."""
    step = history.task.days
    time = history.periods.times[points] / DAY if history.periods else points * step
    days = np.floor(time).astype(int)
    features = {"hour": _circle(time)} if step < 1 else {"year": _circle(time / 365.25)}
    if step <= 1:
        holiday = history.sources([HOLIDAY])[0, points]
        features |= {
            "weekday": np.eye(7)[weekday(days)] / 2**0.5,
            "week": _circle(time / 7),
            "day off": np.maximum(weekday(days) >= 5, holiday),
            "sunday": np.maximum(weekday(days) == 6, holiday),
        }
    if step == 1:
        dates = days.astype("M8[D]")
        features["month"] = _circle((dates - dates.astype("M8[M]")).astype(int) / 30.5)
    return features


def _circle(turns: np.ndarray) -> np.ndarray:
    return np.stack([np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns)], -1)


def _tensor(values: np.ndarray) -> Tensor:
    return torch.from_numpy(values.astype(np.float32))
