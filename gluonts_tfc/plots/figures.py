"""Pictures of forecasts, neighbours, features and scores."""

import math
import textwrap
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from gluonts.dataset import DataEntry, Dataset
from gluonts.model import Forecast
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from gluonts_tfc.core import frequency
from gluonts_tfc.datasets.tables.spacing import dates_of
from gluonts_tfc.series.packed import PackedSeries
from gluonts_tfc.series.reading import identify

if TYPE_CHECKING:
    from gluonts_tfc.backtest import Backtest
    from gluonts_tfc.predictor import TransferPredictor

_OWN, _FORECAST, _BORROWED, _FAINT = "#222222", "#1f6fb2", "#e08214", "#a0a0a0"
_MAX_POINTS_ON_A_MAP = 1_000


def plot_forecasts(
    dataset: Dataset, forecasts: Iterable[Forecast], max_series: int = 6, history: int | None = None
) -> Figure:
    """The first series, each with its median forecast and the 80% and 95% bands.

    Parameters
    ----------
    dataset
        The series, in the order of `forecasts`. Values past a forecast's start are drawn too.
    history
        How many past values to show; by default four horizons, and at least 36.
    """
    pairs = list(islice(zip(dataset, forecasts, strict=False), max_series))
    if not pairs:
        raise ValueError("There is no forecast to draw. `predict` yields each one once.")
    figure, panels = _panels(len(pairs), columns=min(len(pairs), 2), size=(5.5, 2.4))
    for position, (panel, (entry, forecast)) in enumerate(zip(panels, pairs, strict=True)):
        horizon, start = forecast.prediction_length, forecast.start_date
        first = (start.ordinal - entry["start"].ordinal) // start.freq.n
        begin = max(first - (history or max(4 * horizon, 36)), 0)
        _draw_values(panel, entry, begin, first + horizon)
        # A single step is drawn as a short bar, since a band needs two dates to have a width.
        dates = dates_of(start, max(horizon, 2), entry.get("info"))
        if horizon == 1:
            dates = dates[0] + (dates[1] - dates[0]) * np.array([-0.3, 0.3])
        levels = {
            level: np.resize(forecast.quantile(level), len(dates))
            for level in (0.025, 0.1, 0.5, 0.9, 0.975)
        }
        panel.plot(dates, levels[0.5], color=_FORECAST, label="median forecast")
        for low, high, alpha in ((0.1, 0.9, 0.25), (0.025, 0.975, 0.12)):
            band = panel.fill_between(dates, levels[low], levels[high], color=_FORECAST, lw=0)
            band.set(alpha=alpha, label=f"{high - low:.0%} band")
        _title(panel, identify(entry, position))
    return _with_legend(figure, panels[0])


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
    figure, (panel,) = _panels(1, size=(8, 4))
    for neighbour in neighbours:
        if neighbour.source_id not in rows:
            raise ValueError(f"{neighbour.source_id!r} is not in this source. Pass the model's.")
        values = source[rows[neighbour.source_id]].astype(float)
        shared = min(len(own), neighbour.end)
        window = values[neighbour.end - shared : neighbour.end + horizon]
        scores = (window - np.nanmean(window[:shared])) / (np.nanstd(window[:shared]) or 1.0)
        window = scores * np.nanstd(own[-shared:]) + np.nanmean(own[-shared:])
        steps = np.arange(len(window)) - shared + 1
        panel.plot(steps[:shared], window[:shared], color=_FAINT, lw=0.8, label="neighbours")
        future = slice(shared - 1, None)
        panel.plot(steps[future], window[future], color=_BORROWED, lw=0.8, label="their futures")
    panel.plot(np.arange(1 - len(own), 1), own, color=_OWN, lw=2, label="the series")
    median = next(iter(predictor.predict([entry]))).quantile(0.5)
    steps = np.arange(horizon - len(median), horizon) + 1
    panel.plot(steps, median, ".-", color=_FORECAST, lw=2, label="median forecast")
    panel.set_xlabel("steps from the last value")
    _title(panel, f"{entry.get('item_id')} and its {len(neighbours)} nearest neighbours")
    return _with_legend(figure, panel)


def plot_domains(predictor: "TransferPredictor", target: Dataset, source: PackedSeries) -> Figure:
    """The hidden features of target and source series, before and after adaptation.

    Each panel shows the first two principal components of its own features.

    Parameters
    ----------
    source
        What the estimator's `source_series(exclude=target)` returns.
    """
    start = frequency.period("2000-01-01", predictor.task.freq)  # features do not depend on dates
    general = [{"start": start, "target": source[row]} for row in _spread(len(source))]
    wanted = set(_spread(len(target)))
    own = [entry for row, entry in enumerate(target) if row in wanted]
    figure, panels = _panels(2, columns=2, size=(4.5, 4))
    for panel, name, when in zip(panels, ("zero_shot", None), ("Before", "After"), strict=True):
        x, y = _project(predictor.features(general + own, name)).T
        count = len(general)
        panel.scatter(x[:count], y[:count], s=8, color=_FAINT, alpha=0.5, label="source")
        panel.scatter(x[count:], y[count:], s=12, color=_FORECAST, label="target")
        _label_components(panel, f"{when} adaptation")
    return _with_legend(figure, panels[0])


def plot_decomposition(predictor: "TransferPredictor", entry: DataEntry) -> Figure:
    """A series and the parts of its forecast, such as trend and season, which add up to it."""
    target = np.asarray(entry["target"], float)
    parts = next(predictor.decompose([entry]))
    end = len(target) + predictor.lead_time
    horizon = len(parts["trend"])
    dates = dates_of(frequency.shift(entry["start"], end), horizon, entry.get("info"))
    others = {name: part for name, part in parts.items() if name != "trend"}
    figure, (top, *panels) = _panels(1 + len(others), size=(8, 2.2))
    _draw_values(top, entry, max(end - max(3 * horizon, 24), 0), end)
    top.plot(dates, sum(parts.values()), ".-", color=_FORECAST, label="sum of the parts")
    top.plot(dates, parts["trend"], color=_BORROWED, label="trend")
    _title(top, identify(entry, 0))
    for panel, (name, part) in zip(panels, others.items(), strict=True):
        panel.sharex(top)
        panel.sharey(panels[0])
        panel.axhline(0, color=_FAINT, lw=0.8)
        panel.plot(dates, part, ".-", color=_FORECAST)
        _title(panel, name)
    return _with_legend(figure, top)


def plot_embeddings(
    vectors: np.ndarray,
    labels: Sequence[Any] | np.ndarray | None = None,
    names: Sequence[Any] | None = None,
) -> Figure:
    """A map of (series, features) vectors, by their first two principal components.

    Parameters
    ----------
    labels
        Each series' class, which gives its colour.
    names
        Each series' name, written beside it if there are at most 30.
    """
    points = _project(np.asarray(vectors))
    classes, class_names = pd.factorize(
        np.zeros(len(points)) if labels is None else np.asarray(labels), sort=True
    )
    figure, (panel,) = _panels(1, size=(6.5, 5))
    size = 30 if len(points) < 500 else 8
    marks = [
        panel.scatter(members[:, 0], members[:, 1], size, marker="osD^v"[index // 10 % 5], lw=0)
        for index, members in enumerate(points[classes == each] for each in np.unique(classes))
    ]
    if names is not None and len(points) <= 30:
        for name, point in zip(names, points, strict=True):
            text = panel.annotate(_short(name, 20), point, (4, 4), textcoords="offset points")
            text.set(fontsize=8, parse_math=False)
    if labels is not None and len(class_names) <= 20:
        legend = figure.legend(marks, ["-"] * len(marks), loc="outside right upper", frameon=False)
        for label, name in zip(legend.get_texts(), class_names, strict=True):
            label.set(text=_short(name, 20), parse_math=False)
    panel.set_aspect("equal", "datalim")
    _label_components(panel, "Embeddings")
    return figure


def plot_backtest(result: "Backtest") -> Figure:
    """Each model's mean MASE, and the adapted model against seasonal naive on every series."""
    mase = result.scores["MASE"]
    best, naive = mase.index[0], mase.index[-1]
    figure, (means, series) = _panels(2, columns=2, size=(4.5, 3.6))
    bars = means.barh(mase.index, mase, color=[_FORECAST, *[_FAINT] * (len(mase) - 1)], height=0.6)
    means.bar_label(bars, fmt="%.3f", padding=3)
    means.margins(x=0.15)
    means.invert_yaxis()
    _title(means, "Mean MASE (lower is better)")

    errors = result.by_series.groupby(["item_id", "model"], sort=False)["MASE"].mean().unstack()
    errors = errors.dropna()
    series.scatter(errors[naive], errors[best], s=14, color=_FORECAST, alpha=0.6, lw=0)
    series.axline((0, 0), (1, 1), color=_FAINT, lw=0.8)
    top = 1.05 * errors[[naive, best]].to_numpy().max(initial=0.1)
    series.set(xlabel=f"MASE of {naive}", ylabel=f"MASE of {best}", xlim=(0, top), ylim=(0, top))
    _title(series, f"Better on {(errors[best] < errors[naive]).sum()} of {len(errors)} series")
    return figure


def _panels(count: int, size: tuple[float, float], columns: int = 1) -> tuple[Figure, list[Axes]]:
    rows = math.ceil(count / columns)
    figure = Figure((size[0] * columns, size[1] * rows + 0.4), layout="constrained")
    panels = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
    for panel in panels:
        panel.spines[["top", "right"]].set_visible(False)
        panel.tick_params(labelsize=9)
    return figure, panels


def _draw_values(panel: Axes, entry: DataEntry, begin: int, end: int) -> None:
    values = np.asarray(entry["target"], float)[begin:end]
    dates = dates_of(frequency.shift(entry["start"], begin), len(values), entry.get("info"))
    # Dots keep a value between two gaps visible.
    panel.plot(dates, values, ".-", color=_OWN, lw=1.2, markersize=2.5, label="actual")
    locator = AutoDateLocator(minticks=3, maxticks=8)
    panel.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))


def _short(text: Any, width: int) -> str:
    return textwrap.fill(str(text), width, max_lines=1, placeholder="...")


def _title(panel: Axes, text: Any) -> None:
    # Users' ids are plain text, though matplotlib would read "$5 to $10" as a formula.
    panel.set_title(_short(text, 60), loc="left", fontsize=10, parse_math=False)


def _with_legend(figure: Figure, panel: Axes) -> Figure:
    marks, labels = panel.get_legend_handles_labels()
    once = dict(zip(labels, marks, strict=True))
    figure.legend(
        once.values(), once, loc="outside lower center", ncols=4, frameon=False, fontsize=9
    )
    return figure


def _spread(count: int) -> range:
    return range(0, count, math.ceil(count / _MAX_POINTS_ON_A_MAP))


def _project(vectors: np.ndarray) -> np.ndarray:
    """(series, 2): the first principal components, with zeros where there are fewer."""
    from sklearn.decomposition import PCA  # takes a second, which forecasts' pictures need not

    points = np.zeros((len(vectors), 2))
    if np.ptp(vectors, axis=0).any():
        kept = min(2, *vectors.shape)
        points[:, :kept] = PCA(kept, random_state=0).fit_transform(vectors)
    return points


def _label_components(panel: Axes, title: str) -> None:
    panel.set(xticks=[], yticks=[], xlabel="first component", ylabel="second component")
    _title(panel, title)
