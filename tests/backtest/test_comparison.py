"""Several models in one backtest: any of GluonTS's, and other packages' by name."""

import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from gluonts.dataset.common import ListDataset
from gluonts.model import Estimator
from gluonts.model.trivial.constant import ConstantValuePredictor
from gluonts.model.trivial.mean import MovingAveragePredictor
from gluonts.torch import SimpleFeedForwardEstimator
from scipy.stats import norm

from gluonts_tfc import DATSINGEstimator
from gluonts_tfc.backtest import backtest
from gluonts_tfc.backtest.differences import relative_change


def walks(count=3):
    values = 100 + np.random.default_rng(0).normal(size=(count, 40)).cumsum(1)
    timed = {"feat_dynamic_real": [np.arange(44.0)], "past_feat_dynamic_real": [np.arange(40.0)]}
    start = pd.Period("2010Q1")
    return [{"item_id": row, "start": start, "target": a, **timed} for row, a in enumerate(values)]


class Vandal(Estimator):
    """Notes the lengths of what it is shown, and then overwrites it."""

    prediction_length = 4

    def __init__(self):
        super().__init__()
        self.shown = []

    def look(self, dataset):
        keys = ["target", "feat_dynamic_real", "past_feat_dynamic_real"]
        self.shown.append([dataset[0][key].shape[-1] for key in keys])
        dataset[0]["target"][:] = 0

    def train(self, training_data):
        self.look(training_data)
        return self

    def predict(self, dataset):
        self.look(dataset)
        return ConstantValuePredictor(4, 100.0).predict(dataset)


def test_any_estimator_sees_only_the_past_and_cannot_harm_the_others():
    vandal, average = Vandal(), MovingAveragePredictor(6, 2)
    result = backtest([vandal, average], walks(), cutoffs=2)
    assert vandal.shown == [[32, 32, 32], [32, 36, 32], [36, 36, 36], [36, 40, 36]]
    alone = backtest({"MovingAverage": average}, walks(), cutoffs=2, prediction_length=4)
    pd.testing.assert_frame_equal(result.scores[1:], alone.scores)
    assert list(result.scores.index) == ["Vandal", "MovingAverage", "seasonal naive"]
    assert result.reports == [] and "Vandal against the others" in str(result)


def test_wape_bias_and_steps_are_those_worked_out_by_hand():
    data = walks()
    data[1]["target"][-1] = np.nan
    result = backtest({"flat": ConstantValuePredictor(4, 100.0)}, data)
    actuals = np.array([each["target"][-4:] for each in data])
    scores, by_step = result.scores.loc["flat"], result.by_step.loc["flat"]
    assert scores["bias"] == pytest.approx(np.nansum(100 - actuals) / np.nansum(actuals))
    assert scores["WAPE"] == pytest.approx(np.nansum(abs(100 - actuals)) / np.nansum(actuals))
    expected = np.nansum(abs(100 - actuals), 0) / np.nansum(actuals, 0)
    assert by_step["WAPE"].to_dict() == pytest.approx(dict(enumerate(expected, 1)))
    assert scores[["SQL", "80% coverage"]].isna().all()
    change = result.differences.loc[("seasonal naive", "MASE"), "change"]
    assert change == pytest.approx(scores["MASE"] / result.scores["MASE"].iloc[1] - 1)


def test_a_planned_series_does_not_move_the_cutoff():
    planned = {"item_id": "new", "start": pd.Period("2022Q1"), "target": [], "feat_static_cat": [0]}
    frame = backtest(ConstantValuePredictor(4, 1.0), [*walks(1), planned]).forecasts
    np.testing.assert_array_equal(frame["actual"], walks(1)[0]["target"][-4:])


def test_a_network_of_gluonts_is_trained_and_a_trained_one_is_doubted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = [{"start": each["start"], "target": each["target"]} for each in walks()]
    options = {"num_batches_per_epoch": 2, "trainer_kwargs": {"max_epochs": 1}}
    theirs, ours = SimpleFeedForwardEstimator(4, **options), DATSINGEstimator("Q", 4).pretrain()
    result = backtest([ours, theirs], data)
    assert np.isfinite(result.scores.loc["SimpleFeedForward"]).all()
    assert result.differences.loc[("SimpleFeedForward", "WAPE"), "change"] < 0
    with pytest.warns(UserWarning, match="already trained"):
        backtest(theirs.train(ListDataset(data, "Q")), data)


def test_a_predictor_of_ours_that_saw_the_hidden_period_is_refused():
    trained = DATSINGEstimator("Q", 4, blend={"zero_shot": 1}).train(walks())
    with pytest.raises(ValueError, match="would flatter"):
        backtest([ConstantValuePredictor(4, 1.0), trained], walks())


@pytest.mark.parametrize(
    ("series", "cut_offs", "shared"), [(30, 1, 0), (1, 8, 0.2), (30, 4, 0.2), (200, 3, 0.1)]
)
def test_intervals_hold_the_true_change_19_times_in_20(series, cut_offs, shared):
    rng, held = np.random.default_rng(0), []
    groups = np.indices((series, cut_offs)).reshape(2, -1)
    for _ in range(400):
        luck = 0.2 * rng.normal(size=(series, 1)) * (series > 1) + shared * rng.normal(
            size=cut_offs
        )
        theirs = rng.gamma(4, size=luck.shape)
        ours = 0.9 * theirs * (1 + luck + 0.2 * rng.normal(size=luck.shape))
        _, low, high = relative_change(ours.ravel(), theirs.ravel(), *groups)
        held.append(low <= -0.1 <= high)
    assert 0.9 <= np.mean(held) <= 0.995


class LastValue:
    """Answers as a model of statsforecast does."""

    shortest = 0

    def __init__(self, season_length=None):
        pass

    def forecast(self, values, steps, level):
        if len(values) < self.shortest:
            raise NotImplementedError("tiny datasets")
        middle = np.full(steps, values[-1] + self.shortest)
        ends = {f"hi-{band}": norm.ppf(0.5 + band / 200) for band in level}
        ends |= {name.replace("hi", "lo"): -each for name, each in ends.items()}
        return {name: middle + each for name, each in (ends | {"mean": 0}).items()}


def test_a_statistical_model_comes_by_name_and_falls_back_on_short_series(monkeypatch):
    fussy = type("AutoETS", (LastValue,), {"shortest": 7})
    models = SimpleNamespace(AutoETS=fussy, Naive=LastValue)
    monkeypatch.setitem(sys.modules, "statsforecast.models", models)
    data = walks(2)
    data[1] |= {"start": pd.Period("2018Q1"), "target": np.array([1, 2, 3, np.nan, 5, 6, 7, 8])}
    with pytest.warns(UserWarning, match="AutoETS could not fit 1 series"):
        frame = backtest("autoets", data, prediction_length=4).forecasts
    np.testing.assert_allclose(frame["0.5"][::4], [data[0]["target"][35] + 7, 3], rtol=1e-6)
    np.testing.assert_allclose(frame["0.9"] - frame["0.1"], 2 * norm.ppf(0.9), rtol=1e-5)


def test_chronos_is_given_the_future_of_known_covariates_only(monkeypatch):
    def predict_quantiles(inputs, steps, levels, batch_size):
        (future,) = inputs[0]["future_covariates"].values()
        assert [len(each) for each in inputs[0]["past_covariates"].values()] == [36, 36]
        return [future[None, :, None] + levels for _ in inputs], None

    pipeline = SimpleNamespace(predict_quantiles=predict_quantiles)
    library = SimpleNamespace(Chronos2Pipeline=SimpleNamespace(from_pretrained=lambda _: pipeline))
    monkeypatch.setitem(sys.modules, "chronos", library)
    frame = backtest("Chronos-2", walks(1), prediction_length=4).forecasts
    np.testing.assert_allclose(frame["0.9"], np.arange(36, 40) + 0.9)


@pytest.mark.parametrize(
    ("models", "message"),
    [
        ([], "no model"),
        ("AutoETS", "prediction_length=12"),
        ([Vandal(), "Prophet"], "one of AutoETS, AutoTheta, Chronos-2"),
        ([Vandal(), "AutoTheta"], "pip install statsforecast"),
        ([Vandal(), np.mean], "cannot be backtested"),
        ([Vandal(), ConstantValuePredictor(3, 1.0)], "steps 1 to 3, but 1 to 4"),
        (ConstantValuePredictor(3, np.nan), "no finite forecast of series 0"),
    ],
)
def test_impossible_comparisons_are_refused(models, message, monkeypatch):
    monkeypatch.setitem(sys.modules, "statsforecast.models", None)
    with pytest.raises(ValueError, match=message):
        backtest(models, walks())
