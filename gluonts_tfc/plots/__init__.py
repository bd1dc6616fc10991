"""Pictures. Each function returns a matplotlib `Figure` and leaves pyplot's state alone."""

from gluonts_tfc.plots.effects import plot_effects
from gluonts_tfc.plots.features import plot_domains, plot_embeddings
from gluonts_tfc.plots.forecasts import plot_decomposition, plot_forecasts
from gluonts_tfc.plots.neighbours import plot_borrowed, plot_neighbours
from gluonts_tfc.plots.recordings import plot_confusion, plot_explanation, plot_labels_over_time
from gluonts_tfc.plots.scores import plot_backtest

__all__ = [
    "plot_backtest",
    "plot_borrowed",
    "plot_confusion",
    "plot_decomposition",
    "plot_domains",
    "plot_effects",
    "plot_embeddings",
    "plot_explanation",
    "plot_forecasts",
    "plot_labels_over_time",
    "plot_neighbours",
]
