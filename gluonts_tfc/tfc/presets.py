"""Named configurations of TF-C."""

from dataclasses import dataclass, field

from gluonts_tfc.tfc.augmentations import (
    AddFrequencies,
    Augmentation,
    InTurn,
    Jitter,
    OneOf,
    Permute,
    RemoveFrequencies,
    Scale,
    Shift,
    Stretch,
)
from gluonts_tfc.tfc.losses import Objective
from gluonts_tfc.tfc.module import Architecture, Block


@dataclass(frozen=True)
class Preset:
    """A network and how to pre-train it. Vary one with `dataclasses.replace`.

    Parameters
    ----------
    architecture, objective
        The network's sizes, and the loss.
    time_augmentation, frequency_augmentation
        Functions from a (batch, channels, points) tensor to another of that shape.
    crops
        Shares of a series, or of a stretch of a long one, of which one is drawn at each step.
        A sample and its augmented view are two different crops of that size.
    chained
        Whether the frequency augmentation starts from the augmented view's spectrum, rather than
        the original's.
    steps, batch_size, lr
        The length of pre-training, the samples in a step, and the peak learning rate from random
        weights. By default a batch holds 32 to 64 samples, fewer when they are long.
    multiscale
        Whether the network reads each channel alone, at three scales and in four forms. Otherwise
        it reads up to eight channels together, as they are.
    """

    architecture: Architecture = field(default_factory=Architecture)
    objective: Objective = field(default_factory=Objective)
    time_augmentation: Augmentation = InTurn(  # noqa: RUF009 (frozen)
        (Stretch(0.15), OneOf((Jitter(0.05), Scale(), Permute(2), Shift(0.05))))
    )
    frequency_augmentation: Augmentation = OneOf(  # noqa: RUF009 (frozen)
        (RemoveFrequencies(), AddFrequencies())
    )
    crops: tuple[float, ...] = (0.7, 0.9)
    chained: bool = True
    steps: int = 300
    batch_size: int | None = None
    lr: float = 8e-3
    multiscale: bool = True


# For the few dozen points that a forecast reads, where a crop or a shuffle would change the future.
SHORT_WINDOWS = Preset(
    Architecture(
        (Block(16, 5, 1), Block(32, 3, 1), Block(32, 3, 1, pool=False)),
        (Block(16, 5, 1), Block(16, 3, 1, pool=False), Block(16, 3, 1, pool=False)),
        bands=16,
        projector=(64, 32),
        batch_norm=False,
    ),
    Objective(temperature=0.3),
    time_augmentation=InTurn((Jitter(0.5), Scale(), Shift(0.05))),
    crops=(1.0,),
    steps=100,
    batch_size=64,
    lr=5e-3,
    multiscale=False,
)

_PAPER_BLOCKS = (Block(32, 8, 1), Block(64, 8, 1), Block(128, 8, 1))

PRESETS = {
    "default": Preset(),
    "paper": Preset(
        Architecture(_PAPER_BLOCKS, _PAPER_BLOCKS, None, (256, 128), shared_only=True),
        Objective(temperature=0.2, contrastive_weight=0.5, margin=1.0, anchored=False),
        time_augmentation=OneOf((Jitter(), Scale(), Permute(), Shift())),
        crops=(1.0,),
        chained=False,
        batch_size=64,
        steps=500,
        lr=3e-4,
        multiscale=False,
    ),
}
