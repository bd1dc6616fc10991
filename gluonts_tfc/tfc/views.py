"""Training batches: pairs of views of a series, in time and in frequency."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from gluonts_tfc.tfc.augmentations import Augmentation
from gluonts_tfc.tfc.module import rescale
from gluonts_tfc.tfc.pooling import amplitude_spectrum
from gluonts_tfc.tfc.presets import Preset
from gluonts_tfc.tfc.scales import Lengths, forms, scale_lengths
from gluonts_tfc.tfc.signals import Signals

_LONGEST_CROP = 1024
_MULTISCALE_SPAN = 256  # points, after zooming
_POINTS_PER_BATCH = 32_000
_FORM_SHARES = torch.tensor([0.4, 0.25, 0.15, 0.2])


def make_views(first: Tensor, second: Tensor, preset: Preset) -> dict[str, Tensor]:
    """A training batch: `first` (batch, channels, time), then the augmented `second`."""
    # Standardising after the augmentation would undo a change of scale.
    first, second = rescale(first), _augment(preset.time_augmentation, rescale(second))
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


@dataclass
class ViewSampler:
    """Draws training batches of `channels` channels from `signals`.

    A sample is a series or, of a long one, a stretch. No batch holds a sample twice, or it would
    be its own negative. `shard` gives this process's rank and the number of ranks, which draw
    from separate samples for the same reason.
    """

    signals: Signals
    channels: int
    preset: Preset
    shard: Callable[[], tuple[int, int]] = lambda: (0, 1)

    def __post_init__(self) -> None:
        lengths = self.signals.lengths
        self.typical_length = int(lengths.median())
        stretches = (lengths // _LONGEST_CROP).clamp(min=1)
        self.rows = torch.repeat_interleave(stretches)
        self.sizes = (lengths // stretches)[self.rows]
        places = torch.arange(len(self.rows)) - (stretches.cumsum(0) - stretches)[self.rows]
        self.offsets = places * self.sizes

    def __call__(self, device: torch.device) -> dict[str, Tensor]:
        share = self.preset.crops[int(torch.randint(len(self.preset.crops), ()))]
        first, second = self.crops(share)
        return make_views(first.to(device), second.to(device), self.preset)

    def crops(self, share: float) -> tuple[Tensor, Tensor]:
        """Two crops from each of a batch of samples, near enough to have something in common."""
        span = min(self.typical_length, _LONGEST_CROP)
        if not self.preset.multiscale:
            return self._crops(span, share)
        # The coarsest scale is too short to crop.
        typical = self.typical_length
        zoom = (
            scale_lengths(typical, Lengths(typical, typical, typical))[int(torch.randint(2, ()))]
            / typical
        )
        crops = self._crops(min(span, round(_MULTISCALE_SPAN / zoom)), share)
        count, _, length = crops[0].shape
        chosen = torch.arange(count), torch.multinomial(_FORM_SHARES, count, replacement=True)
        points = max(round(zoom * length), 1)
        first, second = (forms(crop[:, 0], points)[chosen][:, None] for crop in crops)
        return first, second

    def _crops(self, span: int, share: float) -> tuple[Tensor, Tensor]:
        """Crops of a `share` of `span` points, from within one such span of each sample."""
        rank, ranks = self.shard()
        # All ranks need batches of one size, whatever crops they draw.
        usual = min(max(_POINTS_PER_BATCH // min(self.typical_length, _LONGEST_CROP), 32), 64)
        own = max(len(self.rows) // ranks, 1)
        samples = torch.randperm(own)[: self.preset.batch_size or usual]
        samples = (samples * ranks + rank) % len(self.rows)
        count, sizes = len(samples), self.sizes[samples]
        groups = self.signals.channel_groups(self.channels)
        channels = groups[torch.randint(len(groups), (count,))]
        length, spans = max(round(share * span), 1), sizes.clamp(max=span)
        start = self.offsets[samples] + (torch.rand(count) * (sizes - spans + 1)).long()
        first, second = (
            self.signals.crop(self.rows[samples], channels, start + offsets.long(), length)
            for offsets in torch.rand(2, count) * ((spans - length).clamp(min=0) + 1)
        )
        return first, second
