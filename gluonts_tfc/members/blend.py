"""Weigh the members, and calibrate their blend, on the target's own latest history."""

from dataclasses import dataclass, field

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from gluonts_tfc.core.quantiles import LEVELS, MEDIAN
from gluonts_tfc.members.base import Member
from gluonts_tfc.members.evidence import Evidence, forecast_with_each
from gluonts_tfc.series import PackedSeries

_DIRICHLET_CONCENTRATION = 10.0
_PRIOR_SAMPLE_SIZE = 60  # observations at which a measured width is believed halfway


@dataclass(frozen=True)
class Blend:
    """How members are put together, and the held-out losses that this was chosen on."""

    weights: dict[str, float]
    # A factor for each level's distance from the median.
    widths: list[float] = field(default_factory=lambda: [1.0] * len(LEVELS))
    validation_loss: dict[str, float] = field(default_factory=dict)
    validation_windows: int = 0
    restrained: bool = True  # whether members are kept near the one with the most weight

    def predict(self, members: dict[str, Member], series: PackedSeries, horizon: int) -> Tensor:
        """(series, horizon, LEVELS) in packed units."""
        weights = {name: weight for name, weight in self.weights.items() if weight > 0}
        forecasts = forecast_with_each({name: members[name] for name in weights}, series, horizon)
        if self.restrained:
            forecasts = _restrain(forecasts, max(weights, key=weights.__getitem__))
        quantiles = mix(forecasts, weights)
        median = quantiles[..., MEDIAN, None]
        return median + (quantiles - median) * quantiles.new_tensor(self.widths)

    def parts(
        self, members: dict[str, Member], series: PackedSeries, horizon: int
    ) -> dict[str, np.ndarray]:
        """The weighted mean of each part, over the members that can tell their parts."""
        used = [(members[name], weight) for name, weight in self.weights.items() if weight > 0]
        told = [(member.parts(series, horizon), weight) for member, weight in used]
        total = sum(weight for parts, weight in told if parts)
        return {
            name: np.sum([parts[name] * weight for parts, weight in told if name in parts], 0)
            / total
            for name in dict.fromkeys(name for parts, _ in told for name in parts)
        }


def _restrain(forecasts: dict[str, Tensor], leader: str) -> dict[str, Tensor]:
    """Keep all within the leader's outer quantiles, widened by their span and the series' peak.

    A network that has seen little can be out by a factor of thousands on an unusual history, which
    would show in the blend under the smallest weight.
    """
    low, high = forecasts[leader].aminmax(dim=-1, keepdim=True)
    margin = high - low + 1
    return {name: each.clamp(low - margin, high + margin) for name, each in forecasts.items()}


def mix(forecasts: dict[str, Tensor], weights: dict[str, float]) -> Tensor:
    """The weighted mean of each quantile."""
    return torch.stack([weight * forecasts[name] for name, weight in weights.items()]).sum(0)


@torch.enable_grad()
def blend_weights(
    forecasts: dict[str, Tensor], evidence: Evidence, prior: dict[str, float]
) -> dict[str, float]:
    """The most probable weights under a Dirichlet prior with the mean `prior`.

    The pinball loss is that of Laplace errors. With their scale unknown, n observations of mean
    loss L have the likelihood L ** -n. The mode is taken over the weights' logits, where it is
    `prior` itself if there is no evidence.
    """
    robust = evidence.robust_weights(mix(forecasts, prior))
    stacked = torch.stack([forecasts[name] for name in prior], -1)
    mean = torch.tensor(list(prior.values()), dtype=torch.float64)

    def negative_log_posterior(point: np.ndarray) -> tuple[float, np.ndarray]:
        logits = torch.tensor(point, requires_grad=True)
        loss = evidence.losses(stacked @ logits.softmax(0).float()).double() @ robust.double()
        log_prior = _DIRICHLET_CONCENTRATION * mean @ logits.log_softmax(0)
        value = evidence.sample_size * (loss + 1e-9).log() - log_prior
        return value.item(), torch.autograd.grad(value, logits)[0].numpy()

    options = {"maxfun": 40, "ftol": 1e-6}
    best = minimize(negative_log_posterior, mean.log(), (), "L-BFGS-B", True, options=options)
    return dict(zip(prior, torch.tensor(best.x).softmax(0).tolist(), strict=True))


def interval_widths(quantiles: Tensor, evidence: Evidence) -> list[float]:
    """A factor for each level's distance from the median, which lowers the pinball loss.

    One factor is fitted for the 80% band and one for the 95% band, and both are shrunk towards 1.
    """
    levels = torch.tensor(LEVELS)
    median = quantiles[..., MEDIAN, None]
    weights = evidence.robust_weights(quantiles)[:, None, None] / evidence.scale[..., None]
    factors = torch.linspace(-0.8, 0.8, 33).exp()

    def best_log_factor(tail: float) -> float:
        pair = [LEVELS.index(tail), -1 - LEVELS.index(tail)]
        offsets = factors[:, None, None, None] * (quantiles[..., pair] - median)
        errors = evidence.future[..., None] - median - offsets
        pinball = torch.maximum(levels[pair] * errors, (levels[pair] - 1) * errors)
        best = float(factors[(pinball * weights).nansum((1, 2, 3)).argmin()].log())
        # Narrowing counts half, as one calm period is weak proof that the next will be calm too.
        return max(best, best / 2)

    trust = evidence.sample_size / (evidence.sample_size + _PRIOR_SAMPLE_SIZE)
    inner = trust * best_log_factor(0.1)
    outer = inner + trust * (trust * best_log_factor(0.025) - inner)
    tails = np.minimum(LEVELS, 1 - np.array(LEVELS))
    return np.exp(np.interp(tails, [0.025, 0.1], [outer, inner])).tolist()
