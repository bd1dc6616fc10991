"""The step around a model that gives new series the past of older ones."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from gluonts_tfc.core.quantiles import LEVELS, MEDIAN
from gluonts_tfc.core.task import Task
from gluonts_tfc.datsing.borrowing.by_age import ByAge
from gluonts_tfc.datsing.borrowing.by_date import ByDate
from gluonts_tfc.datsing.borrowing.groups import Groups
from gluonts_tfc.datsing.borrowing.lender import Lender
from gluonts_tfc.datsing.borrowing.loan import Loan, covariate_effects, mixture, ratio_forecast
from gluonts_tfc.datsing.borrowing.pool import Pool
from gluonts_tfc.datsing.borrowing.profiles import Profiles
from gluonts_tfc.datsing.borrowing.replay import Replay
from gluonts_tfc.members.adjustment import Adjustment, Forecaster
from gluonts_tfc.members.base import Saved, join_arrays, nest, split_arrays, unnest
from gluonts_tfc.predictor.report import BorrowedShares
from gluonts_tfc.series import PackedSeries

LENDERS = {each.name: each for each in (ByDate, ByAge)}
_MIN_GAIN = 0.01  # so that lenders without a gain still share a series evenly
_HALF_PROVEN_WINDOWS = 30  # at which a replayed gain is believed halfway
_GAP = -1.0  # stands for NaN in saved curves, as two models with a NaN would never be equal


@dataclass(frozen=True)
class Account:
    """A lender, and the evidence for it."""

    lender: Lender
    replay: Replay
    likeness: float

    def to_saved(self) -> Saved:
        lender, profiles = self.lender, self.lender.profiles
        return split_arrays(
            {name: getattr(profiles.groups, name) for name in _names(Groups)}
            | {"curves": np.nan_to_num(profiles.curves, nan=_GAP), "scatter": profiles.scatter}
            | {"limit": lender.limit, "end": lender.end, "likeness": self.likeness}
            | vars(self.replay)
        )

    @classmethod
    def from_saved(cls, name: str, task: Task, state: dict[str, Any]) -> "Account":
        groups = Groups(*(state[name] for name in _names(Groups)))
        replay = Replay(*(state[name] for name in _names(Replay)))
        curves = np.where(state["curves"] == _GAP, np.nan, state["curves"])
        profiles = Profiles(curves, state["scatter"], groups)
        lender = LENDERS[name](task, state["limit"], profiles, state["end"])
        return cls(lender, replay, state["likeness"])


def _names(kind: type) -> list[str]:
    return [each.name for each in fields(kind)]


@dataclass(frozen=True)
class Terms:
    """A loan, with what the replay found at the ages of the series that it serves."""

    account: Account
    loan: Loan
    replay: Replay
    say: np.ndarray  # (loan's rows,) how far it moves each forecast from the series' own

    @property
    def borrowed(self) -> np.ndarray:
        """(loan's rows,) the share of each forecast that comes from this lender."""
        return self.say * self.replay.weights.sum(1)


class Borrowing(Adjustment):
    """Mixes a new series' own forecast with those that it borrows. Other series pass through."""

    kind = "borrowing"

    def __init__(self, task: Task, offset: float = 0.0) -> None:
        super().__init__(task)
        self.offset = offset  # as in `Pool`
        self.accounts: list[Account] = []
        # For the report: the new series of the training data, and by lender each profile's share.
        self.new_ids: list[str] = []
        self.shares: dict[str, np.ndarray] = {}
        self.note = ""

    @property
    def history_length(self) -> int:
        return max([1, *(each.lender.limit for each in self.accounts)])

    def terms(self, new: Pool, horizon: int, forecast: Forecaster) -> Iterator[Terms]:
        """Lenders share a series by their gains in the replay, and by how well they fit it."""
        found, total = [], np.zeros(len(new))
        for account in self.accounts:
            replay, planned = account.replay.at(new.lengths), new.lengths == 0
            loan = Loan.of(account.lender, new, horizon, forecast, replay.settings)
            # A planned series has nothing but the loan, and no history that could speak against it.
            trust = np.where(planned[loan.rows], 1, account.likeness * loan.fits.clip(0, 1))
            shown = account.replay.at(new.lengths[loan.rows].clip(1))
            proof = (shown.windows + 1) / (shown.windows + _HALF_PROVEN_WINDOWS)
            claim = (shown.gain.clip(_MIN_GAIN) * proof * trust) ** 2 * np.exp(loan.fits)
            total[loan.rows] += claim
            found.append((account, loan, trust * claim))
        self._require_served(new, total > 0)
        for account, loan, say in found:
            if len(rows := loan.rows):
                replay = account.replay.at(new.lengths[rows])
                yield Terms(account, loan, replay, say / total[rows].clip(1e-300))

    def _require_served(self, new: Pool, served: np.ndarray) -> None:
        if (lost := (new.lengths == 0) & ~served).any():
            raise ValueError(
                f"Series {new.series.ids[lost][0]!r} has no history, and nothing to borrow one "
                "from. Train DATSING on it beside older series, in the same data or as source: two "
                "or more that share a static group with it, or those that its 'like' names. It "
                "must start within three seasons of their last date."
            )

    def predict(self, series: PackedSeries, horizon: int, forecast: Forecaster) -> Tensor:
        own = self._own(series, horizon, forecast)
        new, result = Pool.of(series, self.task, self.offset), own.copy()
        for terms in self.terms(new, horizon, forecast):
            rows, replay = terms.loan.rows, terms.replay
            effects = covariate_effects(series.select(rows), own[rows], forecast)
            effects **= replay.response[:, None, None]
            borrowed = terms.loan.consensus, ratio_forecast(terms.loan, new, self.task, forecast)
            mixed = mixture(own[rows], borrowed, replay.weights, effects)
            median = mixed[..., MEDIAN, None]
            mixed = median + (mixed - median) * replay.widths[:, None]
            # Widening must not reach below zero, unless the series' own forecast does.
            mixed = mixed.clip(np.minimum(own[rows], -new.shifts[rows, None, None]))
            result[rows] += terms.say[:, None, None] * (mixed - own[rows])
        return torch.from_numpy(result)

    def _own(self, series: PackedSeries, horizon: int, forecast: Forecaster) -> np.ndarray:
        """Zero for planned series."""
        own = np.zeros((len(series), horizon, len(LEVELS)), np.float32)
        if (begun := series.lengths > 0).any():
            own[begun] = forecast(series.select(begun), horizon).numpy()
        return own

    def remove(self, series: PackedSeries) -> PackedSeries:
        """For `decompose`: a planned series gets a zero, in which the model finds no parts."""
        planned = series.lengths == 0
        rows = np.where(planned, -1, series.training_rows)
        given = replace(series, ends=series.ends + planned, training_rows=rows)
        values = [np.zeros(1) if none else series[row] for row, none in enumerate(planned)]
        return given.with_values(values)

    def parts(
        self, series: PackedSeries, horizon: int, forecast: Forecaster
    ) -> dict[str, np.ndarray]:
        change = self.predict(series, horizon, forecast).numpy()
        return {"borrowed": (change - self._own(series, horizon, forecast))[..., MEDIAN]}

    def curves(
        self, series: PackedSeries, forecast: Forecaster
    ) -> tuple[str, np.ndarray, np.ndarray] | None:
        """For one series: its main lender's name, the candidates, and their shares.

        The candidates (candidates, steps) are in the series' own units, and end with the horizon.
        """
        new, horizon = Pool.of(series, self.task, self.offset), self.task.horizon
        loans = [each for each in self.terms(new, horizon, forecast) if each.borrowed[0] > 0]
        if not loans:
            return None
        terms = max(loans, key=lambda each: each.borrowed[0])
        lender = terms.account.lender
        _, candidates, found = next(lender.match(new, horizon, forecast, terms.replay.settings))
        roots = np.hstack([candidates.past, candidates.future]) * found.scales.T
        return lender.name, roots**2 * series.units - self.offset, found.shares[0]

    def findings(self) -> dict[str, Any]:
        rows, shares = [], []
        for account in self.accounts:
            lender, replay, groups = account.lender, account.replay, account.lender.profiles.groups
            shares.append(
                BorrowedShares(self.new_ids, groups.ids, groups.members, self.shares[lender.name])
            )
            columns = replay.ages.astype(int), replay.windows.astype(int), replay.weights.sum(1)
            for age, windows, *rest in zip(*columns, replay.gain, strict=True):
                if age and windows:  # at age 0 there is no own forecast to gain over
                    rows.append((lender.name, age, windows, *rest, account.likeness))
        table = pd.DataFrame(rows, columns=["by", "age", "windows", "weight", "gain", "likeness"])
        return {"replay": table, "shares": shares}

    def summary(self) -> str:
        return self.note

    def to_saved(self) -> Saved:
        configs, tensors = {}, nest("shares", split_arrays(self.shares)[1])
        for account in self.accounts:
            configs[account.lender.name], own = account.to_saved()
            tensors |= nest(account.lender.name, own)
        plain = {name: getattr(self, name) for name in ("offset", "new_ids", "note")}
        return {**plain, "accounts": configs}, tensors

    @classmethod
    def from_saved(cls, task: Task, config: dict[str, Any], tensors: dict[str, Tensor]) -> Any:
        borrowing = super().from_saved(task, config, {})
        borrowing.shares = join_arrays({}, unnest("shares", tensors))
        borrowing.accounts = [
            Account.from_saved(name, task, join_arrays(own, unnest(name, tensors)))
            for name, own in config["accounts"].items()
        ]
        return borrowing
