"""Score the handling of shocks and plain cases on validation data.

`python -m evaluation.shocks CORPUS`. The folder holds one Parquet file a set, with `item_id`,
`date` and `target`, and a `sets.csv` with each `file`'s `freq`.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from evaluation.forecasting.tasks import Task
from gluonts_tfc.core import frequency

_HORIZONS = {"Y": 6, "Q": 8, "M": 12, "W": 8, "D": 28, "h": 48}
_WINDOWS, _HISTORY = 120, 1_500


def corpus_tasks(folder: Path) -> Iterator[tuple[str, Task]]:
    """Random windows of each set, and more that begin in 2021 or 2022 where the set has them."""
    for file, freq in pd.read_csv(folder / "sets.csv")[["file", "freq"]].to_numpy():
        freq, name = frequency.period_freq(freq).partition("-")[0], file.removesuffix(".parquet")
        if freq not in _HORIZONS:
            continue
        frame = pd.read_parquet(folder / file, columns=["item_id", "date", "target"])
        groups = frame.groupby("item_id", observed=True).indices.values()
        dates, values = frame["date"].to_numpy(), frame["target"].to_numpy(float)
        series = [(dates[rows], values[rows]) for rows in groups]
        yield f"corpus {freq}", _windows(name, freq, series, "0001", "9999")
        if (
            freq != "h"
            and dates.min() < np.datetime64("2019") < np.datetime64("2022") < dates.max()
        ):
            if "tsdl" not in name:  # its dates are made up
                yield "after 2020", _windows(name, freq, series, "2021", "2023")


def _windows(name: str, freq: str, series: list, first: str, last: str) -> Task:
    rng, horizon = np.random.default_rng(0), _HORIZONS[freq]
    season, histories, futures = frequency.seasons(freq)[0], [], []
    for row in rng.integers(len(series), size=20 * _WINDOWS):
        dates, values = series[row]
        low, high = np.searchsorted(dates.astype("M8[D]"), np.array([first, last], "M8[D]"))
        low, high = max(low, 2 * horizon, len(values) // 3), min(high, len(values) - horizon + 1)
        if low < high and len(histories) < _WINDOWS:
            cut = rng.integers(low, high)
            past, future = values[:cut][-_HISTORY:], values[cut : cut + horizon]
            changes = np.abs(past[season:] - past[:-season])
            if np.isfinite([past[-1], *future]).all() and np.nansum(changes) > 0:
                histories.append(past)
                futures.append(future)
    return Task(name, freq, histories, np.reshape(futures, (-1, horizon)))


def with_shock(task: Task, kind: str) -> tuple[Task, Task]:
    """The task with a shock put into each history, and with the same points blanked."""
    rng, shocked, blanked = np.random.default_rng(1), [], []
    year = {"Q": 4, "M": 12, "W": 13, "D": 28}[task.freq]
    for history in task.histories:
        factors = np.ones(len(history))
        steps = int(np.clip(rng.integers(1 + year // 4, 2 * year), 1, len(history) // 4))
        stop = len(history) - rng.integers(1 + year // 4, min(3 * year, len(history) // 3) + 2)
        if kind == "slump":
            factors[stop - steps : stop] = rng.uniform(0.05, 0.5)
        elif kind == "slow recovery":
            waves = 1 + 0.3 * np.cos(np.arange(steps) * 2 * np.pi / (0.75 * year))
            factors[stop - steps : stop] = rng.uniform(0.1, 0.5) ** (
                np.linspace(1, 0.15, steps) * waves
            )
        elif kind == "two waves":
            # A sharp wave, an unsettled lull, and a longer, shallower wave.
            parts = np.searchsorted([0.25, 0.45], np.arange(steps) / steps, "right")
            depths = rng.uniform([0.1, 0.8, 0.4], [0.4, 1.3, 0.7])
            factors[stop - steps : stop] = depths[parts] * rng.lognormal(0, 0.1, steps)
        elif kind == "stock-out":
            factors[stop - 1 - steps // 3 : stop] = 0
        elif kind == "outlier":
            factors[stop] = rng.choice([0.1, 3, 10])
        elif kind == "odd end":
            factors[-1] = rng.choice([0, 0.3, 5])
        elif kind == "launch":
            factors[: -rng.integers(year, 3 * year)] = 0
        shocked.append(history * factors)
        blanked.append(np.where(factors == 1, history, np.nan))
    return replace(task, histories=shocked), replace(task, histories=blanked)
