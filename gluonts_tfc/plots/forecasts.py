"""Pictures of forecasts and their parts."""

from collections.abc import Iterable
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
from gluonts.dataset import DataEntry, Dataset
from gluonts.model import Forecast
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gluonts_tfc.core import frequency
from gluonts_tfc.datasets.tables.calendars import dates_of
from gluonts_tfc.plots.drawing import (
    BORROWED,
    FAINT,
    FORECAST,
    create_panels,
    draw_values,
    set_title,
    with_legend,
)
from gluonts_tfc.series.reading import identify

if TYPE_CHECKING:
    from gluonts_tfc.predictor import TransferPredictor


def plot_forecasts(
    dataset: Dataset,
    forecasts: Iterable[Forecast],
    max_series: int = 6,
    history: int | None = None,
    predictor: "TransferPredictor | None" = None,
) -> Figure:
    """The first series, each with its median forecast and the 80% and 95% bands.

    Parameters
    ----------
    dataset
        The series, in the order of `forecasts`. Values past a forecast's start are drawn too.
    history
        How many past values to show; by default four horizons, and at least 36.
    predictor
        The one that made the forecasts. The stretches that it discounted are shaded.
    """
    pairs = list(islice(zip(dataset, forecasts, strict=False), max_series))
    if not pairs:
        raise ValueError("There is no forecast to draw. `predict` yields each one once.")
    figure, panels = create_panels(len(pairs), columns=min(len(pairs), 2), size=(5.5, 2.4))
    for position, (panel, (entry, forecast)) in enumerate(zip(panels, pairs, strict=True)):
        horizon, start = forecast.prediction_length, forecast.start_date
        first = (start.ordinal - entry["start"].ordinal) // start.freq.n
        begin = max(first - (history or max(4 * horizon, 36)), 0)
        draw_values(panel, entry, begin, first + horizon)
        # A single step is drawn as a short bar, since a band needs two dates to have a width.
        dates = dates_of(start, max(horizon, 2), entry.get("info"))
        if horizon == 1:
            dates = dates[0] + (dates[1] - dates[0]) * np.array([-0.3, 0.3])
        levels = {
            level: np.resize(forecast.quantile(level), len(dates))
            for level in (0.025, 0.1, 0.5, 0.9, 0.975)
        }
        panel.plot(dates, levels[0.5], color=FORECAST, label="median forecast")
        for low, high, alpha in ((0.1, 0.9, 0.25), (0.025, 0.975, 0.12)):
            band = panel.fill_between(dates, levels[low], levels[high], color=FORECAST, lw=0)
            band.set(alpha=alpha, label=f"{high - low:.0%} band")
        if predictor is not None:
            _shade(panel, predictor, entry, begin, first)
        set_title(panel, identify(entry, position))
    return with_legend(figure, max(panels, key=lambda panel: len(panel.patches)))


def _shade(
    panel: Axes, predictor: "TransferPredictor", entry: DataEntry, begin: int, end: int
) -> None:
    """Mark what is discounted of the points from `begin` to `end`."""
    past = {**entry, "target": entry["target"][: end - predictor.lead_time]}
    dates = dates_of(frequency.shift(entry["start"], begin), end - begin + 1, entry.get("info"))
    half = (dates[1] - dates[0]) / 2
    for each in predictor.discounted([past]).itertuples():
        first, last = max(each.position - begin, 0), each.position + each.steps - 1 - begin
        if last >= 0:
            span = panel.axvspan(dates[first] - half, dates[last] + half, color=BORROWED, lw=0)
            span.set(alpha=0.2, label="discounted")


def plot_decomposition(predictor: "TransferPredictor", entry: DataEntry) -> Figure:
    """A series and the parts of its forecast, such as trend and season, which add up to it."""
    target = np.asarray(entry["target"], float)
    parts = next(predictor.decompose([entry]))
    end = len(target) + predictor.lead_time
    horizon = len(parts["trend"])
    dates = dates_of(frequency.shift(entry["start"], end), horizon, entry.get("info"))
    others = {name: part for name, part in parts.items() if name != "trend"}
    figure, (top, *panels) = create_panels(1 + len(others), size=(8, 2.2))
    draw_values(top, entry, max(end - max(3 * horizon, 24), 0), end)
    top.plot(dates, sum(parts.values()), ".-", color=FORECAST, label="sum of the parts")
    top.plot(dates, parts["trend"], color=BORROWED, label="trend")
    set_title(top, identify(entry, 0))
    for panel, (name, part) in zip(panels, others.items(), strict=True):
        panel.sharex(top)
        panel.sharey(panels[0])
        panel.axhline(0, color=FAINT, lw=0.8)
        panel.plot(dates, part, ".-", color=FORECAST)
        set_title(panel, name)
    return with_legend(figure, top)
