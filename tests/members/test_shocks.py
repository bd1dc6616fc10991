"""What is discounted, what is left alone, and what a user can state."""

from datetime import date
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from gluonts_tfc import DATSINGEstimator
from gluonts_tfc.core.quantiles import LEVELS, MEAN_WEIGHTS, mixture
from gluonts_tfc.members.shocks import Shocks
from gluonts_tfc.members.shocks.records import rare_quantiles
from gluonts_tfc.plots import plot_forecasts
from gluonts_tfc.predictor import TransferPredictor
from gluonts_tfc.series import pack
from tests.tiny import dataset, forecast, seasonal, tiny

MONTHS = seasonal(96, season=12)  # from January 2000


@cache
def zero_shot(freq="M", horizon=12, **others):
    return DATSINGEstimator(freq, horizon, **others).pretrain()


def scaled(values, first, stop, factor):
    values = values.copy()
    values[first:stop] *= factor
    return values


def stretches(values, freq="M", **others):
    frame = zero_shot(freq, **others).discounted(dataset(values, freq=freq))
    return [*frame[["kind", "position", "steps"]].itertuples(index=False, name=None)]


@pytest.mark.parametrize(
    ("first", "stop", "factor", "kind"),
    [
        (60, 74, 0.4, "slump"),
        (60, 65, 0, "slump"),
        (60, 64, 2, "surge"),
        (60, 61, 1e6, "outlier"),
        (0, 1, 0.3, "outlier"),
        (0, 70, 0, "before launch"),
        (95, 96, 0.3, "odd end"),
    ],
)
def test_a_shock_is_found_where_it_is(first, stop, factor, kind):
    assert stretches(scaled(MONTHS, first, stop, factor)) == [(kind, first, stop - first)]


def test_two_waves_and_their_lull_are_one_slump():
    assert stretches(scaled(scaled(MONTHS, 50, 54, 0.2), 57, 64, 0.5)) == [("slump", 50, 14)]


def test_a_slump_is_replaced_by_the_usual_course():
    series = pack(dataset(scaled(MONTHS, 60, 80, 0.3), freq="M"))
    mended = Shocks(zero_shot().task).remove(series)[0] * series.units[0]
    np.testing.assert_allclose(mended, MONTHS, atol=5)
    np.testing.assert_allclose(mended[:60], MONTHS[:60], 1e-6)


def test_a_slump_is_found_in_a_series_with_negative_values():
    assert stretches(scaled(MONTHS, 60, 70, 0.4) - 100) == [("slump", 60, 10)]


def spiky(rng):
    return 100 * np.where(rng.random(400) < 0.06, rng.uniform(3, 5, 400), 1) + rng.normal(0, 5, 400)


def yearly_peak(rng):
    return rng.normal(100, 3, 900) * np.where(np.arange(900) % 365 // 5 == 20, 3, 1)


@pytest.mark.parametrize(
    ("freq", "draw"),
    [
        ("M", lambda rng: rng.normal(100, 5, 120)),
        ("M", lambda rng: rng.normal(size=120).cumsum()),
        ("M", lambda rng: scaled(rng.normal(100, 2, 60), 45, 60, 0.5)),
        ("M", lambda rng: rng.normal(100, 2, 60) * np.where(np.arange(60) % 12 == 11, 4, 1)),
        ("M", lambda rng: rng.normal(100, 2, 60) * (np.arange(60) % 12 > 4)),
        ("M", lambda rng: rng.poisson(0.3, 120) * 10.0),
        ("D", spiky),
        ("D", yearly_peak),
    ],
    ids=["noise", "walk", "step", "December", "closed winters", "rare", "spiky", "yearly peak"],
)
def test_usual_series_are_left_alone(freq, draw):
    data = dataset(*(draw(np.random.default_rng(seed)) for seed in range(40)), freq=freq)
    assert zero_shot(freq).discounted(data)["item_id"].nunique() <= 2


def test_a_fall_towards_zero_goes_on_and_ends_there():
    line = 200 - 3.9 * np.arange(60)
    (found,) = zero_shot().predict(dataset(line[:48] + 0.3 * np.sin(np.arange(48) ** 2), freq="M"))
    np.testing.assert_allclose(found.median, line[48:].clip(0), atol=1.5)


def test_a_total_goes_on_for_a_year_with_its_weekly_pattern():
    totals = np.random.default_rng(0).poisson(np.resize([28.0] * 5 + [0, 0], 730)).cumsum()
    (found,) = zero_shot("D", 365).predict(dataset(totals, freq="D"))
    assert found.median[363] - totals[-1] == pytest.approx(20 * 364, rel=0.05)
    np.testing.assert_allclose(np.diff(found.median[:8]), [28, 28, 0, 0, 28, 28, 28], atol=28**0.5)
    assert found.quantile(0.01).min() >= totals[-1] - 0.01


def test_a_forecast_is_the_same_beside_longer_series_and_odd_ends():
    rng = np.random.default_rng(0)
    data = dataset(
        np.r_[np.zeros(90), 1, 0, 0, 1, 0, 1, 0, 0],
        rng.poisson(np.linspace(5, 30, 60)).cumsum(),
        scaled(seasonal(60, season=7), 59, 60, 0.2),
        scaled(seasonal(600, season=7), 596, 600, 0.2),
        freq="D",
    )
    alone = np.concatenate([forecast(zero_shot("D"), [entry]) for entry in data])
    np.testing.assert_allclose(forecast(zero_shot("D"), data), alone, 1e-3, 1e-3)


def test_report_names_the_dates_and_survives_saving(method, tmp_path):
    data = dataset(scaled(MONTHS, 86, 90, 0.2), MONTHS, freq="M")
    predictor = tiny(method, freq="M", ignore=[("2001-02", "2001-03")]).train(data)
    predictor.serialize(tmp_path)
    loaded = TransferPredictor.load(tmp_path)
    assert loaded == predictor
    np.testing.assert_array_equal(forecast(loaded, data), forecast(predictor, data))
    assert loaded.report.discounted.astype(str).to_numpy().tolist() == [
        ["item 0", "ignored", "2001-02-01", "2001-03-01", "13", "2"],
        ["item 0", "slump", "2007-03-01", "2007-06-01", "86", "4"],
        ["item 1", "ignored", "2001-02-01", "2001-03-01", "13", "2"],
    ]
    assert "1 slump, 2 ignored periods" in loaded.report.summary()


def test_a_finished_slump_does_not_judge_the_members():
    series = pack(dataset(scaled(MONTHS, 80, 90, 0.2), MONTHS, freq="M"))
    assert Shocks(zero_shot().task).settled_points(series).tolist() == [5, 96]


def test_picture_shades_what_was_discounted():
    data = dataset(MONTHS, scaled(MONTHS, 80, 84, 0.2), freq="M")
    figure = plot_forecasts(data, zero_shot().predict(data), predictor=zero_shot())
    assert not figure.axes[0].patches
    (span,) = figure.axes[1].patches
    edges = pd.to_datetime([span.get_x(), span.get_x() + span.get_width()], unit="D")
    assert edges.to_period("M").astype(str).tolist() == ["2006-08", "2006-12"]
    assert "discounted" in [each.get_text() for each in figure.legends[0].texts]


@pytest.mark.parametrize(
    ("period", "first", "stop"),
    [
        (("2003-03", "2004-06"), 38, 54),
        (("2003-03-31", "2003-04-01"), 38, 40),
        (("1990", "2000"), 0, 12),
        ((date(2007, 6, 1), pd.Timestamp("2030-01-01")), 89, 96),
        (("1990", "1999-12-31"), 0, 0),
    ],
)
def test_an_ignored_period_acts_as_a_gap(period, first, stop):
    found = forecast(
        zero_shot(ignore=(period,)), dataset(scaled(MONTHS, first, stop, 0.9), freq="M")
    )
    expected = forecast(zero_shot(), dataset(scaled(MONTHS, first, stop, np.nan), freq="M"))
    np.testing.assert_allclose(found, expected, 1e-4)


@pytest.mark.parametrize(
    ("ignore", "message"),
    [
        (("2020-03", "2021-06"), "not a first and a last date"),
        ([("03/04/2020", "05/06/2020")], "year first"),
        ([("2020-13", "2021")], "not a first and a last date"),
        ([("2021", "2020")], "ends before it begins"),
    ],
)
def test_a_bad_period_is_refused_at_once(ignore, message):
    with pytest.raises(ValueError, match=message):
        DATSINGEstimator("M", 12, ignore=ignore)


def test_ignore_needs_dates_and_must_leave_something():
    (entry,), estimator = dataset(MONTHS, freq="M"), tiny(freq="M", ignore=[("1999", "2008")])
    with pytest.raises(ValueError, match="leaves nothing of series 'item 0'"):
        estimator.train([entry])
    with pytest.raises(ValueError, match="'item 0' has no real dates"):
        estimator.train([{**entry, "info": {"dated": False}}])


def test_upper_bound_holds_at_any_level_and_changes_nothing_below():
    data = dataset(MONTHS, freq="M")
    (free,), (bounded,) = zero_shot().predict(data), zero_shot(upper_bound=118).predict(data)
    for level in (0.1, 0.5, 0.937, 0.9999):
        np.testing.assert_allclose(bounded.quantile(level), free.quantile(level).clip(max=118))
    assert bounded.mean.max() <= 118 < free.mean.max()


def test_a_bound_in_other_units_is_refused():
    with pytest.raises(ValueError, match="Most of series 'item 0' lies above upper_bound=1"):
        tiny(freq="M", upper_bound=1).train(dataset(MONTHS, freq="M"))


@given(st.floats(-30, 30), st.floats(0.2, 5), st.floats(0, 1))
def test_mixture_has_the_probabilities_of_two_normals(mean, deviation, share):
    scores = norm.ppf(LEVELS)
    found = mixture(scores, mean + deviation * scores, np.array(share))
    below = (1 - share) * norm.cdf(found) + share * norm.cdf(found, mean, deviation)
    np.testing.assert_allclose(below, LEVELS, atol=0.006)


@given(st.lists(st.integers(0, 50), min_size=1, max_size=5), st.integers(20, 500))
def test_rare_sales_keep_their_mean(sales, zeros):
    history = np.r_[sales, np.zeros(zeros)]
    expected = np.average(history, weights=0.25 ** (np.arange(len(history))[::-1] / len(history)))
    found = rare_quantiles(np.r_[np.nan, history][None])[0, 0]
    assert found @ MEAN_WEIGHTS == pytest.approx(expected, abs=1e-9)
    assert (np.diff(found) >= -1e-9).all()
