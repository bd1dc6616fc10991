"""From feature maps and spectra of any length to vectors of one size."""

import torch
from scipy.fft import next_fast_len
from torch import Tensor
from torch.nn.functional import avg_pool1d


def _power(spectrum: Tensor) -> Tensor:
    return spectrum.real.square().addcmul(spectrum.imag, spectrum.imag)


def amplitude_spectrum(series: Tensor) -> Tensor:
    """(..., time // 2 + 1) amplitudes, on a scale that does not follow the length."""
    return _power(torch.fft.rfft(series, norm="ortho")).sqrt()


def band_power(amplitudes: Tensor, bands: int) -> Tensor:
    """Mean power in triangular bands, which widen with the square root of the frequency."""
    power = amplitudes.square()
    if (excess := power.shape[-1] // 4096) > 1:  # finer than any band, and costly to weigh
        power = avg_pool1d(power, excess)
    bins, device = power.shape[-1], power.device
    edges = torch.linspace(0, 1, bands + 2, device=device).square() * (bins - 1)
    widths = ((edges[2:] - edges[:-2]) / 2).clamp(min=1)
    distances = torch.arange(bins, device=device)[:, None] - edges[1:-1]
    weights = (1 - distances.abs() / widths).clamp(min=0)
    return power @ (weights / weights.sum(0))


def root(activity: Tensor) -> Tensor:
    """Evens out rare and common features. The offset bounds the gradient at zero."""
    return (activity + 0.01).sqrt()


def means(maps: list[Tensor]) -> Tensor:
    """The root of each feature's mean over time, for `maps` of (batch, time, width)."""
    return root(torch.cat([block.mean(1) for block in maps], 1))


def peaks(maps: list[Tensor]) -> Tensor:
    return torch.cat([block.amax(1) for block in maps], 1)


def segment_means(maps: Tensor, segments: int) -> Tensor:
    """Means of `maps` (batch, time, width) over equal stretches, as (batch, segments, width)."""
    length, device = maps.shape[1], maps.device
    edges = torch.linspace(0, length, segments + 1, device=device)[:, None]
    covered = (edges - torch.arange(length, device=device)).clamp(0, 1)
    return (covered.diff(dim=0) * (segments / length)).expand(len(maps), -1, -1) @ maps


def rhythm(maps: Tensor) -> tuple[Tensor, Tensor]:
    """How strongly `maps` (batch, time, width) repeat, and how soon.

    A repeat shows as a rebound of the autocorrelation from its lowest value so far. Means and
    peaks cannot see that: they are the same for regular and irregular beats.

    Returns
    -------
    Each feature's best rebound within an eighth, a quarter and a half of the length, as
    (batch, 3 * width); and that of their mean autocorrelation within each of 16 lags.
    """
    length = maps.shape[1]
    longest = length // 2
    size = next_fast_len(length + longest, real=True)  # no lag that we read wraps around
    centred = (maps - maps.mean(1, keepdim=True)).float().mT
    covariance = torch.fft.irfft(_power(torch.fft.rfft(centred, size)), size)[..., : longest + 1]
    correlation = covariance / (covariance[..., :1] + 1e-3 * length)

    def best_rebound(curves: Tensor, octaves: int, count: int) -> Tensor:
        lags = (longest * torch.logspace(-octaves, 0, count, base=2, device=maps.device)).long()
        return (curves - curves.cummin(-1).values).cummax(-1).values[..., lags]

    return best_rebound(correlation, 2, 3).flatten(1), best_rebound(correlation.mean(1), 4, 16)
