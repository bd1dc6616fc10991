import numpy as np
import pandas as pd
import pytest
from gluonts.model.forecast import SampleForecast
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from gluonts_tfc.datasets import forecast_frame
from gluonts_tfc.planning import Hierarchy

END = pd.Period("2025-01", "M")
PLACES = [("north", "Oslo"), ("north", "Bergen"), ("south", "Rome")]


def series(name, target, **static):
    info = {"covariates": {"static": static}}
    return {"item_id": name, "start": END - len(target), "target": np.array(target), "info": info}


def shops():
    return [
        series(f"{city}/{item}", [1.0, 10**row], region=region, city=city, product=item)
        for row, (region, city) in enumerate(PLACES)
        for item in ("hats", "caps")
    ]


def as_forecasts(hierarchy, samples):
    pairs = zip(samples, hierarchy.series, strict=True)
    return [SampleForecast(each, END, entry["item_id"]) for each, entry in pairs]


def reconciled(hierarchy, samples):
    return np.stack(
        [each.samples for each in hierarchy.reconcile(as_forecasts(hierarchy, samples))]
    )


def test_every_distinct_level_is_added_up_once():
    hierarchy = Hierarchy(shops(), ["region", "city", "product"])
    found = {each["item_id"]: each["target"][-1] for each in hierarchy.series}
    assert len(found) == 1 + 2 + 2 + 3 + 4 + 6
    assert (found["total"], found["region=north"], found["product=hats"]) == (222, 22, 111)
    assert found["region=north/city=Bergen"] == 20 and found["region=north/product=caps"] == 11

    frame = forecast_frame(hierarchy.reconcile(as_forecasts(hierarchy, np.ones((18, 4, 2)))))
    assert list(frame)[:6] == ["item_id", "level", "region", "city", "product", "date"]
    assert frame.iloc[2, :5].tolist() == ["region=north", "region", "north", "", ""]
    assert frame.iloc[-1, :5].tolist() == ["Rome/caps", "region/city/product", *PLACES[2], "caps"]
    assert Hierarchy(shops(), "region").series[-1]["info"]["columns"]["level"] == "series"


def test_totals_bridge_gaps_from_the_past_alone_and_average_covariates():
    old, new = series("a", [2, np.nan, 4, np.nan, 6], g="x"), series("b", [12, 13, 12], g="x")
    old["feat_dynamic_real"], new["feat_dynamic_real"] = np.ones((1, 6)), np.zeros((1, 4))
    total = Hierarchy([new, old], "g").series[0]
    assert total["start"] == old["start"]
    np.testing.assert_array_equal(total["target"], [2, np.nan, 16, 17, 18])
    np.testing.assert_allclose(total["feat_dynamic_real"], [[1, 1, 0.5, 0.5, 0.5, 0.5]])


def test_means_are_those_of_weighted_least_squares():
    hierarchy, rng = Hierarchy(shops(), ["region", "product"]), np.random.default_rng(0)
    summing = hierarchy.summing.toarray()
    samples = rng.normal(size=(len(summing), 100, 1)) * rng.uniform(1, 9, (len(summing), 1, 1))
    samples += rng.normal(size=(len(summing), 1, 1))
    roots = samples.std(1) ** -0.5
    roots[0] *= 10  # the grand total counts a hundredfold
    parts = np.linalg.lstsq(summing * roots, samples.mean(1) * roots)[0]
    np.testing.assert_allclose(reconciled(hierarchy, samples).mean(1), summing @ parts, atol=1e-8)


def test_forecasts_that_agree_keep_their_bands():
    hierarchy, rng = Hierarchy(shops(), "region"), np.random.default_rng(0)
    parts = norm.rvs(50, 5, (6, 200, 3), random_state=rng)
    expected = np.tensordot(hierarchy.summing.toarray(), parts, 1)
    shuffled = np.r_[rng.permuted(expected[:3], axis=1), parts]
    np.testing.assert_allclose(reconciled(hierarchy, shuffled), expected)


@given(st.integers(0, 1_000), st.booleans(), st.sampled_from([0.0, 1e-9, 1.0, 1e12]))
def test_paths_add_up_and_stay_whole_and_above_zero(seed, whole, size):
    hierarchy, rng = Hierarchy(shops(), ["region", "city", "product"]), np.random.default_rng(seed)
    samples = size * rng.exponential(size=(18, 30, 2)) * rng.choice([0, 0.3, 20], (18, 1, 2))
    samples = samples.round() if whole else samples
    found = reconciled(hierarchy, samples)
    np.testing.assert_allclose(found, np.tensordot(hierarchy.summing.toarray(), found[-6:], 1))
    assert found.min() >= 0 and (not whole or (found % 1 == 0).all())


def test_a_planned_series_comes_on_top_of_the_totals():
    data = [series("old", [9.0], g="x"), series("new", [], g="x"), series("far", [], g="y")]
    hierarchy = Hierarchy(data, "g")  # total, x, y, and the three series
    samples = np.array([10, 10, 99, 10, 3, 2.0])[:, None, None] * np.array([[1], [2]])
    np.testing.assert_allclose(reconciled(hierarchy, samples)[:, 0, 0], [15, 13, 2, 10, 3, 2])
    with pytest.raises(ValueError, match="'far' is planned for 2025-03"):
        Hierarchy([*data[:2], {**data[2], "start": END + 2}], "g")


def test_rare_demand_is_not_rounded_away_and_zeros_stay():
    hierarchy = Hierarchy([series(row, [0.0], g="x") for row in range(200)], "g")
    rng = np.random.default_rng(0)
    samples = np.r_[rng.poisson(40, (1, 400, 1)), rng.poisson(0.1, (200, 400, 1))].astype(float)
    samples[1] = 0
    found = reconciled(hierarchy, samples)
    assert found[0].mean() == pytest.approx(40, rel=0.03) and not found[samples == 0].any()


@pytest.mark.parametrize(
    ("data", "by", "message"),
    [
        ([], "region", "no series"),
        (shops(), "brand", "'Oslo/hats' has no 'brand'"),
        (shops(), "level", "Rename"),
        (shops(), list("abcdefg"), "up to 6"),
        ([*shops(), series("total", [1.0], region="north")], "region", "named 'total'"),
        ([*shops(), {**shops()[0], "item_id": "old", "target": [1.0]}], "region", "'old' ends in"),
    ],
)
def test_impossible_hierarchies_are_refused(data, by, message):
    with pytest.raises(ValueError, match=message):
        Hierarchy(data, by)


def test_forecasts_of_other_series_are_refused():
    hierarchy = Hierarchy(shops(), "region")
    with pytest.raises(ValueError, match=r"sample\(hierarchy.series\)"):
        hierarchy.reconcile(as_forecasts(hierarchy, np.ones((9, 2, 1)))[3:])
