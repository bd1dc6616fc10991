"""How large each effect is in a typical series, for the report."""

from typing import Any

import numpy as np
import pandas as pd

from gluonts_tfc.members.effects.fitting import Fit
from gluonts_tfc.members.history import History

COLUMNS = ["name", "when", "effect", "closes"]
_SERIES_SHOWN, _NAMED_IN_SUMMARY = 10, 6


def typical_effects(histories: list[History], fit: Fit) -> list[list[Any]]:
    """Rows of `COLUMNS`, under the shared coefficients, largest first.

    An event's effect is that of all calendar terms on its days. A covariate's is the slope of its
    own terms on it: from a flag's usual value to its other, or for one standard deviation more.
    """
    covariates = {each.name: each for each in histories[0].covariates}
    sources = np.array([each.source for each in fit.terms])
    names, shown = [*dict.fromkeys(sources.tolist())], histories[:_SERIES_SHOWN]
    by_term = np.hstack([each.columns(fit.terms) for each in shown]) * fit.pooled.mean[:, None]
    values = np.hstack([each.sources(names) for each in shown])
    calendar = by_term[~np.isin(sources, [*covariates])].sum(0)
    closes = {name: share for name, _, share in fit.closures}
    rows: list[list[Any]] = []
    for name, value in zip(names, np.nan_to_num(values), strict=True):
        own, covariate = sources == name, covariates.get(name)
        if covariate and not covariate.known:
            when, effect = "one deviation higher, earlier", fit.pooled.mean[own].sum()
        elif covariate:
            effect = np.cov(value, by_term[own].sum(0), ddof=0)[0, 1] / (value.var() + 1e-12)
            other = f"at {covariate.usual + covariate.spread:g}"
            when = other if covariate.scale == "flag" else "one deviation higher"
        elif histories[0].task.days > 27:
            when, effect = "one day more", fit.pooled.mean[own].sum()
        elif value.any():
            when, effect = "on that date", calendar[value > 0].mean()
        else:
            continue
        rows.append([name, when, float(np.expm1(effect)), closes.get(name, 0.0)])
    return sorted(rows, key=lambda row: (row[0] not in covariates, -max(abs(row[2]), row[3])))


def describe(effects: pd.DataFrame) -> str:
    words = [
        f"{name}{' at 0' * (when == 'at 0')} "
        + (f"closes {closes:.0%} of the series" if closes else f"{effect:+.0%}")
        for name, when, effect, closes in effects.itertuples(index=False)
        if closes or abs(effect) >= 0.005
    ]
    return f"Largest effects: {', '.join(words[:_NAMED_IN_SUMMARY])}." if words else ""
