import numpy as np
import pandas as pd
import pytest

from gluonts_tfc.planning import review

MONTHS = pd.date_range("2025-01-31", periods=3, freq="ME")
SINCE = {"calm": [10, 11], "boom": [13, 20], "=dip": [7, np.nan]}


def data(freq="M"):
    start = pd.Period("2024-10-01", freq)
    return [{"item_id": a, "start": start, "target": [6, 8, 10, *b]} for a, b in SINCE.items()]


def earlier(**changes):
    rows = pd.MultiIndex.from_product([SINCE, MONTHS], names=["item_id", "date"]).to_frame(False)
    return rows.assign(**{"mean": 10.5, "0.1": 8.0, "0.5": 10.0, "0.9": 12.0} | changes)


def test_scores_and_misses_are_those_worked_out_by_hand():
    result = review(earlier()[::-1], data())
    expected = {"MASE": (0.5 + 6.5 + 3) / 3 / 2, "WAPE": 17 / 61, "bias": (52.5 - 61) / 61}
    assert result.scores[[*expected]].to_dict() == pytest.approx(expected)
    assert "SQL" not in result.scores and len(result.points) == 5
    assert result.outside[["below", "above", "overshoot"]].T.to_dict("list") == {
        "boom": [0, 2, 2.0],
        "=dip": [1, 0, 0.25],
    }
    assert "3 values (60%, where 20% is expected)" in str(result) and result.revised.empty


def test_revisions_are_over_the_dates_that_both_forecasts_have():
    newer = earlier(mean=np.repeat([10.5, 12.5, 4.5], 3), date=np.tile(MONTHS.shift(2), 3))
    assert review(earlier(), data(), newer).revised["revision"].to_dict() == {"=dip": -6, "boom": 2}


def test_a_sum_is_scored_once_all_its_values_are_in():
    sums = earlier(last_date=MONTHS[1], mean=21, **{"0.95": 25})[::3]
    result = review(sums.drop(columns=["0.1", "0.5", "0.9"]), data())
    assert result.by_series["actual"].to_dict() == {"calm": 21, "boom": 33}
    assert result.band == (0, 0.95) and result.outside["overshoot"].to_dict() == {"boom": 2}
    with pytest.raises(ValueError, match="No forecast value can be scored"):
        review(sums.assign(last_date=MONTHS[2]), data())


def test_series_that_the_data_lacks_are_named():
    with pytest.warns(UserWarning, match="such as '=dip'"):
        assert len(review(earlier(), data()[:2]).points) == 4


@pytest.mark.parametrize(
    ("forecast", "series", "message"),
    [
        (earlier().drop(columns="mean"), data(), "no column 'mean'"),
        (earlier(mean="n/a"), data(), "not a number"),
        (pd.concat([earlier()] * 2), data(), "'calm' twice"),
        (earlier(date=["1/2/25", "1/3/25", "1/4/25"] * 3), data(), "the date '1/2/25'"),
        (earlier(), data("D"), "steps of 'D'"),
        (earlier(), data("Q"), "steps of 'Q-DEC'"),
    ],
)
def test_forecasts_that_do_not_fit_the_data_are_refused(forecast, series, message):
    with pytest.raises(ValueError, match=message):
        review(forecast, series)
