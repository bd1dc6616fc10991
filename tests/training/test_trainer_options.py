"""Users' callbacks, loggers, validation data and `Trainer` options reach every stage."""

import copy

import numpy as np
import pandas as pd
import pytest
import torch
from lightning.pytorch import Callback
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger

from tests.tiny import dataset, forecast, seasonal, tiny

SHARED_STAGES = [
    "pre-training",
    "rehearsing (target only)",
    "rehearsing",
    "adapting (target only)",
    "adapting",
]
BOTH = {"adapted": 0.5, "target_only": 0.5}  # fixed, so that neither is left out at the end
VALIDATION = dataset(*(seasonal(44, seed) for seed in range(3)))


class Stages(Callback):
    """Records each stage's length, and its validation losses with the weights that gave them."""

    def __init__(self):
        self.steps, self.validated = {}, {}

    def on_train_end(self, trainer, module):
        self.steps[module.stage] = trainer.global_step

    def on_validation_end(self, trainer, module):
        result = float(trainer.callback_metrics["val_loss"]), copy.deepcopy(module.network)
        self.validated.setdefault(module.stage, {})[trainer.global_step] = result


def test_callbacks_logger_and_validation_reach_every_stage(method, tmp_path):
    stages, logger = Stages(), CSVLogger(tmp_path)
    options = {"callbacks": (stages,), "logger": logger}
    tiny(method, scope="series", blend=BOTH, trainer_kwargs=options).train(dataset(), VALIDATION)
    assert list(stages.steps) == [*SHARED_STAGES, "adapting each series"]
    assert list(stages.validated) == SHARED_STAGES
    logged = pd.read_csv(f"{logger.log_dir}/metrics.csv")
    assert logged["train_loss"].count() == len(stages.steps)
    losses = [epochs[2][0] for epochs in stages.validated.values()]
    assert logged["val_loss"].dropna().tolist() == pytest.approx(losses)
    assert options == {"callbacks": (stages,), "logger": logger}


@pytest.mark.parametrize("best_step", [2, 5])
def test_validation_keeps_the_best_epoch_even_an_incomplete_one(best_step):
    class WidenIntervals(Callback):
        """Makes every epoch but one plainly bad."""

        def on_train_batch_end(self, trainer, module, *_):
            module.network.head.linear.bias.data.fill_(0 if trainer.global_step == best_step else 3)

    stages = Stages()
    options = {"callbacks": [WidenIntervals(), stages]}
    estimator = tiny(adapt_steps=5, num_batches_per_epoch=2, trainer_kwargs=options)
    network = estimator.train(dataset(), VALIDATION).network
    assert list(stages.validated["adapting"]) == [2, 4, 5]
    best = stages.validated["adapting"][best_step][1]
    torch.testing.assert_close(network.state_dict(), best.state_dict(), rtol=0, atol=0)


def test_early_stopping_and_model_checkpoint_judge_each_stage_afresh(tmp_path):
    stages = Stages()
    callbacks = [
        stages,
        EarlyStopping("val_loss", min_delta=1e9, patience=2),
        ModelCheckpoint(tmp_path, monitor="val_loss"),
    ]
    lengths = {"pretrain_steps": 9, "adapt_steps": 9, "num_batches_per_epoch": 1}
    estimator = tiny(blend=BOTH, scope="series", trainer_kwargs={"callbacks": callbacks}, **lengths)
    with pytest.warns(UserWarning, match="exists and is not empty"):
        estimator.train(dataset(), VALIDATION)
    assert [stages.steps[stage] for stage in SHARED_STAGES] == [3] * 5
    assert len(list(tmp_path.iterdir())) == 5


@pytest.mark.parametrize(
    ("options", "steps"),
    [
        ({"max_steps": 3}, 3),
        ({"max_epochs": 2}, 4),
        ({"max_epochs": 3, "limit_train_batches": 1}, 3),
        ({"max_epochs": -1, "max_steps": 100}, 5),
        ({"max_epochs": 0}, None),
        ({"accumulate_grad_batches": 2}, 5),
    ],
)
def test_options_cap_a_stage(options, steps):
    stages = Stages()
    options = {**options, "callbacks": stages}
    tiny(pretrain_steps=5, num_batches_per_epoch=2, trainer_kwargs=options).pretrain()
    assert stages.steps.get("pre-training") == steps


@pytest.mark.filterwarnings("ignore:.*barebones")
@pytest.mark.parametrize("options", [{"precision": "bf16-mixed"}, {"barebones": True}], ids=str)
def test_option_leaves_the_forecasts_much_the_same(method, options):
    found, expected = (
        forecast(tiny(method, trainer_kwargs=each).train(dataset(), VALIDATION), dataset())
        for each in (options, {"precision": "32-true"})
    )
    np.testing.assert_allclose(found, expected, rtol=0.02)


@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed"])
def test_gradients_are_clipped(precision):
    norms = []

    class Measure(Callback):
        def on_train_batch_end(self, trainer, module, *_):
            gradients = [each.grad for each in module.parameters() if each.grad is not None]
            norms.append(float(torch.nn.utils.get_total_norm(gradients)))

    options = {"callbacks": [Measure()], "precision": precision, "gradient_clip_val": 0.01}
    tiny(trainer_kwargs=options).pretrain()
    assert norms == pytest.approx([0.01, 0.01], rel=1e-3)


def test_training_works_under_inference_mode(method, predictor):
    with torch.inference_mode():
        assert tiny(method, scope="series").train(dataset()) == predictor
