"""From orders to forecasts that add up, a stock level, and their review."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

TABLE = "--hierarchy region product --freq M --aggregate sum --value-column units"


@pytest.fixture(autouse=True)
def orders(tmp_path):
    rng, days = np.random.default_rng(0), pd.date_range("2022-01-01", "2024-12-31")
    columns = {
        "date": days,
        "region": ["north", "=south"],
        "product": ["007", "hats"],
        "clerk": [*"ab"],
    }
    table = pd.DataFrame({name: rng.choice(each, 6_000) for name, each in columns.items()})
    table["units"] = rng.integers(1, 4, len(table))
    late = table["date"] >= "2024-10-01"
    table.loc[late & (table["region"] == "north") & (table["product"] == "hats"), "units"] *= 3
    table[~late].to_csv(tmp_path / "september.csv", index=False)
    table.to_csv(tmp_path / "december.csv", index=False)


def test_a_planners_month(run):
    quick = "--horizon 6 --max-steps 2 --save model --plot f.svg"
    run(f"forecast september.csv {TABLE} {quick} -o f.csv")
    forecast = pd.read_csv("f.csv")
    sums = forecast.groupby(["level", "date"])["mean"].sum().unstack()
    assert sums.shape == (4, 6) and "region=north" in Path("f.svg").read_text()
    np.testing.assert_allclose(sums, sums.loc[["total"] * 4])

    run(f"forecast september.csv {TABLE} --model model --sum-over 3 --quantiles 0.95 -o s.xlsx")
    stock = pd.read_excel("s.xlsx")
    early = forecast.query("date < '2025'").groupby("item_id", sort=False)["mean"].sum()
    np.testing.assert_allclose(stock["mean"], early)
    assert (stock["0.95"] > stock["mean"]).all() and (stock["0.95"] % 1 == 0).all()
    by_quarter = run(f"forecast september.csv {TABLE} --model model --sum-over Q").out
    np.testing.assert_allclose(pd.read_csv(io.StringIO(by_quarter))["mean"][::2], early)

    run(f"forecast december.csv {TABLE} --model model -o g.parquet")
    printed = run(f"review f.csv december.csv {TABLE} --newer g.parquet -o r.csv")
    assert printed.out.startswith("27 values of 9 series") and "not scored" not in printed.err
    table = pd.read_csv("r.csv", index_col="item_id")
    assert table.index[0] == "north/hats" and table["revision"].iloc[0] > 0
    run(f"review s.xlsx december.csv {TABLE} -o t.csv")
    units = pd.read_csv("december.csv").query("date >= '2024-10-01'")["units"].sum()
    assert pd.read_csv("t.csv", index_col="item_id")["actual"]["total"] == units
    assert table["actual"]["total"] == units


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("forecast december.csv --horizon 2 --sum-over 3", "has 2 steps"),
        ("forecast december.csv --horizon 2 --sum-over W", "do not fit"),
        ("forecast december.csv --horizon 2 --upper-bound 900", "cap the totals"),
        ("review september.csv december.csv", "Pass a forecast as it was written"),
        ("review september.csv december.csv -o september.csv", "would change the input"),
    ],
)
def test_mistakes_are_refused_before_training(run, command, message):
    assert message in run(f"{command} {TABLE} -q", status=1).err
