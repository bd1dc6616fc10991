"""Pictures of a backtest's scores."""

from typing import TYPE_CHECKING

from matplotlib.figure import Figure

from gluonts_tfc.plots.drawing import (
    FAINT,
    FORECAST,
    create_panels,
    set_title,
)

if TYPE_CHECKING:
    from gluonts_tfc.backtest import Backtest


def plot_backtest(result: "Backtest") -> Figure:
    """Each model's mean MASE, and the adapted model against seasonal naive on every series."""
    mase = result.scores["MASE"]
    best, naive = mase.index[0], mase.index[-1]
    figure, (means, series) = create_panels(2, columns=2, size=(4.5, 3.6))
    bars = means.barh(mase.index, mase, color=[FORECAST, *[FAINT] * (len(mase) - 1)], height=0.6)
    means.bar_label(bars, fmt="%.3f", padding=3)
    means.margins(x=0.15)
    means.invert_yaxis()
    set_title(means, "Mean MASE (lower is better)")

    errors = result.by_series.groupby(["item_id", "model"], sort=False)["MASE"].mean().unstack()
    errors = errors.dropna()
    series.scatter(errors[naive], errors[best], s=14, color=FORECAST, alpha=0.6, lw=0)
    series.axline((0, 0), (1, 1), color=FAINT, lw=0.8)
    top = 1.05 * errors[[naive, best]].to_numpy().max(initial=0.1)
    series.set(xlabel=f"MASE of {naive}", ylabel=f"MASE of {best}", xlim=(0, top), ylim=(0, top))
    set_title(series, f"Better on {(errors[best] < errors[naive]).sum()} of {len(errors)} series")
    return figure
