"""Whole batches of windows, gathered from packed series on the training device."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from gluonts_tfc.series.packed import PackedSeries


@dataclass(frozen=True)
class Cuts:
    """Windows by address: the future of window `i` starts at point `points[i]` of `rows[i]`."""

    rows: Tensor
    points: Tensor

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Tensor | slice | tuple[Tensor, Tensor]) -> "Cuts":
        return Cuts(self.rows[index], self.points[index])

    def to(self, device: torch.device) -> "Cuts":
        return Cuts(self.rows.to(device), self.points.to(device))


class Windows:
    """Cuts `series` into (history, future) pairs, with NaN outside each series and in gaps."""

    def __init__(self, series: PackedSeries, context_length: int, horizon: int) -> None:
        self.series = series
        self.context_length = context_length
        self.horizon = horizon
        self.values = torch.from_numpy(series.values)
        self.starts = torch.from_numpy(series.starts)
        self.lengths = torch.from_numpy(series.lengths)
        # A training window needs one point on each side of the cut.
        self.trainable = torch.from_numpy(np.flatnonzero(series.lengths > 1))

    def to(self, device: torch.device) -> "Windows":
        if self.values.device != device:
            for name in ("values", "starts", "lengths", "trainable"):
                setattr(self, name, getattr(self, name).to(device))
        return self

    def latest(self, before_end: Tensor | int = 0) -> Cuts:
        """One cut in each series, this many points before its end."""
        rows = torch.arange(len(self.lengths), device=self.values.device)
        return Cuts(rows, (self.lengths - before_end).clamp(min=0))

    def draw_rows(self, count: int) -> Tensor:
        """Series drawn uniformly, so that long ones do not outweigh short ones."""
        return self.trainable[
            torch.randint(len(self.trainable), (count,), device=self.values.device)
        ]

    def draw(self, count: int, half_life: int) -> Cuts:
        return self.draw_in(self.draw_rows(count), half_life)

    def draw_in(self, rows: Tensor, half_life: int) -> Cuts:
        """A cut in each of `rows`, half as likely for each `half_life` points back from the end."""
        choices = (self.lengths[rows] - 1).clamp(min=1)
        mass = -torch.expm1(-choices * (np.log(2) / half_life))
        uniform = torch.rand(len(rows), device=rows.device)
        back = (-torch.log1p(-uniform * mass) * (half_life / np.log(2))).long()
        return Cuts(rows, (choices - back).clamp(min=1))

    def gather(self, cuts: Cuts) -> tuple[Tensor, Tensor]:
        """History (windows, context_length) and future (windows, horizon)."""
        offsets = torch.arange(-self.context_length, self.horizon, device=self.values.device)
        points = cuts.points[:, None] + offsets
        outside = (points < 0) | (points >= self.lengths[cuts.rows, None])
        points = (points + self.starts[cuts.rows, None]).clamp_(0, len(self.values) - 1)
        windows = self.values[points].masked_fill_(outside, torch.nan)
        return windows[:, : self.context_length], windows[:, self.context_length :]


def shorten(history: Tensor, share: float, longest: int) -> Tensor:
    """Cut a random `share` of the histories to at most `longest` points, like short series."""
    count, length = history.shape
    chance, size = torch.rand(2, count, 1, device=history.device)
    kept = torch.where(chance < share, 1 + size * longest, length)
    age = torch.arange(length, 0, -1, device=history.device)
    return history.masked_fill(age > kept, torch.nan)


def as_batch(history: Tensor, future: Tensor, members: int) -> dict[str, Tensor]:
    """Deal windows out to the members of an ensemble, as (members, batch, time)."""
    return {
        "past_target": history.unflatten(0, (members, -1)),
        "future_target": future.unflatten(0, (members, -1)),
    }


def default_context_length(input_length: int, seasons: tuple[int, int]) -> int:
    """Enough history for the backbone and for the seasonal profiles, at a bounded cost."""
    season, longer = seasons
    return max(input_length, min(10 * season, 4_320), min(4 * longer, 2_100) * (longer <= 1_050))
