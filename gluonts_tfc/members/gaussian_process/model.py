"""The process itself: its covariance, the warping of its values, its loss and its forecast.

Hyperparameters are logarithms, in a dictionary that all series of a task share.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from gluonts_tfc.core.quantiles import LEVELS
from gluonts_tfc.core.task import Task
from gluonts_tfc.members.gaussian_process.inputs import POINTS, Inputs

Hyperparameters = dict[str, Tensor]
# Each feature's inverse length scale at the start, in three terms: a lasting shape of the day and
# week, a finer or yearly one, and one that is led by the covariates.
_RELEVANCE = {
    "hour": (1, 4, 0.25),
    "weekday": (0.3, 0.1, 0.1),
    "day off": (1, 0.5, 0.3),
    "sunday": (0.5, 0.3, 0.3),
    "week": (0.3, 0.1, 0.1),
    "month": (0.1, 0.1, 0.1),
    "year": (0.3, 3, 0.3),
    "plain": (0.18, 0.1, 0.6),
    "smooth": (0.15, 0.05, 0.3),
}
_LEVEL_VARIANCE, _JITTER = 0.3, 3e-4
_ROWS_AT_ONCE = 96
_DRIFTS = 2  # further terms that read time alone
_EXPONENTS = (-30.0, 10.0)  # keeps clear of subnormal numbers, which are slow
_NORMAL = torch.special.ndtri(torch.tensor(LEVELS))
_SCORES = 1.08 * _NORMAL * (1 + 0.06 * _NORMAL**2)  # heavy-tailed errors of mean size 1


def initial(inputs: Inputs, task: Task) -> Hyperparameters:
    season, within_days = max(task.seasons[0], 4), task.days < 1
    relevance = [_RELEVANCE[name.rstrip(" 0123456789")] for name in inputs.features]
    values = {
        "relevance": relevance,
        "amplitudes": [0.5, 0.2, 0.2, 0.25, 0.3],
        "memories": [season * each for each in (120, 5 if within_days else 250, 40, 0.25, 12)],
        "slopes": [0.1 for name in inputs.features if name[-1].isdigit()],
        "slope_memory": 10 * season,
        "noise": 0.1 if within_days else 0.3,
        "log_shift": 0.2,
        "tail": 3.0,
    }
    return {name: torch.tensor(each, dtype=torch.float32).log() for name, each in values.items()}


class _SumOfExponentials(torch.autograd.Function):
    """The sum of exp(left @ right.T) over terms, with a third of the passes that autograd takes."""

    @staticmethod
    def forward(ctx: Any, left: Tensor, right: Tensor) -> Tensor:
        terms = (left @ right.mT).clamp_(*_EXPONENTS).exp_()
        ctx.save_for_backward(left, right, terms)
        return terms.sum(0)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        left, right, terms = ctx.saved_tensors
        terms.mul_(gradient)
        return terms @ right, terms.mT @ left


def cholesky(inputs: Inputs, logs: Hyperparameters) -> Tensor:
    """The factor of the (points, points) covariance. Each of its terms fades with time.

    It has three squared-exponential terms over the features, two drifts, a linear term over the
    covariates, a level and noise.
    """
    features, steps = torch.cat([*inputs.features.values()], 1), inputs.steps[:, None]
    widths = torch.tensor([each.shape[1] for each in inputs.features.values()])
    relevance = logs["relevance"].exp().repeat_interleave(widths, 0).T
    scaled = features * pad(relevance, (0, 0, 0, _DRIFTS))[:, None]  # (terms, points, features)
    own = logs["amplitudes"][:, None, None] - scaled.square().sum(-1, keepdim=True) / 2
    ages = steps / logs["memories"].exp()[:, None, None]
    # Below the diagonal, one product gives 2 log(amplitude) - |a - b|^2 / 2 - lag / memory.
    left = torch.cat([scaled, own - ages, torch.ones_like(own)], -1)
    right = torch.cat([scaled, torch.ones_like(own), own + ages], -1)
    # A few rows at a time skip most of the upper half, and stay in the processor's cache.
    ends = [*range(_ROWS_AT_ONCE, len(steps), _ROWS_AT_ONCE), len(steps)]
    blocks = [
        pad(_SumOfExponentials.apply(rows, right[:, :end]), (0, len(steps) - end))
        for rows, end in zip(left.split(_ROWS_AT_ONCE, 1), ends, strict=True)
    ]
    covariance = torch.cat(blocks) + _LEVEL_VARIANCE
    if count := len(logs["slopes"]):
        scaled, ages = (
            features[:, -count:] * logs["slopes"].exp(),
            steps / logs["slope_memory"].exp(),
        )
        covariance = covariance.addcmul(scaled @ scaled.T, (ages.T - ages).clamp(*_EXPONENTS).exp())
    covariance.diagonal().add_((2 * logs["noise"]).exp() + _JITTER)
    if covariance.requires_grad:  # the factor reads the lower half, but its gradient covers both
        covariance = covariance.tril() + covariance.tril(-1).T
    factor, failure = torch.linalg.cholesky_ex(covariance)
    if failure:  # float32 was too coarse
        factor = torch.linalg.cholesky(covariance + 1e-3 * covariance.diagonal().diag())
    return factor


@dataclass
class Warp:
    """A shifted logarithm for skew, then an inverse hyperbolic sine for heavy tails."""

    inputs: Inputs
    logs: Hyperparameters

    def __post_init__(self) -> None:
        values, least = self.inputs.values, self.inputs.shift
        self.shift = None if least is None else least + self.logs["log_shift"].exp() * values.mean()
        plain = values if self.shift is None else (values + self.shift).log()
        self.centre = plain.mean()
        deviation = 1.25 * (plain - self.centre).abs().mean() + 1e-6
        self.width = deviation * (self.logs["tail"].exp() + 0.3)
        scaled = (plain - self.centre) / self.width
        self.spread = scaled.asinh().std() + 1e-4
        self.scores = scaled.asinh() / self.spread
        slopes = -(self.width * self.spread).log() - scaled.square().log1p() / 2
        self.log_slopes = slopes if self.shift is None else slopes - plain

    def inverse(self, scores: Tensor) -> Tensor:
        """Both functions grow fast, so the result is kept within a range of the values seen."""
        plain = self.centre + self.width * (scores * self.spread).clamp(-20, 20).sinh()
        values = plain if self.shift is None else plain.exp() - self.shift
        low, high = self.inputs.values.aminmax()
        return values.clamp(2 * low - high, 2 * high - low)


def _past_forecasts(
    factor: Tensor, innovations: Tensor, steps: Tensor, horizon: int
) -> tuple[Tensor, Tensor, slice]:
    """Errors and deviations of forecasts from origins a horizon apart, at the latest points.

    Such an error is made of the innovations since its origin: a diagonal block of the factor.
    """
    latest = slice(max(int((steps < steps[-1] - POINTS // 2).sum()), len(steps) // 4), len(steps))
    origins = steps[latest].div(horizon, rounding_mode="floor")
    blocks = factor[latest, latest] * (origins[:, None] == origins)
    return blocks @ innovations[latest], blocks.square().sum(1).sqrt(), latest


def _innovations(factor: Tensor, scores: Tensor) -> Tensor:
    seen = factor[: len(scores), : len(scores)]
    return torch.linalg.solve_triangular(seen, scores[:, None], upper=False)[:, 0]


def loss(inputs: Inputs, logs: Hyperparameters, horizon: int, phase: int) -> Tensor:
    """The negative log-likelihood of Laplace errors: half one step ahead, half up to `horizon`."""
    warp, factor = Warp(inputs, logs), cholesky(inputs, logs)
    innovations = _innovations(factor, warp.scores)
    errors, deviations, latest = _past_forecasts(factor, innovations, inputs.steps + phase, horizon)
    near = (factor.diagonal().log() - warp.log_slopes).mean() + innovations.abs().mean().log()
    far = (deviations.log() - warp.log_slopes[latest]).mean() + (
        errors / deviations
    ).abs().mean().log()
    return (near + far) / 2


def forecast(inputs: Inputs, logs: Hyperparameters, factor: Tensor, season: int) -> Tensor:
    """(horizon, LEVELS). Bands follow the series' recent errors at that point of the season."""
    warp, count = Warp(inputs, logs), len(inputs.values)
    innovations, horizon = _innovations(factor, warp.scores), len(factor) - count
    errors, deviations, latest = _past_forecasts(factor, innovations, inputs.steps[:count], horizon)
    sizes, steps = (errors / deviations).abs(), inputs.steps[latest]
    recency = (steps / (5 * max(horizon, 7))).exp().clamp(min=1e-6)
    scale = sizes @ recency / recency.sum()
    if season > 1:
        apart = (inputs.steps[count:, None] - steps + season // 2) % season - season // 2
        nearness = (-(apart / max(season / 16, 0.3)).square() / 2).clamp(*_EXPONENTS).exp()
        prior = 10 * max(season / 12, 1)  # points at which a phase's own errors count half
        scale = (
            scale * (nearness @ sizes / (sizes.mean() + 1e-9) + prior) / (nearness.sum(1) + prior)
        )
    spread = factor[count:, count:].square().sum(1).sqrt() * scale
    return warp.inverse((factor[count:, :count] @ innovations)[:, None] + spread[:, None] * _SCORES)
