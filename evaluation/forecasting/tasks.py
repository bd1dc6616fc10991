"""The forecasting tasks, and how forecasts on them are scored."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from estimators.datsing.m4 import held_out, m4_file
from gluonts_tfc.core import frequency
from gluonts_tfc.datasets import load_dataset
from gluonts_tfc.series import pack

LEVELS = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
PERIODS = ("yearly", "quarterly", "monthly")
NINE = [f"{name}_{period}" for name in ("tourism", "m3", "m1") for period in PERIODS]
_SAMPLE = 120


@dataclass(frozen=True)
class Task:
    name: str
    freq: str
    histories: list[np.ndarray]
    futures: np.ndarray  # (series, horizon)
    group_size: int | None = None  # series that are trained on together; None is all

    @property
    def horizon(self) -> int:
        return self.futures.shape[1]

    @property
    def season(self) -> int:
        return frequency.seasons(self.freq)[0]

    def groups(self) -> Iterator[list[dict[str, Any]]]:
        start = pd.Period("1900-01-01", self.freq)
        entries = [
            {"item_id": str(index), "start": start, "target": history}
            for index, history in enumerate(self.histories)
        ]
        size = self.group_size or len(entries)
        return (entries[first : first + size] for first in range(0, len(entries), size))

    def select(self, rows: np.ndarray) -> "Task":
        histories = [self.histories[row] for row in rows]
        return replace(self, histories=histories, futures=self.futures[rows])

    def score(self, quantiles: np.ndarray) -> dict[str, float]:
        """Score (series, horizon, LEVELS). Errors are scaled by the in-sample seasonal naive's."""
        lag = self.season
        scales = np.array([np.abs(past[lag:] - past[:-lag]).mean() for past in self.histories])
        scales = np.where(scales > 0, scales, np.nan)[:, None]
        actual, point = self.futures, quantiles[..., LEVELS.index(0.5)]
        error, misses = np.abs(actual - point), actual[..., None] - quantiles
        pinball = np.maximum(misses * LEVELS, misses * (np.array(LEVELS) - 1)).mean(-1)
        nonzero = np.where(actual == 0, np.nan, np.abs(actual))
        inside = (misses[..., 0] >= 0) & (misses[..., -1] <= 0)
        return {
            "MASE": np.nanmean(error / scales),
            "SQL": np.nanmean(2 * pinball / scales),
            "MAPE": 100 * np.nanmean(error / nonzero),
            "sMAPE": 200 * np.nanmean(error / (nonzero + np.abs(point))),
            "coverage": 100 * inside.mean() if np.isfinite(quantiles).all() else np.nan,
        }


def _split(name: str, data: Any, validation: bool, rows: np.ndarray | None = None) -> Task:
    """The published split or, for validation, the one a horizon earlier."""
    horizon, freq = data.metadata.prediction_length, frequency.period_freq(data.metadata.freq)
    wholes = [entry["target"] for entry in (data.train if validation else data.test)]
    wholes = wholes if rows is None else [wholes[row] for row in rows]
    wholes = [each for each in wholes if len(each) - horizon > frequency.seasons(freq)[0] + 3]
    futures = np.stack([each[-horizon:] for each in wholes])
    return Task(name, freq, [each[:-horizon] for each in wholes], futures)


def competition(name: str, validation: bool = False) -> Task:
    return _split(name, load_dataset(f"competition:{name}"), validation)


def _tourism_sample(period: str, validation: bool) -> Task:
    task = competition(f"tourism_{period}", validation)
    return task.select(np.random.default_rng(1).permutation(len(task.histories))[:_SAMPLE])


def scarce(period: str, group_size: int, validation: bool = False) -> Task:
    """120 tourism series, cut to their last 16 quarters or 36 months."""
    task, kept = _tourism_sample(period, validation), {"quarterly": 16, "monthly": 36}[period]
    histories = [history[-kept:] for history in task.histories]
    name = f"scarce_{period}_{group_size}"
    return replace(task, name=name, histories=histories, group_size=group_size)


def drift(period: str, validation: bool = False) -> Task:
    """The same 120, with a lasting change that begins one to two seasons before the cut-off.

    A third each: the level moves by a factor of 1.3 to 1.6 up or down; growth changes by 10% to
    20% a year up or down; each point of the season is multiplied by a log-normal factor (sd 0.2).
    """
    task, rng = _tourism_sample(period, validation), np.random.default_rng(2)
    season, wholes = task.season, []
    for index, (history, future) in enumerate(zip(task.histories, task.futures, strict=True)):
        whole, sign = np.concatenate([history, future]), rng.choice([-1, 1])
        since = np.arange(task.horizon + rng.integers(season, 2 * season + 1))
        changes = (
            sign * np.log(rng.uniform(1.3, 1.6)),
            sign * rng.uniform(0.1, 0.2) * (since + 1) / season,
            rng.normal(0, 0.2, season)[since % season],
        )
        whole[-len(since) :] *= np.exp(changes[index % 3])
        wholes.append(whole)
    return _cut(f"drift_{period}", task.freq, wholes, task.horizon)


def intermittent(validation: bool = False) -> Task:
    """Poisson counts, 0.2 to 2 a month on average, whose rates follow 120 tourism series."""
    task, rng = _tourism_sample("monthly", validation), np.random.default_rng(3)
    rates = [np.concatenate(pair)[-72:] for pair in zip(task.histories, task.futures, strict=True)]
    wholes = [rng.poisson(rate / rate.mean() * 0.2 * 10 ** rng.random()) * 1.0 for rate in rates]
    return _cut("intermittent", "M", wholes, 12)


def m4_held_out(folder: Path, period: str, validation: bool = False) -> Task:
    """The clusters of M4's hourly or weekly series that no bundled weight trained on."""
    data = load_dataset(m4_file(folder, period))
    rows = np.flatnonzero(held_out(pack(data.train), period))
    return _split(f"m4_{period.lower()}", data, validation, rows)


def daily(folder: Path, validation: bool = False) -> Task:
    """The held-out hourly series summed to 31 to 42 days; the last week is forecast."""
    task = m4_held_out(folder, "Hourly")
    hours = [np.concatenate(pair) for pair in zip(task.histories, task.futures, strict=True)]
    days = [each[len(each) % 24 :].reshape(-1, 24).sum(1) for each in hours]
    return _cut("daily", "D", [each[:-7] for each in days] if validation else days, 7)


def _cut(name: str, freq: str, wholes: list[np.ndarray], horizon: int) -> Task:
    futures = np.stack([whole[-horizon:] for whole in wholes])
    return Task(name, freq, [whole[:-horizon] for whole in wholes], futures)


def all_tasks(m4: Path | None, validation: bool = False) -> Iterator[Task]:
    yield from (competition(name, validation) for name in NINE)
    for period in ("quarterly", "monthly"):
        yield from (scarce(period, size, validation) for size in (1, 5, 20))
        yield drift(period, validation)
    yield intermittent(validation)
    if m4 is not None:
        yield from (m4_held_out(m4, period, validation) for period in ("Hourly", "Weekly"))
        yield daily(m4, validation)
