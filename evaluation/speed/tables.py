"""Loading a CSV file of two million rows, beside pandas' `read_csv` with parsed dates.

Each side runs in a fresh process on one thread. Time is CPU time, and memory is how far the peak of
resident memory rose, both counted after the imports.
"""

import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from evaluation.speed.timing import Measurement, row
from gluonts_tfc.datasets import load_dataset


def _tables(rows: int) -> Iterator[tuple[str, pd.DataFrame]]:
    values = np.random.default_rng(0).gamma(2, 500, rows).round(2)
    days = pd.date_range("2020-01-01", periods=1_000, name="date")
    stores = [f"store {number}" for number in range(rows // len(days))]
    index = pd.MultiIndex.from_product([stores, days], names=["store", "date"])
    long = pd.DataFrame({"sales": values}, index)
    yield "daily series", long
    yield "daily series, shuffled", long.sample(frac=1, random_state=0)
    minutes = pd.date_range("2020-01-01", periods=rows, freq="min", name="date")
    yield "one series of minutes", pd.DataFrame({"load": values}, minutes)
    yield (
        "three series of minutes, wide",
        pd.DataFrame({k: values + k for k in (10, 20, 30)}, minutes).round(2).add_prefix("meter "),
    )


def _megabytes(field: str) -> float:
    """From Linux, which knows the exact peak. Sampling misses it while a parser holds the GIL."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status[field].split()[0]) * 1_024 / 1e6


def _read(path: Path, with_pandas: bool) -> Measurement:
    before, start = _megabytes("VmRSS"), time.process_time()
    if with_pandas:
        pd.read_csv(path, parse_dates=["date"])
    else:
        load_dataset(path)
    return Measurement(time.process_time() - start, _megabytes("VmHWM") - before, None)


def run(quick: bool, m4: Path | None = None) -> Iterator[dict[str, Any]]:
    rows = 100_000 if quick else 2_000_000
    with TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for name, table in _tables(rows):
            table.to_csv(path)
            sides = []
            for with_pandas in (False, True):
                with ProcessPoolExecutor(1, get_context("spawn")) as process:
                    sides.append(process.submit(_read, path, with_pandas).result())
            note = f"pandas takes {sides[1].megabytes:.0f} MB"
            yield row(f"load_dataset, {rows:,} rows, {name}", *sides, "pandas read_csv", note=note)
