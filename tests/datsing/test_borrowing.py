"""Borrowing on awkward data, around a plain forecaster."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gluonts_tfc.core import frequency
from gluonts_tfc.core.quantiles import LEVELS
from gluonts_tfc.core.task import Task
from gluonts_tfc.datsing.borrowing import fit_borrowing
from gluonts_tfc.datsing.borrowing.periods import at_frequency
from gluonts_tfc.series import pack
from tests.datsing.products import level_of, train


def mean_forecast(series, horizon):
    means = np.array([np.nanmean(series[row]) for row in range(len(series))])[:, None, None]
    quantiles = means + np.abs(means) * (np.array(LEVELS) - 0.5)
    return torch.from_numpy(quantiles.repeat(horizon, 1)).float()


def awkward(rng, freq, name, longest):
    length = rng.integers(1, longest + 1)
    values = [rng.lognormal(3, 0.3, length), rng.poisson(0.5, length), rng.normal(0, 5, length)]
    values = [*values, np.full(length, 7.0), np.zeros(length)]
    target = values[rng.choice(5, p=[0.6, 0.2, 0.1, 0.05, 0.05])].astype(float)
    target[:-1][rng.random(length - 1) < rng.choice([0, 0.4])] = np.nan
    end = frequency.period("2024-06-03", freq)
    start = frequency.shift(end, -int(length + rng.choice([0, 0, 0, 3, 30])))
    fields = {"feat_static_cat": [rng.integers(2)], "info": {"dated": rng.random() < 0.9}}
    return {"item_id": name, "start": start, "target": target, **fields}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@given(st.integers(0, 10**6), st.sampled_from(["Y", "Q", "M", "W", "D", "B", "6h"]))
def test_forecasts_are_finite_and_follow_neither_units_nor_batches(seed, freq):
    rng = np.random.default_rng(seed)
    horizon = int(rng.choice([1, 5, 30]))
    task = Task(freq, horizon, 0, 64, frequency.seasons(freq), LEVELS, "quantile", "auto")
    data = [awkward(rng, freq, f"new {n}", 12) for n in range(3)]
    source = pack([awkward(rng, freq, n, 70) for n in range(rng.integers(1, 12))])
    if not (borrowing := fit_borrowing(pack(data), lambda: source, task, mean_forecast)):
        return

    def forecast(entries):
        series = pack(entries)
        quantiles = borrowing.predict(series, horizon, mean_forecast).numpy()
        return quantiles * series.units[:, None, None]

    together = forecast(data)
    assert np.isfinite(together).all()
    np.testing.assert_allclose(forecast(data[1:2]), together[1:2], rtol=1e-3, atol=1e-4)
    if not borrowing.offset:
        larger = [{**each, "target": 1_000 * each["target"]} for each in data]
        np.testing.assert_allclose(forecast(larger) / 1_000, together, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(("fine", "coarse"), [("h", "D"), ("D", "W-THU"), ("D", "M"), ("M", "Q")])
def test_a_finer_source_is_summed_as_pandas_sums_it(fine, coarse):
    periods = pd.period_range("2021-02-10 05:00", periods=200, freq=fine)
    values = pd.Series(np.random.default_rng(0).poisson(9, 200).astype(float), periods)
    expected = values.groupby(periods.asfreq(coarse)).sum()
    summed = at_frequency(pack([{"start": periods[0], "target": values}]), expected.index[3])
    assert summed.details[0].start == expected.index[0]
    inner = slice(1, len(expected) - 1)  # the ends are incomplete
    np.testing.assert_allclose((summed[0] * summed.units)[inner], expected[inner], rtol=1e-5)


def test_a_source_that_moves_otherwise_lends_no_dates_effects():
    days, rng = pd.period_range("2021-01-01", "2024-12-15", freq="D"), np.random.default_rng(0)

    def shops(count, pattern):
        targets = 100 * np.exp(pattern + rng.normal(0, 0.03, (count, len(pattern))))
        return [{"start": days[-len(pattern)], "target": each} for each in targets]

    christmas = np.where((days.month == 12) & (days.day == 25), -1.0, 0)
    source, data = shops(6, christmas + rng.normal(0, 0.1, len(days))), shops(8, np.zeros(21))
    assert level_of(train(data, source, "D", 14), data).min() > 90
