"""Save a tiny predictor of each kind with its output: `python -m tests.predictor.make_saved`.

Run it for each new format or kind. Folders that exist stay as they are.
"""

import json
from pathlib import Path

import numpy as np

from gluonts_tfc.core.storage import FORMAT_VERSION
from tests.tiny import METHODS, dataset, forecast, seasonal, tiny

SAVED = Path(__file__).parent / "saved"
BLEND = {"zero_shot": 0.4, "adapted": 0.6}
MODELS = {method: {"method": method} for method in METHODS}
MODELS["stepwise"] = {"freq": "6h", "context_length": 40, "stacks": ["stepwise", "history"]}


def main():
    trained = [seasonal(36, seed).round(1) for seed in range(3)]
    gappy = np.where(np.arange(36) % 6 == 5, np.nan, trained[0])
    targets = [target.tolist() for target in (*trained, gappy, trained[1][:2], trained[2] - 100)]
    for name, model in MODELS.items():
        folder, freq = SAVED / f"format-{FORMAT_VERSION}" / name, model.get("freq", "Q")
        if folder.exists():
            continue
        settings = {"pretrain_steps": 30, "width": 8, "quantiles": [0.1, 0.9], "blend": BLEND}
        predictor = tiny(scope="series", **settings, **model).train(dataset(*trained, freq=freq))
        predictor.serialize(folder)
        expected = {
            "targets": targets,
            "forecasts": forecast(predictor, dataset(*targets, freq=freq)).round(4).tolist(),
        }
        (folder / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main()
