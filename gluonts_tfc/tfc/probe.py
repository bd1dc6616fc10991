"""A classifier for many features and few labels: ridge regression on bounded features."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from torch import Tensor, nn

_PENALTY = 0.02  # beside features of unit length
_INTERCEPT = 10.0  # its prior variance
_FEW_FEATURES = 32
_WAVES = 256
_EVIDENCE_ROWS = 400
_EVIDENCE_ROUNDS = 3  # run to convergence, it trusts too few parts
_CALIBRATION_ROWS = 400
_FOLDS = 5
# Past either size, models of separate shares of the rows are averaged. That keeps the time linear
# in their number, and the memory near a gigabyte.
_ROWS_AT_ONCE, _NUMBERS_AT_ONCE = 3_000, 200_000_000


class Probe(nn.Module):
    """Maps the parts of embeddings, (series, sources, features) each, to logits.

    NaN marks a source that is left out. The last parts, of the sizes `curved`, are also read
    through a Gaussian kernel, by random Fourier features. A probe that is not `bounded` is plainly
    linear, as those in saved format 1 are.
    """

    centre: Tensor
    scale: Tensor

    def __init__(
        self, features: int, classes: int, curved: Sequence[int] = (), bounded: bool = True
    ) -> None:
        super().__init__()
        self.curved, self.bounded = list(curved), bounded
        self.register_buffer("centre", torch.zeros(features))
        self.register_buffer("scale", torch.ones(features))
        self.weight = nn.Parameter(torch.zeros(features + 2 * _WAVES * len(curved), classes))
        self.bias = nn.Parameter(torch.zeros(classes))
        generator = torch.Generator().manual_seed(0)
        for index, size in enumerate(curved):
            waves = torch.randn(size, _WAVES, generator=generator) / size**0.5
            self.register_buffer(f"waves{index}", waves)

    def forward(self, parts: list[Tensor]) -> Tensor:
        logits: Tensor = self.bias
        first = 0
        for features in self.features(parts):
            logits = logits + features @ self.weight[first : first + features.shape[1]]
            first += features.shape[1]
        return logits

    def features(self, parts: list[Tensor]) -> Iterator[Tensor]:
        sizes = [part[0].numel() for part in parts]
        pieces = zip(parts, self.centre.split(sizes), self.scale.split(sizes), strict=True)
        for index, (part, centre, scale) in enumerate(pieces, len(self.curved) - len(parts)):
            deviations = (part.flatten(1) - centre).nan_to_num() * scale
            yield _bound(deviations.view_as(part)) if self.bounded else deviations
            if index >= 0:
                phases = deviations.clamp(-1e3, 1e3) @ self.get_buffer(f"waves{index}")
                yield torch.cat([phases.cos(), phases.sin()], 1) / _WAVES**0.5


def fit_probe(
    read: Callable[[np.ndarray], list[Tensor]], labels: np.ndarray, curved: int = 0
) -> Probe:
    """Learn the classes `labels` (0, 1, ...), with calibrated probabilities.

    `read` gives the parts of the embeddings at some rows, of which the last few are `curved`.
    """
    sizes = [part.numel() for part in read(np.arange(1))]
    width, classes = sum(sizes), labels.max() + 1
    probe = Probe(width, classes, sizes[len(sizes) - curved :])
    shares = _deal(labels, min(_ROWS_AT_ONCE, max(_NUMBERS_AT_ONCE // width, 10 * classes)))
    for rows in shares:
        parts = read(rows)
        if rows is shares[0]:
            probe.centre, probe.scale = map(torch.cat, zip(*map(_standardiser, parts), strict=True))
        features, parts = list(probe.features(parts)), []
        if rows is shares[0]:
            sharpness = _sharpness(features, labels[rows], classes)
        weight, bias = _ridge(features, labels[rows], classes)
        probe.weight.data += sharpness / len(shares) * weight
        probe.bias.data += sharpness / len(shares) * bias
    return probe


def _standardiser(part: Tensor) -> tuple[Tensor, Tensor]:
    """What to subtract from a part's features, and then to multiply them by. Both are flat."""
    centre = part.nanmean(0)
    spread = (part - centre).square_().nanmean(0).sqrt()
    # Few labels say little about each feature's own spread, and rounding errors must stay small.
    floor = 0.2 * (spread + 1.5e-3 * centre.abs()).nanmean(-1, keepdim=True)
    return centre.nan_to_num().flatten(), (1 / (spread + floor)).nan_to_num(0, 0).flatten()


def _bound(deviations: Tensor) -> Tensor:
    """Squash standardised features, so that none can outvote the rest, and flatten them."""
    _, sources, width = deviations.shape
    features = deviations.tanh()
    # Many features are read by their direction alone; a few also by how far out they lie.
    power = 0.3 if width <= _FEW_FEATURES else features.square().mean(-1, keepdim=True) + 0.003
    return (features * (power * width * sources) ** -0.5).flatten(1)


def _deal(labels: np.ndarray, most: int) -> list[np.ndarray]:
    """Rows in equal shares of at `most` that many, each with its share of every class."""
    order, hands = np.argsort(labels, kind="stable"), math.ceil(len(labels) / most)
    return [np.sort(order[hand::hands]) for hand in range(hands)]


def _ridge(features: list[Tensor], labels: np.ndarray, classes: int) -> tuple[Tensor, Tensor]:
    """Weights and biases, under a prior that favours the features and parts that tell most."""
    indicators = torch.eye(classes)[labels]
    gains = [_relevance(each, indicators) for each in features]
    rows = _deal(labels, _EVIDENCE_ROWS)[0]
    scaled = (each[rows] * gain for each, gain in zip(features, gains, strict=True))
    kernels = torch.stack([each @ each.T for each in scaled])
    size = kernels.diagonal(0, 1, 2).mean() + 1e-12
    kernels /= size
    shares = _part_weights(kernels, indicators[rows])
    gains = [gain * (share / size).sqrt() for gain, share in zip(gains, shares, strict=True)]
    if len(rows) == len(labels):
        kernel = torch.tensordot(shares, kernels, 1)
    else:
        kernel = torch.zeros(len(labels), len(labels))
        for each in map(torch.mul, features, gains):
            kernel.addmm_(each, each.T)
    kernel = kernel.double() + _INTERCEPT
    kernel.diagonal().add_(_PENALTY)
    duals = torch.cholesky_solve(indicators.double(), torch.linalg.cholesky(kernel))
    weights = [
        gain[:, None].square() * (each.T @ duals.float())
        for each, gain in zip(features, gains, strict=True)
    ]
    return torch.cat(weights), _INTERCEPT * duals.sum(0).float()


def _relevance(features: Tensor, indicators: Tensor) -> Tensor:
    """Larger for a feature that varies much between the classes and little within them.

    Both sums of squares are in units of the feature's variance. The constants stand for a few
    rows that tell nothing, so that with few labels all features stay about equal.
    """
    count = len(features)
    centred = features - features.mean(0)
    sizes = indicators.sum(0).clamp(min=1)[:, None]
    between = ((indicators.T @ centred).square() / sizes).sum(0)
    between *= (count - 1) / (centred.square_().sum(0) + 1e-12)
    return (between + 4).sqrt() / (count - 1 - between + 8)


def _part_weights(kernels: Tensor, indicators: Tensor) -> Tensor:
    """Prior variances of the parts, summing to 1, by MacKay's updates of the evidence."""
    targets = (indicators - indicators.mean(0)).double()
    targets /= targets.std() + 1e-12
    variances, noise = torch.full((len(kernels),), 1 / len(kernels)), 0.2
    for _ in range(_EVIDENCE_ROUNDS):
        covariance = torch.tensordot(variances, kernels, 1).double() + _INTERCEPT
        covariance.diagonal().add_(noise)
        precision = torch.cholesky_inverse(torch.linalg.cholesky(covariance))
        duals = precision @ targets
        misfit = duals @ duals.T / targets.shape[1]
        explained, expected = (
            torch.tensordot(kernels, each.float()) for each in (misfit, precision)
        )
        variances = variances * explained.clamp(min=0) / expected.clamp(min=1e-6) + 1e-4
        noise = noise * float(misfit.trace() / precision.trace()) + 1e-3
    return variances / variances.sum()


def _sharpness(features: list[Tensor], labels: np.ndarray, classes: int) -> float:
    """The factor from scores to logits: the likeliest for held-out rows, under a log-normal prior.

    A fold takes as many rows from each class: leaving out one row alone would make its class the
    rarest. A class's only row is never held out, so with one label a class the prior decides.
    """
    rows = _deal(labels, max(_CALIBRATION_ROWS, 4 * classes))[0]
    rows = rows[np.argsort(labels[rows], kind="stable")]
    labels = labels[rows]
    folds = (np.arange(len(rows)) - np.searchsorted(labels, labels)) % _FOLDS
    folds[np.bincount(labels)[labels] == 1] = -1
    scores = np.zeros((len(rows), classes))
    for fold in set(folds) - {-1}:
        held = folds == fold
        weight, bias = _ridge([each[rows[~held]] for each in features], labels[~held], classes)
        scores[held] = (
            torch.cat([each[rows[held]] for each in features], 1) @ weight + bias
        ).numpy()
    usual = math.log(0.5 + 3.4 * math.log(classes))  # fitted on the UCR archive's training splits

    def cost(log_factor: float) -> float:
        logs = log_softmax(math.exp(log_factor) * scores, 1)[range(len(rows)), labels]
        return (log_factor - usual) ** 2 / (2 * 0.5**2) - logs.sum()

    return math.exp(minimize_scalar(cost, bounds=(-1, 5)).x)
