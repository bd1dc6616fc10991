import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gluonts_tfc.tfc import augmentations as aug

RAMPS = torch.arange(50.0).expand(200, 2, 50)
ALL = [
    *(aug.Jitter(), aug.Scale(), aug.Permute(), aug.Shift(), aug.Stretch(), aug.Filter()),
    *(aug.MixChannels(), aug.RemoveFrequencies(2), aug.AddFrequencies(2)),
]


@pytest.fixture(autouse=True, scope="module")
def seed():
    torch.manual_seed(0)


@given(st.sampled_from(ALL), st.integers(1, 3), st.integers(1, 3), st.integers(1, 20))
def test_keeps_shape_and_leaves_input_alone(augment, count, channels, length):
    batch = torch.rand(count, channels, length)
    before = batch.clone()
    result = augment(batch)
    assert result.shape == batch.shape and result.isfinite().all()
    assert torch.equal(batch, before)


@pytest.mark.parametrize("augment", ALL, ids=repr)
def test_draws_anew_for_each_sample_and_call(augment):
    first = augment(RAMPS)
    assert len(first.unique(dim=0)) > 5
    assert not torch.equal(first, augment(RAMPS))


def test_jitter_has_the_variance_of_its_mixture():
    assert (aug.Jitter(0.6)(RAMPS) - RAMPS).var() == pytest.approx(0.6**2 / 3, rel=0.2)


def test_scale_is_one_factor_a_channel():
    factors = aug.Scale(0.3)(RAMPS + 1) / (RAMPS + 1)
    assert factors.std(-1).max() < 1e-5
    assert factors.log().std() == pytest.approx(0.3, rel=0.15)


def test_permute_moves_whole_segments_of_all_channels():
    result = aug.Permute(4)(RAMPS)
    assert torch.equal(result.sort().values, RAMPS) and torch.equal(result[:, 0], result[:, 1])
    assert (result.diff() != 1).sum(-1).max() == 3


def test_shift_is_a_bounded_rotation():
    result = aug.Shift(0.1)(RAMPS)
    assert torch.equal(result, (RAMPS + result[..., :1]) % 50)
    assert set(((result[:, 0, 0] + 25) % 50 - 25).tolist()) == set(range(-5, 6)) - {0}


def test_stretch_resamples_and_mirrors():
    result = aug.Stretch(0.2)(RAMPS)[:, 0].numpy()
    mirrored = np.r_[0:50, 48:-1:-1]
    for row in result:
        np.testing.assert_allclose(
            row, np.interp(row[1] * np.r_[:50], np.r_[:99], mirrored), 0, 1e-3
        )
    assert 0.15 < np.abs(np.log(result[:, 1])).max() < 0.201


def test_filter_changes_amplitudes_but_no_phase():
    series = torch.randn(8, 2, 31, dtype=torch.float64)
    gains = np.fft.rfft(aug.Filter()(series.float()).numpy()) / np.fft.rfft(series.numpy())
    np.testing.assert_allclose(np.angle(gains), 0, atol=1e-3)
    np.testing.assert_allclose(gains[:, 0], gains[:, 1], rtol=1e-3)


@pytest.mark.parametrize("count", [1, 3])
def test_frequency_augmentations_spend_exactly_their_budget(count):
    amplitudes = RAMPS + 1
    removed, added = aug.RemoveFrequencies(count)(amplitudes), aug.AddFrequencies(count)(amplitudes)
    for result, value in ((removed, 0), (added, 25)):
        changed = result != amplitudes
        assert (changed.sum(-1) == count).all() and (result[changed] == value).all()
    assert (added >= amplitudes).all()


def test_one_of_picks_one_a_sample_and_in_turn_applies_all():
    steps = (lambda batch: batch + 1, lambda batch: batch * 3)
    ones = torch.ones(100, 1, 2)
    assert aug.OneOf(steps)(ones).unique(dim=0).tolist() == [[[2, 2]], [[3, 3]]]
    assert (aug.InTurn(steps)(ones) == 6).all()
