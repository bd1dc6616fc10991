"""Series made with known effects of covariates."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from gluonts.model import Predictor
from hypothesis import given
from hypothesis import strategies as st

from gluonts_tfc import DATSINGEstimator, plots
from gluonts_tfc.members.effects.regression import Likelihood
from tests.tiny import forecast, tiny

START, H = pd.Period("2022-03-07", "D"), 14
QUICK = {"blend": {"zero_shot": 1}, "calibrate": False}


def shop(seed, days=200, lift=1.5, **more):
    """Promotions lift sales by half, the price has an elasticity of -2, and some days are shut."""
    rng, count = np.random.default_rng(seed), days + H
    promo, is_open = rng.random(count) < 0.25, rng.random(count) > 0.08
    price = np.exp(0.1 * rng.standard_normal(count))
    mean = 50 * (1 + seed) * (1 + 0.3 * (np.arange(count) % 7 == 5)) * lift**promo / price**2
    return {
        "item_id": f"shop {seed}",
        "start": START,
        "target": (mean * is_open * (1 + 0.03 * rng.standard_normal(count)))[:days],
        "feat_dynamic_real": np.stack([promo, price, is_open]),
        "info": {"covariates": {"known": ["promo", "price", "open"]}},
        "truth": (mean * is_open)[days:],
        **more,
    }


SHOPS = [shop(seed) for seed in range(4)]


@cache
def trained():
    return DATSINGEstimator("D", H, adapt_steps=5).train(SHOPS)


def median(predictor, series):
    return next(predictor.predict([series])).quantile(0.5)


def test_effects_multiply_and_close():
    for series in SHOPS:
        assert median(trained(), series) == pytest.approx(series["truth"], rel=0.06)
    assert trained().report.blend["gaussian_process"] > 0.1


def test_a_short_series_gains_from_the_rest():
    series = shop(9, days=15)
    assert median(trained(), series) == pytest.approx(series["truth"], rel=0.25)


def test_the_report_and_the_picture_give_the_true_sizes():
    effects = trained().report.effects.set_index("name")
    assert effects.loc["promo", "effect"] == pytest.approx(0.5, abs=0.03)
    assert effects.loc["price", "effect"] == pytest.approx(np.expm1(-0.2), abs=0.02)
    assert effects.loc["open", "closes"] > 0.9
    texts = [each.get_text() for each in plots.plot_effects(trained()).axes[0].texts]
    assert {"closed", f"{effects.loc['promo', 'effect']:+.0%}"} <= set(texts)


def test_the_promotions_part_is_there_on_its_days_alone():
    parts = next(trained().decompose(SHOPS))
    promo, _, is_open = SHOPS[0]["feat_dynamic_real"][:, -H:] > 0
    assert (parts["promo"][promo & is_open] > 15).all()
    assert np.abs(parts["promo"][~promo]).max() < 1.5
    assert sum(parts.values()) == pytest.approx(median(trained(), SHOPS[0]))


def test_a_saved_model_answers_what_if(tmp_path):
    trained().serialize(tmp_path)
    opened = Predictor.deserialize(tmp_path)
    assert np.array_equal(forecast(opened, SHOPS), forecast(trained(), SHOPS))
    totals = []
    for promo in (0, 1):
        plan = SHOPS[0]["feat_dynamic_real"].copy()
        plan[0, -H:] = promo
        totals.append(median(opened, SHOPS[0] | {"feat_dynamic_real": plan}).sum())
    assert totals[1] / totals[0] == pytest.approx(1.5, abs=0.06)


def test_missing_values_are_allowed():
    table = SHOPS[0]["feat_dynamic_real"].copy()
    table[1, 20:60], table[0, 5:170:9] = np.nan, np.nan
    series = SHOPS[0] | {"feat_dynamic_real": table}
    assert median(trained(), series) == pytest.approx(series["truth"], rel=0.08)


def test_covariates_without_their_future_go_unused():
    series = SHOPS[0] | {"feat_dynamic_real": SHOPS[0]["feat_dynamic_real"][:, :-H]}
    with pytest.warns(UserWarning, match=r"open, price, promo went unused.*no future values"):
        level = median(trained(), series).mean()
    assert level == pytest.approx(np.median(series["target"]), rel=0.2)


def test_useless_covariates_change_nothing():
    rng, start = np.random.default_rng(0), pd.Period("2015-01", "M")
    plain = [{"start": start, "target": 100 + rng.normal(0, 5, 60).cumsum()} for _ in range(8)]
    noisy = [each | {"feat_dynamic_real": rng.normal(size=(3, 66))} for each in plain]
    a, b = (
        forecast(DATSINGEstimator("M", 6, k=0, adversary_weight=0).train(data), data)
        for data in (plain, noisy)
    )
    assert a == pytest.approx(b, rel=0.005)


def test_other_covariates_are_refused():
    series = SHOPS[0] | {"feat_dynamic_real": SHOPS[0]["feat_dynamic_real"][:2], "info": {}}
    with pytest.raises(ValueError, match=r"'shop 0' has the covariates.*trained with.*promo"):
        median(trained(), series)


def test_static_groups_have_effects_of_their_own():
    lifts = {0: 1.1, 1: 2.0}
    data = [shop(seed, 120, lifts[seed % 2], feat_static_cat=[seed % 2]) for seed in range(10)]
    effects = DATSINGEstimator("D", H, **QUICK).train(data)
    for group, lift in lifts.items():
        series = shop(20, 30, feat_static_cat=[group])
        series["feat_dynamic_real"] = np.ones((3, 30 + H))
        series["feat_dynamic_real"][0, :-1], series["target"] = 0, np.full(30, 100.0)
        assert median(effects, series)[-1] == pytest.approx(100 * lift, rel=0.1)


def test_a_past_covariate_that_leads_is_used_and_its_future_is_not():
    visits = np.exp(0.2 * np.random.default_rng(0).standard_normal(320))
    series = {
        "start": START,
        "target": 80 * visits[:300],
        "past_feat_dynamic_real": visits[None, 7:],
    }
    predictor = DATSINGEstimator("D", 7, **QUICK).train([series])
    assert median(predictor, series) == pytest.approx(80 * visits[300:307], rel=0.05)
    known_so_far = series | {"past_feat_dynamic_real": visits[None, 7:307]}
    assert np.array_equal(median(predictor, series), median(predictor, known_so_far))


def test_categories_have_no_order(method):
    codes = np.random.default_rng(0).integers(3, size=204)
    truth = np.array([100, 160, 70.0])[codes]
    series = {"start": START, "target": truth[:200], "feat_dynamic_cat": codes[None]}
    predictor = tiny(method, freq="D").train([series])
    assert median(predictor, series) == pytest.approx(truth[200:], rel=0.05)
    levels = np.array([100, 160, 70]) / [100, 160, 70][np.bincount(codes[:200]).argmax()]
    for name, effect in predictor.report.effects[["name", "effect"]].to_numpy()[:2]:
        assert 1 + effect == pytest.approx(levels[int(name[-1])], rel=0.03)


def test_the_process_learns_what_two_covariates_do_together():
    a, b = np.random.default_rng(0).standard_normal((2, 200 + H))
    truth = 100 + 15 * np.tanh(a) * np.tanh(b)
    series = {"start": START, "target": truth[:200], "feat_dynamic_real": [a, b]}
    predictor = DATSINGEstimator("D", H, blend={"gaussian_process": 1}).train([series])
    error = np.abs(median(predictor, series) - truth[200:]).mean()
    assert error < 0.35 * np.abs(truth[200:] - 100).mean()


@given(st.integers(0, 10**6), st.integers(1, 6))
def test_the_posterior_is_ridge_regression(seed, terms):
    rng = np.random.default_rng(seed)
    rows, mean, deviation = (
        rng.normal(size=(terms + 1, 30)),
        rng.normal(size=terms),
        rng.uniform(0.1, 2, terms),
    )
    stacked = np.vstack([rows[:-1].T, np.diag(1 / deviation)]), np.r_[rows[-1], mean / deviation]
    found = Likelihood.of_least_squares(rows).posterior_mean(mean, deviation**2)
    assert found == pytest.approx(np.linalg.lstsq(*stacked)[0])
