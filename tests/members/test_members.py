import numpy as np
import pandas as pd
import pytest
import torch

from gluonts_tfc import DATSINGEstimator
from gluonts_tfc.members import LEVELS, Member
from gluonts_tfc.members.evidence import forecast_with_each
from gluonts_tfc.members.network import NetworkMember
from gluonts_tfc.predictor import TransferPredictor
from gluonts_tfc.series import pack
from tests.tiny import dataset, forecast, tiny


class Oracle(Member):
    """Knows that each value follows from the plan 12 steps on, by a ratio that it has to learn."""

    kind = "oracle"

    def fit(self, target, stage):
        plans = [
            each.known["plan"][12:][:length]
            for each, length in zip(target.details, target.lengths, strict=True)
        ]
        ratios = [target[row] * target.units[row] / plan for row, plan in enumerate(plans)]
        self.ratio = np.array(np.nanmedian(np.concatenate(ratios)))
        self.starts = sorted({str(each.start) for each in target.details if each.dated})
        return self

    def predict(self, series, horizon):
        ends = series.skipped + series.lengths
        plans = [
            each.known["plan"][end + 12 :][:horizon]
            for each, end in zip(series.details, ends, strict=True)
        ]
        scaled = self.ratio * np.array(plans) / series.units[:, None]
        return scaled[..., None].repeat(len(LEVELS), -1)


def test_a_member_of_ones_own_gets_dates_and_covariates_and_is_weighed_and_saved(method, tmp_path):
    plans = np.random.default_rng(0).uniform(1, 9, (40, 76))
    info = {"covariates": {"known": ["plan"]}}
    data = [
        {**entry, "feat_dynamic_real": plan[None], "info": info}
        for entry, plan in zip(dataset(*(3 * plans[:, 12:72])), plans, strict=True)
    ]
    predictor = tiny(method, extra_members=["oracle"], context_length=20).train(data)
    assert predictor.report.blend["oracle"] > 0.8
    assert predictor.members["oracle"].starts == ["2000Q1"]
    medians = np.array([each.median for each in predictor.predict(data)])
    assert np.abs(medians - 3 * plans[:, 72:]).mean() < 1.2
    predictor.serialize(tmp_path)
    loaded = TransferPredictor.load(tmp_path)
    np.testing.assert_array_equal(forecast(loaded, data), forecast(predictor, data))


def test_an_unknown_kind_is_refused():
    with pytest.raises(ValueError, match="extra_members: no Member has the kind 'nbeats'"):
        tiny(extra_members=["nbeats"])


def test_stand_in_dates_are_marked():
    entry = {"start": pd.Period("2000", "Y"), "target": [1.0]}
    series = pack([entry, {**entry, "info": {"dated": False}}, {"target": [1.0]}])
    assert [each.dated for each in series.details] == [True, False, False]


def test_networks_that_share_a_window_forecast_as_they_do_alone():
    stacks = {"a": ["generic"], "b": ["history"], "with echoes": ["stepwise", "history"]}
    estimator = DATSINGEstimator("Q", 8)
    networks = {name: estimator.create_network(stacks=each) for name, each in stacks.items()}
    task = estimator.settings(networks["a"]).task
    members = {name: NetworkMember(task, network) for name, network in networks.items()}
    for name, together in forecast_with_each(members, pack(dataset()), 20).items():
        torch.testing.assert_close(together, members[name].predict(pack(dataset()), 20))
