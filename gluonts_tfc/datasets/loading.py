"""The one way in: decide what the argument names, and hand it to its reader."""

import difflib
from pathlib import Path

from gluonts.dataset.common import TrainDatasets
from gluonts.dataset.repository import dataset_names

from gluonts_tfc.datasets import competition, m4, repository


def load_dataset(
    data: str | Path, *, freq: str | None = None, cache: str | Path | None = None
) -> TrainDatasets:
    """Load a named set, a saved GluonTS folder or a file."""
    if isinstance(data, str) and data.startswith(competition.PREFIX):
        return competition.load_competition(data)
    if data in dataset_names:
        return repository.load_repository(str(data), cache)
    path = Path(data).expanduser()
    if path.is_dir():
        return repository.load_folder(path)
    if not path.exists():
        similar = difflib.get_close_matches(str(data), [*competition.NAMES, *dataset_names], n=1)
        hint = f"Did you mean {similar[0]!r}?" if similar else "Check the path."
        raise FileNotFoundError(f"There is no file, folder or named set {str(data)!r}. {hint}")
    return m4.load_m4(path, freq)
