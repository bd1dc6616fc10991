"""Maps of networks' features."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from gluonts.dataset import Dataset
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gluonts_tfc.core import frequency
from gluonts_tfc.plots.drawing import (
    FAINT,
    FORECAST,
    create_panels,
    set_title,
    short,
    with_legend,
)
from gluonts_tfc.series.packed import PackedSeries

if TYPE_CHECKING:
    from gluonts_tfc.predictor import TransferPredictor

_MAX_POINTS_ON_A_MAP = 1_000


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
    figure, panels = create_panels(2, columns=2, size=(4.5, 4))
    for panel, name, when in zip(panels, ("zero_shot", None), ("Before", "After"), strict=True):
        x, y = _project(predictor.features(general + own, name)).T
        count = len(general)
        panel.scatter(x[:count], y[:count], s=8, color=FAINT, alpha=0.5, label="source")
        panel.scatter(x[count:], y[count:], s=12, color=FORECAST, label="target")
        _label_components(panel, f"{when} adaptation")
    return with_legend(figure, panels[0])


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
    figure, (panel,) = create_panels(1, size=(6.5, 5))
    size = 30 if len(points) < 500 else 8
    marks = [
        panel.scatter(members[:, 0], members[:, 1], size, marker="osD^v"[index // 10 % 5], lw=0)
        for index, members in enumerate(points[classes == each] for each in np.unique(classes))
    ]
    if names is not None and len(points) <= 30:
        for name, point in zip(names, points, strict=True):
            text = panel.annotate(short(name, 20), point, (4, 4), textcoords="offset points")
            text.set(fontsize=8, parse_math=False)
    if labels is not None and len(class_names) <= 20:
        legend = figure.legend(marks, ["-"] * len(marks), loc="outside right upper", frameon=False)
        for label, name in zip(legend.get_texts(), class_names, strict=True):
            label.set(text=short(name, 20), parse_math=False)
    panel.set_aspect("equal", "datalim")
    _label_components(panel, "Embeddings")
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
    set_title(panel, title)
