"""TF-C's speed: inference beside MiniRocket, and pre-training beside a plain loop."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from gluonts_tfc.tfc import Preset, TFCClassifier, TFCEncoder
from gluonts_tfc.tfc.lightning_module import ViewSampler, make_views, views_loss
from gluonts_tfc.tfc.module import TFCModel
from gluonts_tfc.tfc.signals import read_signals


def run(quick: bool) -> list[dict[str, Any]]:
    """Rows of work, ours, peer, peer_name, unit and ratio, which is above 1 where we are faster."""
    shapes = [(20, 1, 178), (4_000, 1, 178), (2_000, 3, 128), (500, 1, 1_500)]
    rows = [row for shape in shapes[: 2 if quick else None] for row in _inference(shape)]
    pool = _signals((1_000, 1, 178))
    rows.append(_pretraining(pool, steps=10 if quick else 100))
    if not quick:
        seconds = _seconds(lambda: TFCEncoder(progress_bar=False).fit(_signals((1_000, 1, 1_500))))
        rows.append(_row("TFCEncoder.fit at the defaults, 1,000 x 1 x 1,500", seconds, "s"))
    return rows


def _signals(shape: tuple[int, int, int]) -> np.ndarray:
    rng = np.random.default_rng(0)
    rates = rng.uniform(0.05, 1, (*shape[:2], 1))
    return (np.sin(rates * np.arange(shape[2])) + rng.normal(0, 0.3, shape)).astype(np.float32)


def _seconds(work: Callable[[], Any], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def _row(
    work: str, ours: float, unit: str, peer: float | None = None, peer_name: str | None = None
) -> dict[str, Any]:
    ratio = None if peer is None else ours / peer
    return {
        "work": work,
        "ours": ours,
        "peer": peer,
        "peer_name": peer_name,
        "unit": unit,
        "ratio": ratio,
    }


def _inference(shape: tuple[int, int, int]) -> list[dict[str, Any]]:
    from aeon.classification.convolution_based import MiniRocketClassifier

    X = _signals(shape)
    train, labels = X[:20], np.arange(20) % 2
    ours = TFCClassifier(TFCEncoder(steps=0)).fit(train, labels)
    peer = MiniRocketClassifier(n_jobs=torch.get_num_threads(), random_state=0).fit(train, labels)
    pairs = {
        "TFCEncoder.transform": (ours.encoder_.transform, peer.pipeline_[0].transform),
        "TFCClassifier.predict": (ours.predict, peer.predict),
    }
    size = " x ".join(f"{each:,}" for each in shape)
    rows = []
    for work, calls in pairs.items():
        rates = [len(X) / _seconds(lambda call=call: call(X), repeats=3) for call in calls]
        rows.append(_row(f"{work}, {size}", rates[0], "series/s", rates[1], "MiniRocket"))
    return rows


def _pretraining(pool: np.ndarray, steps: int) -> dict[str, Any]:
    """The same network, losses, crops and batch on both sides. Ours includes Lightning's set-up."""
    preset = Preset(steps=steps, batch_size=128)
    TFCEncoder(replace(preset, steps=3), progress_bar=False).fit(pool)  # warms both sides up
    ours = _seconds(lambda: TFCEncoder(preset, progress_bar=False).fit(pool))
    plain = _seconds(lambda: _plain_loop(pool, preset))
    peer_name = "eager loop, per-sample augmentation"
    return _row("TF-C pre-training", steps / ours, "steps/s", steps / plain, peer_name)


def _plain_loop(pool: np.ndarray, preset: Preset) -> None:
    network = TFCModel(1, preset.architecture)
    optimizer = torch.optim.AdamW(network.parameters(), preset.lr)
    sampler = ViewSampler.over(read_signals(pool), 1, preset)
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
