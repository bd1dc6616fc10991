import copy
from contextlib import nullcontext
from functools import cache

import numpy as np
import pandas as pd
import pytest
from gluonts.dataset.common import MetaData, TrainDatasets
from gluonts.dataset.split import split
from gluonts.ev.metrics import MASE, SMAPE, AverageMeanScaledQuantileLoss
from gluonts.model import evaluate_model
from hypothesis import given, settings
from hypothesis import strategies as st

from gluonts_tfc import DATSINGEstimator
from gluonts_tfc.backtest import backtest
from gluonts_tfc.datasets import load_dataset
from tests.predictor.make_saved import SAVED

HORIZON = 4
LEVELS = ["mean", "0.1", "0.5", "0.9"]


def walks(count, length=40, seed=0, start="2010Q1"):
    values = 100 + np.random.default_rng(seed).normal(size=(count, length)).cumsum(1)
    return [
        {"item_id": f"{seed}-{row}", "start": pd.Period(start), "target": target}
        for row, target in enumerate(values)
    ]


def tiny(estimator=DATSINGEstimator, **options):
    defaults = {"source": walks(8, seed=1, start="1990Q1"), "pretrain_steps": 2, "adapt_steps": 2}
    shape = {"pretrained": None, "width": 16, "pool_size": 200}
    return estimator("Q", **{"prediction_length": HORIZON, **defaults, **shape, **options})


class Recorder(DATSINGEstimator):
    """Notes what it is shown, and skips the adaptation."""

    def pretrain(self, exclude=None):
        self.excluded, self.shown, self.starts = lengths(exclude), [], []
        self.zero_shot = super().pretrain(exclude)
        return self.zero_shot

    def with_source(self, source):
        return self

    def train_from(self, predictor, training_data):
        self.shown.append(lengths(training_data))
        self.starts.append(predictor)
        return copy.copy(predictor)


def recorder(**options):
    return tiny(Recorder, pretrain_steps=0, **options)


def lengths(dataset):
    return {entry["item_id"]: len(entry["target"]) for entry in dataset}


def test_scores_agree_with_the_evaluation_of_gluonts():
    data, estimator = walks(5), recorder()
    scores = backtest(estimator, data).scores.loc["zero-shot"]
    test_data = split(data, offset=-HORIZON)[1].generate_instances(HORIZON)
    metrics = [MASE(), SMAPE(), AverageMeanScaledQuantileLoss([n / 10 for n in range(1, 10)])]
    expected = evaluate_model(estimator.zero_shot, test_data=test_data, metrics=metrics)
    np.testing.assert_allclose(scores.iloc[:3], expected.iloc[0] * [1, 100, 1], rtol=1e-6)

    inside = [
        (forecast.quantile(0.1) <= label["target"]) & (label["target"] <= forecast.quantile(0.9))
        for forecast, label in zip(
            estimator.zero_shot.predict(test_data.input), test_data.label, strict=True
        )
    ]
    assert scores["80% coverage"] == pytest.approx(np.mean(inside))


def test_seasonal_naive_has_its_published_score_on_tourism():
    data = load_dataset("competition:tourism_quarterly")
    result = backtest(recorder(prediction_length=8), data)
    assert result.scores.loc["seasonal naive", "MASE"] == pytest.approx(1.699, abs=5e-4)
    assert "1.699" in str(result)


def test_each_cutoff_starts_from_the_pretrained_weights_and_sees_only_its_past():
    data, estimator = walks(1), recorder(lead_time=1)
    result = backtest(estimator, data, cutoffs=3, step=2)
    assert estimator.excluded == {"0-0": 31}
    assert estimator.shown == [{"0-0": 31}, {"0-0": 33}, {"0-0": 35}]
    assert all(start is estimator.zero_shot for start in estimator.starts)

    target = data[0]["target"]
    first = result.forecasts.query("cutoff == 1")
    assert first["actual"].tolist() == target[32:36].tolist()
    assert first["date"].iloc[0] == pd.Timestamp("2018-01-01")
    naive = result.by_series.query("model == 'seasonal naive' and cutoff == 1")["MASE"].item()
    error = np.abs(target[32:36] - target[[28, 29, 30, 27]]).mean()
    assert naive == pytest.approx(error / np.abs(target[4:31] - target[:27]).mean(), rel=1e-4)


def test_series_are_cut_at_one_date_unless_asked_otherwise():
    data = [*walks(1), *walks(1, 38, 2), *walks(1, 20, 3), *walks(1, 3, 4, start="2019Q2")]
    estimator = recorder()
    result = backtest(estimator, data)
    assert estimator.shown == [{"0-0": 36, "2-0": 36, "3-0": 20}]
    assert result.forecasts.groupby("item_id")["actual"].count().to_dict() == {"0-0": 4, "2-0": 2}

    backtest(estimator, data, per_series=True)
    assert estimator.shown == [{"0-0": 36, "2-0": 34, "3-0": 16}]
    with pytest.warns(UserWarning, match="2 of 3 series end before.*--per-series"):
        backtest(estimator, [*walks(1), *walks(2, 20, 3)])


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [0, 2, 1, 3], [3, 1, 2, 0]])
@pytest.mark.parametrize("named", [True, False])
def test_a_rolling_test_set_is_not_trained_on_its_own_answers(order, named):
    whole = [{**entry, "item_id": entry["item_id"] if named else None} for entry in walks(2)]
    test = [{**entry, "target": entry["target"][:end]} for end in (36, 40) for entry in whole]
    estimator = recorder()
    data = TrainDatasets(MetaData(freq="Q"), walks(2, 32), [test[row] for row in order])
    result = backtest(estimator, data)
    assert list(estimator.shown[0].values()) == [36, 36]
    expected = np.concatenate([entry["target"][36:] for entry in whole])
    assert sorted(result.forecasts["actual"]) == sorted(expected)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_gaps_and_constant_or_short_series_leave_the_scores_finite():
    data = [*walks(3), *walks(1, 5, 2, start="2018Q4"), *walks(1, 8, 3, start="2018Q1")]
    data[0]["target"][[5, 35, 38]] = np.nan
    data[1]["target"][:] = 0
    result = backtest(recorder(), data)
    assert np.isfinite(result.scores.loc["zero-shot"]).all()
    unscaled = result.by_series[result.by_series["MASE"].isna()]
    assert set(unscaled["item_id"]) == {"0-1", "2-0"}


@pytest.mark.parametrize("copy_in_source", [None, "longer", "rescaled"])
def test_values_after_the_cutoff_change_no_forecast(copy_in_source):
    def forecasts(changed_from):
        whole = walks(3, length=48)
        for entry in whole:
            entry["target"][changed_from:] *= np.linspace(2, 5, 48 - changed_from)
        data = [{**entry, "target": entry["target"][:40]} for entry in whole]
        copies = {
            None: [],
            "longer": whole,
            "rescaled": [{**entry, "target": 3 * entry["target"] + 7} for entry in whole],
        }
        undated = [{**entry, "info": {"dated": False}} for entry in copies[copy_in_source]]
        estimator = tiny(source=[*walks(8, seed=1), *undated])
        result = backtest(estimator, data, cutoffs=2)
        return [frame[LEVELS].to_numpy() for _, frame in result.forecasts.groupby("cutoff")]

    original, after_first, after_second = forecasts(48), forecasts(32), forecasts(36)
    np.testing.assert_array_equal(after_first[0], original[0])
    np.testing.assert_array_equal(after_second, original)
    assert not np.allclose(after_first[1], original[1])


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([], {}, "no series"),
        (walks(2, 8), {"cutoffs": 2}, "fewer cut-offs"),
        (walks(2), {"step": 0}, "step=0"),
        (walks(2, start="2010-01"), {}, "frequency 'M'"),
    ],
)
def test_impossible_backtests_are_refused(data, options, message):
    with pytest.raises(ValueError, match=message):
        backtest(recorder(), data, **options)


def first_forecasts(target, source):
    result = backtest(tiny(source=source, k=5), target)
    return result.forecasts[LEVELS].to_numpy()


@cache
def untouched():
    return first_forecasts(walks(2), [*walks(3, 48, 1), *walks(2, 140, 2, "2009-01")])


@settings(max_examples=6)
@given(st.integers(0, 2**32 - 1), st.sampled_from([0.0, -5.0, 1e6]))
def test_no_value_after_the_cutoff_in_target_or_source_changes_a_forecast(seed, size):
    rng = np.random.default_rng(seed)
    target, quarters, months = walks(2), walks(3, 48, 1), walks(2, 140, 2, "2009-01")
    for entries, first_hidden in ((target, 36), (quarters, 36), (months, 120)):
        for entry in entries:
            hidden = entry["target"][first_hidden:]
            hidden[:] = np.where(rng.random(len(hidden)) < 0.7, size * rng.random(), hidden)
    np.testing.assert_array_equal(first_forecasts(target, quarters + months), untouched())


def test_the_last_value_before_the_cutoff_in_the_source_does_count():
    months = walks(2, 140, 2, "2009-01")
    months[0]["target"][119] += 30
    assert not np.array_equal(first_forecasts(walks(2), walks(3, 48, 1) + months), untouched())


def test_a_source_that_lies_after_the_cutoff_is_refused():
    with pytest.raises(ValueError, match="no value before the cut-off, 2019-01-01"):
        backtest(tiny(source=walks(3, start="2019Q1", seed=1)), walks(2))


def starting_from(folder):
    return DATSINGEstimator("Q", HORIZON, pretrained=folder, adapt_steps=1, k=0, adversary_weight=0)


def undated(entries):
    return [{**entry, "info": {"dated": False}} for entry in entries]


@pytest.mark.parametrize(
    ("learn", "data", "message"),
    [
        (lambda: tiny(source=walks(4, 37, 1)).pretrain(), walks(2), "up to 2019-04-01"),
        (lambda: tiny().train(walks(2, 40, 5)), walks(2), "up to 2020-01-01"),
        (lambda: tiny(source=undated(walks(2))).pretrain(), undated(walks(2)), "series '0-0'"),
        (lambda: tiny(source=walks(4, 36, 1)).train(walks(1, 36)), walks(1), None),
    ],
)
def test_weights_that_saw_the_hidden_period_are_refused(learn, data, message, tmp_path):
    learn().serialize(tmp_path)
    with pytest.raises(ValueError, match=message) if message else nullcontext():
        assert np.isfinite(backtest(starting_from(tmp_path), data).scores["MASE"]).all()


def test_weights_without_a_record_are_refused_if_adapted_and_doubted_otherwise(tmp_path):
    with pytest.raises(ValueError, match="without a record"):
        backtest(starting_from(SAVED / "format-1" / "DATSINGEstimator"), walks(2))
    tiny().create_predictor(None, tiny().create_lightning_module()).serialize(tmp_path)
    with pytest.warns(UserWarning, match="do not record what they learnt"):
        backtest(starting_from(tmp_path), walks(2))
