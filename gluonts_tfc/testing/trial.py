"""What the checks share: the estimator under test, its data, and one trained predictor."""

import copy
import inspect
import os
import random
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any
from unittest import SkipTest

import numpy as np
import torch
from gluonts.dataset.common import Dataset
from gluonts.model import Estimator, Forecast, Predictor
from lightning.pytorch.utilities.seed import isolate_rng

from gluonts_tfc.core import frequency

Entries = list[dict[str, Any]]
LEVELS = (0.1, 0.5, 0.9)
_TOLERANCE = 1e-4  # of a forecast's size: float32 rounding varies with the shape of a batch


class Trial:
    """One estimator under test. Checks train copies of it, and must not change `predictor`."""

    home: Path  # the caller's working directory, while a check runs in another

    def __init__(self, estimator: Estimator, seed: int = 0) -> None:
        if not hasattr(estimator, "__init_args__"):
            raise ValueError(
                f"The checks cannot copy a {type(estimator).__name__}. Pass an estimator, and "
                "decorate its constructor with gluonts.core.component.validated."
            )
        self.estimator = estimator
        self.seed = seed  # of the histories' parameters
        self.arguments: dict[str, Any] = dict(estimator.__init_args__)
        self.freq: str = self.arguments.get("freq") or "D"
        self.horizon = estimator.prediction_length + estimator.lead_time

    def run(self, check: Callable[["Trial"], None]) -> None:
        """Run `check` in an empty working directory, and give the random state back."""
        self.home = Path.cwd()
        with tempfile.TemporaryDirectory() as folder, isolate_rng(), torch.enable_grad():
            os.chdir(folder)
            try:
                seed_globally(0)
                check(self)
            finally:
                os.chdir(self.home)

    def clone(self, **changes: Any) -> Estimator:
        """A new estimator with these arguments changed. Skips the check if it takes no such."""
        for name in changes.keys() - self.arguments.keys():
            if name not in inspect.signature(type(self.estimator).__init__).parameters:
                raise SkipTest(f"{type(self.estimator).__name__} has no argument {name!r}.")
        # Estimators may pop from a dict that they are given, or count in a sampler.
        return type(self.estimator)(**{**copy.deepcopy(self.arguments), **changes})

    def entries(self, targets: Iterable[Any], freq: str | None = None) -> Entries:
        """A dataset of these targets, whose ids are not sorted and whose starts differ."""
        first = frequency.period("2001-01-01", freq or self.freq)
        return [
            {"start": frequency.shift(first, row), "target": target, "item_id": f"s{row * 7 % 10}"}
            for row, target in enumerate(targets)
        ]

    def targets(self) -> list[np.ndarray]:
        """Four noisy seasonal series of unequal length, in float32, each at a level of its own."""
        rng, targets = np.random.default_rng(0), []
        for row, level in enumerate([500, 20, 4_000, 100]):
            time = np.arange(4 * self.horizon + 30 + 3 * row)
            shape = 1 + 0.2 * np.cos(np.pi * time / 2) + 0.05 * rng.standard_normal(len(time))
            targets.append((level * shape).round().astype(np.float32))
        return targets

    def data(self) -> Entries:
        return self.entries(self.targets())

    def train(self, data: Dataset | None = None, **changes: Any) -> Predictor:
        """Train a clone from a fixed global random state."""
        seed_globally(0)
        return self.clone(**changes).train(self.data() if data is None else data)

    @cached_property
    def predictor(self) -> Predictor:
        return self.train()

    def forecast(
        self, data: Dataset | None = None, predictor: Predictor | None = None
    ) -> np.ndarray:
        """(series, LEVELS, prediction_length), from a fixed global random state."""
        predictor = self.predictor if predictor is None else predictor
        seed_globally(0)
        return as_array(predictor.predict(self.data() if data is None else data))


def seed_globally(seed: int) -> None:
    # Lightning's `seed_everything` would also leave variables in the environment.
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


def as_array(forecasts: Iterable[Forecast]) -> np.ndarray:
    return np.array([[each.quantile(level) for level in LEVELS] for each in forecasts], float)


def distance(first: np.ndarray, second: np.ndarray) -> float:
    """The largest difference between two sets of forecasts, over the size of that series'."""
    if first.shape != second.shape:
        return np.inf
    size = np.abs(first).max((1, 2), keepdims=True) + 1e-30
    return float((np.abs(first - second) / size).max())


def are_same(first: np.ndarray, second: np.ndarray, noise: float = 0.0) -> bool:
    return distance(first, second) <= _TOLERANCE + noise


def require(condition: object, problem: str) -> None:
    if not condition:
        raise AssertionError(problem)


def require_finite(forecasts: np.ndarray, count: int) -> None:
    require(len(forecasts) == count, f"{count} series gave {len(forecasts)} forecasts.")
    require(np.isfinite(forecasts).all(), "A forecast is not finite.")


@contextmanager
def refused(what: str, naming: str = "") -> Iterator[None]:
    """The block must raise an error, whose message holds `naming`."""
    try:
        yield
    except SkipTest:
        raise
    except Exception as error:
        require(naming in str(error), f"The error for {what} does not name {naming!r}: {error!r}")
    else:
        raise AssertionError(f"There was no error for {what}.")
