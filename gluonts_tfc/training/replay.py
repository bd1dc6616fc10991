"""A training step as a CUDA graph. A small network otherwise waits on its kernels' launches."""

import gc
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

Batch = dict[str, Tensor]
Losses = Callable[[Batch], tuple[Tensor, Tensor]]
_MAX_GRAPHS = 8


class Replay:
    """Calls `losses`, whose forward and backward pass it records once for each shape of batch.

    `losses` must launch the same kernels for all batches of a shape, and copy nothing to or from
    the host. Gradients live in the graph's own memory, so they cannot be accumulated.
    """

    def __init__(self, losses: Losses, weights: list[nn.Parameter]) -> None:
        self.losses = losses
        self.weights = weights
        self.graphs: dict[Any, Losses] = {}

    def __call__(self, batch: Batch) -> tuple[Tensor, Tensor]:
        shapes = tuple((name, tensor.shape) for name, tensor in batch.items())
        if shapes not in self.graphs and len(self.graphs) < _MAX_GRAPHS:
            self.graphs[shapes] = self._record(batch)
        return self.graphs.get(shapes, self.losses)(batch)

    def _record(self, batch: Batch) -> Any:
        inputs: Any = {name: tensor.clone() for name, tensor in batch.items()}
        step = _Step(self.losses, self.weights)
        # Freeing an earlier stage's graph during the recording would spoil it.
        collecting = gc.isenabled()
        gc.disable()
        try:
            with torch.autocast("cuda", enabled=False):
                return torch.cuda.make_graphed_callables(step, (inputs,), 2, True)
        finally:
            if collecting:
                gc.enable()


class _Step(nn.Module):
    """The forward pass alone under the caller's precision, and without its cache of casts."""

    def __init__(self, losses: Losses, weights: list[nn.Parameter]) -> None:
        super().__init__()
        self.losses = losses
        self.weights = nn.ParameterList(weights)
        self.precision = torch.get_autocast_dtype("cuda"), torch.is_autocast_enabled("cuda")

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        with torch.autocast("cuda", *self.precision, cache_enabled=False):
            objective, loss = self.losses(batch)
        return objective, loss.detach()
