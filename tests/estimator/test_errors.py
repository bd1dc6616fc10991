"""What cannot be forecast is refused, with the name of the series or argument."""

import numpy as np
import pandas as pd
import pytest
from gluonts.exceptions import GluonTSHyperparametersError
from gluonts.model.trivial.constant import ConstantValuePredictor

from gluonts_tfc import DATSINGEstimator
from tests.tiny import METHODS, dataset, seasonal, tiny


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"target": []}, "no observed value"),
        ({"target": [np.nan, np.nan]}, "no observed value"),
        ({"target": [1, 2, -np.inf]}, "infinity at index 2"),
        ({"target": np.ones((2, 9))}, r"shape \(2, 9\).*univariate"),
        ({"target": 3.0}, r"shape \(\)"),
        ({"target": ["low", "high"]}, "not numeric"),
        ({"target": np.array([1j, 2])}, "not numeric"),
        ({"target": np.array(["2020-01-01"], "datetime64[D]")}, "not numeric"),
        ({"start": pd.Period("2000", "M")}, "frequency 'M'.*freq='Q'"),
        ({"start": pd.Period("2000", "ms")}, "frequency 'ms'.*freq='Q'"),
        ({"start": "2000-01-01"}, "pandas Period"),
    ],
)
def test_bad_series_is_named(fields, message):
    data = dataset()
    data[1].update(fields)
    with pytest.raises(ValueError, match=f"'item 1' of the training data .*{message}"):
        tiny().train(data)
    with pytest.raises(ValueError, match=f"'item 1' of the validation data .*{message}"):
        tiny().train(dataset(), data)
    with pytest.raises(ValueError, match=f"'item 1' of the dataset .*{message}"):
        list(tiny(pretrain_steps=0).pretrain().predict(data))


def test_bad_source_series_without_an_id_is_named_by_position():
    source = [{"target": seasonal(seed=7)}, {"target": [1, np.inf]}]
    with pytest.raises(ValueError, match="Series 1 of the source has an infinity"):
        tiny(source=source).train(dataset())


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([], "no series in the training data"),
        (iter(dataset()), "read more than once"),
        (None, "NoneType cannot serve"),
        ([seasonal()], "not a dict"),
        (pd.DataFrame({"sales": seasonal()}), "load_dataset"),
    ],
)
def test_what_is_no_dataset_is_refused(data, message):
    with pytest.raises(ValueError, match=message):
        tiny().train(data)


def test_series_scope_needs_distinct_ids(method):
    data = dataset()
    data[2]["item_id"] = "item 0"
    with pytest.raises(ValueError, match="'item 0' comes twice"):
        tiny(method, scope="series").train(data)
    del data[1]["item_id"]
    with pytest.raises(ValueError, match="Series 1 has no item_id"):
        tiny(method, scope="series").train(data)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("freq", "fortnightly"),
        ("freq", "ms"),
        ("freq", "0D"),
        ("prediction_length", -1),
        ("prediction_length", np.float32(2.5)),
        ("prediction_length", np.nan),
        ("context_length", 0),
        ("lead_time", -1),
        ("lr", np.inf),
        ("quantiles", [0.5, 1.0]),
        ("quantiles", []),
        ("scope", "global"),
        ("loss", "mse"),
        ("blend", {"adapted": 0.5}),
        ("blend", {"other": 1.0}),
        ("neighbour_share", 1.5),
        ("seed", -1),
    ],
)
def test_bad_argument_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        tiny(**{name: value})
    with pytest.raises(GluonTSHyperparametersError):
        DATSINGEstimator.from_hyperparameters(**{"freq": "Q", "prediction_length": 4, name: value})


def test_misspelt_argument_is_refused(method):
    with pytest.raises(TypeError, match="prediction_lenght"):
        tiny(method, prediction_lenght=4)


def test_freq_may_be_a_pandas_offset():
    assert tiny(freq=pd.Period("2000", "Q").freq).seasons == (4, 1)


def test_train_from_refuses_another_kind_of_predictor(method, predictor):
    (other,) = set(METHODS) - {method}
    with pytest.raises(ValueError, match="Use the estimator that trained it"):
        tiny(other).train_from(predictor, dataset())
    with pytest.raises(ValueError, match="not a ConstantValuePredictor"):
        tiny(method).train_from(ConstantValuePredictor(4), dataset())


def test_features_of_no_series_are_refused(predictor):
    with pytest.raises(ValueError, match="no series"):
        predictor.features([])


def test_diverging_loss_is_an_error(method):
    with pytest.raises(FloatingPointError, match="stopped being finite during pre-training"):
        tiny(method, pretrain_lr=1e30, pretrain_steps=4).pretrain()
