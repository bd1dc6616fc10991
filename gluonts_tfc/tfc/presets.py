"""Named configurations of TF-C."""

from dataclasses import dataclass, field

from gluonts_tfc.tfc.augmentations import (
    AddFrequencies,
    Augmentation,
    Filter,
    InTurn,
    Jitter,
    MixChannels,
    OneOf,
    Permute,
    RemoveFrequencies,
    Scale,
    Shift,
    Stretch,
)
from gluonts_tfc.tfc.losses import Objective
from gluonts_tfc.tfc.module import Architecture, Block

PAPER_AUGMENTATIONS = OneOf((Jitter(), Scale(), Permute(), Shift()))


@dataclass(frozen=True)
class Preset:
    """A network and how to pre-train it. Vary one with `dataclasses.replace`.

    Parameters
    ----------
    crops
        Shares of the typical length, one drawn at each step. A sample and its augmented view are
        two different crops of that size.
    chained
        Whether the frequency augmentation starts from the augmented view's spectrum, rather than
        the original's.
    batch_size
        With `None`, longer crops come in smaller batches, so that all steps cost about the same.
    """

    architecture: Architecture = field(default_factory=Architecture)
    objective: Objective = field(default_factory=Objective)
    time_augmentation: Augmentation = InTurn(  # noqa: RUF009 (frozen)
        (Stretch(), MixChannels(), Filter(), PAPER_AUGMENTATIONS)
    )
    frequency_augmentation: Augmentation = OneOf(  # noqa: RUF009 (frozen)
        (RemoveFrequencies(), AddFrequencies())
    )
    crops: tuple[float, ...] = (0.4, 0.6, 0.9)
    chained: bool = True
    steps: int = 500
    batch_size: int | None = None
    lr: float = 1.5e-2


# For the few dozen points that a forecast reads, where a crop or a shuffle would change the future.
SHORT_WINDOWS = Preset(
    Architecture(
        (Block(16, 5, 1), Block(32, 3, 1), Block(32, 3, 1, pool=False)),
        (Block(16, 5, 1), Block(16, 3, 1, pool=False), Block(16, 3, 1, pool=False)),
        bands=16,
        projector=(64, 32),
        batch_norm=False,
    ),
    time_augmentation=InTurn((Jitter(0.5), Scale(), Shift(0.05))),
    crops=(1.0,),
    steps=100,
    batch_size=64,
    lr=5e-3,
)

_PAPER_BLOCKS = (Block(32, 8, 1), Block(64, 8, 1), Block(128, 8, 1))

PRESETS = {
    "default": Preset(),
    "paper": Preset(
        Architecture(_PAPER_BLOCKS, _PAPER_BLOCKS, None, (256, 128), shared_only=True),
        Objective(temperature=0.2, contrastive_weight=0.5, margin=1.0, anchored=False),
        time_augmentation=PAPER_AUGMENTATIONS,
        crops=(1.0,),
        chained=False,
        batch_size=64,
        lr=3e-4,
    ),
}
