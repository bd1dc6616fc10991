"""What only a CUDA device can show. `evaluation/gpu.sh` runs these."""

import copy

import numpy as np
import pytest
import torch
from gluonts.model import Predictor

from gluonts_tfc import DATSINGEstimator, TFCClassifier, TFCEncoder, TFCEstimator
from gluonts_tfc.datasets import load_dataset
from gluonts_tfc.series import pack
from gluonts_tfc.training.examples import Prepared
from gluonts_tfc.training.replay import Replay

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
CUDA = torch.device("cuda")


@pytest.fixture(scope="module")
def data():
    return list(load_dataset("competition:tourism_quarterly").train)[:60]


def quantiles(predictor, data):
    return np.stack([forecast.forecast_array for forecast in predictor.predict(data)])


def test_a_replayed_step_has_the_eager_loss_and_gradients(data):
    estimator = DATSINGEstimator("Q", 8)
    replayed = estimator.create_lightning_module().to(CUDA)
    eager = copy.deepcopy(replayed)
    own = estimator.settings(replayed.network).examples(pack(data), replayed.network)
    examples = estimator.add_source_examples(lambda: estimator.source_series(), own, "adapting")[0]
    replay = Replay(replayed.losses, [*replayed.parameters()])
    for batch in Prepared(examples, replayed)(CUDA)[:3]:
        results = []
        for module, losses in ((replayed, replay), (eager, eager.losses)):
            module.zero_grad()
            objective = losses(batch)[0]
            objective.backward()
            results.append([objective, *(weight.grad for weight in module.parameters())])
        torch.testing.assert_close(*results, rtol=1e-3, atol=1e-4)
    assert len(replay.graphs) == 1


@pytest.mark.parametrize(
    "estimator",
    [
        lambda: DATSINGEstimator("Q", 8),
        lambda: DATSINGEstimator("Q", 30, scope="series", loss="mape"),
        lambda: DATSINGEstimator("Q", 8, trainer_kwargs={"accumulate_grad_batches": 2}),
        lambda: TFCEstimator("Q", 8, pretrain_steps=30, adapt_steps=20),
    ],
)
def test_a_model_trained_on_the_gpu_forecasts_the_same_on_a_cpu(estimator, data, tmp_path):
    predictor = estimator().train(data)
    assert next(predictor.network.parameters()).is_cuda
    predictor.serialize(tmp_path)
    on_cpu = Predictor.deserialize(tmp_path, device="cpu")
    assert not next(on_cpu.network.parameters()).is_cuda
    expected = quantiles(on_cpu, data)
    size = np.abs(expected).max((1, 2), keepdims=True)
    np.testing.assert_allclose(quantiles(predictor, data) / size, expected / size, atol=2e-3)


def test_training_is_as_accurate_as_on_a_cpu_and_repeats(data):
    def train(accelerator):
        options = {"pretrained": None, "pretrain_steps": 150, "adapt_steps": 30}
        options["trainer_kwargs"] = {"accelerator": accelerator}
        return DATSINGEstimator("Q", 8, **options).train(data)

    on_gpu, on_cpu = train("cuda"), train("cpu")
    losses = [each.report.validation_loss["blend"] for each in (on_gpu, on_cpu)]
    assert losses[0] == pytest.approx(losses[1], rel=0.05)
    np.testing.assert_array_equal(quantiles(on_gpu, data), quantiles(train("cuda"), data))


@pytest.mark.parametrize("fine_tune", [False, True])
def test_the_classifier_learns_on_the_gpu(fine_tune):
    rng = np.random.default_rng(0)
    labels = np.arange(80) % 2
    phases = np.arange(128) * (0.2 + 0.3 * labels[:, None]) + rng.uniform(0, 7, (80, 1))
    series = (np.sin(phases) + rng.normal(0, 0.3, phases.shape))[:, None]
    classifier = TFCClassifier(TFCEncoder().fit(series), fine_tune=fine_tune)
    assert classifier.fit(series[:20], labels[:20]).score(series[20:], labels[20:]) >= 0.95
