import numpy as np
import pandas as pd
import pytest
import torch
from gluonts.model import Predictor

from gluonts_tfc import TFCEstimator


def seasonal(count, seed):
    """Growing quarterly series, and the four points that follow each."""
    rng = np.random.default_rng(seed)
    growth = rng.uniform(0.01, 0.04, (count, 1)) * np.arange(36)
    season = np.tile(rng.normal(0, 0.2, (count, 4)), 9)
    values = 100 * np.exp(growth + season + rng.normal(0, 0.01, growth.shape))
    start = pd.Period("2000", "Q")
    return [{"start": start, "target": row[:-4]} for row in values], values[:, -4:]


TARGET, FUTURE = seasonal(10, 1)


def estimator(**options):
    defaults = {"source": seasonal(50, 0)[0], "width": 32, "batch_size": 16, "adapt_steps": 3}
    return TFCEstimator("Q", 4, **{**defaults, "pretrain_steps": 60, **options})


def medians(predictor):
    return np.array([forecast.median for forecast in predictor.predict(TARGET)])


def same_weights(first, second):
    return all(map(torch.equal, first.state_dict().values(), second.state_dict().values()))


@pytest.fixture(scope="module")
def zero_shot():
    return estimator().pretrain()


def test_pretraining_teaches_forecasting(zero_shot):
    trained, untrained = (
        np.abs(medians(predictor) - FUTURE).mean()
        for predictor in (zero_shot, estimator(pretrain_steps=0).pretrain())
    )
    assert trained < 0.5 * untrained


def test_the_self_supervised_loss_brings_a_windows_two_embeddings_together(zero_shot):
    def agreement(predictor):
        time, frequency = predictor.embed(TARGET).reshape(10, 2, 2, -1).transpose(2, 0, 1, 3)
        return (time * frequency).sum(-1).mean()

    assert agreement(zero_shot) > agreement(estimator(tfc_weight=0).pretrain()) + 0.4


@pytest.mark.parametrize("frozen", [True, False])
def test_adaptation_trains_the_heads_and_the_encoder_unless_frozen(zero_shot, frozen):
    adapted = estimator(freeze_encoder=frozen).train_from(zero_shot, TARGET).network
    assert same_weights(adapted.encoder, zero_shot.network.encoder) == frozen
    assert not same_weights(adapted.outputs, zero_shot.network.outputs)


def test_embeddings_and_forecasts_survive_saving_and_ignore_other_series(zero_shot, tmp_path):
    zero_shot.serialize(tmp_path)
    loaded = Predictor.deserialize(tmp_path)
    assert np.array_equal(medians(loaded), medians(zero_shot))
    np.testing.assert_allclose(loaded.embed(TARGET[3:4]), zero_shot.embed(TARGET)[3:4], atol=1e-5)
