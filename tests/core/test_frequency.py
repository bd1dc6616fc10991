import pandas as pd
import pytest
from gluonts.dataset.common import ListDataset

from gluonts_tfc.core import frequency
from tests.tiny import seasonal, tiny


@pytest.mark.parametrize(
    "freq", ["0.5h", "0.25h", "1h30min", "1.5D", "1D12h", "0.5min", "2.0h", "23h60min", "2min30s"]
)
def test_a_duration_is_the_period_that_pandas_makes_of_it(freq):
    assert frequency.step(freq) == (pd.Timedelta(freq).total_seconds(), "seconds")
    after = frequency.period("2024-01-01", freq) + 3
    assert after.start_time == pd.Timestamp("2024-01-01") + 3 * pd.Timedelta(freq)


@pytest.mark.parametrize(
    ("freq", "plain"),
    [
        ("0.5H", "30min"),
        ("1H30T", "90min"),
        ("BA", "Y"),
        ("BA-JUN", "Y-JUN"),
        ("BAS", "Y"),
        ("CBMS", "M"),
        ("C", "B"),
        ("bh", "h"),
        ("2cbh", "2h"),
    ],
)
def test_old_and_business_spellings_count_as_the_plain_unit(freq, plain):
    assert frequency.period_freq(freq) == plain


@pytest.mark.parametrize("freq", ["", "0h", "0.0h", "0.5s", "1.5M", "1h30", "1h30ms", "-1h", "ms"])
def test_other_spellings_are_refused(freq):
    with pytest.raises(ValueError, match="not a frequency"):
        frequency.period_freq(freq)


def test_half_hourly_data_as_gluonts_states_it_is_forecast():
    data = ListDataset([{"start": "2024-01-01", "target": seasonal(96, season=48)}], "0.5h")
    (forecast,) = tiny(freq="0.5h", pretrain_steps=0, adapt_steps=0).train(data).predict(data)
    assert frequency.seasons("0.5h") == (48, 336)
    assert forecast.index[:2].astype(str).tolist() == ["2024-01-03 00:00", "2024-01-03 00:30"]


@pytest.mark.parametrize("freq", ["15min", "1h30min", "B", "2W-MON", "6M", "Y"])
def test_the_multiple_is_the_distance_between_ordinals(freq):
    start = frequency.period("2024-01-01", freq)
    assert frequency.multiple(freq) == frequency.shift(start, 1).ordinal - start.ordinal
