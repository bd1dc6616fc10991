"""The one Lightning run behind every stage of both methods."""

import atexit
import copy
import logging
import math
import os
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
from lightning.pytorch.plugins import Precision
from lightning.pytorch.utilities.seed import isolate_rng
from torch.utils.data import DataLoader
from tqdm.auto import tqdm

from gluonts_tfc.checkpoints import Resumable
from gluonts_tfc.replay import Batch, Losses, Replay

DrawBatch = Callable[[torch.device], Batch | list[Batch]]  # for one step, or for the next few
_WARMUP_SHARE = 0.1
# The `trainer_kwargs` under which an earlier checkpoint no longer applies.
_SHAPING_OPTIONS = ("max_steps", "max_epochs", "accumulate_grad_batches", "gradient_clip_val")


class TrainingModule(pl.LightningModule):
    """Optimiser, schedule and logging. Subclasses supply `losses`."""

    stage: str  # such as "pre-training", for users' callbacks to tell the stages apart
    replayable = False  # whether `losses` meets the terms of `Replay`

    def __init__(self, lr: float, weight_decay: float = 0.0) -> None:
        super().__init__()
        self.lr = lr
        self.weight_decay = weight_decay
        self._replay: Losses | None = None

    def losses(self, batch: Batch) -> tuple[torch.Tensor, torch.Tensor]:
        """The objective to minimise, and the task's own share of it, logged as `train_loss`."""
        raise NotImplementedError

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [{"params": [weight for weight in self.parameters() if weight.requires_grad]}]

    def on_train_start(self) -> None:
        plain = self.trainer.world_size == 1 and self.trainer.accumulate_grad_batches == 1
        if self.replayable and plain and self.device.type == "cuda":
            self._replay = Replay(self.losses, [*self.parameters()])

    def on_train_end(self) -> None:
        self._replay = None

    def training_step(self, batch: Batch, batch_idx: int) -> torch.Tensor:
        objective, loss = (self._replay or self.losses)(batch)
        self.log("train_loss", loss, on_step=False, on_epoch=True, batch_size=1, sync_dist=True)
        return objective

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        size = len(next(iter(batch.values())))
        self.log("val_loss", self.losses(batch)[1], batch_size=size, sync_dist=True)

    def configure_optimizers(self) -> Any:
        optimizer = torch.optim.AdamW(
            self.parameter_groups(),
            self.lr,
            (0.9, 0.98),
            weight_decay=self.weight_decay,
            # A fused step unscales float16 gradients itself, which is too late to clip them.
            fused=self.trainer.precision != "16-mixed",
        )
        steps = self.trainer.max_steps
        if steps < 0:  # a user's own `Trainer` may count in epochs
            steps = int(self.trainer.estimated_stepping_batches)
        steps = max(steps, 1)
        warmup = math.ceil(_WARMUP_SHARE * steps)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: min((step + 1) / warmup, (steps - step) / (steps + 1 - warmup))
        )
        return [optimizer], [{"scheduler": schedule, "interval": "step"}]

    def configure_gradient_clipping(
        self, optimizer: Any, gradient_clip_val: Any = None, gradient_clip_algorithm: Any = None
    ) -> None:
        # Lightning's mixed precision refuses to clip for a fused optimiser, even in bfloat16.
        plugin = self.trainer.precision_plugin
        algorithm = pl.utilities.GradClipAlgorithmType(gradient_clip_algorithm or "norm")
        Precision.clip_gradients(plugin, optimizer, gradient_clip_val or 0, algorithm)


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

    def fit(
        self,
        stage: str,
        module: TrainingModule,
        draw_batch: DrawBatch,
        steps: int,
        validation: list[Batch] | None = None,
    ) -> pl.Trainer:
        """Train `module` in place, and leave it on the CPU in evaluation mode.

        torch's generator is seeded from the seed, stage, step and rank before `draw_batch` is
        called, so batches and augmentations differ between ranks and repeat after a resume.
        With `validation` batches, the weights of the best epoch are kept.
        """
        module.stage = stage
        callbacks = [_Monitor(stage), *self._given_callbacks(validation is not None)]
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
            callbacks = [*callbacks, _Bar(stage)]
        defaults = {
            "logger": False,
            "enable_checkpointing": False,
            "enable_progress_bar": has_bar,
            "enable_model_summary": False,
            "num_sanity_val_steps": 0,
            "use_distributed_sampler": False,
            "gradient_clip_val": 1.0,
            "precision": "bf16-mixed" if _has_bfloat16(self.device) else "32-true",
            **_cluster_layout(given.get("devices", 1)),
        }
        fixed: dict[str, Any] = {"max_steps": steps, "callbacks": callbacks}
        if any(isinstance(each, pl.callbacks.Checkpoint) for each in callbacks):
            fixed["enable_checkpointing"] = True
        if not validates:
            fixed["limit_val_batches"] = 0
        return pl.Trainer(**{**defaults, **given, **fixed})

    @property
    def device(self) -> str:
        """Where work outside the `Trainer` belongs: "cuda" or "cpu"."""
        wanted = self.trainer_kwargs.get("accelerator") != "cpu"
        return "cuda" if wanted and torch.cuda.is_available() else "cpu"


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch and turn autograd on, then give the caller's state back."""
    with isolate_rng(), torch.inference_mode(False), torch.enable_grad():
        _seed_torch(seed)
        yield


def is_main_process() -> bool:
    """Whether this process is the one that writes files."""
    # Lightning's own rank would also silence the independent tasks of a SLURM job.
    return not torch.distributed.is_initialized() or torch.distributed.get_rank() == 0


def split_between_ranks(
    compute: Callable[[np.ndarray], tuple[np.ndarray, ...]], rows: np.ndarray
) -> tuple[np.ndarray, ...]:
    """`compute(rows)`, with each process of a distributed run taking a share of the rows."""
    distributed = torch.distributed
    if _torchrun_processes() > 1 and not distributed.is_initialized():
        # With given weights the search precedes all training. Lightning then reuses this group.
        distributed.init_process_group(
            "cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo"
        )
        atexit.register(_leave_process_group)
    ranks = distributed.get_world_size() if distributed.is_initialized() else 1
    if ranks == 1 or len(rows) < ranks:
        return compute(rows)
    shares: list[Any] = [None] * ranks
    distributed.all_gather_object(
        shares, compute(np.array_split(rows, ranks)[distributed.get_rank()])
    )
    return tuple(np.concatenate(column) for column in zip(*shares, strict=True))


def _seed_torch(seed: int) -> None:
    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_available():
        torch.cuda.manual_seed_all(seed)


def _has_bfloat16(device: str) -> bool:
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def _torchrun_processes() -> int:
    return int(os.environ["WORLD_SIZE"]) if "LOCAL_WORLD_SIZE" in os.environ else 1


def _leave_process_group() -> None:
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()


def _cluster_layout(devices: Any) -> dict[str, Any]:
    """One device, unless `torchrun` started several processes or the user asks for `devices`."""
    strategy = "ddp_find_unused_parameters_true"
    if _torchrun_processes() > 1:
        local = int(os.environ["LOCAL_WORLD_SIZE"])
        return {"devices": local, "num_nodes": _torchrun_processes() // local, "strategy": strategy}
    count = len(devices) if isinstance(devices, list) else devices
    if devices in ("auto", -1):
        count = torch.cuda.device_count()
    return {"strategy": strategy} if count not in (0, 1, "1") else {"devices": 1}


@contextmanager
def _quiet_lightning() -> Iterator[None]:
    loggers = [logging.getLogger(f"lightning.{name}") for name in ("pytorch", "fabric")]
    levels = [logger.level for logger in loggers]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=pl.utilities.warnings.PossibleUserWarning)
        warnings.filterwarnings("ignore", message=".*LeafSpec.*")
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
    draw: DrawBatch
    run: TrainingRun
    stage: str
    module: TrainingModule

    def __len__(self) -> int:
        return self.run.num_batches_per_epoch

    def __iter__(self) -> Iterator[Batch]:
        trainer = self.module.trainer
        ready: list[Batch] = []
        for index in range(len(self)):
            draw = trainer.global_step, index % trainer.accumulate_grad_batches
            key = [self.run.seed, *draw, trainer.global_rank, *self.stage.encode()]
            _seed_torch(int(np.random.SeedSequence(key).generate_state(1)[0]))
            if not ready:
                drawn = self.draw(trainer.strategy.root_device)
                ready = drawn if isinstance(drawn, list) else [drawn]
            yield ready.pop()


class _Monitor(pl.Callback):
    """Refuses weights that are not finite, and ends on those with the lowest `val_loss`."""

    def __init__(self, stage: str) -> None:
        self.stage = stage
        self.best_loss = math.inf
        self.best_weights: dict[str, torch.Tensor] | None = None

    def on_train_batch_end(self, trainer: pl.Trainer, *_: Any, **__: Any) -> None:
        # Lightning validates an incomplete last epoch only when asked to stop.
        if trainer.global_step >= trainer.max_steps:
            trainer.should_stop = True

    def on_validation_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        loss = float(trainer.callback_metrics.get("val_loss", math.inf))
        if loss < self.best_loss and not trainer.sanity_checking:
            self.best_loss, self.best_weights = loss, copy.deepcopy(module.state_dict())

    def on_train_epoch_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        checked = [
            trainer.callback_metrics.get("train_loss", torch.zeros(())),
            *module.parameters(),
        ]
        if not sum(tensor.detach().sum() for tensor in checked).isfinite():  # type: ignore
            raise FloatingPointError(
                f"The loss stopped being finite during {self.stage}, by step "
                f"{trainer.global_step}. Lower the learning rate."
            )

    def on_fit_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if self.best_weights is not None:
            module.load_state_dict(self.best_weights)

    def state_dict(self) -> dict[str, Any]:
        return {"best_loss": self.best_loss, "best_weights": self.best_weights}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        vars(self).update(state_dict)


class _Bar(pl.Callback):
    """One bar for a whole stage, shown on terminals and in notebooks."""

    def __init__(self, stage: str) -> None:
        self.stage = stage
        self.bar: tqdm | None = None

    def on_train_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        self.bar = tqdm(
            desc=self.stage,
            total=trainer.max_steps,
            initial=trainer.global_step,
            unit="step",
            leave=False,
            disable=None if trainer.is_global_zero else True,
        )

    def on_train_batch_end(self, trainer: pl.Trainer, *_: Any, **__: Any) -> None:
        if self.bar is not None:
            self.bar.update()

    def on_train_end(self, *_: Any, **__: Any) -> None:
        if self.bar is not None:
            self.bar.close()
            self.bar = None

    on_exception = on_train_end
