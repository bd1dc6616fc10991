"""A stage of a backbone's training: its batches, its loss and its schedule."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from estimators.datsing.mishaps import Chances
from estimators.datsing.paths import Source, draw_paths
from estimators.datsing.soap import Soap
from gluonts_tfc.core.files import replacing
from gluonts_tfc.core.quantiles import LEVELS
from gluonts_tfc.network import ForecastNetwork
from gluonts_tfc.network.long import LongWindow, read_windows
from gluonts_tfc.network.losses import window_losses

BATCH_SIZE = 768
_WARM_UP_STEPS, _COOLING_SHARE, _WEIGHT_DECAY, _SAVE_EVERY = 50, 0.5, 0.05, 100
_LOW, _HIGH = LEVELS.index(0.1), LEVELS.index(0.9)


class Stage(NamedTuple):
    steps: int
    lr: float
    seed: int
    mishaps: Chances
    steps_a_window: int  # that are scored
    cycles_ahead: int  # nine windows in ten reach at most this many of their longest cycle ahead,
    least_ahead: int  # or this many steps if that is more


def draw_batch(
    sources: list[Source], stage: Stage, context: int, horizon: int, rng: np.random.Generator
) -> tuple[LongWindow, Tensor]:
    """Windows (2, size / 2), read both ways, and the future at some steps of each."""
    size, count = BATCH_SIZE, stage.steps_a_window
    paths = draw_paths(sources, stage.mishaps, size, context, horizon, rng)
    usual = (stage.cycles_ahead * paths.seasons.max(1)).clip(stage.least_ahead, horizon)
    longest = np.where(rng.random(size) < 0.1, horizon, usual)
    reach = np.minimum(count * (longest / count) ** rng.random(size), paths.reach)
    # Distinct steps that thin out with distance, or the few that there are, more than once.
    order = np.arange(count)
    spare = (reach[:, None] - count + 0.999).clip(0)
    shares = (order + rng.random((size, count))) / count
    steps = (order + spare * shares**1.5).astype(int) % paths.reach[:, None]
    future = np.take_along_axis(paths.future, steps, 1)
    history, seasons, at, ahead = (
        torch.from_numpy(each).unflatten(0, (2, -1))
        for each in (paths.history, paths.seasons, steps, future)
    )
    return read_windows(history, seasons, at), ahead


def loss(network: ForecastNetwork, window: LongWindow, future: Tensor) -> tuple[Tensor, Tensor]:
    """The objective, and the same loss on a scale that no weight affects, for the log.

    The objective is the pinball loss over the forecast's own width. So a window that can be
    forecast almost exactly teaches as much as a noisy one.
    """
    # One member learns both ways of reading.
    window = LongWindow(*(part.flatten(0, 1)[None] for part in window))
    future = future.flatten(0, 1)[None]
    with torch.autocast("cpu", torch.bfloat16):
        quantiles = network.forecast(window).quantiles
    with torch.no_grad():
        unit = window.restore(window.centre + window.unit) - window.restore(window.centre)
        unit = unit.mean(-1, keepdim=True) + 1e-5 * window.magnitude
        width = (quantiles[..., _HIGH] - quantiles[..., _LOW]) / 2.5
        scale = 0.5 * (width + width.mean(-1, keepdim=True)) + 0.05 * unit
    losses = window_losses(quantiles[..., None, :], future[..., None], scale[..., None], "quantile")
    fixed = (losses.detach() * scale).mean(-1) / unit[..., 0].clamp(min=1e-30)
    return losses.mean(), (fixed + 0.05).log().mean().exp()


def fit(
    network: ForecastNetwork,
    sources: list[Source],
    stage: Stage,
    checkpoint: Path,
) -> Iterator[tuple[int, float]]:
    """Train, going on from `checkpoint` if it exists. Yields the step and the loss at each save."""
    steps, lr, context = stage.steps, stage.lr, network.input_length
    optimizer, done = Soap(network.parameters(), lr, _WEIGHT_DECAY), 0
    if checkpoint.exists():
        done, weights, moments = torch.load(checkpoint, weights_only=True)
        network.load_state_dict(weights)
        optimizer.load_state_dict(moments)
    total = 0.0
    for step in range(done + 1, steps + 1):
        cooling = (steps + 1 - step) / (_COOLING_SHARE * steps)
        optimizer.param_groups[0]["lr"] = lr * min(step / _WARM_UP_STEPS, 1, cooling)
        rng = np.random.default_rng([stage.seed, step])
        objective, logged = loss(
            network, *draw_batch(sources, stage, context, network.horizon, rng)
        )
        optimizer.zero_grad()
        objective.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 0.5, error_if_nonfinite=True)
        optimizer.step()
        total += float(logged)
        if step % _SAVE_EVERY == 0:
            with replacing(checkpoint) as partial:
                torch.save((step, network.state_dict(), optimizer.state_dict()), partial)
            yield step, total / _SAVE_EVERY
            total = 0.0
