import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import max_pool1d

from gluonts_tfc.tfc.module import Architecture, TFCModel, _max_of_pairs
from gluonts_tfc.tfc.pooling import amplitude_spectrum, band_power, rhythm, segment_means


def draw(length, seed=0):
    return torch.from_numpy(np.random.default_rng(seed).normal(size=(2, length, 3))).float()


@given(st.integers(1, 40))
def test_amplitudes_equal_numpys(length):
    series = draw(length).mT
    expected = np.abs(np.fft.rfft(series.numpy())) / length**0.5
    np.testing.assert_allclose(amplitude_spectrum(series), expected, atol=1e-5)


@pytest.mark.parametrize("length", [200, 1_000, 40_000])
def test_a_tone_falls_in_the_same_band_at_any_length(length):
    tone = torch.sin(torch.pi * 0.25 * torch.arange(length, dtype=torch.float64)).float()
    # Band i peaks at ((i + 1) / 8) ** 2 of the highest frequency.
    assert band_power(amplitude_spectrum(tone[None, None]), 7).argmax() == 3


@given(st.integers(1, 300))
def test_a_flat_spectrum_has_equal_bands(bins):
    np.testing.assert_allclose(band_power(torch.full((1, 1, bins), 2.0), 16), 4, rtol=1e-5)


@given(st.integers(1, 30), st.integers(1, 8))
def test_segment_means_share_points_fairly(length, segments):
    maps = draw(length)
    expected = maps.numpy().repeat(segments, 1).reshape(2, segments, length, 3).mean(2)
    np.testing.assert_allclose(segment_means(maps, segments), expected, atol=1e-5)


@given(st.integers(2, 21), st.booleans())
def test_max_of_pairs_is_max_pooling_that_keeps_the_last_point(length, trains):
    maps = draw(length)
    expected = max_pool1d(maps.mT.flip(-1), 2).flip(-1).mT
    torch.testing.assert_close(_max_of_pairs(maps.requires_grad_(trains)), expected)


@given(st.integers(1, 60), st.integers(0, 99))
def test_rhythm_equals_a_loop_over_lags(length, seed):
    maps = draw(length, seed)
    centred = (maps - maps.mean(1, keepdim=True))[0, :, 0].numpy()
    curve = np.correlate(centred, centred, "full")[length - 1 :]
    curve /= curve[0] + 1e-3 * length
    expected = [
        max(curve[lag] - curve[: lag + 1].min() for lag in range(length // share + 1))
        for share in (8, 4, 2)
    ]
    np.testing.assert_allclose(rhythm(maps)[0][0, :3], expected, atol=1e-4)


def test_rhythm_tells_regular_beats_from_irregular_ones():
    beats = torch.zeros(2, 60, 1)
    beats[0, [5, 15, 25, 35, 45, 55]] = beats[1, [2, 9, 22, 27, 43, 57]] = 1
    regular, irregular = rhythm(beats)[1][:, -1]
    assert regular > 0.8 and irregular < 0.4


@pytest.mark.parametrize("points", [1, 2, 24])
def test_convolutions_on_a_cpu_never_run_in_bfloat16(points):
    network = TFCModel(1, Architecture())
    types = []
    for layer in network.modules():
        if isinstance(layer, torch.nn.Conv2d):
            layer.register_forward_hook(lambda _, inputs, output: types.append(output.dtype))
    with torch.autocast("cpu", torch.bfloat16):
        network(torch.randn(4, 1, points))
    assert types == [torch.float32] * 7
