"""Files of recordings to classify."""

from gluonts_tfc.datasets.recordings.arrays import holds_recordings, load_recordings

__all__ = ["holds_recordings", "load_recordings"]
