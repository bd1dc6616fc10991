"""A linear classifier for many features and few labels."""

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.linear_model import RidgeCV
from torch import Tensor, nn

_PENALTIES = (0.25, 1.0, 4.0)
_EVIDENCE_ROWS = 500
_EVIDENCE_ROUNDS = 3  # run to convergence, it trusts too few parts


class Probe(nn.Module):
    """Maps embeddings (series, features) to logits (series, classes)."""

    centre: Tensor
    scale: Tensor

    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(features))
        self.register_buffer("scale", torch.ones(features))
        self.weight = nn.Parameter(torch.zeros(features, classes))
        self.bias = nn.Parameter(torch.zeros(classes))

    def forward(self, embeddings: Tensor) -> Tensor:
        return torch.addmm(self.bias, (embeddings - self.centre) * self.scale, self.weight)


def fit_probe(parts: list[np.ndarray], labels: np.ndarray) -> Probe:
    """Ridge regression on the classes `labels` (0, 1, ...) from `parts`, side by side.

    Each part, (series, features), is weighted by how well it explains the labels. The penalty
    and the sharpness of the probabilities come from leave-one-out predictions.
    """
    indicators = np.eye(labels.max() + 1)[labels]
    centres = [part.mean(0, dtype=np.float64) for part in parts]
    scales = [_unit_scale(part) for part in parts]
    parts = [(part - c) * s for part, c, s in zip(parts, centres, scales, strict=True)]
    gains = np.sqrt(_part_weights(parts, indicators, labels))
    features = np.hstack([part * gain for part, gain in zip(parts, gains, strict=True)])

    ridge = RidgeCV(_PENALTIES, scoring="neg_mean_squared_error", store_cv_results=True)
    ridge.fit(features, indicators)
    held_out = ridge.cv_results_[..., _PENALTIES.index(ridge.alpha_)]
    sharpness = _sharpness(held_out, indicators)

    probe = Probe(features.shape[1], indicators.shape[1])
    state = {
        "centre": np.concatenate(centres),
        "scale": np.concatenate([s * gain for s, gain in zip(scales, gains, strict=True)]),
        "weight": sharpness * ridge.coef_.T,
        "bias": sharpness * ridge.intercept_,
    }
    probe.load_state_dict({name: torch.from_numpy(value) for name, value in state.items()})
    return probe


def _unit_scale(part: np.ndarray) -> np.ndarray:
    """Factors that even out the features and give the whole part a variance of at most 1."""
    spread = part.std(0, dtype=np.float64)
    scale = 1 / (spread + 0.1 * spread.mean() + 3e-4)  # rounding errors must stay small
    return scale / max(float(np.linalg.norm(spread * scale)), 1.0)


def _part_weights(
    parts: list[np.ndarray], indicators: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    """Prior variances of the parts, summing to 1, by MacKay's updates of the evidence."""
    rows = np.argsort(labels, kind="stable")[:: -(-len(labels) // _EVIDENCE_ROWS)]
    targets = indicators[rows] - indicators[rows].mean(0)
    targets /= targets.std() + 1e-12
    kernels = np.stack([*(part[rows] @ part[rows].T for part in parts), np.eye(len(rows))])
    variances = np.append(np.full(len(parts), 1 / len(parts)), 0.2)  # the last is the noise's
    for _ in range(_EVIDENCE_ROUNDS):
        precision = np.linalg.inv(np.tensordot(variances, kernels, 1) + 10)  # 10: the intercept
        duals = precision @ targets
        explained = np.tensordot(kernels, duals @ duals.T / targets.shape[1])
        variances = variances * explained / (np.tensordot(kernels, precision) + 1e-12) + 1e-4
    return variances[:-1] / variances[:-1].sum()


def _sharpness(scores: np.ndarray, indicators: np.ndarray) -> float:
    """The factor that turns held-out scores into logits, with Platt's guard against certainty."""
    count, classes = indicators.shape
    targets = (count * indicators + 1) / (count + classes)
    fit = minimize_scalar(
        lambda factor: -(targets * log_softmax(factor * scores, 1)).sum(), bounds=(1, 50)
    )
    return float(fit.x)
