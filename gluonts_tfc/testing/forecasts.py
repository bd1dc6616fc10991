"""Checks on forecasts, and on scoring them with GluonTS."""

from typing import Any

import numpy as np
import torch
from gluonts.dataset.split import split
from gluonts.ev.metrics import MAE, MeanWeightedSumQuantileLoss
from gluonts.evaluation import Evaluator, backtest_metrics
from gluonts.model import Predictor, evaluate_model

from gluonts_tfc.core import frequency
from gluonts_tfc.testing.trial import (
    LEVELS,
    Entries,
    Trial,
    are_same,
    as_array,
    distance,
    require,
    require_finite,
)


def check_forecast_dates(trial: Trial) -> None:
    """Each series gets `prediction_length` steps, from `lead_time` steps after its end."""
    _require_dates(trial, trial.predictor, trial.estimator.lead_time)


def check_lead_time(trial: Trial) -> None:
    """A `lead_time` argument reaches the predictor and its dates."""
    lead_time = trial.estimator.lead_time + 2
    predictor = trial.train(lead_time=lead_time)
    require(predictor.lead_time == lead_time, f"The predictor has lead_time={predictor.lead_time}.")
    _require_dates(trial, predictor, lead_time)


def check_item_id_and_info(trial: Trial) -> None:
    """Forecasts come in the order of the series, each with its `item_id` and `info`."""
    data: list[dict[str, Any]] = [
        {**entry, "info": {"row": row}} for row, entry in enumerate(trial.data())
    ]
    found = [(each.item_id, (each.info or {}).get("row")) for each in trial.predictor.predict(data)]
    expected = [(entry["item_id"], row) for row, entry in enumerate(data)]
    require(found == expected, f"The ids and info are {found}, not {expected}.")


def check_mixed_item_ids(trial: Trial) -> None:
    """Missing, text, integer and tuple ids can share a call."""
    ids, data = [None, "a", 7, ("north", 2)], trial.data()
    for entry, item_id in zip(data, ids, strict=True):
        entry["item_id"] = item_id
    del data[0]["item_id"]
    found = [each.item_id for each in trial.predictor.predict(data)]
    # `SampleForecast` itself turns integers into text.
    require([*map(str, found)] == [*map(str, ids)], f"The ids {ids} came back as {found}.")


def check_quantiles_are_ordered(trial: Trial) -> None:
    """The mean and the quantiles are finite, and the quantiles do not cross."""
    forecasts = list(trial.predictor.predict(trial.data()))
    require_finite(np.array([each.mean for each in forecasts]), len(trial.data()))
    require((np.diff(as_array(forecasts), axis=1) >= 0).all(), "The quantiles cross, or are NaN.")


def check_other_series_do_not_matter(trial: Trial) -> None:
    """A series has the same forecast alone as beside others, even wild ones."""
    data = trial.data()
    wild = np.float32([1e9, 0, np.nan, -1e9] * 20 * trial.horizon)
    beside = _sample(trial, [*data, {**data[0], "target": wild, "item_id": "wild"}])[:-1]
    alone = np.concatenate([_sample(trial, [entry]) for entry in data])
    require(are_same(alone, beside, _sampling_noise(trial)), "Other series changed a forecast.")


def check_order_does_not_matter(trial: Trial) -> None:
    """Reversing the series reverses the forecasts."""
    forwards, backwards = _sample(trial, trial.data()), _sample(trial, trial.data()[::-1])[::-1]
    require(are_same(forwards, backwards, _sampling_noise(trial)), "The order changed a forecast.")


def check_autograd_stays_on(trial: Trial) -> None:
    """The caller's autograd is on between one forecast and the next."""
    modes = [torch.is_grad_enabled() for _ in trial.predictor.predict(trial.data())]
    require(all(modes), "`predict` yields from inside `no_grad`.")


def check_predict_keywords(trial: Trial) -> None:
    """`predict` takes `num_samples`, and ignores keywords meant for other predictors."""
    data = trial.data()
    for name, value in [("num_samples", None), ("num_samples", 7), ("for_another_predictor", 1)]:
        require_finite(as_array(trial.predictor.predict(data, **{name: value})), len(data))


def check_backtest_metrics(trial: Trial) -> None:
    """`backtest_metrics` and `Evaluator` give finite scores."""
    scores, _ = backtest_metrics(trial.data(), trial.predictor, Evaluator(LEVELS, num_workers=0))
    for name in ("MSE", "MASE", "mean_wQuantileLoss"):
        require(np.isfinite(scores[name]), f"{name} is {scores[name]}.")


def check_evaluate_model(trial: Trial) -> None:
    """`evaluate_model` gives finite scores."""
    test_data = split(trial.data(), offset=-trial.horizon)[1].generate_instances(
        trial.estimator.prediction_length
    )
    metrics = [MAE(), MeanWeightedSumQuantileLoss(LEVELS)]
    scores = evaluate_model(trial.predictor, test_data=test_data, metrics=metrics)
    require(np.isfinite(scores.to_numpy(float)).all(), f"The scores are {scores.to_dict('list')}.")


def _sample(trial: Trial, data: Entries) -> np.ndarray:
    return as_array(trial.predictor.predict(data, num_samples=2_000))


def _sampling_noise(trial: Trial) -> float:
    """How far a sampled forecast may be from itself. It is 0 where nothing is sampled."""
    first, *others = (_sample(trial, trial.data()) for _ in range(3))
    return 3 * max(distance(first, other) for other in others)


def _require_dates(trial: Trial, predictor: Predictor, lead_time: int) -> None:
    data, length = trial.data(), trial.estimator.prediction_length
    found = [(each.start_date, each.median.shape) for each in predictor.predict(data)]
    expected = [
        (frequency.shift(entry["start"], len(entry["target"]) + lead_time), (length,))
        for entry in data
    ]
    require(found == expected, f"The forecasts' starts and shapes are {found}, not {expected}.")
