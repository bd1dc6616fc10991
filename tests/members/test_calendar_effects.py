"""Series made with known effects of dates, forecast by the default estimator."""

import holidays
import numpy as np
import pandas as pd
import pytest
from dateutil.easter import easter

from gluonts_tfc import DATSINGEstimator
from gluonts_tfc.core import clock
from gluonts_tfc.core.calendar import HOLIDAY, Periods


def entry(dates, values, horizon, freq="D", **more):
    start = pd.Period(dates[0], freq)
    return {"start": start, "target": np.asarray(values, float)[:-horizon], **more}


def noise(count, seed=0, size=0.02):
    return 1 + size * np.random.default_rng(seed).standard_normal(count)


def train(data, horizon, freq="D", **options):
    """Without the steps that take time and know no dates."""
    options = {"blend": {"zero_shot": 1}, "calibrate": False, **options}
    return DATSINGEstimator(freq, horizon, **options).train(data)


def median(predictor, series):
    return next(predictor.predict([series])).quantile(0.5)


def test_a_closure_keeps_its_date_after_a_leap_day():
    dates = pd.date_range("2012-01-01", "2016-12-31")
    values = np.where((dates.month == 12) & (dates.day == 25), 0, 100)
    series = entry(dates, values, 28)
    predictor = train([series], 28)
    assert median(predictor, series) == pytest.approx(values[-28:], abs=0.5)
    assert "25 Dec closes" in predictor.report.summary()


def test_the_months_end_in_a_leap_year():
    dates = pd.date_range("2022-01-01", "2024-03-03")
    values = np.where(dates.is_month_end, 250, 100)
    series = entry(dates, values * noise(len(dates)), 14)
    assert median(train([series], 14), series) == pytest.approx(values[-14:], rel=0.06)


def test_the_week_of_a_date_across_a_53_week_year():
    weeks = pd.period_range("2018-01-07", "2024-01-07", freq="W")
    peak = [
        pd.Timestamp(week.start_time.year, 12, 22) in pd.date_range(week.start_time, week.end_time)
        for week in weeks
    ]
    values = np.where(peak, 200, 100)
    series = entry(weeks, values * noise(len(weeks)), 8, "W")
    assert median(train([series], 8, "W"), series) == pytest.approx(values[-8:], rel=0.08)


@pytest.mark.parametrize("freq", ["D", "6h"])
@pytest.mark.parametrize("trained", [True, False])
def test_a_holiday_that_was_never_seen_borrows_from_the_others(freq, trained):
    dates = pd.date_range("2016-04-20", "2017-04-18 23:00", freq=freq)
    german, horizon = holidays.DE(), int((dates >= "2017-04-12").sum())
    values = np.where([day.weekday() == 6 or day in german for day in dates], 60, 100)
    series = entry(dates, values * noise(len(dates)), horizon, freq)
    options = {"freq": freq, "holidays": "DE"}
    zero_shot = DATSINGEstimator(prediction_length=horizon, **options).pretrain()
    predictor = train([series], horizon, **options) if trained else zero_shot
    # The prior puts a holiday 60% of the way to a Sunday, and a year does not wholly outvote it.
    assert median(predictor, series) == pytest.approx(values[-horizon:], rel=0.1)


def test_a_shop_that_closes_on_holidays_opens_on_the_one_that_it_always_did():
    dates, german = pd.date_range("2022-03-01", "2024-05-10"), holidays.DE()
    values = np.array([0 if day in german and f"{day:%d %b}" != "01 May" else 100 for day in dates])
    series = entry(dates, values * noise(len(dates)), 45)  # from before Easter to Ascension Day
    assert median(train([series], 45, holidays="DE"), series) == pytest.approx(
        values[-45:], rel=0.1
    )


def test_easter_moves_between_months():
    months = pd.period_range("2004-01", "2016-06", freq="M")
    values = np.array([130 if easter(each.year).month == each.month else 100 for each in months])
    data = [entry(months, values * noise(len(months), seed), 6, "M") for seed in range(3)]
    predictor = train(data, 6, "M", holidays="DE")
    assert median(predictor, data[0]) == pytest.approx(values[-6:], rel=0.06)


@pytest.mark.parametrize("freq", ["D", "W", "M"])
def test_dates_that_tell_nothing_change_nothing(freq):
    start = pd.Period("2001-01-01", freq)
    data = [{"start": start, "target": 100 * noise(300, seed, 0.1)} for seed in range(6)]
    assert "effects" not in train(data, 8, freq).adjustments


@pytest.mark.parametrize("freq", ["12h", "D", "B", "W", "2W", "M", "Q"])
def test_holidays_are_counted_as_the_holidays_package_has_them(freq):
    with clock.business_days_allowed():
        periods = pd.period_range("2019-11-04", periods=150 if freq != "Q" else 20, freq=freq)
        known = holidays.US(subdiv="CA")
        days = [pd.date_range(each.start_time.date(), each.end_time) for each in periods]
        expected = [
            sum(day in known for day in each[: 1 if freq == "B" else None]) for each in days
        ]
        assert (
            Periods(periods[0], 0, len(periods)).events("US-CA", [HOLIDAY])[0].tolist() == expected
        )


@pytest.mark.parametrize("country", ["Atlantis", "DE-XX", ""])
def test_an_unknown_country_is_refused_at_once(country):
    with pytest.raises(ValueError, match=r"holidays=.*such as 'DE'"):
        DATSINGEstimator("D", 7, holidays=country)
