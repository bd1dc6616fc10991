"""Time every entry point beside its peer: `python -m evaluation.speed --m4 FOLDER`."""

import argparse
import logging
import warnings
from pathlib import Path

import pandas as pd

from evaluation.results_file import RESULTS, markdown, record
from evaluation.speed import covariates, forecasting, gpu, loader, softdtw, tables, tfc

BENCHMARKS = {
    "covariates": covariates.run,
    "forecasting": forecasting.run,
    "gpu": gpu.run,
    "loader": loader.run,
    "softdtw": softdtw.run,
    "tables": tables.run,
    "tfc": tfc.run,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--m4", type=Path, help="folder of M4's training files")
    parser.add_argument("--only", nargs="+", choices=list(BENCHMARKS), default=list(BENCHMARKS))
    parser.add_argument("--quick", action="store_true", help="smaller inputs, and nothing recorded")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.INFO)

    for name in arguments.only:
        rows = []
        for row in BENCHMARKS[name](arguments.quick, arguments.m4):
            rows.append(row)
            if not arguments.quick:
                record(
                    RESULTS / "speed.csv", ["part", "work", "peer_name"], [{"part": name, **row}]
                )
        if not rows:
            continue
        table = pd.DataFrame(rows).set_index("work")
        shown = table.map(lambda cell: f"{cell:.3g}" if isinstance(cell, float) else cell, "ignore")
        print(f"### {name}\n\n{markdown(shown)}\n", flush=True)


if __name__ == "__main__":
    main()
