"""Other packages' models as GluonTS predictors, at their default settings."""

import warnings
from collections.abc import Iterator
from importlib import import_module
from typing import Any

import numpy as np
from gluonts.dataset import DataEntry, Dataset
from gluonts.model import Predictor
from gluonts.model.forecast import QuantileForecast

from gluonts_tfc.backtest.scores import LEVELS
from gluonts_tfc.core import frequency
from gluonts_tfc.series.details import read_details

# The module that each needs, and the package that has it.
PEERS = dict.fromkeys(["AutoETS", "AutoTheta"], ("statsforecast.models", "statsforecast"))
PEERS["Chronos-2"] = "chronos", "chronos-forecasting"
_BANDS = [20, 40, 60, 80]
_KEYS = [*(f"lo-{band}" for band in _BANDS[::-1]), "mean", *(f"hi-{band}" for band in _BANDS)]


def peer_name(text: str) -> str:
    names = {name.casefold(): name for name in PEERS}
    if text.casefold() not in names:
        raise ValueError(
            f"There is no model named {text!r}. Use one of {', '.join(PEERS)}, "
            "or pass a GluonTS estimator or predictor."
        )
    return names[text.casefold()]


def create_peer(text: str, horizon: int, season: int) -> Predictor:
    name = peer_name(text)
    module, package = PEERS[name]
    try:
        library = import_module(module)
    except ImportError as error:
        raise ValueError(f"{name} needs another package: pip install {package} ({error})") from None
    if name == "Chronos-2":
        return Chronos(horizon, library.Chronos2Pipeline.from_pretrained("amazon/chronos-2"))
    return _Statistical(horizon, getattr(library, name)(season_length=season), library.Naive())


class _Statistical(Predictor):
    """Fits each series alone, with its gaps bridged. `fallback` takes those that `model` cannot."""

    def __init__(self, horizon: int, model: Any, fallback: Any) -> None:
        super().__init__(horizon)
        self.model, self.fallback = model, fallback

    def predict(self, dataset: Dataset, **kwargs: Any) -> Iterator[QuantileForecast]:
        failed = []
        for entry in dataset:
            values = np.asarray(entry["target"], np.float64)
            known = np.flatnonzero(~np.isnan(values))
            values = np.interp(np.arange(known[0], len(values)), known, values[known])
            try:
                quantiles = self._quantiles(self.model, values)
            except Exception:  # statsforecast raises bare ones
                quantiles = np.full(1, np.nan)
            if not np.isfinite(quantiles).all():
                failed.append(entry["item_id"])
                quantiles = self._quantiles(self.fallback, values)
                quantiles = np.where(np.isfinite(quantiles), quantiles, values[-1])
            yield _as_forecast(quantiles, entry)
        if failed:
            warnings.warn(
                f"{type(self.model).__name__} could not fit {len(failed):,} series, such as "
                f"{failed[0]!r}. It is scored on their naive forecasts.",
                stacklevel=2,
            )

    def _quantiles(self, model: Any, values: np.ndarray) -> np.ndarray:
        with warnings.catch_warnings(action="ignore"):
            result = model.forecast(values, self.prediction_length, level=_BANDS)
        return np.stack([result[key] for key in _KEYS])


class Chronos(Predictor):
    """Forecasts each series alone, with its covariates."""

    def __init__(self, horizon: int, pipeline: Any) -> None:
        super().__init__(horizon)
        self.pipeline = pipeline

    def predict(self, dataset: Dataset, **kwargs: Any) -> Iterator[QuantileForecast]:
        entries = list(dataset)
        inputs = [self._input(each) for each in entries]
        quantiles, _ = self.pipeline.predict_quantiles(
            inputs, self.prediction_length, LEVELS, batch_size=64
        )
        for each, entry in zip(quantiles, entries, strict=True):
            yield _as_forecast(np.asarray(each[0]).T, entry)

    def _input(self, entry: DataEntry) -> dict[str, Any]:
        details, length = read_details(entry, None), len(entry["target"])
        total = length + self.prediction_length
        rows = {
            name: np.pad(row, (0, total), constant_values=np.nan)[:total]
            for name, row in {**details.past, **details.known}.items()
        }
        return {
            "target": entry["target"],
            "past_covariates": {name: row[:length] for name, row in rows.items()},
            "future_covariates": {name: rows[name][length:] for name in details.known},
        }


def _as_forecast(quantiles: np.ndarray, entry: DataEntry) -> QuantileForecast:
    """Both packages give their median as the mean."""
    start = frequency.shift(entry["start"], len(entry["target"]))
    arrays = np.vstack([quantiles[LEVELS.index(0.5)], quantiles])
    return QuantileForecast(arrays, start, ["mean", *map(str, LEVELS)])
