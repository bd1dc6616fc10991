"""Checks on the ways to build an estimator."""

import json
from pathlib import Path
from typing import Any

from gluonts.core import serde
from gluonts.core.component import equals
from gluonts.dataset.jsonl import JsonLinesWriter
from gluonts.model import Predictor
from gluonts.shell.env import TrainEnv
from gluonts.shell.sagemaker import TrainPaths
from gluonts.shell.sagemaker.params import decode_sagemaker_parameters, encode_sagemaker_parameters
from gluonts.shell.train import run_train_and_test

from gluonts_tfc.testing.trial import Trial, are_same, refused, require, seed_globally


def check_estimator_survives_json(trial: Trial) -> None:
    """GluonTS's `serde` rebuilds an equal estimator."""
    estimator = trial.clone()
    rebuilt = serde.load_json(serde.dump_json(estimator))
    require(equals(estimator, rebuilt), f"{estimator!r} came back as {rebuilt!r}.")


def check_from_hyperparameters(trial: Trial) -> None:
    """`from_hyperparameters` takes values as text, and ignores those meant for other models."""
    given = decode_sagemaker_parameters(_hyperparameters(trial))
    built = type(trial.estimator).from_hyperparameters(**given)
    require(equals(trial.clone(), built), f"{given} built {built!r}.")


def check_shell_training(trial: Trial) -> None:
    """`gluonts.shell` trains the same model from files, and saves it."""
    paths = TrainPaths(Path("job"))
    paths.hyperparameters.write_text(json.dumps(_hyperparameters(trial)))
    (paths.data / "train").mkdir()
    JsonLinesWriter().write_to_folder(trial.data(), paths.data / "train")
    seed_globally(0)
    run_train_and_test(TrainEnv(paths.base), type(trial.estimator))
    found = trial.forecast(predictor=Predictor.deserialize(paths.model))
    require(are_same(trial.forecast(), found), "The shell trained another model than `train` does.")


def check_invalid_horizon_is_refused(trial: Trial) -> None:
    """A `prediction_length` of 0 or 2.5 is an error."""
    for length in (0, 2.5):
        with refused(f"prediction_length={length}"):
            trial.clone(prediction_length=length)


def _hyperparameters(trial: Trial) -> dict[str, str]:
    """The arguments that are not at their defaults, as the shell passes them."""
    constructor: Any = type(trial.estimator).__init__
    fields = constructor.Model.__fields__
    given = {
        name: value
        for name, value in trial.arguments.items()
        if name not in fields or serde.dump_json(value) != serde.dump_json(fields[name].default)
    }
    return encode_sagemaker_parameters({"freq": trial.freq, "for_another_model": 1, **given})
