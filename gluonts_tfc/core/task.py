"""The settings that a predictor keeps from its estimator."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from gluonts_tfc.core import frequency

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
    holidays: str | None = None
    upper_bound: float | None = None
    ignore: Sequence[Sequence[str]] = ()  # the first and last date of each period

    @property
    def horizon(self) -> int:
        return self.lead_time + self.prediction_length

    @cached_property
    def days(self) -> float:
        """The length of a step."""
        size, unit = frequency.step(self.freq)
        return size * {"months": 30.4375, "business days": 1, "seconds": 1 / 86_400}[unit]
