"""What a backtest found, as frames and as text."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gluonts_tfc.backtest.scores import as_text

if TYPE_CHECKING:
    from gluonts_tfc.predictor.report import TransferReport

_STEPS_SHOWN = 6


@dataclass(frozen=True)
class Backtest:
    """What `backtest` found. Printing it gives the main tables.

    Attributes
    ----------
    by_series
        The scores for each model, cut-off (1 is the earliest) and series.
    forecasts
        The first model's forecasts as `forecast_frame` gives them, with "cutoff" and "actual".
    reports
        Its report at each cut-off, if it is one of ours.
    scores
        Each model's scores over all series and cut-offs.
    by_step
        The same for each model and step ahead.
    differences
        The first model's MASE, SQL and WAPE against each other model's: the relative "change",
        its 95% interval from "low" to "high", and a "verdict" of better, worse or unclear.
    """

    by_series: pd.DataFrame
    forecasts: pd.DataFrame
    reports: list["TransferReport"]
    scores: pd.DataFrame
    by_step: pd.DataFrame
    differences: pd.DataFrame

    def __str__(self) -> str:
        summaries = [report.summary() for report in self.reports]
        if len(summaries) > 1:
            blends = (text.partition("\n")[0] for text in summaries)
            summaries = [f"Cut-off {number}. {text}" for number, text in enumerate(blends, 1)]
        parts = [as_text(self.scores), self._steps(), self._comparison(), "\n".join(summaries)]
        return "\n\n".join(filter(None, parts))

    def _steps(self) -> str:
        table = self.by_step["MASE"].unstack().loc[self.scores.index]
        shown = np.unique(np.linspace(0, table.shape[1] - 1, _STEPS_SHOWN).round().astype(int))
        return f"MASE by step ahead\n{as_text(table.iloc[:, shown])}" if len(shown) > 1 else ""

    def _comparison(self) -> str:
        def cell(row: Any) -> str:
            if np.isnan(row.low):
                return f"{row.change:+.1%}"
            return f"{row.change:+.1%} ({row.low:+.1%} to {row.high:+.1%}) {row.verdict}"

        losses = self.differences.query("score != 'WAPE'")
        if losses.empty:
            return ""
        cells = pd.Series(map(cell, losses.itertuples()), losses.index).unstack()
        cells = cells.loc[losses.index.unique("against")].rename_axis(index=None, columns=None)
        lines = [f"{self.scores.index[0]} against the others, with 95% intervals"]
        lines.append(cells.to_string(na_rep="-"))
        if self.by_series["cutoff"].nunique() == 1:
            lines.append("One cut-off cannot show whether its dates were lucky. Use three or more.")
        return "\n".join(lines)
