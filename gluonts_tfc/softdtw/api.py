"""The two public functions."""

import re
from importlib.util import find_spec
from typing import Any

import numpy as np

from gluonts_tfc.softdtw import cpu, inputs
from gluonts_tfc.softdtw.inputs import Collection


def cdist(
    a: Collection,
    b: Collection,
    gamma: float = 1.0,
    divergence: bool = False,
    band: int | None = None,
    device: Any = "cpu",
) -> np.ndarray:
    """Soft-DTW, under squared differences, between every series of `a` and every series of `b`.

    Parameters
    ----------
    a, b
        A (series, time) array, or a list of 1-D series of any lengths. Values must be finite.
    gamma
        The smoothing, in squared units of the data. 0 gives plain DTW's sum of squares.
    divergence
        Return `d(x, y) - (d(x, x) + d(y, y)) / 2`, which is 0 between equal series.
    band
        The Sakoe-Chiba radius: how many steps an alignment may stray from the diagonal, beyond
        the difference in length. `None` allows any alignment.
    device
        `"cpu"`, or a CUDA device such as `"cuda"` or `"cuda:1"`.

    Returns
    -------
    np.ndarray
        (len(a), len(b)) float64. Each `d` is within 1e-4: relative, or absolute below 1.

    Examples
    --------
    >>> cdist([[0, 1, 2]], [[0, 0, 1, 2], [0, 1, 4]], gamma=0)
    array([[0., 4.]])
    """
    gamma, band, backend = inputs.check_gamma(gamma), inputs.check_band(band), _backend(device)
    first, second = inputs.pack(a, "a"), inputs.pack(b, "b")
    inputs.check_result_size(len(first), len(second), "Use nearest, or pass a in parts.")
    if not len(first) or not len(second):
        return np.empty((len(first), len(second)))
    return backend.matrix(first, second, gamma, band, divergence)


def nearest(
    queries: Collection,
    pool: Collection,
    k: int = 50,
    gamma: float = 1.0,
    band: int | None = None,
    approximate: bool = False,
    device: Any = "cpu",
) -> tuple[np.ndarray, np.ndarray]:
    """Each query's nearest series of the pool by soft-DTW divergence, without the whole matrix.

    Parameters
    ----------
    queries, pool
        As `a` and `b` of `cdist`. They are compared as given, so normalise them first.
    k
        How many neighbours. A smaller pool is returned whole.
    gamma, band, device
        As for `cdist`.
    approximate
        Rank only a shortlist, chosen by a cheap filter. The distances are still exact, but some
        true neighbours may be missed. A GPU always scans the whole pool.

    Returns
    -------
    distances, indices
        Both (len(queries), min(k, len(pool))), nearest first; ties go to the lower index.

    Examples
    --------
    >>> nearest([[0, 1, 2]], [[2, 1, 0], [0, 0, 1, 2], [0, 1, 4]], k=2)[1]
    array([[1, 2]])
    """
    gamma, band, backend = inputs.check_gamma(gamma), inputs.check_band(band), _backend(device)
    k = inputs.check_count(k, "k", 1)
    first, second = inputs.pack(queries, "queries"), inputs.pack(pool, "pool")
    if not len(second):
        raise ValueError("pool has no series. Pass at least one.")
    k = min(k, len(second))
    inputs.check_result_size(len(first), k, "Lower k, or pass the queries in parts.")
    if not len(first):
        return np.empty((0, k)), np.empty((0, k), np.int64)
    distances, indices = backend.search(first, second, k, gamma, band, approximate)
    order = np.lexsort((indices, distances))
    return np.take_along_axis(distances, order, 1), np.take_along_axis(indices, order, 1)


def _backend(device: Any) -> Any:
    if not re.fullmatch(r"cpu|cuda(:\d+)?", str(device)):
        raise ValueError(f"device={device!r} is not supported. Pass 'cpu', 'cuda' or 'cuda:N'.")
    if str(device) == "cpu":
        return cpu
    import torch

    if (torch.device(device).index or 0) >= torch.cuda.device_count():
        raise ValueError(f"device={device!r} is not on this machine. Pass device='cpu'.")
    if not find_spec("triton"):  # CUDA builds of torch bring it on Linux alone
        return cpu
    from gluonts_tfc.softdtw import gpu

    return gpu.Device(torch.device(device))
