"""What each of two ranks does for `test_distributed.py`. Its argument is a folder for results."""

import gc
import json
import os
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from lightning.pytorch import Callback

from gluonts_tfc import TFCEncoder, softdtw
from gluonts_tfc.tfc.losses import nt_xent
from tests.tiny import METHODS, dataset, forecast, seasonal, tiny

ON_CPU = {"accelerator": "cpu"}
VIEWS = torch.randn(2, 6, 5, generator=torch.Generator().manual_seed(0))  # (view, row, feature)


class FirstBatches(Callback):
    def __init__(self):
        self.sums = {}

    def on_train_batch_start(self, trainer, module, batch, index):
        self.sums.setdefault(module.stage, float(batch["past_target"].nansum()))


def zigzags(seeds, length):
    """Series with a cycle of 3, which a quarterly model must learn: its season does not show it."""
    return dataset(*(seasonal(length, seed, season=3) for seed in seeds))


def pretraining_error(method, steps=40, **changes):
    settings = {"pretrain_steps": steps, "pretrain_lr": 0.02, "trainer_kwargs": ON_CPU, **changes}
    predictor = tiny(method, source=zigzags(range(20), 60), **settings).pretrain()
    medians = [each.median for each in predictor.predict(zigzags(range(20, 40), 40))]
    future = [entry["target"][40:] for entry in zigzags(range(20, 40), 44)]
    return float(np.abs(np.subtract(medians, future)).mean())


def search_without_training():
    """Neighbours of five series. No `Trainer` starts, so the ranks must meet on their own."""
    data = dataset(*(seasonal(seed=seed) for seed in range(5)))
    estimator = tiny(pretrain_steps=0, adapt_steps=0, trainer_kwargs=ON_CPU)
    with mock.patch.object(softdtw, "nearest", wraps=softdtw.nearest) as nearest:
        report = estimator.train(data).report
    return {
        "queries": [len(call.args[0]) for call in nearest.call_args_list],
        "neighbours": [
            [*each[:2]] for entry in data for each in report.neighbours(entry["item_id"])
        ],
    }


def main(folder):
    rank = int(os.environ["RANK"])
    results = {"search": search_without_training()}
    for method in METHODS:
        batches = FirstBatches()
        options = {**ON_CPU, "max_steps": 2, "callbacks": [batches]}
        blend = {"zero_shot": 0.2, "adapted": 0.4, "target_only": 0.4}  # so that every stage runs
        estimator = tiny(method, scope="series", blend=blend, trainer_kwargs=options)
        predictor = estimator.train(dataset(), dataset())
        predictor.serialize(folder / f"{method}-{rank}")
        errors = [
            pretraining_error(method, checkpoint_dir=folder / f"{method}-checkpoints")
            for _ in ("trained", "resumed")
        ]
        weights = [
            each.flatten()
            for member in predictor.members.values()
            for each in member.network.parameters()
        ]
        results[method] = {
            "batches": batches.sums,
            "weights": torch.cat(weights).tolist(),
            "forecasts": forecast(predictor, dataset()).tolist(),
            "errors": errors,
        }

    signals = np.random.default_rng(0).standard_normal((12, 1, 32))
    encoder = TFCEncoder(random_state=0, trainer_kwargs={**ON_CPU, "max_steps": 2}).fit(signals)
    results["embeddings"] = encoder.transform(signals).tolist()

    own = VIEWS.chunk(2, 1)[rank].clone().requires_grad_()
    loss = nt_xent(*own, 0.2)
    loss.backward()
    results["nt_xent"] = {"loss": loss.item(), "gradient": own.grad.tolist()}
    (folder / f"{rank}.json").write_text(json.dumps(results))


if __name__ == "__main__":
    gc.freeze()
    main(Path(sys.argv[1]))
