import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gluonts_tfc.series.packed import pack_arrays
from gluonts_tfc.series.windows import Cuts, Windows, shorten
from gluonts_tfc.training.run import seeded

values = st.one_of(st.floats(-1e6, 1e6), st.just(np.nan))
series_lists = st.lists(
    st.lists(values, max_size=30).map(lambda rest: np.array([1.0, *rest])), min_size=1, max_size=5
)


@given(series_lists, st.integers(1, 40), st.integers(0, 10), st.data())
def test_gather_equals_slicing_a_padded_series(arrays, context, horizon, data):
    packed = pack_arrays(enumerate(arrays))
    row = data.draw(st.integers(0, len(arrays) - 1))
    cut = data.draw(st.integers(0, len(arrays[row])))
    cuts = Cuts(torch.tensor([row]), torch.tensor([cut]))
    history, future = Windows(packed, context, horizon).gather(cuts)

    padded = np.pad(packed[row], (context, horizon), constant_values=np.nan)
    np.testing.assert_array_equal(history[0], padded[cut : cut + context])
    np.testing.assert_array_equal(future[0], padded[cut + context : cut + context + horizon])


@given(series_lists, st.sampled_from([0.0, 1e12, -1e9]))
def test_packing_keeps_the_changes_at_any_level(arrays, level):
    arrays = [array + level for array in arrays]
    packed = pack_arrays(enumerate(arrays))
    for row, array in enumerate(arrays):
        restored = packed[row].astype(float) * packed.units[row] + packed.origins[row]
        span = np.nanmax(array) - np.nanmin(array)
        np.testing.assert_allclose(restored, array, rtol=1e-15, atol=2e-4 * span)


@given(st.lists(st.integers(1, 50), min_size=1, max_size=6), st.integers(1, 100))
def test_drawn_windows_have_a_point_on_each_side(lengths, reach):
    windows = Windows(pack_arrays((n, np.ones(n)) for n in [2, *lengths]), 8, 3)
    with seeded(0):
        history, future = windows.gather(windows.draw(200, reach))
    assert history[:, -1].isfinite().all() and future[:, 0].isfinite().all()


def test_series_are_drawn_alike_and_cuts_halve_with_each_half_life():
    windows = Windows(pack_arrays([(0, np.ones(10)), (1, np.ones(5_000))]), 4, 1)
    with seeded(0):
        cuts = windows.draw(40_000, half_life=50)
    assert cuts.rows.float().mean() == pytest.approx(0.5, abs=0.01)
    back = 4_999 - cuts.points[cuts.rows == 1]
    assert (back < 50).float().mean() == pytest.approx(0.5, abs=0.015)
    assert (back < 100).float().mean() == pytest.approx(0.75, abs=0.015)


def test_held_out_points_never_reach_a_window():
    packed = pack_arrays([(0, np.array([1.0, 2, 3, 100, 100]))]).without_last(2)
    windows = Windows(packed, 4, 4)
    with seeded(0):
        assert torch.cat(windows.gather(windows.draw(100, 5)), 1).nan_to_num().max() < 0.04


def test_shorten_keeps_the_newest_points_of_a_share():
    with seeded(0):
        kept = shorten(torch.ones(4_000, 30), 0.25, 10).isfinite()
    assert kept[:, -1].all() and (kept.int().diff() >= 0).all()
    assert (kept.sum(1) <= 10).float().mean() == pytest.approx(0.25, abs=0.03)
