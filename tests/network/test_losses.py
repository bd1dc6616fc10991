import numpy as np
import pytest
import torch
from gluonts.evaluation import metrics
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from gluonts_tfc.core.quantiles import LEVELS, MEAN_WEIGHTS, interpolation_weights
from gluonts_tfc.network.losses import point_forecast, seasonal_error, window_losses


def example(seed):
    rng = np.random.default_rng(seed)
    quantiles = np.sort(rng.uniform(5, 10, (6, len(LEVELS))))
    return rng.uniform(5, 10, 30), rng.uniform(5, 10, 6), quantiles


def loss_of(history, future, quantiles, loss):
    scale = seasonal_error(torch.tensor(history), 4)
    return window_losses(torch.tensor(quantiles), torch.tensor(future), scale, loss).item()


@given(st.integers(0, 999))
def test_losses_equal_gluonts_metrics(seed):
    history, future, quantiles = example(seed)
    scale = metrics.calculate_seasonal_error(history, seasonality=4)
    pinballs = [metrics.quantile_loss(future, quantiles[:, i], q) for i, q in enumerate(LEVELS)]
    weights = [0.4, 0.4, 0.5, *[1] * 9, 0.5, 0.4, 0.4]
    pinball = np.average(pinballs, weights=weights) / len(future) / scale
    median = quantiles[:, LEVELS.index(0.5)]
    lowered = point_forecast(torch.tensor(quantiles), "mape").numpy()
    expected = {
        "quantile": pinball,
        "mase": pinball / 4 + metrics.mase(future, median, scale),
        "mape": pinball / 4 + 10 * metrics.mape(future, lowered),
        "smape": pinball / 4 + 10 * metrics.smape(future, median),
    }
    for loss, value in expected.items():
        assert loss_of(history, future, quantiles, loss) == pytest.approx(value, rel=1e-5)


@pytest.mark.parametrize("loss", ["quantile", "mase", "mape", "smape"])
def test_gaps_are_left_out_and_zeros_stay_finite(loss):
    history, future, quantiles = example(0)
    gapped = np.where(np.arange(6) < 4, future, np.nan)
    expected = loss_of(history, future[:4], quantiles[:4], loss)
    assert loss_of(history, gapped, quantiles, loss) == pytest.approx(expected)
    assert np.isfinite(loss_of(history, 0 * future, 0 * quantiles, loss))
    assert loss_of(0 * history, future, quantiles, loss) == 0


def test_mape_point_is_the_best_one_for_a_log_normal():
    outcome = stats.lognorm(0.3)
    draws, points = outcome.ppf(np.linspace(0, 1, 4_001)[1:-1]), np.linspace(0.7, 1.1, 401)
    best = points[np.abs(1 - points[:, None] / draws).mean(1).argmin()]
    point = point_forecast(torch.tensor(outcome.ppf(LEVELS)), "mape")
    assert point.item() == pytest.approx(best, abs=0.005)


@pytest.mark.parametrize("outcome", [stats.norm(3, 2), stats.lognorm(0.8), stats.expon()])
def test_mean_and_other_levels_follow_from_the_quantiles(outcome):
    quantiles, levels = outcome.ppf(LEVELS), [0.25, 0.75, 0.98]
    assert quantiles @ MEAN_WEIGHTS == pytest.approx(outcome.mean(), rel=0.02)
    np.testing.assert_allclose(quantiles @ interpolation_weights(levels), outcome.ppf(levels), 0.05)
