"""DATSING's third step: a domain discriminator behind a gradient reversal."""

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from gluonts_tfc.network import EnsembleLinear

_WIDTH = 64


def reverse_gradient(features: Tensor, weight: float) -> Tensor:
    """The identity, whose gradient is multiplied by `-weight` (Ganin and Lempitsky, 2015)."""
    fixed = features.detach()
    return fixed - weight * (features - fixed)


class Discriminator(nn.Module):
    """Tells the target's features from the general domain's, for each ensemble member."""

    def __init__(self, members: int, features: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            EnsembleLinear(members, features, _WIDTH), nn.ReLU(), EnsembleLinear(members, _WIDTH, 1)
        )

    def forward(self, features: Tensor, targets: int) -> Tensor:
        """Balanced cross-entropy. The first `targets` of (members, batch, features) are target."""
        logits = self.layers(features).float()
        return torch.add(
            softplus(-logits[:, :targets]).mean(), softplus(logits[:, targets:]).mean()
        )
