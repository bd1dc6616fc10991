"""Soft-DTW, training and prediction on a CUDA device. Without one, there are no rows."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from evaluation.forecasting.models import datsing
from evaluation.forecasting.tasks import competition
from evaluation.speed.softdtw import random_walks
from evaluation.speed.timing import measure, row
from gluonts_tfc import DATSINGEstimator, softdtw

_QUERIES = 1_000
_SOFT_DTW = [  # function, length, series in the pool
    (softdtw.nearest, 24, 1_000_000),
    (softdtw.nearest, 24, 20_000),
    (softdtw.cdist, 24, 20_000),
    (softdtw.cdist, 96, 20_000),
    (softdtw.cdist, 256, 2_000),
    (softdtw.cdist, 1_000, 1_000),
]


def run(quick: bool, m4: Path | None = None) -> Iterator[dict[str, Any]]:
    if not torch.cuda.is_available():
        return
    note = torch.cuda.get_device_name()
    for function, length, count in _SOFT_DTW:
        walks = np.float32(random_walks(_QUERIES + count, length, False, 0))
        a, b = walks[:_QUERIES], walks[_QUERIES:]
        timed = measure(partial(function, a, b, device="cuda"), 2)
        work = f"softdtw.{function.__name__}, {_QUERIES:,} x {count:,}, length {length:,}"
        yield row(work, timed, counts=(a.size * b.size, 1), unit="cells/s", note=note)

    task = competition("tourism_quarterly")
    timed = measure(partial(datsing, task, 0), 2)
    yield row("train and predict, tourism quarterly", timed, note=note)
    data = next(task.groups())
    predictor = DATSINGEstimator("Q", 8).train(data)
    timed = measure(lambda: list(predictor.predict(data)), 3)
    yield row("predict, tourism quarterly", timed, counts=(427, 1), unit="series/s", note=note)
