"""Names, files and frames -> GluonTS datasets."""

from gluonts_tfc.datasets.loading import load_dataset

__all__ = ["load_dataset"]
