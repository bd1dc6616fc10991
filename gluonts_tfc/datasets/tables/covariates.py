"""Columns of covariates -> rows of numbers, and each series' static labels."""

import numpy as np
import pandas as pd

from gluonts_tfc.datasets.tables.cells import as_text
from gluonts_tfc.datasets.tables.numbers import is_number, looks_like_number, read_numbers
from gluonts_tfc.datasets.tables.options import Names, TableOptions, listed
from gluonts_tfc.datasets.tables.points import Points

MAX_CATEGORIES = 100
_TRUTH = {"yes": 1, "true": 1, "y": 1, "no": 0, "false": 0, "n": 0, "": np.nan}


def read_features(points: Points, names: Names, options: TableOptions) -> dict[str, np.ndarray]:
    """By name, a number for each row of the tables. Text gives a 0/1 feature for each category."""
    features = {}
    for name in _present(points, names):
        if not _holds_categories(points, name, options):
            features[name] = np.concatenate(
                [
                    read_numbers(layout.table, [layout.covariates[name]], options)
                    if name in layout.covariates
                    else np.full(len(layout.table.rows), np.nan)
                    for layout in points.layouts
                ]
            )
            continue
        texts, codes = _texts(points, name)
        # In a column of events, most cells are empty and mean "none". A few are missing values.
        is_empty = np.array([not text for text in texts])
        of_events = is_empty[codes[points.rows[~np.isnan(points.values)]]].mean() > 0.25
        if all(text.casefold() in _TRUTH for text in texts):
            meanings = {name: np.array([_TRUTH[text.casefold()] for text in texts])}
        elif len(texts) > MAX_CATEGORIES + 1:
            raise ValueError(
                f"{points.name}: column {name!r} has {len(texts) - 1:,} different texts, such as "
                f"{texts[-1]!r}, and the limit is {MAX_CATEGORIES}. Group them, or leave it out."
            )
        else:
            meanings = {f"{name}={each}": np.array(texts) == each for each in texts[1:]}
        for feature, meaning in meanings.items():
            meaning = np.where(is_empty, 0 if of_events else np.nan, meaning)
            features[feature] = np.append(meaning, np.nan)[codes]
    return features


def read_labels(points: Points, names: Names) -> dict[str, np.ndarray]:
    """By name, each series' label. It need stand on one of the series' rows only."""
    labels = {}
    for name in _present(points, names):
        texts, codes = _texts(points, name)
        codes = codes[points.rows]
        chosen = np.zeros(len(points.ids), int)
        np.maximum.at(chosen, points.series, codes)
        differs = (codes > 0) & (codes != chosen[points.series])
        if differs.any():
            point = int(differs.argmax())
            raise points.refusal(
                point,
                f"has {name} {texts[codes[point]]!r}, and another of its rows has "
                f"{texts[chosen[points.series[point]]]!r}. A static column has one value for each "
                "series: correct it, or pass it as known (--known) or id_column (--id-column).",
            )
        labels[name] = np.array(texts, dtype=object)[chosen]
    return labels


def _holds_categories(points: Points, name: str, options: TableOptions) -> bool:
    """Whether words outnumber the numbers. A few words among numbers are mistakes to report."""
    columns = [
        (each.table, each.covariates[name]) for each in points.layouts if name in each.covariates
    ]
    if len({text for table, c in columns for text in table.sample(c) if is_number(text)}) > 20:
        return False  # which saves listing a million prices
    texts = {*_texts(points, name)[0]} - {*(options.marks or ())}
    words = [text for text in texts if any(map(str.isalpha, text)) and not looks_like_number(text)]
    return len(words) > sum(map(is_number, texts - {"0"}))


def _present(points: Points, names: Names) -> list[str]:
    return [
        name for name in listed(names) if any(name in each.covariates for each in points.layouts)
    ]


def _texts(points: Points, name: str) -> tuple[list[str], np.ndarray]:
    """A column's sorted texts, "" first, and each row's position in them; -1 if it lacks one."""
    found: list[tuple[np.ndarray, list]] = []
    for layout in points.layouts:
        if name in layout.covariates:
            codes, distinct = layout.table.distinct(layout.covariates[name])
            found.append((codes, list(map(as_text, distinct))))
        else:
            found.append((np.zeros(len(layout.table.rows), int), [None]))
    texts = sorted({""}.union(*(distinct for _, distinct in found)) - {None})
    positions = [pd.Index(texts).get_indexer(distinct)[codes] for codes, distinct in found]
    return texts, np.concatenate(positions)
