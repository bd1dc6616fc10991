"""Training batches: pairs of views of a series, in time and in frequency."""

from dataclasses import dataclass

import torch
from torch import Tensor

from gluonts_tfc.tfc.augmentations import Augmentation
from gluonts_tfc.tfc.module import rescale
from gluonts_tfc.tfc.pooling import amplitude_spectrum
from gluonts_tfc.tfc.presets import Preset
from gluonts_tfc.tfc.signals import Signals

_LONGEST_CROP = 1024
_POINTS_PER_BATCH = 20_000


def make_views(first: Tensor, second: Tensor, preset: Preset) -> dict[str, Tensor]:
    """A training batch: `first` (batch, channels, time), then the augmented `second`."""
    first, second = rescale(first), rescale(_augment(preset.time_augmentation, second.clone()))
    amplitudes = amplitude_spectrum(first)
    to_change = amplitude_spectrum(second) if preset.chained else amplitudes.clone()
    return {
        "series": torch.cat([first, second]),
        "amplitudes": torch.cat([amplitudes, _augment(preset.frequency_augmentation, to_change)]),
    }


def _augment(augmentation: Augmentation, batch: Tensor) -> Tensor:
    result = augmentation(batch)
    if not isinstance(result, Tensor) or result.shape != batch.shape:
        raise ValueError(
            f"The augmentation {augmentation!r} must return a tensor of the shape that it is "
            f"given, {tuple(batch.shape)}."
        )
    return result


@dataclass(frozen=True)
class ViewSampler:
    """Draws training batches of `channels` channels from `signals`."""

    signals: Signals
    channels: int
    preset: Preset

    def __call__(self, device: torch.device) -> dict[str, Tensor]:
        share = self.preset.crops[int(torch.randint(len(self.preset.crops), ()))]
        first, second = self.crops(share)
        return make_views(first.to(device), second.to(device), self.preset)

    def crops(self, share: float) -> tuple[Tensor, Tensor]:
        """Two crops from each of a batch of series, near enough to have something in common."""
        length = max(round(share * min(self.signals.typical_length, _LONGEST_CROP)), 1)
        count = self.preset.batch_size or min(max(_POINTS_PER_BATCH // length, 24), 128)
        rows = torch.randint(len(self.signals), (count,))
        groups = self.signals.channel_groups(self.channels)
        channels = groups[torch.randint(len(groups), (count,))]
        room = (self.signals.lengths[rows] - length).clamp(min=0)
        span = room.clamp(max=_LONGEST_CROP)
        region = (torch.rand(count, dtype=torch.float64) * (room - span + 1)).long()
        first, second = (
            self.signals.crop(rows, channels, region + offsets.long(), length)
            for offsets in torch.rand(2, count) * (span + 1)
        )
        return first, second
