"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of each layer's gradient covariances.

Its steps cost a little more than Adam's, and a small network needs far fewer of them.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM, _MEMORY, _REFRESH_EVERY = 0.95, 0.99, 40


class Soap(torch.optim.Optimizer):
    """For weights of the shape (members, inputs, outputs)."""

    def __init__(self, weights: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(weights, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    is_bias = weight.shape[1] == 1
                    weight.mul_(1 - group["lr"] * group["weight_decay"] * (not is_bias))
                    weight.sub_(_direction(weight.grad, self.state[weight]), alpha=group["lr"])


def _direction(gradient: Tensor, state: dict[str, Any]) -> Tensor:
    """The moments are kept in the eigenbasis, and the rotations are done in bfloat16."""
    gradient = gradient.bfloat16()
    if not state:
        zeros = torch.zeros(gradient.shape)
        state |= {"count": 0, "mean": zeros, "square": zeros.clone(), "rows": 0, "columns": 0}
    count = state["count"] = state["count"] + 1
    if count < _REFRESH_EVERY or count % 2:
        state["rows"] = _MEMORY * state["rows"] + (gradient @ gradient.mT).float()
        state["columns"] = _MEMORY * state["columns"] + (gradient.mT @ gradient).float()
    if count % _REFRESH_EVERY == 0 or count in (1, 5, 15):
        _refresh(state)
    left, right = state["left"].bfloat16(), state["right"].bfloat16()
    rotated = (left.mT @ gradient @ right).float()
    mean = state["mean"].lerp_(rotated, 1 - _MOMENTUM)
    square = state["square"].lerp_(rotated.square(), 1 - _MEMORY)
    correction = (1 - _MEMORY**count) ** 0.5 / (1 - _MOMENTUM**count)
    return (left @ (mean * (square + 1e-20).rsqrt()).bfloat16() @ right.mT).float() * correction


def _refresh(state: dict[str, Any]) -> None:
    """Move to the current eigenbases, and take the moments along."""
    left, right = (
        torch.linalg.eigh(
            each / (each.amax((1, 2), keepdim=True) + 1e-30) + 1e-6 * torch.eye(each.shape[1])
        )[1]
        for each in (state["rows"], state["columns"])
    )
    if "left" in state:
        turn_left, turn_right = left.mT @ state["left"], state["right"].mT @ right
        state["mean"] = turn_left @ state["mean"] @ turn_right
        state["square"] = turn_left.square() @ state["square"] @ turn_right.square()
    state["left"], state["right"] = left, right
