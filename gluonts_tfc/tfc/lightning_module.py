"""TF-C's training: self-supervised, on labels, and beside a forecast loss."""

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

_CALIBRATION_BATCHES = 8
_WEIGHT_DECAY = 0.3
_VIEWS_PER_BATCH = 64


def views_loss(network: TFCModel, objective: Objective, batch: dict[str, Tensor]) -> Tensor:
    """TF-C's loss on a batch from `make_views`, with both views in one pass."""
    halves = (part.chunk(2) for part in network(batch["series"], batch["amplitudes"]))
    return objective(*(Embeddings(*view) for view in zip(*halves, strict=True)))


class TFCLightningModule(TrainingModule):
    """Minimises TF-C's loss on batches of views."""

    def __init__(self, network: TFCModel, objective: Objective, lr: float) -> None:
        super().__init__(lr, _WEIGHT_DECAY)
        self.network = network
        self.objective = objective
        self.description = repr(objective)  # tells one run's checkpoint from another's

    def losses(self, batch: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        loss = views_loss(self.network, self.objective, batch)
        return loss, loss


def pretrain(signals: Signals, preset: Preset, run: TrainingRun) -> TFCModel:
    """A network trained from random weights, on the CPU and in evaluation mode."""
    with seeded(run.seed):
        network = TFCModel(signals.joint_channels, preset.architecture)
    sampler = ViewSampler(signals, network.channels, preset)
    if preset.steps:
        module = TFCLightningModule(network, preset.objective, preset.lr)
        run.fit("pre-training", module, sampler, preset.steps)
    # Training's running statistics describe short, distorted crops, and differ between ranks.
    with seeded(run.seed):
        update_bn((rescale(sampler.crops(1.0)[0]) for _ in range(_CALIBRATION_BATCHES)), network)
    return network.eval()


def describe(network: TFCModel, signals: Signals, rows: Tensor) -> dict[str, Tensor]:
    """The parts of these series' embeddings, with those of each channel group side by side."""
    device = next(network.parameters()).device
    parts: dict[str, Tensor] = {}
    for batch in signals.batches(rows):
        series, levels = signals.whole(rows[batch], network.channels)
        for name, part in network.describe(series.to(device), levels.to(device)).items():
            part = part.reshape(len(batch), -1)
            if name not in parts:
                parts[name] = part.new_empty(len(rows), part.shape[1])
            parts[name][batch] = part
    return parts


class FineTuningModule(TFCLightningModule):
    """Adds the cross-entropy of a linear `head` on the series at `batch["rows"]`."""

    replayable = False  # each step copies its series from the host

    def __init__(
        self, network: TFCModel, head: nn.Module, signals: Signals, objective: Objective, lr: float
    ) -> None:
        super().__init__(network, objective, lr)
        self.head = head
        self.signals = signals

    def train(self, mode: bool = True) -> "FineTuningModule":
        # A few labelled series would ruin the batch statistics that the head was fitted to.
        super().train(mode)
        self.network.eval()
        return self

    def losses(self, batch: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        parts = describe(self.network, self.signals, batch["rows"].cpu())
        loss = cross_entropy(self.head(torch.cat(list(parts.values()), 1)), batch["labels"])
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
