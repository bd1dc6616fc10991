"""Supervised training of a forecasting network."""

from torch import Tensor

from gluonts_tfc.losses import Loss, seasonal_error, window_losses
from gluonts_tfc.network import ForecastNetwork, Output
from gluonts_tfc.training import TrainingModule


class ForecastModule(TrainingModule):
    """Batches hold `past_target` and `future_target`, (members, batch, time) with NaN for gaps.

    Each member of the ensemble gets windows of its own and is scored alone.
    """

    def __init__(
        self,
        network: ForecastNetwork,
        seasons: tuple[int, int],
        loss: Loss,
        lr: float,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(lr, weight_decay)
        self.network = network
        self.seasons = seasons
        self.loss = loss

    def score(
        self, batch: dict[str, Tensor], adapters: Tensor | None = None
    ) -> tuple[Tensor, Output]:
        """Each window's loss (members, batch), and the network's output."""
        history, future = batch["past_target"], batch["future_target"]
        output = self.network(history, self.seasons, future.shape[-1], adapters)
        scale = seasonal_error(history, self.seasons[0])
        return window_losses(output.quantiles, future, scale, self.loss), output

    def losses(self, batch: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        loss = self.score(batch)[0].mean()
        return loss, loss
