"""What is known of a new series before its first value: its groups, and what it is like."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gluonts_tfc.series.details import Details

_PRIOR_SERIES = 1.0  # the worth of the belief that a profile holds a group at its overall rate


@dataclass(frozen=True)
class Groups:
    """Which older series, and how many of each static group, each profile holds."""

    ids: list[str]
    members: np.ndarray  # (ids,) the profile of each
    names: list[str]  # the static groups of two series or more
    counts: np.ndarray  # (names, profiles)
    # Only for the groups of planned series: the mean and variance of one more member's log root.
    sizes: dict[str, list[float]]

    @classmethod
    def of(
        cls,
        older: np.ndarray,
        members: np.ndarray,
        log_levels: np.ndarray,
        planned: Sequence[Details],
    ) -> "Groups":
        """`older` holds the `Details` of the series whose profiles and levels follow."""
        ids, rows_by_name = [str(each.item_id) for each in older], defaultdict(list)
        for row, each in enumerate(older):
            for name in _groups_of(each):
                rows_by_name[name].append(row)
        shared = {name: rows for name, rows in sorted(rows_by_name.items()) if len(rows) > 1}
        counts = np.zeros((len(shared), members.max() + 1), np.int32)
        for count, rows in zip(counts, shared.values(), strict=True):
            np.add.at(count, members[rows], 1)

        positions = {name: row for row, name in enumerate(ids)}
        wanted: dict[str, list[int]] = {}
        for each in planned:
            like = [positions[name] for name in each.like if name in positions]
            wanted |= {name: shared.get(name, like) for name in _sizing_groups(each)}
        spread = log_levels.var()
        sizes = {name: _size(log_levels[rows], spread) for name, rows in wanted.items() if rows}
        return cls(ids, members, list(shared), counts, dict(sorted(sizes.items())))

    @cached_property
    def totals(self) -> np.ndarray:
        """(profiles,) how many series each holds."""
        return np.bincount(self.members)

    @cached_property
    def profile_of(self) -> dict[str, int]:
        return dict(zip(self.ids, self.members.tolist(), strict=True))

    @cached_property
    def _lifts(self) -> dict[str, np.ndarray]:
        """By group, how many times commoner it is in each profile than among all series."""
        rates = self.counts.sum(1, keepdims=True) / self.totals.sum()
        lifts = (self.counts / rates + _PRIOR_SERIES) / (self.totals + _PRIOR_SERIES)
        return dict(zip(self.names, lifts, strict=True))

    def prior(self, new: np.ndarray, strengths: np.ndarray) -> np.ndarray:
        """(series, profiles) weights, from what each is like, or else from its groups.

        `strengths` (series,) is how far groups count: at 1, as in Bayes' rule.
        """
        weights = np.tile(self.totals.astype(float), (len(new), 1))
        for row, each in enumerate(new):
            if like := [self.profile_of[name] for name in each.like if name in self.profile_of]:
                weights[row] = np.bincount(like, minlength=len(self.totals))
            else:
                for name in _groups_of(each):
                    weights[row] *= self._lifts.get(name, 1) ** strengths[row]
        return weights

    def size(self, planned: Details) -> tuple[float, float]:
        """A planned series' log root and its variance; NaN if nothing tells of them."""
        known = [self.sizes[name] for name in _sizing_groups(planned) if name in self.sizes]
        if not known:
            return np.nan, np.nan
        means, variances = np.array(known).T
        # Groupings overlap, so they are no independent evidence, and the narrowest one leads.
        return float(np.average(means, weights=variances**-2)), variances.min()


def _groups_of(details: Details) -> list[str]:
    return [f"{name}={label}" for name, label in details.static.items() if label]


def _sizing_groups(details: Details) -> list[str]:
    return [f"like {sorted(details.like)}"] if details.like else _groups_of(details)


def _size(log_levels: np.ndarray, pool_variance: float) -> list[float]:
    # Half the pool's variance stands in for one more member, as a single series shows none.
    count = len(log_levels)
    variance = (log_levels.var() + (pool_variance / 2 + 1e-3) / count) * (1 + 1 / count)
    return [float(log_levels.mean()), float(variance)]
