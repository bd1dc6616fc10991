import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gluonts_tfc.datasets.recordings import Recordings


def tone(rate, hertz=3):
    return 100 + np.sin(2 * np.pi * hertz * np.arange(2 * rate) / rate)


@pytest.mark.parametrize("rate", [32, 50, 128, 441])
def test_resampling_gives_what_that_rate_would_have_recorded(rate):
    (series,) = Recordings([tone(rate)], rates=rate).at_rate(50).series
    np.testing.assert_allclose(series[10:-10], tone(50)[10:-10], atol=0.02)


def test_resampling_folds_no_high_tone_down_and_revives_no_channel():
    channels = np.array([tone(200, hertz=47), np.full(400, 0.1), np.full(400, np.nan)])
    (series,) = Recordings([channels], rates=200).at_rate(50).series
    assert series[0, 10:-10].std() < 0.01
    assert (series[1] == 0.1).all() and np.isnan(series[2]).all()


@given(st.integers(1, 60), st.integers(1, 20), st.integers(1, 20))
def test_windows_cover_a_recording_and_know_their_place(length, window, step):
    step = min(step, window)
    pieces = Recordings([np.arange(float(length))], ["a"], ["night"], rates=10).windows(
        window, step
    )
    assert set(np.concatenate(pieces.series)) == set(range(length))
    assert {len(each) for each in pieces.series} == {min(window, length)}
    assert set(pieces.ids) == {"night"} and set(pieces.labels) == {"a"}
    if length > window:
        assert pieces.places()["end"].tolist() == [(each[-1] + 1) / 10 for each in pieces.series]


@pytest.mark.parametrize("rate", [0, -1, np.inf, [1, 2], 1e9])
def test_an_impossible_rate_is_refused(rate):
    with pytest.raises(ValueError, match="rate"):
        Recordings([tone(50)], rates=rate).at_rate(50)
