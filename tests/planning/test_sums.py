import numpy as np
import pandas as pd
import pytest
from gluonts.model.forecast import QuantileForecast, SampleForecast
from hypothesis import given
from hypothesis import strategies as st

from gluonts_tfc.core import frequency
from gluonts_tfc.datasets import forecast_frame
from gluonts_tfc.planning import totals

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")  # business days


def paths(start, freq, steps, info=None):
    samples = np.random.default_rng(0).poisson(5, (20, steps)).astype(float)
    return SampleForecast(samples, frequency.period(start, freq), "a", info)


def test_a_lead_time_is_one_sum_of_each_path():
    given = paths("2025-01", "M", 6, {"date_offset": {"months": 0, "day": 31}})
    (found,) = totals([given], 3)
    np.testing.assert_array_equal(found.samples[:, 0], given.samples[:, :3].sum(1))
    row = forecast_frame([found], [0.95]).iloc[0]
    assert list(row.index) == ["item_id", "date", "last_date", "mean", "0.95"]
    assert [f"{row[name]:%F}" for name in ("date", "last_date")] == ["2025-01-31", "2025-03-31"]


@given(
    st.sampled_from(["D W", "D M", "B M", "B W", "h D", "30min D", "M Q", "M Y", "D W-WED"]),
    st.integers(0, 400),
    st.booleans(),
)
def test_periods_are_summed_as_pandas_sums_them(pair, shift, has_history):
    freq, over = pair.split()
    periods = pd.period_range(frequency.period("2023-01-02", freq) + shift, periods=260)
    given, past = paths(periods[60], freq, 130), np.arange(60.0)
    history = [{"item_id": "a", "start": periods[0], "target": past}] if has_history else None
    values = np.r_[past if has_history else past * np.nan, given.samples[3], [np.nan] * 70]
    groups = pd.Series(values, periods).groupby(periods.to_timestamp().to_period(over))
    expected = groups.agg(lambda each: each.sum(skipna=False))[periods[60].start_time :].dropna()

    (found,) = totals([given], over, history)
    assert found.start_date == expected.index[0]
    np.testing.assert_array_equal(found.samples[3], expected)


def test_closed_days_count_as_zero_and_a_gap_drops_its_period():
    info = {"open": "1110111"}  # day 3 of 1970 was a Sunday
    given, past = paths("2025-01-08", "D", 14, info), np.array([1.0, np.nan, 2, 4])
    history = [{"item_id": "a", "start": pd.Period("2025-01-04", "D"), "target": past}]
    (found,) = totals([given], "W", history)
    np.testing.assert_array_equal(found.samples[:, 0], 6 + given.samples[:, :4].sum(1))
    assert len(forecast_frame([found])) == 2
    past[-1] = np.nan
    assert next(totals([given], "W", history)).start_date == pd.Period("2025-01-13", "W")


@pytest.mark.parametrize(
    ("given", "arguments", "message"),
    [
        (paths("2025-01", "M", 6), [7], "has 6 steps"),
        (paths("2025-01", "M", 6), [0], "has 6 steps"),
        (paths("2025-01", "M", 6), ["Y"], "longer horizon"),
        (paths("2025-01", "M", 6), ["W"], "do not fit"),
        (paths("2025-01-06", "W", 12), ["M"], "do not fit"),
        (paths("2025-01-06", "D", 60), ["2W"], "no fixed place"),
        (paths("2025-01-06", "D", 30), ["M"], "has begun"),
        (paths("2025-01", "M", 6), ["Q", []], "same order"),
        (paths("2025-01", "M", 6, {"date_offset": {"steps": 1}}), ["Q"], "own calendar"),
        (QuantileForecast(np.ones((1, 2)), pd.Period("2025"), ["0.5"]), [1], "do not add up"),
    ],
)
def test_impossible_sums_are_refused(given, arguments, message):
    with pytest.raises(ValueError, match=message):
        list(totals([given], *arguments))
