import numpy as np
import pandas as pd
import pytest
from gluonts.model import Predictor

from gluonts_tfc import DATSINGEstimator
from gluonts_tfc.plots.neighbours import plot_borrowed
from tests.datsing.products import (
    START,
    launch,
    level_of,
    life_cycle,
    older,
    product,
    train,
    truth,
)

NEW = [product("new", age=8)]


@pytest.fixture(scope="module")
def gifts():
    return train(NEW, older())


def test_a_new_product_gets_the_december_of_older_ones(gifts):
    np.testing.assert_allclose(level_of(gifts, NEW)[0], truth(), rtol=0.08)
    assert level_of(train(NEW, older(), k=0), NEW)[0, 1] < 32


def test_the_default_estimator_borrows_within_one_table():
    data = NEW + older()
    predictor = DATSINGEstimator("M", 6, adapt_steps=10, pool_size=500).train(data)
    np.testing.assert_allclose(level_of(predictor, NEW)[0], truth(), rtol=0.08)


def test_one_table_acts_as_a_source_whatever_its_order(gifts):
    together = train((older() + NEW)[::-1])
    np.testing.assert_allclose(level_of(together, NEW), level_of(gifts, NEW), rtol=0.01)


def test_older_series_keep_their_own_forecasts():
    data = NEW + older()
    np.testing.assert_allclose(
        level_of(train(data), older()), level_of(train(data, k=0), older()), rtol=1e-5
    )


def test_nothing_is_kept_where_no_series_is_new():
    assert "borrowing" not in train(older(count=4), older("ski")).adjustments


def test_each_series_borrows_from_those_that_moved_like_it():
    data = [product(kind, kind, age=8) for kind in ("garden", "ski")]
    predictor = train(data, older("garden", 8) + older("ski", 8) + older("gift", 8))
    for kind, median in zip(("garden", "ski"), level_of(predictor, data), strict=True):
        np.testing.assert_allclose(median, truth(kind), rtol=0.12)
        shares = predictor.report.borrowed(kind)
        assert 0.8 < shares.filter(like=kind).sum() <= shares.sum() <= 1 + 1e-6


def test_static_groups_decide_where_one_point_cannot():
    kinds = {"garden": {"feat_static_cat": [0]}, "ski": {"feat_static_cat": [1]}}
    source = [each for kind, group in kinds.items() for each in older(kind, 9, **group)]
    data = [product(kind, kind, age=1, **group) for kind, group in kinds.items()]
    expected = [truth(kind) for kind in kinds]
    np.testing.assert_allclose(level_of(train(data, source), data), expected, rtol=0.2)


def test_a_launch_follows_the_life_cycle_of_earlier_ones():
    source = [launch(f"old {n}", 30 + 3 * n) for n in range(20)]
    data = [launch("young", 5), launch("at its peak", 10)]
    predictor = train(data, source, "W", 15)
    expected = [100 * life_cycle(age + 15, 10)[age:] for age in (5, 10)]
    assert np.abs(level_of(predictor, data) - expected).mean() < 7
    assert "by age" in predictor.report.summary()


def test_a_daily_source_serves_monthly_series():
    days, rng = pd.period_range("2020-01-15", "2024-10-31", freq="D"), np.random.default_rng(0)
    rate = np.where(days.month == 12, 2, 1) / days.days_in_month * 3_000
    source = [{"start": days[0], "target": rng.poisson(rate)} for _ in range(6)]
    np.testing.assert_allclose(level_of(train(NEW, source), NEW)[0], truth(), rtol=0.1)


def test_series_below_zero_borrow_a_sum():
    def degrees(entry, offset):
        return {**entry, "target": entry["target"] - offset}

    source = [degrees(each, 30) for each in older("garden", 8, level=27.0, noise=0.02)]
    data = [degrees(product("new", "garden", age=7, noise=0.02), 35)]
    np.testing.assert_allclose(level_of(train(data, source), data)[0], truth("garden") - 35, atol=4)


@pytest.mark.parametrize("kind", ["ski", "gift"], ids=["misdated", "unrelated"])
def test_a_source_that_moves_otherwise_is_not_borrowed_from(kind):
    data = [product(f"new {n}", "garden", age=11) for n in range(6)]
    predictor = train(data, older(kind))
    np.testing.assert_allclose(level_of(predictor, data), level_of(train(data), data), rtol=0.01)
    assert predictor.report.borrowed("new 0").sum() < 0.02


def test_what_the_source_did_later_changes_nothing(gifts):
    slump = [{**each, "target": np.append(each["target"], [1.0] * 6)} for each in older()]
    np.testing.assert_allclose(level_of(train(NEW, slump), NEW), level_of(gifts, NEW), rtol=0.01)


def test_a_model_follows_its_series_as_they_grow(gifts):
    later = [{**NEW[0], "target": np.append(NEW[0]["target"], truth(horizon=9))}]
    np.testing.assert_allclose(level_of(gifts, later)[0], truth(horizon=15)[9:], rtol=0.1)


def test_leading_zeros_are_the_time_before_the_launch(gifts):
    padded = [{"item_id": "new", "start": START, "target": np.append([0] * 50, NEW[0]["target"])}]
    np.testing.assert_allclose(level_of(train(padded, older()), padded)[0], truth(), rtol=0.12)


def test_bands_hold_what_they_promise():
    data = [product(f"new {n}", "garden", age=6, noise=0.15) for n in range(60)]
    predictor = train(data, older("garden", 40, noise=0.15))
    actual = truth("garden") * np.random.default_rng(0).lognormal(0, 0.15, (60, 6))
    low, high = (level_of(predictor, data, level) for level in (0.1, 0.9))
    assert 0.73 < np.mean((low < actual) & (actual < high)) < 0.87


def test_the_replay_tells_how_much_older_series_helped(gifts):
    first = gifts.report.replay.iloc[0]
    assert (first["by"], first["age"]) == ("date", 8) and first["gain"] > 0.5
    assert f"saved {first['gain']:.0%} of the loss" in gifts.report.summary()


def test_parts_name_what_was_borrowed(gifts):
    parts = next(gifts.decompose(NEW))
    np.testing.assert_allclose(sum(parts.values()), level_of(gifts, NEW)[0], rtol=1e-5)
    assert parts["borrowed"][1] == pytest.approx(27, abs=5)


def _forecasts_as(folder, expected):
    np.testing.assert_array_equal(level_of(Predictor.deserialize(folder), NEW), expected)


def test_a_saved_model_forecasts_and_reports_the_same(gifts, tmp_path):
    gifts.serialize(tmp_path)
    _forecasts_as(tmp_path, level_of(gifts, NEW))
    opened = Predictor.deserialize(tmp_path)
    assert opened == gifts and opened.report.borrowed("new").equals(gifts.report.borrowed("new"))


def test_a_model_keeps_no_level_and_no_single_series_of_its_source(gifts):
    scaled = [{**each, "target": each["target"] * 2**n} for n, each in enumerate(older())]
    kept, other = (
        each.adjustments["borrowing"].accounts[0] for each in (gifts, train(NEW, scaled))
    )
    curves = kept.lender.profiles.curves
    np.testing.assert_allclose(other.lender.profiles.curves, curves, rtol=1e-9)
    for each in older():
        ratios = curves**2 / each["target"]
        assert (ratios.std(1) / ratios.mean(1)).min() > 0.01


@pytest.mark.parametrize("shared", [True, False], ids=["with the older", "alone"])
def test_holidays_and_promotions_count_once(shared):
    days, rng = pd.period_range("2022-01-01", "2024-12-28", freq="D"), np.random.default_rng(0)
    usual = np.where((days.month == 12) & (days.day == 25), 0.5, 1)
    fortnightly = np.arange(len(days)) % 14 < 3

    def store(name, first):
        promo = fortnightly if shared else rng.random(len(days)) < 0.25
        mean = (100 * usual * (1 + 0.5 * promo))[first:]
        target = (mean * rng.lognormal(0, 0.03, len(mean)))[:-14]
        fields = {"start": days[first], "target": target, "feat_dynamic_real": promo[None, first:]}
        return {"item_id": name, **fields}, mean[-14:]

    new, expected = store("new", -35)
    predictor = train([new], [store(n, 0)[0] for n in range(6)], "D", 14, holidays="US")
    np.testing.assert_allclose(level_of(predictor, [new])[0], expected, rtol=0.12)


def test_an_upper_bound_and_an_ignored_period_apply_to_what_is_borrowed():
    def share(entry):
        return {**entry, "target": entry["target"] / 100}

    source, data = [*map(share, older(level=27.0))], [share(NEW[0])]
    for each in source:
        each["target"][38:46] = 0.01
    predictor = train(data, source, upper_bound=0.5, ignore=[("2023-03", "2023-10")])
    np.testing.assert_allclose(
        level_of(predictor, data)[0], (truth() / 100).clip(max=0.5), rtol=0.1
    )


def test_a_source_that_ended_earlier_lends_its_season_but_not_its_last_trend():
    stale = [{**each, "target": each["target"][:-14]} for each in older()]
    np.testing.assert_allclose(level_of(train(NEW, stale), NEW)[0], truth(), rtol=0.1)
    fading = [launch(f"old {n}", 40) for n in range(8)]
    data = [{**launch("new", 3), "start": fading[0]["start"] + 70}]
    assert train(data, fading, "W", 8).report.borrowed("new").empty


def _lines(predictor, entry):
    return {line.get_label(): line for line in plot_borrowed(predictor, entry).axes[0].lines}


def test_the_picture_shows_the_borrowed_past(gifts):
    steps, values = _lines(gifts, NEW[0])["borrowed by date"].get_data()
    np.testing.assert_allclose(values, 27 * np.where(steps % 12 == 2, 2, 1), rtol=0.1)
    with pytest.raises(ValueError, match="'gift 0' borrows nothing"):
        plot_borrowed(gifts, older()[0])


def test_the_picture_of_a_launch_shows_the_alignment():
    data = [launch("young", 6)]
    lines = _lines(train(data, [launch(f"old {n}", 30 + n) for n in range(8)], "W", 10), data[0])
    assert lines["alignment"].get_xdata().tolist() == [0, 0]
    assert lines["alignment"].get_ydata()[0] == data[0]["target"][-1]


def test_long_unrelated_series_do_not_shut_out_shorter_relatives():
    source, data = older("gift", 8, age=20) + older("garden", 8), [product("candle", age=6)]
    shares = train(data, source).report.borrowed("candle")
    assert shares[shares.index.str.startswith("gift")].sum() > 0.7
