"""GluonTS's `Predictor` for both methods, and its report."""

from gluonts_tfc.predictor.transfer import TransferPredictor

__all__ = ["TransferPredictor"]
