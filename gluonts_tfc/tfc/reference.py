"""The training recordings in brief, to tell which are nearest to a new one, and how near."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from gluonts_tfc.tfc.readout import Parts

FEW_FEATURES = 256  # of each channel's shape: enough to flag, and small to save
_SHAPE_FLOOR = 0.01  # learned features are about 1, and rounding errors must stay small
_LEVEL_FLOOR = 0.2  # logs of amplitudes: a fifth louder is never strange
_SAMPLE = 500  # rows whose own nearest neighbours show what is usual
_MARGIN = 1.35  # a recording is unusual this far past the distance that nine in ten stay within


def sketch(parts: Parts, channels: int, features: int = FEW_FEATURES) -> tuple[Tensor, Tensor]:
    """Each channel's level, and an even selection of about so many learned `features`: its shape.

    Both are (series, channels, features). The paper's network has no level.
    """
    learned = [part[:, :channels] for name, part in parts.items() if name != "level"]
    step = -(-sum(part.shape[-1] for part in learned) // features)
    shape = torch.cat([part[..., ::step] * part.shape[-1] ** 0.5 for part in learned], -1)
    level = parts.get("level", shape[..., :0])[:, :channels]
    return level.cpu() * level.shape[-1] ** 0.5, shape.cpu()


def trust(scores: Tensor) -> Tensor:
    """The share of its confidence that a prediction keeps: about all, until it halves at 1.

    A trace always remains, so that the order of the classes does.
    """
    return (1 / (1 + scores**12)).clamp(min=0.02)


@dataclass(frozen=True)
class Reference:
    """Sketches, scaled so that a distance of 1 to the nearest is the limit of what is usual."""

    centre: Tensor  # (features,)
    scale: Tensor  # (features,)
    points: Tensor  # (series, features), with NaN for channels that were left out

    @classmethod
    def fit(cls, level: Tensor, shape: Tensor) -> "Reference":
        """Level and shape count alike: each in units of its change between similar recordings."""
        level, shape = level.flatten(1), shape.flatten(1)
        centre = shape.nanmean(0).nan_to_num()
        spread = (shape - centre).square().nanmean(0).sqrt().nan_to_num()
        # The fewer the recordings, the less a feature's own spread says about it.
        scale = 1 / (spread + (0.2 + 10 / len(shape)) * spread.mean() + _SHAPE_FLOOR)
        shapes = (shape - centre) * scale
        rows = torch.arange(0, len(shapes), -(-len(shapes) // _SAMPLE))
        distances, nearest = _distances_to_others(shapes, rows).min(1)
        # The floor is for training recordings that are copies of each other.
        scale = scale / distances.median().clamp(min=0.1 * shapes.shape[1] ** 0.5)
        changes = (level[rows] - level[nearest]).abs().nanmedian(0).values.nan_to_num()
        level_scale = 1 / (1.5 * changes + _LEVEL_FLOOR) / max(level.shape[1], 1) ** 0.5
        centre = torch.cat([level.nanmean(0).nan_to_num(), centre])
        scale = torch.cat([level_scale, scale])
        points = (torch.cat([level, shape], 1) - centre) * scale
        usual = _distances_to_others(points, rows).amin(1).quantile(0.9).clamp(min=1)
        # A few recordings understate how much others of their kind vary.
        limit = _MARGIN * usual * (1 + 3 / len(points))
        return cls(centre, scale / limit, points / limit)

    def distances(self, level: Tensor, shape: Tensor) -> Tensor:
        """(series, training series), over the channels that both have."""
        points = (torch.cat([level.flatten(1), shape.flatten(1)], 1) - self.centre) * self.scale
        return _distances(points, self.points)

    def own_distances(self) -> Iterator[Tensor]:
        """(a few training series, all of them) in turn, with infinity from each to itself."""
        for rows in torch.arange(len(self.points)).split(_SAMPLE):
            yield _distances_to_others(self.points, rows)


def _distances(points: Tensor, others: Tensor) -> Tensor:
    """Euclidean, from the features that both have, and vast where there is none.

    scikit-learn's `nan_euclidean_distances` is many times slower: it multiplies integer matrices.
    """
    has, others_have = ((~each.isnan()).double() for each in (points, others))
    points, others = points.double().nan_to_num(), others.double().nan_to_num()
    squares = points.square() @ others_have.T + has @ others.square().T - 2 * points @ others.T
    shares = has @ others_have.T / points.shape[1]
    return torch.where(shares > 0, (squares.clamp(min=0) / shares).sqrt(), 1e6).float()


def _distances_to_others(points: Tensor, rows: Tensor) -> Tensor:
    distances = _distances(points[rows], points)
    distances[range(len(rows)), rows] = torch.inf
    return distances
