"""How much one model's loss differs from another's, and how much of that may be luck."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from gluonts_tfc.backtest.scores import Tally

_LOSSES = ["MASE", "SQL", "WAPE"]
_COLUMNS = ["against", "score", "change", "low", "high", "verdict"]


def differences(windows: Tally, fresh_share: float) -> pd.DataFrame:
    """The first model's losses over each other's, less 1, with 95% intervals.

    `fresh_share` is the share of a cut-off's dates that the cut-off before did not have.
    """
    losses = dict(iter(windows.numerators.groupby("model", sort=False)))
    is_scored = windows.denominators.groupby("model").sum() > 0
    first, *others = losses
    series, cut_offs = map(losses[first].index.get_level_values, ("item_id", "cutoff"))
    groups = pd.factorize(series)[0], pd.factorize(cut_offs)[0]
    rows = []
    for other in others:
        for name in _LOSSES:
            if is_scored.loc[[first, other], name].all():
                ours, theirs = (losses[each][name].to_numpy() for each in (first, other))
                change, low, high = relative_change(ours, theirs, *groups, fresh_share)
                verdict = "better" if high < 0 else "worse" if low > 0 else "unclear"
                rows.append((other, name, change, low, high, verdict))
    return pd.DataFrame(rows, columns=_COLUMNS).set_index(_COLUMNS[:2])


def relative_change(
    ours: np.ndarray,
    theirs: np.ndarray,
    series: np.ndarray,
    cut_offs: np.ndarray,
    fresh_share: float = 1.0,
) -> tuple[float, float, float]:
    """The change from `theirs` to `ours`, both (windows,) losses, and its interval.

    Windows of one series share their luck, and so do those of one cut-off. The variance of the log
    ratio is the sum of a clustered estimate for each, with Welch's degrees of freedom.
    """
    if not ours.sum() or not theirs.sum():
        return -1.0 if theirs.sum() else np.inf if ours.sum() else 0.0, np.nan, np.nan
    ratio, influence = ours.sum() / theirs.sum(), ours / ours.sum() - theirs / theirs.sum()
    variances, freedoms = [], []
    for groups, share in ((series, 1.0), (cut_offs, fresh_share)):
        sums = np.bincount(groups, influence)
        if len(sums) > 1:
            freedom = (len(sums) - 1) * share
            variances.append((sums**2).sum() * len(sums) / freedom)
            freedoms.append(max(freedom, 1))
    if not variances:
        return ratio - 1, np.nan, np.nan
    total = sum(variances) + 1e-30
    freedom = 1 / max((np.square(np.divide(variances, total)) / freedoms).sum(), 1e-9)
    factor = np.exp(stdtrit(freedom, 0.975) * total**0.5)
    return ratio - 1, ratio / factor - 1, ratio * factor - 1
