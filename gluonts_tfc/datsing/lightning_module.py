"""Fine-tuning against the domain discriminator."""

from typing import Any

from torch import Tensor

from gluonts_tfc.core.task import Loss
from gluonts_tfc.datsing.adversary import Discriminator, reverse_gradient
from gluonts_tfc.datsing.module import FEATURE_COUNT
from gluonts_tfc.network import ForecastNetwork
from gluonts_tfc.training.forecast_module import ForecastModule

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
        losses, output = self.score(batch)
        loss, targets = losses.mean(), losses.shape[1]
        if targets == batch["past_target"].shape[1]:  # no general windows follow them
            return loss, loss
        features = reverse_gradient(output.encoding.features, self.adversary_weight)
        return loss + self.discriminator(features, targets), loss
