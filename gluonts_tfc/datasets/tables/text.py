"""A file of delimited text -> a `Table`, through Arrow."""

import csv
from itertools import groupby, islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gluonts_tfc.datasets.files import open_text
from gluonts_tfc.datasets.tables.cells import TEXT, Table, release_memory, tidy
from gluonts_tfc.datasets.tables.header import TOP_ROWS, find_table

_DELIMITERS = "\t;|,"  # the comma loses ties, since it may be the decimal mark


def read_text(path: Path, encoding: str) -> Table:
    with open_text(path, encoding) as file:
        top = list(islice(filter(str.strip, file), TOP_ROWS))
        while file.read(1 << 20):  # so that bad bytes anywhere get open_text's message
            pass
    if not top or "\0" in "".join(top):
        raise ValueError(f"{path} holds no table as text. Check it, and its encoding (--encoding).")
    try:
        blocks = {each: _longest_block(top, each) for each in _DELIMITERS}
        delimiter = max(blocks, key=lambda each: blocks[each][0])
        grid = _read_cells(path, encoding, top, delimiter, blocks[delimiter][1])
    except (pa.ArrowInvalid, csv.Error) as error:
        raise ValueError(
            f"{path} cannot be split into cells ({error}). Check the quotes."
        ) from None
    release_memory()
    return find_table(grid, str(path), "line", delimiter)


def _longest_block(lines: list[str], delimiter: str) -> tuple[int, int]:
    """The most lines in a row that split into the same number of cells, and that number."""
    widths = map(len, csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    runs = [(len(list(run)), width) for width, run in groupby(widths) if width > 1]
    return max(runs, default=(0, 1))


def _read_cells(
    path: Path, encoding: str, top: list[str], delimiter: str, width: int
) -> pd.DataFrame:
    ragged: dict[int, str] = {}  # titles, notes and rows of another width, which Arrow cannot hold

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged[row.number] = row.text
        return "skip"

    names = list(map(str, range(width)))
    block_size = max(1 << 18, 200 * max(map(len, top)))  # Arrow reads many blocks ahead
    reader = pyarrow.csv.open_csv(
        pa.input_stream(path, compression="gzip" if path.suffix.lower() == ".gz" else None),
        pyarrow.csv.ReadOptions(
            column_names=names, encoding=encoding, use_threads=False, block_size=block_size
        ),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    has_spaced_quotes = f'{delimiter} "' in "".join(top)  # which Arrow takes for part of the text
    columns: list[list[pa.Array]] = [[] for _ in names]

    def add(column: list[pa.Array], cells: pa.Array) -> None:
        for text in cells.filter(pc.match_substring(cells, "\n")).to_pylist():
            if text.count(delimiter) >= max(width - 1, 1):
                with open_text(path, encoding) as file:
                    found = (
                        n for n, line in enumerate(file, 1) if f'"{text.splitlines()[0]}' in line
                    )
                    raise csv.Error(f"a cell in line {next(found, '?')} takes in whole lines")
        if has_spaced_quotes:
            cells = pc.replace_substring_regex(cells, '^ +"(.*)" *$', r"\1")
        cells = tidy(cells)
        # Ids and dates recur. Holding each once takes a fraction of the memory.
        if column:
            recurs = pa.types.is_dictionary(column[0].type)
        else:
            recurs = 2 * len(cells.unique()) < len(cells) > 1_000
        column.append(cells.dictionary_encode() if recurs else cells)

    count = 0
    for batch in reader:
        count += len(batch)
        for column, cells in zip(columns, batch.columns, strict=True):
            add(column, cells)
    others = [
        next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
        for line in ragged.values()
    ]
    for position in range(max([width, *map(len, others)])):
        if position == len(columns):
            columns.append([pa.nulls(count, pa.string()).dictionary_encode()])
        cells = [row[position] if position < len(row) else None for row in others]
        add(columns[position], pa.array(cells, pa.string()))

    lines = pd.RangeIndex(1, count + len(ragged) + 1)
    order = (
        np.argsort(np.r_[np.delete(lines, np.array([*ragged]) - 1), [*ragged]]) if ragged else None
    )
    grid = {}
    for position in range(len(columns)):
        cells = pa.chunked_array(columns.pop(0)).combine_chunks()
        cells = cells if order is None else cells.take(order)
        grid[position] = cells.to_pandas(types_mapper={pa.string(): TEXT}.get).array
    return pd.DataFrame(grid, lines, copy=False)
