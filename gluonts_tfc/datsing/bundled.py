"""The bundled backbones: which one serves a frequency, and the shapes of networks."""

from pathlib import Path
from typing import Any

from gluonts_tfc.core import frequency, storage
from gluonts_tfc.datsing.long_module import LongNBEATS
from gluonts_tfc.datsing.module import NBEATS
from gluonts_tfc.network import ForecastNetwork
from gluonts_tfc.network.long.window import SPAN

WEIGHTS = Path(__file__).parent / "weights"
_COMMON = {"members": 2, "width": 192, "share_weights": False, "season_length": 1}
_LONG = {"stacks": ["generic"], "blocks": 3, "layers": 2, "step_width": 96, "step_layers": 3}
SHAPES: dict[str, dict[str, Any]] = {
    "general": {**_COMMON, **_LONG, "input_length": SPAN, "horizon": 720},
    "coarse": {**_COMMON, **_LONG, "input_length": 240, "horizon": 72},
}
_COARSE = {(12, 1), (3, 4), (1, 12)}  # the months in a step, and the season

# Networks that are pre-trained from random weights read single points, as the paper's do.
_PLAIN: dict[str, Any] = {
    **_COMMON,
    "stacks": ["history", "generic", "history"],
    "blocks": 1,
    "layers": 3,
}
_PLAIN_GENERAL: dict[str, Any] = {
    "width": 256,
    "stacks": ["history", "generic", "stepwise", "history"],
}
_COARSE_INPUT_LENGTHS, _GENERAL_INPUT_LENGTH = {1: 24, 4: 40, 12: 72}, 112
_MAX_INPUT_LENGTH, _MAX_PASS_HORIZON = 512, 96


def backbone_name(freq: str, season_length: int) -> str:
    size, unit = frequency.step(freq)
    return "coarse" if unit == "months" and (size, season_length) in _COARSE else "general"


def create_network(
    name: str, context_length: int | None, horizon: int, season_length: int, shape: dict[str, Any]
) -> NBEATS:
    """Random weights for the data that this backbone serves, in a shape that `shape` changes."""
    if "step_width" in shape:
        return LongNBEATS(**SHAPES[name] | shape)
    coarse = name == "coarse"
    usual = _COARSE_INPUT_LENGTHS[season_length] if coarse else _GENERAL_INPUT_LENGTH
    fitted: dict[str, Any] = {
        "input_length": min(context_length or usual, _MAX_INPUT_LENGTH),
        "horizon": min(horizon, _MAX_PASS_HORIZON),
        "season_length": season_length,
    }
    return NBEATS(**_PLAIN | ({} if coarse else _PLAIN_GENERAL) | fitted | shape)


def target_only_shape(name: str, horizon: int, beside_bundled: bool) -> dict[str, Any]:
    """Small enough to learn from a target alone.

    A plain network has weights for each step, so it learns what a backbone is slow to. Over long
    histories its windows cost too much, and a network that shares the backbone's serves instead.
    """
    if beside_bundled and name == "general":
        return {"width": 32, "blocks": 2, "layers": 1, "step_width": 32, "step_layers": 2}
    stacks = ["history", "generic" if name == "coarse" else "stepwise"]
    return {"width": 64, "layers": 2, "stacks": stacks}


def load_backbone(name: str) -> ForecastNetwork:
    return LongNBEATS.from_saved(*storage.load(WEIGHTS / name, "backbone"))
