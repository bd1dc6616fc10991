"""Fine-tuning against the domain discriminator."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from gluonts_tfc.datsing.adversary import Discriminator, reverse_gradient
from gluonts_tfc.datsing.module import FEATURE_COUNT
from gluonts_tfc.forecast_module import ForecastModule
from gluonts_tfc.losses import Loss
from gluonts_tfc.network import ForecastNetwork

# The discriminator starts from nothing and must keep up within a short run. Little momentum and
# much decay keep the two sides from chasing each other in circles.
_DISCRIMINATOR_OPTIONS = {"lr": 0.02, "betas": (0.5, 0.98), "weight_decay": 1.0}


class DATSINGLightningModule(ForecastModule):
    """One optimiser lowers the forecast loss and, by the reversal, defeats the discriminator."""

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
        self.discriminator = Discriminator(network.members, FEATURE_COUNT)

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [
            {"params": self.network.parameters()},
            {"params": self.discriminator.parameters(), **_DISCRIMINATOR_OPTIONS},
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
