"""The one Lightning run behind every stage of both methods."""

import copy
import hashlib
import logging
import math
import os
import signal
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import lightning.pytorch as pl
import numpy as np
import torch
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint, ProgressBar
from tqdm.auto import tqdm

DrawBatch = Callable[[torch.device], dict[str, torch.Tensor]]
_WARMUP_SHARE = 0.1


class TrainingModule(pl.LightningModule):
    """Optimiser, schedule and logging. Subclasses supply `losses`."""

    def __init__(self, lr: float, weight_decay: float = 0.0) -> None:
        super().__init__()
        self.lr = lr
        self.weight_decay = weight_decay

    def losses(self, batch: dict[str, torch.Tensor]) -> tuple[torch.Tensor, torch.Tensor]:
        """The objective to minimise, and the task's own share of it, logged as `train_loss`."""
        raise NotImplementedError

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [{"params": [weight for weight in self.parameters() if weight.requires_grad]}]

    @property
    def progress(self) -> float:
        return self.global_step / self.trainer.max_steps

    def training_step(self, batch: dict[str, torch.Tensor], batch_idx: int) -> torch.Tensor:
        objective, loss = self.losses(batch)
        self.log("train_loss", loss, on_step=False, on_epoch=True, batch_size=1, sync_dist=True)
        return objective

    def validation_step(self, batch: dict[str, torch.Tensor], batch_idx: int) -> None:
        size = len(next(iter(batch.values())))
        self.log("val_loss", self.losses(batch)[1], batch_size=size, sync_dist=True)

    def configure_optimizers(self) -> Any:
        optimizer = torch.optim.AdamW(
            self.parameter_groups(),
            self.lr,
            (0.9, 0.98),
            weight_decay=self.weight_decay,
            fused=True,
        )
        steps = self.trainer.max_steps
        warmup = math.ceil(_WARMUP_SHARE * steps)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: min((step + 1) / warmup, (steps - step) / (steps + 1 - warmup))
        )
        return [optimizer], [{"scheduler": schedule, "interval": "step"}]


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
        validation: Iterable[dict[str, torch.Tensor]] | None = None,
    ) -> pl.Trainer:
        """Train `module` in place, and leave it on the CPU in evaluation mode.

        torch's generator is seeded from the seed, stage, step and rank before `draw_batch` is
        called, so batches and augmentations differ between ranks and repeat after a resume.
        With `validation` batches, the weights of the best epoch are kept.
        """
        checkpoint = self._checkpoint_path(stage, module, draw_batch, steps)
        monitor = _Monitor(stage, checkpoint)
        with seeded(self.seed), _quiet_lightning(), _interruptible():
            trainer = self._create_trainer(stage, steps, monitor, validation is not None)
            batches = _Batches(draw_batch, self, stage, module)
            resume_from = checkpoint if checkpoint and checkpoint.exists() else None
            trainer.fit(
                module.train(), batches, validation, ckpt_path=resume_from, weights_only=True
            )
        if monitor.best_weights is not None:
            module.load_state_dict(monitor.best_weights)
        module.cpu().eval().zero_grad()
        return trainer

    def _create_trainer(
        self, stage: str, steps: int, monitor: pl.Callback, validates: bool
    ) -> pl.Trainer:
        given = dict(self.trainer_kwargs)
        caps = [
            given.pop("max_steps", None) or -1,
            (given.pop("max_epochs", None) or -1) * self.num_batches_per_epoch,
        ]
        callbacks = given.pop("callbacks", None) or []
        callbacks = [
            # Its best score must not carry over to a stage with another loss.
            copy.deepcopy(callback) if isinstance(callback, EarlyStopping) else callback
            for callback in ([callbacks] if isinstance(callbacks, pl.Callback) else callbacks)
        ]
        if self.progress_bar and not (given.get("barebones") or "enable_progress_bar" in given):
            callbacks.append(_Bar(stage))
        defaults = {
            "logger": False,
            "enable_checkpointing": any(isinstance(each, ModelCheckpoint) for each in callbacks),
            "enable_progress_bar": any(isinstance(each, ProgressBar) for each in callbacks),
            "enable_model_summary": False,
            "num_sanity_val_steps": 0,
            "use_distributed_sampler": False,
            "gradient_clip_val": 1.0,
            "precision": "bf16-mixed" if _has_bfloat16(self.device) else "32-true",
            **_cluster_layout(),
        }
        if not validates:
            given["limit_val_batches"] = 0
        return pl.Trainer(
            **{**defaults, **given},
            max_steps=min([steps, *(cap for cap in caps if cap > 0)]),
            callbacks=[monitor, *callbacks],
        )

    @property
    def device(self) -> str:
        """Where work outside the `Trainer` belongs: "cuda" or "cpu"."""
        wanted = self.trainer_kwargs.get("accelerator") != "cpu"
        return "cuda" if wanted and torch.cuda.is_available() else "cpu"

    def _checkpoint_path(
        self, stage: str, module: TrainingModule, draw_batch: DrawBatch, steps: int
    ) -> Path | None:
        """Named after what the run starts from, so that another run never resumes from it."""
        if self.checkpoint_dir is None:
            return None
        plain = {
            name: value for name, value in vars(module).items() if isinstance(value, float | str)
        }
        caps = [self.trainer_kwargs.get(name) for name in ("max_steps", "max_epochs")]
        digest = hashlib.sha256(repr((self.seed, steps, caps, plain)).encode())
        with seeded(self.seed):
            first_batch = draw_batch(torch.device("cpu"))
        for tensor in [*module.state_dict().values(), *first_batch.values()]:
            digest.update(tensor.cpu().numpy().tobytes())
        return Path(self.checkpoint_dir) / f"{stage}-{digest.hexdigest()[:16]}.ckpt"


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch and turn autograd on, then give the caller's state back."""
    devices = range(torch.cuda.device_count())
    with torch.random.fork_rng(devices), torch.inference_mode(False), torch.enable_grad():
        _seed_torch(seed)
        yield


def is_main_process() -> bool:
    """Whether this process is the one that writes files."""
    return pl.utilities.rank_zero_only.rank == 0


def split_between_ranks(
    compute: Callable[[np.ndarray], tuple[np.ndarray, ...]], rows: np.ndarray
) -> tuple[np.ndarray, ...]:
    """`compute(rows)`, with each process of a distributed run taking a share of the rows."""
    distributed = torch.distributed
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


def _cluster_layout() -> dict[str, Any]:
    """One device, unless `torchrun` started several processes."""
    world, local = (int(os.environ.get(name, 1)) for name in ("WORLD_SIZE", "LOCAL_WORLD_SIZE"))
    if world == 1 or "LOCAL_WORLD_SIZE" not in os.environ:
        return {"devices": 1}
    strategy = "ddp_find_unused_parameters_true"
    return {"devices": local, "num_nodes": world // local, "strategy": strategy}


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

    def __iter__(self) -> Iterator[dict[str, torch.Tensor]]:
        trainer = self.module.trainer
        for index in range(len(self)):
            draw = trainer.global_step, index % trainer.accumulate_grad_batches
            key = [self.run.seed, *draw, trainer.global_rank, *self.stage.encode()]
            _seed_torch(int(np.random.SeedSequence(key).generate_state(1)[0]))
            yield self.draw(trainer.strategy.root_device)


class _Monitor(pl.Callback):
    """After each epoch: refuse weights that are not finite, keep the best, save a checkpoint."""

    def __init__(self, stage: str, checkpoint: Path | None) -> None:
        self.stage = stage
        self.checkpoint = checkpoint
        self.best_loss = math.inf
        self.best_weights: dict[str, torch.Tensor] | None = None

    def on_train_epoch_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        metrics = trainer.callback_metrics
        checked = [metrics.get("train_loss", torch.zeros(())), *module.parameters()]
        if not all(tensor.detach().sum().isfinite() for tensor in checked):
            raise FloatingPointError(
                f"The loss stopped being finite during {self.stage}, by step "
                f"{trainer.global_step}. Lower `lr`."
            )
        if metrics.get("val_loss", math.inf) < self.best_loss:
            self.best_loss = float(metrics["val_loss"])
            self.best_weights = copy.deepcopy(module.state_dict())
        if self.checkpoint is not None:
            partial = self.checkpoint.with_suffix(".partial")
            trainer.save_checkpoint(partial, weights_only=False)
            if trainer.is_global_zero:
                partial.replace(self.checkpoint)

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

    def on_train_end(self, *_: Any) -> None:
        if self.bar is not None:
            self.bar.close()
            self.bar = None

    on_exception = on_train_end
