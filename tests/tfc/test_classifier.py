import numpy as np
import pytest
import torch
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_validate

from gluonts_tfc.tfc import TFCClassifier, TFCEncoder
from gluonts_tfc.tfc import probe as probing
from gluonts_tfc.tfc.encoder import WEIGHTS


def test_learns_string_labels_from_two_a_class_at_another_shape(encoder, waves):
    classifier = TFCClassifier(encoder).fit(*waves(4, 100, 3, seed=1))
    X, y = waves(40, 100, 3, seed=2)
    assert classifier.classes_.tolist() == ["fast", "slow"]
    assert classifier.predict(X).tolist() == y.tolist()
    assert (classifier.predict_proba(X)[y == "fast", 0] > 0.5).all()


@pytest.mark.parametrize("cue", ["amplitude", "offset", "position", "phase between channels"])
def test_no_kind_of_evidence_is_normalised_away(encoder, cue):
    rng = np.random.default_rng(0)
    y, time = np.arange(60)[:, None, None] % 2, np.arange(64)
    phases = rng.uniform(0, 7, y.shape) + y * [[0], [np.pi]]
    X = rng.normal(size=(60, 2, 64))
    X = {
        "amplitude": X * (1 + y),
        "offset": X + 3 * y,
        "position": X + 5 * (np.abs(time - 16 - 32 * y) < 4),
        "phase between channels": X + 3 * np.sin(0.4 * time + phases),
    }[cue]
    y = y.ravel()
    assert TFCClassifier(encoder).fit(X[:20], y[:20]).score(X[20:], y[20:]) >= 0.95


def test_without_an_encoder_it_reads_through_the_bundled_one(waves):
    X, y = waves(8)
    expected = TFCEncoder.load(WEIGHTS).network_.state_dict()
    torch.testing.assert_close(TFCClassifier().fit(X, y).encoder_.network_.state_dict(), expected)


def test_cross_validation_keeps_the_pretraining(encoder, waves):
    X, y = waves(12, seed=1)
    result = cross_validate(TFCClassifier(encoder), X, y, cv=2, return_estimator=True)
    for fitted in result["estimator"]:
        assert np.array_equal(fitted.encoder_.transform(X), encoder.transform(X))


def test_fine_tuning_fits_better_and_leaves_the_given_encoder_untouched(encoder, waves):
    X, y = waves(12, seed=1)
    ragged = [series[:, : 64 - 9 * (index % 3)] for index, series in enumerate(X)]
    before = encoder.transform(X)
    probe = TFCClassifier(encoder).fit(ragged, y)
    tuned = TFCClassifier(encoder, fine_tune=True, fine_tune_steps=8).fit(ragged, y)
    assert log_loss(y, tuned.predict_proba(ragged)) < 0.7 * log_loss(y, probe.predict_proba(ragged))
    assert not np.allclose(tuned.encoder_.transform(X), before, atol=1e-3)
    assert np.array_equal(encoder.transform(X), before)


@pytest.mark.parametrize("labels", [["b", "a"], [7, -1], [True, False]])
def test_save_and_load_keep_labels_and_probabilities(encoder, waves, tmp_path, labels):
    X = waves(6)[0]
    classifier = TFCClassifier(encoder).fit(X, labels * 3)
    classifier.save(tmp_path)
    loaded = TFCClassifier.load(tmp_path)
    assert loaded.predict(X).tolist() == labels * 3
    assert np.array_equal(loaded.predict_proba(X), classifier.predict_proba(X))
    with pytest.raises(ValueError, match="holds a saved TFCClassifier"):
        TFCEncoder.load(tmp_path)


def test_mismatches_are_refused_with_their_cause(encoder, waves):
    X, y = waves(6)
    classifier = TFCClassifier(encoder).fit(X, y)
    assert classifier.predict(list(X[..., :50])).tolist() == y.tolist()
    for call, message in [
        (lambda: classifier.predict(X[..., :50]), r"list\(X\)"),
        (lambda: classifier.predict(X.swapaxes(1, 2)), "swapped"),
        (lambda: classifier.fit(X, y[:5]), "6 series, but y has 5"),
        (lambda: classifier.fit(X, ["a"] * 6), "one class"),
        (lambda: TFCClassifier("folder").fit(X, y), "TFCEncoder.load"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize("rows_at_once", [20, 3_000])
def test_the_probe_finds_one_telling_part_among_noise_and_knows_when_there_is_none(
    rows_at_once, monkeypatch
):
    monkeypatch.setattr(probing, "_ROWS_AT_ONCE", rows_at_once)
    rng = np.random.default_rng(0)
    labels = np.arange(340) % 2
    noise = list(rng.normal(size=(8, 340, 1, 100)))
    telling = labels[:, None, None] + rng.normal(0, 0.4, (340, 1, 3))

    def probabilities(parts):
        parts = [torch.from_numpy(part).float() for part in parts]
        probe = probing.fit_probe(lambda rows: [part[rows] for part in parts], labels[:40])
        return probe([part[40:] for part in parts]).softmax(1)[:, 1].detach().numpy()

    assert log_loss(labels[40:], probabilities([*noise, telling])) < 0.15
    assert np.abs(probabilities(noise) - 0.5).mean() < 0.1
