"""Calendars that pandas has no periods for, clocks, and closed days."""

import numpy as np
import pandas as pd
import pytest
from gluonts.model.forecast import QuantileForecast

from gluonts_tfc.core import frequency
from gluonts_tfc.datasets import forecast_frame, load_dataset
from tests.datasets.tables.results import contents, csv, next_dates

pytestmark = pytest.mark.filterwarnings("error")


def series(dates):
    return pd.Series(np.arange(len(dates)) + 0.5, pd.DatetimeIndex(dates), name="v")


def weeks(pattern, count):
    return pd.Timestamp("2020-02-01") + pd.to_timedelta(7 * np.resize(pattern, count).cumsum(), "D")


CALENDARS = {
    "1st and 15th": (pd.date_range("2021", periods=60, freq="SMS"), 24),
    "15th and last": (pd.date_range("2021", periods=60, freq="SME"), 24),
    "4-4-5": (weeks([4, 4, 5], 40), 12),
    "4-5-4": (weeks([4, 5, 4], 41), 12),
    "every 16 days of a year": (
        np.concatenate(
            [pd.date_range(f"{y}", f"{y}-12-31", freq="16D") for y in (2019, 2020, 2021)]
        ),
        23,
    ),
}


@pytest.mark.parametrize(("dates", "per_year"), CALENDARS.values(), ids=CALENDARS)
def test_forecasts_carry_on_in_the_calendar_of_the_table(dates, per_year):
    data = load_dataset(series(dates[:-9]))
    assert data.train[0]["target"].tolist() == series(dates[:-9]).tolist()
    assert max(frequency.seasons(data.metadata.freq)) == per_year
    assert next_dates(data, 9) == list(pd.DatetimeIndex(dates[-9:]))


@pytest.mark.parametrize(
    "labels",
    [
        "2008-09|2009-10|2010-11|2011-12|2012-13",
        "2018/2019|2019/2020|2020/2021|2021/2022",
        "FY21|FY22|FY23|FY24",
        "Q2 FY23|Q3 FY23|Q4 FY23|Q1 FY24",
        "2023-P10|2023-P11|2023-P12|2024-P01",
    ],
)
def test_fiscal_periods_keep_their_names(load, labels):
    *known, first, second = labels.split("|")
    assert next_dates(load(csv("period,v", ([label, 1] for label in known)))) == [first, second]


def test_whole_numbers_count_steps_of_a_stated_length(load):
    text = csv("unique_id,ds,y", (["a", step, step] for step in (1, 2, 4, 5)))
    with pytest.raises(ValueError, match=r"counts steps.*--freq"):
        load(text)
    data = load(text, freq="15min")
    assert contents(data)["a"][1] == [1, 2, None, 4, 5]
    assert (next_dates(data), data.train[0]["info"]["dated"]) == ([6, 7], False)


def test_readings_snap_to_a_stated_frequency():
    dates = pd.date_range("2024", periods=80, freq="20min")
    early_or_late = pd.to_timedelta(np.random.default_rng(0).integers(-30, 30, 80), "s")
    data = load_dataset(series(dates + early_or_late), freq="20min")
    assert contents(data) == contents(load_dataset(series(dates)))
    dates = pd.date_range("2024", periods=30, freq="SME")
    data = load_dataset(series(dates.map(pd.offsets.BDay().rollback)), freq="SME")
    assert contents(data) == contents(load_dataset(series(dates)))


@pytest.mark.parametrize("start", ["2024-03-05", "2024-10-20"])
def test_each_series_keeps_its_local_clock(load, start):
    zones = ("Europe/Berlin", "America/New_York")
    times = {zone: pd.date_range(start, periods=700, freq="h", tz=zone) for zone in zones}
    rows = ([zone, time.isoformat(), time.hour] for zone in zones for time in times[zone])
    for entry in load(csv("site,time,v", rows)).train:
        hours = pd.period_range(entry["start"], periods=len(entry["target"])).hour
        filled = ~np.isnan(entry["target"])
        assert filled.sum() >= 699 and (entry["target"] == hours)[filled].all()


def test_readings_that_keep_to_utc_stay_in_step_when_the_clock_changes():
    times = pd.date_range("2024-03-29", periods=21, freq="6h", tz="Europe/Berlin")
    data = load_dataset(series(times[:-1]))
    assert data.train[0]["target"].tolist() == series(times[:-1]).tolist()
    assert next_dates(data, 1) == [times[-1].tz_localize(None)]


def test_quarters_beside_a_fiscal_year_keep_its_name(load):
    assert next_dates(load("FY,Q1,Q2,Q3,Q4\n2022-23,1,2,3,4\n2023-24,5,6,7,")) == [
        "2023-24 Q4",
        "2024-25 Q1",
    ]


def test_only_an_hour_that_some_clock_repeats_may_come_twice():
    times = pd.date_range("2024-10-27", periods=5, freq="h", tz="Europe/Berlin").tz_localize(None)
    assert contents(load_dataset(series(times)))["v"][1] == [0.5, 1.5, 3, 4.5]
    with pytest.raises(ValueError, match="repeats the date"):
        load_dataset(series(times - pd.Timedelta(days=100)))


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/Chicago", "Pacific/Auckland"])
def test_local_midnights_written_in_utc_are_days(zone):
    days = pd.date_range("2024-03-01", periods=50, tz=zone)
    data = load_dataset(series(days.tz_convert("UTC")))
    assert contents(data) == {"v": ("2024-03-01", series(days).tolist())}


@pytest.mark.parametrize(
    ("freq", "is_open"),
    [
        ("D", lambda dates: dates.weekday < 6),
        ("D", lambda dates: ~dates.weekday.isin([4, 5])),
        ("h", lambda dates: (dates.hour >= 9) & (dates.hour < 17) & (dates.weekday < 6)),
        ("30min", lambda dates: dates.hour >= 6),
    ],
)
def test_days_and_hours_that_never_occur_get_no_forecast(freq, is_open):
    dates = pd.date_range("2024-01-01", "2024-02-14 12:00", freq=freq)
    future = pd.date_range(dates[-1], periods=201, freq=freq)[1:]
    data = load_dataset(series(dates[is_open(dates)]))
    assert next_dates(data, 200) == list(future[is_open(future)])


def test_a_weekday_that_chance_may_have_left_out_keeps_its_forecast():
    days = pd.date_range("2024-01-01", periods=24)
    sparse = days[(days.weekday < 6) & (np.arange(24) % 3 != 1)]
    for dates in (days[days.weekday < 6][:9], sparse):
        assert len(next_dates(load_dataset(series(dates)), 7)) == 7


def test_actual_values_stay_beside_their_dates_where_rows_are_left_out():
    days = pd.date_range("2024-01-01", "2024-02-02")
    (entry,) = load_dataset(series(days[days.weekday < 6])).train
    start = pd.Period("2024-02-03")
    forecast = QuantileForecast(np.ones((2, 3)), start, ["mean", "0.5"], info=entry["info"])
    frame = forecast_frame([forecast], [0.5], actuals=np.array([[3, 4, 5]]))
    assert frame["date"].dt.day.tolist() == frame["actual"].tolist() == [3, 5]
