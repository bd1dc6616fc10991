"""Other forecasters at their defaults. Each returns (series, horizon, LEVELS) for a task."""

import tempfile
from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Any

import lightning.pytorch as pl
import numpy as np
import pandas as pd
from gluonts.model import Forecast

from evaluation.forecasting.tasks import LEVELS, Task

_BANDS = [20, 40, 60, 80]
_KEYS = [*(f"lo-{band}" for band in _BANDS[::-1]), "mean", *(f"hi-{band}" for band in _BANDS)]


def quantiles_of(forecasts: Iterable[Forecast]) -> np.ndarray:
    return np.array([[each.quantile(level) for level in LEVELS] for each in forecasts]).swapaxes(
        1, 2
    )


def statistical(name: str, task: Task, seed: int) -> np.ndarray:
    from statsforecast import models

    model = getattr(models, name)(season_length=task.season)
    results = (model.forecast(past, task.horizon, level=_BANDS) for past in task.histories)
    return np.array([np.stack([result[key] for key in _KEYS], -1) for result in results])


@cache
def chronos_pipeline() -> Any:
    from chronos import Chronos2Pipeline

    return Chronos2Pipeline.from_pretrained("amazon/chronos-2")


def chronos(task: Task, seed: int) -> np.ndarray:
    # Like lengths share a batch, which spares the model its padding.
    order = np.argsort([len(history) for history in task.histories])
    quantiles, _ = chronos_pipeline().predict_quantiles(
        [task.histories[row] for row in order], task.horizon, LEVELS, batch_size=64
    )
    return np.concatenate(quantiles)[np.argsort(order)]


def nbeats_frame(histories: list[np.ndarray]) -> pd.DataFrame:
    columns = {
        "unique_id": np.repeat(np.arange(len(histories)), [len(each) for each in histories]),
        "ds": np.concatenate([np.arange(len(each)) for each in histories]),
        "y": np.concatenate(histories),
    }
    return pd.DataFrame(columns)


def nbeats_model(horizon: int, seed: int, **options: Any) -> Any:
    from neuralforecast import NeuralForecast
    from neuralforecast.models import NBEATS

    quiet = {"enable_progress_bar": False, "enable_model_summary": False, "logger": False}
    model = NBEATS(
        horizon, 2 * horizon, start_padding_enabled=True, random_seed=seed, **quiet, **options
    )
    return NeuralForecast([model], freq=1)


def nbeats(task: Task, seed: int) -> np.ndarray:
    """neuralforecast's NBEATS gives only a point, so its other levels are NaN."""
    model = nbeats_model(task.horizon, seed)
    model.fit(nbeats_frame(task.histories))
    points = model.predict()["NBEATS"].to_numpy().reshape(-1, task.horizon, 1)
    return np.where(np.array(LEVELS) == 0.5, points, np.nan)


def deepar(task: Task, seed: int) -> np.ndarray:
    from gluonts.dataset.common import ListDataset
    from gluonts.torch import DeepAREstimator

    pl.seed_everything(seed)
    data = ListDataset([entry for group in task.groups() for entry in group], task.freq)
    with tempfile.TemporaryDirectory() as folder:
        options = {"default_root_dir": folder, "enable_progress_bar": False}
        predictor = DeepAREstimator(task.freq, task.horizon, trainer_kwargs=options).train(data)
    return quantiles_of(predictor.predict(data))


# These forecast each series alone and have no seed.
LOCAL_PEERS: dict[str, Callable[[Task, int], np.ndarray]] = {
    "seasonal naive": partial(statistical, "SeasonalNaive"),
    "AutoETS": partial(statistical, "AutoETS"),
    "AutoTheta": partial(statistical, "AutoTheta"),
    "Chronos-2": chronos,
}
TRAINED_PEERS = {"NBEATS": nbeats, "DeepAR": deepar}
