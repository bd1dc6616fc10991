"""Series with their totals by region, product or any other grouping."""

from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from gluonts.dataset import DataEntry, Dataset
from gluonts.dataset.common import TrainDatasets
from gluonts.model.forecast import Forecast, SampleForecast
from scipy import sparse

from gluonts_tfc.core import frequency
from gluonts_tfc.datasets.frames import COLUMNS
from gluonts_tfc.planning.adding import add_series
from gluonts_tfc.planning.reconciling import reconcile
from gluonts_tfc.planning.sums import LAST_DATE, as_paths, open_steps, samples_of
from gluonts_tfc.series.details import read_details
from gluonts_tfc.series.reading import identify

_MAX_COLUMNS = 6
_TAKEN = {"item_id", "level", "date", LAST_DATE, "mean", "actual", "cutoff"}


class Hierarchy:
    """Every level of totals over some series, and a way to make their forecasts add up.

    Parameters
    ----------
    data
        The series, which must all end on one date.
    by
        Static columns, as `load_dataset(..., static=by)` reads them. Each combination of them is
        a level, but for those that repeat another: a city lies in one region, so "city" is the
        same level as "region/city".

    Attributes
    ----------
    series
        The dataset to train on and to forecast: the totals, from "total" down, then `data`'s own
        series. `forecast_frame` gives their forecasts a column "level" and one for each of `by`.
    summing
        A sparse matrix (series, series of `data`), with a 1 where the column is part of the row.
    """

    def __init__(self, data: TrainDatasets | Dataset, by: str | Sequence[str]) -> None:
        dataset = data.train if isinstance(data, TrainDatasets) else data
        entries = [{**each, "item_id": identify(each, row)} for row, each in enumerate(dataset)]
        labels = _read_labels(entries, [by] if isinstance(by, str) else list(dict.fromkeys(by)))
        _require_one_end(entries)
        levels = _distinct_levels(labels)
        is_finest = levels[-1][1].max() + 1 == len(entries)
        bottom = "/".join(levels.pop()[0]) if is_finest and len(levels) > 1 else "series"

        self.series: list[DataEntry] = []
        rows, named = [], labels.to_dict("records")
        for columns, groups in levels:
            rows.append(len(self.series) + groups)
            for members in pd.Series(groups).groupby(groups).indices.values():
                own = {name: named[members[0]][name] for name in columns}
                entry = add_series([entries[row] for row in members], own)
                entry["item_id"] = "/".join(f"{a}={b}" for a, b in own.items()) or "total"
                level = "/".join(columns) or "total"
                self.series.append(_labelled(entry, level, dict.fromkeys(labels, "") | own))
        rows.append(len(self.series) + np.arange(len(entries)))
        self.series += [_labelled(a, bottom, b) for a, b in zip(entries, named, strict=True)]
        places = np.concatenate(rows), np.tile(np.arange(len(entries)), len(rows))
        self.summing = sparse.csr_array((np.ones(len(places[0])), places))

        ids = pd.Index([str(each["item_id"]) for each in self.series])
        if ids.has_duplicates:
            raise ValueError(
                f"Two series would be named {ids[ids.duplicated()][0]!r}. Give each its own id, "
                "and remove any series that is itself a total."
            )

    def reconcile(self, paths: Iterable[Forecast]) -> list[SampleForecast]:
        """The paths of all `series`, changed as little as it takes for each to add up.

        Means then add up too; quantiles never do. Paths that were whole numbers stay so, and
        those that never fell below zero still do not.
        """
        paths = list(paths)
        if [str(each.item_id) for each in paths] != [str(each["item_id"]) for each in self.series]:
            raise ValueError(
                f"These {len(paths):,} forecasts are not of the hierarchy's {len(self.series):,} "
                "series, in order. Pass predictor.sample(hierarchy.series)."
            )
        start = paths[0].start_date
        samples = np.stack([samples_of(each) for each in paths], dtype=np.float64)
        for each, entry in zip(samples, self.series, strict=True):
            each *= open_steps(start, samples.shape[2], entry["info"])
        self._add_planned(samples)
        reconcile(samples, self.summing)
        return [
            as_paths(each, start, entry["item_id"], entry["info"])
            for each, entry in zip(samples, self.series, strict=True)
        ]

    def _add_planned(self, samples: np.ndarray) -> None:
        """A total's history knows nothing of a series that is yet to start, so that is added."""
        count = self.summing.shape[0] - self.summing.shape[1]
        is_planned = np.array([not len(each["target"]) for each in self.series])
        samples[:count][is_planned[:count]] = 0
        for column in np.flatnonzero(is_planned[count:]):
            samples[self.summing[:count, [column]].nonzero()[0]] += samples[count + column]


def _read_labels(entries: list[DataEntry], by: list[str]) -> pd.DataFrame:
    if not entries:
        raise ValueError("There is no series in the dataset. Pass at least one.")
    if len(by) > _MAX_COLUMNS:
        raise ValueError(f"A hierarchy takes up to {_MAX_COLUMNS} columns, not {len(by)}.")
    for name in _TAKEN.intersection(by):
        raise ValueError(f"Forecasts have a column {name!r} of their own. Rename yours.")
    rows = [read_details(each, each["item_id"]).static for each in entries]
    for entry, labels in zip(entries, rows, strict=True):
        for name in by:
            if labels.get(name, "") == "":
                raise ValueError(
                    f"Series {entry['item_id']!r} has no {name!r}. Give each series one, and name "
                    f"the column when you load the table: load_dataset(..., static={by})."
                )
    return pd.DataFrame(rows, columns=by)


def _require_one_end(entries: list[DataEntry]) -> None:
    lasts = [frequency.shift(each["start"], len(each["target"]) - 1) for each in entries]
    for entry, last in zip(entries, lasts, strict=True):
        if last.freq != lasts[0].freq:
            raise ValueError(f"Series {entry['item_id']!r} has another frequency than the first.")
    first, latest = min(lasts), max(lasts)
    if first != latest and not len((planned := entries[lasts.index(latest)])["target"]):
        raise ValueError(
            f"Series {planned['item_id']!r} is planned for {planned['start']}, later than the "
            "others' forecasts begin, so they cannot be added up. Forecast it apart from them."
        )
    if first != latest:
        raise ValueError(
            f"Series {entries[lasts.index(first)]['item_id']!r} ends in {first} and others in "
            f"{latest}, so their total is not known. If it has stopped, write zeros up to the end, "
            "as aggregate='sum' (--aggregate sum) does. If its figures are late, add estimates or "
            "end the table earlier."
        )


def _distinct_levels(labels: pd.DataFrame) -> list[tuple[tuple[str, ...], np.ndarray]]:
    """Columns and each series' group, from the coarsest level to the finest."""
    levels: dict[bytes, tuple[tuple[str, ...], np.ndarray]] = {}
    for count in range(1, labels.shape[1] + 1):
        for columns in combinations(labels, count):
            groups = labels.groupby(list(columns)).ngroup().to_numpy()
            # Of like levels, the one with the most columns says the most.
            levels[pd.factorize(groups)[0].tobytes()] = columns, groups
    whole = np.zeros(len(labels), np.intp)
    levels[whole.tobytes()] = (), whole
    return sorted(levels.values(), key=lambda level: level[1].max())


def _labelled(entry: DataEntry, level: str, labels: dict[str, Any]) -> DataEntry:
    return {**entry, "info": {**(entry.get("info") or {}), COLUMNS: {"level": level, **labels}}}
