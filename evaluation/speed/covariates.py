"""Forecasting very many daily series with holidays and covariates, beside Chronos-2."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evaluation.dated.models import chronos_quantiles
from evaluation.speed.timing import measure, row
from gluonts_tfc import DATSINGEstimator

_DAYS, _HORIZON, _TRAINING_SERIES, _PEER_SERIES = 730, 28, 1_000, 64


def shops(count: int) -> Iterator[dict[str, Any]]:
    """Counts with a weekly season, promotions and a price, made one at a time."""
    rng, start, length = np.random.default_rng(0), pd.Period("2022-01-01", "D"), _DAYS + _HORIZON
    for _ in range(count):
        promo, price = rng.random(length) < 0.1, rng.uniform(0.8, 1.2, length)
        rate = (
            rng.lognormal(3, 1) * np.resize(rng.uniform(0.7, 1.3, 7), length) * 1.4**promo / price
        )
        target = rng.poisson(rate[:_DAYS])
        yield {"start": start, "target": target, "feat_dynamic_real": np.stack([promo, price])}


def run(quick: bool, m4: Path | None = None) -> Iterator[dict[str, Any]]:
    estimator = DATSINGEstimator("D", _HORIZON, holidays="DE")
    trained = measure(partial(estimator.train, [*shops(_TRAINING_SERIES)]))
    yield row(f"train, {_TRAINING_SERIES:,} daily series with holidays and covariates", trained)
    chronos_quantiles([*shops(1)], _HORIZON)
    peer = measure(partial(chronos_quantiles, [*shops(_PEER_SERIES)], _HORIZON))
    for count in (1_000,) if quick else (10_000, 100_000):
        ours = measure(partial(sum, (1 for _ in trained.result.predict(shops(count)))))
        work = f"predict, {count:,} daily series with holidays and covariates"
        yield row(work, ours, peer, "Chronos-2", (count, _PEER_SERIES), "series/s")
