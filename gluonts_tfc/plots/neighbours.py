"""Pictures of what a series borrowed."""

import warnings
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from gluonts.dataset import DataEntry
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gluonts_tfc.datsing.borrowing import Borrowing
from gluonts_tfc.members.adjustment import around
from gluonts_tfc.plots.drawing import (
    BORROWED,
    FAINT,
    FORECAST,
    OWN,
    create_panels,
    set_title,
    with_legend,
)
from gluonts_tfc.series import PackedSeries, pack

if TYPE_CHECKING:
    from gluonts_tfc.predictor import TransferPredictor

_GAMMA, _MAX_ALIGNED = 0.01, 60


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


def plot_borrowed(predictor: "TransferPredictor", entry: DataEntry, k: int = 6) -> Figure:
    """A new series with the past that it borrowed, its `k` leading profiles, and its forecast.

    The band is the 80% one. Where it borrowed by age, lines join its points to those that soft-DTW
    aligns them with. No source is needed, as the model keeps the profiles.
    """
    task, forecast = predictor.task, next(predictor.predict([entry]))
    borrowing, *inner = [*predictor.adjustments.values(), None]
    model = around(filter(None, inner), partial(predictor.blend.predict, predictor.members))
    series = pack([entry])
    if not (isinstance(borrowing, Borrowing) and (found := borrowing.curves(series, model))):
        raise ValueError(
            f"Series {entry.get('item_id')!r} borrows nothing. Pass a new series, and a model that "
            "was trained on such beside older ones."
        )
    by, curves, shares = found
    own = np.asarray(entry["target"], float)
    shown = max(2 * max(task.seasons), 2 * len(own)) + task.horizon
    curves = curves[:, -shown:]
    steps, consensus = np.arange(-curves.shape[1], 0) + task.horizon + 1, shares @ curves

    figure, (panel,) = create_panels(1, size=(8, 3.2))
    panel.plot(steps, curves[np.argsort(-shares)[:k]].T, color=FAINT, lw=0.6, label="profiles")
    panel.plot(steps, consensus, color=BORROWED, lw=1.5, label=f"borrowed by {by}")
    if by == "age" and len(own) > 1:
        _draw_alignment(panel, own[-_MAX_ALIGNED:], consensus[steps <= 0][-_MAX_ALIGNED:])
    panel.plot(np.arange(1 - len(own), 1), own, ".-", color=OWN, lw=2, label="the series")
    ahead, (low, median, high) = (
        steps[-task.prediction_length :],
        map(forecast.quantile, (0.1, 0.5, 0.9)),
    )
    panel.fill_between(ahead, low, high, color=FORECAST, alpha=0.2, lw=0)
    panel.plot(ahead, median, ".-", color=FORECAST, lw=2, label="forecast")
    panel.set_xlabel("steps from the last value")
    set_title(panel, f"{entry.get('item_id')} and its borrowed past")
    return with_legend(figure, panel)


def _draw_alignment(panel: Axes, own: np.ndarray, borrowed: np.ndarray) -> None:
    """Both end at step 0."""
    with warnings.catch_warnings(action="ignore"):  # of optional packages
        from tslearn.metrics import soft_dtw_alignment  # slow to import

    seen, size = np.flatnonzero(np.isfinite(own)), np.abs(borrowed).mean()
    matches = soft_dtw_alignment(own[seen] / size, borrowed / size, _GAMMA)[0].argmax(1)
    steps = [seen + 1 - len(own), matches + 1 - len(borrowed)]
    panel.plot(steps, [own[seen], borrowed[matches]], ":", color=OWN, lw=0.8, label="alignment")
