"""The general domain, packed and without copies of the target."""

from typing import Any

import pandas as pd
from gluonts.dataset.common import Dataset, TrainDatasets

from gluonts_tfc.copies import find_copies
from gluonts_tfc.datasets import load_dataset
from gluonts_tfc.datasets.library import default_library
from gluonts_tfc.series import PackedSeries, pack


def source_entries(source: Any) -> Dataset:
    """`source` is a dataset, or anything that `load_dataset` takes."""
    if isinstance(source, str | pd.DataFrame | pd.Series):
        source = load_dataset(source)
    return source.train if isinstance(source, TrainDatasets) else source


def pack_source(
    source: Any, freq: str, seasons: tuple[int, int], target: PackedSeries | None = None
) -> PackedSeries:
    """`source` is what `source_entries` takes, or None for the library."""
    if source is None:
        return default_library(freq, seasons, target)
    series = pack(source_entries(source), name="the source")
    series = series.select(series.lengths > 0).in_fixed_order()
    if target is not None:
        series = series.select(~find_copies(series, target))
    if not (series.lengths > 1).any():
        raise ValueError(
            "The source has nothing to learn from: each series is a copy of a target series, "
            "or a single point. Pass other series as source, or None for the default library."
        )
    return series
