"""Files as statistics offices, analytics tools and spreadsheets write them."""

import io
import json

import openpyxl
import pandas as pd
import polars
import pyarrow as pa
import pytest

from gluonts_tfc.datasets import load_dataset
from tests.datasets.tables.results import contents, csv

pytestmark = pytest.mark.filterwarnings("error")

LONG = "town,date,v\nKöln,2021,1\nKöln,2022,2\nGenève,2021,3\nGenève,2022,4"
TOWNS = {"Köln": ("2021", [1, 2]), "Genève": ("2021", [3, 4])}
WIDE = "date,Köln,Genève\n2021,1,3\n2022,2,4"


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_encodings(load, encoding):
    assert contents(load(LONG.encode(encoding))) == TOWNS


def test_other_frames_and_workbooks(tmp_path):
    frame = pd.read_csv(io.StringIO(LONG))
    frame.to_excel(tmp_path / "towns.ods", index=False, engine="odf")
    for data in (polars.from_pandas(frame), pa.Table.from_pandas(frame), tmp_path / "towns.ods"):
        assert contents(load_dataset(data)) == TOWNS


def test_files_with_a_series_a_line(load):
    header = "@attribute series_name string\n@attribute start_timestamp date\n@frequency yearly"
    tsf = f"{header}\n@data\nKöln:2021-01-01 00-00-00:1,2\nGenève:2021-01-01 00-00-00:3,4\n"
    assert contents(load(tsf.encode("latin-1"), "towns.tsf")) == TOWNS
    entries = ({"item_id": name, "start": s, "target": t} for name, (s, t) in TOWNS.items())
    lines = "\n".join(map(json.dumps, entries))
    assert contents(load(lines, "towns.json", freq="Y")) == TOWNS
    with pytest.raises(ValueError, match="--freq"):
        load(lines, "towns.json")


@pytest.mark.parametrize(
    "text",
    [
        WIDE.replace("\n2021", "\nyear,EUR,units\n2021"),
        f"# Towns, by year\n# Start: 20210101\n\n{WIDE}\n\nSource: a survey, of sorts",
        "town\\time\t2020 \t2021 \t2022 \nKöln\t: \t1 b\t2 \nGenève\t..\t3*\t4 (p)",
        '"Source","A bank",\n\n"Town","2021","2022",\n"Köln","1","2",\n"Genève","3","4",',
        "TIME,2020,,2021,,2022,\nKöln,:,,1,,2,p\nGenève,:,,3,e,4,",
        "Towns;;\n;Köln;Genève\n;EUR;EUR\n2021;1,0;3,0\n2022;2,0;4,0\n____\n© An office",
    ],
    ids=["units", "comments", "flags", "metadata", "columns of flags", "unnamed dates"],
)
def test_what_surrounds_the_values_is_passed_over(load, text):
    assert contents(load(text)) == TOWNS


def test_a_workbook_with_an_index_sheet_and_rows_of_metadata(tmp_path):
    data = [
        [None, "Köln", "Genève"],
        ["Unit", "t", "t"],
        ["No. Obs", 2, 2],
        ["Series ID", "A1", "A2"],
    ]
    data += [[pd.Timestamp("2020"), "..", ".."], [pd.Timestamp("2021"), 1, 3]]
    data += [[pd.Timestamp("2022"), 2, 4]]
    index = [["Series", "Sheet"], ["Köln", "Data"], ["Genève", "Data"]]
    assert contents(load_dataset(workbook(tmp_path / "a.xlsx", Index=index, Data=data))) == TOWNS


def test_a_formula_without_a_saved_value_is_no_gap(tmp_path):
    path = workbook(
        tmp_path / "a.xlsx", Data=[["year", "a", "b"], [2021, 1, 2], [2022, 2, "=B3*2"]]
    )
    with pytest.raises(ValueError, match=r"row 3, column 'b': '=B3\*2' is a formula"):
        load_dataset(path)


@pytest.mark.parametrize(
    ("text", "note", "count"),
    [
        (f"{WIDE}\nTotal,3,7", "line 4 is left out", 2),
        (f"{WIDE}\nYhteensä,3,7", "line 4 is left out", 2),
        ("date,Köln,Genève,all\n2021,1,3,4\n2022,2,4,6\n2023,,1,1", r"\('all'\) is the sum", 3),
        (LONG.replace(",20", ",DE,20").replace("date", "land,date"), "not used: 'land'", 2),
        ("ds,y,price\n2021,1,9\n2022,2,9", "not used: 'price'", 1),
    ],
)
def test_what_is_left_out_or_counted_twice_is_said(load, text, note, count):
    with pytest.warns(UserWarning, match=note):
        assert len(load(text).train) == count


def test_marks_mean_what_the_user_says(load):
    text = "date,v\n2021,<1\n2022,-\n2023,x\n2024,.\n2025,7"
    with pytest.raises(ValueError, match=r"line 2.*--mark '<1'"):
        load(text)
    data = load(text, marks={"<1": 0.5, "-": 0, "x": None})
    assert contents(data) == {"v": ("2021", [0.5, 0, None, None, 7])}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("store,date,v\n17,2021,1\n17,2022,2", ["17"]),
        (
            "date,store,item,v\n2021,1,1,5\n2021,1,2,6\n2021,2,1,7\n2022,1,1,8",
            ["1/1", "1/2", "2/1"],
        ),
        ("filiale,date,v\n5,2021,1\n9,2021,2\n5,2022,3\n9,2022,4", ["5", "9"]),
        ("year,M1,M2,M3\n2021,1,2,4\n2022,3,4,5", ["M1", "M2", "M3"]),
    ],
)
def test_ids(load, text, expected):
    assert list(contents(load(text))) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("shop,date,sales,target\na,2021,1,5\na,2022,2,5", "'sales', 'target'.*--value-column"),
        ("id,date,sales,price\na,2021,-,9\na,2022,2,9", "'sales', 'price'.*--value-column"),
        ("id,date,sales,promo\na,2021,1 pc,0\na,2022,2 pc,1", "'sales', 'promo'.*--value-column"),
        ("date,a,b\n2021,1,-\n2022,2,-", "column 'b': '-' is not a number"),
        ("date\tv\n2021\t1.200\n2022\t990", "1.2 or 1200.*--decimal"),
        ("date,v\n2021,12\n2022,-999\n2023,14", "may stand for a gap"),
        ("date,v\n2021,1\n2022,2\n\nday,a,b\n2021,3,4", "holds several"),
    ],
)
def test_no_column_is_chosen_because_its_neighbour_is_hard_to_read(load, text, message):
    with pytest.raises(ValueError, match=message):
        load(text)


def test_a_file_of_many_blocks_with_recurring_cells(load):
    days = pd.date_range("2020", periods=1_000).strftime("%F")
    rows = (
        [f"s{s}", day, "" if n == 7 else n % 5] for s in range(30) for n, day in enumerate(days)
    )
    expected = ("2020-01-01", [None if n == 7 else n % 5 for n in range(1_000)])
    assert contents(load(csv("shop,date,v", rows))) == {f"s{s}": expected for s in range(30)}


def test_a_label_that_is_merged_over_its_rows_names_them_all(tmp_path):
    pd.read_csv(io.StringIO(LONG), index_col=["town", "date"]).to_excel(tmp_path / "towns.xlsx")
    assert contents(load_dataset(tmp_path / "towns.xlsx")) == TOWNS
