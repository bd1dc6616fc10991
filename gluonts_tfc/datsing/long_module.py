"""An N-BEATS that reads a long history at several resolutions, and has no fixed horizon."""

from typing import Any

import torch
from torch import Tensor, nn

from gluonts_tfc.core.quantiles import LEVELS
from gluonts_tfc.datsing.module import NBEATS, Basis, GenericBasis, Stack
from gluonts_tfc.network.base import EnsembleLinear, Output, Pace, normal_ladder
from gluonts_tfc.network.long import LongWindow, kernel, read_windows
from gluonts_tfc.network.long.window import BIN_COUNT

_SCORED_STEPS = 12


class CandidateBasis(nn.Module):
    """Turns the blocks' summed coefficients into a forecast, by one small network for all steps.

    At each step it weighs the window's candidates, tunes the parts of the season, and gives the
    gaps between the quantiles. The coefficients shift each of its layers.
    """

    ladder: Tensor

    def __init__(self, members: int, width: int, layers: int) -> None:
        super().__init__()
        self.sizes = [kernel.CANDIDATE_COUNT, kernel.PROFILE_COUNT, 1, 1, len(LEVELS) - 1]
        self.widths = [width] * layers + [sum(self.sizes)]
        self.shifts = EnsembleLinear(members, width, sum(self.widths))
        self.first = EnsembleLinear(members, kernel.INPUT_COUNT, width)
        self.rest = nn.ModuleList(EnsembleLinear(members, width, width) for _ in range(layers - 1))
        self.last = EnsembleLinear(members, width, sum(self.sizes), gain=0.05)
        self.register_buffer("ladder", normal_ladder(), persistent=False)

    def forward(self, coefficients: Tensor, window: LongWindow) -> tuple[dict[str, Tensor], Tensor]:
        """The median's parts (members, batch, steps), and each level's distance from it."""
        shifts = iter(self.shifts(coefficients)[:, :, None].split(self.widths, -1))

        def apply(layer: nn.Module, inputs: Tensor) -> Tensor:
            return layer(inputs.flatten(1, 2)).unflatten(1, inputs.shape[1:3]) + next(shifts)

        hidden = apply(self.first, window.inputs).relu_()
        for layer in self.rest:
            hidden = hidden + apply(layer, hidden).relu_()
        scores, factors, shift, width, gaps = apply(self.last, hidden).float().split(self.sizes, -1)
        with torch.autocast(hidden.device.type, enabled=False):
            mixed = scores.softmax(-1) * window.candidates
            offsets = (gaps + width).clamp(-12, 6).exp() @ self.ladder
            # The free shift scales with the band, so it cannot blur an exact forecast.
            free = (shift * width.clamp(-12, 3).exp())[..., 0]
            trend = mixed[..., : kernel.TREND_COUNT].sum(-1)
            parts = {
                "trend": window.centre - window.season + window.unit * trend,
                "season": window.unit * (factors * window.profiles).sum(-1) / 4,
                "generic": window.unit * (mixed.sum(-1) - trend + free),
            }
            return parts, offsets * window.unit[..., None]


class LongNBEATS(NBEATS):
    """Generic blocks that backcast binned history, and add to a `CandidateBasis`'s coefficients.

    No weight belongs to one step, so only the steps that are asked for cost anything. `horizon` is
    how far the weights were trained to go.

    Parameters
    ----------
    step_width, step_layers
        The size of the network that the steps share.
    **shape
        As for `NBEATS`.
    """

    kind = "long-nbeats"
    window_type = LongWindow
    # It soon learns a small target by heart: with more of any of these, validation scores fell.
    pace = Pace(lr=1e-4, batch_size=32, steps=0.8)

    def __init__(self, step_width: int, step_layers: int, **shape: Any) -> None:
        self.step_width, self.step_layers = step_width, step_layers
        super().__init__(**shape)
        self.config |= {"step_width": step_width, "step_layers": step_layers}

    def create_ends(self) -> tuple[EnsembleLinear, nn.Module]:
        context = EnsembleLinear(self.members, 2 * BIN_COUNT + kernel.STATISTIC_COUNT, self.width)
        return context, CandidateBasis(self.members, self.step_width, self.step_layers)

    def create_basis(self, stack: Stack) -> Basis:
        return GenericBasis(BIN_COUNT + self.step_width, BIN_COUNT)

    def scale(self, history: Tensor, seasons: tuple[int, int], steps: int | None = None) -> Any:
        return _read(history, seasons, torch.arange(self.one_pass(steps)))

    def reading(self, steps: int) -> tuple[Any, ...]:
        return self.window_type, self.members, self.one_pass(steps)

    def scale_to_score(
        self, history: Tensor, future: Tensor, seasons: tuple[int, int]
    ) -> tuple[Any, Tensor]:
        steps = torch.arange(horizon := future.shape[-1])
        if self.training and horizon > _SCORED_STEPS:
            # Neighbouring steps teach much the same, so one is drawn from each stretch.
            places = torch.arange(_SCORED_STEPS) + 0.999 * torch.rand(_SCORED_STEPS)
            steps = (places * horizon / _SCORED_STEPS).long()
        return _read(history, seasons, steps), future[..., steps]

    def forecast(
        self,
        window: Any,
        steps: int | None = None,
        adapters: Tensor | None = None,
        count: int | None = None,
    ) -> Output:
        """At the steps that `window` was read for."""
        encoding = self.encode(window, self.summarise(window, adapters))
        window = LongWindow(*(part[:, :count] for part in window))
        parts, offsets = self.head(encoding.parts["generic"][:, :count], window)
        offsets = torch.where(window.magnitude[..., None] < 0, offsets.flip(-1), offsets)
        scaled = sum(parts.values(), window.season)[..., None] + offsets
        quantiles = window.restore(scaled.flatten(2)).view_as(scaled)
        return Output(quantiles, encoding._replace(parts=parts), window)


def _read(history: Tensor, seasons: tuple[int, int], steps: Tensor) -> LongWindow:
    """Members that would read logarithms read a series with negative values upside down.

    So the members still differ there, and their errors still partly cancel.
    """
    signs = history.new_ones(*history.shape[:2], 1)
    signs[::2] -= 2 * (history[::2] < 0).any(-1, keepdim=True)
    window = read_windows(history * signs, seasons, steps)
    return window._replace(magnitude=window.magnitude * signs)
