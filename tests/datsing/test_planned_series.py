import numpy as np
import pandas as pd
import pytest
from gluonts.model import Predictor

from gluonts_tfc.datasets import load_dataset
from tests.datsing.products import launch, level_of, life_cycle, older, product, train, truth
from tests.tiny import dataset, tiny

GARDEN, SKI = ({"feat_static_cat": [group]} for group in range(2))
SOURCE = older("garden", 8, level=30.0, **GARDEN) + older("ski", 8, level=300.0, **SKI)
PLANNED = [product("hose", age=0, **GARDEN), product("boot", age=0, like=["ski 1", "ski 2"])]
EXPECTED = np.array([truth("garden", 30), truth("ski", 300)])


@pytest.fixture(scope="module")
def model():
    return train(PLANNED, SOURCE)


def test_groups_or_named_series_give_the_size_and_the_season(model):
    np.testing.assert_allclose(level_of(model, PLANNED), EXPECTED, rtol=0.2)
    assert (level_of(model, PLANNED, 0.1) < EXPECTED).all()
    assert (level_of(model, PLANNED, 0.9) > EXPECTED).all()
    assert next(model.predict(PLANNED)).start_date == pd.Period("2024-11", "M")
    assert model.report.borrowed("boot").filter(like="ski").sum() == pytest.approx(1)


def test_a_later_start_gets_its_own_months(model):
    later = [{**PLANNED[0], "start": PLANNED[0]["start"] + 5}]
    np.testing.assert_allclose(level_of(model, later)[0], truth("garden", 30, 11)[5:], rtol=0.2)


def test_planned_series_survive_saving_sampling_and_decomposing(model, tmp_path):
    model.serialize(tmp_path)
    medians = level_of(Predictor.deserialize(tmp_path), PLANNED)
    np.testing.assert_array_equal(medians, level_of(model, PLANNED))
    np.testing.assert_allclose([each.median for each in model.sample(PLANNED)], medians, rtol=0.02)
    borrowed = [parts["borrowed"] for parts in model.decompose(PLANNED)]
    np.testing.assert_allclose(borrowed, medians, rtol=1e-4)


def test_a_table_plans_a_product_by_a_row_without_a_value():
    rows = [
        (each["item_id"], (each["start"] + step).start_time, value, each["item_id"].split()[0], "")
        for each in SOURCE
        for step, value in enumerate(each["target"])
    ]
    first = pd.Timestamp("2024-11-01")
    rows += [("hose", first, np.nan, "garden", ""), ("boot", first, np.nan, "", "ski 1")]
    frame = pd.DataFrame(rows, columns=["item_id", "date", "sales", "range", "like"])
    data = load_dataset(frame, static=["range", "like"]).train
    predictor = train(data, blend=None, adapt_steps=2, pool_size=200, scope="series")
    medians = {each.item_id: each.median for each in predictor.predict(data)}
    np.testing.assert_allclose([medians["hose"], medians["boot"]], EXPECTED, rtol=0.2)


def test_a_planned_launch_gets_the_life_cycle():
    source = [launch(f"old {n}", 30 + 3 * n, **GARDEN) for n in range(12)]
    data = [launch("next", 0, **GARDEN)]
    median = level_of(train(data, source, "W", 20), data)[0]
    assert np.abs(median - 100 * life_cycle(20, 10)).mean() < 10


@pytest.mark.parametrize(
    ("fields", "source", "message"),
    [
        ({}, SOURCE, "no observed value"),
        (GARDEN, None, "nothing to borrow"),
        ({"feat_static_cat": [7]}, SOURCE, "nothing to borrow"),
        ({"like": "skis"}, SOURCE, "like 'skis', which is not in the data"),
        ({"start": pd.Period("2040-01", "M"), **GARDEN}, SOURCE, "must start within"),
    ],
)
def test_a_series_with_nothing_to_borrow_is_refused_by_name(fields, source, message):
    with pytest.raises(ValueError, match=f"'hose'.*{message}"):
        train([product("hose", age=0, **fields)], source)


def test_models_that_cannot_lend_say_so(method, predictor):
    planned = {**dataset([])[0], **GARDEN}
    with pytest.raises(ValueError, match=r"'item 0' has no observed value.*DATSING"):
        next(predictor.predict([{**planned, "start": planned["start"] - 1}]))
    options = {"k": 0} if method == "DATSINGEstimator" else {}
    with pytest.raises(ValueError, match=r"'new' has no observed value.*DATSING"):
        tiny(method, **options).train([*dataset(), {**planned, "item_id": "new"}])
