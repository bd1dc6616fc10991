"""Properties of the effects and the Gaussian process, on any dates and covariates."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gluonts_tfc import DATSINGEstimator
from gluonts_tfc.core import frequency
from gluonts_tfc.members.gaussian_process import member
from tests.tiny import forecast

HORIZON = 5
BLEND = {"zero_shot": 0.5, "gaussian_process": 0.5}


@st.composite
def tasks(draw):
    freq = draw(st.sampled_from(["30s", "15min", "7h", "D", "3D", "B", "W-WED", "M", "Q", "Y"]))
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    start = frequency.period(
        draw(st.sampled_from(["1750-01-01", "2023-12-20", "2199-06-01"])), freq
    )
    data = []
    for length in draw(st.lists(st.sampled_from([1, 2, 5, 40, 150]), min_size=1, max_size=3)):
        flag, number = rng.random(length + HORIZON) < 0.3, rng.gamma(9, 1, length + HORIZON)
        rate = draw(st.sampled_from([0, 0.3, 50])) * (1 + flag[:length])
        target = rng.poisson(rate) - draw(st.sampled_from([0.0, 0.0, 70.0]))
        target[1:][rng.random(length - 1) < draw(st.sampled_from([0, 0.4]))] = np.nan
        number[rng.random(len(number)) < draw(st.sampled_from([0, 0.2, 1]))] = np.nan
        covariates = {"feat_dynamic_real": np.stack([flag, number])}
        covariates["past_feat_dynamic_real"] = rng.normal(size=(1, length))
        info = {"dated": draw(st.sampled_from([True, True, False]))}
        data.append({"start": start, "target": target, "info": info, **covariates})
    return freq, draw(st.sampled_from([None, "US"])), data


@pytest.fixture(scope="module", autouse=True)
def few_steps():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(member, "_STEPS", 3)
        yield


def trained(freq, country, data):
    return DATSINGEstimator(freq, HORIZON, holidays=country, blend=BLEND).train(data)


@given(tasks())
def test_forecasts_are_in_range_and_need_no_other_series(task):
    predictor, data = trained(*task), task[-1]
    together = forecast(predictor, data)
    assert np.abs(together[:, 1:]).max() < 3_000
    alone = np.concatenate([forecast(predictor, [each]) for each in data])
    assert alone == pytest.approx(together, rel=1e-2, abs=0.05)


@settings(max_examples=10)
@given(tasks())
def test_units_of_the_target_and_the_covariates_do_not_matter(task):
    freq, country, data = task
    scaled = [
        each | {name: 64 * each[name] for name in ("target", "feat_dynamic_real")} for each in data
    ]
    expected = forecast(trained(*task), data)[:, 8]  # the median
    found = forecast(trained(freq, country, scaled), scaled)[:, 8] / 64
    assert found == pytest.approx(expected, rel=0.05, abs=0.6)
