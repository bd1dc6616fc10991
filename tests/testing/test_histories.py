"""The bundled model gets each family of histories right, and each check can fail."""

from functools import cache, cached_property

import numpy as np
import pytest
from gluonts.model import QuantileForecast

from gluonts_tfc import DATSINGEstimator
from gluonts_tfc.testing import HISTORY_CHECKS, parametrize_with_checks
from gluonts_tfc.testing.trial import Trial


class ZeroShotTrial(Trial):
    def train(self, data=None, **changes):
        return self.clone(**changes).pretrain() if changes else self.zero_shot

    @cached_property
    def zero_shot(self):
        return self.estimator.pretrain()


@cache
def zero_shot_trial(freq, horizon, seed):
    return ZeroShotTrial(DATSINGEstimator(freq, horizon), seed)


@parametrize_with_checks(
    DATSINGEstimator("M", 12, adapt_steps=2, k=0, adversary_weight=0), checks=HISTORY_CHECKS
)
def test_trained(check):
    check()


@pytest.mark.parametrize("name", HISTORY_CHECKS)
@pytest.mark.parametrize(("freq", "horizon", "seed"), [("Q", 8, 1), ("M", 6, 2), ("D", 28, 3)])
def test_zero_shot(name, freq, horizon, seed):
    HISTORY_CHECKS[name](zero_shot_trial(freq, horizon, seed))


class Careless(Trial):
    """Heeds no argument, and forecasts a narrow band well above the series' mean."""

    def train(self, data=None, **changes):
        return self

    def predict(self, data):
        for entry in data:
            values = np.outer([1.49, 1.5, 1.51], np.full(self.horizon, np.nanmean(entry["target"])))
            yield QuantileForecast(
                values[[0, 1, 2, 1]], entry["start"], ["0.1", "0.5", "0.9", "mean"]
            )


@pytest.mark.parametrize("name", HISTORY_CHECKS)
def test_check_fails_a_poor_forecaster(name):
    bare = ZeroShotTrial(DATSINGEstimator("M", 12))
    bare.zero_shot.adjustments = {}
    # A gap is no help to a careless forecaster, so the checks that compare with one take the other.
    compares = name in ("check_past_slump", "check_stock_out", "check_zeros_before_launch")
    with pytest.raises(AssertionError):
        HISTORY_CHECKS[name](bare if compares else Careless(bare.estimator))
