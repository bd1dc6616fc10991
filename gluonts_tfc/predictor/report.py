"""What a predictor can tell of its own training."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gluonts_tfc.members.network import NeighbourTable


class Neighbour(NamedTuple):
    source_id: str
    end: int  # how many points of the source series precede the borrowed future
    distance: float


class BorrowedShares(NamedTuple):
    """How much of each new series' forecast comes from each profile of older series."""

    new_ids: list[str]
    older_ids: list[str]
    profiles: np.ndarray  # (older,) the profile that each is averaged into
    shares: np.ndarray  # (new, profiles)


@dataclass(frozen=True)
class TransferReport:
    """How the models did on the target's held-out latest points, and how they are blended.

    Attributes
    ----------
    blend
        Each member's weight.
    validation_loss
        The mean training loss of each member and of their "blend". The weights were chosen on
        the same windows, so the blend's figure is a little optimistic.
    validation_windows
        How many windows that is.
    pretrained
        False if adaptation began from random weights, which leaves no zero-shot model to blend.
    effects
        What each holiday, date and covariate does to a typical series.
    discounted
        The stretches of the training series that were not taken at face value.
    replay
        How much of the loss borrowing saved on older series that were cut to a new one's age.
    notes
        Further sentences of the summary.
    """

    blend: dict[str, float]
    validation_loss: dict[str, float] = field(default_factory=dict)
    validation_windows: int = 0
    pretrained: bool = True
    table: NeighbourTable | None = field(default=None, repr=False)
    effects: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False, compare=False)
    discounted: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False, compare=False)
    replay: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False, compare=False)
    shares: list[BorrowedShares] = field(default_factory=list, repr=False, compare=False)
    notes: list[str] = field(default_factory=list)

    @property
    def gain(self) -> float | None:
        """The share of the target-only model's validation loss that the blend saves.

        That compares two models. Whether older series helped new ones is in `replay`.
        """
        if not self.validation_loss.get("target_only"):
            return None
        return 1 - self.validation_loss["blend"] / self.validation_loss["target_only"]

    def summary(self) -> str:
        """The blend and the held-out losses, in words."""
        weights = ", ".join(f"{each:.0%} {_words(name)}" for name, each in self.blend.items())
        losses = ", ".join(f"{_words(n)} {each:.3f}" for n, each in self.validation_loss.items())
        test = f"Loss on {self.validation_windows} held-out windows: {losses}."
        test = test if losses else "No held-out points tested it."
        return "\n".join([f"Blend: {weights}. {test}", *self.notes])

    def borrowed(self, item_id: Any) -> pd.Series:
        """Each older series' share in this new series' forecast, largest first.

        What is left to 1 is the forecast from its own history. Empty if it borrowed nothing.
        """
        found = [pd.Series(index=pd.Index([], dtype=str), dtype=float)]
        for new_ids, older_ids, profiles, shares in self.shares:
            if str(item_id) in new_ids:
                each = shares[new_ids.index(str(item_id))] / np.bincount(profiles)
                found.append(pd.Series(each[profiles], older_ids))
        total = pd.concat(found).groupby(level=0).sum().rename("share")
        return total[total > 0].sort_values(ascending=False, kind="stable")

    def neighbours(self, item_id: Any) -> list[Neighbour]:
        """The source windows that this series borrowed. Series without ids go by position."""
        table = self.table
        if table is None:
            return []
        if str(item_id) not in table.target_ids:
            raise ValueError(
                f"Series {item_id!r} was not in the training data. "
                f"Pass an item_id such as {table.target_ids[0]!r}."
            )
        row = table.target_ids.index(str(item_id))
        columns = table.sources[row], table.ends[row], table.distances[row]
        return [
            Neighbour(table.source_ids[source], int(end), float(distance))
            for source, end, distance in zip(*columns, strict=True)
        ]


def _words(name: str) -> str:
    return name.replace("_", "-")
