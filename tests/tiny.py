"""Estimators that train in a fraction of a second, and data for them."""

import numpy as np
import torch

import gluonts_tfc
from gluonts_tfc.core import frequency

METHODS = ["DATSINGEstimator", "TFCEstimator"]
_SHARED = {"pretrained": None, "pretrain_steps": 2, "adapt_steps": 2, "batch_size": 8, "width": 16}
_OWN = {"DATSINGEstimator": {"pool_size": 200, "k": 5}, "TFCEstimator": {}}


def tiny(method="DATSINGEstimator", **changes):
    arguments = {"freq": "Q", "prediction_length": 4, **_SHARED, **_OWN[method], **changes}
    return getattr(gluonts_tfc, method)(**arguments)


def seasonal(length=40, seed=0, season=4):
    """A level of 100, a season of 20 and noise of 1."""
    noise = np.random.default_rng(seed).standard_normal(length)
    return 100 + 20 * np.cos(2 * np.pi * np.arange(length) / season) + noise


def dataset(*targets, freq="Q"):
    start = frequency.period("2000-01-03", freq)
    return [
        {"start": start, "target": target, "item_id": f"item {row}"}
        for row, target in enumerate(targets or [seasonal(seed=seed) for seed in range(3)])
    ]


def forecast(predictor, data):
    """(series, the mean and each level, steps)"""
    return np.stack([each.forecast_array for each in predictor.predict(data)])


def on_one_thread(function, *arguments):
    torch.set_num_threads(1)
    function(*arguments)
