"""Pictures of a backtest's scores."""

from typing import TYPE_CHECKING

from matplotlib.colors import TABLEAU_COLORS
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gluonts_tfc.plots.drawing import (
    FAINT,
    FORECAST,
    create_panels,
    set_title,
)

if TYPE_CHECKING:
    from gluonts_tfc.backtest import Backtest


def plot_backtest(result: "Backtest") -> Figure:
    """Each model's MASE overall and by step, and the first against seasonal naive by series."""
    mase = result.scores["MASE"]
    best, naive = mase.index[0], mase.index[-1]
    figure, (means, series, steps) = create_panels(3, columns=3, size=(4.2, 3.6))
    bars = means.barh(mase.index, mase, color=[FORECAST, *[FAINT] * (len(mase) - 1)], height=0.6)
    means.bar_label(bars, fmt="%.3f", padding=3)
    for label in means.get_yticklabels():
        label.set_parse_math(False)
    means.margins(x=0.15)
    means.invert_yaxis()
    set_title(means, "Mean MASE (lower is better)")

    errors = result.by_series.groupby(["item_id", "model"], sort=False)["MASE"].mean().unstack()
    errors = errors.dropna()
    series.scatter(errors[naive], errors[best], s=14, color=FORECAST, alpha=0.6, lw=0)
    series.axline((0, 0), (1, 1), color=FAINT, lw=0.8)
    top = 1.05 * errors[[naive, best]].to_numpy().max(initial=0.1)
    series.set(xlabel=f"MASE of {naive}", xlim=(0, top), ylim=(0, top))
    series.set_ylabel(f"MASE of {best}", parse_math=False)
    set_title(series, f"Better on {(errors[best] < errors[naive]).sum()} of {len(errors)} series")

    lines = []
    steps.set_prop_cycle(color=list(TABLEAU_COLORS)[1:])  # the first is close to FORECAST
    for name, own in result.by_step["MASE"].groupby("model", sort=False):
        color = {best: FORECAST, naive: FAINT}.get(name)
        lines += steps.plot(own.droplevel("model"), ".-", color=color)
    for text in steps.legend(lines, mase.index, frameon=False, fontsize=8).get_texts():
        text.set_parse_math(False)
    steps.xaxis.set_major_locator(MaxNLocator(integer=True))
    set_title(steps, "MASE by step ahead")
    return figure
