"""A picture of what holidays, dates and covariates do."""

from typing import TYPE_CHECKING

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from gluonts_tfc.plots.drawing import BORROWED, FORECAST, create_panels, set_title, short

if TYPE_CHECKING:
    from gluonts_tfc.predictor import TransferPredictor


def plot_effects(predictor: "TransferPredictor", max_effects: int = 20) -> Figure:
    """The first rows of `predictor.report.effects`: the covariates, then the largest dates."""
    effects = predictor.report.effects[:max_effects]
    if effects.empty:
        raise ValueError(
            "This model found no effect of a date, holiday or covariate. Draw its parts."
        )
    closes = effects["closes"] > 0.5
    sizes = effects["effect"].mask(closes, -1.0)
    figure, (panel,) = create_panels(1, size=(7, 0.6 + 0.27 * len(effects)))
    bars = panel.barh(effects.index, sizes, color=[FORECAST if x > 0 else BORROWED for x in sizes])
    labels = sizes.map("{:+.0%}".format).mask(closes, "closed")
    panel.bar_label(bars, labels, padding=3, fontsize=9)
    names = effects["name"] + (", " + effects["when"]).replace(", on that date", "")
    panel.set_yticks(effects.index, [short(each, 45) for each in names], parse_math=False)
    panel.xaxis.set_major_formatter(PercentFormatter(1, 0))
    panel.margins(x=0.15, y=0.02)
    panel.invert_yaxis()
    set_title(panel, "Effects on a typical series")
    return figure
