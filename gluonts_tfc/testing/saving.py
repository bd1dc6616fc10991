"""Checks on saving and copying predictors."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
from gluonts.model import Predictor

from gluonts_tfc.testing.trial import Trial, are_same, require

_RELOAD = """
import pickle
from pathlib import Path
import numpy as np
from gluonts.model import Predictor
from gluonts_tfc.testing.trial import as_array, seed_globally

predictor = Predictor.deserialize(Path("model"))
seed_globally(0)
np.save("forecasts.npy", as_array(predictor.predict(pickle.loads(Path("data").read_bytes()))))
"""


def check_reload(trial: Trial) -> None:
    """`serialize` and `Predictor.deserialize` give an equal predictor with equal forecasts."""
    reloaded = Predictor.deserialize(save(trial.predictor))
    require(reloaded == trial.predictor, "The reloaded predictor is not equal to the saved one.")
    require(are_same(trial.forecast(), trial.forecast(predictor=reloaded)), "Forecasts changed.")


def check_reload_in_new_process(trial: Trial) -> None:
    """The saved folder alone gives equal forecasts in a new process."""
    save(trial.predictor)
    Path("data").write_bytes(pickle.dumps(trial.data()))
    # The estimator's module may be importable only through this process's own path.
    path = os.pathsep.join(str(trial.home / entry) for entry in sys.path)
    child = subprocess.run(
        [sys.executable, "-c", _RELOAD],
        env={**os.environ, "PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    require(child.returncode == 0, f"The new process failed:\n{child.stderr[-2_000:]}")
    require(are_same(trial.forecast(), np.load("forecasts.npy")), "Forecasts changed.")


def check_pickle(trial: Trial) -> None:
    """A pickled predictor gives equal forecasts, as process pools need."""
    copied = pickle.loads(pickle.dumps(trial.predictor))
    require(are_same(trial.forecast(), trial.forecast(predictor=copied)), "Forecasts changed.")


def check_equality_sees_weights(trial: Trial) -> None:
    """Predictors that forecast differently are not equal."""
    other = trial.train(trial.entries(target.cumsum() for target in trial.targets()))
    same = are_same(trial.forecast(), trial.forecast(predictor=other))
    require(same or other != trial.predictor, "Predictors with different forecasts are equal.")


def save(predictor: Predictor) -> Path:
    folder = Path("model")
    folder.mkdir()
    predictor.serialize(folder)
    return folder
