"""Weigh the candidate models, and calibrate their blend, on the target's own latest history."""

import itertools
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from gluonts_tfc.core.quantiles import LEVELS, MEDIAN
from gluonts_tfc.network.losses import Loss, seasonal_error, window_losses
from gluonts_tfc.series import PackedSeries
from gluonts_tfc.series.windows import Cuts, Windows

MODELS = ("zero_shot", "adapted", "target_only")
_PRIOR_STRENGTH = 10.0
_HALF_TRUSTED_POINTS = 4_000
# Series share their calendar, so one cut-off never tells much more than this many windows would.
_MAX_EVIDENCE = 50
_CALIBRATION_DOUBT = 60  # windows at which a measured width is believed halfway
_MAX_WINDOWS = 2_048
_MAX_CUT_OFFS, _WANTED_WINDOWS = 4, 32
_GRID_STEPS = 10


def self_reliance(target: PackedSeries) -> float:
    """From 0 to 1: how far the target is large enough to learn from."""
    return 1 / (1 + (_HALF_TRUSTED_POINTS / float(target.lengths.sum())) ** 1.5)


def prior_weights(target: PackedSeries, pretrained: bool, bundled: bool) -> dict[str, float]:
    """The blend before any evidence: the more data, the more weight on what trained on it.

    The bundled weights are known to travel well, and keep more weight than any others.
    """
    if not pretrained:
        return {"adapted": 0.5, "target_only": 0.5}
    learned = self_reliance(target) * (0.65 if bundled else 0.9)
    return dict(zip(MODELS, (1 - learned, 0.6 * learned, 0.4 * learned), strict=True))


def held_out_points(target: PackedSeries, horizon: int) -> np.ndarray:
    """How many of each series' latest points judge the models: more where series are few."""
    cut_offs = min(_MAX_CUT_OFFS, -(-_WANTED_WINDOWS // len(target)))
    several = np.minimum(cut_offs, target.lengths // (4 * horizon)) * horizon
    return np.maximum(several, np.minimum(horizon, target.lengths // 3))


@dataclass(frozen=True)
class Evidence:
    """Windows on which forecasts (windows, horizon, levels) are judged."""

    history: Tensor
    future: Tensor
    scale: Tensor
    loss: Loss

    @classmethod
    def at(cls, windows: Windows, cuts: Cuts, season_length: int, loss: Loss) -> "Evidence":
        history, future = windows.gather(cuts[:: -(-len(cuts) // _MAX_WINDOWS) or 1])
        scale = seasonal_error(history, season_length)
        usable = (scale[:, 0] > 0) & future.isfinite().any(-1)
        return cls(history[usable], future[usable], scale[usable], loss)

    @classmethod
    def held_out(
        cls, windows: Windows, points: np.ndarray, season_length: int, loss: Loss
    ) -> "Evidence":
        """Windows that tile each series' last `points`."""
        remaining = torch.from_numpy(points)[:, None] - windows.horizon * torch.arange(
            _MAX_CUT_OFFS
        )
        rows, tiles = (remaining > 0).nonzero(as_tuple=True)
        cuts = Cuts(rows, windows.lengths[rows] - remaining[rows, tiles])
        return cls.at(windows, cuts, season_length, loss)

    def __len__(self) -> int:
        return len(self.future)

    @property
    def amount(self) -> float:
        """How many independent, whole windows this is worth. Long windows tell more."""
        whole = float(self.future.isfinite().float().mean(-1).sum())
        return whole / (1 + whole / _MAX_EVIDENCE) * min(self.future.shape[-1] / 8, 4)

    def losses(self, quantiles: Tensor) -> Tensor:
        return window_losses(quantiles, self.future, self.scale, self.loss)

    def influence(self, quantiles: Tensor) -> Tensor:
        """Window weights that keep wild windows from ruling a sum of losses."""
        losses = self.losses(quantiles)
        return 1 / (losses + 3 * losses.median() + 1e-9)


def mix(forecasts: dict[str, Tensor], weights: dict[str, float]) -> Tensor:
    return torch.stack([weight * forecasts[name] for name, weight in weights.items()]).sum(0)


def blend_weights(
    forecasts: dict[str, Tensor], evidence: Evidence, prior: dict[str, float]
) -> dict[str, float]:
    """The mean of all blends, each weighted by a Dirichlet prior and by how well it did."""
    steps = itertools.product(range(_GRID_STEPS + 1), repeat=len(prior))
    grid = torch.tensor([each for each in steps if sum(each) == _GRID_STEPS]) / _GRID_STEPS
    influence = evidence.influence(mix(forecasts, prior))
    stacked = torch.stack([forecasts[name] for name in prior], -1)
    losses = torch.stack([evidence.losses(stacked @ weights) @ influence for weights in grid])
    concentration = _PRIOR_STRENGTH * torch.tensor(list(prior.values()))
    log_prior = (grid + 0.2 / _GRID_STEPS).log() @ (concentration - 1)
    belief = (log_prior - evidence.amount * (losses + 1e-9).log()).softmax(0)
    weights = (belief @ grid).double()
    return dict(zip(prior, (weights / weights.sum()).tolist(), strict=True))


def interval_widths(quantiles: Tensor, evidence: Evidence) -> list[float]:
    """A factor for each level's distance from the median, which lowers the pinball loss.

    One factor is fitted for the 80% band and one for the 95% band, and both are shrunk towards 1.
    """
    levels = torch.tensor(LEVELS)
    median = quantiles[..., MEDIAN, None]
    weights = evidence.influence(quantiles)[:, None, None] / evidence.scale[..., None]
    factors = torch.linspace(-0.8, 0.8, 33).exp()

    def best_log_factor(tail: float) -> float:
        pair = [LEVELS.index(tail), -1 - LEVELS.index(tail)]
        offsets = factors[:, None, None, None] * (quantiles[..., pair] - median)
        errors = evidence.future[..., None] - median - offsets
        pinball = torch.maximum(levels[pair] * errors, (levels[pair] - 1) * errors)
        best = float(factors[(pinball * weights).nansum((1, 2, 3)).argmin()].log())
        # One calm period is weak proof that the next will be calm too.
        return max(best, best / 2)

    trust = evidence.amount / (evidence.amount + _CALIBRATION_DOUBT)
    inner = trust * best_log_factor(0.1)
    outer = inner + trust * (trust * best_log_factor(0.025) - inner)
    tails = np.minimum(LEVELS, 1 - np.array(LEVELS))
    return np.exp(np.interp(tails, [0.025, 0.1], [outer, inner])).tolist()
