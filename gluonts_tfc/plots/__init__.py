"""Pictures. Each function returns a matplotlib `Figure` and leaves pyplot's state alone."""

from gluonts_tfc.plots.figures import (
    plot_backtest,
    plot_decomposition,
    plot_domains,
    plot_embeddings,
    plot_forecasts,
    plot_neighbours,
)

__all__ = [
    "plot_backtest",
    "plot_decomposition",
    "plot_domains",
    "plot_embeddings",
    "plot_forecasts",
    "plot_neighbours",
]
