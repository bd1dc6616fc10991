"""GluonTS's `Estimator` for both methods."""

from gluonts_tfc.estimator.transfer import TransferEstimator

__all__ = ["TransferEstimator"]
