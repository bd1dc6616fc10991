"""Source series that copy a target series, and so could leak its future.

Short windows of both sides are hashed by shape (`keys`). Windows that meet propose an
alignment of two series, which is then judged over their whole overlap (`rule`).
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np

from gluonts_tfc.copies.keys import (
    EVENTS,
    WINDOW_POINTS,
    Arrays,
    index_windows,
    keyed_windows,
    tightest_windows,
)
from gluonts_tfc.copies.rule import confirmed_copies
from gluonts_tfc.series import PackedSeries

_GAP_PATTERNS = 64  # bounds the work for each source point
# These bound the memory. The source is scanned once for each part of the target.
_INDEXED_POINTS, _SCANNED_POINTS = 2**21, 2**17


def find_copies(source: PackedSeries, target: PackedSeries) -> np.ndarray:
    """Mark the source series that copy a target series.

    A copy may be longer or shorter, rescaled, shifted in level or time, and lightly rounded, and
    either side may have gaps. Flat stretches and straight lines resemble nothing.

    Returns
    -------
    np.ndarray
        (len(source),) bool.
    """
    found = np.zeros(len(source), bool)
    for kind, offsets, sources, targets in _searches(source, target):
        for rows in _parts(target, targets, _INDEXED_POINTS):
            _search(source, sources[~found[sources]], _arrays(target, rows), kind, offsets, found)
    return found


def _search(
    source: PackedSeries,
    rows: np.ndarray,
    target: Arrays,
    kind: int,
    offsets: np.ndarray,
    found: np.ndarray,
) -> None:
    """Mark in `found` those of the source's `rows` that one kind of window shows to be copies."""
    points = int((target.ends - target.starts).sum())
    wanted = every_cell = np.ones(2 ** min(22, points.bit_length() + 3), bool)
    parts = _parts(source, rows, _SCANNED_POINTS)
    if (source.ends[rows] - source.starts[rows]).sum() < points:
        # Sorting is most of the work, so skip the cells that a small source never looks in.
        wanted = ~every_cell
        for part in parts:
            wanted[
                keyed_windows(_arrays(source, part), kind, offsets, every_cell)[0].astype(int)
            ] = True
    index = index_windows(target, kind, offsets, wanted)

    def scan(part: np.ndarray) -> None:
        scanned = _arrays(source, part)
        found[part] = confirmed_copies(
            scanned, keyed_windows(scanned, kind, offsets, wanted), target, index, kind
        )

    # The first part runs here, so that a small source starts no thread.
    for part in parts[:1]:
        scan(part)
    with ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS) as threads:  # type: ignore[attr-defined]
        list(threads.map(scan, parts[1:]))


def _searches(
    source: PackedSeries, target: PackedSeries
) -> Iterator[tuple[int, np.ndarray, np.ndarray, np.ndarray]]:
    """The kind of key, a window's offsets, and the source and target rows that take part."""
    sources, targets = np.arange(len(source)), np.arange(len(target))
    for kind, points in enumerate(WINDOW_POINTS):
        yield kind, np.arange(points), sources, targets
        if kind != EVENTS:
            # A series with many gaps has no full window, so the other side is read through its.
            for offsets, rows in _gap_patterns(target, points):
                yield kind, offsets, sources, rows
            for offsets, rows in _gap_patterns(source, points):
                yield kind, offsets, rows, targets


def _gap_patterns(series: PackedSeries, points: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    masks = np.zeros((len(series), 3), np.int64)
    tightest_windows(_arrays(series, np.arange(len(series))), points, masks)
    patterns, counts = np.unique(masks[masks >= 2**points], return_counts=True)
    for pattern in patterns[np.argsort(-counts, kind="stable")[:_GAP_PATTERNS]]:
        yield (
            np.flatnonzero(pattern >> np.arange(63) & 1),
            np.flatnonzero((masks == pattern).any(1)),
        )


def _parts(series: PackedSeries, rows: np.ndarray, points: int) -> list[np.ndarray]:
    part = (series.ends[rows] - series.starts[rows]).cumsum() // points
    return np.split(rows, np.flatnonzero(np.diff(part)) + 1) if len(rows) else []


def _arrays(series: PackedSeries, rows: np.ndarray) -> Arrays:
    # numba compiles once for writable arrays and again for read-only ones, so give it one kind.
    values = series.values.view()
    values.flags.writeable = False
    columns = series.starts, series.ends, series.units, series.origins
    return Arrays(values, *(column[rows] for column in columns))
