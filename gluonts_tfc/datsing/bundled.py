"""The bundled backbones: which one serves a frequency, and its shape."""

from pathlib import Path
from typing import Any

from gluonts_tfc.core import frequency, storage
from gluonts_tfc.datsing.module import NBEATS
from gluonts_tfc.network import ForecastNetwork

WEIGHTS = Path(__file__).parent / "weights"
_COMMON = {
    "members": 2,
    "width": 192,
    "stacks": ["history", "generic", "history"],
    "blocks": 1,
    "layers": 3,
    "share_weights": False,
}
SHAPES: dict[str, dict[str, Any]] = {
    "yearly": {**_COMMON, "input_length": 24, "horizon": 8, "season_length": 1},
    "quarterly": {**_COMMON, "input_length": 40, "horizon": 12, "season_length": 4},
    "monthly": {**_COMMON, "input_length": 72, "horizon": 24, "season_length": 12},
    "general": {
        **_COMMON,
        "width": 256,
        "stacks": ["history", "generic", "stepwise", "history"],
        "input_length": 112,
        "horizon": 48,
        "season_length": 1,
    },
}
_SPECIALISTS = {(12, 1): "yearly", (3, 4): "quarterly", (1, 12): "monthly"}


def backbone_name(freq: str, season_length: int) -> str:
    size, unit = frequency.step(freq)
    return _SPECIALISTS.get((size, season_length), "general") if unit == "months" else "general"


def load_backbone(name: str) -> ForecastNetwork:
    return NBEATS.from_saved(*storage.load(WEIGHTS / name, "backbone"))
