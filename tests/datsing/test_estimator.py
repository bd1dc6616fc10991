import numpy as np
import pandas as pd
import pytest
import torch
from gluonts.model import Predictor
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from tslearn.metrics import cdist_soft_dtw_normalized

from gluonts_tfc import DATSINGEstimator
from gluonts_tfc.datasets import load_dataset
from gluonts_tfc.datasets.library import default_library
from gluonts_tfc.datsing.bundled import WEIGHTS
from gluonts_tfc.series import pack

QUICK = {"adapt_steps": 5, "pool_size": 500, "k": 5}


def dataset(rows, freq="Q", prefix="s"):
    start = pd.Period("2000-01-01", freq)
    return [{"item_id": f"{prefix}{i}", "start": start, "target": x} for i, x in enumerate(rows)]


def seasonal(count, length, cycle=4, noise=2.0, seed=0):
    """The noisy series, and the signal under them."""
    rng, time = np.random.default_rng(seed), np.arange(length)
    signal = 100 + 20 * np.sin(2 * np.pi * time / cycle + rng.uniform(0, 6, (count, 1)))
    return signal + noise * rng.normal(size=signal.shape), signal


def levels(predictor, data, level=0.5):
    return np.array([forecast[level] for forecast in predictor.predict(data)])


@pytest.mark.parametrize(
    ("freq", "cycle", "horizon"),
    [("Q", 4, 8), ("M", 12, 30), ("D", 7, 14), ("B", 5, 10), ("h", 24, 72), ("10min", 144, 144)],
)
def test_zero_shot_finds_the_season_and_the_noise(freq, cycle, horizon):
    noisy, signal = seasonal(20, 10 * cycle + horizon, cycle)
    data = dataset(noisy[:, :-horizon], freq)
    predictor = DATSINGEstimator(freq, horizon).pretrain()
    low, median, high = (levels(predictor, data, level) for level in (0.1, 0.5, 0.9))
    future = noisy[:, -horizon:]
    # The seasonal naive forecast is 1.6 from the signal.
    assert np.abs(median - signal[:, -horizon:]).mean() < 1.4
    assert 0.7 < np.mean((low < future) & (future < high)) < 0.96


@pytest.mark.parametrize("days", [26, 28], ids=["saturday", "monday"])
def test_zero_shot_knows_a_weekend_from_a_weekday(days):
    hours = np.arange((days + 1) * 24)
    busy = np.where(hours // 24 % 7 < 5, 100, 30) * np.sin(np.pi * hours / 24) ** 4
    noisy = 20 + busy + np.random.default_rng(0).normal(0, 2, (5, len(hours)))
    median = levels(DATSINGEstimator("h", 24).pretrain(), dataset(noisy[:, :-24], "h"))
    # Repeating the day before is 26 from the signal, and the mean day 7 to 19.
    assert np.abs(median - 20 - busy[-24:]).mean() < 3


def test_mean_of_intermittent_demand_is_its_rate():
    data = dataset(np.random.default_rng(0).poisson(0.3, (40, 200)), "D")
    predictor = DATSINGEstimator("D", 14).pretrain()
    assert levels(predictor, data, "mean").mean() == pytest.approx(0.3, abs=0.06)
    assert levels(predictor, data).mean() < 0.06 and levels(predictor, data, 0.01).min() >= 0


def test_six_positive_months_are_no_floor():
    data = dataset([np.array([9.0, 2, 7, 1, 3, 0.5])], "M")
    free, floored = (DATSINGEstimator("M", 6, nonnegative=n, **QUICK) for n in ("auto", True))
    assert levels(free.train(data), data, 0.01).min() < 0
    assert levels(floored.train(data), data, 0.01).min() == 0


def test_adaptation_learns_what_no_source_knows():
    noisy, signal = seasonal(400, 21, cycle=3)  # too short for one series to show its cycle
    data, estimator = dataset(noisy[:, :-6], "Y"), DATSINGEstimator("Y", 6, adapt_steps=60)
    zero_shot, adapted = estimator.pretrain(), estimator.train(data)
    before, after = (np.abs(levels(p, data) - signal[:, -6:]).mean() for p in (zero_shot, adapted))
    assert after < 0.5 * before and adapted.report.blend["zero_shot"] < 0.2


def test_a_useless_source_does_no_harm():
    noisy, signal = seasonal(5, 48)
    junk = dataset(np.exp(0.3 * np.random.default_rng(1).normal(1, 1, (50, 40)).cumsum(1)))
    data = dataset(noisy[:, :-8])
    estimator = DATSINGEstimator("Q", 8, source=junk, pretrain_steps=30, pretrain_lr=0.06)
    predictors = DATSINGEstimator("Q", 8).pretrain(), estimator.pretrain(), estimator.train(data)
    clean, spoilt, kept = (np.abs(levels(p, data) - signal[:, -8:]).mean() for p in predictors)
    assert spoilt > 1.5 * clean and kept < 1.25 * clean


def test_the_adversary_hides_the_domain():
    source = dataset(seasonal(300, 40, noise=12, seed=1)[0])
    target = dataset(seasonal(300, 40, noise=7)[0])

    def auc(weight):
        options = {"blend": {"adapted": 1}, "calibrate": False, "adapt_steps": 150, "k": 0}
        options |= {"lr": 5e-4, "batch_size": 96}  # by default the weights move too little to hide
        estimator = DATSINGEstimator(
            "Q", 4, source=source, pretrain_steps=0, adversary_weight=weight, **options
        )
        features = estimator.train(target).features(target + source)
        features = (features - features.mean(0)) / features.std(0)
        classifier = LogisticRegression(max_iter=1_000)
        return cross_val_score(classifier, features, np.arange(600) < 300, scoring="roc_auc").mean()

    assert auc(0.3) - 0.5 < 0.7 * (auc(0.0) - 0.5)


def test_report_names_the_neighbours_and_survives_saving(tmp_path):
    waves, lines = seasonal(20, 40, seed=1)[0], np.random.default_rng(0).random((20, 40)).cumsum(1)
    source = dataset(waves, prefix="wave") + dataset(lines, prefix="line")
    data = dataset([seasonal(1, 40)[0][0], np.arange(40.0) ** 1.1])
    DATSINGEstimator("Q", 4, source=source, pretrain_steps=0, **QUICK).train(data).serialize(
        tmp_path
    )
    report = Predictor.deserialize(tmp_path).report

    assert all(each.source_id.startswith("line") for each in report.neighbours("s1"))
    by_id = {entry["item_id"]: entry["target"] for entry in source}
    for neighbour in report.neighbours("s0"):
        pair = data[0]["target"][-12:], by_id[neighbour.source_id][: neighbour.end][-12:]
        ours, theirs = (((each - each.mean()) / each.std())[None] for each in pair)
        expected = cdist_soft_dtw_normalized(ours, theirs, gamma=1.0).item()
        assert neighbour.distance == pytest.approx(expected, abs=2e-3)
    assert set(report.validation_loss) == {"zero_shot", "adapted", "blend"}


def test_a_collection_leaves_the_library_with_its_series():
    target = pack(list(load_dataset("competition:m3_monthly").train)[:1])
    collections = {name.split("/")[0] for name in default_library("M", (12, 1), target).ids}
    assert collections == {"M1", "synthetic"}


def test_series_scope_serves_only_the_histories_that_it_trained_on():
    data = dataset(seasonal(3, 40)[0])
    own, shared = (
        DATSINGEstimator("Q", 4, scope=s, blend={"adapted": 1}, **QUICK).train(data)
        for s in ("series", "dataset")
    )
    first = data[0]
    longer = {**first, "target": np.append(first["target"], 100.0)}
    others = [{**first, "item_id": "new"}, {**first, "target": data[1]["target"]}]
    scopes = [forecast.info["scope"] for forecast in own.predict([first, longer, *others])]
    assert scopes == ["series", "series", "dataset", "dataset"]
    np.testing.assert_allclose(levels(own, others), levels(shared, others), rtol=1e-6)
    assert np.abs(levels(own, data) - levels(shared, data)).max() > 1e-3


def test_mape_point_stands_at_the_median_level_among_ordered_levels():
    data = dataset(np.random.default_rng(0).lognormal(0, 0.5, (4, 40)))
    quantiles = [0.001, 0.45, 0.55]
    plain, lowered = (
        DATSINGEstimator("Q", 4, loss=loss, quantiles=quantiles).pretrain()
        for loss in ("quantile", "mape")
    )
    assert (levels(lowered, data) < 0.9 * levels(plain, data)).all()
    for forecast in lowered.predict(data):
        assert forecast.forecast_keys == ["mean", "0.001", "0.45", "0.5", "0.55"]
        assert (np.diff(forecast.forecast_array[1:], axis=0) >= 0).all()


def test_parts_add_up_to_the_forecast_and_the_season_carries_the_wave():
    noisy, signal = seasonal(1, 48)
    data, predictor = dataset(noisy[:, :-8]), DATSINGEstimator("Q", 8).pretrain()
    parts = next(predictor.decompose(data))
    np.testing.assert_allclose(sum(parts.values()), levels(predictor, data)[0], rtol=1e-5)
    np.testing.assert_allclose(parts["season"], signal[0, -8:] - 100, atol=5)


def test_tfc_similarity_finds_like_shapes():
    waves, lines = seasonal(20, 40, seed=1)[0], np.random.default_rng(0).random((20, 40)).cumsum(1)
    source = dataset(waves, prefix="wave") + dataset(lines, prefix="line")
    estimator = DATSINGEstimator("Q", 4, source=source, pretrain_steps=0, similarity="tfc", **QUICK)
    report = estimator.train(dataset(seasonal(1, 40)[0])).report
    assert all(each.source_id.startswith("wave") for each in report.neighbours("s0"))


def test_bundled_weights_fit_their_budget():
    assert 1e6 < sum(path.stat().st_size for path in WEIGHTS.rglob("*.safetensors")) < 25e6


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_forecast_equals_the_cpus():
    data = dataset(seasonal(5, 40)[0])
    predictor = DATSINGEstimator("Q", 4, scope="series", **QUICK).train(data)
    assert predictor.device.type == "cuda"
    np.testing.assert_allclose(
        levels(predictor, data), levels(predictor.to("cpu"), data), rtol=1e-3
    )
