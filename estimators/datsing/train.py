"""Train the bundled backbones: `python -m estimators.datsing.train --m4 FOLDER`."""

import argparse
import time
from collections import defaultdict
from functools import partial
from pathlib import Path

import torch

from estimators.datsing.corpus import CORPORA, Part
from estimators.datsing.m4 import training_series
from estimators.datsing.makers import make
from gluonts_tfc.core import storage
from gluonts_tfc.datsing.bundled import SHAPES, WEIGHTS
from gluonts_tfc.datsing.module import NBEATS
from gluonts_tfc.series.windows import Windows, as_batch, default_context_length, shorten
from gluonts_tfc.training.examples import split_steps
from gluonts_tfc.training.forecast_module import ForecastModule
from gluonts_tfc.training.replay import Batch
from gluonts_tfc.training.run import TrainingRun, seeded

SCHEDULES = {  # steps, and windows a step for each member
    "yearly": (5_000, 384),
    "quarterly": (30_000, 2_048),
    "monthly": (40_000, 2_048),
    "general": (18_000, 2_048),
}
LR, WEIGHT_DECAY = 2e-3, 0.2
SHORTENED_SHARE = 0.2
STEPS_AHEAD = 50


class Mixture:
    """Batches that hold each part by its share. Windows of any seasons look alike once scaled."""

    def __init__(self, parts: list[Part], module: ForecastModule, steps: int, size: int) -> None:
        self.module = module
        self.members = module.network.members
        self.size = self.members * STEPS_AHEAD * size
        self.groups: dict[tuple[int, int], list[tuple[Windows, Part]]] = defaultdict(list)
        points = self.members * steps * size  # made points: one for each window drawn
        for seed, part in enumerate(parts):
            series = part.series
            if callable(series):
                series = make(series, round(points * part.share), seed)
            context = default_context_length(module.network.input_length, part.seasons)
            windows = Windows(series, context, module.network.horizon)
            self.groups[part.seasons].append((windows, part))
        for group in self.groups.values():
            longest = max(int(windows.lengths.max()) for windows, _ in group)
            for windows, _ in group:
                windows.context_length = min(windows.context_length, longest)

    def __call__(self, device: torch.device) -> list[Batch]:
        groups = [self._draw(seasons, device) for seasons in self.groups]
        order = torch.randperm(sum(len(group["season"][0]) for group in groups), device=device)
        order = order[: self.size // self.members]
        names = groups[0].keys() - {"past_target"}  # whose length differs between seasons
        mixed = {name: torch.cat([group[name] for group in groups], 1) for name in sorted(names)}
        return split_steps({name: each[:, order] for name, each in mixed.items()}, STEPS_AHEAD)

    def _draw(self, seasons: tuple[int, int], device: torch.device) -> Batch:
        drawn = []
        for windows, part in self.groups[seasons]:
            count = self.members * (int(part.share * self.size / self.members) + 1)
            history, future = windows.gather(windows.to(device).draw(count, part.half_life))
            history = shorten(history, SHORTENED_SHARE, self.module.network.input_length)
            drawn.append(as_batch(history, future, self.members))
        self.module.seasons = seasons
        return self.module.prepare(
            {name: torch.cat([each[name] for each in drawn], 1) for name in drawn[0]}
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--m4", type=Path, required=True, help="folder of M4's training files")
    parser.add_argument("--only", nargs="+", choices=list(SHAPES), default=list(SHAPES))
    parser.add_argument("--output", type=Path, default=WEIGHTS)
    parser.add_argument("--checkpoints", type=Path, help="folder to resume a broken run from")
    arguments = parser.parse_args()
    run = TrainingRun(num_batches_per_epoch=1_000, checkpoint_dir=arguments.checkpoints)
    for name in arguments.only:
        with seeded(run.seed):
            network = NBEATS(**SHAPES[name])
        parts = CORPORA[name](partial(training_series, arguments.m4))
        module = ForecastModule(network, parts[0].seasons, "quantile", LR, WEIGHT_DECAY)
        steps, size = SCHEDULES[name]
        mixture = Mixture(parts, module, steps, size)
        start = time.perf_counter()
        run.fit(name, module, mixture, steps)
        tensors = {key: weight.half() for key, weight in network.state_dict().items()}
        storage.save(arguments.output / name, "backbone", network.config, tensors)
        print(f"{name}: trained for {time.perf_counter() - start:.0f} s", flush=True)


if __name__ == "__main__":
    main()
