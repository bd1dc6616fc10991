"""The flags that the commands which score models on tasks share."""

from argparse import ArgumentParser
from pathlib import Path


def scoring_parser(description: str | None) -> ArgumentParser:
    parser = ArgumentParser(description=description)
    parser.add_argument("--tasks", default="", help="a regular expression for task names")
    parser.add_argument("--models", default="", help="a regular expression for model names")
    parser.add_argument("--seeds", type=int, nargs="*", default=[0, 1, 2], help="none: only print")
    parser.add_argument("--validation", action="store_true", help="use earlier cut-offs")
    parser.add_argument("--output", type=Path)
    return parser
