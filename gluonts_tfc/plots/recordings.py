"""Pictures of a classifier's work: its reasons, its labels over time, and its mistakes."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from gluonts_tfc.plots.drawing import BORROWED, create_panels, set_title, short

if TYPE_CHECKING:
    from gluonts_tfc.tfc.explanation import Explanation

_MAX_PANELS = 6
_MAX_NAMED_CLASSES = 20


def plot_explanation(explanation: "Explanation") -> Figure:
    """A recording above the effect of each stretch and band on its label.

    Red speaks for the label, and blue against it. `TFCClassifier.explain` gives `explanation`.
    """
    figure, (top, bottom) = create_panels(2, size=(8, 2.4))
    times, edges, effects = explanation.times, explanation.frequencies, explanation.effects
    length = explanation.series.shape[-1]
    top.plot((np.arange(length) + 0.5) * times[-1] / length, explanation.series.T, lw=0.8)
    strongest = effects.max(0).argmax()
    top.axvspan(*times[strongest : strongest + 2], color=BORROWED, alpha=0.2, lw=0)
    top.set_xlim(0, times[-1])
    set_title(top, f"What speaks for {explanation.label}")
    limit = np.abs(effects).max() or 1
    mesh = bottom.pcolormesh(
        times, np.arange(len(edges)), effects, cmap="RdBu_r", vmin=-limit, vmax=limit
    )
    bottom.set_yticks(range(len(edges)), [f"{float(f'{edge:.3g}'):g}" for edge in edges])
    units = ("seconds", "Hz") if explanation.rate else ("points", "cycles a point")
    bottom.set(xlabel=units[0], ylabel=units[1])
    figure.colorbar(mesh, ax=bottom, label="fall in log odds without it")
    return figure


def plot_labels_over_time(table: pd.DataFrame) -> Figure:
    """Each class's probability along the first few recordings of `predict_frame`'s table."""
    columns = [name for name in table if name.startswith("p_")]
    recordings = list(table.groupby("item_id", sort=False))[:_MAX_PANELS]
    figure, panels = create_panels(len(recordings), size=(8, 2))
    for panel, (name, windows) in zip(panels, recordings, strict=True):
        middles = (windows["start"] + windows["end"]) / 2
        lines = panel.plot(middles, windows[columns].to_numpy(), ".-", lw=1)
        panel.set(ylim=(-0.05, 1.05), ylabel="probability")
        set_title(panel, name)
    if len(columns) <= _MAX_NAMED_CLASSES:
        legend = figure.legend(lines, ["-"] * len(lines), loc="outside right upper", frameon=False)
        for text, column in zip(legend.get_texts(), columns, strict=True):
            text.set(text=short(column.removeprefix("p_"), 20), parse_math=False)
    return figure


def plot_confusion(counts: pd.DataFrame) -> Figure:
    """A confusion matrix, with true labels as rows. Shades are shares of a row."""
    figure, (panel,) = create_panels(1, size=(5.5, 5))
    shares = counts.to_numpy() / counts.to_numpy().sum(1, keepdims=True).clip(min=1)
    panel.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    panel.set(xlabel="predicted", ylabel="true")
    if len(counts) <= _MAX_NAMED_CLASSES:
        names = [short(name, 20) for name in counts.index]
        panel.set_xticks(range(len(names)), names, rotation=45, ha="right", parse_math=False)
        panel.set_yticks(range(len(names)), names, parse_math=False)
        for (row, column), count in np.ndenumerate(counts.to_numpy()):
            colour = "white" if shares[row, column] > 0.5 else "black"
            panel.text(column, row, count, color=colour, ha="center", va="center", fontsize=9)
    set_title(panel, "Held-out recordings")
    return figure
