import numpy as np
import pytest
import torch
from scipy.special import ndtri

from gluonts_tfc.core.quantiles import LEVELS
from gluonts_tfc.core.task import Task
from gluonts_tfc.members import Member
from gluonts_tfc.members.blend import Blend, blend_weights, interval_widths
from gluonts_tfc.members.evidence import Evidence, held_out_points
from gluonts_tfc.series import pack
from gluonts_tfc.series.floor import shows_floor
from gluonts_tfc.series.packed import pack_arrays
from gluonts_tfc.series.windows import Windows

PRIOR = {"zero_shot": 0.5, "adapted": 0.3, "target_only": 0.2}


def normal_outcomes(count):
    future = torch.randn(count, 8, generator=torch.Generator().manual_seed(0))
    return Evidence(None, future, torch.ones(count, 1), "quantile")


def normal_forecast(count, mean=0.0, deviation=1.0):
    return torch.tensor(mean + deviation * ndtri(LEVELS)).float().expand(count, 8, -1)


@pytest.mark.parametrize("right", list(PRIOR))
def test_much_evidence_finds_the_right_model(right):
    forecasts = {name: normal_forecast(500, 0 if name == right else 3) for name in PRIOR}
    weights = blend_weights(forecasts, normal_outcomes(500), PRIOR)
    assert weights[right] > 0.85 and sum(weights.values()) == pytest.approx(1)


def test_forty_members_are_weighed():
    forecasts = {str(bias): normal_forecast(500, bias / 4) for bias in range(40)}
    weights = blend_weights(forecasts, normal_outcomes(500), dict.fromkeys(forecasts, 1 / 40))
    assert list(weights.values()) == sorted(weights.values(), reverse=True)
    assert weights["0"] > 20 * weights["39"]


def test_little_evidence_stays_near_the_prior():
    forecasts = {name: normal_forecast(1, 0 if name == "target_only" else 0.5) for name in PRIOR}
    assert blend_weights(forecasts, normal_outcomes(1), PRIOR) == pytest.approx(PRIOR, abs=0.1)


@pytest.mark.parametrize("deviation", [0.6, 1.0, 1.6])
def test_calibration_moves_widths_towards_the_truth_as_evidence_grows(deviation):
    few, many = (
        np.array(interval_widths(normal_forecast(n, 0, deviation), normal_outcomes(n)))
        for n in (1, 2_000)
    )
    assert np.abs(np.log(few)).max() < 0.05
    assert np.abs(np.log(many * deviation)).max() <= 0.8 * abs(np.log(deviation)) + 0.03


def test_evidence_is_exactly_the_held_out_points():
    packed = pack_arrays((n, np.arange(1.0, n + 1)) for n in (1, 2, 7, 100))
    points = held_out_points(packed, 4)
    assert points.tolist() == [0, 0, 2, 24]
    task = Task("Y", 4, 0, 8, (1, 1), (0.5,), "quantile", "auto")
    evidence = Evidence.held_out(Windows(packed, 8, 4), points, task)
    future = evidence.future
    assert evidence.histories.lengths.tolist() == [5, 76, 80, 84, 88, 92, 96]
    expected = np.concatenate([packed[2][-2:], packed[3][-24:]])
    np.testing.assert_array_equal(future[future.isfinite()], expected)


@pytest.mark.parametrize(
    ("series", "expected"),
    [
        ([np.ones(6)], False),
        ([np.ones(60)], True),
        ([np.ones(6)] * 10, True),
        ([np.array([0, 2, 0, 0, 1.0])], True),
        ([np.ones(60), -np.ones(60)], False),
    ],
)
def test_a_floor_needs_evidence(series, expected):
    assert shows_floor(series) == expected


def test_a_wild_member_with_a_slight_weight_hardly_shows():
    class Flat(Member):
        def predict(self, series, horizon):
            return np.full((len(series), horizon, len(LEVELS)), self.task)

    members, series = {"sound": Flat(0.5), "wild": Flat(5_000.0)}, pack([{"target": [1.0]}])
    found = Blend({"sound": 0.97, "wild": 0.03}).predict(members, series, 2)
    np.testing.assert_allclose(found, 0.5, atol=0.031)
