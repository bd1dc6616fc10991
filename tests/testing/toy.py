"""A simple estimator that passes every check, unless `fault` names one for it to fail."""

import itertools
from pathlib import Path
from typing import Any

import lightning.pytorch as pl
import numpy as np
import torch
from gluonts.core.component import equals, validated
from gluonts.model import Estimator, QuantileForecast
from gluonts.model.predictor import RepresentablePredictor
from gluonts.transform import Identity
from lightning.pytorch.demos.boring_classes import BoringModel

from gluonts_tfc.core import frequency

COUNTER = itertools.count()
KEPT_IN_MEMORY = {}
NEEDS_A_LIST = ("check_pandas_dataset", "check_file_dataset", "check_transformed_dataset")


def observed_values(entry, freq, fault):
    target = entry["target"]
    problems = {
        "check_infinity_is_refused": np.isinf(target).any(),
        "check_unobserved_series_is_refused": np.isnan(target).all(),
        "check_wrong_frequency_is_refused": (
            frequency.step(entry["start"].freqstr) != frequency.step(freq)
        ),
    }
    if any(found and name != fault for name, found in problems.items()):
        raise ValueError(f"Series {entry['item_id']} cannot be forecast.")
    if fault == "check_frequency_spellings" and entry["start"].freqstr != freq:
        raise ValueError("The spellings differ.")
    if fault == "check_inputs_are_untouched":
        np.nan_to_num(target, copy=False)
    if fault == "check_array_types":
        target = (target / 3).astype(target.dtype) * 3
    if fault == "check_unused_fields":
        target = target + len(entry)
    if fault == "check_extreme_levels":
        target = target + 1e-5
    if fault == "check_short_series":
        target = target[2:]
    if fault == "check_flat_and_negative_series":
        target = np.exp(np.log(target))
    return target if fault == "check_missing_values" else target[~np.isnan(target)].astype(float)


class ToyPredictor(RepresentablePredictor):
    """Forecasts a series' mean, within a band of relative width `spread`."""

    @validated()
    def __init__(
        self,
        freq: str,
        prediction_length: int,
        lead_time: int,
        spread: float,
        transformation: Any,
        fault: str,
    ):
        super().__init__(prediction_length, lead_time)
        self.freq = freq
        self.spread = spread
        self.transformation = transformation
        self.fault = fault
        if fault == "check_reload_in_new_process":
            self.spread = KEPT_IN_MEMORY.get("spread", 0.0)
        if fault == "check_reload":
            self.spread += next(COUNTER)

    def __eq__(self, other):
        return self.fault == "check_equality_sees_weights" or equals(self, other)

    def __getstate__(self):
        return {**vars(self), "spread": 0.0} if self.fault == "check_pickle" else vars(self)

    def predict(self, dataset, num_samples=None, **others):
        fault = self.fault
        if fault == "check_predict_keywords" and others:
            raise TypeError("unexpected keyword")
        entries = list((self.transformation or Identity())(dataset, is_train=False))
        means = np.array([observed_values(entry, self.freq, fault).mean() for entry in entries])
        if fault == "check_other_series_do_not_matter":
            means += 0.01 * means.mean()
        if fault == "check_order_does_not_matter":
            means[1:] += 0.01 * means[:-1]
        offsets = {"0.1": -self.spread, "0.5": 0, "0.9": self.spread, "mean": 0}
        if fault == "check_quantiles_are_ordered":
            offsets["0.9"] = -self.spread
        if fault in ("check_backtest_metrics", "check_evaluate_model"):
            offsets = {"0.5": 0, "mean": 0}
        for entry, mean in zip(entries, means, strict=True):
            values = mean + abs(mean) * np.outer([*offsets.values()], [1] * self.prediction_length)
            steps = len(entry["target"]) + self.lead_time - (fault == "check_forecast_dates")
            item_id = (entries[0] if fault == "check_mixed_item_ids" else entry).get("item_id")
            info = None if fault == "check_item_id_and_info" else entry.get("info")
            with torch.set_grad_enabled(torch.is_grad_enabled() and "autograd" not in fault):
                yield QuantileForecast(values, entry["start"] + steps, [*offsets], item_id, info)


class ToyEstimator(Estimator):
    """Learns how far series stray from their means. Given callbacks, it runs Lightning too."""

    @validated()
    def __init__(
        self,
        freq: str,
        prediction_length: Any,
        lead_time: int = 0,
        transformation: Any = None,
        trainer_kwargs: dict | None = None,
        seed: int = 0,
        fault: str = "",
    ):
        super().__init__(lead_time)
        if fault != "check_invalid_horizon_is_refused" and float(prediction_length) in (0, 2.5):
            raise ValueError("prediction_length is not a count.")
        self.prediction_length = self.__init_args__["prediction_length"] = int(prediction_length)
        self.freq = freq
        self.transformation = transformation
        self.trainer_kwargs = trainer_kwargs or {}
        self.seed = seed
        self.fault = fault
        self.earlier_spread = 0.0
        if fault == "check_estimator_survives_json":
            self.__init_args__["seed"] += 1

    @classmethod
    def from_hyperparameters(cls, **given):
        if given.get("fault") in ("check_from_hyperparameters", "check_shell_training"):
            given["seed"] = 1
        return super().from_hyperparameters(**given)

    def train(self, training_data, validation_data=None):
        fault = self.fault
        if fault == "check_validation_data" and validation_data is not None:
            raise NotImplementedError
        if fault == "check_random_state_is_untouched":
            np.random.seed(self.seed + 1)
        if fault == "check_torch_settings_are_untouched":
            torch.set_num_threads(1)
        if fault == "check_working_directory_is_untouched":
            Path("logs").mkdir()
        if fault in NEEDS_A_LIST and not isinstance(training_data, list):
            training_data = itertools.islice(training_data, 1)
        if fault == "check_data_errors_propagate":
            training_data = training_data[:-1]

        entries = list((self.transformation or Identity())(training_data, is_train=True))
        if not entries and fault != "check_empty_data_is_refused":
            raise ValueError("There is no series.")
        series = [observed_values(entry, self.freq, fault) for entry in entries]
        spread = np.mean([each.std() / (np.abs(each).mean() or 1) for each in series])
        seed = None if fault == "check_same_seed_same_result" else self.seed
        spread *= np.random.default_rng(seed).uniform(1, 2) * self.run_callbacks()
        if fault == "check_training_again_starts_afresh":
            spread = self.earlier_spread = spread + self.earlier_spread
        KEPT_IN_MEMORY["spread"] = spread
        return ToyPredictor(
            self.freq,
            self.prediction_length,
            0 if fault == "check_lead_time" else self.lead_time,
            float(spread),
            None if fault == "check_transformation_argument" else self.transformation,
            fault,
        )

    def train_from(self, predictor, training_data, validation_data=None):
        trained = self.train(training_data, validation_data)
        if self.fault == "check_train_from":
            predictor.spread = trained.spread
        return trained

    def run_callbacks(self):
        """1 after a step of Lightning, or NaN if its weights are."""
        options = self.trainer_kwargs
        take = options.pop if self.fault == "check_callbacks_run_every_time" else options.get
        callbacks = take("callbacks", None)
        if not callbacks:
            return 1
        module = BoringModel()
        swallowed = {
            "check_training_errors_propagate": RuntimeError,
            "check_interrupt_propagates": SystemExit,
        }
        try:
            pl.Trainer(fast_dev_run=True, accelerator="cpu", callbacks=[*callbacks]).fit(module)
        except swallowed.get(self.fault, ()):
            pass
        except SystemExit:
            raise KeyboardInterrupt from None
        finite = module.layer.weight.isfinite().all()
        if not finite and self.fault != "check_divergence_is_an_error":
            raise FloatingPointError
        return 1 if finite else np.nan
