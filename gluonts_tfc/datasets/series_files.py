"""Files with a series a line, which GluonTS reads: Monash's .tsf and its own JSON Lines."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from gluonts.dataset.common import MetaData, ProcessDataEntry, TrainDatasets
from gluonts.dataset.jsonl import JsonLinesFile
from gluonts.dataset.repository._tsf_reader import TSFReader, frequency_converter
from gluonts.exceptions import GluonTSDataError

from gluonts_tfc.core import frequency
from gluonts_tfc.core.clock import business_days_allowed
from gluonts_tfc.datasets.tables.calendars import DATE_OFFSET, date_styles
from gluonts_tfc.datasets.undated import mark_stand_in_dates, with_stand_in_dates


def is_series_file(path: Path) -> bool:
    return path.name.lower().endswith((".tsf", *JsonLinesFile.SUFFIXES))


def load_series_file(path: Path, freq: str | None) -> TrainDatasets:
    try:
        with business_days_allowed():
            return (_load_tsf if path.suffix.lower() == ".tsf" else _load_json_lines)(path, freq)
    except (AssertionError, AttributeError, IndexError, TypeError, GluonTSDataError) as error:
        raise ValueError(
            f"{path} does not hold a series a line, as GluonTS reads it ({error}). Save a table "
            "as CSV instead."
        ) from None


def _load_tsf(path: Path, freq: str | None) -> TrainDatasets:
    meta, rows = TSFReader(path).read()
    stated = frequency_converter(meta.frequency) if hasattr(meta, "frequency") else freq
    freq = _period_freq(path, stated)
    horizon = int(meta.forecast_horizon) if hasattr(meta, "forecast_horizon") else None
    ids = [row.get("series_name", position) for position, row in enumerate(rows)]
    if "start_timestamp" not in meta.columns:
        series = [(name, row["target"], None) for name, row in zip(ids, rows, strict=True)]
        return with_stand_in_dates(series, freq, horizon)
    starts = pd.DatetimeIndex([row["start_timestamp"] for row in rows])
    parts = zip(ids, starts.to_period(freq), rows, date_styles(starts, starts, freq), strict=True)
    entries = [
        {"item_id": name, "start": start, "target": row["target"], "info": {DATE_OFFSET: style}}
        for name, start, row, style in parts
    ]
    return TrainDatasets(MetaData(freq=freq, prediction_length=horizon), entries)


def _load_json_lines(path: Path, freq: str | None) -> TrainDatasets:
    beside = path.resolve().parent.parent / "metadata.json"  # as `TrainDatasets.save` writes it
    if not freq and path.resolve().parent.name in ("train", "test") and beside.is_file():
        freq = json.loads(beside.read_text()).get("freq")
    freq = _period_freq(path, freq)
    process = ProcessDataEntry(freq)  # whose float32 would round large values
    entries = [
        mark_stand_in_dates(process({**entry}) | {"target": np.array(entry["target"], float)})
        for entry in JsonLinesFile(path)
    ]
    return TrainDatasets(MetaData(freq=freq), entries)


def _period_freq(path: Path, freq: str | None) -> str:
    if not freq:
        raise ValueError(f"{path} does not state its frequency. Pass freq (--freq).")
    return frequency.period_freq(freq)
