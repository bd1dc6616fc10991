"""Transfer learning for GluonTS when data is scarce: DATSING and TF-C."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gluonts_tfc import softdtw
    from gluonts_tfc.datsing.estimator import DATSINGEstimator
    from gluonts_tfc.tfc import TFCClassifier, TFCDetector, TFCEncoder, TFCEstimator

__version__ = "0.1.0"
__all__ = [
    "DATSINGEstimator",
    "TFCClassifier",
    "TFCDetector",
    "TFCEncoder",
    "TFCEstimator",
    "softdtw",
]


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, which `--help` and soft-DTW users should not pay.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name == "softdtw":
        return import_module("gluonts_tfc.softdtw")
    method = "datsing.estimator" if name == "DATSINGEstimator" else "tfc"
    return getattr(import_module(f"gluonts_tfc.{method}"), name)
