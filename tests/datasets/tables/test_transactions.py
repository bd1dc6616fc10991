"""Rows of orders or readings, unfinished periods, and several files as one history."""

import numpy as np
import pandas as pd
import pytest

from gluonts_tfc.datasets import load_dataset
from tests.datasets.tables.results import contents

pytestmark = pytest.mark.filterwarnings("error")


def orders(last="2024-06-30", count=2_000):
    rng, days = np.random.default_rng(0), pd.date_range("2024-01-01", last)
    columns = {"product": rng.choice(["tea", "jam"], count), "date": rng.choice(days, count)}
    return pd.DataFrame(columns | {"amount": rng.integers(1, 9, count)})


@pytest.mark.parametrize("freq", ["D", "W", "M"])
@pytest.mark.parametrize("aggregate", ["sum", "mean"])
def test_orders_are_gathered_as_pandas_gathers_them(freq, aggregate):
    rows = orders(count=1_000)
    table = rows.groupby([rows["date"].dt.to_period(freq), "product"])["amount"].agg(aggregate)
    periods = pd.period_range("2024-01-01", "2024-06-30", freq=freq)
    table = table.unstack().reindex(periods)
    for entry in load_dataset(rows, freq=freq, aggregate=aggregate).train:
        own = table[entry["item_id"]]
        own = own[own.first_valid_index() :]
        expected = own.fillna(0) if aggregate == "sum" else own[: own.last_valid_index()]
        assert entry["start"] == expected.index[0]
        np.testing.assert_allclose(entry["target"], expected)


def test_a_sum_runs_from_the_first_row_of_a_series_to_the_end_of_the_table(load):
    text = "item,date,n\na,2021,1\na,2021,2\nb,2022,4\nb,2024,5"
    expected = {"a": ("2021", [3, 0, 0, 0]), "b": ("2022", [4, 0, 5])}
    assert contents(load(text, freq="Y", aggregate="sum")) == expected


def test_an_unfinished_last_period_is_left_out(load):
    with pytest.warns(UserWarning, match="unfinished on 2024-06-09"):
        data = load_dataset(orders("2024-06-09"), freq="M", aggregate="sum")
    assert [len(entry["target"]) for entry in data.train] == [5, 5]
    with pytest.warns(UserWarning, match="unfinished on 2024-04-09"):
        data = load("d,v\n2024-01-31,9\n2024-02-29,8\n2024-03-31,9\n2024-04-09,3")
    assert contents(data) == {"v": ("2024-01", [9, 8, 9])}
    hours = pd.Series(1, pd.date_range("2024-01-01", "2024-01-21 08:00", freq="h"))
    with pytest.warns(UserWarning, match="unfinished on 2024-01-21 08:00"):
        data = load_dataset(hours, freq="W", aggregate="sum")
    assert data.train[0]["target"].tolist() == [168, 168]


def test_transactions_are_asked_about():
    rows = orders(count=300)
    with pytest.raises(ValueError, match=r"repeats the date.*--aggregate"):
        load_dataset(rows)
    with pytest.raises(ValueError, match=r"no count is zero.*--aggregate sum"):
        load_dataset(rows.drop_duplicates(["product", "date"]))
    rows["city"] = np.resize(["Bern", "Oslo"], 300)
    with pytest.raises(ValueError, match=r"'product', 'city'.*--id-column"):
        load_dataset(rows, freq="M", aggregate="sum")
    with pytest.raises(ValueError, match="Pass freq"):
        load_dataset(rows, aggregate="sum")


def test_an_empty_id_gathers_all_rows_into_one_series():
    with pytest.warns(UserWarning, match="not used: 'product'"):
        (entry,) = load_dataset(orders(), freq="Q", aggregate="sum", id_column="").train
    assert entry["target"].sum() == orders()["amount"].sum()


def test_series_that_ended_long_ago_are_named():
    table = pd.DataFrame({"on": 1.5, "off": 2.5}, pd.date_range("2020", periods=48, freq="MS"))
    table.loc["2022":, "off"] = np.nan
    with pytest.warns(UserWarning, match=r"\('off'\) ended long before"):
        load_dataset(table)


def test_several_files_are_one_history(tmp_path):
    old, new = tmp_path / "old.csv", tmp_path / "new.csv"
    old.write_text("shop,date,v\n7,31/01/2024,1\n7,01/02/2024,2\n8,31/01/2024,5\n8,01/02/2024,6")
    new.write_text("date;v;shop\n01/02/2024;2;7\n02/02/2024;3,5;7")
    expected = {"7": ("2024-01-31", [1, 2, 3.5]), "8": ("2024-01-31", [5, 6])}
    assert contents(load_dataset([old, new])) == contents(load_dataset([new, old])) == expected
    new.write_text("shop,date,v\n7,01/02/2024,9")
    with pytest.raises(ValueError, match=r"new\.csv, line 2.*9, but 2 at .*old\.csv, line 3"):
        load_dataset([old, new])


def test_a_further_file_may_have_one_date_across(tmp_path):
    old, new = tmp_path / "old.csv", tmp_path / "new.csv"
    old.write_text("shop,2024-04,2024-05\nA,1,2\nB,4,5")
    new.write_text("shop,2024-06\nA,3\nB,6")
    expected = {"A": ("2024-04", [1, 2, 3]), "B": ("2024-04", [4, 5, 6])}
    assert contents(load_dataset([old, new])) == expected


def test_rows_of_months_finish_a_quarter_with_its_last_month():
    months = pd.Series(1, pd.date_range("2024", periods=6, freq="MS"))
    assert load_dataset(months, freq="Q", aggregate="sum").train[0]["target"].tolist() == [3, 3]
