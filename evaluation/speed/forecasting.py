"""DATSING's speed beside neuralforecast's NBEATS and Chronos-2, and how it grows with the data."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from estimators.datsing.m4 import m4_file
from evaluation.forecasting import peers
from evaluation.forecasting.models import datsing
from evaluation.forecasting.tasks import competition
from evaluation.speed.timing import measure, row
from gluonts_tfc import DATSINGEstimator, TFCEstimator
from gluonts_tfc.datasets.synthetic import synthetic_series

_PEER = "neuralforecast NBEATS"
_IMPORTS = ("gluonts_tfc.softdtw", "torch, pandas, gluonts.model", "gluonts.torch")
_PEER_BATCH, _PEER_STEPS = 1_024, 1_000


def run(quick: bool, m4: Path | None = None) -> Iterator[dict[str, Any]]:
    task = competition("tourism_quarterly")
    data, few = next(task.groups()), task.select(np.arange(5))
    datsing(few, 0)  # warms the process

    # With `quick`, the peer takes a tenth of its steps, and its time is multiplied by ten.
    steps = _PEER_STEPS // 10 if quick else _PEER_STEPS
    model, frame = peers.nbeats_model(8, 0, max_steps=steps), peers.nbeats_frame(task.histories)
    peer = measure(lambda: model.fit(frame))
    peer = peer._replace(seconds=peer.seconds * _PEER_STEPS / steps)
    ours = measure(lambda: datsing(task, 0))
    points = model.predict()["NBEATS"].to_numpy().reshape(-1, 8, 1).repeat(9, -1)
    note = f"MASE {task.score(ours.result)['MASE']:.3f} against {task.score(points)['MASE']:.3f}"
    yield row("train and predict, tourism quarterly", ours, peer, _PEER, note=note)
    ours = measure(lambda: datsing(few, 0), 3)
    yield row("train and predict, 5 series", ours, peer, _PEER, note="peer's time on all 427")
    if m4 is not None:
        ours = measure(lambda: datsing(task, 0, source=m4_file(m4, "Quarterly"), pretrained=None))
        yield row("pre-train on M4 quarterly, train and predict", ours, peer, _PEER)
    ours = measure(lambda: list(TFCEstimator("Q", 8).train(data).predict(data)))
    yield row("TFCEstimator: pre-train, train and predict", ours, peer, _PEER)

    shape = {"members": 1, "width": 512, "layers": 4, "context_length": 16}
    same_size = DATSINGEstimator(
        "Q",
        8,
        source=data,
        pretrained=None,
        pretrain_steps=100,
        batch_size=_PEER_BATCH // 2,
        **shape,
    )
    counts = (100 * _PEER_BATCH, _PEER_STEPS * _PEER_BATCH)
    work = "training, 2.4M weights, batch 1,024"
    yield row(work, measure(same_size.pretrain), peer, _PEER, counts, "windows/s")

    predictor = DATSINGEstimator("Q", 8).train(data)
    ours = measure(lambda: list(predictor.predict(data)), 20)
    peers.chronos(few, 0)
    for name, other in [
        ("Chronos-2", measure(lambda: peers.chronos(task, 0))),
        (_PEER, measure(model.predict, 20)),
    ]:
        yield row("predict, tourism quarterly", ours, other, name, (427, 427), "series/s")

    each = DATSINGEstimator("Q", 8, scope="series")
    singly = measure(lambda: [each.train([entry]) for entry in data[:10]])
    ours = measure(lambda: each.train(data))
    yield row('scope="series", 427 series', ours, singly, "one by one", (427, 10), "series/s")
    yield from _growth(data, scale=10 if quick else 1)
    yield from _cold_starts()


def _generated(count: int, seed: int) -> list[dict[str, Any]]:
    start, sizes = pd.Period("2000", "Q"), [10_000] * (count // 10_000) or [count]
    chunks = (synthetic_series(size, 40, (4, 1), seed + i) for i, size in enumerate(sizes))
    return [{"start": start, "target": each} for chunk in chunks for each in np.float32(chunk)]


def _growth(data: list[dict[str, Any]], scale: int) -> Iterator[dict[str, Any]]:
    for count in (100_000 // scale, 1_000_000 // scale):
        estimator = DATSINGEstimator("Q", 8, source=_generated(count, 1_000))
        note = f"packed data: {count * 40 * 4 / 1e6:.0f} MB"
        yield row(
            f"train, {count:,} source series", measure(partial(estimator.train, data)), note=note
        )
    for count in (10_000 // scale, 100_000 // scale):
        target = _generated(count, 2_000)
        trained = measure(partial(DATSINGEstimator("Q", 8).train, target))
        yield row(f"train, {count:,} target series", trained)
        forecasts = trained.result.predict(target)
        yield row(
            f"predict, {count:,} target series", measure(partial(sum, (1 for _ in forecasts)))
        )


def _cold_starts() -> Iterator[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "sales.csv")
        dates = pd.period_range("2020-01", periods=48, freq="M", name="date")
        pd.DataFrame(synthetic_series(5, 48, (12, 1)).T, dates, list("abcde")).to_csv(table)
        forecast = ["forecast", str(table), "--horizon", "12", "--output", f"{folder}/forecast.csv"]
        for work, arguments in [
            ("gluonts-tfc --help", ["-m", "gluonts_tfc", "--help"]),
            *((f"import {names}", ["-c", f"import {names}"]) for names in _IMPORTS),
            ("gluonts-tfc forecast, 5 series", ["-m", "gluonts_tfc", *forecast]),
        ]:
            start = partial(
                subprocess.run, [sys.executable, *arguments], check=True, capture_output=True
            )
            yield row(f"new process: {work}", measure(start, 2))
        uncached = os.environ | {"NUMBA_CACHE_DIR": f"{folder}/cache"}
        yield row(f"new process: {work}, first run", measure(partial(start, env=uncached)))
