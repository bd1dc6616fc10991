"""What both methods' forecasting networks share: scaling, ensembles and the quantile head."""

from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from gluonts_tfc.core.kinds import Registered
from gluonts_tfc.core.quantiles import LEVELS, MEDIAN
from gluonts_tfc.core.threads import sharing_cores
from gluonts_tfc.network.scaling import (
    ECHO_STATISTIC_COUNT,
    STATISTIC_COUNT,
    Window,
    scale_windows,
    squash,
)


class Encoding(NamedTuple):
    """A backbone's reading of a `Window`. Every shape starts with (members, batch)."""

    parts: dict[str, Tensor]  # (horizon,) each; they add up to the median, less `Window.season`
    hidden: Tensor  # (width,) for the quantile head
    features: Tensor  # (any,) for the adversary and for `predictor.features`
    widths: Tensor | float = 0.0  # (horizon,) added to the logarithm of the intervals' width


class Output(NamedTuple):
    quantiles: Tensor  # (members, batch, horizon, levels), in the units of the history
    encoding: Encoding
    window: Window


class EnsembleLinear(nn.Module):
    """One dense layer for each member, all in one batched product."""

    def __init__(self, members: int, inputs: int, outputs: int, gain: float = 1.0) -> None:
        super().__init__()
        bound = gain * (3 / inputs) ** 0.5
        self.weight = nn.Parameter(torch.empty(members, inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(members, 1, outputs))

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, inputs, self.weight)


def normal_ladder() -> Tensor:
    """(gaps, levels): sums the gaps out from the median. Gaps of 1 give a standard normal."""
    gap, level = torch.arange(len(LEVELS) - 1)[:, None], torch.arange(len(LEVELS))
    sizes = torch.special.ndtri(torch.tensor(LEVELS)).diff()
    return ((gap < level).float() - (gap < MEDIAN).float()) * sizes[:, None]


class QuantileHead(nn.Module):
    """Distances from the median to each level: sums of positive gaps, so levels never cross.

    The distribution's shape moves from one form at the first step to another at the last, and
    its width is free at each step.
    """

    ladder: Tensor
    fade: Tensor

    def __init__(self, members: int, width: int, horizon: int) -> None:
        super().__init__()
        gaps = len(LEVELS) - 1
        self.sizes = [horizon, 2 * gaps, 1]
        self.linear = EnsembleLinear(members, width, sum(self.sizes), gain=0.05)
        share = torch.linspace(0, 1, horizon).sqrt()
        growth = torch.arange(1, horizon + 1)[:, None] ** 0.35
        self.register_buffer("ladder", normal_ladder(), persistent=False)
        self.register_buffer("fade", torch.stack([1 - share, share], 1) * growth, persistent=False)

    def forward(self, encoding: Encoding, season: Tensor, steps: int) -> Tensor:
        hidden = encoding.hidden
        widths, shapes, seasonal = self.linear(hidden).float().split(self.sizes, -1)
        with torch.autocast(hidden.device.type, enabled=False):
            widths = widths + seasonal * squash(season) + encoding.widths
            widths = widths[..., :steps].clamp(-12, 6).exp()
            gaps = shapes.unflatten(-1, (2, -1)).clamp(-12, 6).exp()
            return (widths[..., None] * self.fade[:steps]) @ (gaps @ self.ladder)


class Pace(NamedTuple):
    """How a kind of network is adapted, unless the user says otherwise."""

    lr: float
    batch_size: int
    steps: float  # for each root of the number of windows that the target can be cut into


class ForecastNetwork(Registered, nn.Module):
    """An ensemble that maps histories to quantiles. Subclasses supply `encode` and `kind`.

    Parameters
    ----------
    input_length
        How many of the latest points the backbone reads.
    horizon
        How many steps one pass forecasts.
    members, width
        The size of the ensemble, and of the hidden layer that feeds the quantile head.
    echoes
        Whether its windows need them.
    **options
        The subclass's other arguments, as JSON values: `type(self)(**self.config)` rebuilds it.
    """

    window_type: ClassVar[Any] = Window
    pace: ClassVar[Pace] = Pace(lr=5e-4, batch_size=96, steps=4.0)

    def __init__(
        self,
        input_length: int,
        horizon: int,
        members: int,
        width: int,
        echoes: bool = False,
        **options: Any,
    ) -> None:
        super().__init__()
        self.input_length = input_length
        self.horizon = horizon
        self.members = members
        self.width = width
        self.echoes = echoes
        self.config = {
            "input_length": input_length,
            "horizon": horizon,
            "members": members,
            "width": width,
            **options,
        }
        self.context, self.head = self.create_ends()

    def create_ends(self) -> tuple[EnsembleLinear, nn.Module]:
        """The layer that sums up a window, and the one that gives the quantiles."""
        summary = 2 * self.input_length + STATISTIC_COUNT + self.echoes * ECHO_STATISTIC_COUNT
        context = EnsembleLinear(self.members, summary, self.width, gain=0.5)
        return context, QuantileHead(self.members, self.width, self.horizon)

    @classmethod
    @sharing_cores()
    def from_saved(cls, config: dict[str, Any], tensors: dict[str, Tensor]) -> "ForecastNetwork":
        with torch.random.fork_rng([]):
            network = cls(**config)
        network.load_state_dict(tensors)
        return network.eval()

    def encode(self, window: Window, context: Tensor) -> Encoding:
        """`context` (members, batch, width) sums up the window's mask, changes and statistics."""
        raise NotImplementedError

    def one_pass(self, steps: int | None) -> int:
        return min(steps or self.horizon, self.horizon)

    def scale(self, history: Tensor, seasons: tuple[int, int], steps: int | None = None) -> Window:
        """What is read of `history` (members, batch, time), with NaN in gaps, for `steps` steps."""
        with torch.autocast(history.device.type, enabled=False):
            return scale_windows(history, seasons, self.input_length, self.horizon, self.echoes)

    def reading(self, steps: int) -> tuple[Any, ...]:
        """Equal for networks whose `scale` gives equal windows."""
        return self.members, self.input_length, self.horizon, self.echoes

    def scale_to_score(
        self, history: Tensor, future: Tensor, seasons: tuple[int, int]
    ) -> tuple[Window, Tensor]:
        """The window, and the steps of `future` that a loss is to judge it on."""
        return self.scale(history, seasons), future

    def summarise(self, window: Window, adapters: Tensor | None) -> Tensor:
        summary = torch.cat([1 - window.observed, window.changes, window.statistics], -1)
        return self.context(summary) if adapters is None else self.context(summary) + adapters

    def forward(
        self,
        history: Tensor,
        seasons: tuple[int, int],
        steps: int | None = None,
        adapters: Tensor | None = None,
    ) -> Output:
        return self.forecast(self.scale(history, seasons, steps), steps, adapters)

    def forecast(
        self,
        window: Window,
        steps: int | None = None,
        adapters: Tensor | None = None,
        count: int | None = None,
    ) -> Output:
        """The first `steps` steps. `adapters` (members, batch, width) shift each context.

        Only the first `count` windows get quantiles; the others are read for their features.
        """
        steps = self.one_pass(steps)
        encoding = self.encode(window, self.summarise(window, adapters))
        median = sum(encoding.parts.values(), window.season)[..., :steps, None]
        scaled = median + self.head(encoding, window.season, steps)
        return Output(
            window.restore(scaled.flatten(2)).view_as(scaled)[:, :count], encoding, window
        )
