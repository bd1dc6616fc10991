"""Names, files and frames -> GluonTS datasets, and forecasts -> frames."""

from gluonts_tfc.datasets.frames import forecast_frame
from gluonts_tfc.datasets.loading import load_dataset
from gluonts_tfc.datasets.recordings import load_recordings

__all__ = ["forecast_frame", "load_dataset", "load_recordings"]
