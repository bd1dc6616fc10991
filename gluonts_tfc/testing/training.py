"""Checks on training: what it repeats, what it leaves alone, and how it fails."""

import copy
import pickle
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import SkipTest, mock

import numpy as np
import torch
from gluonts.model import Estimator
from lightning.pytorch import Callback
from lightning.pytorch.callbacks import LambdaCallback

from gluonts_tfc.testing.trial import (
    Trial,
    are_same,
    refused,
    require,
    require_finite,
    seed_globally,
)


def check_same_seed_same_result(trial: Trial) -> None:
    """The `seed` argument, or the global seed where there is none, fixes the model."""
    expected = trial.forecast()
    seed_globally(1 if trial.arguments.get("seed") is not None else 0)
    found = trial.forecast(predictor=trial.clone().train(trial.data()))
    require(np.array_equal(expected, found), "Two trainings with one seed forecast differently.")


def check_training_again_starts_afresh(trial: Trial) -> None:
    """An estimator remembers nothing of an earlier `train`."""
    estimator = trial.clone()
    estimator.train(trial.entries(target[:-9] for target in trial.targets()))
    seed_globally(0)
    found = trial.forecast(predictor=estimator.train(trial.data()))
    require(are_same(trial.forecast(), found), "An earlier training changed the next one.")


def check_random_state_is_untouched(trial: Trial) -> None:
    """Training leaves the global generators of Python, numpy and torch as they were."""
    before = _random_state()
    trial.clone().train(trial.data())
    _require_unchanged(before, _random_state())


def check_torch_settings_are_untouched(trial: Trial) -> None:
    """Training and prediction work under `no_grad`, and keep that mode and the thread count."""
    # The count is a pretence: real threads beyond the free cores would slow training to a crawl.
    counts = [torch.get_num_threads() + 1]
    threads = mock.patch.multiple(
        torch, get_num_threads=lambda: counts[-1], set_num_threads=counts.append
    )
    with threads, torch.no_grad():
        before = _torch_settings()
        trial.forecast(predictor=trial.train())
        _require_unchanged(before, _torch_settings())


def check_inputs_are_untouched(trial: Trial) -> None:
    """Training and prediction change no entry and no array."""
    data = trial.data()
    data[0]["target"][5] = np.nan
    before = copy.deepcopy(data)
    trial.forecast(data, trial.train(data))
    np.testing.assert_equal(data, before, "The dataset changed.")


def check_working_directory_is_untouched(trial: Trial) -> None:
    """Training and prediction write no file there."""
    trial.forecast(predictor=trial.train())
    written = sorted(path.name for path in Path.cwd().iterdir())
    require(not written, f"The working directory now holds {written}.")


def check_validation_data(trial: Trial) -> None:
    """Training takes validation data."""
    earlier = trial.entries(target[: -trial.horizon] for target in trial.targets())
    predictor = trial.clone().train(earlier, trial.data())
    require_finite(trial.forecast(predictor=predictor), len(earlier))


def check_train_from(trial: Trial) -> None:
    """`train_from` gives a working predictor, and leaves the one that it started from."""
    estimator = trial.clone()
    if not hasattr(estimator, "train_from"):
        raise SkipTest(f"{type(estimator).__name__} has no train_from.")
    start = trial.train()
    before = trial.forecast(predictor=start)
    other = trial.entries(target[::-1].cumsum() for target in trial.targets())
    require_finite(trial.forecast(other, estimator.train_from(start, other)), len(other))
    require(are_same(before, trial.forecast(predictor=start)), "The given predictor changed.")


def check_callbacks_run_every_time(trial: Trial) -> None:
    """The callbacks in `trainer_kwargs` run in a second `train` as in the first."""
    calls: list[None] = []
    estimator = _with_callback(trial, LambdaCallback(on_train_end=lambda *_: calls.append(None)))
    estimator.train(trial.data())
    first = len(calls)
    estimator.train(trial.data())
    second = len(calls) - first
    require(first and second == first, f"The callback ran {first} times, and then {second} times.")


def check_data_errors_propagate(trial: Trial) -> None:
    """An error in reading the dataset reaches the caller."""

    class Unreadable(list):
        def __iter__(self) -> Iterator[dict[str, Any]]:
            yield from self[:-1]
            raise OSError("the last series is unreadable")

    with refused("a failing dataset", naming="the last series is unreadable"):
        trial.train(Unreadable(trial.data()))


def check_training_errors_propagate(trial: Trial) -> None:
    """An error late in training reaches the caller, in place of a part-trained model."""
    estimator = _with_callback(trial, _raising(RuntimeError("the disk is full")))
    with refused("a failing callback", naming="the disk is full"):
        estimator.train(trial.data())


def check_interrupt_propagates(trial: Trial) -> None:
    """Ctrl-C reaches the caller as `KeyboardInterrupt`."""
    estimator = _with_callback(trial, _raising(KeyboardInterrupt()))
    try:
        estimator.train(trial.data())
    except KeyboardInterrupt:
        return
    except SystemExit:
        raise AssertionError("Ctrl-C became SystemExit, which ends the caller too.") from None
    raise AssertionError("An interrupted training returned a predictor.")


def check_divergence_is_an_error(trial: Trial) -> None:
    """Weights that turn to NaN are an error, or else do not reach the predictor."""

    def spoil(trainer: Any, module: torch.nn.Module, *_: Any) -> None:
        for weight in module.parameters():
            weight.data.fill_(torch.nan)

    estimator = _with_callback(trial, LambdaCallback(on_train_batch_end=spoil))
    try:
        predictor = estimator.train(trial.data())
    except Exception:
        return
    require_finite(trial.forecast(predictor=predictor), len(trial.data()))


def _with_callback(trial: Trial, callback: Callback) -> Estimator:
    given = copy.deepcopy(trial.arguments.get("trainer_kwargs") or {})
    callbacks = [*given.get("callbacks", []), callback]
    return trial.clone(trainer_kwargs={**given, "callbacks": callbacks})


def _raising(error: BaseException) -> Callback:
    def fail(*_: Any) -> None:
        raise error

    return LambdaCallback(on_train_end=fail)


def _random_state() -> dict[str, Any]:
    return {
        "Python's generator": random.getstate(),
        "numpy's generator": pickle.dumps(np.random.get_state()),
        "torch's generator": torch.get_rng_state().tolist(),
    }


def _torch_settings() -> dict[str, Any]:
    return {
        "the autograd mode": torch.is_grad_enabled(),
        "the thread count": torch.get_num_threads(),
        "the default dtype": torch.get_default_dtype(),
        "the matmul precision": torch.get_float32_matmul_precision(),
        "the deterministic mode": torch.are_deterministic_algorithms_enabled(),
    }


def _require_unchanged(before: dict[str, Any], after: dict[str, Any]) -> None:
    changed = [name for name in before if before[name] != after[name]]
    require(not changed, f"The estimator changed {' and '.join(changed)}.")
