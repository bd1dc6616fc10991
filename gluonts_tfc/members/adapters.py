"""`scope="series"`: a small adapter for each series, and which series it belongs to."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor


def fingerprint(entry: Mapping[str, Any], length: int) -> str:
    """Identifies a history by its start and first `length` values, whatever its dtype."""
    with np.errstate(over="ignore"):
        values = np.asarray(entry["target"], np.float64)[:length].astype(np.float32)
    content = np.where(np.isnan(values), np.inf, values + 0).tobytes()
    return hashlib.sha256(str(entry["start"]).encode() + content).hexdigest()[:16]


def index_series(entries: Any) -> dict[str, tuple[int, int, str]]:
    """Each `item_id`'s row, length and fingerprint. Missing and repeated ids are refused."""
    index: dict[str, tuple[int, int, str]] = {}
    for row, entry in enumerate(entries):
        item_id, length = entry.get("item_id"), len(entry["target"])
        if item_id is None or str(item_id) in index:
            problem = f"{row} has no item_id" if item_id is None else f"{item_id!r} comes twice"
            raise ValueError(
                f"Series {problem}, but scope='series' needs a distinct item_id for each. "
                "Set the ids, or use scope='dataset'."
            )
        index[str(item_id)] = row, length, fingerprint(entry, length)
    return index


@dataclass(frozen=True)
class Adapters:
    index: dict[str, tuple[int, int, str]]
    shifts: Tensor  # (series, members, width)

    def find(self, entry: Mapping[str, Any]) -> int | None:
        """The row of this series, if it has or continues the history that was trained on."""
        item_id = entry.get("item_id")
        if item_id is None or str(item_id) not in self.index:
            return None
        row, length, expected = self.index[str(item_id)]
        return row if fingerprint(entry, length) == expected else None

    def gather(self, rows: list[int | None]) -> Tensor:
        """(members, batch, width), zero for the series that get the shared model."""
        known = torch.tensor([row is not None for row in rows])
        return (self.shifts[[row or 0 for row in rows]] * known[:, None, None]).transpose(0, 1)
