"""Pictures of what a series borrowed."""

from typing import TYPE_CHECKING

import numpy as np
from gluonts.dataset import DataEntry
from matplotlib.figure import Figure

from gluonts_tfc.plots.drawing import (
    BORROWED,
    FAINT,
    FORECAST,
    OWN,
    create_panels,
    set_title,
    with_legend,
)
from gluonts_tfc.series.packed import PackedSeries

if TYPE_CHECKING:
    from gluonts_tfc.predictor import TransferPredictor


def plot_neighbours(
    predictor: "TransferPredictor", entry: DataEntry, source: PackedSeries, k: int = 8
) -> Figure:
    """A series with the nearest source windows that it borrowed, and what followed them.

    Each neighbour is shifted and scaled onto the series' last values.

    Parameters
    ----------
    entry
        One of the series that `predictor` was adapted to, with its `item_id`.
    source
        What the estimator's `source_series(exclude=...)` returns.
    """
    neighbours = predictor.report.neighbours(entry.get("item_id"))[:k]
    if not neighbours:
        raise ValueError("This model borrowed no neighbours. Train DATSING with them switched on.")
    rows = {str(item_id): row for row, item_id in enumerate(source.ids)}
    horizon = predictor.task.horizon
    own = np.asarray(entry["target"], float)[-max(3 * horizon, 3 * predictor.task.seasons[0]) :]
    figure, (panel,) = create_panels(1, size=(8, 4))
    for neighbour in neighbours:
        if neighbour.source_id not in rows:
            raise ValueError(f"{neighbour.source_id!r} is not in this source. Pass the model's.")
        values = source[rows[neighbour.source_id]].astype(float)
        shared = min(len(own), neighbour.end)
        window = values[neighbour.end - shared : neighbour.end + horizon]
        scores = (window - np.nanmean(window[:shared])) / (np.nanstd(window[:shared]) or 1.0)
        window = scores * np.nanstd(own[-shared:]) + np.nanmean(own[-shared:])
        steps = np.arange(len(window)) - shared + 1
        panel.plot(steps[:shared], window[:shared], color=FAINT, lw=0.8, label="neighbours")
        future = slice(shared - 1, None)
        panel.plot(steps[future], window[future], color=BORROWED, lw=0.8, label="their futures")
    panel.plot(np.arange(1 - len(own), 1), own, color=OWN, lw=2, label="the series")
    median = next(iter(predictor.predict([entry]))).quantile(0.5)
    steps = np.arange(horizon - len(median), horizon) + 1
    panel.plot(steps, median, ".-", color=FORECAST, lw=2, label="median forecast")
    panel.set_xlabel("steps from the last value")
    set_title(panel, f"{entry.get('item_id')} and its {len(neighbours)} nearest neighbours")
    return with_legend(figure, panel)
