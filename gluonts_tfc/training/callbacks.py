"""The callbacks that a stage of training runs with."""

import copy
import math
from typing import Any

import lightning.pytorch as pl
import torch
from tqdm.auto import tqdm


class Monitor(pl.Callback):
    """Refuses weights that are not finite, and ends on those with the lowest `val_loss`."""

    def __init__(self, stage: str) -> None:
        self.stage = stage
        self.best_loss = math.inf
        self.best_weights: dict[str, torch.Tensor] | None = None

    def on_train_batch_end(self, trainer: pl.Trainer, *_: Any, **__: Any) -> None:
        # Lightning validates an incomplete last epoch only when asked to stop.
        if trainer.global_step >= trainer.max_steps:
            trainer.should_stop = True

    def on_validation_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        loss = float(trainer.callback_metrics.get("val_loss", math.inf))
        if loss < self.best_loss and not trainer.sanity_checking:
            self.best_loss, self.best_weights = loss, copy.deepcopy(module.state_dict())

    def on_train_epoch_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        checked = [
            trainer.callback_metrics.get("train_loss", torch.zeros(())),
            *module.parameters(),
        ]
        if not sum(tensor.detach().sum() for tensor in checked).isfinite():  # type: ignore
            raise FloatingPointError(
                f"The loss stopped being finite during {self.stage}, by step "
                f"{trainer.global_step}. Lower the learning rate."
            )

    def on_fit_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if self.best_weights is not None:
            module.load_state_dict(self.best_weights)

    def state_dict(self) -> dict[str, Any]:
        return {"best_loss": self.best_loss, "best_weights": self.best_weights}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        vars(self).update(state_dict)


class Bar(pl.Callback):
    """One bar for a whole stage, shown on terminals and in notebooks."""

    def __init__(self, stage: str) -> None:
        self.stage = stage
        self.bar: tqdm | None = None

    def on_train_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        self.bar = tqdm(
            desc=self.stage,
            total=trainer.max_steps,
            initial=trainer.global_step,
            unit="step",
            leave=False,
            disable=None if trainer.is_global_zero else True,
        )

    def on_train_batch_end(self, trainer: pl.Trainer, *_: Any, **__: Any) -> None:
        if self.bar is not None:
            self.bar.update()

    def on_train_end(self, *_: Any, **__: Any) -> None:
        if self.bar is not None:
            self.bar.close()
            self.bar = None

    on_exception = on_train_end
