"""Save a tiny predictor of each kind with its output: `python -m tests.predictor.make_saved`.

Run it for each new format or kind. Folders that exist stay as they are.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from gluonts_tfc import DATSINGEstimator
from gluonts_tfc.core.storage import FORMAT_VERSION
from tests.tiny import METHODS, dataset, forecast, seasonal, tiny

SAVED = Path(__file__).parent / "saved"
BLEND = {"zero_shot": 0.4, "adapted": 0.6}
MODELS = {method: {"method": method} for method in METHODS}
MODELS["stepwise"] = {"freq": "6h", "context_length": 40, "stacks": ["stepwise", "history"]}


def shops():
    """Daily series that need every step around the blend: a holiday, a flag, a slump, a new one."""
    rng, days = np.random.default_rng(0), pd.period_range("2022-06-01", "2024-12-29", freq="D")
    course = (1 + 0.5 * np.sin(days.dayofyear.values / 20)) * (1 + 0.3 * (days.weekday == 5))
    course *= ~((days.month == 12) & (days.day == 25))
    data = []
    for row, length in enumerate([*[len(days)] * 6, 40]):
        promo = rng.random(length) < 0.2
        target = (100 * course[-length:] * 1.5**promo * rng.normal(1, 0.03, length))[:-7]
        target[-90:-70] *= 0.2 if row == 0 else 1
        entry = {"item_id": str(row), "start": days[-length], "feat_dynamic_real": promo[None]}
        data.append(entry | {"target": np.array(target)})
    return data


class SmallLongContext(DATSINGEstimator):
    def create_network(self, **changes):
        return super().create_network(width=8, blocks=1, layers=1, step_width=8, step_layers=2)


def save_dated(folder):
    blend, steps = (
        {"adapted": 0.5, "gaussian_process": 0.5},
        {"pretrain_steps": 0, "adapt_steps": 60},
    )
    options = {"holidays": "DE", "upper_bound": 250, "ignore": [("2023-02", "2023-02")]}
    estimator = SmallLongContext(
        "D", 7, None, quantiles=[0.1, 0.9], blend=blend, **steps, **options
    )
    predictor = estimator.train(shops())
    predictor.serialize(folder)
    (folder / "expected.json").write_text(
        json.dumps(forecast(predictor, shops()).round(3).tolist()) + "\n"
    )


def main():
    if not (folder := SAVED / f"format-{FORMAT_VERSION}" / "dated").exists():
        save_dated(folder)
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
