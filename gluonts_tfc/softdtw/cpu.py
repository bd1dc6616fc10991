"""Matrices and searches on the CPU: work cut into tiles, and tiles shared among threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, product
from threading import Event, Lock
from typing import Any

import numba
import numpy as np

from gluonts_tfc.softdtw import kernel, shortlist
from gluonts_tfc.softdtw.inputs import Packed
from gluonts_tfc.softdtw.simd import WIDTH

# A few milliseconds: long beside Python's overhead, short enough to share out and to interrupt.
_TILE_CELLS = 10_000_000
_TILE_ROWS = 64
_LARGEST_SHORTLIST = 0.25  # of the pool; past it the filter saves too little


def matrix(a: Packed, b: Packed, gamma: float, band: int, divergence: bool) -> np.ndarray:
    result = np.empty((len(a), len(b)))
    # The lanes run along `b`, so it should be the larger set.
    a, b, out = (a, b, result) if len(a) <= len(b) else (b, a, result.T)

    def write(rows: slice, columns: np.ndarray) -> None:
        out[rows, columns] = _distances(a, b, rows, columns[None], gamma, band)

    _run(write, _tiles(a, b, band))
    if divergence:
        out -= _own_distances(a, gamma, band)[:, None] / 2
        out -= _own_distances(b, gamma, band) / 2
    return result


def search(
    queries: Packed, pool: Packed, k: int, gamma: float, band: int, approximate: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Each query's `k` least divergences and their positions, in no order."""
    best = np.full((len(queries), k), np.inf)
    positions = np.zeros((len(queries), k), np.int64)
    pool_terms = _own_distances(pool, gamma, band) / 2
    lock = Lock()

    def rank(rows: slice, columns: np.ndarray) -> None:
        columns = np.atleast_2d(columns)
        distances = _distances(queries, pool, rows, columns, gamma, band)
        with lock:
            _keep_best(distances, columns, pool_terms, best[rows], positions[rows])

    share = shortlist.share(len(pool), k)
    if approximate and share < _LARGEST_SHORTLIST:
        _rank_shortlists(rank, queries, pool, gamma, band, share)
    else:
        _run(rank, _tiles(queries, pool, band))
    best -= _own_distances(queries, gamma, band)[:, None] / 2
    return best, positions


def _rank_shortlists(
    rank: Callable[..., None], queries: Packed, pool: Packed, gamma: float, band: int, share: float
) -> None:
    sketch = shortlist.Sketcher(pool, gamma)
    slabs = shortlist.slabs(len(pool))
    sketches: dict[int, np.ndarray] = {}

    def prepare(part: int) -> None:
        sketches[part] = sketch(pool, slabs[part])

    def filter_and_rank(part: int, rows: slice) -> None:
        positions = np.arange(*rows.indices(len(queries)))
        sketched = sketch(queries, positions), len(positions)
        columns = shortlist.candidates(*sketched, sketches[part], slabs[part], share)
        if pool.ragged:
            columns = np.take_along_axis(columns, pool.lengths[columns].argsort(), 1)
        rank(rows, columns)

    height = int(_pairs_in_tile(queries, pool, band) / (share * len(slabs[0])))
    groups = _row_groups(queries, max(1, min(height, _TILE_ROWS) // 4) * 4)
    # A few slabs at a time: enough to share among threads, and the pool is never sketched whole.
    for first in range(0, len(slabs), _threads()):
        parts = range(len(slabs))[first : first + _threads()]
        _run(prepare, product(parts))
        _run(filter_and_rank, product(parts, groups))
        sketches.clear()


def _distances(
    a: Packed,
    b: Packed,
    rows: slice,
    columns: np.ndarray,
    gamma: float,
    band: int,
    own: bool = False,
) -> np.ndarray:
    positions = np.arange(*rows.indices(len(a)))
    out = np.empty((len(positions), columns.shape[1]))
    work = kernel.workspace(max(a.longest, b.longest))
    packed = (a.values, a.bounds), (b.values, b.bounds)
    kernel.fill(*packed, positions, columns, own, gamma, band, work, out)
    return out


def _own_distances(batch: Packed, gamma: float, band: int) -> np.ndarray:
    """d(x, x) of each series."""
    out = np.zeros(len(batch))

    def write(columns: np.ndarray) -> None:
        out[columns] = _distances(batch, batch, slice(1), columns[None], gamma, band, own=True)[0]

    if gamma:
        pairs = _pairs_in_tile(batch, batch, band)
        _run(write, [(columns,) for columns in _column_groups(batch, pairs)])
    return out


def _pairs_in_tile(a: Packed, b: Packed, band: int) -> int:
    short, long = sorted(len(batch.values) / len(batch) for batch in (a, b))
    # Each row and each pair costs a few cells' time to begin.
    cells = short * (min(long, 2 * band + 1 + long - short) + 4) + 50
    return max(WIDTH, int(_TILE_CELLS / cells))


def _column_groups(batch: Packed, pairs: int) -> list[np.ndarray]:
    width = max(1, pairs // WIDTH) * WIDTH
    return [batch.by_length[start : start + width] for start in range(0, len(batch), width)]


def _row_groups(batch: Packed, height: int) -> list[slice]:
    return [slice(start, start + height) for start in range(0, len(batch), height)]


def _tiles(a: Packed, b: Packed, band: int) -> Any:
    pairs = _pairs_in_tile(a, b, band)
    height = max(min(len(a), _TILE_ROWS, pairs // WIDTH), pairs // max(len(b), WIDTH))
    return product(_row_groups(a, height), _column_groups(b, pairs // min(height, len(a))))


def _threads() -> int:
    return numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]


def _run(task: Callable[..., None], jobs: Any) -> None:
    """Run `task(*job)` for each job, on threads that end with the call, which keeps forks safe."""
    jobs, lock = iter(jobs), Lock()
    first = list(islice(jobs, _threads()))
    stop = Event()

    def work(job: Any) -> None:
        try:
            while job is not None and not stop.is_set():
                task(*job)
                with lock:
                    job = next(jobs, None)
        except BaseException:
            stop.set()
            raise

    with ThreadPoolExecutor(len(first)) as threads:
        others = [threads.submit(work, job) for job in first[1:]]
        work(first[0])
    for other in others:
        other.result()


@kernel.entry_point
def _keep_best(
    distances: np.ndarray,
    columns: np.ndarray,
    pool_terms: np.ndarray,
    best: np.ndarray,
    positions: np.ndarray,
) -> None:
    """Merge a tile into each row's heap, whose root is its worst entry. Ties go by position."""
    k = best.shape[1]
    for r in range(len(distances)):
        group = min(r, len(columns) - 1)
        for c in range(distances.shape[1]):
            position = columns[group, c]
            value = distances[r, c] - pool_terms[position]
            if value > best[r, 0] or (value == best[r, 0] and position > positions[r, 0]):
                continue
            node, child = 0, 1
            while child < k:
                other = min(child + 1, k - 1)
                child += _after(
                    best[r, other], positions[r, other], best[r, child], positions[r, child]
                )
                if not _after(best[r, child], positions[r, child], value, position):
                    break
                best[r, node], positions[r, node] = best[r, child], positions[r, child]
                node, child = child, 2 * child + 1
            best[r, node], positions[r, node] = value, position


@kernel.inner
def _after(value: float, position: int, other_value: float, other_position: int) -> bool:
    return (value > other_value) | ((value == other_value) & (position > other_position))
