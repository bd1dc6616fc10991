"""Sample paths of totals and of their parts, moved until they agree."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

_GRAND_TOTAL_SHARE = 0.01


def reconcile(samples: np.ndarray, summing: sparse.csr_array) -> None:
    """Change `samples` (series, samples, steps) so that `summing` of its last rows gives it all.

    Each total's samples are first put in the order of its parts' sum, so that a high path is
    compared with a high path, and the bands do not shrink by averaging. What a total and its parts
    then differ by is shared out by weighted least squares: a series takes a share in proportion
    to its standard deviation. On validation data, that did better than the variance. The first
    row, the grand total, takes almost none: it shows a trend that is lost in the parts' noise.
    """
    count = summing.shape[0] - summing.shape[1]
    adding = summing[:count]
    is_floored = samples[count:].min((1, 2)) >= 0
    is_whole = np.array([(each == each.round()).all() for each in samples[count:]])
    rng = np.random.default_rng(0)
    for values in np.moveaxis(samples, 2, 0):  # (series, samples), a view of one step
        parts = values[count:].copy()
        sums, wanted = adding @ parts, np.empty_like(values[:count])
        np.put_along_axis(wanted, sums.argsort(), np.sort(values[:count]), 1)

        spreads = values.std(1)
        spreads = spreads / (spreads.max() or 1) + 1e-12
        spreads[0] *= _GRAND_TOTAL_SHARE
        shares = sparse.diags_array(spreads[count:]) @ adding.T
        system = (adding @ shares + sparse.diags_array(spreads[:count])).tocsc()
        factors = splu(system, "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True})
        changes = shares @ factors.solve(wanted - sums)

        parts[~is_floored] += changes[~is_floored]
        parts[is_floored] = _changed_above_zero(parts[is_floored], changes[is_floored])
        # Rounding at random keeps the means, which plain rounding would not for rare demand.
        parts[is_whole] = np.floor(parts[is_whole] + rng.random(parts[is_whole].shape))
        values[:] = summing @ parts


def _changed_above_zero(samples: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """The means change by as much as `changes` say, or to zero. Larger samples take more of it.

    So a path without sales stays without, unless the series has no other.
    """
    weights = _with_means(np.sqrt(samples), 1.0)
    weights[~weights.any(1)] = 1
    means = (samples + changes).mean(1, keepdims=True).clip(0)
    return _with_means((samples + changes * weights).clip(0), means)


def _with_means(samples: np.ndarray, means: np.ndarray | float) -> np.ndarray:
    present = samples.mean(1, keepdims=True)
    return samples / np.where(present > 0, present, 1) * means
