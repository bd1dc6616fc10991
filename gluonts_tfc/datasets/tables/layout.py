"""Which columns of a table hold the ids, the dates and the values."""

import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from gluonts_tfc.datasets.tables.cells import Table, as_text
from gluonts_tfc.datasets.tables.dates import looks_like_date
from gluonts_tfc.datasets.tables.numbers import looks_like_number
from gluonts_tfc.datasets.tables.options import Names, TableOptions, listed

# In order of preference. Nixtla's and AutoGluon's names come first.
_ID_NAMES = ("unique_id", "item_id", "series_id", "series", "id")
_VALUE_NAMES = ("y", "target", "value")
_DATE_NAMES = ("ds", "timestamp", "datetime", "date", "period", "time")
_CALENDAR_NAMES = ("day", "week", "month", "quarter", "year")
_DATES_IN_PARTS = (
    ("date", "time"),
    ("year", "month", "day"),
    ("year", "month"),
    ("year", "quarter"),
    ("year", "week"),
)


@dataclass(frozen=True)
class Layout:
    """Positions of columns. With no date column, the value columns' names are the dates."""

    ids: list[int]
    dates: list[int]
    values: list[int]
    covariates: dict[str, int] = field(default_factory=dict)


def plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def find_layout(table: Table, options: TableOptions, is_future: bool = False) -> Layout:
    """A table of future covariates has no values."""
    present = set(map(plain, table.header))
    covariates = {
        name: _named(table, name)[0]
        for name in options.covariates
        if plain(name) in present or not options.covariates_optional
    }
    ids, dates = _named(table, options.id_column), _named(table, options.date_column)
    if is_future:
        return Layout(ids, dates, [], covariates)
    values = _named(table, options.value_column)
    static = [covariates[name] for name in listed(options.static) if name in covariates]
    layout = _find_columns(table, ids, dates, values, [*covariates.values()], static)
    used = {*layout.ids, *layout.dates, *layout.values, *covariates.values()}
    unused = [c for c in range(len(table.header)) if c not in used and not _is_redundant(table, c)]
    if unused:
        warnings.warn(
            f"{table.name}: these columns are not used: {table.names(unused)}. To use one, pass it "
            "as known, past or static (--known, --past, --static).",
            stacklevel=4,
        )
    return replace(layout, covariates=covariates)


def _find_columns(
    table: Table,
    ids: list[int],
    dates: list[int],
    values: list[int],
    covariates: list[int],
    static: list[int],
) -> Layout:
    taken = {*ids, *values, *covariates}
    free = [column for column in range(len(table.header)) if column not in taken]
    across = [column for column in free if looks_like_date(table.header[column])]
    dates = dates or _find_dates(table, sorted({*free} - {*across}), may_be_across=len(across) > 1)
    if not dates:
        return _find_layout_across(table, ids, across)
    if looks_like_date(table.header[dates[0]]):
        raise _no_dates(table)

    free = [column for column in free if column not in dates and not _is_redundant(table, column)]
    text = [column for column in free if _holds_text(table, column)]
    if not ids:
        ids = _find_ids(table, free, text, dates, values_given=bool(values))
        for column in static:
            if table.rows.duplicated([*ids, *dates]).any():
                ids.append(column)
    free = [column for column in free if column not in ids]
    if not values and not ids and len(free) > len(text):
        free = [c for c in free if c not in text or table.rows[c].nunique(dropna=False) > 1]
    if not values and ids:
        numeric = [column for column in free if column not in text and table.sample(column)]
        values = _first_named(table, free, _VALUE_NAMES) or numeric or free
        if len(values) > 1:
            raise ValueError(
                f"{table.name}: the values may be in {table.names(values)}. Choose with "
                "value_column (--value-column)."
            )
    values = values or free
    if not values:
        raise ValueError(f"{table.name} has no column of values. Add one, with a name above it.")
    return Layout(ids, dates, values)


def _find_dates(table: Table, free: list[int], may_be_across: bool) -> list[int]:
    def holds_dates(column: int) -> bool:
        return bool(table.sample(column)) and _mostly(table, column, looks_like_date)

    by_name = {plain(table.header[column]): column for column in reversed(free)}
    for name in (*_DATE_NAMES, *_CALENDAR_NAMES):
        if name in by_name and holds_dates(by_name[name]):
            for parts in _DATES_IN_PARTS:
                if parts[0] == name and all(part in by_name for part in parts):
                    columns = [by_name[part] for part in parts]
                    if name == "year" or ":" in "".join(table.sample(columns[1])):
                        return columns
            return [by_name[name]]
    # Values can pass for years, so bare numbers are dates only where nothing else is.
    dated = [column for column in free[:20] if holds_dates(column)]
    certain = [column for column in dated if not _mostly(table, column, looks_like_number)]
    if len(certain) > 1:
        raise ValueError(
            f"{table.name}: the dates may be in {table.names(certain)}. Choose with date_column "
            "(--date-column)."
        )
    if certain or may_be_across:
        return certain
    return _first_named(table, free, (*_DATE_NAMES, *_CALENDAR_NAMES)) or dated[:1]


def _find_ids(
    table: Table, free: list[int], text: list[int], dates: list[int], values_given: bool
) -> list[int]:
    """The id column of a long table, or none for a wide one."""
    if named := _first_named(table, free, _ID_NAMES):
        return named
    if len(free) + values_given < 2:
        return []
    labels = [column for column in text if table.rows[column].notna().mean() > 0.9]
    constant = [column for column in labels if table.rows[column].nunique() == 1]
    repeats = table.rows.duplicated(dates).mean()
    if repeats < 0.1:
        # A row for each date: a wide table, or a long one of a single series.
        varying = [column for column in text if column not in constant]
        if varying and not values_given:
            cells = table.cells(varying[:1])
            index = next(i for i, cell in enumerate(cells.values) if _is_text(as_text(cell)))
            raise cells.refusal(
                index,
                f"{cells.values[index]!r} is text. Put a number there, or say what the columns "
                "hold with id_column (--id-column) or value_column (--value-column).",
            )
        return constant[:1] if values_given or len(free) - len(text) == 1 else []
    labels = [column for column in labels if column not in constant] or constant[:1]
    if len(labels) > 1:
        raise ValueError(
            f"{table.name}: the series may be named by {table.names(labels)}. Choose one or "
            "several with id_column (--id-column)."
        )
    # Ids may be numbers, if they recur and tell apart the rows of a date.
    first = free[:1]
    recurs = table.rows.duplicated(first).mean() >= 0.5
    tells_apart = table.rows.duplicated(first + dates).mean() < repeats / 4
    return labels or (first if recurs and tells_apart else [])


def _find_layout_across(table: Table, ids: list[int], across: list[int]) -> Layout:
    if len(across) < 2:
        raise _no_dates(table)
    before = [column for column in range(across[0]) if table.sample(column)]
    named = [column for column in before if table.header[column]]
    after = [c for c in range(across[-1] + 1, len(table.header)) if _holds_text(table, c)]
    ids = ids or _first_named(table, before + after, _ID_NAMES) or named or before or after
    if not ids:
        raise _no_dates(table)
    # Every column from the first date to the last, so that a mistyped date is reported.
    return Layout(ids, [], [c for c in range(across[0], across[-1] + 1) if table.header[c]])


def _no_dates(table: Table) -> ValueError:
    return ValueError(
        f"{table.name}: found no dates under {table.names(list(range(len(table.header))))}. The "
        "table needs a header row, and dates in it or in a column (date_column, --date-column)."
    )


def _is_redundant(table: Table, column: int) -> bool:
    """An unnamed column is an index that pandas or R wrote; a calendar one restates the date."""
    name = plain(table.header[column])
    # Numbers under "day" may be a series, beside "night".
    return _holds_text(table, column) if name == "day" else name in ("", *_CALENDAR_NAMES)


def _is_text(text: str) -> bool:
    return not looks_like_number(text) or bool(re.fullmatch(r"0\d+", text))  # 007 is a name


def _holds_text(table: Table, column: int) -> bool:
    """A few words among numbers are mistakes to report; more make a column of text."""
    sample = table.sample(column)
    return 5 * sum(map(_is_text, sample)) > len(sample)


def _mostly(table: Table, column: int, test: Callable[[str], bool]) -> bool:
    sample = table.sample(column)
    return 2 * sum(map(test, sample)) >= len(sample)


def _first_named(table: Table, columns: list[int], names: Sequence[str]) -> list[int]:
    return [c for name in names for c in columns if plain(table.header[c]) == name][:1]


def _named(table: Table, names: Names) -> list[int]:
    everything = list(range(len(table.header)))
    columns = []
    for name in listed(names):
        exact = [column for column in everything if table.header[column] == name]
        found = exact or _first_named(table, everything, [plain(name)])
        if not found:
            raise ValueError(
                f"{table.name} has no column {name!r}. Its columns are {table.names(everything)}."
            )
        columns += found
    return columns
