"""The approximate search, memory, and the process around a call."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

from gluonts_tfc import softdtw
from gluonts_tfc.softdtw import cpu, shortlist


def windows(seed, count, length=12):
    walks = np.random.default_rng(seed).normal(size=(count, length)).cumsum(1)
    return (walks - walks.mean(1, keepdims=True)) / walks.std(1, keepdims=True)


@pytest.mark.parametrize("case", ["plain", "ragged", "high level", "sorted pool in slabs"])
def test_approximate_search_finds_most_neighbours_with_exact_distances(case, monkeypatch):
    queries, pool = windows(0, 37), windows(1, 10_001)
    if case == "ragged":
        queries, pool = ([x[i % 5 :] for i, x in enumerate(side)] for side in (queries, pool))
    elif case == "high level":
        queries, pool = queries + 1e9, pool + 1e9
    elif case == "sorted pool in slabs":
        pool = pool[pool[:, 0].argsort()]
        monkeypatch.setattr(shortlist, "_SLAB", 2_000)
        monkeypatch.setattr(cpu, "_threads", lambda: 4)
    matrix = softdtw.cdist(queries, pool, divergence=True)
    ranked = []
    keep = cpu._keep_best
    monkeypatch.setattr(cpu, "_keep_best", lambda *tile: (ranked.append(tile[0].size), keep(*tile)))

    distances, indices = softdtw.nearest(queries, pool, k=20, approximate=True)

    assert sum(ranked) < 0.05 * matrix.size
    assert all(len(set(row)) == 20 for row in indices)
    np.testing.assert_allclose(distances, np.take_along_axis(matrix, indices, 1), atol=1e-9)
    assert (distances <= np.sort(matrix)[:, 19:20] + 1e-9).mean() > 0.93


def test_approximate_search_of_a_small_pool_is_exact():
    queries, pool = windows(2, 5), windows(3, 800)
    np.testing.assert_array_equal(
        softdtw.nearest(queries, pool, approximate=True), softdtw.nearest(queries, pool)
    )


@pytest.mark.parametrize("gamma", [0, 1])
def test_approximate_search_of_identical_flat_series(gamma):
    pool = np.zeros((3_000, 1))
    distances, indices = softdtw.nearest(pool[:1], pool, k=3, gamma=gamma, approximate=True)
    assert (distances.tolist(), indices.tolist()) == ([[0, 0, 0]], [[0, 1, 2]])


def test_search_never_holds_the_matrix(monkeypatch):
    monkeypatch.setattr(cpu, "_threads", lambda: 1)
    queries, pool = windows(4, 500, 4), windows(5, 10_000, 4)
    softdtw.nearest(queries[:1], pool[:1])
    tracemalloc.start()
    softdtw.nearest(queries, pool, k=5)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 500 * 10_000 * 8 / 10


def test_an_error_in_any_thread_reaches_the_caller(monkeypatch):
    monkeypatch.setattr(cpu, "_threads", lambda: 3)
    with pytest.raises(ZeroDivisionError):
        cpu._run(lambda job: 1 / (job - 1), [(job,) for job in range(9)])


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_new_process_reuses_the_compiled_code_without_torch_and_can_fork():
    softdtw.cdist([[0]], [[0]])
    script = """
import multiprocessing, sys, threading, numpy as np
from gluonts_tfc import softdtw
from gluonts_tfc.softdtw import cpu, kernel
cpu._threads = lambda: 2
x = np.random.default_rng(0).normal(size=(200, 32))
expected = softdtw.cdist(x, x)
assert kernel.fill.stats.cache_hits and not kernel.fill.stats.cache_misses
assert "torch" not in sys.modules and threading.active_count() == 1
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert (pool.apply(softdtw.cdist, (x, x)) == expected).all()
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)
