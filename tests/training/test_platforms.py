"""Training in settings that are imitated here: Apple silicon, SLURM, notebooks, float64."""

import sys

import numpy as np
import pytest
import torch
from lightning.fabric.accelerators import MPSAccelerator as FabricMPS
from lightning.pytorch import Callback
from lightning.pytorch.accelerators import MPSAccelerator
from lightning.pytorch.strategies import DDPStrategy

from gluonts_tfc import DATSINGEstimator, TFCClassifier, TFCEncoder
from gluonts_tfc.predictor import TransferPredictor
from gluonts_tfc.training.run import TrainingRun
from tests.tiny import dataset, forecast, tiny

SLURM_TASK = {
    "SLURM_JOB_NAME": "forecasts",
    "SLURM_NTASKS": "4",
    "SLURM_PROCID": "3",
    "SLURM_LOCALID": "1",
    "SLURM_NODEID": "1",
    "SLURM_NNODES": "2",
}


def trainer_for(**options):
    return TrainingRun(trainer_kwargs=options)._create_trainer("pre-training", 1, [], False)


@pytest.fixture(scope="module")
def usual():
    return tiny().pretrain()


@pytest.mark.parametrize(
    ("options", "device"),
    [({}, "cpu"), ({"accelerator": "auto"}, "cpu"), ({"accelerator": "mps"}, "mps")],
)
@pytest.mark.filterwarnings("ignore:GPU available but not used")
def test_apple_silicon_uses_its_gpu_only_when_asked(monkeypatch, options, device):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(MPSAccelerator, "is_available", staticmethod(lambda: True))
    monkeypatch.setattr(FabricMPS, "is_available", staticmethod(lambda: True))
    assert trainer_for(**options).strategy.root_device.type == device


@pytest.mark.parametrize("more", [{}, {"SLURM_NTASKS_PER_NODE": "2"}], ids=["ntasks", "per node"])
def test_each_task_of_a_slurm_job_trains_on_its_own(monkeypatch, tmp_path, usual, more):
    for name, value in (SLURM_TASK | more).items():
        monkeypatch.setenv(name, value)
    assert tiny(checkpoint_dir=tmp_path).pretrain() == usual
    assert len(list(tmp_path.glob("*.ckpt"))) == 1


def test_slurm_tasks_are_ranks_when_the_user_asks_for_devices(monkeypatch):
    for name, value in (SLURM_TASK | {"SLURM_NTASKS_PER_NODE": "2"}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("lightning.pytorch.utilities.rank_zero_only.rank", 0)  # Lightning sets it
    monkeypatch.setattr("lightning_utilities.core.rank_zero.rank_zero_only.rank", 0)
    trainer = trainer_for(accelerator="cpu", devices=2, num_nodes=2)
    assert isinstance(trainer.strategy, DDPStrategy)
    assert (trainer.global_rank, trainer.world_size) == (3, 4)


def test_a_notebook_trains_on_one_device_and_says_so(monkeypatch):
    sizes = []

    class WorldSize(Callback):
        def on_train_end(self, trainer, _):
            sizes.append(trainer.world_size)

    monkeypatch.setattr(sys, "ps1", "In : ", raising=False)
    connector = "lightning.pytorch.trainer.connectors.accelerator_connector"
    monkeypatch.setattr(f"{connector}._IS_INTERACTIVE", True)
    with pytest.warns(UserWarning, match="devices=2 needs a script"):
        tiny(trainer_kwargs={"devices": 2, "callbacks": WorldSize()}).pretrain()
    assert sizes == [1]


@pytest.mark.parametrize("precision", [64, "64-true", "bf16-true"])
def test_weights_of_another_precision_are_refused_with_the_remedy(precision):
    with pytest.raises(ValueError, match=r"precision=.* Use '32-true'"):
        tiny(trainer_kwargs={"precision": precision}).train(dataset())


@pytest.fixture
def float64_by_default():
    """Calls a function with that default, which must still hold afterwards."""

    def call(function):
        torch.set_default_dtype(torch.float64)
        result = function()
        assert torch.get_default_dtype() == torch.float64
        return result

    yield call
    torch.set_default_dtype(torch.float32)


def test_a_float64_default_changes_no_forecast(method, predictor, float64_by_default, tmp_path):
    def trained_saved_and_opened():
        tiny(method, scope="series").train(dataset()).serialize(tmp_path)
        opened = TransferPredictor.load(tmp_path)
        return forecast(opened, dataset()), opened.features(dataset())

    expected = forecast(predictor, dataset()), predictor.features(dataset())
    np.testing.assert_equal(float64_by_default(trained_saved_and_opened), expected)


def test_a_float64_default_changes_no_bundled_forecast_and_no_class(float64_by_default, tmp_path):
    signals, labels = np.random.default_rng(0).normal(size=(8, 1, 32)), [0, 1] * 4

    def results():
        predictor = DATSINGEstimator("Q", 4, adapt_steps=0).train(dataset())
        encoder = TFCEncoder(random_state=0, trainer_kwargs={"max_steps": 1})
        TFCClassifier(encoder, random_state=0).fit(signals, labels).save(tmp_path)
        classes = TFCClassifier.load(tmp_path).predict_proba(signals)
        season = next(predictor.decompose(dataset()))["season"]
        return forecast(predictor, dataset()), season, classes

    expected = results()
    for found, usual in zip(float64_by_default(results), expected, strict=True):
        np.testing.assert_allclose(found, usual, rtol=1e-6)
