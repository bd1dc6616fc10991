"""Pre-train an encoder: `python -m estimators.tfc.train POOL.npz FOLDER`."""

import argparse
from pathlib import Path

import numpy as np

from gluonts_tfc.tfc import PRESETS, TFCEncoder


def read_pool(path: Path) -> np.ndarray:
    """A signal file's unlabelled series: `X_source` where there is one, else `X_train`."""
    with np.load(path) as arrays:
        return arrays["X_source" if "X_source" in arrays else "X_train"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pool", type=Path, help="an .npz file with X_source or X_train")
    parser.add_argument("folder", type=Path, help="where to save the encoder")
    parser.add_argument("--preset", choices=PRESETS, default="default")
    parser.add_argument("--steps", type=int)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    encoder = TFCEncoder(arguments.preset, steps=arguments.steps, random_state=arguments.seed)
    encoder.fit(read_pool(arguments.pool)).save(arguments.folder)


if __name__ == "__main__":
    main()
