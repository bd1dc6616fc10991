"""Random changes that should leave what a signal means as it was.

An augmentation is any callable from a (batch, channels, points) tensor to another of that shape.
Those here draw anew for each sample at each call, from torch's generator. Time augmentations get
series of about unit variance, and frequency augmentations their amplitude spectra.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

Augmentation = Callable[[Tensor], Tensor]


def _uniform(batch: Tensor, low: float = 0.0, high: float = 1.0) -> Tensor:
    """One number for each sample, as (batch, 1, 1)."""
    return batch.new_empty(len(batch), 1, 1).uniform_(low, high)


def _time(series: Tensor) -> Tensor:
    return torch.arange(series.shape[-1], device=series.device)


def _read_at(series: Tensor, points: Tensor) -> Tensor:
    """Read every channel at `points` (batch, 1, time)."""
    return series.gather(-1, points.expand_as(series))


@dataclass(frozen=True)
class Jitter:
    """Add Gaussian noise, whose deviation is drawn between 0 and `deviation`."""

    deviation: float = 0.1

    def __call__(self, series: Tensor) -> Tensor:
        return series.addcmul(torch.randn_like(series), _uniform(series, 0, self.deviation))


@dataclass(frozen=True)
class Scale:
    """Multiply each channel by a log-normal factor."""

    deviation: float = 0.1

    def __call__(self, series: Tensor) -> Tensor:
        return series * (self.deviation * torch.randn_like(series[..., :1])).exp()


@dataclass(frozen=True)
class Permute:
    """Cut at random points into at most `segments` pieces, and reorder those."""

    segments: int = 4

    def __call__(self, series: Tensor) -> Tensor:
        count, _, length = series.shape
        cuts = torch.randint(1, max(length, 2), (count, self.segments - 1, 1), device=series.device)
        segment = (_time(series) >= cuts).sum(1)
        rank = torch.rand(count, self.segments, device=series.device).gather(1, segment)
        in_order = (rank.diff() >= 0).all(1, keepdim=True)
        return _read_at(series, rank.where(~in_order, -rank).argsort(stable=True)[:, None])


@dataclass(frozen=True)
class Shift:
    """Rotate in time, either way, by at least a point and at most this `share` of the length."""

    share: float = 0.1

    def __call__(self, series: Tensor) -> Tensor:
        length = series.shape[-1]
        shift = _uniform(series, -self.share, self.share) * length
        shift = shift.abs().round().clamp(min=1).copysign(shift).long()
        return _read_at(series, (_time(series) + shift) % length)


@dataclass(frozen=True)
class Stretch:
    """Play up to `exp(log_rate)` times faster or slower, mirroring at the end."""

    log_rate: float = 0.2

    def __call__(self, series: Tensor) -> Tensor:
        last = series.shape[-1] - 1
        points = _time(series) * _uniform(series, -self.log_rate, self.log_rate).exp()
        points = (last - (points - last).abs()).clamp(min=0)
        before = points.long()
        after = (before + 1).clamp(max=last)
        return _read_at(series, before).lerp(_read_at(series, after), points - before)


@dataclass(frozen=True)
class Filter:
    """Apply a smooth random gain over frequency, as another sensor would.

    The log gain is Gaussian at each of `knots` frequencies, closer together at the low end, and
    linear between them.
    """

    deviation: float = 0.7
    knots: int = 6

    def __call__(self, series: Tensor) -> Tensor:
        spectrum = torch.fft.rfft(series)
        place = torch.linspace(0, 1, spectrum.shape[-1], device=series.device) ** 0.4
        knots = torch.arange(self.knots, device=series.device)[:, None]
        hats = (1 - (place * (self.knots - 1) - knots).abs()).clamp(min=0)
        log_gains = series.new_empty(len(series), 1, self.knots).normal_(0, self.deviation)
        return torch.fft.irfft(spectrum * (log_gains @ hats).exp(), series.shape[-1])


@dataclass(frozen=True)
class MixChannels:
    """Leak a little of each channel into the others, as a tilted sensor would."""

    deviation: float = 0.15

    def __call__(self, series: Tensor) -> Tensor:
        count, channels, _ = series.shape
        leaks = series.new_empty(count, channels, channels).normal_(0, self.deviation)
        return series.baddbmm(leaks, series)


@dataclass(frozen=True)
class RemoveFrequencies:
    """Set `count` random components of each channel to zero. `count` is the paper's E."""

    count: int = 1

    def __call__(self, amplitudes: Tensor) -> Tensor:
        present = amplitudes > 1e-3 * amplitudes.amax(-1, keepdim=True)  # these come first
        lots = torch.rand_like(amplitudes) + present
        chosen = lots.topk(min(self.count, amplitudes.shape[-1])).indices
        return amplitudes.scatter(-1, chosen, 0.0)


@dataclass(frozen=True)
class AddFrequencies:
    """Raise `count` random weak components of each channel to `alpha` times the largest."""

    count: int = 1
    alpha: float = 0.5

    def __call__(self, amplitudes: Tensor) -> Tensor:
        raised = self.alpha * amplitudes.amax(-1, keepdim=True)
        lots = torch.rand_like(amplitudes) + (amplitudes < raised)  # weak ones come first
        chosen = lots.topk(min(self.count, amplitudes.shape[-1])).indices
        return amplitudes.scatter(-1, chosen, amplitudes.gather(-1, chosen).maximum(raised))


@dataclass(frozen=True)
class OneOf:
    """Give each sample one of the `augmentations`, drawn uniformly."""

    augmentations: tuple[Augmentation, ...]

    def __call__(self, batch: Tensor) -> Tensor:
        choice = torch.randint(len(self.augmentations), (len(batch),), device=batch.device)
        result = torch.empty_like(batch)
        for index, augment in enumerate(self.augmentations):
            rows = (choice == index).nonzero()[:, 0]
            if len(rows):
                result[rows] = augment(batch[rows])
        return result


@dataclass(frozen=True)
class InTurn:
    """Give each sample all of the `augmentations`, one after another."""

    augmentations: tuple[Augmentation, ...]

    def __call__(self, batch: Tensor) -> Tensor:
        for augment in self.augmentations:
            batch = augment(batch)
        return batch
