"""The bundled networks alone, on histories whose right forecast is known."""

import numpy as np
import pytest
import torch

from gluonts_tfc.core import frequency
from gluonts_tfc.core.quantiles import LEVELS, MEAN_WEIGHTS, MEDIAN
from gluonts_tfc.datsing.bundled import backbone_name, load_backbone
from gluonts_tfc.network.inference import forecast_quantiles
from gluonts_tfc.training.forecast_module import ForecastModule
from gluonts_tfc.training.run import seeded

LOW, HIGH = LEVELS.index(0.1), LEVELS.index(0.9)


def forecast(rows, freq, horizon):
    seasons = frequency.seasons(freq)
    network = load_backbone(backbone_name(freq, seasons[0]))
    history = torch.tensor(np.atleast_2d(rows), dtype=torch.float32)
    return forecast_quantiles(network, history, seasons, horizon, network.input_length).numpy()


def test_a_running_total_goes_on_for_a_year():
    totals = np.random.default_rng(0).poisson(20, (10, 730)).cumsum(1)
    gains = forecast(totals, "D", 365)[..., MEDIAN] - totals[:, -1:]
    np.testing.assert_allclose(gains[:, 0], 20, atol=10)
    np.testing.assert_allclose(gains[:, -1], 20 * 365, rtol=0.05)


@pytest.mark.parametrize("freq, length, horizon", [("Y", 15, 6), ("M", 48, 12), ("h", 500, 168)])
@pytest.mark.parametrize("slope", [2, -1])
def test_a_straight_line_goes_on(freq, length, horizon, slope):
    line = 1_000 + slope * np.arange(length + horizon)
    median = forecast(line[:length], freq, horizon)[0, :, MEDIAN]
    np.testing.assert_allclose(median, line[length:], atol=0.1 * abs(slope) * horizon)


@pytest.mark.parametrize("freq, length", [("W", 150), ("D", 500), ("h", 1_000)])
@pytest.mark.parametrize("level", [0, 300])
def test_the_band_of_random_walks_holds_what_it_says(freq, length, level):
    walks = level + np.random.default_rng(0).standard_normal((200, length + 24)).cumsum(1)
    quantiles, future = forecast(walks[:, :length], freq, 24), walks[:, length:]
    assert 0.74 < ((quantiles[..., LOW] < future) & (future < quantiles[..., HIGH])).mean() < 0.86


@pytest.mark.parametrize("freq", ["Y", "M", "D"])
def test_five_scattered_points_get_a_wide_band(freq):
    first = forecast([2, 3, 4, 8, 5], freq, 1)[0, 0]
    assert first[LOW] < 4 and first[HIGH] > 6.5


@pytest.mark.parametrize("freq", ["M", "D"])
def test_the_mean_of_dead_and_rare_items(freq):
    rng = np.random.default_rng(0)
    dead = np.hstack([rng.poisson(40, (20, 48)), np.zeros((20, 12))])
    assert (forecast(dead, freq, 12).clip(0) @ MEAN_WEIGHTS).max() < 2
    rare = forecast(rng.poisson(0.05, (100, 200)), freq, 12).clip(0) @ MEAN_WEIGHTS
    assert rare.mean() == pytest.approx(0.05, rel=0.3)


@pytest.mark.parametrize("freq, length", [("M", 48), ("D", 365)])
@pytest.mark.parametrize("last, points, level", [(30, 1, 100), (500, 1, 100), (50, 9, 50)])
def test_an_odd_last_point_is_passed_over_and_a_step_is_followed(freq, length, last, points, level):
    values = np.random.default_rng(0).normal(100, 3, (10, length))
    values[:, -points:] *= last / 100
    assert forecast(values, freq, 3)[..., MEDIAN].mean() == pytest.approx(level, rel=0.08)


def test_a_week_of_hours_with_gaps_is_forecast_in_one_pass():
    rng, time = np.random.default_rng(0), np.arange(1_500 + 336)
    truth = 100 + 50 * np.sin(time * np.pi / 12) * np.where(time // 24 % 7 < 5, 1, 0.3)
    values = np.where(rng.random(len(time)) < 0.3, np.nan, truth + rng.normal(0, 3, len(time)))
    assert np.abs(forecast(values[:1_500], "h", 336)[0, :, MEDIAN] - truth[1_500:]).mean() < 2


def test_training_scores_a_few_steps_against_their_own_futures():
    module = ForecastModule(load_backbone("general"), (24, 168), "quantile", 0.0)
    values = torch.tensor(10 + np.resize(np.random.default_rng(0).random(168), 1_000)).float()
    past, future = values.expand(2, 1, -1).split([832, 168], -1)
    batch = {"past_target": past, "future_target": future}
    with seeded(0):
        (some, output), (whole, every) = module.train().score(batch), module.eval().score(batch)
    assert output.quantiles.shape[2] < every.quantiles.shape[2] == 168
    assert some.max() < 0.1 and whole.max() < 0.1  # a misplaced step would cost about 1
