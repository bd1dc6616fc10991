"""The interface of a model in the blend."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from gluonts_tfc.core.kinds import Registered
from gluonts_tfc.core.task import Task
from gluonts_tfc.series import PackedSeries

Saved = tuple[dict[str, Any], dict[str, Tensor]]  # JSON values and tensors


class Part(Registered):
    """A piece of a predictor. It saves its attributes, which must be JSON values or numpy arrays.

    `task` holds the frequency, the seasons and the horizon.
    """

    def __init__(self, task: Task) -> None:
        self.task = task

    @property
    def history_length(self) -> int:
        """How many of a series' latest points it reads."""
        return self.task.context_length

    def findings(self) -> dict[str, Any]:
        """What it adds to the report, by the names of `TransferReport`'s fields."""
        return {}

    def summary(self) -> str:
        """What it adds to the report's summary, in whole sentences."""
        return ""

    def to(self, device: torch.device) -> None:
        """Move to `device`, if it has any use for one."""

    def to_saved(self) -> Saved:
        return split_arrays({name: each for name, each in vars(self).items() if name != "task"})

    @classmethod
    def from_saved(cls, task: Task, config: dict[str, Any], tensors: dict[str, Tensor]) -> Any:
        part = cls(task)
        vars(part).update(join_arrays(config, tensors))
        return part


class Member(Part):
    """A model that joins the blend. A subclass sets `kind` and supplies `predict`."""

    dispensable = True  # whether it is left out once the evidence gives it next to no weight

    def trust(self, target: PackedSeries) -> float:
        """Its weight before any evidence, beside 1 for all networks together. 0 leaves it out."""
        return 0.25

    def fit(self, target: PackedSeries, stage: str) -> "Member":
        """The member that has learnt from `target`.

        It is called at the stage "rehearsing", without the points that will weigh the members,
        and then at "adapting", with all of them.
        """
        return self

    def predict(self, series: PackedSeries, horizon: int) -> Tensor | np.ndarray:
        """(series, horizon, LEVELS) quantiles in the packed units, as `series[row]` has them."""
        raise NotImplementedError

    def parts(self, series: PackedSeries, horizon: int) -> dict[str, np.ndarray]:
        """(series, horizon) curves that the median holds besides its trend, such as "season"."""
        return {}


def split_arrays(state: dict[str, Any]) -> Saved:
    arrays = {name: each for name, each in state.items() if isinstance(each, np.ndarray)}
    config = {name: each for name, each in state.items() if name not in arrays}
    return config, {name: torch.from_numpy(each.copy()) for name, each in arrays.items()}


def join_arrays(config: dict[str, Any], tensors: dict[str, Tensor]) -> dict[str, Any]:
    return config | {name: tensor.numpy() for name, tensor in tensors.items()}


def nest(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {f"{prefix}/{name}": tensor for name, tensor in tensors.items()}


def unnest(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    found = (name for name in tensors if name.startswith(f"{prefix}/"))
    return {name.removeprefix(f"{prefix}/"): tensors[name] for name in found}
