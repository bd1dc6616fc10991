"""The held-out windows on which members are weighed and intervals are calibrated."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from gluonts_tfc.core.task import Loss, Task
from gluonts_tfc.members.adjustment import Adjustment, around
from gluonts_tfc.members.base import Member
from gluonts_tfc.network.losses import seasonal_error, window_losses
from gluonts_tfc.series import PackedSeries
from gluonts_tfc.series.windows import Cuts, Windows

_MAX_WINDOWS, _WINDOWS_AT_ONCE = 2_048, 256
_MAX_CUT_OFFS, _WANTED_WINDOWS = 16, 32
_MAX_INDEPENDENT_WINDOWS = 50
_STEPS_AN_OBSERVATION, _MAX_OBSERVATIONS_A_WINDOW = 8, 4


def held_out_points(target: PackedSeries, horizon: int) -> np.ndarray:
    """How many of each series' latest points judge the models: more where series are few."""
    cut_offs = min(_MAX_CUT_OFFS, -(-_WANTED_WINDOWS // len(target)))
    several = np.minimum(cut_offs, target.lengths // (4 * horizon)) * horizon
    return np.maximum(several, np.minimum(horizon, target.lengths // 3))


@dataclass(frozen=True)
class Evidence:
    """Windows on which forecasts (windows, horizon, levels) are judged."""

    histories: PackedSeries
    future: Tensor  # (windows, horizon)
    scale: Tensor  # (windows, 1): seasonal naive's error over the history
    loss: Loss

    @classmethod
    def at(cls, windows: Windows, cuts: Cuts, task: Task) -> "Evidence":
        cuts = cuts[:: -(-len(cuts) // _MAX_WINDOWS) or 1]
        history, future = windows.gather(cuts)
        scale = seasonal_error(history, task.seasons[0])
        usable = (scale[:, 0] > 0) & future.isfinite().any(-1)
        whole = windows.series.select(cuts.rows[usable].numpy())
        histories = whole.without_last(whole.lengths - cuts.points[usable].numpy())
        return cls(histories, future[usable], scale[usable], task.loss)

    @classmethod
    def held_out(cls, windows: Windows, points: np.ndarray, task: Task) -> "Evidence":
        """Windows that tile each series' last `points`."""
        steps = windows.horizon * torch.arange(_MAX_CUT_OFFS)
        remaining = torch.from_numpy(points)[:, None] - steps
        rows, tiles = (remaining > 0).nonzero(as_tuple=True)
        return cls.at(windows, Cuts(rows, windows.lengths[rows] - remaining[rows, tiles]), task)

    def __len__(self) -> int:
        return len(self.future)

    @property
    def sample_size(self) -> float:
        """How many independent observations the windows are worth.

        Series share their calendar and so their luck. n errors with a common correlation r count
        as about n / (1 + n r), which levels off at 1 / r windows. A window's steps are correlated
        too, so only every eighth counts. The constants were chosen on validation data.
        """
        count = float(self.future.isfinite().float().mean(-1).sum())
        each = min(self.future.shape[-1] / _STEPS_AN_OBSERVATION, _MAX_OBSERVATIONS_A_WINDOW)
        return each * count / (1 + count / _MAX_INDEPENDENT_WINDOWS)

    def forecast(
        self, members: dict[str, Member], adjustments: Iterable[Adjustment] = ()
    ) -> dict[str, Tensor]:
        firsts, horizon = range(0, len(self), _WINDOWS_AT_ONCE), self.future.shape[-1]
        batches = (self.histories.select(slice(row, row + _WINDOWS_AT_ONCE)) for row in firsts)
        parts = [forecast_with_each(members, batch, horizon, adjustments) for batch in batches]
        return {name: torch.cat([part[name] for part in parts]) for name in members}

    def losses(self, quantiles: Tensor) -> Tensor:
        return window_losses(quantiles, self.future, self.scale, self.loss)

    def robust_weights(self, quantiles: Tensor) -> Tensor:
        """Window weights under which no loss, however wild, counts for more than four usual."""
        losses = self.losses(quantiles)
        return 1 / (losses + 3 * losses.median() + 1e-9)


def forecast_with_each(
    members: dict[str, Member],
    series: PackedSeries,
    horizon: int,
    adjustments: Iterable[Adjustment] = (),
) -> dict[str, Tensor]:
    def forecast(member: Member, series: PackedSeries, horizon: int) -> Tensor:
        return torch.as_tensor(member.predict(series, horizon), dtype=torch.float32)

    return {
        name: around(adjustments, partial(forecast, member))(series, horizon)
        for name, member in members.items()
    }
