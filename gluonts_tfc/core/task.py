"""The settings that a predictor keeps from its estimator."""

from dataclasses import dataclass
from typing import Literal

Loss = Literal["quantile", "mase", "mape", "smape"]


@dataclass(frozen=True)
class Task:
    """What is forecast, and from what."""

    freq: str
    prediction_length: int
    lead_time: int
    context_length: int
    seasons: tuple[int, int]
    quantiles: tuple[float, ...]
    loss: Loss
    nonnegative: bool | str

    @property
    def horizon(self) -> int:
        return self.lead_time + self.prediction_length
