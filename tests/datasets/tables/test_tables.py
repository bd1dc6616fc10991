import gzip
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
from gluonts.model.forecast import QuantileForecast
from hypothesis import given, settings
from hypothesis import strategies as st

from gluonts_tfc.datasets import forecast_frame, load_dataset
from tests.datasets.tables.results import contents, next_dates

pytestmark = pytest.mark.filterwarnings("error")

CLEAN = """\
store,date,sales
007,2024-01-31,1200.5
007,2024-02-29,-2
007,2024-04-30,4
NA,2024-02-29,5.25
NA,2024-03-31,6
NA,2024-04-30,7
NA,2024-05-31,8
"""
EXPECTED = {"007": ("2024-01", [1200.5, -2, None, 4]), "NA": ("2024-02", [5.25, 6, 7, 8])}
HEADER, *ROWS = CLEAN.splitlines()
WIDE = "Month,007,NA\nJan 2024,1200.5,\nFeb 2024,-2,5.25\nMar 2024,n/a,6\nApr 2024,4,7\nMay 2024,,8"


SPELLINGS = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "semicolons": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " , "),
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,\n\n"),
    "title and note": f"Sales, by store\nExported:,2024-06-01\n\n{CLEAN}\nSource: the tills\n",
    "Nixtla": CLEAN.replace(HEADER, "UNIQUE_ID,DS,Y"),
    "AutoGluon": CLEAN.replace(HEADER, "item_id,timestamp,target"),
    "unsorted": "\n".join([HEADER, *ROWS[::-1]]),
    "columns reversed": "\n".join(",".join(row.split(",")[::-1]) for row in [HEADER, *ROWS]),
    "pandas' index": "\n".join([f",{HEADER}", *(f"{i},{row}" for i, row in enumerate(ROWS))]),
    "accounting": CLEAN.replace("1200.5", '"$1,200.50"').replace("-2\n", "($2)\n"),
    "wide": WIDE,
    "across": "store,2024-01,2024-02,2024-03,2024-04,2024-05\n007,1200.5,-2,,4\nNA,,5.25,6,7,8",
    "year and month": "Year,Month,007,NA\n"
    + WIDE.replace(" 2024", "").replace("\n", "\n2024,")[13:],
}


@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_every_spelling_gives_the_clean_result(load, text):
    data = load(text)
    assert contents(data) == EXPECTED
    assert (data.metadata.freq, data.test) == ("M", None)


def test_other_containers_give_the_clean_result(load, tmp_path):
    assert contents(load(gzip.compress(CLEAN.encode()), "sales.csv.gz")) == EXPECTED
    assert contents(load(CLEAN.encode("utf-16"), encoding="utf-16")) == EXPECTED
    frame = pd.DataFrame([row.split(",") for row in ROWS], columns=HEADER.split(","))
    frame = frame.astype({"store": "category", "date": "datetime64[ns]", "sales": "Float64"})
    frame.to_parquet(tmp_path / "sales.parquet")
    wide = frame.pivot(index="date", columns="store", values="sales")
    before = frame.copy()
    for data in [
        tmp_path / "sales.parquet",
        frame,
        frame.set_index(["store", "date"]),
        frame.set_index(["store", "date"])["sales"],
        wide,
        wide.to_period("M"),
        wide.to_period("M").T,
        wide.rename_axis(index=None),
    ]:
        assert contents(load_dataset(data)) == EXPECTED
    pd.testing.assert_frame_equal(frame, before)


def test_a_workbook_is_read_from_its_first_table_and_error_cells_are_named(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the next sheet"])
    sheet = book.create_sheet("data")
    for row in [["Sales"], [], HEADER.split(",")]:
        sheet.append([None, *row])
    for store, date, value in (row.split(",") for row in ROWS):
        sheet.append([None, store, datetime.fromisoformat(date), float(value)])
    book.save(tmp_path / "sales.xlsx")
    assert contents(load_dataset(tmp_path / "sales.xlsx")) == EXPECTED
    with pytest.raises(ValueError, match="no sheet 'other'"):
        load_dataset(tmp_path / "sales.xlsx", sheet="other")

    sheet["D5"] = "#DIV/0!"
    book.save(tmp_path / "sales.xlsx")
    with pytest.raises(ValueError, match="sheet 'data', row 5, column 'sales': '#DIV/0!'"):
        load_dataset(tmp_path / "sales.xlsx")


@pytest.mark.parametrize(
    ("dates", "freq", "following"),
    [
        ("2021|2022|2023", "Y", "2024-01-01|2025-01-01"),
        ("2021-06-30|2022-06-30|2023-06-30", "Y", "2024-06-30|2025-06-30"),
        ("2024-Q1|2024q2|Q3 2024", "Q", "2024-10-01|2025-01-01"),
        ("2023-11-30|2024-02-29|2024-05-31", "Q", "2024-08-31|2024-11-30"),
        ("2024-01-01|2024-04-01|2024-07-01", "Q", "2024-10-01|2025-01-01"),  # 13 weeks apart
        ("2023-01-01|2023-07-01|2024-01-01", "6M", "2024-07-01|2025-01-01"),
        ("JULY 2024|Aug 2024|Sept. 2024", "M", "2024-10-01|2024-11-01"),
        ("Jan-59|Feb-59|Mar-59", "M", "1959-04-01|1959-05-01"),
        ("202401|202402|202403", "M", "2024-04-01|2024-05-01"),
        ("2023-11-30|2023-12-31|2024-01-31", "M", "2024-02-29|2024-03-31"),
        ("2024-03-29|2024-04-30|2024-05-31", "M", "2024-06-30|2024-07-31"),
        ("15/01/2024|15/02/2024|15/03/2024", "M", "2024-04-15|2024-05-15"),
        ("01.01.2024|01.02.2024|01.03.2024", "M", "2024-04-01|2024-05-01"),
        ("2024-01-01|2024-01-29|2024-02-26", "4W-MON", "2024-03-25|2024-04-22"),
        ("2024K1|2Q2024|2024-T3", "Q", "2024-10-01|2025-01-01"),
        ("2021.0|2022 (p)|2023*", "Y", "2024-01-01|2025-01-01"),
        ("janv. 2024|Februar 2024|2024M03", "M", "2024-04-01|2024-05-01"),
        ("2024-01-01 - 2024-01-07|2024-01-08 - 2024-01-14", "W-MON", "2024-01-15|2024-01-22"),
        ("2024-W01|2024-W02|2024-W04", "W-MON", "2024-01-29|2024-02-05"),
        ("1/11/24|1/12/24|1/13/24", "D", "2024-01-14|2024-01-15"),
        ("Wed 3rd Jan 2024|4 January 2024|Jan 5 2024|20240108", "B", "2024-01-09|2024-01-10"),
        ("2024-01-01 10:30|2024-01-01 11:30 AM", "h", "2024-01-01 12:30|2024-01-01 13:30"),
        ("2024-01-01T10:05Z|2024-01-01T10:20Z", "15min", "2024-01-01 10:35|2024-01-01 10:50"),
    ],
)
def test_the_frequency_is_inferred_and_forecast_dates_carry_on(load, dates, freq, following):
    data = load("when,sales\n" + "".join(f"{date},1\n" for date in dates.split("|")))
    assert data.metadata.freq == freq
    assert next_dates(data) == [pd.Timestamp(date) for date in following.split("|")]


@pytest.mark.parametrize("freq", ["h", "D"])
@pytest.mark.parametrize("start", ["2024-03-30", "2024-10-26"])
def test_values_stay_at_their_local_time_when_the_clock_changes(start, freq):
    index = pd.date_range(start, periods=62, freq=freq, tz="Europe/Berlin")
    data = load_dataset(pd.Series(np.arange(60), index[:60], name="load"))
    expected = pd.Series(np.arange(60), index[:60].tz_localize(None)).resample(freq).mean()
    np.testing.assert_array_equal(data.train[0]["target"], expected)
    assert next_dates(data) == list(index[60:].tz_localize(None))


@settings(max_examples=25, deadline=None)
@given(
    freq=st.sampled_from(["YS", "YE", "QS", "QE-NOV", "MS", "ME", "W-WED", "D", "B", "6h", "min"]),
    start=st.dates(datetime(1950, 1, 1).date(), datetime(2100, 1, 1).date()),
    missing=st.sets(st.integers(1, 22), max_size=4),
    seed=st.integers(0, 99),
)
def test_shuffled_rows_with_missing_dates_come_back_in_order(freq, start, missing, seed):
    dates = pd.date_range(start, periods=26, freq=freq)
    frame = pd.DataFrame({"unique_id": 7, "ds": dates[:24], "y": np.arange(24.0)})
    data = load_dataset(frame.drop(list(missing)).sample(frac=1, random_state=seed))
    assert contents(data)[7][1] == [None if i in missing else i for i in range(24)]
    assert next_dates(data) == list(dates[24:])


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("d,v\n01/02/2024,1\n01/03/2024,2", {"date_order": "dmy"}, {"v": ("2024-02", [1, 2])}),
        ("d,v\n01/02/2024,1\n01/03/2024,2", {"date_order": "mdy"}, {"v": ("2024-01-02", [1, 2])}),
        (
            "d,v\nFY21,1\nFY22,2",
            {"date_format": "FY%y", "date_column": "D"},
            {"v": ("2021", [1, 2])},
        ),
        ("d,v\n2024-01,1\n2024-03,2", {"freq": "MS"}, {"v": ("2024-01", [1, None, 2])}),
        ("d;v\n2021;1.234\n2022;5", {"decimal": ","}, {"v": ("2021", [1234, 5])}),
        ("d;v\n2021;1,234\n2022;5%", {}, {"v": ("2021", [1.234, 0.05])}),
        ("date,day,year\n2021,1,2021\n2022,2,2022", {}, {"day": ("2021", [1, 2])}),
        (
            "Date,Time,v\n2021-01-01,9:00,1\n2021-01-01,10:00,2",
            {},
            {"v": ("2021-01-01 09:00", [1, 2])},
        ),
        ("shop,d,v\nA,2021,1\nA,2022,2", {}, {"A": ("2021", [1, 2])}),
        ("Year,Quarter,v\n2021,4,1\n2022,1,2", {}, {"v": ("2021Q4", [1, 2])}),
        (
            "shop,year,v\n1,2021,2001\n2,2021,2002\n1,2022,2003\n2,2022,2004",
            {},
            {"1": ("2021", [2001, 2003]), "2": ("2021", [2002, 2004])},
        ),
        (
            "shop,kind,d,v\nA,x,2021,1\nA,y,2021,2\nA,x,2022,3",
            {"id_column": ["shop", "kind"]},
            {"A/x": ("2021", [1, 3]), "A/y": ("2021", [2])},
        ),
    ],
)
def test_options_and_unusual_layouts(load, text, options, expected):
    assert contents(load(text, **options)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("d,v\n01/01/2024,1\n01/02/2024,2", "line 3.*01 February.*02 January.*--date-order dmy"),
        ("d,v\n13/01/2024,1\n14/01/2024,1\n01/15/2024,2", "line 4.*one order"),
        (CLEAN + "NA,2024-03-31,9", "line 9.*2024-03-31 of series 'NA' repeats.*line 6"),
        (CLEAN + "NA,2024-03-15,9", "line 9.*out of step"),
        ("d,a,b\n2021,1,5\n2022,1,6\n2022,1,7\n2023,1,8", "line 4.*repeats the date at .*line 3"),
        (CLEAN.replace(",6", ",closed"), "line 6, column 'sales': 'closed' is not a number"),
        (WIDE.replace(",6", ",closed").replace(",7", ",closed"), "line 4, column 'NA': 'closed'"),
        (CLEAN.replace(",6", ",1e999"), "line 6.*infinite"),
        (CLEAN.replace(",6", ',"6,5"'), "line 6.*does not fit the other numbers"),
        (CLEAN.replace("1200.5", "1,200.5"), "line 2.*no column name"),
        (CLEAN.replace(",6", ',"6'), "line 6.*quotes"),
        ('d,v\n2021,"1,234"\n2022,5', "line 2.*may be 1234 or 1.234.*--decimal"),
        (CLEAN + "NA,,8", "line 9, column 'date': the date is empty"),
        (CLEAN.replace("03-31", "02-31"), "line 6.*'2024-02-31' is not a date"),
        (CLEAN + ",2024-06-30,1", "line 9.*no name"),
        ("\n".join(ROWS), "needs a header"),
        ("d,a,a\n2021,1,2\n2022,3,4", "two columns are named 'a'"),
        ("id,d,units,price\nA,2021,1,2\nA,2022,3,4", "'units', 'price'.*--value-column"),
        ("d,v,launch\n2021,1,A\n2022,2,A\n2023,3,B\n2024,4,B", "'launch'.*--id-column"),
        ("d,v\n2021,1", "--freq"),
        ("d,v\n2024-01-01,1\n2024-01-03,1\n2024-01-06,1", "line 4.*out of step.*--freq"),
        ("d,v" + "".join(f"\n{2024 + s // 3 * 9}-01-01 0:00:0{s},1" for s in range(4)), "5.*limit"),
        ("store,date,sales\n", "holds no table"),
        ("", "holds no table"),
    ],
)
def test_refusals_name_the_file_the_place_and_the_fix(load, text, message):
    with pytest.raises(ValueError, match=rf"sales\.csv.*{message}"):
        load(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("d,a,b\n2021,1,\n2022,2,", r"\('b'\) are left out"),
        ("d,a\n2021,1\n2022,2\n2203,3", r"\('a'\) are mostly gaps"),
        (CLEAN.replace("NA,2024-05", "na,2024-05"), r"\('NA', 'na'\) differ only in case"),
    ],
)
def test_likely_mistakes_get_a_warning(load, text, message):
    with pytest.warns(UserWarning, match=message):
        load(text)


def test_a_frame_of_forecasts_has_a_row_for_each_series_and_date():
    values = np.arange(6.0).reshape(3, 2)
    forecasts = [
        QuantileForecast(values, pd.Period("2024Q4"), ["mean", "0.1", "0.9"], item_id="007"),
        QuantileForecast(values + 6, pd.Period("2020Q1"), ["mean", "0.1", "0.9"], item_id="NA"),
    ]
    expected = pd.DataFrame(
        {
            "item_id": ["007", "007", "NA", "NA"],
            "date": pd.to_datetime(["2024-10-01", "2025-01-01", "2020-01-01", "2020-04-01"]),
            "mean": [0.0, 1, 6, 7],
            "0.1": [2.0, 3, 8, 9],
            "0.9": [4.0, 5, 10, 11],
        }
    )
    pd.testing.assert_frame_equal(forecast_frame(forecasts, [0.9, 0.1]), expected)
    with pytest.raises(ValueError, match="between 0 and 1"):
        forecast_frame(forecasts, [90])
    with pytest.raises(ValueError, match="shorter horizon"):
        forecast_frame([QuantileForecast(values, pd.Period("2261"), ["mean", "0.1", "0.9"])])
