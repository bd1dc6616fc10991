"""From a network's feature maps to the named parts of an embedding.

A part is (series, sources, features). A source is what the network reads at once: a channel or a
mixture of two for a multi-scale network, and a group of channels for any other. A part that is
read several times is named "kind/scale/form", as in "peak/0/slope".
"""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn.functional import normalize

from gluonts_tfc.tfc.module import Embeddings, TFCModel, rescale
from gluonts_tfc.tfc.pooling import (
    amplitude_spectrum,
    band_power,
    means,
    peaks,
    rhythm,
    root,
    segment_means,
)
from gluonts_tfc.tfc.scales import FORMS, Lengths, forms, resize, scale_lengths
from gluonts_tfc.tfc.signals import Signals

Parts = dict[str, Tensor]
_LEVEL_BANDS = 7
_MAX_MIXED_PAIRS = 3
_COURSE_POINTS = 32
_LONGEST = 2_000_000  # points, whose feature maps take about 2 GB
_SMOOTH_FORMS = 2  # values and slope; in the other forms, place and spectrum are mostly noise
_POINTS_AT_ONCE = 2**14  # so that the feature maps stay in the processor's cache
_CHANNELS_AT_ONCE = 512  # at most 70 MB of embeddings


def describe(
    network: TFCModel, signals: Signals, task: Lengths, left_out: Tensor | None = None
) -> Parts:
    """The parts of the series' embeddings. Each depends on its own series alone.

    The `task`'s lengths set a multi-scale network's zoom. Its sources are NaN where they hold a
    channel that is `left_out` (series, channels).
    """
    if network.multiscale and signals.lengths.max() > _LONGEST:
        row = int(signals.lengths.argmax())
        raise ValueError(
            f"Series {signals.ids[row]!r} has {int(signals.lengths[row]):,} points, but we read "
            f"at most {_LONGEST:,} at once. Cut it with --window or Recordings.windows."
        )
    parts: Parts = {}
    for rows in signals.batches():
        if network.multiscale:
            found = _read_scales(network, signals, rows, task)
        else:
            found = _read_groups(network, signals, rows)
        for name, part in found.items():
            part = part.unflatten(0, (len(rows), -1))
            if name not in parts:
                parts[name] = part.new_empty(len(signals), *part.shape[1:])
            parts[name][rows] = part
    if network.multiscale and left_out is not None and left_out.any():
        spoilt = left_out.float() @ mixing_matrix(signals.channels).abs().T > 0
        for part in parts.values():
            part[spoilt] = torch.nan
    return parts


def plain_parts(signals: Signals, level: Tensor) -> list[Tensor]:
    """What a network that sees only standardised shapes cannot tell a classifier.

    These are each channel's `level` with its lead over the channel before, and its course in its
    own units. A channel whose `level` is NaN is NaN in both.
    """
    level = level[:, : signals.channels]
    course = torch.empty(*level.shape[:2], _COURSE_POINTS)
    for rows in signals.batches():
        series, levels = signals.whole(rows, signals.channels)
        divisor, size = levels[..., :2].exp().split(1, -1)
        outline = resize(series.flatten(0, 1), _COURSE_POINTS).unflatten(0, (len(rows), -1))
        course[rows] = outline * divisor + levels[..., 2:] * size
    course = course.to(level.device).masked_fill(level[..., :1].isnan(), torch.nan)
    leads = [level - level.roll(1, 1)] if signals.channels > 1 else []
    return [torch.cat([level, *leads], -1), course]


def in_turn(signals: Signals) -> Iterator[Signals]:
    """A few series at a time, so that memory does not grow with their number."""
    count = -(-_CHANNELS_AT_ONCE // signals.channels)
    return map(signals.take, torch.arange(len(signals)).split(count))


def mixing_matrix(channels: int) -> Tensor:
    """(sources, channels): each channel, then the sums and differences of a few neighbours.

    Those show how channels move together, which no single one does.
    """
    own = torch.eye(channels)
    pairs = min(channels * (channels - 1) // 2, _MAX_MIXED_PAIRS)
    first = torch.arange(pairs) * channels // max(pairs, 1)
    second = (first + 1) % channels
    return torch.cat([own, own[first] + own[second], own[first] - own[second]])


def loudness(series: Tensor, levels: Tensor) -> Tensor:
    """(batch, channels, 10): `Signals.levels`, and the log amplitude in seven bands."""
    power = band_power(amplitude_spectrum(series), _LEVEL_BANDS)
    return torch.cat([levels, (power + 1e-8).log() / 2 + levels[..., :1]], -1)


def _read_groups(network: TFCModel, signals: Signals, rows: Tensor) -> Parts:
    device = next(network.parameters()).device
    series, levels = (each.to(device) for each in signals.whole(rows, network.channels))
    maps, spectrum = network.time_encoder(series), network.read_spectrum(amplitude_spectrum(series))
    shared = _shared(network.project(maps, spectrum))
    if network.architecture.shared_only:
        return shared
    regularity, period = rhythm(root(maps[1]))
    parts = {
        "level": loudness(series, levels).flatten(1),
        "mean": means(maps),
        "peak": peaks(maps[1:]) / 2,
        "position": root(segment_means(maps[1], 6)).flatten(1),
        "regularity": regularity,
        "period": period,
        "spectrum": spectrum,
    }
    return _evened(parts) | shared


def _read_scales(network: TFCModel, signals: Signals, rows: Tensor, task: Lengths) -> Parts:
    device = next(network.parameters()).device
    series, levels = signals.whole(rows, signals.channels)
    # Each channel's own spread replaces the divisor, which depends on the other channels too.
    spreads = series.square().mean(-1, keepdim=True).add(1e-12).log() / 2
    levels = torch.cat([levels[..., :1] + spreads, levels[..., 1:]], -1)
    mixing = mixing_matrix(signals.channels)
    levels = (mixing.abs() / mixing.abs().sum(1, keepdim=True) @ levels).flatten(0, 1)
    sources = rescale((mixing @ series).flatten(0, 1)[:, None])
    lengths = scale_lengths(series.shape[-1], task)
    count = -(-_POINTS_AT_ONCE // (len(FORMS) * lengths[1]))
    pieces = [_read_channel(network, each, lengths, device) for each in sources[:, 0].split(count)]
    level = loudness(sources, levels[:, None])[:, 0].to(device)
    return _evened({"level": level}) | {
        name: torch.cat([piece[name] for piece in pieces]) for name in pieces[0]
    }


def _read_channel(
    network: TFCModel, series: Tensor, lengths: list[int], device: torch.device
) -> Parts:
    """`series` is (batch, time), on the CPU."""
    count, parts = len(series), {}
    native = forms(series, series.shape[-1]).to(device)
    amplitudes = amplitude_spectrum(native[:, :_SMOOTH_FORMS]).flatten(0, 1)[:, None]
    spectra = network.read_spectrum(amplitudes).unflatten(0, (count, -1))
    for scale, length in enumerate(lengths):
        inputs = native if length == series.shape[-1] else forms(series, length).to(device)
        names = FORMS[:_SMOOTH_FORMS] if scale == len(lengths) - 1 else FORMS
        maps = network.time_encoder(inputs[:, : len(names)].transpose(0, 1).flatten(0, 1)[:, None])
        late = maps[-2:]  # the earlier blocks add nothing to these
        pooled = {
            "mean": means(late),
            "peak": peaks(late) / 2,
            "position": root(segment_means(maps[-1][: _SMOOTH_FORMS * count], 4)).flatten(1),
        }
        for kind, features in pooled.items():
            for form, part in zip(names, features.split(count), strict=False):
                parts[f"{kind}/{scale}/{form}"] = part
        of_values = [block[:count] for block in maps]
        if scale == 0:
            shared = _shared(network.project(of_values, spectra[:, 0]))
        if scale == 1:
            regularity, period = rhythm(root(of_values[1]))
    parts = dict(sorted(parts.items())) | {"regularity": regularity, "period": period}
    for form, spectrum in zip(FORMS, spectra.unbind(1), strict=False):
        parts[f"spectrum/0/{form}"] = root(spectrum)
    return _evened(parts) | shared


def _shared(embeddings: Embeddings) -> Parts:
    return {
        "shared_time": normalize(embeddings.shared_time) / 5,
        "shared_frequency": normalize(embeddings.shared_frequency) / 5,
    }


def _evened(parts: Parts) -> Parts:
    """Scaled so that, in a distance, the wider parts do not drown the others."""
    return {name: part / part.shape[1] ** 0.5 for name, part in parts.items()}
