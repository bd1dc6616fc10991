"""Names, files and frames -> GluonTS datasets, and forecasts -> frames."""

from gluonts_tfc.datasets.frames import forecast_frame
from gluonts_tfc.datasets.loading import load_dataset

__all__ = ["forecast_frame", "load_dataset"]
