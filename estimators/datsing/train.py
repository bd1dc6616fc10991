"""Train the bundled backbones: `python -m estimators.datsing.train --m4 FOLDER`."""

import argparse
import time
from pathlib import Path

import torch
from torch import Tensor

from estimators.datsing.corpus import CORPORA, Group
from gluonts_tfc import storage
from gluonts_tfc.datsing.bundled import SHAPES, WEIGHTS
from gluonts_tfc.datsing.module import NBEATS
from gluonts_tfc.forecast_module import ForecastModule
from gluonts_tfc.training import TrainingRun, seeded
from gluonts_tfc.windows import Windows, as_batch, default_context_length, shorten

STEPS = {"yearly": 4_000, "quarterly": 12_000, "monthly": 12_000, "general": 8_000}
BATCH_SIZE = 256  # for each member
LR, WEIGHT_DECAY = 2e-3, 0.2
SHORTENED_SHARE = 0.2


class MixedSeasonsModule(ForecastModule):
    """Each batch states its own seasons."""

    def losses(self, batch: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        self.seasons = tuple(batch["seasons"].tolist())
        return super().losses(batch)


class Mixture:
    """Draws a group by its share, then windows from each of its parts by theirs."""

    def __init__(self, groups: list[Group], network: NBEATS) -> None:
        self.groups = groups
        self.network = network
        self.windows = [
            [Windows(part.series, self._context(group), network.horizon) for part in group.parts]
            for group in groups
        ]

    def _context(self, group: Group) -> int:
        longest = max(part.series.lengths.max() for part in group.parts)
        return min(default_context_length(self.network.input_length, group.seasons), longest)

    def __call__(self, device: torch.device) -> dict[str, Tensor]:
        index = int(torch.tensor([group.share for group in self.groups]).multinomial(1))
        group, size = self.groups[index], BATCH_SIZE * self.network.members
        picks = torch.tensor([part.share for part in group.parts]).multinomial(size, True)
        counts = picks.bincount(minlength=len(group.parts)).tolist()
        drawn = [
            windows.gather(windows.to(device).draw(count, part.reach))
            for windows, part, count in zip(self.windows[index], group.parts, counts, strict=True)
        ]
        order = torch.randperm(size, device=device)
        history, future = (torch.cat(halves)[order] for halves in zip(*drawn, strict=True))
        history = shorten(history, SHORTENED_SHARE, self.network.input_length)
        batch = as_batch(history, future, self.network.members)
        return {**batch, "seasons": torch.tensor(group.seasons)}


def train(name: str, groups: list[Group], run: TrainingRun) -> NBEATS:
    with seeded(run.seed):
        network = NBEATS(**SHAPES[name])
    module = MixedSeasonsModule(network, groups[0].seasons, "quantile", LR, WEIGHT_DECAY)
    run.fit(name, module, Mixture(groups, network), STEPS[name])
    return network


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--m4", type=Path, required=True, help="folder of M4's training files")
    parser.add_argument("--only", nargs="+", choices=list(SHAPES), default=list(SHAPES))
    parser.add_argument("--output", type=Path, default=WEIGHTS)
    parser.add_argument("--checkpoints", type=Path, help="folder to resume a broken run from")
    arguments = parser.parse_args()
    run = TrainingRun(num_batches_per_epoch=250, checkpoint_dir=arguments.checkpoints)
    for name in arguments.only:
        start = time.process_time()
        network = train(name, CORPORA[name](arguments.m4), run)
        tensors = {key: weight.half() for key, weight in network.state_dict().items()}
        storage.save(arguments.output / name, "backbone", network.config, tensors)
        print(f"{name}: {time.process_time() - start:.0f} CPU seconds", flush=True)


if __name__ == "__main__":
    main()
