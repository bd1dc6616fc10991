"""Data as users have it gives finite, sensible forecasts."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from gluonts.dataset.arrow import ArrowWriter, ParquetWriter
from gluonts.dataset.common import FileDataset
from gluonts.dataset.pandas import PandasDataset
from gluonts.transform import RenameFields
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from gluonts_tfc import DATSINGEstimator
from tests.tiny import dataset, forecast, seasonal, tiny

BASE, GAP = seasonal(), np.full(6, np.nan)
NEXT = np.array([120, 100, 80, 100])

# Each target, the course that it should take, and how far from it a sensible median may be.
AWKWARD = {
    "one point": ([5.0], 5, 2.5),
    "shorter than the horizon": ([10.0, 11.0, 10.0], 10.5, 4),
    "constant": (np.full(30, 7.0), 7, 0.07),
    "all zero": (np.zeros(30), 0, 0),
    "mostly zero": (np.isin(np.arange(40), [3, 17, 30]) * 4.0, 0, 1.5),
    "negative": (-BASE, -NEXT, 10),
    "crossing zero": (BASE - 100, NEXT - 100, 10),
    "leading gap": (np.r_[GAP, BASE], NEXT, 10),
    "inner gap": (np.r_[BASE[:28], GAP, BASE[34:]], NEXT, 10),
    "trailing gap": (np.r_[BASE[:34], GAP], NEXT, 12),
    "level of 1e-9": (BASE * 1e-11, NEXT * 1e-11, 1e-10),
    "level of 1e12": (BASE * 1e10, NEXT * 1e10, 1e11),
    "small changes on 1e12": (BASE + 1e12, NEXT + 1e12, 10),
    "integers beyond float32": (BASE.astype(np.int64) + 10**15, NEXT + 10**15, 10),
    "masked": (np.ma.masked_greater(np.r_[BASE[:37], 1e9, BASE[38:]], 1e8), NEXT, 10),
    "nullable integers": (pd.array([None, *BASE[1:].astype(int)], "Int64"), NEXT, 10),
    "list with None": ([None, *BASE[1:]], NEXT, 10),
    "spike before the history that is read": (np.r_[1e30, np.tile(BASE, 20)], NEXT, 10),
    "spike at the start": (np.r_[1e15, BASE], NEXT, 10),
    "decay to nothing": (0.5 ** np.arange(200), 0, 1e-40),
}
AWKWARD_DATA = dataset(*(target for target, _, _ in AWKWARD.values()))

SPELLINGS = {
    "M": ("M", 12),
    "ME": ("M", 12),
    "MS": ("M", 12),
    "3M": ("3M", 4),
    "Q": ("Q", 4),
    "QS": ("Q", 4),
    "QE": ("Q", 4),
    "Y": ("Y", 1),
    "A": ("Y", 1),
    "YS": ("Y", 1),
    "H": ("h", 24),
    "h": ("h", 24),
    "W-MON": ("W-MON", 1),
    "D": ("D", 7),
    "B": ("B", 5),
    "15min": ("15min", 96),
}


@cache
def zero_shot(freq="Q", prediction_length=4, **others):
    return DATSINGEstimator(freq, prediction_length, **others).pretrain()


@cache
def adapted_to_awkward_data():
    return DATSINGEstimator("Q", 4, adapt_steps=10, batch_size=32, pool_size=200).train(
        AWKWARD_DATA
    )


def require_finite_and_ordered(forecasts):
    assert np.isfinite(forecasts).all()
    assert (np.diff(forecasts[:, 1:], axis=1) >= 0).all()


@pytest.mark.parametrize("make_predictor", [zero_shot, adapted_to_awkward_data])
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_series_gets_a_sensible_forecast(name, make_predictor):
    target, expected, tolerance = AWKWARD[name]
    (result,) = make_predictor().predict(dataset(target))
    require_finite_and_ordered(result.forecast_array[None])
    assert np.abs(result.median - expected).max() <= tolerance


@pytest.mark.parametrize("name", ["one point", "constant", "all zero", "decay to nothing"])
def test_one_awkward_series_is_enough_to_train_on(method, name):
    target, expected, tolerance = AWKWARD[name]
    data = dataset(target)
    (result,) = (
        tiny(method, scope="series", trainer_kwargs={"max_steps": 4}).train(data).predict(data)
    )
    assert np.abs(result.median - expected).max() <= tolerance


def test_awkward_series_neither_ruin_training_nor_change_other_forecasts(method):
    data = dataset(BASE, *(entry["target"] for entry in AWKWARD_DATA))
    predictor = tiny(
        method, adapt_steps=6, source=dataset(*(seasonal(seed=9) ** 2, BASE[::-1]))
    ).train(data)
    together = forecast(predictor, data)
    require_finite_and_ordered(together)
    np.testing.assert_allclose(together[:1], forecast(predictor, data[:1]), rtol=1e-4)
    assert np.abs(next(predictor.predict(data)).median - NEXT).max() < 10


@given(arrays(float, st.integers(1, 60), elements=st.floats(-1e30, 1e30) | st.just(np.nan)))
def test_any_series_with_an_observed_value_gets_finite_ordered_quantiles(target):
    require_finite_and_ordered(forecast(zero_shot(), dataset(np.r_[1.0, target])))


@given(st.floats(-12, 12))
def test_forecasts_scale_with_the_data(exponent):
    scaled = forecast(zero_shot(), dataset(BASE * 10**exponent))
    np.testing.assert_allclose(scaled / 10**exponent, forecast(zero_shot(), dataset(BASE)), 1e-4)


@pytest.mark.filterwarnings("ignore:.*BDay.*:FutureWarning", "ignore:.*PeriodDtype.*:FutureWarning")
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_frequency_spelling(spelling):
    freq, season = SPELLINGS[spelling]
    length = 40 * season if season < 12 else 8 * season
    series, start = seasonal(length + 4, season=season), pd.Period("2000-01-03", freq)
    data = [{"start": start, "target": series[:length]}]
    (result,) = zero_shot(spelling).predict(data)
    assert result.start_date == start + length
    assert np.abs(result.median - series[length:]).max() < 8


def test_horizon_of_one(method):
    (result,) = tiny(method, prediction_length=1).train(dataset()).predict(dataset(BASE))
    assert result.median == pytest.approx(NEXT[:1], abs=10)


def test_horizon_of_a_thousand_trains(method):
    forecasts = forecast(tiny(method, prediction_length=1_000).train(dataset()), dataset())
    assert forecasts.shape[2] == 1_000
    require_finite_and_ordered(forecasts)


@pytest.mark.parametrize(("freq", "season"), [("Y", 1), ("Q", 4), ("M", 12), ("D", 7), ("h", 24)])
def test_horizon_of_a_thousand_does_not_run_away(freq, season):
    data = dataset(seasonal(60 * season, season=season), freq=freq)
    (result,) = zero_shot(freq, 1_000).predict(data)
    assert 50 < result.median.min() <= result.median.max() < 200
    width = result.quantile(0.9) - result.quantile(0.1)
    assert width[-24:].mean() > width[:24].mean()


def test_lead_time_and_trailing_gaps_skip_the_same_steps():
    later = forecast(zero_shot("Q", 7), dataset(BASE))[..., 3:]
    np.testing.assert_allclose(forecast(zero_shot(lead_time=3), dataset(BASE)), later, 1e-5)
    np.testing.assert_allclose(forecast(zero_shot(), dataset(np.r_[BASE, GAP[:3]])), later, 1e-5)


def test_source_may_have_another_frequency(method):
    monthly = dataset(*(seasonal(90, seed, season=12) for seed in range(5, 9)), freq="M")
    (result,) = tiny(method, source=monthly).train(dataset()).predict(dataset(BASE))
    assert np.abs(result.median - NEXT).max() < 10


@pytest.mark.parametrize("form", ["wide", "long", "arrow", "parquet"])
def test_container_acts_as_a_list(form, tmp_path):
    data = [{**entry, "target": entry["target"].astype(np.float32)} for entry in dataset()]
    dates = pd.period_range(data[0]["start"], periods=40, name="date")
    wide = pd.DataFrame({entry["item_id"]: entry["target"] for entry in data}, dates)
    if form == "wide":
        contained = PandasDataset(dict(wide))
    elif form == "long":
        long = wide.melt(var_name="id", value_name="target", ignore_index=False)
        contained = PandasDataset.from_long_dataframe(long, item_id="id")
    else:
        (ArrowWriter if form == "arrow" else ParquetWriter)().write_to_folder(data, tmp_path)
        contained = FileDataset(tmp_path, "Q")
    expected = forecast(tiny().train(data), data)
    np.testing.assert_array_equal(forecast(tiny().train(contained), contained), expected)


def test_transformation_may_supply_the_target():
    data = [{"start": entry["start"], "sales": entry["target"]} for entry in dataset()]
    predictor = tiny(transformation=RenameFields({"sales": "target"})).train(data)
    expected = forecast(tiny().train(dataset()), dataset())
    np.testing.assert_array_equal(forecast(predictor, data), expected)
    assert all("sales" in entry for entry in data)
