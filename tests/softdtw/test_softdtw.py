"""Values against tslearn, for the CPU kernel and for the Triton kernel alike."""

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from tslearn.metrics import SoftDTW, dtw, sakoe_chiba_mask, soft_dtw

from gluonts_tfc import softdtw
from gluonts_tfc.softdtw import api, cpu

# The interpreter does its arithmetic in numpy, which warns of the boundary's infinities.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:triton")
shares_device = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture(params=["cpu", "triton"])
def device(request, monkeypatch):
    """Triton runs on a GPU where there is one, and otherwise in its interpreter."""
    if request.param == "cpu":
        return "cpu"
    if torch.cuda.is_available():
        pytest.importorskip("triton")
        return "cuda"
    pytest.importorskip("triton")
    from gluonts_tfc.softdtw import gpu

    monkeypatch.setattr(gpu, "STRIP", 3)  # so that the short series here span several
    monkeypatch.setattr(api, "_backend", lambda _: gpu.Device(torch.device("cpu")))
    return "cuda"


def reference(x, y, gamma, band):
    if gamma == 0:
        return (
            dtw(x, y, global_constraint="sakoe_chiba", sakoe_chiba_radius=band or 0) ** 2
            if band is not None
            else dtw(x, y) ** 2
        )
    # tslearn's own cost matrix expands the square, which loses everything at a high level.
    costs = np.subtract.outer(x, y) ** 2.0
    if band is not None:
        costs[~sakoe_chiba_mask(len(x), len(y), band)] = 1e200
    return SoftDTW(costs, gamma).compute()


def references(a, b, gamma=1.0, band=None):
    """The raw values, the divergences, and the size of the divergences' terms."""
    raw = np.array([[reference(x, y, gamma, band) for y in b] for x in a])
    own_a, own_b = (np.array([reference(x, x, gamma, band) for x in side]) / 2 for side in (a, b))
    return raw, raw - own_a[:, None] - own_b, abs(raw) + abs(own_a[:, None]) + abs(own_b)


def assert_close(actual, expected, size=None):
    size = np.maximum(1, abs(expected) if size is None else size)
    assert actual.shape == expected.shape
    np.testing.assert_allclose((actual - expected) / size, 0, atol=1e-4)


def walks(rng, count, shortest, longest):
    return [rng.normal(size=n).cumsum() for n in rng.integers(shortest, longest + 1, count)]


def test_defaults_are_tslearns(device):
    a, b = np.random.default_rng(0).normal(size=(2, 3, 9))
    expected = np.array([[soft_dtw(x, y) for y in b] for x in a])
    assert_close(softdtw.cdist(a, b, device=device), expected)


@shares_device
@given(
    seed=st.integers(0, 10_000),
    gamma=st.sampled_from([0, 1e-9, 0.01, 1, 30, 1e6]),
    scale=st.sampled_from([1e-3, 1, 1e4, 1e25]),
    level=st.sampled_from([0, 1e6]),
    band=st.sampled_from([None, 0, 1, 4]),
    ragged=st.booleans(),
)
def test_values_match_tslearn(device, seed, gamma, scale, level, band, ragged):
    rng = np.random.default_rng(seed)
    longest = rng.integers(1, 60 if device == "cpu" else 8)
    a, b = (
        [x * scale + level for x in walks(rng, count, 1 if ragged else longest, longest)]
        for count in rng.permutation([2, rng.integers(1, 36)])
    )
    raw, divergences, size = references(a, b, gamma, band)
    assert_close(softdtw.cdist(a, b, gamma, band=band, device=device), raw)
    assert_close(softdtw.cdist(a, b, gamma, True, band, device), divergences, size)


@pytest.mark.parametrize("gamma", [0, 1])
@pytest.mark.parametrize("spread", [0, 3])
def test_a_narrow_band_on_longer_series(device, gamma, spread):
    rng = np.random.default_rng(1)
    a, b = walks(rng, 3, 37 - spread, 37), walks(rng, 5, 36, 36 + spread)
    expected, _, _ = references(a, b, gamma, 2)
    assert_close(softdtw.cdist(a, b, gamma, band=2, device=device), expected)


@pytest.mark.parametrize("gamma", [0, 1])
def test_close_series_of_a_wide_range_keep_their_precision(device, gamma):
    a, b = np.arange(8) * 1e7 + np.random.default_rng(2).normal(size=(2, 3, 8))
    assert_close(softdtw.cdist(a, b, gamma, device=device), references(a, b, gamma)[0])


@pytest.mark.parametrize("gamma", [0.01, 1, 100])
def test_long_series_stay_in_range(gamma):
    rng = np.random.default_rng(3)
    a, b = [np.zeros(600)], [np.zeros(700), np.full(500, 0.59), rng.normal(size=400).cumsum()]
    assert_close(softdtw.cdist(a, b, gamma), references(a, b, gamma)[0])


def awkward(length):
    """Normalised series: walks, spikes, and steps that are far from their mirror images."""
    rng, time = np.random.default_rng(length), np.arange(length)
    shapes = np.array([*walks(rng, 6, length, length), time == 0, time < length / 2, time])
    shapes = (shapes - shapes.mean(1, keepdims=True)) / shapes.std(1, keepdims=True)
    return np.concatenate([shapes, -shapes, 2 * shapes[-2:]])


@pytest.mark.parametrize("gamma", [0.3, 1, 3])
@pytest.mark.parametrize("length", [12, 24, 96, 201])
def test_values_hold_for_spikes_and_steps(length, gamma):
    a, b = awkward(length)[[0, 6, 7, -2]], awkward(length)
    expected = np.array([[reference(x, y, gamma, None) for y in b] for x in a])
    assert_close(softdtw.cdist(a, b, gamma), expected)


@pytest.mark.parametrize("gamma", [1, 10])
@pytest.mark.parametrize("length", [26, 96])
def test_rounding_that_repeats_in_every_cell_stays_in_bounds_near_zero(length, gamma):
    flat = np.zeros((1, length))
    others = flat + np.sqrt(gamma * np.linspace(1, 1.4, 400))[:, None]
    expected = np.array([[reference(flat[0], y, gamma, None) for y in others]])
    assert expected.min() < 0 < expected.max()
    assert_close(softdtw.cdist(flat, others, gamma), expected)


def test_a_value_does_not_depend_on_the_rest_of_the_pool():
    query, pool = awkward(24)[7:8], [*awkward(24), *awkward(30), *(5 * awkward(24))]
    alone = [softdtw.cdist(query, [y], divergence=True).item() for y in pool]
    assert softdtw.cdist(query, pool, divergence=True).tolist() == [alone]


@pytest.mark.parametrize(("gamma", "band", "k"), [(1, None, 7), (0, 1, 1), (0.1, 2, 100)])
def test_nearest_are_the_least_divergences(device, gamma, band, k):
    rng = np.random.default_rng(4)
    queries, pool = walks(rng, 4, 3, 8), walks(rng, 45, 3, 8)
    _, divergences, size = references(queries, pool, gamma, band)
    distances, indices = softdtw.nearest(queries, pool, k, gamma, band, device=device)
    expected = divergences.argsort(1)[:, :k]
    np.testing.assert_array_equal(indices, expected)
    assert_close(distances, *(np.take_along_axis(x, expected, 1) for x in (divergences, size)))


def test_ties_go_to_the_lower_index(device):
    pool = np.tile([[0.0, 1, 3], [2, 0, 1]], (40, 1))
    distances, indices = softdtw.nearest(pool[:2], pool, k=5, device=device)
    assert indices.tolist() == [[0, 2, 4, 6, 8], [1, 3, 5, 7, 9]]
    assert not distances.any()


def test_results_do_not_depend_on_tiles_or_threads(device, monkeypatch):
    rng = np.random.default_rng(5)
    a, b = walks(rng, 3, 2, 4), walks(rng, 40 if device == "cpu" else 9, 2, 4)

    def results():
        matrix = softdtw.cdist(b, a, divergence=True, device=device)
        return matrix, *softdtw.nearest(a, b, k=6, device=device)

    whole = results()
    monkeypatch.setattr(cpu, "_TILE_CELLS", 1)
    monkeypatch.setattr(cpu, "_threads", lambda: 3)
    if device != "cpu":
        monkeypatch.setattr("gluonts_tfc.softdtw.gpu._TILE_PAIRS", 12)
        monkeypatch.setattr("gluonts_tfc.softdtw.gpu.LANES", 4)
        monkeypatch.setattr("gluonts_tfc.softdtw.gpu._SCRATCH_BYTES", 128)
    for tiled, expected in zip(results(), whole, strict=True):
        np.testing.assert_allclose(tiled, expected, atol=1e-6)
