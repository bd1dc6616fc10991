"""What a command writes: checked before the work starts, and each file written whole."""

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

from gluonts_tfc.core.files import write_atomically
from gluonts_tfc.datasets.m4 import sibling_test_file

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SUFFIXES = {"output": (".csv", ".tsv", ".xlsx", ".parquet"), "plot": (".png", ".svg", ".pdf")}
_FORMULA = re.compile(r"\s*(=|@|[-+](?![\d.]*$))")
_INPUTS = ("data", "future", "labelled", "source", "exclude", "model")
_SHEET_ROWS = 1_048_575  # below the header
_FIRST_SHEET_DATE = pd.Timestamp("1900-01-01")


def note(args: Namespace, text: str) -> None:
    """Tell the user what is going on. Standard output is kept for results."""
    if not args.quiet:
        print(text, file=sys.stderr)


def check_outputs(args: Namespace) -> None:
    """Refuse, before any training, an output that cannot be written or would harm an input."""
    inputs = [Path(name).expanduser() for flag in _INPUTS if (name := getattr(args, flag))]
    inputs += [Path(name).expanduser() for name in getattr(args, "more", ())]
    inputs += [sibling_test_file(path) for path in inputs if path.is_file()]
    outputs = {flag: path for flag in ("output", "plot", "save") if (path := getattr(args, flag))}
    for flag, path in outputs.items():
        places = [place for place in (path, *path.resolve().parents) if place.exists()]
        for source in inputs:
            if source.exists() and any(place.samefile(source) for place in places):
                raise ValueError(f"Writing {path} would change the input {source}. Choose another.")
        if flag == "save":
            _check_model_folder(path, places[0])
        else:
            _check_file(flag, path)
    for first, second in combinations(outputs.values(), 2):
        if first.resolve() == second.resolve():
            raise ValueError(f"Two outputs would both be {first}. Give each its own name.")


def _check_model_folder(path: Path, nearest_existing: Path) -> None:
    if not nearest_existing.is_dir():
        raise ValueError(f"{nearest_existing} is a file, but a model is saved to a folder.")
    _check_writable("save", path, nearest_existing)
    if path.exists():
        from gluonts_tfc.core import storage  # imports torch, which takes seconds

        storage.check_replaceable(path)


def _check_file(flag: str, path: Path) -> None:
    # A link is written through, and a device or a pipe behind one must never be replaced.
    if path.suffix.lower() not in _SUFFIXES[flag] or (path.exists() and not path.is_file()):
        endings = ", ".join(_SUFFIXES[flag])
        raise ValueError(f"--{flag} {path} must be a file that ends in one of {endings}.")
    folder = path.resolve().parent if path.is_symlink() else path.parent
    if not folder.is_dir():
        raise ValueError(f"There is no folder {folder} for --{flag}. Create it first.")
    _check_writable(flag, path, folder)


def _check_writable(flag: str, path: Path, folder: Path) -> None:
    if any(place.exists() and not os.access(place, os.W_OK) for place in (path, folder)):
        raise ValueError(f"You may not write to {path}. Choose another place for --{flag}.")


def check_output_rows(args: Namespace, rows: int) -> None:
    """Refuse a table of this many rows if --output cannot hold it. Call this before training."""
    if args.output and args.output.suffix.lower() == ".xlsx" and rows > _SHEET_ROWS:
        raise ValueError(
            f"{args.output} would have {rows:,} rows, and a worksheet holds {_SHEET_ROWS:,}. "
            "Use a .csv or .parquet file."
        )


def write_results(
    args: Namespace,
    table: pd.DataFrame | None = None,
    draw: "Callable[[ModuleType], Figure] | None" = None,
    save: Callable[[Path], None] | None = None,
) -> None:
    """Write what the flags ask for. With no --output, the table goes to standard output.

    The model comes first and the picture last, so that a failure loses the least work.
    `draw` is given the module `plots`.
    """

    def write(path: Path, content: bytes) -> None:
        write_atomically(path.resolve() if path.is_symlink() else path, content)
        note(args, f"Wrote {path}")

    if args.save and save:
        save(args.save)
        note(args, f"Saved the model to {args.save}")
    if args.output and table is not None:
        check_output_rows(args, len(table))
        write(args.output, _encode_table(table, args.output.suffix.lower()))
    elif table is not None:
        sys.stdout.write(_encode_table(table, ".csv").decode("utf-8-sig"))
    if args.plot and draw:
        from gluonts_tfc import plots  # matplotlib is slow to import

        write(args.plot, _encode_figure(draw(plots), args.plot.suffix.lower()))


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
        dates = table.select_dtypes("datetime")
        whole_days = [name for name in dates if dates[name].dt.normalize().equals(dates[name])]
        # Nor can it hold dates before 1900, so a column that has one is written as text.
        table = table.astype({name: str for name in dates if dates[name].min() < _FIRST_SHEET_DATE})
        table.to_excel(writer, index=False, freeze_panes=(1, 0))
        sheet = writer.book.active
        for cells in sheet.columns:
            sheet.column_dimensions[cells[0].column_letter].width = 20
            for cell in cells:
                if isinstance(cell.value, str):
                    cell.data_type = "s"  # openpyxl takes "=A1" for a formula
                elif cells[0].value in whole_days:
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
