"""What a long-context network reads, against numpy and scipy."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import solve_toeplitz

from gluonts_tfc.datasets.synthetic import synthetic_series
from gluonts_tfc.network.long import kernel, read_windows
from gluonts_tfc.network.long.candidates import ECHO_COUNT, LEVEL_COUNT

SEASONS = st.sampled_from([(1, 1), (2, 1), (1, 52), (7, 365), (24, 168), (1_440, 10_080)])
ECHOES = kernel.TREND_COUNT + LEVEL_COUNT


def read(rows, seasons, steps):
    history = torch.tensor(np.atleast_2d(rows), dtype=torch.float32)
    return read_windows(history.expand(2, -1, -1), seasons, torch.as_tensor(steps))


def candidates(values, seasons, steps):
    """(steps, candidates) in the series' units, as the member that takes no logarithm has them."""
    window = read(values, seasons, steps)
    scaled = window.centre[..., None] + window.unit[..., None] * window.candidates
    return window.restore(scaled.flatten(2)).view_as(scaled)[1, 0].numpy()


@given(st.integers(0, 999), st.integers(1, 500), SEASONS, st.sampled_from([2.0**-30, 2.0**40]))
def test_windows_are_finite_and_ignore_the_unit_and_padding(seed, length, seasons, factor):
    rows = synthetic_series(4, 500, seasons, seed)[:, -length:]
    rows[0, np.random.default_rng(seed).random(length) < 0.7] = np.nan
    other = np.pad(rows * factor, [(0, 0), (seed % 50, 0)], constant_values=np.nan)
    window, changed = (read(each, seasons, [0, 1, 30, 700]) for each in (rows, other))
    for name in set(window._fields) - {"magnitude"}:
        assert getattr(window, name).isfinite().all()
        torch.testing.assert_close(getattr(window, name), getattr(changed, name))


def test_a_step_reads_the_same_whichever_others_are_asked_for():
    rows = synthetic_series(5, 600, (24, 168))
    whole, some = read(rows, (24, 168), np.arange(200)), read(rows, (24, 168), [3, 50, 199])
    torch.testing.assert_close(some.inputs, whole.inputs[:, :, [3, 50, 199]], atol=1e-4, rtol=0)


def test_a_gap_at_the_end_lengthens_the_horizon():
    values = synthetic_series(1, 100, (7, 365))[0]
    gapped, plain = (
        read([*values, np.nan, np.nan], (7, 365), [0, 5]),
        read(values, (7, 365), [2, 7]),
    )
    torch.testing.assert_close(gapped.inputs, plain.inputs)


def test_echoes_are_the_values_and_quartiles_whole_cycles_back():
    values = 50 + np.random.default_rng(0).standard_normal(2_000)
    values[-120] = np.nan
    found = candidates(values, (24, 168), np.arange(24))
    for first, cycle in [(ECHOES, 24), (ECHOES + ECHO_COUNT, 168)]:
        earlier = values[-10 * cycle :].reshape(10, cycle)[:, :24]
        np.testing.assert_allclose(found[:, first], earlier[-1], atol=1e-4)
        quartiles = np.nanquantile(earlier, [0, 0.25, 0.5, 0.75, 1], axis=0)
        np.testing.assert_allclose(found[:, first + 4 : first + 9], quartiles.T, atol=1e-4)


def test_the_echo_of_a_year_of_days_keeps_the_weekday():
    values = 50 + np.random.default_rng(0).standard_normal(800)
    found = candidates(values, (7, 365), np.arange(28))[:, ECHOES + ECHO_COUNT]
    np.testing.assert_allclose(found, values[-364:][:28], atol=1e-4)


def test_levels_lines_and_the_autoregression_are_the_textbook_ones():
    values = 100 + np.random.default_rng(1).standard_normal(400).cumsum()
    found, time = candidates(values, (1, 1), np.arange(10)), np.arange(400)
    faded = np.average(values, weights=0.5 ** (time[::-1] / 20))
    levels = [values[-1], faded, np.median(values[-5:]), np.median(values[-21:])]
    np.testing.assert_allclose(found[0, [0, 3, 6, 7]], levels, atol=2e-3)
    line = np.polyval(np.polyfit(time, values, 1), 400 + np.arange(10))
    np.testing.assert_allclose(found[:, LEVEL_COUNT + 1], line, atol=2e-3)

    path = list(values - values.mean())
    products = np.correlate(path, path, "full")[399:][:17]
    weights = solve_toeplitz(products[:-1], products[1:])
    for _ in range(10):
        path.append(weights @ path[:-17:-1])
    np.testing.assert_allclose(found[:, LEVEL_COUNT], values.mean() + path[-10:], atol=0.02)


@pytest.mark.parametrize("seasons, cycle", [((24, 168), 24), ((24, 168), 168), ((288, 2_016), 12)])
def test_the_season_is_recovered_even_off_the_calendar(seasons, cycle):
    rng = np.random.default_rng(0)
    shape = np.resize(rng.standard_normal(cycle), 2_100)
    values = 20 + shape + 0.1 * rng.standard_normal(2_100)
    values[rng.random(2_100) < 0.1] = np.nan
    window = read(values[:2_000], seasons, np.arange(100))
    assert np.abs(window.restore(window.centre)[1, 0].numpy() - 20 - shape[2_000:]).mean() < 0.2


def test_bins_average_ever_longer_stretches():
    values = 100 + np.random.default_rng(0).standard_normal(1_000).cumsum()
    window = read(values, (1, 1), [0])
    bins = window.restore(window.values.sign() * window.values.abs().expm1())[1, 0].view(4, 32)
    for row, width in enumerate([1, 4, 16, 64]):
        means = values[::-1][: 15 * width].reshape(15, width).mean(1)
        np.testing.assert_allclose(bins[row, :15], means, atol=1e-3)
    assert window.observed[1, 0, -17:].tolist() == [40 / 64] + [0] * 16
