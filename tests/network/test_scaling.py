import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gluonts_tfc.datasets.synthetic import synthetic_series
from gluonts_tfc.network.profiles import linear_fit, seasonal_profiles
from gluonts_tfc.network.scaling import scale_windows

SEASONS = st.sampled_from([(1, 1), (4, 1), (7, 30), (1, 13), (24, 168)])
INPUTS = ("values", "changes", "statistics", "season", "profiles", "lines")


def histories(seed, length, seasons):
    rows = synthetic_series(6, 90, seasons, seed)[:, -length:]
    return torch.tensor(rows, dtype=torch.float32).expand(2, -1, -1)


@given(st.integers(0, 999), st.integers(1, 90), SEASONS, st.sampled_from([2.0**-30, 2.0**40]))
def test_inputs_are_finite_and_ignore_the_unit(seed, length, seasons, factor):
    history = histories(seed, length, seasons)
    window, scaled = (
        scale_windows(each, seasons, 16, 5, True) for each in (history, history * factor)
    )
    for name in INPUTS:
        assert getattr(window, name).isfinite().all()
        torch.testing.assert_close(getattr(window, name), getattr(scaled, name))


@given(st.integers(0, 999), st.integers(1, 90), SEASONS, st.integers(1, 200))
def test_padding_changes_nothing(seed, length, seasons, padding):
    history = histories(seed, length, seasons)
    padded = torch.nn.functional.pad(history, (padding, 0), value=torch.nan)
    window, other = (scale_windows(each, seasons, 16, 5, True) for each in (history, padded))
    for name in INPUTS:
        torch.testing.assert_close(
            getattr(window, name), getattr(other, name), atol=0.05, rtol=0.01
        )


@given(st.integers(0, 999), st.integers(16, 40))
def test_restore_undoes_the_scaling(seed, length):
    history = histories(seed, length, (1, 1))
    window = scale_windows(history, (1, 1), 16, 5, True)
    restored = window.restore(window.values).masked_fill(window.observed == 0, torch.nan)
    torch.testing.assert_close(restored, history[..., -16:], equal_nan=True, atol=1e-4, rtol=1e-4)


@given(st.integers(0, 999))
def test_linear_fit_equals_polyfit(seed):
    values, weights = np.random.default_rng(seed).random((2, 20))
    line, slope = linear_fit(torch.tensor(values)[None], torch.tensor(weights)[None])
    expected = np.polyfit(np.arange(20), values, 1, w=weights**0.5)
    assert slope.item() == pytest.approx(expected[0])
    np.testing.assert_allclose(line[0], np.polyval(expected, np.arange(20)))


@pytest.mark.parametrize("cycle", [4, 7, 24])
def test_profiles_continue_a_season_that_rides_on_a_trend(cycle):
    shape = np.random.default_rng(0).normal(size=cycle)
    time = np.arange(9 * cycle + 3 + 30)
    season = (shape - shape.mean())[time % cycle]
    values = torch.tensor(season + 0.3 * time, dtype=torch.float32)[None, :-30]
    found = seasonal_profiles(values, torch.ones_like(values), cycle, 30, (0.1, 0.65, 0.95))
    np.testing.assert_allclose(found.season[0], season, atol=0.03)


def test_noise_gets_hardly_any_season():
    values = torch.tensor(np.random.default_rng(0).normal(size=(200, 96)), dtype=torch.float32)
    found = seasonal_profiles(values, torch.ones_like(values), 12, 12, (0.1, 0.65, 0.95))
    assert found.season.std() < 0.12 < 0.3 < found.curves[:, 1].std()
