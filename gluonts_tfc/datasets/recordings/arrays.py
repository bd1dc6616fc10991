"""Recordings in numpy's .npy and .npz, the UCR and UEA archives' .ts, and WAV files."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gluonts_tfc.datasets.files import open_text
from gluonts_tfc.datasets.recordings.collection import Recordings, join

# The arrays that an .npz file may hold beside X, by the field that they fill.
_ARRAYS = {
    "labels": ("y",),
    "ids": ("id", "ids"),
    "subjects": ("subject", "subjects", "group", "groups"),
    "rates": ("rate", "sampling_rate", "fs"),
}


def read_npz(path: Path, parts: tuple[str, ...] | None) -> Recordings:
    """X, or else the first X_<part> of `parts`. With `None`, all of them."""
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
        present = [name[1:] for name in arrays.files if name.partition("_")[0] == "X"]
        wanted = ["", *(f"_{part}" for part in parts or ())]
        suffixes = present if parts is None else [each for each in wanted if each in present][:1]
        if not suffixes:
            names = " or ".join(f"X{suffix}" for suffix in wanted)
            raise ValueError(f"it has the arrays {arrays.files}, and none named {names}.")
        found = [_read_part(arrays, suffix) for suffix in suffixes]
    if len(found) == 1:
        return found[0]
    return join(
        [
            replace(part, ids=[f"{suffix[1:] or 'X'}/{each}" for each in part.ids])
            for suffix, part in zip(suffixes, found, strict=True)
        ]
    )


def _read_part(arrays: np.lib.npyio.NpzFile, suffix: str) -> Recordings:
    fields: dict[str, Any] = {
        field: arrays[name + ending]
        for field, names in _ARRAYS.items()
        for name in names
        for ending in (("", suffix) if field == "rates" else (suffix,))
        if name + ending in arrays
    }
    return Recordings(_rows(arrays[f"X{suffix}"]), **fields)


def read_npy(path: Path, single: bool) -> Recordings:
    """In a `single` recording, time is the longer axis."""
    array = np.load(path, allow_pickle=False)
    if array.ndim == 1 or (single and array.ndim == 2):
        array = array.T if len(array) > array.shape[-1] else array
        return Recordings(_rows(array[None]), ids=[path.name])
    return Recordings(_rows(array))


def _rows(array: np.ndarray) -> list[np.ndarray]:
    if array.ndim not in (2, 3) or array.dtype.kind not in "biuf":
        raise ValueError(
            f"its array is {array.dtype} {array.shape}, not numbers as (series, channels, time)."
        )
    return list(array)


def read_ts(path: Path) -> Recordings:
    from aeon.datasets import load_from_ts_file  # takes seconds

    series, *_, header = load_from_ts_file(str(path), return_meta_data=True, encoding="utf-8-sig")
    if header["timestamps"]:
        raise ValueError("time stamps are not supported. Save it with '@timeStamps false'.")
    if not header["classlabel"]:
        return Recordings(list(series))
    # aeon lowers the case of labels, which would merge "A" and "a".
    with open_text(path) as file:
        labels = [line.rpartition(":")[2].strip() for line in file][-len(series) :]
    return Recordings(list(series), np.array(["" if each == "?" else each for each in labels]))


def read_wav(path: Path) -> Recordings:
    """Full scale is 1, whatever the bit depth."""
    from scipy.io import wavfile

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Chunk .* not understood")  # a recorder's own notes
        rate, values = wavfile.read(path)
    if values.dtype.kind in "iu":
        limits = np.iinfo(values.dtype)
        half = (limits.max - limits.min + 1) / 2
        values = (values / half - (limits.min / half + 1)).astype(np.float32)
    return Recordings([values.T], ids=[path.name], rates=rate)
