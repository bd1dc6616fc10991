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


def whiten(features: Tensor) -> Tensor:
    """Decorrelate (members, batch, features), so that no difference can hide by being small."""
    with torch.autocast(features.device.type, enabled=False):
        centred = features.float() - features.float().mean(1, keepdim=True)
        ridge = 1e-5 * torch.eye(features.shape[-1], device=features.device)
        factor = torch.linalg.cholesky_ex(centred.mT @ centred / centred.shape[1] + ridge).L
        return torch.linalg.solve_triangular(factor, centred.mT, upper=False).mT


class Discriminator(nn.Module):
    """Tells the target's features from the general domain's, for each ensemble member."""

    def __init__(self, members: int, features: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            EnsembleLinear(members, features, _WIDTH), nn.ReLU(), EnsembleLinear(members, _WIDTH, 1)
        )

    def forward(self, features: Tensor, targets: int) -> Tensor:
        """Balanced cross-entropy. The first `targets` of (members, batch, features) are target."""
        logits = self.layers(whiten(features)).float()
        return torch.add(
            softplus(-logits[:, :targets]).mean(), softplus(logits[:, targets:]).mean()
        )
