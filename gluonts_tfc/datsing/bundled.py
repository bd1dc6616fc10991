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
_MAX_INPUT_LENGTH, _MAX_PASS_HORIZON = 512, 96
_SPECIALISTS = {(12, 1): "yearly", (3, 4): "quarterly", (1, 12): "monthly"}


def backbone_name(freq: str, season_length: int) -> str:
    size, unit = frequency.step(freq)
    return _SPECIALISTS.get((size, season_length), "general") if unit == "months" else "general"


def create_network(
    name: str, context_length: int | None, horizon: int, season_length: int, shape: dict[str, Any]
) -> NBEATS:
    """Random weights in the shape of this backbone, fitted to a task and changed by `shape`."""
    usual = SHAPES[name]
    fitted = {
        "input_length": min(context_length or usual["input_length"], _MAX_INPUT_LENGTH),
        "horizon": min(horizon, _MAX_PASS_HORIZON),
        "season_length": season_length,
    }
    return NBEATS(**usual | fitted | shape)


def target_only_shape(name: str, horizon: int, beside_bundled: bool) -> dict[str, Any]:
    """What makes the backbone's shape small enough to learn from a target alone."""
    backbone = SHAPES[name]
    stacks = ["history", "stepwise" if "stepwise" in backbone["stacks"] else "generic"]
    shape = {"width": 64, "layers": 2, "stacks": stacks}
    if beside_bundled and horizon < backbone["horizon"]:
        shape["horizon"] = backbone["horizon"]  # so that both read the same scaled windows
    return shape


def load_backbone(name: str) -> ForecastNetwork:
    return NBEATS.from_saved(*storage.load(WEIGHTS / name, "backbone"))
