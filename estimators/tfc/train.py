"""Train the bundled encoder: `python -m estimators.tfc.train --corpus FOLDER`."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from estimators.tfc.signals import synthetic_signal
from gluonts_tfc.tfc import TFCEncoder
from gluonts_tfc.tfc.encoder import WEIGHTS

LENGTH = 320
STEPS = 4_500
_SYNTHETIC = 30_000
_STRETCHES_A_FILE = 150


def build_pool(corpus: Path, seed: int) -> np.ndarray:
    """(series, LENGTH): synthetic signals, and stretches from each Parquet file of the corpus."""
    rng = np.random.default_rng(seed)
    pool = [synthetic_signal(rng, LENGTH) for _ in range(_SYNTHETIC)]
    for path in sorted(corpus.glob("*.parquet")):
        table = pd.read_parquet(path, columns=["item_id", "target"]).dropna()
        stretches = [
            stretch
            for _, values in table.groupby("item_id", observed=True)["target"]
            for stretch in values.to_numpy()[len(values) % LENGTH :].reshape(-1, LENGTH)
            if np.ptp(stretch)
        ]
        pool += [stretches[i] for i in rng.permutation(len(stretches))[:_STRETCHES_A_FILE]]
    if len(pool) == _SYNTHETIC:
        raise ValueError(f"{corpus} has no Parquet file with a series of {LENGTH} points.")
    return np.array(pool)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, required=True, help="files of item_id and target")
    parser.add_argument("--output", type=Path, default=WEIGHTS)
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    pool = build_pool(arguments.corpus, arguments.seed)
    encoder = TFCEncoder(pretrained=None, steps=arguments.steps, random_state=arguments.seed)
    encoder.fit(pool).save(arguments.output)


if __name__ == "__main__":
    main()
