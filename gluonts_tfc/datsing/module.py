"""N-BEATS (Oreshkin et al., ICLR 2020), as an ensemble with masks and quantiles."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor, nn

from gluonts_tfc.network import Encoding, EnsembleLinear, ForecastNetwork
from gluonts_tfc.network.echoes import ECHO_COUNT
from gluonts_tfc.network.scaling import LINE_COUNT, PROFILE_COUNT, Window, squash

Stack = Literal["history", "stepwise", "generic", "trend", "seasonal"]
FEATURE_COUNT = 16
_TREND_DEGREE = 2
_MAX_HARMONICS = 12
_STEP_WIDTH = 32


class Basis(nn.Module):
    """Turns a block's `size` coefficients into a backcast and named parts of the forecast."""

    def __init__(self, size: int, input_length: int) -> None:
        super().__init__()
        self.size = size
        self.input_length = input_length

    def split(self, curve: Tensor, name: str) -> tuple[Tensor, dict[str, Tensor]]:
        return curve[..., : self.input_length], {name: curve[..., self.input_length :]}


class GenericBasis(Basis):
    """One coefficient a step: the block's last layer is the learned basis."""

    def forward(self, coefficients: Tensor, window: Window) -> tuple[Tensor, dict[str, Tensor]]:
        return self.split(coefficients, "generic")


class FixedBasis(Basis):
    """Polynomials or harmonics that run through the input and on over the horizon."""

    curves: Tensor

    def __init__(self, name: str, curves: Tensor, input_length: int) -> None:
        super().__init__(len(curves), input_length)
        self.name = name
        self.register_buffer("curves", curves, persistent=False)

    def forward(self, coefficients: Tensor, window: Window) -> tuple[Tensor, dict[str, Tensor]]:
        return self.split(coefficients @ self.curves, self.name)


class HistoryBasis(Basis):
    """The window's own seasonal profiles, levels and slopes. This basis is not in the paper.

    Dense layers need much data to learn to copy a season, and must learn it again for each
    season length. Here they only choose how much of each ready-made curve to use.
    """

    def forward(self, coefficients: Tensor, window: Window) -> tuple[Tensor, dict[str, Tensor]]:
        of_profiles, of_lines = coefficients[..., None].split([PROFILE_COUNT, LINE_COUNT], -2)
        backcast, parts = self.split((of_profiles * window.profiles).sum(-2), "season")
        return backcast, {**parts, "trend": (of_lines * window.lines).sum(-2)}


class StepwiseBasis(Basis):
    """The window's profiles and echoes, mixed anew at each step by a small network.

    It sees where they disagree, so it can pass over an outlier, and widen the interval there.
    This basis is not in the paper.
    """

    def __init__(self, members: int, input_length: int, horizon: int) -> None:
        curves = PROFILE_COUNT + 2 * ECHO_COUNT
        self.sizes = [curves, _STEP_WIDTH]
        super().__init__(sum(self.sizes), input_length)
        self.positions = nn.Parameter(torch.zeros(members, 1, horizon, _STEP_WIDTH))
        self.first = EnsembleLinear(members, curves + 1, _STEP_WIDTH)
        self.second = EnsembleLinear(members, _STEP_WIDTH, _STEP_WIDTH)
        self.last = EnsembleLinear(members, _STEP_WIDTH, curves + 1, gain=0.05)

    def forward(self, coefficients: Tensor, window: Window) -> tuple[Tensor, dict[str, Tensor]]:
        shares, situation = coefficients[:, :, None].split(self.sizes, -1)
        profiles = window.profiles[..., self.input_length :]
        # (members, batch, horizon, curves + 1)
        curves = torch.cat([window.season[..., None], profiles.mT, window.echoes.mT], -1)
        steps = curves.shape[1:3]
        hidden = self.first(squash(curves).flatten(1, 2)).unflatten(1, steps)
        hidden = (hidden + 4 * situation + self.positions).relu_().flatten(1, 2)
        outputs = self.last(self.second(hidden).relu_()).float().unflatten(1, steps)
        mixed = ((shares + outputs[..., 1:]) * curves[..., 1:]).sum(-1) / 2
        return torch.zeros_like(window.values), {"generic": mixed, "widths": outputs[..., 0]}


def create_basis(
    stack: Stack, members: int, input_length: int, horizon: int, season_length: int
) -> Basis:
    time = torch.arange(1 - input_length, horizon + 1)
    if stack == "history":
        return HistoryBasis(PROFILE_COUNT + LINE_COUNT, input_length)
    if stack == "stepwise":
        return StepwiseBasis(members, input_length, horizon)
    if stack == "generic":
        return GenericBasis(len(time), input_length)
    if stack == "trend":
        powers = (time / max(input_length, horizon)) ** torch.arange(_TREND_DEGREE + 1)[:, None]
        return FixedBasis("trend", powers, input_length)
    cycle = season_length if season_length > 1 else input_length
    harmonics = torch.arange(1, min(max(cycle // 2, 1), _MAX_HARMONICS) + 1)[:, None]
    angles = 2 * torch.pi * harmonics * time / cycle
    return FixedBasis("season", torch.cat([angles.cos(), angles.sin()]), input_length)


class Block(nn.Module):
    """Dense layers that read the residual and emit coefficients for a basis.

    A `narrow` block ends in one more layer, of few units. That is the one the adversary reads:
    a short adaptation can align two domains there, and cannot in a wide layer.
    """

    def __init__(self, basis: Basis, members: int, width: int, layers: int, narrow: bool) -> None:
        super().__init__()
        self.first = EnsembleLinear(members, basis.input_length, width, gain=0.5)
        self.rest = nn.ModuleList(EnsembleLinear(members, width, width) for _ in range(layers - 1))
        self.neck = EnsembleLinear(members, width, FEATURE_COUNT) if narrow else None
        inputs = FEATURE_COUNT if narrow else width
        self.coefficients = EnsembleLinear(members, inputs, basis.size, gain=0.05)
        self.basis = basis

    def forward(self, residual: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        """The last wide layer, and the layer that the coefficients are read from."""
        hidden = (self.first(residual) + context).relu_()
        for layer in self.rest:
            hidden = layer(hidden).relu_()
        return hidden, hidden if self.neck is None else self.neck(hidden).tanh()


class NBEATS(ForecastNetwork):
    """Blocks each subtract a backcast from their input and add to the forecast.

    Parameters
    ----------
    stacks
        The basis of each stack, in order.
    blocks, layers
        Blocks in each stack, and dense layers in each block.
    share_weights
        Whether the blocks of a stack are one block, applied repeatedly.
    season_length
        The cycle of the "seasonal" stack's harmonics.
    """

    kind = "nbeats"

    def __init__(
        self,
        input_length: int,
        horizon: int,
        members: int,
        width: int,
        stacks: Sequence[Stack],
        blocks: int,
        layers: int,
        share_weights: bool,
        season_length: int,
    ) -> None:
        super().__init__(
            input_length,
            horizon,
            members,
            width,
            echoes="stepwise" in stacks,
            stacks=list(stacks),
            blocks=blocks,
            layers=layers,
            share_weights=share_weights,
            season_length=season_length,
        )
        self.repeats = blocks if share_weights else 1
        bases = [self.create_basis(each) for each in stacks for _ in range(blocks // self.repeats)]
        self.blocks = nn.ModuleList(
            Block(basis, members, width, layers, narrow=basis is bases[-1]) for basis in bases
        )

    def create_basis(self, stack: Stack) -> Basis:
        shape = self.members, self.input_length, self.horizon, self.config["season_length"]
        return create_basis(stack, *shape)

    def encode(self, window: Window, context: Tensor) -> Encoding:
        residual = window.values
        forecast: dict[str, Tensor] = {}
        hiddens = []
        for block in self.blocks:
            assert isinstance(block, Block)
            for _ in range(self.repeats):
                hidden, features = block(residual, context)
                backcast, parts = block.basis(block.coefficients(features).float(), window)
                residual = (residual - backcast) * window.observed
                forecast |= {name: forecast.get(name, 0) + part for name, part in parts.items()}
                hiddens.append(hidden)
        widths = forecast.pop("widths", 0.0)
        return Encoding(forecast, sum(hiddens[1:], hiddens[0]), features, widths)
