"""Sample paths have the predictor's margins, and the dependence of the data."""

from functools import cache

import numpy as np
import pytest
from scipy.stats import norm, spearmanr

from gluonts_tfc import DATSINGEstimator
from gluonts_tfc.core.quantiles import LEVELS
from gluonts_tfc.predictor import TransferPredictor
from gluonts_tfc.predictor.dependence import Dependence, normal_scores
from tests.predictor.make_saved import SAVED
from tests.tiny import dataset, seasonal

STEPS = 8


def weekly(values):
    return dataset(*values, freq="W")


def calibrated(data, **options):
    return DATSINGEstimator("W", STEPS, blend={"zero_shot": 1}, **options).train(data)


@cache
def zero_shot(**options):
    return DATSINGEstimator("W", STEPS, **options).pretrain()


def draw(predictor, data, *arguments):
    return np.stack([each.samples for each in predictor.sample(data, *arguments)])


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


@pytest.mark.parametrize("lead_time", [0, 3])
def test_margins_are_the_predictors_own_quantiles(lead_time):
    walk = noise(90).cumsum()
    data = weekly([walk, np.r_[walk, [np.nan] * 11], [2.5], walk.clip(0), walk[:7]])
    data[0]["item_id"], predictor = 7, zero_shot(lead_time=lead_time)
    for paths, forecast in zip(predictor.sample(data, 5), predictor.predict(data), strict=True):
        expected = [forecast.quantile(level) for level in (0.1, 0.3, 0.5, 0.7, 0.9)]
        np.testing.assert_allclose(np.sort(paths.samples, 0), expected, atol=1e-9)
        assert (paths.start_date, paths.item_id) == (forecast.start_date, forecast.item_id)


def test_counts_stay_whole_and_their_sum_has_about_its_true_spread():
    data = weekly(np.random.default_rng(0).poisson(3, (60, 150)).astype(float))
    samples = draw(calibrated(data), data)
    assert samples.min() == 0 and (samples % 1 == 0).all()
    # Poisson(24) has a 95% level of 32. Adding up eight weekly levels gives 48.
    assert 31 < np.quantile(samples.sum(2), 0.95, axis=1).mean() < 36
    assert samples.sum(0).std(0).mean() == pytest.approx((60 * 3) ** 0.5, rel=0.3)


def test_the_errors_of_random_walks_persist():
    data = weekly(100 + noise(60, 150).cumsum(1))
    samples = draw(calibrated(data), data)
    measured = samples.sum(2).std(1) / samples.std(1).sum(1)
    steps = np.arange(1, STEPS + 1)
    exact = np.minimum.outer(steps, steps).sum() ** 0.5 / np.sqrt(steps).sum()
    assert measured.mean() == pytest.approx(exact, abs=0.06)


def test_series_move_with_those_that_they_have_moved_with():
    shocks = noise(10, 150)
    data = weekly(100 + np.r_[shocks, shocks, -shocks] + 0.1 * noise(30, 150, seed=1))
    correlations = spearmanr(draw(calibrated(data), data).reshape(30, -1), axis=1).statistic
    assert np.diagonal(correlations, 10)[:10].mean() > 0.35
    assert np.diagonal(correlations, 20).mean() < -0.35
    assert abs(np.diagonal(correlations, 1).mean()) < 0.1


@pytest.mark.parametrize(("common", "persistent"), [(0.0, 0.0), (0.3, 0.6), (0.8, 0.2)])
def test_a_known_dependence_is_recovered(common, persistent):
    def over_steps(count, seed):
        level = persistent**0.5 * noise(400, count, 1, seed=seed)
        return level + (1 - persistent) ** 0.5 * noise(400, count, STEPS, seed=seed + 1)

    scores = common**0.5 * over_steps(1, 0) + (1 - common) ** 0.5 * over_steps(10, 2)
    found = Dependence.of_scores(scores.reshape(-1, STEPS), np.arange(400).repeat(10))
    assert found.common_share == pytest.approx(common, abs=0.05)
    assert found.persistence == pytest.approx(persistent, abs=0.05)


def test_normal_scores_follow_the_level_and_put_ties_in_the_middle():
    actuals = np.linspace(-1.5, 1.5, 7)
    np.testing.assert_allclose(
        normal_scores(norm.ppf(LEVELS), actuals), actuals, rtol=0.06, atol=1e-9
    )
    mostly_zero = np.where(np.array(LEVELS) > 0.9, 1.0, 0.0)
    assert abs(normal_scores(mostly_zero, np.array(0.0))) < 0.15


def test_paths_do_not_depend_on_the_other_series_or_on_saving(tmp_path):
    data = weekly(noise(5, 60).cumsum(1))
    predictor = calibrated(data)
    predictor.serialize(tmp_path)
    together = draw(predictor, data, 50)
    apart = draw(TransferPredictor.load(tmp_path), data[:2:-1], 50)
    np.testing.assert_allclose(apart, together[:2:-1], atol=1e-4)
    assert predictor.dependence != Dependence()
    assert not np.allclose(draw(predictor, data, 50, 1), together)


def test_a_model_of_format_1_samples_with_the_default_dependence():
    predictor = TransferPredictor.load(SAVED / "format-1" / "DATSINGEstimator")
    samples = draw(predictor, dataset(seasonal()))[0]
    assert 0.2 < np.corrcoef(samples.T)[0, 1] < 0.95


@pytest.mark.parametrize("count", [1, 10**9])
def test_impossible_numbers_of_samples_are_refused(count):
    with pytest.raises(ValueError, match=f"num_samples={count}"):
        draw(zero_shot(), weekly([[1.0]]), count)
