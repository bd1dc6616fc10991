"""A predictor is judged on what it has not seen, and its outputs agree with one another."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gluonts_tfc import DATSINGEstimator, TFCEstimator
from tests.tiny import dataset, forecast, seasonal, tiny


def test_a_known_series_must_bring_its_past(predictor):
    first = dataset()[0]
    recent = {**first, "start": first["start"] + 36, "target": first["target"][36:]}
    with pytest.raises(ValueError, match=r"'item 0' has 4 points from 2009Q1 on.*trained on 40"):
        forecast(predictor, [recent])
    rolled, earlier = {**first, "start": first["start"] + 5}, {**recent, "start": first["start"]}
    assert np.isfinite(forecast(predictor, [rolled, earlier, {**recent, "item_id": "new"}])).all()


def test_adapted_weights_are_not_taken_for_zero_shot_ones(tmp_path):
    options = {"adapt_steps": 20, "lr": 0.003, "k": 0, "adversary_weight": 0}
    first = DATSINGEstimator("Q", 4, **options).train(dataset())
    first.serialize(tmp_path)
    again = DATSINGEstimator("Q", 4, pretrained=tmp_path, **options).train(dataset())
    for name in ("zero_shot", "adapted"):
        assert again.report.validation_loss[name] == first.report.validation_loss[name]


def test_series_that_were_pretrained_on_do_not_judge_the_weights():
    start = tiny(source=dataset()[:2]).pretrain()
    assert tiny().train_from(tiny().pretrain(), dataset()).report.validation_windows == 6
    assert tiny().train_from(start, dataset()).report.validation_windows == 2


def test_weights_of_ones_own_get_their_own_prior():
    one_point = dataset(*[[1.0]] * 4_000)
    estimator = DATSINGEstimator("Q", 4, k=0, adversary_weight=0)
    own, bundled = (
        estimator.train_from(start, one_point).report.blend["zero_shot"]
        for start in (tiny().pretrain(), estimator.pretrain())
    )
    assert (own, bundled) == pytest.approx((0.55, 0.675))


def test_the_summary_gives_no_verdict_on_transfer(predictor):
    assert "help" not in predictor.report.summary()
    assert f"blend {predictor.report.validation_loss['blend']:.3f}" in predictor.report.summary()


@pytest.mark.parametrize(
    "options", [{}, {"lead_time": 3, "loss": "mape"}, {"prediction_length": 120}]
)
def test_parts_add_up_to_what_predict_gives(method, options):
    data = dataset(seasonal(), np.r_[seasonal(seed=1), np.nan], np.arange(40.0)[::-1])
    predictor = tiny(method, **options).train(data)
    for parts, result in zip(predictor.decompose(data), predictor.predict(data), strict=True):
        np.testing.assert_allclose(sum(parts.values()), result.median, atol=1e-9)
        assert list(parts) == ["trend", "season", "generic"]


@settings(max_examples=3)
@given(st.permutations(range(4)), st.permutations(range(3)), st.booleans())
def test_the_order_of_series_changes_nothing(order, source_order, named):
    data = dataset(*(seasonal(30 + seed, seed) for seed in range(4)))
    data = data if named else [{**entry, "item_id": None} for entry in data]
    source = dataset(*(seasonal(50, seed) ** 2 for seed in (7, 8, 9)))
    shuffled = tiny(source=[source[row] for row in source_order]).train(
        [data[row] for row in order]
    )
    expected = forecast(tiny(source=source).train(data), data)
    np.testing.assert_array_equal(forecast(shuffled, data), expected)


def test_a_level_that_was_not_asked_for_equals_one_that_was():
    data, levels = dataset(np.array([3.0, 0, 1, 0, 0, 2, 9, 0, 1, 1])), [0.001, 0.1, 0.333, 0.9]
    few, many = (
        next(DATSINGEstimator("Q", 4, quantiles=each, nonnegative=True).pretrain().predict(data))
        for each in ([0.5], levels)
    )
    for level in levels:
        np.testing.assert_allclose(few.quantile(level), many.quantile(level), rtol=1e-12)
    assert few["p1"].min() == 0


def test_unknown_arguments_are_refused_and_those_of_gluonts_are_taken(predictor, tmp_path):
    with pytest.raises(TypeError, match="validaton_data"):
        tiny().train(dataset(), validaton_data=dataset())
    with pytest.warns(UserWarning, match="ignores num_sample"):
        list(predictor.predict(dataset(), num_sample=3))
    with pytest.raises(ValueError, match="width"):
        TFCEstimator("Q", 4, pretrained=tmp_path, width=64)
    assert tiny().train(dataset(), None, 100, True) == tiny().train(dataset())
