"""Every later release must open these folders and give the same output. Never write them anew."""

import json
from pathlib import Path

import numpy as np

from gluonts_tfc import TFCClassifier, TFCEncoder

SAVED = Path(__file__).parent / "saved"
X = np.sin(np.arange(40) * np.array([[[0.3], [0.35]], [[0.8], [0.75]]]))
EXPECTED = json.loads((SAVED / "expected.json").read_text())


def test_saved_encoder_gives_its_embeddings():
    embeddings = TFCEncoder.load(SAVED / "encoder").transform(X)
    np.testing.assert_allclose(embeddings, EXPECTED["embeddings"], atol=1e-4)


def test_saved_classifier_gives_its_labels_and_probabilities():
    classifier = TFCClassifier.load(SAVED / "classifier")
    assert classifier.predict(X).tolist() == ["slow", "fast"]
    np.testing.assert_allclose(classifier.predict_proba(X), EXPECTED["probabilities"], atol=1e-3)
