"""The one Lightning run behind every stage of both methods."""

import copy
import logging
import signal
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import lightning.pytorch as pl
import numpy as np
import torch
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint, ProgressBar
from lightning.pytorch.utilities.seed import isolate_rng
from torch.utils.data import DataLoader

from gluonts_tfc.core.ranks import cluster_layout
from gluonts_tfc.core.threads import sharing_cores
from gluonts_tfc.training.callbacks import Bar, Monitor
from gluonts_tfc.training.checkpoints import Resumable
from gluonts_tfc.training.module import TrainingModule
from gluonts_tfc.training.replay import Batch

DrawBatch = Callable[[torch.device], Batch | list[Batch]]  # for one step, or for the next few
# The `trainer_kwargs` under which an earlier checkpoint no longer applies.
_SHAPING_OPTIONS = ("max_steps", "max_epochs", "accumulate_grad_batches", "gradient_clip_val")


@dataclass(frozen=True)
class TrainingRun:
    """Settings that all stages of one training share.

    Parameters
    ----------
    trainer_kwargs
        Passed to each stage's `Trainer`. `max_steps` and `max_epochs` cap a stage's length.
    checkpoint_dir
        If given, a stage saves its state there after each epoch, and resumes from it.
    """

    seed: int = 0
    trainer_kwargs: dict[str, Any] = field(default_factory=dict)
    progress_bar: bool = True
    num_batches_per_epoch: int = 50
    checkpoint_dir: str | Path | None = None

    def __post_init__(self) -> None:
        precision = self.trainer_kwargs.get("precision")
        if str(precision) in ("64", "64-true", "16-true", "bf16-true"):
            raise ValueError(
                f"precision={precision!r} is not supported: weights are always float32, and series "
                "are scaled to suit that. Use '32-true', 'bf16-mixed' or '16-mixed'."
            )

    def fit(
        self,
        stage: str,
        module: TrainingModule,
        draw_batch: DrawBatch,
        steps: int,
        validation: list[Batch] | None = None,
    ) -> pl.Trainer:
        """Train `module` in place, and leave it on the CPU in evaluation mode.

        torch's generator is seeded from the seed, stage, step and rank before each step, so
        batches and augmentations differ between ranks and repeat after a resume.
        With `validation` batches, the weights of the best epoch are kept.
        """
        module.stage = stage
        callbacks = [Monitor(stage), *self._given_callbacks(validation is not None)]
        resume_from = None
        if self.checkpoint_dir is not None:
            options = [self.trainer_kwargs.get(name) for name in _SHAPING_OPTIONS]
            with seeded(self.seed):
                first_batch = draw_batch(torch.device("cpu"))
            settings = self.seed, steps, self.num_batches_per_epoch, options
            inputs = settings, module, draw_batch, first_batch, validation
            resumable = Resumable(self.checkpoint_dir, stage, inputs)
            callbacks.append(resumable)
            resume_from = resumable.existing()
        with seeded(self.seed), _quiet_lightning(), _interruptible():
            trainer = self._create_trainer(stage, steps, callbacks, validation is not None)
            batches = _Batches(draw_batch, self, stage, module)
            # Lightning would take a bare list for several loaders.
            checks = DataLoader(validation, batch_size=None) if validation else None  # type: ignore
            trainer.fit(module.train(), batches, checks, ckpt_path=resume_from, weights_only=True)
        module.cpu().eval().zero_grad()
        return trainer

    def _given_callbacks(self, validates: bool) -> list[pl.Callback]:
        given = self.trainer_kwargs.get("callbacks") or []
        return [
            # Their best score must not carry over to a stage with another network and loss.
            copy.deepcopy(each) if isinstance(each, EarlyStopping | ModelCheckpoint) else each
            for each in ([given] if isinstance(given, pl.Callback) else given)
            if validates or getattr(each, "monitor", None) != "val_loss"
        ]

    def _create_trainer(
        self, stage: str, steps: int, callbacks: list[pl.Callback], validates: bool
    ) -> pl.Trainer:
        given = self.trainer_kwargs
        # The schedule must know the last step. As in Lightning, -1 means no cap.
        for name, size in (("max_steps", 1), ("max_epochs", self.num_batches_per_epoch)):
            if given.get(name) not in (None, -1):
                steps = min(steps, given[name] * size)
        has_bar = any(isinstance(each, ProgressBar) for each in callbacks)
        if self.progress_bar and not (
            has_bar or given.get("barebones") or "enable_progress_bar" in given
        ):
            callbacks = [*callbacks, Bar(stage)]
        defaults = {
            "logger": False,
            "enable_checkpointing": False,
            "enable_progress_bar": has_bar,
            "enable_model_summary": False,
            "num_sanity_val_steps": 0,
            "use_distributed_sampler": False,
            "gradient_clip_val": 1.0,
            "precision": "bf16-mixed" if _has_bfloat16(self.device) else "32-true",
        }
        fixed: dict[str, Any] = {"max_steps": steps, "callbacks": callbacks}
        if given.get("accelerator", "auto") == "auto":
            fixed["accelerator"] = self.device  # Lightning would also pick Apple's GPU
        if any(isinstance(each, pl.callbacks.Checkpoint) for each in callbacks):
            fixed["enable_checkpointing"] = True
        if not validates:
            fixed["limit_val_batches"] = 0
        return pl.Trainer(**cluster_layout({**defaults, **given, **fixed}))

    @property
    def device(self) -> str:
        """Where work outside the `Trainer` belongs: "cuda" or "cpu"."""
        wanted = self.trainer_kwargs.get("accelerator") != "cpu"
        return "cuda" if wanted and torch.cuda.is_available() else "cpu"


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch and set it up for training, then give the caller's state back."""
    with isolate_rng(), sharing_cores(), torch.inference_mode(False), torch.enable_grad():
        _seed_torch(seed)
        yield


def _seed_torch(seed: int) -> None:
    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_available():
        torch.cuda.manual_seed_all(seed)


def _has_bfloat16(device: str) -> bool:
    """CPUs train in float32: torch's bfloat16 convolutions can be wrong there."""
    return device == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


@contextmanager
def _quiet_lightning() -> Iterator[None]:
    loggers = [logging.getLogger(f"lightning.{name}") for name in ("pytorch", "fabric")]
    levels = [logger.level for logger in loggers]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=pl.utilities.warnings.PossibleUserWarning)
        warnings.filterwarnings("ignore", message=".*LeafSpec.*")
        # A recorded step keeps its own stream, by design.
        warnings.filterwarnings("ignore", message=".*AccumulateGrad node.s stream.*")
        for logger in loggers:
            logger.setLevel(logging.WARNING)
        try:
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)


@contextmanager
def _interruptible() -> Iterator[None]:
    """Lightning answers Ctrl-C by ignoring later ones and exiting, and SIGTERM with status 0."""
    handler = signal.getsignal(signal.SIGINT)
    try:
        yield
    except pl.utilities.exceptions.SIGTERMException:
        raise SystemExit(128 + signal.SIGTERM) from None
    except SystemExit as stop:
        if isinstance(stop.__context__, KeyboardInterrupt):
            raise stop.__context__ from None
        raise
    finally:
        if handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, handler)


@dataclass(eq=False)
class _Batches:
    """Each batch follows from its number alone, wherever a run begins."""

    draw: DrawBatch
    run: TrainingRun
    stage: str
    module: TrainingModule
    drawn: list[Batch] = field(default_factory=list)
    first: int = 0  # the number of `drawn[0]`

    def __len__(self) -> int:
        return self.run.num_batches_per_epoch

    def __iter__(self) -> Iterator[Batch]:
        trainer = self.module.trainer
        accumulated = trainer.accumulate_grad_batches
        if not self.drawn:
            self._draw_from(0)
        for index in range(len(self)):
            number = trainer.global_step * accumulated + index % accumulated
            first = number - number % len(self.drawn)
            if first != self.first:
                self._draw_from(first)
            if first != number:
                self._seed(number)
            yield self.drawn[number - first]

    def _draw_from(self, first: int) -> None:
        self._seed(first)
        drawn = self.draw(self.module.trainer.strategy.root_device)
        self.drawn, self.first = drawn if isinstance(drawn, list) else [drawn], first

    def _seed(self, number: int) -> None:
        trainer = self.module.trainer
        step = divmod(number, trainer.accumulate_grad_batches)
        key = [self.run.seed, *step, trainer.global_rank, *self.stage.encode()]
        seed = int(np.random.SeedSequence(key).generate_state(1)[0])
        _seed_torch(seed)
        if trainer.strategy.root_device.type == "mps":
            torch.mps.manual_seed(seed)
