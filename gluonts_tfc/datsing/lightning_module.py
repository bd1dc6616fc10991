"""Fine-tuning against the domain discriminator."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from gluonts_tfc.datsing.adversary import Discriminator, reverse_gradient
from gluonts_tfc.forecast_module import ForecastModule
from gluonts_tfc.losses import Loss
from gluonts_tfc.network import ForecastNetwork

_DISCRIMINATOR_LR = 5e-3


class DATSINGLightningModule(ForecastModule):
    """One optimiser lowers the forecast loss and, through the reversal, defeats the discriminator."""

    def __init__(
        self,
        network: ForecastNetwork,
        seasons: tuple[int, int],
        loss: Loss,
        lr: float,
        adversary_weight: float,
    ) -> None:
        super().__init__(network, seasons, loss, lr)
        self.adversary_weight = adversary_weight
        self.discriminator = Discriminator(network.members, network.width)

    def parameter_groups(self) -> list[dict[str, Any]]:
        # The discriminator starts from nothing, and must keep up within a short run.
        return [
            {"params": self.network.parameters()},
            {"params": self.discriminator.parameters(), "lr": _DISCRIMINATOR_LR},
        ]

    def losses(self, batch: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        if "general_target" not in batch:
            return super().losses(batch)
        # Both domains share one pass. General windows have no future, and so no forecast loss.
        future, general = batch["future_target"], batch["general_target"]
        targets = future.shape[1]
        both = {
            "past_target": torch.cat([batch["past_target"], general], 1),
            "future_target": pad(future, (0, 0, 0, general.shape[1]), value=torch.nan),
        }
        losses, output = self.score(both)
        loss = losses[:, :targets].mean()
        features = reverse_gradient(output.encoding.features, self.adversary_weight)
        domain_loss = self.discriminator(features, targets)
        return loss + domain_loss, loss
