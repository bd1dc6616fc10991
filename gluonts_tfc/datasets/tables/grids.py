"""Tables with dates, or parts of dates, in the header -> tables with a row for each value."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from gluonts_tfc.datasets.tables.cells import Table, joined
from gluonts_tfc.datasets.tables.columns import holds_dates, holds_text, is_id_like
from gluonts_tfc.datasets.tables.dates import looks_like_date
from gluonts_tfc.datasets.tables.header import SUMMARY
from gluonts_tfc.datasets.tables.options import TableOptions, listed
from gluonts_tfc.datasets.tables.parts import find_part, split

HEADER = "header"  # the name of the column that the header becomes


def dates_across(table: Table, free: list[int]) -> list[int]:
    """Every column from the first date to the last, so that a mistyped date is reported."""
    dated = [column for column in free if looks_like_date(table.header[column])]
    if not dated or (len(dated) == 1 and holds_dates(table, dated[0])):  # a table with no header
        return []
    between = range(dated[0], dated[-1] + 1)
    return [c for c in between if table.header[c] and not re.search(SUMMARY, table.header[c])]


def parts_across(table: Table, free: list[int], grain: str, options: TableOptions) -> list[int]:
    """The columns that divide each row's date, as "Jan" to "Dec" do a year."""
    kinds = {c: split(table.header[c])[0] for c in free if table.header[c]}
    kind, count = max(Counter(kinds.values()).items(), key=lambda x: x[1], default=("", 0))
    across = [c for c in kinds if kinds[c] == kind or (kind is None and not holds_text(table, c))]
    part = find_part(0, "", [table.header[column] for column in across], grain)
    if not part or count < 2 or is_id_like(kind or ""):
        return []
    if part.is_certain or HEADER in listed(options.date_column):
        between = range(across[0], across[-1] + 1)  # so that a mistyped month is reported
        words = [c for c in between if kinds.get(c, "") is None and not holds_text(table, c)]
        return sorted({*across, *(c for c in words if not re.search(SUMMARY, table.header[c]))})
    if options.date_column is None:
        raise ValueError(
            f"{table.name}: each of {table.names(across)} may be a series, or the {part.unit} of "
            f"the date. Name the columns of dates (date_column, --date-column), and {HEADER!r} too "
            f"if it gives the {part.unit}."
        )
    return []


def unpivot(table: Table, across: list[int], options: TableOptions) -> Table:
    """Each row once for each of these columns, whose names and cells come last."""
    if options.known or options.past:
        raise ValueError(
            f"{table.name} has its dates across, so no column can change with them. For known or "
            "past covariates, save it with a row for each date."
        )
    rows, columns = np.divmod(np.arange(len(table.rows) * len(across)), len(across))
    others = [column for column in table.rows if column not in across]
    names = pd.Categorical([table.header[column] for column in across])
    cells = [table.rows[column].array.take(rows) for column in others]
    cells += [names.take(columns), joined(table, across).take(columns * len(table.rows) + rows)]
    return replace(
        table,
        header=[*(table.header[column] for column in others), HEADER, "value"],
        rows=pd.DataFrame(dict(enumerate(cells)), table.rows.index[rows]),
        across=len(others),
    )
