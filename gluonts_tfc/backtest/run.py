"""Backtests: hide the latest values, train on the rest, and score the forecasts."""

from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from gluonts.dataset import Dataset
from gluonts.dataset.common import TrainDatasets
from gluonts.model.forecast import Forecast, QuantileForecast
from gluonts.model.seasonal_naive import SeasonalNaivePredictor

from gluonts_tfc.backtest.contenders import (
    SEASONAL_NAIVE,
    Models,
    by_name,
    create_contenders,
    predict,
)
from gluonts_tfc.backtest.differences import differences
from gluonts_tfc.backtest.peers import create_peer
from gluonts_tfc.backtest.result import Backtest
from gluonts_tfc.backtest.scores import LEVELS, Tally, naive_error, score_terms
from gluonts_tfc.backtest.splits import Fold, data_ends, folds, whole_series
from gluonts_tfc.core import frequency
from gluonts_tfc.core.clock import business_days_allowed
from gluonts_tfc.datasets import forecast_frame
from gluonts_tfc.datasets.frames import DEFAULT_QUANTILES


def backtest(
    estimator: Models,
    data: TrainDatasets | Dataset,
    cutoffs: int = 1,
    step: int | None = None,
    per_series: bool | None = None,
    prediction_length: int | None = None,
) -> Backtest:
    """Score models beside seasonal naive, and compare the first with the others.

    Estimators train anew at each cut-off and see no later value, in the data or in a dated source.
    Weights that are known to have seen the hidden period are refused.

    Parameters
    ----------
    estimator
        A model, a list of models, or a dict that names them. A model is any GluonTS estimator or
        predictor, or "AutoETS", "AutoTheta" or "Chronos-2", which need their packages. If the
        first is a `DATSINGEstimator` or a `TFCEstimator`, its zero-shot start is scored too.
    data
        Whole series, or what `load_dataset` returns; of that, the test part if there is one.
    cutoffs
        How many forecasts to make of each series. The last ends where the data does.
    step
        The steps between cut-offs; by default the prediction length.
    per_series
        Whether to count back from each series' own end, rather than from the data's last date.
        That scores every series, but lets the model learn from one series about dates that are
        another's future. By default, only for sets with a test part, whose protocol it is.
    prediction_length
        How many steps to score; by default those of the first model that is not a name.

    Examples
    --------
    >>> data = load_dataset("competition:tourism_quarterly")  # doctest: +SKIP
    >>> print(backtest([DATSINGEstimator("Q", 8), "AutoETS"], data))  # doctest: +SKIP
    """
    models = by_name(estimator)
    lead_time, steps = _scored_steps(models, prediction_length)
    horizon, step = lead_time + steps, steps if step is None else step
    if cutoffs < 1 or step < 1:
        raise ValueError(f"cutoffs={cutoffs} and step={step} must both be 1 or more.")
    if per_series is None:
        per_series = isinstance(data, TrainDatasets) and data.test is not None
    # Our estimators, and our predictors' tasks, know their frequency and season.
    settings = (getattr(each, "task", each) for each in models.values())
    ours = next((each for each in settings if hasattr(each, "seasons")), None)
    entries = whole_series(data, ours and ours.freq)
    season = (ours.seasons if ours else frequency.seasons(entries[0]["start"].freqstr))[0]
    cuts = data_ends(entries, per_series) - horizon - step * np.arange(cutoffs)[::-1, None]
    remaining = folds(entries, cuts, lead_time, steps)
    first = next(remaining)

    for name, model in models.items():
        models[name] = create_peer(model, horizon, season) if isinstance(model, str) else model
    models[SEASONAL_NAIVE] = SeasonalNaivePredictor(horizon, season)
    contenders = create_contenders(models)
    for contender in contenders:
        contender.check(first)

    by_window, by_step, frames, reports = [], [], [], []
    for number, fold in enumerate(chain([first], remaining), 1):
        ids = [entry["item_id"] for entry in fold.inputs]
        scales = np.array([naive_error(entry["target"], season) for entry in fold.inputs])
        predictors = (each.predictors(fold).items() for each in contenders)
        with business_days_allowed():
            for name, predictor in chain.from_iterable(predictors):
                mean, levels = _forecast(name, predictor, fold, lead_time)
                if name == contenders[0].name:
                    frames.append(_as_frame(mean, levels, fold, lead_time).assign(cutoff=number))
                    reports += [predictor.report] if hasattr(predictor, "provenance") else []
                if not _gives_bands(predictor, levels):
                    levels = {0.5: levels[0.5]}
                terms = score_terms(fold.actuals, scales, mean, levels)
                by_window.append(Tally.of(terms, 1, model=name, cutoff=number, item_id=ids))
                by_step.append(
                    Tally.of(terms, 0, model=name, step=range(lead_time + 1, horizon + 1))
                )

    windows = Tally.joined(by_window)
    return Backtest(
        windows.scores().reset_index(),
        pd.concat(frames, ignore_index=True),
        reports,
        windows.scores("model"),
        Tally.joined(by_step).scores("model", "step"),
        differences(windows, min(step / steps, 1)),
    )


def _scored_steps(models: dict[str, Any], prediction_length: int | None) -> tuple[int, int]:
    """The steps to skip and the steps to score, which every model must forecast."""
    spans = {
        name: (each.lead_time, each.prediction_length)
        for name, each in models.items()
        if not isinstance(each, str)
    }
    lead_time, steps = next(iter(spans.values()), (0, 0))
    steps = steps if prediction_length is None else prediction_length
    if steps < 1:
        raise ValueError("Say how many steps to score, such as prediction_length=12.")
    for name, (skipped, length) in spans.items():
        if skipped > lead_time or skipped + length < lead_time + steps:
            raise ValueError(
                f"{name} forecasts steps {skipped + 1} to {skipped + length}, but {lead_time + 1} "
                f"to {lead_time + steps} are scored. Give all models one prediction_length."
            )
    return lead_time, steps


def _forecast(
    name: str, predictor: Any, fold: Fold, lead_time: int
) -> tuple[np.ndarray, dict[float, np.ndarray]]:
    """The mean and each level, as (series, steps)."""
    first = lead_time - predictor.lead_time
    scored = slice(first, first + fold.actuals.shape[1])
    rows = [_mean_and_levels(each)[:, scored] for each in predict(name, predictor, fold.inputs)]
    if len(rows) != len(fold.inputs):
        raise ValueError(f"{name} gave {len(rows):,} forecasts for {len(fold.inputs):,} series.")
    values = np.stack(rows, 1, dtype=np.float64)
    for row in np.flatnonzero(~np.isfinite(values).all((0, 2)))[:1]:
        raise ValueError(
            f"{name} gave no finite forecast of series {fold.inputs[row]['item_id']!r}, and "
            "leaving that out would flatter it. Remove the series or the model."
        )
    return values[0], dict(zip(LEVELS, values[1:], strict=True))


def _mean_and_levels(forecast: Forecast) -> np.ndarray:
    """What a forecast lacks, its median or its mean stands in for."""
    keys = getattr(forecast, "forecast_keys", ["mean", "0.1", "0.9"])
    if len({*keys} - {"mean"}) < 2:
        point = forecast.mean if keys == ["mean"] else forecast.quantile(0.5)
        levels = [point] * len(LEVELS)
    else:
        levels = [forecast.quantile(level) for level in LEVELS]
    return np.stack([forecast.mean if "mean" in keys else levels[LEVELS.index(0.5)], *levels])


def _gives_bands(predictor: Any, levels: dict[float, np.ndarray]) -> bool:
    return hasattr(predictor, "provenance") or bool((levels[0.1] != levels[0.9]).any())


def _as_frame(
    mean: np.ndarray, levels: dict[float, np.ndarray], fold: Fold, lead_time: int
) -> pd.DataFrame:
    arrays = np.stack([mean, *(levels[each] for each in DEFAULT_QUANTILES)], 1)
    keys, forecasts = ["mean", *map(str, DEFAULT_QUANTILES)], []
    for array, entry in zip(arrays, fold.inputs, strict=True):
        start = frequency.shift(entry["start"], len(entry["target"]) + lead_time)
        forecasts.append(QuantileForecast(array, start, keys, entry["item_id"], entry.get("info")))
    return forecast_frame(forecasts, actuals=fold.actuals)
