"""Work on several devices or machines: the layout, who writes, and how a search is shared."""

import atexit
import os
import sys
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch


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


def _torchrun_processes() -> int:
    return int(os.environ["WORLD_SIZE"]) if "LOCAL_WORLD_SIZE" in os.environ else 1


def _leave_process_group() -> None:
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()


def cluster_layout(trainer_kwargs: dict[str, Any]) -> dict[str, Any]:
    """The `Trainer`'s options with devices, nodes and strategy settled.

    That is one device, unless `torchrun` started several processes or the user asks for more.
    """
    from lightning.pytorch.plugins.environments import ClusterEnvironment, LightningEnvironment

    distributed = {"strategy": "ddp_find_unused_parameters_true"}
    if _torchrun_processes() > 1:
        local = int(os.environ["LOCAL_WORLD_SIZE"])
        nodes = _torchrun_processes() // local
        return {"devices": local, "num_nodes": nodes, **distributed, **trainer_kwargs}
    options = {"devices": 1, **trainer_kwargs}
    devices = options["devices"]
    count = len(devices) if isinstance(devices, list) else devices
    if devices in ("auto", -1):
        count = torch.cuda.device_count() if options["accelerator"] != "cpu" else 1
    if count not in (0, 1, "1") or options.get("num_nodes", 1) > 1:
        if "strategy" in options or not (hasattr(sys, "ps1") or sys.flags.interactive):
            return {**distributed, **options}
        # Lightning could only fork here, which fails once CUDA is in use, as it is between stages.
        warnings.warn(
            f"devices={devices!r} needs a script: a notebook cannot start the other processes. "
            "Training on one device.",
            stacklevel=1,
        )
        options |= {"devices": devices[:1] if isinstance(devices, list) else 1, "num_nodes": 1}
    # Left to itself, Lightning takes the tasks of a SLURM or MPI job for the ranks of one training.
    plugins = options.get("plugins") or []
    plugins = plugins if isinstance(plugins, list) else [plugins]
    if not any(isinstance(each, ClusterEnvironment) for each in plugins):
        options["plugins"] = [*plugins, LightningEnvironment()]
    return options
