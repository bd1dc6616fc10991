"""What every stage's `LightningModule` shares."""

import math
from typing import Any

import lightning.pytorch as pl
import torch
from lightning.pytorch.plugins import Precision

from gluonts_tfc.training.replay import Batch, Losses, Replay

_WARMUP_SHARE = 0.1


class TrainingModule(pl.LightningModule):
    """Optimiser, schedule and logging. Subclasses supply `losses`."""

    stage: str  # such as "pre-training", for users' callbacks to tell the stages apart
    replayable = True  # False where `losses` breaks the terms of `Replay`

    def __init__(self, lr: float, weight_decay: float = 0.0) -> None:
        super().__init__()
        self.lr = lr
        self.weight_decay = weight_decay
        self._replay: Losses | None = None

    def losses(self, batch: Batch) -> tuple[torch.Tensor, torch.Tensor]:
        """The objective to minimise, and the task's own share of it, logged as `train_loss`."""
        raise NotImplementedError

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [{"params": [weight for weight in self.parameters() if weight.requires_grad]}]

    def on_train_start(self) -> None:
        plain = self.trainer.world_size == 1 and self.trainer.accumulate_grad_batches == 1
        if self.replayable and plain and self.device.type == "cuda":
            self._replay = Replay(self.losses, [*self.parameters()])

    def on_train_end(self) -> None:
        self._replay = None

    def training_step(self, batch: Batch, batch_idx: int) -> torch.Tensor:
        objective, loss = (self._replay or self.losses)(batch)
        self.log("train_loss", loss, on_step=False, on_epoch=True, batch_size=1, sync_dist=True)
        return objective

    def configure_optimizers(self) -> Any:
        optimizer = torch.optim.AdamW(
            self.parameter_groups(),
            self.lr,
            (0.9, 0.98),
            weight_decay=self.weight_decay,
            # A fused step unscales float16 gradients itself, which is too late to clip them.
            fused=self.trainer.precision != "16-mixed",
        )
        steps = self.trainer.max_steps
        if steps < 0:  # a user's own `Trainer` may count in epochs
            steps = int(self.trainer.estimated_stepping_batches)
        steps = max(steps, 1)
        warmup = math.ceil(_WARMUP_SHARE * steps)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: min((step + 1) / warmup, (steps - step) / (steps + 1 - warmup))
        )
        return [optimizer], [{"scheduler": schedule, "interval": "step"}]

    def configure_gradient_clipping(
        self, optimizer: Any, gradient_clip_val: Any = None, gradient_clip_algorithm: Any = None
    ) -> None:
        # Lightning's mixed precision refuses to clip for a fused optimiser, even in bfloat16.
        plugin = self.trainer.precision_plugin
        algorithm = pl.utilities.GradClipAlgorithmType(gradient_clip_algorithm or "norm")
        Precision.clip_gradients(plugin, optimizer, gradient_clip_val or 0, algorithm)
