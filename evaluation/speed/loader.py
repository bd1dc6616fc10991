"""One network trained from our packed windows and from GluonTS's stock loader, on a GPU if any."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from gluonts.dataset.loader import as_stacked_batches
from gluonts.itertools import Cyclic
from gluonts.transform import ExpectedNumInstanceSampler, InstanceSplitter

from evaluation.speed.timing import measure, row
from gluonts_tfc import DATSINGEstimator
from gluonts_tfc.datasets import load_dataset
from gluonts_tfc.series import pack
from gluonts_tfc.series.windows import as_batch
from gluonts_tfc.training.examples import Prepared

_BATCH = 1_024


def run(quick: bool, m4: Path | None = None) -> Iterator[dict[str, Any]]:
    data = load_dataset("competition:tourism_quarterly").train
    estimator = DATSINGEstimator("Q", 8, pretrained=None, batch_size=_BATCH // 2)
    module = estimator.create_pretraining_module(estimator.create_network(), estimator.pretrain_lr)
    sampler = ExpectedNumInstanceSampler(num_instances=1, min_past=1, min_future=8)
    splitter = InstanceSplitter(
        "target", "is_pad", "start", "forecast_start", sampler, 40, 8, dummy_value=torch.nan
    )
    windows = splitter.apply(Cyclic(data).stream(), is_train=True)
    fields = ["past_target", "future_target"]
    batches = iter(as_stacked_batches(windows, batch_size=_BATCH, field_names=fields))

    def stock(device: torch.device) -> dict[str, torch.Tensor]:
        batch = next(batches)
        return as_batch(*(torch.tensor(batch[name]).float().to(device) for name in fields), 2)

    ours = Prepared(estimator.settings(module.network).examples(pack(data), module.network), module)
    steps = 20 if quick and estimator.run.device == "cpu" else 200
    estimator.run.fit("warming up", module, ours, 5)
    sides = [
        measure(lambda draw=draw: estimator.run.fit("timing", module, draw, steps))
        for draw in (ours, stock)
    ]
    work = f"training the quarterly network on {estimator.run.device}, batch {_BATCH:,}"
    yield row(work, *sides, "GluonTS's loader", (steps * _BATCH,) * 2, "windows/s")
