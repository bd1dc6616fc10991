"""The real series of a corpus folder, split into those that backbones train on and the rest.

The folder holds `sets.csv`, which gives each `file` its `freq`, and one Parquet file a set, with
`item_id` and `target` on a regular grid.
"""

from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from gluonts_tfc.copies import find_copies
from gluonts_tfc.datasets import load_dataset
from gluonts_tfc.datasets.competition import NAMES
from gluonts_tfc.series.packed import PackedSeries, concatenate, pack_arrays
from gluonts_tfc.series.reading import pack


class RealSet(NamedTuple):
    freq: str
    training: list[np.ndarray]
    held_out: list[np.ndarray]
    copies: int  # series that are in neither, as they copy an evaluation series


def read_corpus(folder: Path, evaluation: Path) -> dict[str, RealSet]:
    """The sets by name, without copies of tourism, M1, M3 or a series in `evaluation`."""
    files = pd.read_csv(folder / "sets.csv")
    sets = [_read(folder / file) for file in files["file"]]
    forbidden = [_pack(_read(file)) for file in sorted(evaluation.glob("*.parquet"))]
    forbidden += [pack(load_dataset(name).test) for name in NAMES]
    copied = find_copies(concatenate([_pack(each) for each in sets]), concatenate(forbidden))
    masks = np.split(copied, np.cumsum([len(each) for each in sets[:-1]]))
    corpus = {}
    for file, freq, series, mask in zip(files["file"], files["freq"], sets, masks, strict=True):
        kept = list(compress(series, ~mask))
        training = [each for index, each in enumerate(kept) if index % 10 != 9]
        corpus[Path(file).stem] = RealSet(freq, training, kept[9::10], int(mask.sum()))
    return corpus


def _read(path: Path) -> list[np.ndarray]:
    groups = pd.read_parquet(path).groupby("item_id", observed=True)["target"]
    series = (values.to_numpy(float) for _, values in groups)
    return [each for each in series if np.isfinite(each).sum() > 1]


def _pack(series: list[np.ndarray]) -> PackedSeries:
    return pack_arrays((None, each) for each in series)
