"""The classifier is never confidently wrong, and says why it decided."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.signal import resample
from sklearn.metrics import recall_score, roc_auc_score
from sklearn.metrics.pairwise import nan_euclidean_distances

from gluonts_tfc import plots
from gluonts_tfc.datasets.recordings import Recordings
from gluonts_tfc.tfc import TFCClassifier, TFCDetector
from gluonts_tfc.tfc.reference import Reference
from gluonts_tfc.tfc.validation import held_out_predictions


@pytest.fixture(scope="module")
def classifier(waves):
    return TFCClassifier().fit(*waves(12, channels=3), sampling_rate=50)


@pytest.fixture(scope="module")
def new(waves):
    return waves(20, channels=3, seed=1)


def test_recordings_like_the_labelled_ones_get_confidence_and_no_flag(classifier, new):
    table = classifier.predict_frame(new[0])
    assert table["label"].tolist() == new[1].tolist() and table["confidence"].min() > 0.9
    assert not table["unusual"].any() and not table["left_out"].any()


@pytest.mark.parametrize(("value", "first"), [(np.nan, 0), (0, 0), (1e4, 0), (3, 20)])
def test_a_dead_or_stuck_channel_is_left_out(classifier, new, value, first):
    X = new[0].copy()
    X[:, 1, first:] = value
    table = classifier.predict_frame(X)
    assert table["label"].tolist() == new[1].tolist() and set(table["left_out"]) == {"1"}
    assert table["confidence"].min() > 0.7 and not table["unusual"].any()


def test_a_channel_that_is_constant_in_one_class_is_evidence(waves):
    X = waves(40, channels=2)[0][::2]
    X[::2, 1] = 0
    y = np.arange(20) % 2
    table = TFCClassifier().fit(X[:8], y[:8]).predict_frame(X[8:])
    assert table["label"].tolist() == y[8:].tolist() and not table["left_out"].any()


def test_a_channel_that_is_missing_in_training_rows_does_no_harm(waves, new):
    X, y = waves(12, channels=3)
    X[:3, 0] = X[:, 2] = np.nan
    assert TFCClassifier().fit(X, y).score(*new) == 1


def test_padding_is_no_signal(classifier, new):
    padded = np.pad(new[0], [(0, 0), (0, 0), (5, 40)], constant_values=np.nan)
    assert np.array_equal(classifier.predict_proba(padded), classifier.predict_proba(new[0]))


@pytest.mark.parametrize(
    "change",
    [
        lambda X: 9.81 * X,
        lambda X: X / 1e3,
        lambda X: resample(X, 256, axis=2)[..., :64],
        np.zeros_like,
    ],
    ids=["larger units", "smaller units", "four times the rate", "all dead"],
)
def test_strange_recordings_get_a_flag_and_little_confidence(classifier, new, change):
    table = classifier.predict_frame(change(new[0]))
    assert table["unusual"].all() and table["confidence"].max() < 0.7


def test_a_stated_rate_is_resampled_and_a_longer_recording_needs_none(classifier, new, waves):
    table = classifier.predict_frame(resample(new[0], 256, axis=2), sampling_rate=200)
    assert table["label"].tolist() == new[1].tolist() and not table["unusual"].any()
    X, y = waves(10, 160, channels=3, seed=2)
    assert classifier.predict(list(X)).tolist() == y.tolist()


def test_a_long_recording_is_labelled_over_time(classifier, new):
    table = classifier.predict_frame(Recordings([np.hstack(new[0][:5])], ids=["night"]))
    assert table["label"].tolist() == new[1][:5].tolist() and set(table["item_id"]) == {"night"}
    assert table["start"].tolist() == pytest.approx(np.arange(5) * 64 / 50)


@pytest.mark.parametrize("labels_a_class", [1, 2, 6])
def test_over_easy_and_hard_tasks_confidence_is_near_accuracy(labels_a_class):
    rng, y, gaps = np.random.default_rng(0), np.arange(70) % 5, []
    for overlap in (0.25, 0.5, 1):
        rates = 0.3 * 1.35 ** (y + rng.normal(0, overlap, 70))[:, None]
        X = np.sin(rates * np.arange(32) + rng.uniform(0, 7, (70, 1))) + rng.normal(
            0, 0.3, (70, 32)
        )
        count = 5 * labels_a_class
        table = TFCClassifier().fit(X[:count], y[:count]).predict_frame(X[30:])
        gaps.append(np.mean(table["confidence"] - (table["label"] == y[30:])))
    assert abs(np.mean(gaps)) < 0.12


def test_class_weights_multiply_the_odds_and_find_the_rare_class():
    rng = np.random.default_rng(0)
    y = np.r_[np.arange(60) % 10 == 0, np.arange(80) % 2 == 0]
    X = rng.normal(size=(140, 24)) + 0.8 * y[:, None] * np.sin(np.arange(24))
    plain, balanced = (
        TFCClassifier(class_weight=weight).fit(X[:60], y[:60]) for weight in (None, "balanced")
    )
    recalls = [recall_score(y[60:], each.predict(X[60:])) for each in (plain, balanced)]
    assert recalls[1] > recalls[0] + 0.1
    odds = [np.divide(*each.predict_proba(X[60:]).T[::-1]) for each in (plain, balanced)]
    most_usual = plain.predict_frame(X[60:])["anomaly_score"].argmin()  # the others are evened out
    assert (odds[1] / odds[0])[most_usual] == pytest.approx(54 / 6, rel=0.05)
    with pytest.raises(ValueError, match="positive"):
        TFCClassifier(class_weight={True: -1}).fit(X[:20], y[:20])


@pytest.mark.parametrize("blank", [None, np.nan, " ", pd.NA])
def test_unlabelled_rows_join_the_pool_and_are_no_class(classifier, waves, blank):
    X, y = waves(8, 32, channels=1)
    fitted = TFCClassifier(trainer_kwargs={"max_steps": 1}).fit(X, [*y[:4], *[blank] * 4])
    assert fitted.classes_.tolist() == ["fast", "slow"] and len(fitted.labelled_) == 4
    bundled, own = (next(each.encoder_.network_.parameters()) for each in (classifier, fitted))
    assert 0 < (own - bundled).abs().max() < 0.01


def test_the_nearest_recording_is_the_one_that_was_copied(waves, tmp_path):
    X, y = waves(10)
    TFCClassifier().fit(Recordings(list(X), ids=list("abcdefghij")), y).save(tmp_path)
    copies = X[[7, 2]] + np.random.default_rng(0).normal(0, 0.03, (2, 2, 64))
    table = TFCClassifier.load(tmp_path).nearest(copies, 2)
    assert table["neighbour"][::2].tolist() == ["h", "c"]
    assert table["label"].tolist() == ["fast", "fast", "slow", "slow"]
    assert (table["distance"].diff()[1::2] > 0).all()


def test_distances_pass_over_missing_features_as_scikit_learns_do():
    rng = np.random.default_rng(0)
    new, known = np.where(rng.random((2, 30, 1, 8)) < 0.5, np.nan, rng.normal(size=(2, 30, 1, 8)))
    reference = Reference(torch.zeros(8), torch.ones(8), torch.tensor(known[:, 0]))
    expected = nan_euclidean_distances(new[:, 0], known[:, 0])
    assert np.isnan(expected).any()
    found = reference.distances(*torch.tensor(new).split([3, 5], -1))
    np.testing.assert_allclose(found, np.nan_to_num(expected, nan=1e6), rtol=1e-5)


def test_the_explanation_points_at_the_burst_that_makes_the_class():
    rng = np.random.default_rng(0)
    y, time = np.arange(13) % 2 == 0, np.arange(240) / 100
    X = rng.normal(0, 0.3, (13, 240)) + np.sin(6 * time + rng.uniform(0, 7, (13, 1)))
    X += y[:, None] * (np.abs(time - 1.7) < 0.1) * 1.5 * np.sin(2 * np.pi * 18 * time)
    explanation = TFCClassifier().fit(X[1:], y[1:], sampling_rate=100).explain(X[0])
    band, stretch = np.unravel_index(explanation.effects.argmax(), explanation.effects.shape)
    assert explanation.label and explanation.times[stretch] < 1.7 < explanation.times[stretch + 1]
    assert explanation.frequencies[band] < 18 < explanation.frequencies[band + 1]
    mesh = plots.plot_explanation(explanation).axes[1].collections[0]
    assert np.array_equal(mesh.get_array(), explanation.effects)


def test_the_detector_finds_broken_recordings(waves):
    normal, new = waves(40, seed=3)[0], waves(20, seed=4)[0]
    new[:2, :, 20:40], new[2, 0], new[3, 1, 30] = 0, 0, 8
    detector = TFCDetector().fit(normal)
    assert roc_auc_score(np.r_[:20] >= 4, detector.score_samples(new)) == 1
    assert (detector.predict(new)[4:] == 1).all() and detector.predict(new)[2] == -1
    assert TFCDetector().fit([*normal[:20], new[3]]).anomaly_score().argmax() == 20


def test_one_stray_among_the_normal_recordings_does_not_hide_its_kind(waves):
    X = waves(60, channels=1, seed=5)[0]
    slow, fast = X[::2], X[1::2]
    detector = TFCDetector().fit([*slow[:20], fast[0]])
    assert detector.anomaly_score(fast[:10]).min() > detector.anomaly_score(slow[20:]).max()
    twins = TFCDetector().fit([*slow[:20], fast[0], fast[0]]).anomaly_score()
    assert twins[20:].min() > twins[:20].max()


def test_cross_validation_cannot_profit_from_knowing_the_subject():
    rng = np.random.default_rng(0)
    subjects = np.arange(24) // 4  # each has its own pace, and neighbours have opposite labels
    X = np.sin(0.3 * 1.3 ** subjects[:, None] * np.arange(32)) + rng.normal(0, 0.05, (24, 32))

    def accuracy(**known):
        table = held_out_predictions(TFCClassifier(), Recordings(list(X), subjects % 2, **known))
        return np.mean(table["label"] == table["true_label"])

    assert accuracy() == 1 and accuracy(subjects=subjects) < 0.5


def test_a_float64_default_changes_no_score_and_no_reason(waves, tmp_path):
    X, y = waves(8, 32)
    X[7, 0] = np.nan

    def results():
        TFCClassifier().fit(X[:6], y[:6]).save(tmp_path)
        opened, detector = TFCClassifier.load(tmp_path), TFCDetector().fit(X[:6])
        return (
            opened.predict_frame(X[6:])[["confidence", "anomaly_score"]].to_numpy(),
            opened.nearest(X[6:])["distance"].to_numpy(),
            opened.explain(X[6]).effects,
            opened.encoder_.transform(X[6:]),
            detector.anomaly_score(X[6:]),
            detector.anomaly_score(),
        )

    expected = results()
    torch.set_default_dtype(torch.float64)
    try:
        np.testing.assert_equal(results(), expected)
    finally:
        torch.set_default_dtype(torch.float32)
