"""Supervised training of a forecasting network."""

from torch import Tensor

from gluonts_tfc.losses import Loss, seasonal_error, window_losses
from gluonts_tfc.network import ForecastNetwork, Output
from gluonts_tfc.scaling import Window
from gluonts_tfc.training import Batch, TrainingModule


class ForecastModule(TrainingModule):
    """Batches hold `past_target` and `future_target`, (members, batch, time) with NaN for gaps.

    Each member of the ensemble gets windows of its own and is scored alone. Histories beyond
    the number of futures are read, but not scored.
    """

    replayable = True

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

    def prepare(self, batch: Batch) -> Batch:
        """The part of a step that no weight affects. It may be done ahead, for many steps."""
        history = batch["past_target"]
        window = self.network.scale(history, self.seasons)
        scale = seasonal_error(history, self.seasons[0])
        return {**batch, **window._asdict(), "error_scale": scale}

    def score(self, batch: Batch, adapters: Tensor | None = None) -> tuple[Tensor, Output]:
        """Each future's loss (members, batch), and the network's output."""
        batch = batch if "error_scale" in batch else self.prepare(batch)
        future = batch["future_target"]
        _, count, steps = future.shape
        window = Window(*(batch[name] for name in Window._fields))
        output = self.network.forecast(window, steps, adapters)
        quantiles, scale = output.quantiles[:, :count], batch["error_scale"][:, :count]
        return window_losses(quantiles, future, scale, self.loss), output

    def losses(self, batch: Batch) -> tuple[Tensor, Tensor]:
        loss = self.score(batch)[0].mean()
        return loss, loss
