"""TF-C's training: self-supervised, on labels, and beside a forecast loss."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.optim.swa_utils import update_bn

from gluonts_tfc.core.task import Loss
from gluonts_tfc.tfc.losses import Objective
from gluonts_tfc.tfc.module import Embeddings, TFCModel, TFCNetwork, rescale, window_channels
from gluonts_tfc.tfc.presets import SHORT_WINDOWS, Preset
from gluonts_tfc.tfc.signals import Signals
from gluonts_tfc.tfc.views import ViewSampler, make_views
from gluonts_tfc.training.forecast_module import ForecastModule
from gluonts_tfc.training.module import TrainingModule
from gluonts_tfc.training.run import TrainingRun, seeded

_CALIBRATION_BATCHES = 12
_WEIGHT_DECAY = 0.3
_VIEWS_PER_BATCH = 64


def views_loss(network: TFCModel, objective: Objective, batch: dict[str, Tensor]) -> Tensor:
    """TF-C's loss on a batch from `make_views`, with both views in one pass."""
    halves = (part.chunk(2) for part in network(batch["series"], batch["amplitudes"]))
    return objective(*(Embeddings(*view) for view in zip(*halves, strict=True)))


class TFCLightningModule(TrainingModule):
    """Minimises TF-C's loss on batches of views.

    A `pretrained` network keeps its batch statistics, which a small pool would ruin.
    """

    def __init__(
        self, network: TFCModel, objective: Objective, lr: float, pretrained: bool
    ) -> None:
        super().__init__(lr, _WEIGHT_DECAY)
        self.network = network
        self.objective = objective
        self.pretrained = pretrained
        self.description = repr(objective)  # tells one run's checkpoint from another's

    def train(self, mode: bool = True) -> "TFCLightningModule":
        super().train(mode)
        self.network.train(mode and not self.pretrained)
        return self

    def shard(self) -> tuple[int, int]:
        """This process's rank, and the number of ranks."""
        return self.global_rank, self._trainer.world_size if self._trainer else 1

    def losses(self, batch: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        loss = views_loss(self.network, self.objective, batch)
        return loss, loss


def pretrain(
    signals: Signals, preset: Preset, run: TrainingRun, start: TFCModel | None = None
) -> TFCModel:
    """Train `start` in place, or else random weights. The result is on the CPU, for evaluation."""
    with seeded(run.seed):
        channels = 1 if preset.multiscale else signals.joint_channels
        network = start or TFCModel(channels, preset.architecture, preset.multiscale)
    channels, preset = network.channels, replace(preset, multiscale=network.multiscale)
    if preset.steps:
        module = TFCLightningModule(network, preset.objective, preset.lr, start is not None)
        sampler = ViewSampler(signals, channels, preset, module.shard)
        run.fit("pre-training", module, sampler, preset.steps)
    if start is None:
        # Training's running statistics describe short, distorted crops, and differ between ranks.
        sampler = ViewSampler(signals, channels, preset)
        with seeded(run.seed):
            crops = (torch.cat(sampler.crops(1.0)) for _ in range(_CALIBRATION_BATCHES))
            update_bn(map(rescale, crops), network)
    return network.eval()


class FineTuningModule(TFCLightningModule):
    """Adds the cross-entropy of a `head` on what `read` gives for `batch["rows"]`."""

    replayable = False  # each step copies its series from the host

    def __init__(
        self,
        network: TFCModel,
        head: nn.Module,
        read: Callable[[Tensor], list[Tensor]],
        objective: Objective,
        lr: float,
    ) -> None:
        super().__init__(network, objective, lr, pretrained=True)
        self.head = head
        self.read = read

    def losses(self, batch: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        loss = cross_entropy(self.head(self.read(batch["rows"].cpu())), batch["labels"])
        return loss + views_loss(self.network, self.objective, batch), loss


class PretrainingModule(ForecastModule):
    """Adds `tfc_weight` times TF-C's self-supervised loss on the histories."""

    network: TFCNetwork
    replayable = False  # augmentations launch other kernels at each step

    def __init__(
        self,
        network: TFCNetwork,
        seasons: tuple[int, int],
        loss: Loss,
        lr: float,
        tfc_weight: float,
    ) -> None:
        super().__init__(network, seasons, loss, lr, weight_decay=0.1)
        self.tfc_weight = tfc_weight

    def losses(self, batch: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        losses, output = self.score(batch)
        loss = losses.mean()
        if not (self.training and self.tfc_weight):
            return loss, loss
        series = window_channels(output.window)
        series = series[:: max(len(series) // _VIEWS_PER_BATCH, 1)]
        views = make_views(series, series, SHORT_WINDOWS)
        self_supervised = views_loss(self.network.encoder, SHORT_WINDOWS.objective, views)
        return loss + self.tfc_weight * self_supervised, loss
