"""Models for a dated task. Each returns (windows, horizon, LEVELS) for all its cut-offs."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from evaluation.dated.tasks import Cutoff, Entry, Task
from evaluation.forecasting.peers import chronos_pipeline, quantiles_of
from gluonts_tfc import DATSINGEstimator
from gluonts_tfc.backtest.peers import Chronos


def _inputs(cutoffs: list[Cutoff]) -> list[Entry]:
    return [entry for cutoff in cutoffs for entry in cutoff.inputs]


def datsing(task: Task, cutoffs: list[Cutoff], seed: int, **options: Any) -> np.ndarray:
    estimator = DATSINGEstimator(
        task.freq, task.horizon, holidays=task.country, seed=seed, progress_bar=False, **options
    )
    return quantiles_of(estimator.train(cutoffs[0].training).predict(_inputs(cutoffs)))


def zero_shot(task: Task, cutoffs: list[Cutoff], seed: int) -> np.ndarray:
    """With no training, it knows the holidays but no covariates."""
    predictor = DATSINGEstimator(task.freq, task.horizon, holidays=task.country).pretrain()
    inputs = [{name: each[name] for name in ("start", "target")} for each in _inputs(cutoffs)]
    return quantiles_of(predictor.predict(inputs))


def chronos(task: Task, cutoffs: list[Cutoff], seed: int) -> np.ndarray:
    return chronos_quantiles(_inputs(cutoffs), task.horizon)


def chronos_quantiles(entries: list[Entry], horizon: int) -> np.ndarray:
    return quantiles_of(Chronos(horizon, chronos_pipeline()).predict(entries))


MODELS: dict[str, Callable[[Task, list[Cutoff], int], np.ndarray]] = {
    "default": datsing,
    "zero-shot": zero_shot,
    "bundled network and effects": partial(datsing, blend={"zero_shot": 1}),
    "Chronos-2": chronos,
}
