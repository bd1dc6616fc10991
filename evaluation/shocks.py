"""Score the handling of shocks and plain cases on validation data.

`python -m evaluation.shocks FOLDER`. The folder holds one Parquet file a set, with `item_id`,
`date` and `target`, and a `sets.csv` with each `file`'s `freq`. The forecaster is the zero-shot
one, with and without each step around it. No test horizon is used.
"""

import argparse
import copy
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evaluation.forecasting.peers import quantiles_of
from evaluation.forecasting.tasks import LEVELS, NINE, Task, competition
from evaluation.results_file import RESULTS, markdown, record
from gluonts_tfc import DATSINGEstimator
from gluonts_tfc.core import frequency

STEPS = {
    "none": [],
    "shocks": ["shocks"],
    "plain cases": ["running_totals", "plain_cases"],
    "all": ["running_totals", "shocks", "plain_cases"],
}
SHOCKS = ["slump", "slow recovery", "two waves", "stock-out", "outlier", "launch", "odd end"]
_SHOCKED_SETS = (
    *("tourism_monthly", "tourism_quarterly", "m3_monthly", "aus_retail_monthly"),
    *("us_employment_monthly", "us_gas_monthly", "jewelry_weekly", "aus_deaths_weekly"),
    *("us_grid_daily", "us_births_daily", "bay_bikes_daily"),
)
_HORIZONS = {"Y": 6, "Q": 8, "M": 12, "W": 8, "D": 28, "h": 48}
_WINDOWS, _SHOCKED_WINDOWS, _HISTORY = 120, 80, 1_500


def real_tasks(folder: Path) -> Iterator[tuple[str, Task]]:
    """Random windows of each set, more from 2021 and 2022, and the competitions' training parts."""
    for file, freq in pd.read_csv(folder / "sets.csv")[["file", "freq"]].to_numpy():
        freq, name = frequency.period_freq(freq).partition("-")[0], file.removesuffix(".parquet")
        if freq not in _HORIZONS:
            continue
        frame = pd.read_parquet(folder / file, columns=["item_id", "date", "target"])
        groups = frame.groupby("item_id", observed=True).indices.values()
        dates, values = frame["date"].to_numpy("M8[D]"), frame["target"].to_numpy(float)
        series = [(dates[rows], values[rows]) for rows in groups]
        yield f"corpus, {freq}", _windows(name, freq, series, "0001", "9999")
        first, last = dates.min().item().year, dates.max().item().year
        if freq != "h" and 1900 < first < 2019 and last >= 2022:  # made-up dates begin earlier
            yield "corpus, after 2020", _windows(name, freq, series, "2021", "2023")
    yield from (("nine sets", competition(name, validation=True)) for name in NINE)


def _windows(name: str, freq: str, series: list, first: str, last: str) -> Task:
    rng, horizon = np.random.default_rng(0), _HORIZONS[freq]
    season, histories, futures = frequency.seasons(freq)[0], [], []
    for row in rng.integers(len(series), size=20 * _WINDOWS):
        dates, values = series[row]
        low, high = np.searchsorted(dates, np.array([first, last], "M8[D]"))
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
    span = {"Q": 4, "M": 12, "W": 13, "D": 28}[task.freq]
    for history in task.histories:
        factors = np.ones(len(history))
        steps = int(np.clip(rng.integers(1 + span // 4, 2 * span), 1, len(history) // 4))
        stop = len(history) - rng.integers(1 + span // 4, min(3 * span, len(history) // 3) + 2)
        during = slice(stop - steps, stop)
        if kind == "slump":
            factors[during] = rng.uniform(0.05, 0.5)
        elif kind == "slow recovery":
            waves = 1 + 0.3 * np.cos(np.arange(steps) * 2 * np.pi / (0.75 * span))
            factors[during] = rng.uniform(0.1, 0.5) ** (np.linspace(1, 0.15, steps) * waves)
        elif kind == "two waves":  # a sharp one, an unsettled lull, and a longer, shallower one
            parts = np.searchsorted([0.25, 0.45], np.arange(steps) / steps, "right")
            depths = rng.uniform([0.1, 0.8, 0.4], [0.4, 1.3, 0.7])
            factors[during] = depths[parts] * rng.lognormal(0, 0.1, steps)
        elif kind == "stock-out":
            factors[stop - 1 - steps // 3 : stop] = 0
        elif kind == "outlier":
            factors[stop] = rng.choice([0.1, 3, 10])
        elif kind == "odd end":
            factors[-1] = rng.choice([0, 0.3, 5])
        elif kind == "launch":
            factors[: -rng.integers(span, 3 * span)] = 0
        shocked.append(history * factors)
        blanked.append(np.where(factors == 1, history, np.nan))
    return replace(task, histories=shocked), replace(task, histories=blanked)


def summed(task: Task) -> Task:
    """Running totals of the first 40 series that have no gap and no negative value."""
    pairs = zip(task.histories[:40], task.futures, strict=False)
    wholes = [np.r_[past[-400:], future] for past, future in pairs]
    totals = [each.cumsum() for each in wholes if each.min() >= 0]
    futures = np.reshape([each[-task.horizon :] for each in totals], (-1, task.horizon))
    return replace(task, histories=[each[: -task.horizon] for each in totals], futures=futures)


@cache
def _predictor(freq: str, horizon: int, steps: str) -> Any:
    if steps == "all":
        return DATSINGEstimator(freq, horizon).pretrain()
    predictor = copy.copy(_predictor(freq, horizon, "all"))
    predictor.adjustments = {name: predictor.adjustments[name] for name in STEPS[steps]}
    return predictor


def _score(task: Task, steps: str, scaled_by: Task) -> tuple[np.ndarray, float]:
    """Each window's SQL, and the percentage of points within the 80% band."""
    forecasts = _predictor(task.freq, task.horizon, steps).predict(next(task.groups()))
    misses, lag = task.futures[..., None] - quantiles_of(forecasts), task.season
    scales = [
        np.nanmean(np.abs(past[lag:] - past[:-lag])) or np.nan for past in scaled_by.histories
    ]
    pinball = np.maximum(misses * LEVELS, misses * (np.array(LEVELS) - 1)).mean((1, 2))
    return 2 * pinball / scales, 100 * ((misses[..., 0] >= 0) & (misses[..., -1] <= 0)).mean()


def _rows(group: str, task: Task, reference: Task, clean: Task, names: list[str]) -> Iterator[Any]:
    """Losses over those of the bare network on `reference`. None counts for over ten usual ones."""
    bare = _score(reference, "none", clean)
    for steps in names:
        losses, coverage = (
            bare if task is reference and steps == "none" else _score(task, steps, clean)
        )
        weights = 1 / np.maximum(1, (bare[0] + losses) / (20 * np.nanmedian(bare[0]) + 1e-9))
        ratio = np.nansum(losses * weights) / np.nansum(bare[0] * weights)
        yield {"group": group, "set": task.name, "steps": steps, "SQL": ratio, "coverage": coverage}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--output", type=Path, default=RESULTS / "shocks.csv")
    arguments, rows, ends = parser.parse_args(), [], ["none", "all"]
    for group, task in real_tasks(arguments.folder):
        if len(task.histories) < _WINDOWS // 4:
            continue
        rows += _rows(group, task, task, task, [*STEPS])
        if group[-3:] in (", M", ", W", ", D") and len((totals := summed(task)).histories) > 15:
            rows += _rows("running totals", totals, totals, totals, ends)
        if task.name in _SHOCKED_SETS and "2020" not in group:
            order = np.random.default_rng(0).permutation(len(task.histories))
            clean = task.select(order[:_SHOCKED_WINDOWS])
            for kind in SHOCKS:
                rows += _rows(f"put in: {kind}", *with_shock(clean, kind), clean, ends)
    scores = record(arguments.output, ["group", "set", "steps"], rows)
    ratios = scores.groupby(["group", "steps"])["SQL"]
    cells = ratios.agg(lambda each: f"{np.exp(np.log(each).mean()):.3f} ({each.max():.2f})")
    held = scores.groupby(["group", "steps"])["coverage"].mean().unstack()[ends].round().astype(int)
    table = cells.unstack()[[*STEPS]].assign(
        held=held["none"].astype(str) + " to " + held["all"].astype(str)
    )
    print(markdown(table))


if __name__ == "__main__":
    main()
