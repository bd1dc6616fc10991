"""An N-BEATS that reads a long history at several resolutions, for weekly and finer data."""

from typing import Any

import torch
from torch import Tensor, nn

from gluonts_tfc.core.quantiles import LEVELS
from gluonts_tfc.datsing.module import NBEATS, Basis, GenericBasis, Stack
from gluonts_tfc.network.base import EnsembleLinear, Output, normal_ladder
from gluonts_tfc.network.long import LongWindow, kernel, read_windows
from gluonts_tfc.network.long.window import BIN_COUNT


class CandidateBasis(nn.Module):
    ladder: Tensor

    def __init__(self, members: int, width: int, layers: int) -> None:
        super().__init__()
        self.sizes = [kernel.CANDIDATE_COUNT, kernel.PROFILE_COUNT, 1, 1, len(LEVELS) - 1]
        self.widths = [width] * layers + [sum(self.sizes)]
        self.shifts = EnsembleLinear(members, width, sum(self.widths), gain=1.0)
        self.first = EnsembleLinear(members, kernel.INPUT_COUNT, width)
        self.rest = nn.ModuleList(EnsembleLinear(members, width, width) for _ in range(layers - 1))
        self.last = EnsembleLinear(members, width, sum(self.sizes), gain=0.05)
        self.register_buffer("ladder", normal_ladder(), persistent=False)

    def forward(self, coefficients: Tensor, window: LongWindow) -> tuple[dict[str, Tensor], Tensor]:
        shifts = iter(self.shifts(coefficients)[:, :, None].split(self.widths, -1))

        def apply(layer: nn.Module, inputs: Tensor) -> Tensor:
            return layer(inputs.flatten(1, 2)).unflatten(1, inputs.shape[1:3]) + next(shifts)

        hidden = apply(self.first, window.inputs).relu_()
        for layer in self.rest:
            hidden = hidden + apply(layer, hidden).relu_()
        scores, factors, shift, width, gaps = apply(self.last, hidden).float().split(self.sizes, -1)
        with torch.autocast(hidden.device.type, enabled=False):
            # The floor keeps the weights, and their gradients, out of the slow subnormal range.
            mixed = scores.softmax(-1) * window.candidates
            offsets = (gaps + width).clamp(-12, 6).exp() @ self.ladder
            free = (shift * width.clamp(-12, 3).exp())[..., 0]
            trend = mixed[..., : kernel.TREND_COUNT].sum(-1)
            parts = {
                "trend": window.centre - window.season + window.unit * trend,
                "season": window.unit * (factors * window.profiles).sum(-1) / 4,
                "generic": window.unit * (mixed.sum(-1) - trend + free),
            }
            return parts, offsets * window.unit[..., None]


class LongNBEATS(NBEATS):
    kind = "long_nbeats"

    def __init__(self, step_width: int, step_layers: int, **shape: Any) -> None:
        self.step_shape = step_width, step_layers
        super().__init__(**shape)
        self.config |= {"step_width": step_width, "step_layers": step_layers}

    def create_ends(self) -> tuple[EnsembleLinear, nn.Module]:
        summary = 2 * BIN_COUNT + kernel.STATISTIC_COUNT
        context = EnsembleLinear(self.members, summary, self.width)
        return context, CandidateBasis(self.members, *self.step_shape)

    def create_basis(self, stack: Stack) -> Basis:
        return GenericBasis(BIN_COUNT + self.step_shape[0], BIN_COUNT)

    def forecast(self, window: Any, steps: int | None = None, adapters: Tensor | None = None) -> Output:
        context = self.context(torch.cat([1 - window.observed, window.changes, window.statistics], -1))
        encoding = self.encode(window, context if adapters is None else context + adapters)
        parts, offsets = self.head(encoding.parts["generic"], window)
        scaled = sum(parts.values(), window.season)[..., None] + offsets
        quantiles = window.restore(scaled.flatten(2)).view_as(scaled)
        return Output(quantiles, encoding._replace(parts=parts), window)
