"""Files and folders of recordings to classify."""

from gluonts_tfc.datasets.recordings.collection import Recordings, is_blank, join
from gluonts_tfc.datasets.recordings.loading import holds_recordings, load_recordings

__all__ = ["Recordings", "holds_recordings", "is_blank", "join", "load_recordings"]
