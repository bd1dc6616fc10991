"""Supervised training of a forecasting network."""

from typing import Any

import torch
from torch import Tensor, nn

from gluonts_tfc.core.task import Loss
from gluonts_tfc.network.base import ForecastNetwork, Output
from gluonts_tfc.network.losses import seasonal_error, window_losses
from gluonts_tfc.training.module import TrainingModule
from gluonts_tfc.training.replay import Batch

_PULL_TO_SHARED = 0.1


class ForecastModule(TrainingModule):
    """Batches hold `past_target` and `future_target`, (members, batch, time) with NaN for gaps.

    Each member of the ensemble gets windows of its own and is scored alone. Histories beyond
    the number of futures are read, but not scored.
    """

    def __init__(
        self,
        network: ForecastNetwork,
        seasons: tuple[int, int],
        loss: Loss,
        lr: float,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(lr, weight_decay)
        self.network = network
        self.seasons = seasons
        self.loss = loss

    def prepare(self, batch: Batch) -> Batch:
        """The part of a step that no weight affects. It may be done ahead, for many steps."""
        if "error_scale" in batch:
            return batch
        history = batch["past_target"]
        window, future = self.network.scale_to_score(history, batch["future_target"], self.seasons)
        scale = seasonal_error(history, self.seasons[0])
        return {**batch, **window._asdict(), "future_target": future, "error_scale": scale}

    def on_after_batch_transfer(self, batch: Batch, dataloader_idx: int) -> Batch:
        # Scaling copies constants from the host, so it must come before a recorded step.
        return self.prepare(batch)

    def score(self, batch: Batch, adapters: Tensor | None = None) -> tuple[Tensor, Output]:
        """Each future's loss (members, batch), and the network's output."""
        batch = self.prepare(batch)
        future = batch["future_target"]
        _, count, steps = future.shape
        window_type = self.network.window_type
        window = window_type(*(batch[name] for name in window_type._fields))
        output = self.network.forecast(window, steps, adapters, count)
        scale = batch["error_scale"][:, :count]
        return window_losses(output.quantiles, future, scale, self.loss), output

    def losses(self, batch: Batch) -> tuple[Tensor, Tensor]:
        loss = self.score(batch)[0].mean()
        return loss, loss

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        size = batch["future_target"].shape[1]
        self.log("val_loss", self.losses(batch)[1], batch_size=size, sync_dist=True)


class AdapterModule(ForecastModule):
    """Trains all series' adapters in one pass. Batches also hold `series`, each window's owner."""

    def __init__(
        self, network: ForecastNetwork, seasons: tuple[int, int], loss: Loss, lr: float, count: int
    ) -> None:
        super().__init__(network.requires_grad_(False), seasons, loss, lr)
        self.shifts = nn.Parameter(torch.zeros(count, network.members, network.width))

    def losses(self, batch: Batch) -> tuple[Tensor, Tensor]:
        members = torch.arange(self.network.members, device=self.device)[:, None]
        shifts = self.shifts[batch["series"], members]
        losses = self.score(batch, shifts)[0]
        # A sum, so that a series' gradient does not depend on how many others there are.
        return (losses + _PULL_TO_SHARED * shifts.square().sum(-1)).sum(), losses.mean()

    def configure_gradient_clipping(self, *_: Any, **__: Any) -> None:
        """A norm over all adapters would tie the series together."""
