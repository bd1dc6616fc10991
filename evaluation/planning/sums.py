"""How often the 80% band of a sum holds its actual value, on the dated tasks."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evaluation.dated.tasks import Cutoff, Task, read_tasks
from evaluation.forecasting.tasks import LEVELS
from evaluation.results_file import markdown, record
from gluonts_tfc import DATSINGEstimator

_KEYS = ["model", "task", "draws", "sum", "seed"]
MODELS: dict[str, dict[str, Any]] = {"default": {}, "bundled network": {"blend": {"zero_shot": 1}}}
# The axes of (series, steps) that each sum runs over.
SUMS = {"single values": (), "over the horizon": (1,), "over all series": (0,), "over both": (0, 1)}


def _paths(task: Task, model: str, seed: int) -> Iterator[tuple[Cutoff, np.ndarray]]:
    """(series, steps, samples) at each cut-off."""
    predictor = None
    for cutoff in filter(lambda each: each.inputs, task):
        if predictor is None or cutoff.source:
            options = {"holidays": task.country, "source": cutoff.source or None, "seed": seed}
            options |= MODELS[model]
            estimator = DATSINGEstimator(task.freq, task.horizon, progress_bar=False, **options)
            predictor = estimator.train(cutoff.training)
        paths = predictor.sample(cutoff.inputs, seed=seed)
        yield cutoff, np.stack([each.samples.T for each in paths])


def _score(cutoff: Cutoff, paths: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
    """(sums, 2): whether each is in its band, and its loss. Gaps are left out of both sides."""
    seen = np.isfinite(cutoff.futures)
    scales = (seen * cutoff.scales[:, None]).sum(axes)
    quantiles = np.quantile((paths * seen[..., None]).sum(axes), LEVELS, -1)
    misses = (np.nansum(cutoff.futures, axes) - quantiles).reshape(len(LEVELS), -1).T
    misses, scales = misses[np.ravel(scales > 0)], np.extract(scales > 0, scales)
    pinball = np.maximum(misses * LEVELS, misses * (np.array(LEVELS) - 1)).mean(1)
    return np.c_[100 * ((misses[:, 0] >= 0) & (misses[:, -1] <= 0)), 2 * pinball / scales]


def run(folder: Path, only: str, seed: int, validation: bool, output: Path) -> None:
    for model, task in product(MODELS, read_tasks(folder)):
        if not re.search(only, f"{task.task} {model}"):
            continue
        found, rng = defaultdict(list), np.random.default_rng(seed)
        for cutoff, paths in _paths(task.validation() if validation else task, model, seed):
            for draws, each in {"joint": paths, "independent": rng.permuted(paths, axis=2)}.items():
                for name, axes in SUMS.items():
                    found[model, task.task, draws, name, seed].append(_score(cutoff, each, axes))
        rows = [
            dict(zip([*_KEYS, "coverage", "SQL"], [*key, *np.vstack(each).mean(0)], strict=True))
            for key, each in found.items()
        ]
        record(output, _KEYS, rows)
        print(task.task, model, flush=True)


def render(path: Path) -> str:
    return "\n\n".join(f"{a}\n\n{_tables(b)}" for a, b in pd.read_csv(path).groupby("model"))


def _tables(rows: pd.DataFrame) -> str:
    means = rows.groupby(_KEYS[1:4])[["coverage", "SQL"]].mean().unstack([1, 2])
    coverage, losses = means["coverage"], means["SQL"]
    summary = {
        f"{name}, % held": coverage[name].mean().round(1) for name in coverage.columns.levels[0]
    }
    ratios = np.log(losses["joint"] / losses["independent"])
    summary["joint SQL over independent"] = np.exp(ratios.mean()).round(3)
    tables = pd.DataFrame(summary).T, coverage["joint"].round().astype(int)
    return "\n\n".join(markdown(table[list(SUMS)]) for table in tables)
