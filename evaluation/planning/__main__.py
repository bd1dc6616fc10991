"""Score sums of sample paths, and reconciled hierarchies: `python -m evaluation.planning`."""

import argparse
import warnings
from pathlib import Path

from evaluation.planning import hierarchies, sums
from evaluation.results_file import RESULTS

STUDIES = {"sums": sums, "hierarchies": hierarchies}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("folder", type=Path, help="holds tasks.csv and the Parquet files")
    parser.add_argument("--only", default="", help="a regular expression for tasks and models")
    parser.add_argument("--seeds", type=int, nargs="*", default=[0], help="none: only print")
    parser.add_argument("--validation", action="store_true", help="use earlier cut-offs")
    parser.add_argument("--output", type=Path)
    arguments = parser.parse_args()
    name = f"planning_{arguments.study}{'_validation' * arguments.validation}.csv"
    study, output = STUDIES[arguments.study], arguments.output or RESULTS / name
    warnings.simplefilter("ignore", FutureWarning)
    for seed in arguments.seeds:
        study.run(arguments.folder, arguments.only, seed, arguments.validation, output)
    print(study.render(output))


if __name__ == "__main__":
    main()
