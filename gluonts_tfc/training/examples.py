"""Training batches for one stage."""

from dataclasses import dataclass

import torch
from torch import Tensor

from gluonts_tfc.series.windows import Windows, as_batch, shorten
from gluonts_tfc.training.forecast_module import ForecastModule

_SHORTENED_SHARE, _LONGEST_SHORTENED = 0.5, 112
_MAX_STEPS_AHEAD = 10
_CPU_POINTS_AHEAD = 150_000  # what its caches hold


class Examples:
    """Random windows of a set of series, `batch_size` for each of `members`.

    Parameters
    ----------
    half_life
        A window is half as likely for each `half_life` points back from its series' end.
    shorten_to
        If given, half the histories are cut to at most this, to prepare for short series.
    """

    def __init__(
        self,
        windows: Windows,
        members: int,
        batch_size: int,
        half_life: int,
        shorten_to: int | None = None,
    ) -> None:
        self.windows = windows
        self.members = members
        self.batch_size = batch_size
        self.half_life = half_life
        self.shorten_to = shorten_to

    def __call__(self, device: torch.device, steps: int = 1) -> dict[str, Tensor]:
        """The batches of `steps` steps, one after another along the batch axis."""
        rows = self.windows.to(device).draw_rows(self.members * steps * self.batch_size)
        return self.of_series(rows.view(self.members, -1))

    def of_series(self, rows: Tensor) -> dict[str, Tensor]:
        """A batch with one example for each of `rows` (members, batch)."""
        windows = self.windows.to(rows.device)
        history, future = windows.gather(windows.draw_in(rows.flatten(), self.half_life))
        if self.shorten_to:
            history = shorten(history, _SHORTENED_SHARE, min(self.shorten_to, _LONGEST_SHORTENED))
        return as_batch(history, future, self.members)


@dataclass(frozen=True)
class Prepared:
    """Draws and scales the batches of several steps at once, which spares many small calls."""

    examples: Examples
    module: ForecastModule

    def __call__(self, device: torch.device) -> list[dict[str, Tensor]]:
        examples = self.examples
        points = examples.members * examples.batch_size * examples.windows.context_length
        steps = _MAX_STEPS_AHEAD
        if device.type == "cpu":
            steps = min(max(_CPU_POINTS_AHEAD // points, 1), steps)
        return split_steps(self.module.prepare(examples(device, steps)), steps)


def split_steps(batches: dict[str, Tensor], steps: int) -> list[dict[str, Tensor]]:
    columns = (tensor.chunk(steps, 1) for tensor in batches.values())
    return [dict(zip(batches, step, strict=True)) for step in zip(*columns, strict=True)]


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
