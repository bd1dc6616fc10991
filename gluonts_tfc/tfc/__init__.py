"""TF-C: self-supervised representations by time-frequency consistency."""

from gluonts_tfc.tfc.classifier import TFCClassifier
from gluonts_tfc.tfc.detector import TFCDetector
from gluonts_tfc.tfc.encoder import TFCEncoder
from gluonts_tfc.tfc.estimator import TFCEstimator
from gluonts_tfc.tfc.presets import PRESETS, Preset

__all__ = ["PRESETS", "Preset", "TFCClassifier", "TFCDetector", "TFCEncoder", "TFCEstimator"]
