"""What a command writes: checked before the work starts, and written only when all is ready."""

import io
import os
import re
import sys
import warnings
from argparse import Namespace
from collections.abc import Callable
from itertools import combinations
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import pandas as pd

from gluonts_tfc.datasets.m4 import sibling_test_file

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SUFFIXES = {"output": (".csv", ".tsv", ".xlsx", ".parquet"), "plot": (".png", ".svg", ".pdf")}
_FORMULA = re.compile(r"\s*(=|@|[-+](?![\d.]*$))")
_INPUTS = ("data", "future", "labelled", "source", "exclude", "model")


def note(args: Namespace, text: str) -> None:
    """Tell the user what is going on. Standard output is kept for results."""
    if not args.quiet:
        print(text, file=sys.stderr)


def check_outputs(args: Namespace) -> None:
    """Refuse, before any training, an output that cannot be written or would harm an input."""
    inputs = [Path(name).expanduser() for flag in _INPUTS if (name := getattr(args, flag))]
    inputs += [sibling_test_file(path) for path in inputs if path.is_file()]
    outputs = {flag: path for flag in ("output", "plot", "save") if (path := getattr(args, flag))}
    for flag, path in outputs.items():
        places = [place for place in (path, *path.resolve().parents) if place.exists()]
        for source in inputs:
            if source.exists() and any(place.samefile(source) for place in places):
                raise ValueError(f"Writing {path} would change the input {source}. Choose another.")
        if flag == "save":
            if not places[0].is_dir():
                raise ValueError(f"{places[0]} is a file, but a model is saved to a folder.")
        elif path.suffix.lower() not in _SUFFIXES[flag] or path.is_dir():
            endings = ", ".join(_SUFFIXES[flag])
            raise ValueError(f"--{flag} {path} must be a file that ends in one of {endings}.")
        elif not path.parent.is_dir():
            raise ValueError(f"There is no folder {path.parent} for --{flag}. Create it first.")
        if not os.access(places[0] if flag == "save" else path.parent, os.W_OK):
            raise ValueError(f"You may not write to {path}. Choose another folder for --{flag}.")
    for first, second in combinations(outputs.values(), 2):
        if first.resolve() == second.resolve():
            raise ValueError(f"Two outputs would both be {first}. Give each its own name.")


def write_results(
    args: Namespace,
    table: pd.DataFrame | None = None,
    draw: "Callable[[ModuleType], Figure] | None" = None,
    save: Callable[[Path], None] | None = None,
) -> None:
    """Write what the flags ask for. With no --output, the table goes to standard output.

    `draw` is given the module `plots`.
    """
    from gluonts_tfc.core.storage import write_atomically  # needs torch, which the checks do not

    files = {}
    if args.output and table is not None:
        files[args.output] = _encode_table(table, args.output.suffix.lower())
    if args.plot and draw:
        from gluonts_tfc import plots  # matplotlib is slow to import

        files[args.plot] = _encode_figure(draw(plots), args.plot.suffix.lower())
    if args.save and save:
        save(args.save)
        note(args, f"Saved the model to {args.save}")
    for path, content in files.items():
        write_atomically(path, content)
        note(args, f"Wrote {path}")
    if not args.output and table is not None:
        sys.stdout.write(_encode_table(table, ".csv").decode("utf-8-sig"))


def _encode_table(table: pd.DataFrame, suffix: str) -> bytes:
    if suffix == ".parquet":
        # Parquet wants one type a column, and a workbook's ids can be both text and numbers.
        texts = table.select_dtypes(object).columns
        return table.astype(dict.fromkeys(texts, str)).to_parquet(index=False)
    if suffix == ".xlsx":
        return _encode_workbook(table)
    table = table.copy()
    for column in table.select_dtypes(object):
        table[column] = table[column].map(_as_spreadsheet_text)
    text = table.to_csv(index=False, sep="\t" if suffix == ".tsv" else ",", lineterminator="\n")
    # Without the mark, Excel shows accents as other characters.
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def _as_spreadsheet_text(cell: Any) -> Any:
    """A text file cannot mark a cell as text, but spreadsheets never run one that starts with '."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _encode_workbook(table: pd.DataFrame) -> bytes:
    buffer = io.BytesIO()
    with pd.ExcelWriter(buffer, engine="openpyxl") as writer:
        # A workbook cannot hold control characters.
        table = table.replace(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", " ", regex=True)
        table.to_excel(writer, index=False, freeze_panes=(1, 0))
        sheet = writer.book.active
        for cells in sheet.columns:
            sheet.column_dimensions[cells[0].column_letter].width = 20
            whole_days = cells[0].value == "date" and table["date"].dt.normalize().equals(
                table["date"]
            )
            for cell in cells:
                if isinstance(cell.value, str):
                    cell.data_type = "s"  # openpyxl takes "=A1" for a formula
                elif whole_days:
                    cell.number_format = "yyyy-mm-dd"
    return buffer.getvalue()


def _encode_figure(figure: "Figure", suffix: str) -> bytes:
    from matplotlib import rc_context

    buffer = io.BytesIO()
    with warnings.catch_warnings(record=True) as caught, rc_context({"svg.fonttype": "none"}):
        figure.savefig(buffer, format=suffix[1:], dpi=120)
    if suffix != ".svg" and any("missing from font" in str(each.message) for each in caught):
        warnings.warn(
            "The picture's font lacks some characters of the names. Use an .svg file to see them.",
            stacklevel=1,
        )
    return buffer.getvalue()
