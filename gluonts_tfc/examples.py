"""Training batches for one stage."""

import torch
from torch import Tensor

from gluonts_tfc.report import NeighbourTable
from gluonts_tfc.windows import Windows, as_batch, shorten

_SHORTENED_SHARE = 0.5


class Examples:
    """Random windows of a set of series, `batch_size` for each of `members`.

    Parameters
    ----------
    reach
        A window is half as likely for each `reach` points back from its series' end.
    shorten_to
        If given, half the histories are cut to at most this, to prepare for short series.
    """

    table: NeighbourTable | None = None

    def __init__(
        self,
        windows: Windows,
        members: int,
        batch_size: int,
        reach: int,
        shorten_to: int | None = None,
    ) -> None:
        self.windows = windows
        self.members = members
        self.batch_size = batch_size
        self.reach = reach
        self.shorten_to = shorten_to

    def __call__(self, device: torch.device) -> dict[str, Tensor]:
        rows = self.windows.to(device).draw_rows(self.members * self.batch_size)
        return self.of_series(rows.view(self.members, -1))

    def of_series(self, rows: Tensor) -> dict[str, Tensor]:
        """A batch with one example for each of `rows` (members, batch)."""
        windows = self.windows.to(rows.device)
        history, future = windows.gather(windows.draw_in(rows.flatten(), self.reach))
        if self.shorten_to:
            history = shorten(history, _SHORTENED_SHARE, self.shorten_to)
        return as_batch(history, future, self.members)


def validation_batches(
    windows: Windows, horizon: int, members: int, size: int = 1_024
) -> list[dict[str, Tensor]]:
    """The last `horizon` points of each series, as GluonTS validates, for every member."""
    cuts = windows.latest(torch.minimum(windows.lengths - 1, torch.tensor(horizon)))
    pairs = (windows.gather(cuts[start : start + size]) for start in range(0, len(cuts), size))
    return [
        as_batch(history.repeat(members, 1), future.repeat(members, 1), members)
        for history, future in pairs
    ]
