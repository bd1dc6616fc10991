"""Dated forecasting tasks, as a folder's `tasks.csv` defines them, and their scores.

Each set is a Parquet file with `item_id`, `date`, `target` and covariates, on a regular grid.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evaluation.forecasting.tasks import LEVELS
from gluonts_tfc.core import frequency

Entry = dict[str, Any]


@dataclass(frozen=True)
class Cutoff:
    inputs: list[Entry]
    futures: np.ndarray  # (series, horizon)
    scales: np.ndarray  # (series,)
    training: list[Entry]  # `inputs`, and the series that have nothing to score here
    source: list[Entry]  # for new series


@dataclass(frozen=True)
class Task:
    """A row of `tasks.csv`. `earlier` moves all cut-offs back by this many steps."""

    folder: Path
    task: str
    group: str
    kind: str
    file: str
    freq: str
    season: int
    horizon: int
    cutoffs: int
    step: int
    history: int
    series: int
    end: str | None = None
    known: str | None = None
    country: str | None = None
    only: str | None = None  # the id of the one series to use
    earlier: int = 0

    def validation(self) -> "Task":
        """The cut-offs before these, as many as the data allows, with no step in common."""
        earlier = (self.cutoffs - 1) * self.step + self.horizon
        room = np.median([len(each["target"]) for each in self._split()[0]]) - earlier
        cutoffs = int(np.clip((room - self.history / 2) // max(self.step, 1), 1, self.cutoffs))
        return replace(self, earlier=earlier, cutoffs=cutoffs)

    def __iter__(self) -> Iterator[Cutoff]:
        targets, others = self._split()
        if self.kind == "launch":
            yield self._launch(targets, others)
            return
        last = max(_end(each) for each in targets + others)
        for number in range(self.cutoffs):
            back = self.earlier + self.horizon + (self.cutoffs - 1 - number) * self.step
            ends = [_end(each) if self.kind == "own-end" else last for each in targets]
            cuts = [_index(each, end - back) for each, end in zip(targets, ends, strict=True)]
            source = self._until(others, last - back) if self.kind == "new" else []
            yield self._cutoff(targets, cuts, source)

    def _split(self) -> tuple[list[Entry], list[Entry]]:
        entries = _read(self.folder / f"{self.file}.parquet", self.freq, self.end, self.known)
        if self.only:
            return [entries[self.only]], []
        ids = np.random.default_rng(0).permutation(sorted(entries)).tolist()
        if self.kind == "launch":
            ids.sort(key=lambda name: entries[name]["start"], reverse=True)
            ids = ids[self.series :] if self.earlier else ids
        ordered = [entries[name] for name in ids]
        return ordered[: self.series], ordered[self.series :]

    def _launch(self, targets: list[Entry], others: list[Entry]) -> Cutoff:
        source = self._until(others, min(each["start"] for each in targets) + self.history)
        cutoff = self._cutoff(targets, [self.history] * len(targets), source)
        return replace(cutoff, scales=np.full_like(cutoff.scales, np.nanmean(cutoff.futures)))

    def _until(self, entries: list[Entry], date: pd.Period) -> list[Entry]:
        cut = (_part(each, 0, max(_index(each, date), 0), 0) for each in entries)
        return [each for each in cut if np.isfinite(each["target"]).any()]

    def _cutoff(self, targets: list[Entry], cuts: list[int], source: list[Entry]) -> Cutoff:
        training, scored = [], []
        for whole, cut in zip(targets, cuts, strict=True):
            entry = _part(whole, max(cut - self.history, 0), max(cut, 0), self.horizon)
            if not np.isfinite(entry["target"]).any():
                continue
            training.append(entry)
            past, future = whole["target"][:cut], whole["target"][cut : cut + self.horizon]
            errors = np.abs(past[self.season :] - past[: -self.season])
            scale = np.nanmean(errors) if np.isfinite(errors).any() else 0
            if len(future) == self.horizon and np.isfinite(future).any() and scale > 0:
                scored.append((entry, future, scale))
        inputs, futures, scales = zip(*scored, strict=True) if scored else ([], [], [])
        futures = np.reshape(futures, (-1, self.horizon))
        return Cutoff(list(inputs), futures, np.array(scales), training, source)


def score(cutoffs: list[Cutoff], quantiles: np.ndarray) -> dict[str, float]:
    """The means over all windows, for `quantiles` (windows, horizon, LEVELS)."""
    futures = np.concatenate([each.futures for each in cutoffs])
    scales = np.concatenate([each.scales for each in cutoffs])
    misses = futures[..., None] - quantiles
    pinball = np.maximum(misses * LEVELS, misses * (np.array(LEVELS) - 1)).mean(-1)
    inside = (misses[..., 0] >= 0) & (misses[..., -1] <= 0)
    return {
        "SQL": float(np.mean(2 * np.nanmean(pinball, 1) / scales)),
        "MASE": float(np.mean(np.nanmean(np.abs(misses[..., LEVELS.index(0.5)]), 1) / scales)),
        "coverage": float(100 * inside[np.isfinite(futures)].mean()),
    }


def read_tasks(folder: Path) -> list[Task]:
    rows = pd.read_csv(folder / "tasks.csv").astype(object).where(pd.notna, None)
    return [Task(folder, **row) for row in rows.to_dict("records")]


def fev_tasks(folder: Path) -> list[Task]:
    """The tasks of fev-bench that these files can repeat exactly: the last 20 windows."""
    shared = {"group": "fev-bench", "kind": "own-end", "freq": "h", "season": 24, "cutoffs": 20}
    shared |= {"folder": folder, "history": 60_000}
    prices = {"file": "epf_hourly", "horizon": 24, "step": 24, "series": 1, "known": "exog1 exog2"}
    markets = ("BE", "FR", "NP", "PJM")
    return [
        *(Task(task=f"epf_{each.lower()}", only=each, **shared, **prices) for each in markets),
        Task(task="ETT_1H", file="ett_hourly", horizon=168, step=168, series=14, **shared),
    ]


@cache
def _read(path: Path, freq: str, end: str | None, known: str | None) -> dict[str, Entry]:
    frame, names = pd.read_parquet(path), (known or "").split()
    frame = frame[frame["date"] <= end] if end else frame
    entries = {}
    for name, rows in frame.groupby("item_id", observed=True):
        start = frequency.period(rows["date"].iloc[0], freq)
        if freq == "W":  # the files date a week by its last day
            start = pd.Period(rows["date"].iloc[0], f"W-{rows['date'].iloc[0]:%a}".upper())
        entry = {"item_id": str(name), "start": start, "target": rows["target"].to_numpy(float)}
        if names:
            entry["feat_dynamic_real"] = rows[names].to_numpy(float).T
            entry["info"] = {"covariates": {"known": names}}
        entries[str(name)] = entry
    return entries


def _end(entry: Entry) -> pd.Period:
    return entry["start"] + len(entry["target"])


def _index(entry: Entry, date: pd.Period) -> int:
    return (date.ordinal - entry["start"].ordinal) // date.freq.n


def _part(entry: Entry, first: int, cut: int, horizon: int) -> Entry:
    part = {**entry, "start": entry["start"] + first, "target": entry["target"][first:cut]}
    if "feat_dynamic_real" in entry:
        part["feat_dynamic_real"] = entry["feat_dynamic_real"][:, first : cut + horizon]
    return part
