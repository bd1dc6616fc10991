"""Time 10,000 new series among 100,000 older ones: `python -m evaluation.new_series.scale`."""

import time
import tracemalloc

import numpy as np
import pandas as pd

from evaluation.results_file import RESULTS, record
from gluonts_tfc import DATSINGEstimator
from gluonts_tfc.datsing.borrowing import fit_borrowing
from gluonts_tfc.series import PackedSeries, pack

_MONTHS, _KINDS = 60, 20


def main() -> None:
    rng, start = np.random.default_rng(0), pd.Period("2020-01", "M")
    seasons = np.tile(1 + 0.5 * rng.random((_KINDS, 12)), _MONTHS // 12)

    def products(count: int, age: int) -> PackedSeries:
        values = seasons[np.arange(count) % _KINDS, -age:] * rng.lognormal(3, 0.1, (count, age))
        first = start + _MONTHS - age
        return pack({"start": first, "target": each} for each in values)

    older, new = products(100_000, _MONTHS), products(10_000, 8)
    model = DATSINGEstimator("M", 12).pretrain()
    arguments = new, lambda: older, model.task, model._forecaster()
    tracemalloc.start()  # this run also compiles, and tracing would slow the timed one
    fit_borrowing(*arguments)
    megabytes = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    begin = time.process_time()
    fit_borrowing(*arguments)
    row = {"new": len(new), "older": len(older), "seconds": time.process_time() - begin}
    print(record(RESULTS / "new_series_scale.csv", ["new", "older"], [row | {"MB": megabytes}]))


if __name__ == "__main__":
    main()
