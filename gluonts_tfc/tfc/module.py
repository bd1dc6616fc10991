"""TF-C's networks: the two encoders with their projectors, and a forecaster on top of them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from gluonts_tfc.network import Encoding, EnsembleLinear, ForecastNetwork
from gluonts_tfc.network.scaling import LINE_COUNT, PROFILE_COUNT, Window
from gluonts_tfc.tfc.pooling import amplitude_spectrum, band_power, means, peaks, segment_means

Norm = Callable[[int], nn.Module]
_FREQUENCY_SEGMENTS = 8


class Block(NamedTuple):
    """Convolution, max-pooling by two if `pool`, normalisation and ReLU."""

    width: int
    kernel: int
    stride: int
    pool: bool = True


@dataclass(frozen=True)
class Architecture:
    """The network's sizes.

    Parameters
    ----------
    time_blocks, frequency_blocks
        The blocks of each encoder.
    bands
        The frequency encoder reads the log power in this many bands. With `None` it reads the
        amplitude of every frequency.
    projector
        The hidden and the output width of each projector.
    shared_only
        Whether the embedding is just the projectors' outputs, as in the paper.
    batch_norm
        Whether to normalise over the batch, which learns faster, or over the features, which
        keeps no statistics that could go stale in adaptation.
    """

    time_blocks: tuple[Block, ...] = (
        Block(32, 9, 1),
        Block(64, 5, 1),
        Block(128, 5, 1),
        Block(160, 3, 1, pool=False),
    )
    frequency_blocks: tuple[Block, ...] = (Block(32, 7, 1), Block(48, 5, 1), Block(64, 3, 1))
    bands: int | None = 128
    projector: tuple[int, int] = (128, 64)
    shared_only: bool = False
    batch_norm: bool = True


class Embeddings(NamedTuple):
    """(batch, features) each: the paper's h_T, h_F, z_T and z_F."""

    time: Tensor
    frequency: Tensor
    shared_time: Tensor
    shared_frequency: Tensor


class ConvolutionalEncoder(nn.Module):
    """Maps (batch, channels, points) to the (batch, points, width) output of every block."""

    def __init__(self, channels: int, blocks: tuple[Block, ...], norm: Norm) -> None:
        super().__init__()
        self.convolutions, self.norms = nn.ModuleList(), nn.ModuleList()
        self.pools = [pool for *_, pool in blocks]
        for width, kernel, stride, _ in blocks:
            # Only two-dimensional layers have the channels-last kernels, which are faster.
            self.convolutions.append(
                nn.Conv2d(channels, width, (1, kernel), (1, stride), (0, kernel // 2))
            )
            self.norms.append(norm(width))
            channels = width
        self.widths = [width for width, *_ in blocks]

    def forward(self, inputs: Tensor) -> list[Tensor]:
        # `contiguous` would leave one channel with strides that torch takes for channels-first.
        hidden = inputs.mT.clone(memory_format=torch.contiguous_format)
        maps = []
        for convolution, norm, pool in zip(self.convolutions, self.norms, self.pools, strict=True):
            hidden = _convolve(convolution, hidden)
            hidden = _max_of_pairs(hidden) if pool else hidden
            hidden = norm(hidden.flatten(0, 1)).relu_().view_as(hidden)
            maps.append(hidden)
        return maps


class TFCModel(nn.Module):
    """Embeds series of `channels` channels and of any length, scaled to about unit variance.

    A `multiscale` network has one channel, and is trained and read on the forms of `scales.py`.
    """

    def __init__(self, channels: int, architecture: Architecture, multiscale: bool = False) -> None:
        super().__init__()
        self.channels = channels
        self.architecture = architecture
        self.multiscale = multiscale
        norm: Norm = nn.BatchNorm1d if architecture.batch_norm else nn.LayerNorm
        self.time_encoder = ConvolutionalEncoder(channels, architecture.time_blocks, norm)
        # One more channel tells the convolutions which frequency they are at.
        self.frequency_encoder = ConvolutionalEncoder(
            channels + 1, architecture.frequency_blocks, norm
        )
        time_width = sum(self.time_encoder.widths)
        frequency_width = _FREQUENCY_SEGMENTS * self.frequency_encoder.widths[-1]
        # Outputs of a ReLU all point one way; cosines tell them apart only once they are centred.
        self.time_norm = norm(time_width)
        self.frequency_norm = norm(frequency_width)
        self.time_projector = _projector(time_width, *architecture.projector, norm)
        self.frequency_projector = _projector(frequency_width, *architecture.projector, norm)

    def forward(self, series: Tensor, amplitudes: Tensor | None = None) -> Embeddings:
        """Embed `series` (batch, channels, time) and `amplitudes`, by default their spectra."""
        amplitudes = amplitude_spectrum(series) if amplitudes is None else amplitudes
        return self.project(self.time_encoder(series), self.read_spectrum(amplitudes))

    def read_spectrum(self, amplitudes: Tensor) -> Tensor:
        """The frequency encoder's features in eight stretches of the spectrum, side by side."""
        if self.architecture.bands is not None:
            amplitudes = (band_power(amplitudes, self.architecture.bands) + 1e-4).log() / 4 + 0.5
        count, _, points = amplitudes.shape
        place = torch.linspace(-1, 1, points, device=amplitudes.device).expand(count, 1, -1)
        maps = self.frequency_encoder(torch.cat([amplitudes, place], 1))
        return segment_means(maps[-1], _FREQUENCY_SEGMENTS).flatten(1)

    def project(self, maps: list[Tensor], frequency: Tensor) -> Embeddings:
        """From the time encoder's `maps` and the output of `read_spectrum`."""
        time = means(maps) + peaks(maps) / 4 if self.multiscale else means(maps)
        time, frequency = self.time_norm(time), self.frequency_norm(frequency)
        return Embeddings(
            time, frequency, self.time_projector(time), self.frequency_projector(frequency)
        )


class TFCNetwork(ForecastNetwork):
    """One `TFCModel`, shared by an ensemble of dense heads.

    A head reads the window's embedding beside the window itself. It forecasts a free curve, plus
    a mix of the window's own seasonal profiles, levels and slopes.
    """

    kind = "tfc"

    def __init__(
        self,
        input_length: int,
        horizon: int,
        members: int,
        width: int,
        architecture: dict[str, Any],
    ) -> None:
        super().__init__(input_length, horizon, members, width, architecture=architecture)
        self.encoder = TFCModel(2, Architecture(**architecture))
        inputs = input_length + 2 * self.encoder.architecture.projector[-1]
        self.first = EnsembleLinear(members, inputs, width, gain=0.5)
        self.layers = nn.ModuleList(EnsembleLinear(members, width, width) for _ in range(2))
        self.sizes = [horizon, PROFILE_COUNT, LINE_COUNT]
        self.outputs = EnsembleLinear(members, width, sum(self.sizes), gain=0.05)

    def encode(self, window: Window, context: Tensor) -> Encoding:
        embeddings = self.encoder(rescale(window_channels(window)))
        shared = [normalize(embeddings.shared_time), normalize(embeddings.shared_frequency)]
        features = torch.cat(shared, -1).float().unflatten(0, (self.members, -1))
        hidden = (self.first(torch.cat([window.values, features], -1)) + context).relu()
        for layer in self.layers:
            hidden = hidden + layer(hidden).relu()
        free, of_profiles, of_lines = self.outputs(hidden).float().split(self.sizes, -1)
        parts = {
            "generic": free,
            "season": (of_profiles[..., None] * window.profiles[..., -self.horizon :]).sum(-2),
            "trend": (of_lines[..., None] * window.lines).sum(-2),
        }
        return Encoding(parts, hidden, features)


def window_channels(window: Window) -> Tensor:
    """(members * batch, 2, time): the course without its season, and the changes with it."""
    return torch.stack([window.values, window.changes], -2).flatten(0, 1)


def rescale(series: Tensor) -> Tensor:
    """Standardise (batch, channels, time), so that two crops cannot be matched by their level."""
    centred = series - series.mean(-1, keepdim=True)
    return centred * (centred.square().mean((1, 2), keepdim=True) + 1e-8).rsqrt()


def _convolve(layer: nn.Module, maps: Tensor) -> Tensor:
    """A `Conv2d` of height 1 along the points of (batch, points, width).

    On a CPU it runs in the weights' own type at any `precision`: with AVX-512, torch 2.13's
    bfloat16 convolution returns wrong gradients for a stride of 2 on a map of one point.
    """
    maps = maps.to(layer.get_parameter("weight").dtype) if maps.is_cpu else maps
    with torch.autocast("cpu", enabled=False):
        return layer(maps[:, None].permute(0, 3, 1, 2)).squeeze(2).mT


def _max_of_pairs(maps: Tensor) -> Tensor:
    """Halve (batch, points, width). torch's own max-pooling takes longer than the convolutions."""
    if maps.shape[1] == 1:
        return maps
    if maps.shape[1] % 2:
        maps = maps[:, 1:]
    first, second = maps.unflatten(1, (-1, 2)).unbind(2)
    # The same value, but `maximum` has a slow gradient.
    return first + (second - first).relu_() if maps.requires_grad else first.maximum(second)


def _projector(inputs: int, hidden: int, outputs: int, norm: Norm) -> nn.Module:
    return nn.Sequential(
        nn.Linear(inputs, hidden),
        norm(hidden),
        nn.ReLU(inplace=True),
        nn.Linear(hidden, outputs),
    )
