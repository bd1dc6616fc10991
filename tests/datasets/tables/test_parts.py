"""Dates in several columns, or partly in the header."""

import calendar

import pandas as pd
import pytest

from tests.datasets.tables.results import contents, csv, next_dates

pytestmark = pytest.mark.filterwarnings("error")

MONTHS = list(calendar.month_abbr)[1:]
YEARS = (2021, 2022, 2023)
DAYS = pd.date_range("2023-12-25", periods=70)
HOURS = pd.date_range("2024-02-28", periods=72, freq="h")
MONTH_STARTS = pd.date_range("2021-01", periods=36, freq="MS")


def grid(header, labels, width):
    """The values count up along each row."""
    rows = ([label, *range(row * width, (row + 1) * width)] for row, label in enumerate(labels))
    return csv(",".join(map(str, header)), rows)


def transposed(text):
    return "\n".join(map(",".join, zip(*(line.split(",") for line in text.splitlines()))))  # noqa: B905


def listing(header, dates, spell):
    return csv(header, ([spell(date), value] for value, date in enumerate(dates)))


BY_MONTH = grid(["Year", *MONTHS], YEARS, 12)
BY_QUARTER = grid(["Year", "Q1", "Q2", "Q3", "Q4"], YEARS, 4)
BY_NUMBER = grid(["Year", *range(1, 13)], YEARS, 12)
APRIL_TO_MARCH = MONTHS[3:] + MONTHS[:3]
TABLES = {
    "months across": (BY_MONTH, "2021-01", 36),
    "years across": (transposed(BY_MONTH), "2021-01", 36),
    "quarters across": (BY_QUARTER, "2021Q1", 12),
    "quarters down": (transposed(BY_QUARTER), "2021Q1", 12),
    "two header rows": (",2021,,2022,\nshop,H1,H2,H1,H2\nA,0,1,2,3", "2021-01", 4),
    "fiscal": (grid(["Year", *APRIL_TO_MARCH], ["2021-22", "2022-23"], 12), "2021-04", 24),
    "hours across": (
        grid(["date", *(f"H{h}" for h in range(1, 25))], DAYS[:3].date, 24),
        "2023-12-25 00:00",
        72,
    ),
    "weekdays across": (grid(["week of", *calendar.day_abbr], DAYS[::7].date, 7), "2023-12-25", 70),
    "German": (
        listing("Jahr,Monat,v", MONTH_STARTS, lambda d: f"{d.year},{d.month}"),
        "2021-01",
        36,
    ),
    "the year once": (
        listing("year,month,v", MONTH_STARTS, lambda d: f"{d.year if d.month == 1 else ''},{d:%B}"),
        "2021-01",
        36,
    ),
    "decimal years": ("time,v\n2020,0\n2020.25,1\n2020.5,2", "2020Q1", 3),
    "coded months": (listing("year,period,v", MONTH_STARTS, "{:%Y,M%m}".format), "2021-01", 36),
    "day of the year": (listing("YEAR,DOY,v", DAYS, "{:%Y,%j}".format), "2023-12-25", 70),
    "ISO weeks": (
        listing("year,week,v", DAYS[::7], "{:%G,%V}".format),
        "2023-12-19/2023-12-25",
        10,
    ),
    "one number": (listing("week,v", DAYS[7::7], "{:%G%V}".format), "2023-12-26/2024-01-01", 9),
    "hour ending": (
        listing("date,hour,v", HOURS, lambda d: f"{d:%F},{d.hour + 1}"),
        "2024-02-28 00:00",
        72,
    ),
    "four parts": (
        listing("hour,day,month,year,v", HOURS, "{:%H,%d,%m,%Y}".format),
        "2024-02-28 00:00",
        72,
    ),
    "a 12-hour clock": (listing("date,at,v", HOURS, "{:%F,%I %p}".format), "2024-02-28 00:00", 72),
    "ranges of time": (
        listing("date,from to,v", HOURS, lambda d: f"{d:%F,%R} - {d.hour + 1}:00"),
        "2024-02-28 00:00",
        72,
    ),
}


@pytest.mark.parametrize(("text", "start", "length"), TABLES.values(), ids=TABLES)
def test_the_parts_make_one_series(load, text, start, length):
    assert list(contents(load(text)).values()) == [(start, list(range(length)))]


def test_a_grid_of_days_has_no_30_february(load):
    rows = [["2023-02", *range(28), "", "", ""], ["2023-03", *range(28, 59)]]
    text = csv("month," + ",".join(f"d{day}" for day in range(1, 32)), rows)
    assert contents(load(text)) == {"value": ("2023-02-01", list(range(59)))}
    with pytest.raises(ValueError, match="column 'd29': 2023-02-01 has no day d29"):
        load(text.replace("27,,", "27,5,"))


def test_a_grid_may_hold_several_series(load):
    text = "shop,year,Q1,Q2,Q3,Q4\nA,2021,1,2,3,4\nB,2021,5,6,7,8\nA,2022,9,,,"
    assert contents(load(text)) == {"A": ("2021Q1", [1, 2, 3, 4, 9]), "B": ("2021Q1", [5, 6, 7, 8])}


def test_a_column_without_a_name_goes_by_its_position(load):
    text = listing(",,v", HOURS, lambda d: f"{d:%F},{100 * d.hour}")
    expected = {"v": ("2024-02-28 00:00", list(range(72)))}
    assert contents(load(text, date_column=["#1", "#2"])) == expected


def test_numbers_that_may_be_months_or_ids_are_asked_about(load):
    text = listing("tahun,bulan,v", MONTH_STARTS, lambda date: f"{date.year},{date.month}")
    for table, both in [(text, ["tahun", "bulan"]), (BY_NUMBER, ["Year", "header"])]:
        with pytest.raises(ValueError, match=r"the month of the date.*--date-column"):
            load(table)
        assert list(contents(load(table, date_column=both)).values()) == [("2021-01", [*range(36)])]
    assert len(load(text, id_column="bulan").train) == 12
    assert len(load(text.replace("bulan", "store")).train) == 12
    assert len(load(BY_NUMBER, date_column="Year").train) == 12


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (grid(["Year", *(f"{'x' * n}kuu" for n in range(12))], YEARS, 12), "the month of the date"),
        (grid(["Year", "I", "II", "III", "IV"], YEARS, 4), "the quarter of the date"),
        (grid(["Year", *APRIL_TO_MARCH], YEARS, 12), "fiscal year"),
        (BY_MONTH.replace("Mar", "Mra"), "header, column 'Mra': 2021 has no month Mra"),
        (BY_MONTH.replace("Jun", "Jan"), "line 2, column 'Jan': 2021-01-01 .* repeats the date"),
        ("year,week,v\n2021,52,1\n2021,53,2\n2022,1,3", "line 3.*2021 has no week 53"),
        (listing("date,zeit,v", HOURS, "{:%F,%H%M}".format), "'zeit' may be the clock of the date"),
        (
            "month,week,v\n2021-01,1,5\n2021-01,2,6\n2021-02,1,7\n2021-02,2,8",
            "the week of the date",
        ),
        ("date,v\nJan 10,1\nJan 11,2\nJan 12,3", "a day without a year"),
    ],
)
def test_doubtful_parts_are_refused(load, text, message):
    with pytest.raises(ValueError, match=message):
        load(text)


@pytest.mark.parametrize(
    ("text", "date_format", "following"),
    [
        ("d,v\n202401,1\n202402,2", "%G%V", "2024-01-15"),
        ("year,week,v\n2023,52,1\n2023,53,2", "%Y %U", "2024-01-07"),
        ("d,v\n1-11,1\n1-12,2", "%y-%m", "2002-01-01"),
        ("time,v\n1704067200,1\n1704070800,2", "%s", "2024-01-01 02:00"),
        ("date,time,v\n1~2~24,9:00,1\n1~2~24,10:00,2", "%d~%m~%y", None),
    ],
)
def test_a_format_reads_other_dates(load, text, date_format, following):
    columns = text.split(",v")[0].split(",")
    data = load(text, date_format=date_format, date_column=columns)
    assert next_dates(data, 1) == [pd.Timestamp(following or "2024-02-01 11:00")]


def test_years_listed_beside_their_months_are_told_apart_by_the_frequency(load):
    text = "date,v\n2022,10\n2023,20\n2023 Q1,3\n2023 JAN,1\n2023 FEB,2"
    with pytest.raises(ValueError, match=r"mixes dates.*--freq"):
        load(text)
    assert contents(load(text, freq="M")) == {"v": ("2023-01", [1, 2])}
    assert contents(load(text, freq="Y")) == {"v": ("2022", [10, 20])}
    annual = "year,period,v\n2023,M11,1\n2023,M12,2\n2023,M13,9\n2024,M01,3"
    assert contents(load(annual, freq="M")) == {"v": ("2023-11", [1, 2, 3])}
