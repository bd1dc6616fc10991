import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from gluonts.dataset.common import ListDataset
from lightning.pytorch import Callback
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gluonts_tfc.tfc import Preset, TFCEncoder
from gluonts_tfc.tfc.losses import Objective
from gluonts_tfc.tfc.similarity import embed_windows

QUICK = {"steps": 2, "batch_size": 8}


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=2e-5)


def test_an_embedding_does_not_depend_on_the_other_series(encoder, waves):
    X = waves(6, 90)[0]
    ragged = [series[:, :length] for series, length in zip(X, [90, 3, 33, 90, 2, 33], strict=True)]
    assert_close(encoder.transform(ragged), [encoder.transform([each])[0] for each in ragged])


def test_every_form_of_input_gives_the_same_embeddings(encoder, waves):
    X = np.round(100 * waves(4, channels=1)[0])
    flat, objects = X[:, 0], np.fromiter(X, object)
    dataset = ListDataset([{"start": "2000", "target": row} for row in flat], "D")
    for form in (flat, flat.astype("int16"), flat.tolist(), pd.DataFrame(flat), objects, dataset):
        assert_close(encoder.transform(form), encoder.transform(X))


@pytest.mark.parametrize("channels", [1, 2, 3, 11])
def test_every_channel_counts_whatever_the_encoder_was_trained_on(encoder, waves, channels):
    X = waves(1, 40, channels)[0].repeat(channels + 1, 0)
    for channel in range(channels):
        X[channel + 1, channel] = X[0, channel, ::-1]  # same level, other course
    position = encoder.transform_parts(X)["position"]
    assert (np.abs(position[1:] - position[0]).max(1) > 1e-3).all()


def test_a_channel_in_far_smaller_units_is_still_heard(encoder, waves):
    X = waves(1)[0].repeat(2, 0) * [[1e6], [1e-6]]
    X[1, 1] = X[0, 1, ::-1]
    assert np.ptp(encoder.transform_parts(X)["position"], axis=0).max() > 1e-3


@pytest.mark.parametrize(("factor", "offset"), [(1e-9, 0), (1e12, 0), (1, 1e9)])
def test_units_and_offsets_change_the_level_alone(encoder, waves, factor, offset):
    X = waves(3)[0]
    before, after = encoder.transform_parts(X), encoder.transform_parts(X * factor + offset)
    assert np.abs(before.pop("level") - after.pop("level")).max() > 1
    assert_close(np.hstack(list(before.values())), np.hstack(list(after.values())))


def test_gaps_are_bridged_without_touching_the_input(encoder):
    gappy = np.array([[np.nan, 1, np.nan, np.nan, 4, 0, np.nan]])
    expected = encoder.transform([[1, 2, 3, 4, 0]])
    assert_close(encoder.transform(gappy), expected)
    assert_close(
        encoder.transform(np.ma.array(np.nan_to_num(gappy), mask=np.isnan(gappy))), expected
    )
    assert np.isnan(gappy).sum() == 4


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize(
    "X",
    [[[5.0]], np.zeros((3, 9, 20)), [np.ones(3), np.r_[1, np.nan, 2, 9], np.r_[:3_000] % 7]],
    ids=["one point", "zeros", "ragged"],
)
def test_awkward_pools_train(preset, X):
    assert np.isfinite(TFCEncoder(preset, **QUICK).fit_transform(X)).all()


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.ones((4, 50, 3)), "swapped"),
        ([np.ones((50, 3)), np.ones((40, 3))], "swapped"),
        ([np.ones((2, 9)), np.ones((3, 8))], "Series 1 has 3 channels"),
        ([{"item_id": "a", "target": [1, np.inf]}], "Series 'a' has an infinity"),
        (np.array([[1, 2], [np.nan, np.nan]]), "Series 1 has no observed value"),
        ([[1, 2], []], "Series 1 has no observed value"),
        ([["a"]], "Series 0 is neither"),
        ([1.0, 2.0], r"\[series\]"),
        ([], "no series"),
        ("data.csv", "X is a str"),
        (np.ones((2, 2, 2, 9)), "shape"),
        ([np.ones(2_000_001, "int8")], "at most 2,000,000"),
    ],
)
def test_bad_input_is_refused_with_its_cause(encoder, X, message):
    with pytest.raises(ValueError, match=message):
        encoder.transform(X)


def test_more_channels_than_time_steps_can_be_meant():
    X = np.random.default_rng(0).normal(size=(4, 9, 5))
    assert len(TFCEncoder(check_axes=False, **QUICK).fit_transform(X)) == 4


@pytest.mark.parametrize(
    "setting",
    [{"preset": "best"}, {"steps": -1}, {"batch_size": 1}, {"lr": 0}, {"time_augmentation": []}],
)
def test_bad_settings_are_named(waves, setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        TFCEncoder(**setting).fit(waves(4)[0])


def test_the_seed_decides_and_the_callers_state_is_left_alone(waves, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, state = waves(8)[0], torch.get_rng_state()
    with torch.no_grad():
        first, again, other = (
            TFCEncoder(random_state=s, **QUICK).fit_transform(X) for s in (1, 1, 2)
        )
    assert np.array_equal(first, again) and not np.allclose(first, other)
    assert torch.equal(state, torch.get_rng_state()) and not list(tmp_path.iterdir())


def test_users_augmentations_run_at_each_step(waves):
    shapes = []

    def spy(batch):
        shapes.append(batch.shape)
        return batch

    options = {"time_augmentation": spy, "frequency_augmentation": spy, **QUICK}
    TFCEncoder("paper", **options).fit(waves(8)[0])
    assert shapes == [(8, 2, 64), (8, 2, 33)] * 2
    with pytest.raises(ValueError, match="must return a tensor of the shape"):
        TFCEncoder(time_augmentation=lambda batch: batch[..., 1:], **QUICK).fit(waves(8)[0])


def test_the_consistency_loss_is_what_joins_time_and_frequency():
    rng = np.random.default_rng(0)
    X = np.sin(rng.uniform(0.1, 3, (350, 2, 1)) * np.arange(48) + rng.uniform(0, 7, (350, 2, 1)))

    def found(preset):
        encoder = TFCEncoder(replace(preset, multiscale=False), steps=50, batch_size=32)
        parts = encoder.fit(X[50:]).transform_parts(X[:50])
        return np.mean((parts["shared_time"] @ parts["shared_frequency"].T).argmax(1) == range(50))

    assert found(Preset()) > 0.5
    assert found(replace(Preset(), objective=Objective(contrastive_weight=1))) < 0.15


def test_a_stopped_pretraining_resumes_and_ends_like_an_unbroken_one(waves, tmp_path):
    class Stop(Callback):
        at, seen = 52, 0

        def on_train_batch_end(self, trainer, *args):
            self.seen += 1
            if trainer.global_step == self.at:
                raise KeyboardInterrupt

    X, stop, options = waves(8, 16)[0], Stop(), {"steps": 55, "batch_size": 4}
    encoder = TFCEncoder(checkpoint_dir=tmp_path, trainer_kwargs={"callbacks": [stop]}, **options)
    with pytest.raises(KeyboardInterrupt):
        encoder.fit(X)
    assert not hasattr(encoder, "network_")
    stop.at, stop.seen = None, 0
    assert_close(encoder.fit_transform(X), TFCEncoder(**options).fit_transform(X))
    assert stop.seen == 5


def test_a_pipeline_keeps_a_pretraining_that_is_frozen_or_saved(encoder, waves, tmp_path):
    X, y = waves(12, seed=1)
    encoder.save(tmp_path)
    for kept in (FrozenEstimator(encoder), TFCEncoder(pretrained=tmp_path, steps=0)):
        pipeline = make_pipeline(kept, StandardScaler(), RidgeClassifier())
        result = cross_validate(pipeline, X, y, cv=2, return_estimator=True)
        assert result["test_score"].min() == 1
        assert np.array_equal(result["estimator"][0][0].transform(X), encoder.transform(X))


def test_each_fit_starts_again_and_a_clone_is_not_fitted(waves):
    first, second = waves(8)[0], waves(8, seed=1)[0]
    used = TFCEncoder(**QUICK).fit(first)
    assert_close(used.fit_transform(second), TFCEncoder(**QUICK).fit(second).transform(second))
    assert not hasattr(clone(used), "network_")


def test_its_features_have_names_and_its_input_a_size(encoder, waves):
    X = waves(2)[0]
    assert encoder.n_features_in_ == 64
    assert len(set(encoder.get_feature_names_out())) == encoder.transform(X).shape[1]


def test_kmeans_finds_the_kinds_of_series(encoder, waves):
    X, y = waves(40, seed=2)
    assert adjusted_rand_score(y, KMeans(2, random_state=0).fit_predict(encoder.transform(X))) == 1


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_save_and_load_keep_the_embeddings(preset, waves, tmp_path):
    X = waves(6)[0]
    encoder = TFCEncoder(preset, **QUICK).fit(X)
    encoder.save(tmp_path)
    loaded = TFCEncoder.load(tmp_path)
    assert loaded.get_params() == encoder.get_params()
    assert np.array_equal(loaded.transform(X[:3]), encoder.transform(X[:3]))


def test_a_file_cannot_choose_sizes_or_folders(encoder, tmp_path):
    encoder.save(tmp_path)
    path = tmp_path / "model.json"
    manifest = json.loads(path.read_text())
    manifest["config"]["settings"]["checkpoint_dir"] = "elsewhere"
    path.write_text(json.dumps(manifest))
    assert TFCEncoder.load(tmp_path).checkpoint_dir is None
    manifest["config"]["channels"] = 10**10
    path.write_text(json.dumps(manifest))
    with pytest.raises(ValueError, match="damaged"):
        TFCEncoder.load(tmp_path)


def test_window_embeddings_are_unit_vectors_that_find_a_noisy_copy():
    rng = np.random.default_rng(0)
    pool = rng.normal(size=(200, 16)).cumsum(1)
    pool = (pool - pool.mean(1, keepdims=True)) / pool.std(1, keepdims=True)
    embed = embed_windows(pool, 0, {"max_steps": 20})
    vectors, queries = embed(pool), embed(pool[:50] + rng.normal(0, 0.1, (50, 16)))
    assert_close(np.linalg.norm(vectors, axis=1), 1)
    assert np.mean((queries @ vectors.T).argmax(1) == range(50)) > 0.9
