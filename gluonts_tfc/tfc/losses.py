"""The contrastive and consistency losses of TF-C (Zhang et al., NeurIPS 2022)."""

from dataclasses import dataclass
from typing import Any

import torch
import torch.distributed as distributed
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from gluonts_tfc.tfc.module import Embeddings


class _Gather(torch.autograd.Function):
    """All ranks' rows, with gradients. torch has no public function for that any more."""

    @staticmethod
    def forward(context: Any, rows: Tensor) -> Tensor:
        shares = [torch.empty_like(rows) for _ in range(distributed.get_world_size())]
        distributed.all_gather(shares, rows.contiguous())
        return torch.cat(shares)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:  # type: ignore[override]
        total = gradient.clone(memory_format=torch.contiguous_format)
        distributed.all_reduce(total)
        return total.chunk(distributed.get_world_size())[distributed.get_rank()]


def nt_xent(first: Tensor, second: Tensor, temperature: float) -> Tensor:
    """Mean cross-entropy of finding each row's partner among all other rows, by cosine.

    Row `i` of `first` (batch, features) is the partner of row `i` of `second`. Under DDP the
    rows of every rank compete, and the mean of the ranks' losses is the loss of the whole batch.
    """
    own = normalize(torch.cat([first, second]).float())
    candidates, offset = own, 0
    if distributed.is_initialized():
        candidates, offset = _Gather.apply(own), distributed.get_rank() * len(own)
    logits = (own / temperature) @ candidates.T
    logits.diagonal(offset).fill_(-torch.inf)
    partners = torch.arange(len(own), device=own.device).roll(len(first)) + offset
    return cross_entropy(logits, partners)


@dataclass(frozen=True)
class Objective:
    """`L = contrastive_weight * (L_T + L_F) + (1 - contrastive_weight) * L_C`.

    Parameters
    ----------
    temperature
        Of every NT-Xent term.
    contrastive_weight
        The paper's lambda. At 1 there is no consistency loss.
    margin
        The paper's delta: how much closer the original pair should be than an augmented one.
    anchored
        The paper's `L_C` falls without limit as augmented pairs are driven apart. The anchored
        one hinges each term at zero, averages them, and adds the original pair's own distance.
    """

    temperature: float = 0.15
    contrastive_weight: float = 0.5
    margin: float = 0.0
    anchored: bool = True

    def __call__(self, original: Embeddings, augmented: Embeddings) -> Tensor:
        time = nt_xent(original.time, augmented.time, self.temperature)
        frequency = nt_xent(original.frequency, augmented.frequency, self.temperature)
        weight = self.contrastive_weight
        return weight * (time + frequency) + (1 - weight) * self.consistency(original, augmented)

    def consistency(self, original: Embeddings, augmented: Embeddings) -> Tensor:
        distances = torch.stack(
            [
                nt_xent(time.shared_time, frequency.shared_frequency, self.temperature)
                for time in (original, augmented)
                for frequency in (original, augmented)
            ]
        )
        shortfalls = distances[0] - distances[1:] + self.margin
        return distances[0] + shortfalls.relu().mean() if self.anchored else shortfalls.sum()
