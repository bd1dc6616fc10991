"""Batches of long windows, as tensors."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gluonts_tfc.network.long import kernel
from gluonts_tfc.network.long.summaries import BINS, RESOLUTIONS
from gluonts_tfc.network.scaling import restore, squash

BIN_COUNT = len(RESOLUTIONS) * BINS
SPAN = max(RESOLUTIONS) * BINS


class LongWindow(NamedTuple):
    """Scaled windows and the steps to forecast. Every shape starts with (members, batch)."""

    values: Tensor  # (BIN_COUNT,) the seasonally adjusted history at each resolution
    observed: Tensor  # (BIN_COUNT,) the share of each bin that is
    changes: Tensor  # (BIN_COUNT,) each bin's roughness
    statistics: Tensor  # (STATISTIC_COUNT,)
    season: Tensor  # (steps,) the adjustment, carried forward
    centre: Tensor  # (steps,) a rough forecast
    unit: Tensor  # (steps,) how far the series has moved over as many steps
    candidates: Tensor  # (steps, CANDIDATE_COUNT) simple forecasts, in units from the centre
    profiles: Tensor  # (steps, PROFILE_COUNT) the parts of the season, in units
    inputs: Tensor  # (steps, INPUT_COUNT) those two and further clues, squashed
    location: Tensor  # (1,)
    scale: Tensor  # (1,)
    logarithmic: Tensor  # (1,) bool
    magnitude: (
        Tensor  # (1,) 0 for a history of zeros, whose forecast is zero; negative if upside down
    )

    def restore(self, scaled: Tensor) -> Tensor:
        return restore(self, scaled)


def read_windows(history: Tensor, seasons: tuple[int, int] | Tensor, steps: Tensor) -> LongWindow:
    """Read `history` (members, batch, time), which has NaN for padding and gaps, on the CPU.

    `steps` count from 0. They and `seasons` may differ between windows, as (members, batch, any).
    Even members read logarithms where no value is negative.
    """
    members, batch, _ = history.shape
    count, width = members * batch, steps.shape[-1]

    def rows(given: Tensor, dtype: torch.dtype) -> np.ndarray:
        return (
            given.to("cpu", dtype)
            .expand(members, batch, -1)
            .reshape(count, -1)
            .contiguous()
            .numpy()
        )

    outputs = (
        np.zeros((count, 3, BIN_COUNT), np.float32),
        np.empty((count, kernel.STATISTIC_COUNT), np.float32),
        np.empty((count, width, kernel.ROW_COUNT), np.float32),
        np.empty((count, width, kernel.INPUT_COUNT), np.float32),
        np.empty((count, 4), np.float32),
    )
    may_log = np.arange(count) // batch % 2 == 0
    indices = rows(torch.as_tensor(seasons), torch.int64), rows(steps, torch.int64)
    arrays = rows(history.detach(), torch.float32), may_log, *indices, *outputs
    threads = min(torch.get_num_threads(), count)
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(kernel.read_all, *(np.array_split(each, threads) for each in arrays)))
    pyramid, statistics, table, inputs, frame = (
        torch.from_numpy(each).to(history.device).unflatten(0, (members, batch)) for each in outputs
    )
    location, scale, logarithmic, magnitude = frame.split(1, -1)
    return LongWindow(
        values=squash(pyramid[:, :, 0]),
        observed=pyramid[:, :, 1],
        changes=squash(pyramid[:, :, 2]),
        statistics=squash(statistics),
        season=table[..., kernel.SEASON],
        centre=table[..., kernel.CENTRE],
        unit=table[..., kernel.UNIT],
        candidates=table[..., : kernel.CANDIDATE_COUNT],
        profiles=table[..., kernel.CANDIDATE_COUNT :][..., : kernel.PROFILE_COUNT],
        inputs=inputs,
        location=location,
        scale=scale,
        logarithmic=logarithmic > 0,
        magnitude=magnitude,
    )
