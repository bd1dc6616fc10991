"""Tables -> a dataset: the steps in their order."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from gluonts.dataset.common import MetaData, TrainDatasets

from gluonts_tfc.core.clock import business_days_allowed
from gluonts_tfc.datasets.tables.cells import Table, release_memory
from gluonts_tfc.datasets.tables.entries import to_entries
from gluonts_tfc.datasets.tables.layout import Layout, NoDatesError, find_layout
from gluonts_tfc.datasets.tables.options import Names, TableOptions, listed
from gluonts_tfc.datasets.tables.points import read_points
from gluonts_tfc.datasets.tables.spacing import find_timeline
from gluonts_tfc.datasets.tables.words import plain

Sheets = Iterable[Table]  # the tables of one file or frame


def read_tables(
    files: Sequence[Sheets], future: Sheets | None, options: TableOptions
) -> tuple[TrainDatasets, str]:
    """One history from all the files, and a line that says how they were read."""
    if len(files) > 1:  # a month's rows cannot show the layout as well as the whole history does
        files = sorted(map(list, files), key=lambda sheets: -max(len(t.rows) for t in sheets))
    is_alone = len(files) == 1 and future is None
    layouts = [_first_layout(files[0], options, is_alone)]
    layouts += [_first_layout(sheets, options, like=layouts[0]) for sheets in files[1:]]
    if future is not None:
        layouts.append(_first_layout(future, options, like=layouts[0], is_future=True))
        if not layouts[-1].covariates:
            raise ValueError(
                f"{layouts[-1].table.name} has no column that is named as known (--known), so it "
                "says nothing of the future. Name its covariates."
            )
    for name in () if options.is_source else options.covariates:
        if not any(name in layout.covariates for layout in layouts):
            raise ValueError(f"None of the tables has a column {name!r}. Correct the name.")
    points = read_points(layouts, options)
    del files, layouts
    release_memory()
    points.sort()
    if np.isnan(points.values).all() and not options.static:
        layout = points.layouts[0]
        raise ValueError(f"{points.name} has no value in {layout.table.names(layout.values)}.")
    with business_days_allowed():
        timeline = find_timeline(points, options)
        entries = to_entries(timeline, options)
    return TrainDatasets(MetaData(freq=timeline.freq), entries), points.summary()


def _first_layout(
    sheets: Sheets,
    options: TableOptions,
    is_alone: bool = False,
    like: Layout | None = None,
    is_future: bool = False,
) -> Layout:
    """That of the first sheet with dates. Of several tables, each may lack some covariates."""
    optional = [] if is_alone and not options.is_source else ["known", "past", "static"]
    optional += ["id_column", "date_column", "value_column"] if options.is_source else []
    errors = []
    for table in sheets:
        present = {role: _present(table, getattr(options, role)) or None for role in optional}
        own = replace(options, **present)  # type: ignore[arg-type]
        try:
            return find_layout(
                table, _alike(table, like, own, is_future) if like else own, is_future
            )
        except NoDatesError as error:
            errors.append(error)
    raise errors[0]


def _alike(table: Table, first: Layout, options: TableOptions, is_future: bool) -> TableOptions:
    """Give the columns of a further table the roles that they have in the first."""
    if first.table.across is not None:
        return options
    ids, dates, values = (
        [first.table.label(column) for column in columns]
        for columns in (first.ids, first.dates, first.values)
    )
    if is_future:  # without ids it is for all series, but other names must not pass for that
        own_dates = dates if _present(table, dates) == dates else None
        own_ids = ids if _present(table, ids) else None
        return replace(options, id_column=own_ids, date_column=own_dates, value_column=None)
    # A wide table may gain and lose series.
    if not ids or _present(table, ids + dates + values) != ids + dates + values:
        return options
    return replace(options, id_column=ids, date_column=dates, value_column=values)


def _present(table: Table, names: Names) -> list[str]:
    labels = {plain(table.label(column)) for column in range(len(table.header))}
    return [name for name in listed(names) if plain(name) in labels]
