"""Conformance checks for any univariate GluonTS estimator, in scikit-learn's manner."""

from gluonts_tfc.testing.runner import (
    CHECKS,
    HISTORY_CHECKS,
    check_estimator,
    parametrize_with_checks,
)

__all__ = ["CHECKS", "HISTORY_CHECKS", "check_estimator", "parametrize_with_checks"]
