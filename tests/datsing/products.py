"""Made-up products whose true season and life cycle are known."""

import numpy as np
import pandas as pd

from gluonts_tfc import DATSINGEstimator

START, MONTHS = pd.Period("2020-01", "M"), 58  # the last one is October 2024
_MONTH = np.arange(12)
SEASONS = {
    "gift": np.where(_MONTH == 11, 2.0, 1.0),
    "garden": 1 + 0.5 * np.cos(2 * np.pi * (_MONTH - 5) / 12),
    "ski": 1 + 0.5 * np.cos(2 * np.pi * _MONTH / 12),
}


def product(name, kind="gift", age=MONTHS, level=27.0, noise=0.04, seed=0, **fields):
    """An entry that ends in October 2024."""
    months = np.arange(MONTHS - age, MONTHS)
    draws = np.random.default_rng([seed, *name.encode()]).lognormal(0, noise, age)
    target = level * SEASONS[kind][months % 12] * draws
    return {"item_id": name, "start": START + MONTHS - age, "target": target, **fields}


def older(kind="gift", count=15, **options):
    return [product(f"{kind} {n}", kind, **{"level": 20.0 + n} | options) for n in range(count)]


def truth(kind="gift", level=27.0, horizon=6):
    return level * SEASONS[kind][(MONTHS + np.arange(horizon)) % 12]


def life_cycle(weeks, peak):
    ages = np.arange(1, weeks + 1) / peak
    return (ages * np.exp(1 - ages)) ** 2


def launch(name, age, peak=10, level=100.0, **fields):
    """A weekly entry that ends with 2024."""
    draws = np.random.default_rng([*name.encode()]).lognormal(0, 0.08, age)
    start, target = pd.Period("2025-01-01", "W") - age, level * life_cycle(age, peak) * draws
    return {"item_id": name, "start": start, "target": target, **fields}


def train(data, source=None, freq="M", horizon=6, **options):
    """With the bundled network as it is, which is quick and leaves all change to borrowing."""
    quick = {"pretrain_steps": 0, "blend": {"zero_shot": 1}, "progress_bar": False}
    return DATSINGEstimator(freq, horizon, source=source, **quick | options).train(data)


def level_of(predictor, data, level=0.5):
    return np.array([each.quantile(level) for each in predictor.predict(data)])
