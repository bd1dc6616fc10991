"""Datasets in GluonTS's format: its repository, and folders that it saved."""

from pathlib import Path
from tempfile import TemporaryDirectory

from gluonts.dataset.common import TrainDatasets, load_datasets
from gluonts.dataset.repository import get_download_path
from gluonts.dataset.repository.datasets import materialize_dataset
from gluonts.itertools import Map

from gluonts_tfc.datasets.undated import mark_stand_in_dates


def load_repository(name: str, cache: str | Path | None = None) -> TrainDatasets:
    """A set from GluonTS's cache, downloaded by GluonTS's recipe if it is not there."""
    folder = Path(cache or get_download_path() / "datasets") / name
    if folder.is_dir() and not any(folder.iterdir()):
        folder.rmdir()  # what GluonTS leaves when its own download fails
    if not folder.exists():
        _download(name, folder)
    metadata, *parts = load_folder(folder)
    return TrainDatasets(metadata, *(part and Map(mark_stand_in_dates, part) for part in parts))


def _download(name: str, folder: Path) -> None:
    # GluonTS takes any folder for a finished download, so ours appears only when it is whole.
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=f".{name}-", dir=folder.parent) as scratch:
        try:
            downloaded = materialize_dataset(name, Path(scratch))
        except Exception as error:
            raise ConnectionError(
                f"Could not fetch {name!r} from GluonTS's repository ({error}). Check the "
                "connection, or pass a local file or an offline set such as "
                "'competition:tourism_quarterly'."
            ) from error
        if not folder.exists():  # another process may have finished first
            downloaded.rename(folder)


def load_folder(folder: Path) -> TrainDatasets:
    """A folder written by `TrainDatasets.save`."""
    train, test = folder / "train", folder / "test"
    if not (folder / "metadata.json").is_file() or not any(train.glob("*")):
        raise ValueError(
            f"{folder} is not a whole GluonTS dataset, which has metadata.json and train/. "
            "Pass a table's file instead, or delete the folder if it is a broken download."
        )
    return load_datasets(folder, train, test if test.is_dir() else None)
