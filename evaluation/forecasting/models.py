"""DATSING and its ablations. Each returns (series, horizon, LEVELS) for a task."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from estimators.datsing.m4 import m4_file
from evaluation.forecasting.peers import quantiles_of
from evaluation.forecasting.tasks import Task
from gluonts_tfc import DATSINGEstimator

Entry = dict[str, Any]
ADAPTED_ALONE: dict[str, Any] = {"blend": {"adapted": 1.0}, "calibrate": False}
NO_SOURCE: dict[str, Any] = {"k": 0, "adversary_weight": 0.0}
VARIANTS: dict[str, dict[str, Any]] = {
    "default": {},
    "zero-shot": {"blend": {"zero_shot": 1.0}, "calibrate": False, "adapt_steps": 0},
    "target only": {"blend": {"target_only": 1.0}, **NO_SOURCE},
    "plain fine-tuning": {**ADAPTED_ALONE, **NO_SOURCE},
    "with neighbours": {**ADAPTED_ALONE, "adversary_weight": 0.0},
    "all three steps": ADAPTED_ALONE,
    "default without source": NO_SOURCE,
    "default, TF-C similarity": {"similarity": "tfc"},
    "default, series scope": {"scope": "series"},
    "default, MAPE loss": {"loss": "mape"},
}


def _undated(entry: Entry, horizon: int) -> Entry:
    return entry | {"info": {"dated": False}}


def _with_noise(entry: Entry, horizon: int) -> Entry:
    """A flag and a number that tell nothing."""
    noise = np.random.default_rng(int(entry["item_id"])).normal(
        size=(2, len(entry["target"]) + horizon)
    )
    return entry | {"feat_dynamic_real": [noise[0] > 1, noise[1]]}


VARIANTS["default, marked undated"] = {"change": _undated}
VARIANTS["default, useless covariates"] = {"change": _with_noise}


def datsing(task: Task, seed: int, change: Any = None, **options: Any) -> np.ndarray:
    groups = task.groups()
    if change:
        groups = ([change(entry, task.horizon) for entry in group] for group in groups)
    estimator = DATSINGEstimator(task.freq, task.horizon, seed=seed, **options)
    return np.concatenate([quantiles_of(estimator.train(group).predict(group)) for group in groups])


def our_models(m4: Path | None) -> dict[str, Any]:
    models = {name: partial(datsing, **options) for name, options in VARIANTS.items()}
    if m4 is not None:
        models["poor source"] = partial(datsing, source=m4_file(m4, "Monthly"), pretrained=None)
    return models
