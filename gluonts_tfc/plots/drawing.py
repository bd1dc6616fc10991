"""What all pictures share: colours, panels, titles and a series' values."""

import math
import textwrap
from typing import Any

import numpy as np
from gluonts.dataset import DataEntry
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from gluonts_tfc.core import frequency
from gluonts_tfc.datasets.tables.calendars import dates_of

OWN, FORECAST, BORROWED, FAINT = "#222222", "#1f6fb2", "#e08214", "#a0a0a0"


def create_panels(
    count: int, size: tuple[float, float], columns: int = 1
) -> tuple[Figure, list[Axes]]:
    rows = math.ceil(count / columns)
    figure = Figure((size[0] * columns, size[1] * rows + 0.4), layout="constrained")
    panels = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
    for panel in panels:
        panel.spines[["top", "right"]].set_visible(False)
        panel.tick_params(labelsize=9)
    return figure, panels


def draw_values(panel: Axes, entry: DataEntry, begin: int, end: int) -> None:
    values = np.asarray(entry["target"], float)[begin:end]
    dates = dates_of(frequency.shift(entry["start"], begin), len(values), entry.get("info"))
    # Dots keep a value between two gaps visible.
    panel.plot(dates, values, ".-", color=OWN, lw=1.2, markersize=2.5, label="actual")
    if dates.dtype.kind == "M":  # rather than whole-number steps
        locator = AutoDateLocator(minticks=3, maxticks=8)
        panel.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))


def short(text: Any, width: int) -> str:
    return textwrap.fill(str(text), width, max_lines=1, placeholder="...")


def set_title(panel: Axes, text: Any) -> None:
    # Users' ids are plain text, though matplotlib would read "$5 to $10" as a formula.
    panel.set_title(short(text, 60), loc="left", fontsize=10, parse_math=False)


def with_legend(figure: Figure, panel: Axes) -> Figure:
    marks, labels = panel.get_legend_handles_labels()
    once = dict(zip(labels, marks, strict=True))
    figure.legend(
        once.values(), once, loc="outside lower center", ncols=4, frameon=False, fontsize=9
    )
    return figure
