"""What a model has learnt from."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Provenance:
    weights: Literal["bundled", "own", "random", "unknown"]  # that adaptation began from
