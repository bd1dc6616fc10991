"""DATSING: pre-trained N-BEATS, soft-DTW neighbours and adversarial adaptation."""

from gluonts_tfc.datsing.estimator import DATSINGEstimator

__all__ = ["DATSINGEstimator"]
