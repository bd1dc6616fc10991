import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from gluonts_tfc.datasets import load_dataset

pytestmark = pytest.mark.filterwarnings("error")

NAN = np.nan
SALES = """\
store,region,date,sales,price,promo,sky,visits
a,west,2023-12,,9,no,sun,1
a,west,2024-01,10,2.5,yes,sun,100
a,,2024-02,11,,No,rain,110
a,west,2024-04,13,3,no,sun,130
a,west,2024-05,,4,yes,snow,
a,west,2024-06,,5,no,,
b,east,2024-03,20,1,no,rain,200
b,east,2024-04,21,1,yes,rain,210
new,west,2024-05,,7,yes,sun,
new,west,2024-06,,8,no,sun,
"""
ROLES = {"known": ["price", "promo", "sky"], "past": "visits", "static": "region"}


def frame(text=SALES):
    return pd.read_csv(io.StringIO(text), dtype=str)


def by_id(data):
    return {entry["item_id"]: entry for entry in data.train}


def assert_same(first, second):
    np.testing.assert_equal(by_id(first), by_id(second))


def test_covariates_arrive_in_the_fields_of_gluonts():
    a, b, new = load_dataset(frame(), **ROLES).train
    assert a["info"]["covariates"] == {
        "known": ["price", "promo", "sky=rain", "sky=snow", "sky=sun"],
        "past": ["visits"],
        "static": {"region": "west"},
    }
    assert_array_equal(a["target"], [10, 11, NAN, 13])
    assert_array_equal(
        a["feat_dynamic_real"],
        [
            [2.5, NAN, NAN, 3, 4, 5],
            [1, 0, NAN, 0, 1, 0],
            [0, 1, NAN, 0, 0, NAN],
            [0, 0, NAN, 0, 1, NAN],
            [1, 0, NAN, 1, 0, NAN],
        ],
    )
    assert_array_equal(a["past_feat_dynamic_real"], [[100, 110, NAN, 130]])
    assert b["feat_dynamic_real"].shape == (5, 2)
    assert [entry["feat_static_cat"].tolist() for entry in (a, b, new)] == [[1], [0], [1]]
    assert (str(new["start"]), len(new["target"])) == ("2024-05", 0)
    assert_array_equal(new["feat_dynamic_real"][0], [7, 8])
    assert new["past_feat_dynamic_real"].shape == (1, 0)


def test_neither_the_order_of_rows_nor_a_second_table_for_the_future_changes_anything():
    whole, rows = load_dataset(frame(), **ROLES), frame()
    assert_same(load_dataset(rows[::-1], **ROLES), whole)
    ahead = rows["date"] > "2024-04"
    future = rows[ahead].drop(columns=["sales", "visits"])
    assert_same(load_dataset(rows[~ahead], future=future, **ROLES), whole)


def test_a_planned_series_needs_static_columns_and_unused_columns_are_named_once():
    with pytest.warns(UserWarning) as caught:
        data = load_dataset(frame(), id_column="store", value_column="sales", known="price")
    assert list(by_id(data)) == ["a", "b"]
    unused, left_out = (str(each.message) for each in caught)
    assert "'region', 'promo', 'sky', 'visits'" in unused and "('new') are left out" in left_out


def test_static_columns_may_be_the_ids():
    text = "shop,kind,date,v\nA,x,2021,1\nA,y,2021,2\nB,x,2021,3\nA,x,2022,4"
    data = by_id(load_dataset(frame(text), static=["shop", "kind"]))
    assert list(data) == ["A/x", "A/y", "B/x"]
    assert data["A/y"]["info"]["covariates"]["static"] == {"shop": "A", "kind": "y"}


def test_the_series_of_a_wide_table_share_its_covariates_and_an_empty_event_is_none():
    text = "date,north,south,event\n2021,1,2,\n2022,3,4,fair\n2023,5,6,"
    future = frame("date,event\n2024,fair\n2025,")
    for entry in load_dataset(frame(text), known="event", future=future).train:
        assert_array_equal(entry["feat_dynamic_real"], [[0, 1, 0, 1, 0]])


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (SALES, {"known": "cost"}, "no column 'cost'"),
        (SALES.replace("a,,", "a,east,"), ROLES, "region 'east'.*'west'"),
        (SALES.replace(",2.5,", ",soon,"), ROLES, "column 'price': 'soon' is not a number"),
        (
            "date,v,note" + "".join(f"\n{1800 + i},1,note {i}" for i in range(200)),
            {"known": "note"},
            "200 different texts",
        ),
    ],
)
def test_bad_covariates_are_refused(text, options, message):
    with pytest.raises(ValueError, match=message):
        load_dataset(frame(text), **options)
