"""Soft-DTW's speed: `cdist` beside aeon, and the approximate search beside the full scan."""

from pathlib import Path
from typing import Any

import numba
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from evaluation.speed.timing import Measurement, measure, row
from gluonts_tfc import softdtw
from gluonts_tfc.datasets import load_dataset

LENGTHS = (12, 24, 48, 96, 256, 1_000)
WINDOW = 24
NEIGHBOURS = 50


def run(quick: bool, m4: Path | None = None) -> list[dict[str, Any]]:
    """Both sides use numba's thread count.

    Real windows come from M4 quarterly where `m4` names its folder, and otherwise from M3
    monthly, which has fewer.
    """
    rows = [
        _cdist(length, queries, ragged, cells=2e7 if quick else 3e8)
        for length in ((24, 96) if quick else LENGTHS)
        for queries, ragged in [(32, False), (1, False), (32, True), (1, True)]
    ]
    data = load_dataset(m4 / "Quarterly-train.csv.gz" if m4 else "competition:m3_monthly")
    series = [entry["target"] for entry in data.train]
    # No query shares a series with the pool, where its overlapping windows would be easy finds.
    queries = _windows(series[::10], 100 if quick else 1_000)
    pool = _windows([x for i, x in enumerate(series) if i % 10], 50_000 if quick else 1_000_000)
    rows.append(_nearest(queries, pool, scanned=20 if quick else 100))
    rows.append(_nearest(queries, pool[:20_000], scanned=20 if quick else 200))
    return rows


def _normalised(rows: np.ndarray) -> np.ndarray:
    return (rows - rows.mean(1, keepdims=True)) / rows.std(1, keepdims=True)


def random_walks(count: int, length: int, ragged: bool, seed: int) -> Any:
    """Normalised random walks. Ragged ones have from half to one and a half times the length."""
    rng = np.random.default_rng(seed)
    walks = _normalised(rng.normal(size=(count, length * 3 // 2 if ragged else length)).cumsum(1))
    if not ragged:
        return walks
    lengths = rng.integers(length // 2, length * 3 // 2 + 1, count) if count > 1 else [length]
    return [walk[:n].copy() for walk, n in zip(walks, lengths, strict=True)]


def _cdist(length: int, queries: int, ragged: bool, cells: float) -> dict[str, Any]:
    from aeon.distances import soft_dtw_pairwise_distance

    def aeon(a: Any, b: Any) -> np.ndarray:
        # aeon shares its first argument among threads, so the pool goes there.
        first, second = ([x[None] for x in s] if ragged else s[:, None] for s in (b, a))
        return soft_dtw_pairwise_distance(first, second, n_jobs=numba.config.NUMBA_NUM_THREADS)

    count = min(max(64, int(cells / queries / length**2)), 200_000)
    a, b = random_walks(queries, length, ragged, 0), random_walks(count, length, ragged, 1)
    # aeon gets a part of the work, and is compared by its rate.
    share = max(2, count // 60 * 2)
    few = a[: max(1, int(cells / 30 / share / length**2 + 0.5))]
    softdtw.cdist(a[:1], b[:2]), aeon(a[:1], b[:2])  # warms both sides up
    ours, peer = measure(lambda: softdtw.cdist(a, b), 3), measure(lambda: aeon(few, b[:share]), 2)
    counts = sum(map(len, a)) * sum(map(len, b)), sum(map(len, few)) * sum(map(len, b[:share]))
    kind = "ragged around" if ragged else "length"
    work = f"softdtw.cdist, {queries} x {count:,}, {kind} {length:,}"
    return row(work, ours, peer, "aeon", counts, "cells/s")


def _windows(series: list[np.ndarray], count: int) -> np.ndarray:
    windows = np.concatenate([sliding_window_view(x, WINDOW) for x in series if len(x) >= WINDOW])
    varying = np.flatnonzero(np.ptp(windows, axis=1) > 0)
    chosen = np.random.default_rng(0).permutation(varying)[:count]
    return _normalised(windows[chosen].astype(np.float64)).astype(np.float32)


def _nearest(queries: np.ndarray, pool: np.ndarray, scanned: int) -> dict[str, Any]:
    def search(count: int, approximate: bool) -> Measurement:
        return measure(
            lambda: softdtw.nearest(queries[:count], pool, NEIGHBOURS, approximate=approximate)
        )

    softdtw.nearest(queries[:1], pool[:20_000], approximate=True)
    ours, one, several = search(len(queries), True), search(1, False), search(scanned, False)
    # The scan's set-up is paid once, however many queries follow.
    each = (several.seconds - one.seconds) / (scanned - 1)
    full = several._replace(seconds=one.seconds + each * (len(queries) - 1))
    pairs = zip(several.result[1], ours.result[1][:scanned], strict=True)
    recall = np.mean([np.isin(*pair).mean() for pair in pairs])
    work = f"softdtw.nearest, approximate, {len(queries):,} in {len(pool):,} windows of {WINDOW}"
    note = f"recall {recall:.3f} at k = {NEIGHBOURS}; scan and recall from {scanned} queries"
    return row(work, ours, full, "our full scan", (len(queries),) * 2, "queries/s", note)
