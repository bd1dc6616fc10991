"""TF-C's speed: inference beside MiniRocket, and pre-training beside a plain loop."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from evaluation.speed.timing import measure, row
from gluonts_tfc.tfc import Preset, TFCClassifier, TFCEncoder
from gluonts_tfc.tfc.lightning_module import views_loss
from gluonts_tfc.tfc.module import TFCModel
from gluonts_tfc.tfc.signals import read_signals
from gluonts_tfc.tfc.views import ViewSampler, make_views


def run(quick: bool, m4: Path | None = None) -> list[dict[str, Any]]:
    shapes = [(20, 1, 178), (1_000, 1, 178), (200, 3, 128), (200, 1, 1_500)]
    rows = [each for shape in shapes[: 2 if quick else None] for each in _inference(shape)]
    rows.append(_pretraining(_signals((1_000, 1, 178)), steps=10 if quick else 100))
    if not quick:
        fit = partial(TFCEncoder(progress_bar=False).fit, _signals((1_000, 1, 1_500)))
        rows.append(row("TFCEncoder.fit at the defaults, 1,000 x 1 x 1,500", measure(fit)))
    return rows


def _signals(shape: tuple[int, int, int]) -> np.ndarray:
    rng = np.random.default_rng(0)
    rates = rng.uniform(0.05, 1, (*shape[:2], 1))
    return (np.sin(rates * np.arange(shape[2])) + rng.normal(0, 0.3, shape)).astype(np.float32)


def _inference(shape: tuple[int, int, int]) -> list[dict[str, Any]]:
    from aeon.classification.convolution_based import MiniRocketClassifier

    X = _signals(shape)
    train, labels = X[:20], np.arange(20) % 2
    ours = TFCClassifier().fit(train, labels)
    peer = MiniRocketClassifier(n_jobs=torch.get_num_threads(), random_state=0).fit(train, labels)
    pairs = {
        "TFCEncoder.transform": (ours.encoder_.transform, peer.pipeline_[0].transform),
        "TFCClassifier.predict": (ours.predict, peer.predict),
    }
    size = " x ".join(f"{each:,}" for each in shape)
    rows = []
    for work, calls in pairs.items():
        sides = [measure(partial(call, X), repeats=30 if len(X) < 100 else 3) for call in calls]
        rows.append(row(f"{work}, {size}", *sides, "MiniRocket", (len(X), len(X)), "series/s"))
    return rows


def _pretraining(pool: np.ndarray, steps: int) -> dict[str, Any]:
    """The same network, losses, crops and batch on both sides. Ours includes Lightning's set-up."""
    preset = Preset(steps=steps, batch_size=64)
    TFCEncoder(replace(preset, steps=3), progress_bar=False).fit(pool)  # warms both sides up
    ours = measure(lambda: TFCEncoder(preset, progress_bar=False).fit(pool))
    plain = measure(lambda: _plain_loop(pool, preset))
    peer_name = "eager loop, per-sample augmentation"
    return row("TF-C pre-training", ours, plain, peer_name, (steps, steps), "steps/s")


def _plain_loop(pool: np.ndarray, preset: Preset) -> None:
    network = TFCModel(1, preset.architecture, preset.multiscale)
    optimizer = torch.optim.AdamW(network.parameters(), preset.lr)
    sampler = ViewSampler(read_signals(pool), 1, preset)
    for step in range(preset.steps):
        crops = sampler.crops(preset.crops[step % len(preset.crops)])
        samples = [make_views(a[None], b[None], preset) for a, b in zip(*crops, strict=True)]
        batch = {
            name: torch.stack([sample[name] for sample in samples], 1).flatten(0, 1)
            for name in samples[0]
        }
        optimizer.zero_grad()
        views_loss(network, preset.objective, batch).backward()
        optimizer.step()
