"""The series that a predictor was adapted to, so that it knows them again."""

import hashlib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

# For each `item_id`: its row in the training data, its length, and its `fingerprint`.
SeriesIndex = dict[str, tuple[int, int, str]]


def fingerprint(entry: Mapping[str, Any], length: int) -> str:
    """Identifies a history by its start and first `length` values, whatever its dtype."""
    with np.errstate(over="ignore"):
        values = np.asarray(entry["target"], np.float64)[:length].astype(np.float32)
    content = np.where(np.isnan(values), np.inf, values + 0).tobytes()
    return hashlib.sha256(str(entry["start"]).encode() + content).hexdigest()[:16]


def index_series(entries: Iterable[Mapping[str, Any]], ids: np.ndarray) -> SeriesIndex:
    """`ids` gives the order of the rows. Missing and repeated ids are refused."""
    rows = {str(item_id): row for row, item_id in enumerate(ids)}
    index: SeriesIndex = {}
    for position, entry in enumerate(entries):
        item_id, length = entry.get("item_id"), len(entry["target"])
        if item_id is None or str(item_id) in index:
            fault = f"{position} has no item_id" if item_id is None else f"{item_id!r} comes twice"
            raise ValueError(
                f"Series {fault}, but scope='series' needs a distinct item_id for each. "
                "Set the ids, or use scope='dataset'."
            )
        index[str(item_id)] = rows[str(item_id)], length, fingerprint(entry, length)
    return dict(sorted(index.items()))


def training_row(index: SeriesIndex, entry: Mapping[str, Any]) -> int:
    """The row of a series that has or continues a history that was trained on; otherwise -1."""
    if entry.get("item_id") is None or str(entry["item_id"]) not in index:
        return -1
    row, length, expected = index[str(entry["item_id"])]
    return row if fingerprint(entry, length) == expected else -1
