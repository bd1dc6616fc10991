"""A way to line a new series up with older ones, and the forecasts that follow from it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gluonts_tfc.core.task import Task
from gluonts_tfc.datsing.borrowing import consensus
from gluonts_tfc.datsing.borrowing.consensus import Candidates, Consensus, Matching, Settings
from gluonts_tfc.datsing.borrowing.pool import Pool
from gluonts_tfc.datsing.borrowing.profiles import Profiles
from gluonts_tfc.members.adjustment import Forecaster
from gluonts_tfc.series.details import Details

ROUNDS, HELD_OUT_A_ROUND, MAX_REPLAY_POOL = 6, 24, 400
_MIN_LIMIT = 8
_MAX_NEGATIVE_SHARE = 0.1  # of a history's sum: a few returns count as zero
_CELLS_AT_ONCE = 1_000_000


def usual_limit(task: Task) -> int:
    """The length from which a series is no longer new: two cycles show it its own season."""
    return max(2 * max(task.seasons), _MIN_LIMIT)


@dataclass(frozen=True)
class Lender:
    """Profiles of the older series. A series borrows from them while it is shorter than `limit`."""

    name: ClassVar[str]
    matching: ClassVar[Matching]
    # Before any evidence: the weights of the consensus and of the ratio's forecast.
    usual_weights: ClassVar[tuple[float, float]]
    # On the band below and above the median: new series stray further than replayed ones.
    margins: ClassVar[tuple[float, float]]
    paces: ClassVar[Sequence[float]] = (1.0,)  # how fast a series may run through a profile

    task: Task
    limit: int
    profiles: Profiles
    end: int = 0  # the position after the profiles' last step, where they have dates

    @classmethod
    def older(cls, pool: Pool, task: Task, youngest: int) -> tuple[Pool, int]:
        """The series that can lend to new ones of `youngest` points or more, and the limit."""
        raise NotImplementedError

    @classmethod
    def of(cls, older: Pool, task: Task, limit: int, planned: Sequence[Details] = ()) -> "Lender":
        raise NotImplementedError

    @classmethod
    def rounds(cls, older: Pool, task: Task) -> Iterator[tuple[Pool, Pool]]:
        """For the replay: the series to hold out, and the rest as they are to be seen."""
        raise NotImplementedError

    def cut(self, held_out: Pool, ages: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The steps between which `held_out` series pass for new ones of these ages."""
        raise NotImplementedError

    def moments(self, pool: Pool) -> np.ndarray:
        """(series,) the step of the profiles that follows each one's history."""
        raise NotImplementedError

    def candidates(self, moment: int, new: Pool, horizon: int, forecast: Forecaster) -> Candidates:
        """The profiles at each pace, for the series `new`, which all end at `moment`."""
        raise NotImplementedError

    def serves(self, new: Pool) -> np.ndarray:
        return new.lengths < self.limit

    def match(
        self, new: Pool, horizon: int, forecast: Forecaster, settings: np.ndarray
    ) -> Iterator[tuple[np.ndarray, Candidates, Consensus]]:
        """The rows that it can serve, with their consensus, in batches of bounded size.

        `settings` (series, 3) has a column for each of `Settings`.
        """
        compared, moments = new.lengths.clip(max=consensus.MAX_COMPARED), self.moments(new)
        for rows in _grouped(np.flatnonzero(self.serves(new)), moments):
            candidates = self.candidates(int(moments[rows[0]]), new.select(rows), horizon, forecast)
            for group in _grouped(rows, compared):
                length = int(compared[group[0]])
                size = _CELLS_AT_ONCE // ((len(candidates.past) + length) * (length + horizon)) or 1
                for batch in np.split(group, range(size, len(group), size)):
                    part, last = new.select(batch), candidates.last(length)
                    if found := self._consensus(part, last, settings[batch]):
                        yield batch[found[0]], candidates, found[1]

    def _consensus(
        self, new: Pool, candidates: Candidates, settings: np.ndarray
    ) -> tuple[np.ndarray, Consensus] | None:
        groups, length = self.profiles.groups, candidates.past.shape[1]
        (strengths, focus, _), usual_pace = settings.T, np.array(self.paces) == 1
        # Other paces blur the profiles, which helps only where they are noisy.
        paces = np.where(usual_pace, 1, 1 - focus[:, None])[..., None]
        prior = (paces * groups.prior(new.series.details, strengths)[:, None]).reshape(len(new), -1)
        if length:
            values = new.squares(new.lengths - length, length)
            above, below = (np.nansum(each.clip(0), 1) for each in (values, -values))
            if not (kept := below < _MAX_NEGATIVE_SHARE * above).any():
                return None
            roots, season = np.sqrt(values[kept].clip(0)), self.task.seasons[0]
            return kept, consensus.with_history(
                roots, candidates, prior[kept], self.matching, Settings(*settings[kept].T), season
            )
        log_sizes, variances = np.array([groups.size(each) for each in new.series.details]).T
        if not (kept := np.isfinite(log_sizes)).any():
            return None
        sizes = np.exp(log_sizes) / new.series.units**0.5
        return kept, consensus.without_history(
            sizes[kept], variances[kept], candidates, prior[kept]
        )


def _grouped(rows: np.ndarray, keys: np.ndarray) -> Iterator[np.ndarray]:
    return (rows[keys[rows] == key] for key in np.unique(keys[rows]))
