"""TF-C's training loops: self-supervised pre-training, and fine-tuning on labels."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.optim.swa_utils import update_bn

from gluonts_tfc.tfc.augmentations import Augmentation
from gluonts_tfc.tfc.losses import Objective
from gluonts_tfc.tfc.module import Embeddings, TFCModel
from gluonts_tfc.tfc.pooling import amplitude_spectrum
from gluonts_tfc.tfc.presets import Preset
from gluonts_tfc.tfc.signals import Signals
from gluonts_tfc.training.module import TrainingModule
from gluonts_tfc.training.run import TrainingRun, seeded

_LONGEST_CROP = 1024
_POINTS_PER_BATCH = 20_000
_CALIBRATION_BATCHES = 8
_WEIGHT_DECAY = 0.3


def make_views(first: Tensor, second: Tensor, preset: Preset) -> dict[str, Tensor]:
    """A training batch: `first` (batch, channels, time), then the augmented `second`."""
    first, second = rescale(first), rescale(_augment(preset.time_augmentation, second.clone()))
    amplitudes = amplitude_spectrum(first)
    to_change = amplitude_spectrum(second) if preset.chained else amplitudes.clone()
    return {
        "series": torch.cat([first, second]),
        "amplitudes": torch.cat([amplitudes, _augment(preset.frequency_augmentation, to_change)]),
    }


def views_loss(network: TFCModel, objective: Objective, batch: dict[str, Tensor]) -> Tensor:
    """TF-C's loss on a batch from `make_views`, with both views in one pass."""
    halves = (part.chunk(2) for part in network(batch["series"], batch["amplitudes"]))
    return objective(*(Embeddings(*view) for view in zip(*halves, strict=True)))


def _augment(augmentation: Augmentation, batch: Tensor) -> Tensor:
    result = augmentation(batch)
    if not isinstance(result, Tensor) or result.shape != batch.shape:
        raise ValueError(
            f"The augmentation {augmentation!r} must return a tensor of the shape that it is "
            f"given, {tuple(batch.shape)}."
        )
    return result


def rescale(series: Tensor) -> Tensor:
    """Standardise a crop as whole series are. Its level would give its partner away."""
    centred = series - series.mean(-1, keepdim=True)
    return centred * (centred.square().mean((1, 2), keepdim=True) + 1e-8).rsqrt()


@dataclass(frozen=True)
class ViewSampler:
    """Draws training batches of `channels` channels from `signals`."""

    signals: Signals
    channels: int
    preset: Preset
    typical_length: int

    @classmethod
    def over(cls, signals: Signals, channels: int, preset: Preset) -> "ViewSampler":
        return cls(signals, channels, preset, int(signals.lengths.median()))

    def __call__(self, device: torch.device) -> dict[str, Tensor]:
        share = self.preset.crops[int(torch.randint(len(self.preset.crops), ()))]
        first, second = self.crops(share)
        return make_views(first.to(device), second.to(device), self.preset)

    def crops(self, share: float) -> tuple[Tensor, Tensor]:
        """Two crops from each of a batch of series, near enough to have something in common."""
        length = max(round(share * min(self.typical_length, _LONGEST_CROP)), 1)
        count = self.preset.batch_size or min(max(_POINTS_PER_BATCH // length, 24), 128)
        rows = torch.randint(len(self.signals), (count,))
        groups = self.signals.channel_groups(self.channels)
        channels = groups[torch.randint(len(groups), (count,))]
        room = (self.signals.lengths[rows] - length).clamp(min=0)
        reach = room.clamp(max=_LONGEST_CROP)
        region = (torch.rand(count, dtype=torch.float64) * (room - reach + 1)).long()
        first, second = (
            self.signals.crop(rows, channels, region + offsets.long(), length)
            for offsets in torch.rand(2, count) * (reach + 1)
        )
        return first, second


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
    sampler = ViewSampler.over(signals, network.channels, preset)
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

    replayable = False

    def __init__(
        self,
        network: TFCModel,
        head: nn.Module,
        signals: Signals,
        objective: Objective,
        lr: float,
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
