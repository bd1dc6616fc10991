"""Checks on data as users have it."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from gluonts.core.component import validated
from gluonts.dataset.common import Dataset, FileDataset
from gluonts.dataset.jsonl import JsonLinesWriter
from gluonts.dataset.pandas import PandasDataset
from gluonts.model import Predictor
from gluonts.transform import SimpleTransformation

from gluonts_tfc.core import frequency
from gluonts_tfc.testing.saving import save
from gluonts_tfc.testing.trial import Trial, are_same, refused, require, require_finite


class Root(SimpleTransformation):
    """A user's own transformation: the square root of the target."""

    @validated()
    def __init__(self) -> None:
        pass

    def transform(self, data: dict[str, Any]) -> dict[str, Any]:
        return {**data, "target": np.sqrt(data["target"])}


def check_array_types(trial: Trial) -> None:
    """float64, integer and read-only targets act as float32 ones."""
    first, second, third, fourth = trial.targets()
    third.flags.writeable = False
    targets = [first.astype(np.float64), second.astype(np.int64), third, fourth.astype(np.int32)]
    _require_usual_result(trial, trial.entries(targets))


def check_unused_fields(trial: Trial) -> None:
    """Fields that the estimator was not told of change nothing."""
    data = trial.data()
    for row, entry in enumerate(data):
        entry.update(note="text", ragged=np.ones(row + 1))
    _require_usual_result(trial, data)


def check_pandas_dataset(trial: Trial) -> None:
    """A `PandasDataset` acts as a list of its series."""
    series = {
        entry["item_id"]: pd.Series(
            entry["target"], pd.period_range(entry["start"], periods=len(entry["target"]))
        )
        for entry in trial.data()
    }
    _require_usual_result(trial, PandasDataset(series))


def check_file_dataset(trial: Trial) -> None:
    """A `FileDataset`, which cannot be indexed like a list, acts as one."""
    folder = Path("data")
    folder.mkdir()
    JsonLinesWriter().write_to_folder(trial.data(), folder)
    _require_usual_result(trial, FileDataset(folder, frequency.period_freq(trial.freq)))


def check_transformed_dataset(trial: Trial) -> None:
    """A dataset under a user's own lazy transformation acts as a list of its series."""
    squares = trial.entries(target**2 for target in trial.targets())
    _require_usual_result(trial, Root().apply(squares))


def check_transformation_argument(trial: Trial) -> None:
    """A `transformation` argument applies in training and prediction, and is saved."""
    squares = trial.entries(target**2 for target in trial.targets())
    predictor = Predictor.deserialize(save(trial.train(squares, transformation=Root())))
    expected = trial.forecast(predictor=trial.train(transformation=None))
    require(
        are_same(expected, trial.forecast(squares, predictor)), "It was not applied throughout."
    )


def check_frequency_spellings(trial: Trial) -> None:
    """`freq="MS"` and `freq="ME"` serve monthly data."""
    data = trial.entries(trial.targets(), "M")
    for freq in ("MS", "ME"):
        require_finite(trial.forecast(data, trial.train(data, freq=freq)), len(data))


def check_missing_values(trial: Trial) -> None:
    """Leading, inner and trailing NaN give finite forecasts."""
    targets = trial.targets()
    targets[0][:5] = targets[1][-8:-3] = targets[2][-2:] = targets[3][::2] = np.nan
    _require_finite_result(trial, targets)


def check_short_series(trial: Trial) -> None:
    """Training works when every series is shorter than the horizon, or a single point."""
    length = max(trial.horizon - 1, 1)
    first, *others = trial.targets()
    _require_finite_result(trial, [first[:1], *(target[:length] for target in others)])


def check_flat_and_negative_series(trial: Trial) -> None:
    """Constant, all-zero, mostly-zero and negative series give finite forecasts."""
    first, second, third, fourth = trial.targets()
    _require_finite_result(trial, [0 * first + 7, 0 * second, third * (third > 5_000), -fourth])


def check_extreme_levels(trial: Trial) -> None:
    """At levels of 1e-9 and 1e12, forecasts stay within a hundred times the series' size."""
    first, second = (target / target.mean() for target in trial.targets()[:2])
    forecasts = _require_finite_result(trial, [1e-9 * first, 1e12 * second])
    sizes = np.abs(forecasts).max((1, 2))
    ratios = sizes / [1e-9, 1e12]
    require(((ratios > 0.01) & (ratios < 100)).all(), f"The forecasts' sizes are {sizes}.")


def check_empty_data_is_refused(trial: Trial) -> None:
    """Training on no series is an error."""
    with refused("an empty dataset"):
        trial.train([])


def check_infinity_is_refused(trial: Trial) -> None:
    """An infinite value is an error that names the series."""
    target = trial.targets()[1]
    target[-3] = np.inf
    _require_refusal(trial, "an infinity", target=target)


def check_unobserved_series_is_refused(trial: Trial) -> None:
    """A series of NaN alone is an error that names it."""
    _require_refusal(trial, "a series of NaN", target=trial.targets()[1] * np.nan)


def check_wrong_frequency_is_refused(trial: Trial) -> None:
    """A series that contradicts `freq` is an error that names it."""
    trial.clone(freq=trial.freq)  # skips an estimator that knows no frequency
    other = "D" if frequency.step(trial.freq)[1] == "months" else "M"
    _require_refusal(trial, "another frequency", start=pd.Period("2001-01-01", other))


def _require_usual_result(trial: Trial, data: Dataset) -> None:
    found = trial.forecast(data, trial.train(data))
    require(are_same(trial.forecast(), found), "The same values in this form forecast differently.")


def _require_finite_result(trial: Trial, targets: list[np.ndarray]) -> np.ndarray:
    data = trial.entries(targets)
    forecasts = trial.forecast(data, trial.train(data))
    require_finite(forecasts, len(data))
    return forecasts


def _require_refusal(trial: Trial, what: str, **fields: Any) -> None:
    data, predictor = trial.data(), trial.predictor
    data[1].update(fields, item_id="culprit")
    with refused(f"{what} in prediction", naming="culprit"):
        list(predictor.predict(data))
    with refused(f"{what} in training", naming="culprit"):
        trial.train(data)
