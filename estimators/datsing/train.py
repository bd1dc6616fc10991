"""Train the bundled backbones: `general` from random weights, and `coarse` on from `general`."""

import argparse
import copy
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from estimators.datsing.coarse import coarse_sources
from estimators.datsing.fitting import Stage, fit
from estimators.datsing.general import general_sources
from estimators.datsing.m4 import training_series
from estimators.datsing.mishaps import FIRST_CHANCES, LATER_CHANCES
from estimators.datsing.real import read_corpus
from gluonts_tfc.core import storage
from gluonts_tfc.datsing.bundled import SHAPES, WEIGHTS
from gluonts_tfc.datsing.long_module import LongNBEATS
from gluonts_tfc.training.run import seeded

_FINE = {"steps_a_window": 24, "cycles_ahead": 4, "least_ahead": 60}
_COARSE = {"steps_a_window": 8, "cycles_ahead": 2, "least_ahead": 9}
# Each stage goes on from the weights of the one before it.
STAGES = {
    "general": [
        Stage(7_500, 2e-3, 2_048, FIRST_CHANCES, **_FINE),
        Stage(2_500, 8e-4, 1, LATER_CHANCES, **_FINE),
    ],
    "coarse": [Stage(2_500, 1e-3, 2, LATER_CHANCES, **_COARSE)],
}
SOURCES = {"general": general_sources, "coarse": coarse_sources}


def save_backbone(folder: Path, name: str, ends: list[dict[str, Tensor]]) -> None:
    """Save the mean of the weights at the `ends` of the stages, once for each member.

    The first stage of `general` follows a sudden move too readily, and the second is too slow to
    believe the start of an outbreak. Their mean lies between.
    """
    mean = {key: torch.stack([each[key] for each in ends]).mean(0) for key in ends[0]}
    members = SHAPES[name]["members"]
    tensors = {key: each.half().repeat(members, 1, 1) for key, each in mean.items()}
    storage.save(folder / name, "backbone", SHAPES[name], tensors)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--m4", type=Path, required=True, help="folder of M4's training files")
    parser.add_argument("--corpus", type=Path, required=True, help="folder of the real sets")
    parser.add_argument("--dated", type=Path, required=True, help="evaluation sets, to keep out")
    parser.add_argument("--checkpoints", type=Path, required=True, help="a stopped run resumes")
    parser.add_argument("--output", type=Path, default=WEIGHTS)
    arguments = parser.parse_args()
    torch.set_flush_denormal(True)  # subnormal numbers are slow
    arguments.checkpoints.mkdir(parents=True, exist_ok=True)
    corpus, weights = read_corpus(arguments.corpus, arguments.dated), None
    for name, stages in STAGES.items():
        with seeded(0):
            network = LongNBEATS(**SHAPES[name] | {"members": 1})
        network.load_state_dict(weights or network.state_dict())
        sources = SOURCES[name](corpus, partial(training_series, arguments.m4))
        ends = []
        for number, stage in enumerate(stages, 1):
            checkpoint = arguments.checkpoints / f"{name}-{number}.pt"
            for step, loss in fit(network, sources, stage, checkpoint):
                print(f"{name}, stage {number}, step {step}: loss {loss:.4f}", flush=True)
            ends.append(weights := copy.deepcopy(network.state_dict()))
        save_backbone(arguments.output, name, ends)


if __name__ == "__main__":
    main()
