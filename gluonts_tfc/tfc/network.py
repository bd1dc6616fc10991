"""TF-C's encoders under a quantile forecasting head."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from gluonts_tfc.network import Encoding, EnsembleLinear, ForecastNetwork
from gluonts_tfc.network.losses import Loss
from gluonts_tfc.network.scaling import LINE_COUNT, PROFILE_COUNT, Window
from gluonts_tfc.tfc.lightning_module import make_views, rescale, views_loss
from gluonts_tfc.tfc.module import Architecture, TFCModel
from gluonts_tfc.tfc.presets import SHORT_WINDOWS
from gluonts_tfc.training.forecast_module import ForecastModule

_VIEWS_PER_BATCH = 64


def _channels(window: Window) -> Tensor:
    """(members * batch, 2, time): the course without its season, and the changes with it."""
    return torch.stack([window.values, window.changes], -2).flatten(0, 1)


class TFCNetwork(ForecastNetwork):
    """One `TFCModel`, shared by an ensemble of dense heads.

    A head reads the window's embedding beside the window itself. It forecasts a free curve, plus
    a mix of the window's own seasonal profiles, levels and slopes.
    """

    kind = "tfc"

    def __init__(
        self,
        input_length: int,
        horizon: int,
        members: int,
        width: int,
        architecture: dict[str, Any],
    ) -> None:
        super().__init__(input_length, horizon, members, width, architecture=architecture)
        self.encoder = TFCModel(2, Architecture(**architecture))
        inputs = input_length + 2 * self.encoder.architecture.projector[-1]
        self.first = EnsembleLinear(members, inputs, width, gain=0.5)
        self.layers = nn.ModuleList(EnsembleLinear(members, width, width) for _ in range(2))
        self.sizes = [horizon, PROFILE_COUNT, LINE_COUNT]
        self.outputs = EnsembleLinear(members, width, sum(self.sizes), gain=0.05)

    def encode(self, window: Window, context: Tensor) -> Encoding:
        embeddings = self.encoder(rescale(_channels(window)))
        shared = [normalize(embeddings.shared_time), normalize(embeddings.shared_frequency)]
        features = torch.cat(shared, -1).float().unflatten(0, (self.members, -1))
        hidden = (self.first(torch.cat([window.values, features], -1)) + context).relu()
        for layer in self.layers:
            hidden = hidden + layer(hidden).relu()
        free, of_profiles, of_lines = self.outputs(hidden).float().split(self.sizes, -1)
        parts = {
            "generic": free,
            "season": (of_profiles[..., None] * window.profiles[..., -self.horizon :]).sum(-2),
            "trend": (of_lines[..., None] * window.lines).sum(-2),
        }
        return Encoding(parts, hidden, features)


class PretrainingModule(ForecastModule):
    """Adds `tfc_weight` times TF-C's self-supervised loss on the histories."""

    network: TFCNetwork
    replayable = False

    def __init__(
        self,
        network: TFCNetwork,
        seasons: tuple[int, int],
        loss: Loss,
        lr: float,
        tfc_weight: float,
    ) -> None:
        super().__init__(network, seasons, loss, lr, weight_decay=0.1)
        self.network.requires_grad_(True)
        self.tfc_weight = tfc_weight

    def losses(self, batch: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        losses, output = self.score(batch)
        loss = losses.mean()
        if not (self.training and self.tfc_weight):
            return loss, loss
        series = _channels(output.window)
        series = series[:: max(len(series) // _VIEWS_PER_BATCH, 1)]
        views = make_views(series, series, SHORT_WINDOWS)
        self_supervised = views_loss(self.network.encoder, SHORT_WINDOWS.objective, views)
        return loss + self.tfc_weight * self_supervised, loss
