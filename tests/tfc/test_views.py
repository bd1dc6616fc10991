import numpy as np
import pytest
import torch

from gluonts_tfc.tfc import PRESETS, Preset
from gluonts_tfc.tfc.module import rescale
from gluonts_tfc.tfc.signals import read_signals
from gluonts_tfc.tfc.views import ViewSampler, make_views


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.mark.parametrize("preset", PRESETS.values(), ids=PRESETS)
@pytest.mark.parametrize("length", [8, 178])
def test_every_view_differs_from_its_original(preset, length):
    series = rescale(torch.randn(1_000, 1, length))
    for views in make_views(series, series, preset).values():
        original, augmented = views.chunk(2)
        assert ((original - augmented).abs().amax((1, 2)) > 1e-5).all()


def numbered(count, length):
    """Series that any crop gives away: the ratio of the two channels is the number."""
    course = np.random.default_rng(0).normal(size=length)
    return read_signals(np.array([[course, (1 + row / count) * course] for row in range(count)]))


def numbers(crops, count):
    return ((crops[:, 1].std(1) / crops[:, 0].std(1) - 1) * count).round().int().tolist()


@pytest.mark.parametrize("count", [3, 60, 200])
def test_no_series_is_its_own_negative(count):
    first, second = ViewSampler(numbered(count, 178), 2, PRESETS["paper"]).crops(1.0)
    assert numbers(first, count) == numbers(second, count)
    assert len(set(numbers(first, count))) == len(first) == min(count, 64)


def test_ranks_draw_other_series_in_batches_of_one_size_whatever_their_crops():
    signals, preset = numbered(61, 1_000), Preset(multiscale=False)
    first, second = (
        numbers(ViewSampler(signals, 2, preset, lambda rank=rank: (rank, 2)).crops(share)[0], 61)
        for rank, share in enumerate([0.2, 0.9])
    )
    assert len(first) == len(second) == 30 and not set(first) & set(second)
