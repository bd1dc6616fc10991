"""What a predictor can tell of its own training."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gluonts_tfc.members.network import NeighbourTable

_WINDOWS_FOR_A_VERDICT, _SMALLEST_DIFFERENCE = 10, 0.01


class Neighbour(NamedTuple):
    source_id: str
    end: int  # how many points of the source series precede the borrowed future
    distance: float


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
    """

    blend: dict[str, float]
    validation_loss: dict[str, float] = field(default_factory=dict)
    validation_windows: int = 0
    pretrained: bool = True
    table: NeighbourTable | None = field(default=None, repr=False)

    @property
    def gain(self) -> float | None:
        """The share of the target-only model's validation loss that the blend saves."""
        if not self.validation_loss.get("target_only"):
            return None
        return 1 - self.validation_loss["blend"] / self.validation_loss["target_only"]

    def summary(self) -> str:
        blend = ", ".join(
            f"{weight:.0%} {name.replace('_', '-')}" for name, weight in self.blend.items()
        )
        if self.gain is None:
            return f"Transfer was not validated on these series. Blend: {blend}."
        verdict, side = ("helped", "lower") if self.gain > 0 else ("did not help", "higher")
        if abs(self.gain) < _SMALLEST_DIFFERENCE:
            verdict = "made little difference"
        if self.validation_windows < _WINDOWS_FOR_A_VERDICT:
            verdict = "has too little evidence for a verdict"
        return (
            f"Transfer {verdict}: the loss on {self.validation_windows} held-out windows is "
            f"{abs(self.gain):.1%} {side} than from the target alone. Blend: {blend}."
        )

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
