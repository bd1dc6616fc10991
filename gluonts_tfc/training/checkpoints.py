"""Checkpoints that let a stopped stage of training end where an unbroken one would."""

import hashlib
import zipfile
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import lightning.pytorch as pl
import numpy as np
import torch

from gluonts_tfc.core.files import replacing


class Resumable(pl.callbacks.Checkpoint):
    """Saves a stage after each epoch, once all other callbacks have had their turn.

    The file is named after the `inputs` of the run, so that another run never resumes from it.
    """

    def __init__(self, folder: str | Path, stage: str, inputs: Any) -> None:
        digest = hashlib.sha256()
        for content in _contents(inputs):
            digest.update(content)
        self.path = Path(folder).absolute() / f"{stage}-{digest.hexdigest()[:16]}.ckpt"

    def existing(self) -> Path | None:
        if not self.path.exists():
            return None
        if not zipfile.is_zipfile(self.path):
            raise ValueError(f"The checkpoint {self.path} is damaged. Delete it to start afresh.")
        return self.path

    def on_train_epoch_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        # Every rank must make the call, but Lightning writes on the first alone.
        with replacing(self.path) if trainer.is_global_zero else nullcontext(self.path) as partial:
            trainer.save_checkpoint(partial, weights_only=False)

    def on_save_checkpoint(
        self, trainer: pl.Trainer, module: pl.LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        # Lightning would train on after a run that had stopped early.
        checkpoint["should_stop"] = trainer.should_stop

    def on_load_checkpoint(
        self, trainer: pl.Trainer, module: pl.LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        trainer.should_stop = checkpoint["should_stop"]


def _contents(value: Any) -> Iterator[Any]:
    """The data and settings that `value` holds, as buffers that are equal in every process."""
    if isinstance(value, torch.Tensor):
        value = value.detach().cpu().numpy()
    if isinstance(value, np.ndarray):
        # Arrays of objects hold ids, which do not affect training.
        if value.dtype != object:
            yield np.ascontiguousarray(value)
    elif isinstance(value, torch.nn.Module):
        settings = {name: each for name, each in vars(value).items() if not name.startswith("_")}
        yield from _contents([settings, [*value.parameters(False)], [*value.children()]])
    elif isinstance(value, dict | list | tuple):
        for each in value.items() if isinstance(value, dict) else value:
            yield from _contents(each)
    elif hasattr(value, "__dict__"):
        yield from _contents(vars(value))
    elif isinstance(value, int | float | str | None):
        yield f"{value!r},".encode()
