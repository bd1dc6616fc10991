"""Checks on estimators' arguments, beyond the types that `@validated` enforces."""

import math
import os
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from gluonts.core.component import BaseValidatedInitializerModel
from gluonts.pydantic import root_validator

from gluonts_tfc.core import frequency
from gluonts_tfc.core.calendar import check_country
from gluonts_tfc.core.limits import MAX_CONTEXT_LENGTH, MAX_HORIZON, MAX_NEIGHBOURS
from gluonts_tfc.members import Member
from gluonts_tfc.members.shocks.stated import read_periods

# Any other number may be from 0 up.
_RANGES = {
    "prediction_length": (1, MAX_HORIZON),
    "context_length": (1, MAX_CONTEXT_LENGTH),
    "season_length": (1, MAX_CONTEXT_LENGTH // 2),
    "k": (0, MAX_NEIGHBOURS),
    "seed": (0, 2**63 - 1),
    **dict.fromkeys(
        ["batch_size", "num_batches_per_epoch", "members", "width", "blocks", "layers"],
        (1, 1_000_000),
    ),
    "neighbour_share": (0, 1),
    "upper_bound": (-sys.float_info.max, sys.float_info.max),
    "pool_size": (1, 10_000_000),
}


@dataclass(frozen=True)
class InMemorySource:
    """Keeps a dataset out of an estimator's `repr`."""

    dataset: Any

    def __repr__(self) -> str:
        return f"<{type(self.dataset).__name__} in memory>"


class Arguments(BaseValidatedInitializerModel):
    @root_validator(pre=True, allow_reuse=True)
    def _before_coercion(cls, values: dict[str, Any]) -> dict[str, Any]:
        values = dict(values)
        for name in values.keys() & cls.__fields__.keys():
            value, field = values[name], cls.__fields__[name]
            if isinstance(value, os.PathLike):
                values[name] = os.fspath(value)
            elif isinstance(value, pd.offsets.BaseOffset):
                values[name] = value.freqstr
            elif isinstance(value, str) and value == "null" and field.allow_none:
                values[name] = None  # as `gluonts.shell` spells it
            elif field.type_ is int and isinstance(value, float | np.floating) and value % 1:
                raise ValueError(f"{name}={value} must be a whole number.")
        if ignore := values.get("ignore"):
            read_periods(ignore)
            values["ignore"] = [(str(first), str(last)) for first, last in ignore]
        if not isinstance(values.get("source"), str | InMemorySource | None):
            values["source"] = InMemorySource(values["source"])
        return values

    @root_validator(skip_on_failure=True, allow_reuse=True)
    def _after_coercion(cls, values: dict[str, Any]) -> dict[str, Any]:
        frequency.period_freq(values["freq"])
        for name, value in values.items():
            low, high = _RANGES.get(name, (0, math.inf))
            if type(value) in (int, float) and not (low <= value <= high and value < math.inf):
                wanted = f"from {low:,} to {high:,}" if high < math.inf else "finite and at least 0"
                raise ValueError(f"{name}={value} is out of range. It must be {wanted}.")
        if values["prediction_length"] + values["lead_time"] > MAX_HORIZON:
            raise ValueError(f"prediction_length + lead_time must be at most {MAX_HORIZON:,}.")
        if values["holidays"] is not None:
            check_country(values["holidays"])
        quantiles, blend = values["quantiles"], values["blend"]
        if quantiles is not None and not (quantiles and all(0 < each < 1 for each in quantiles)):
            raise ValueError(f"quantiles={quantiles} must be levels between 0 and 1, such as 0.9.")
        for kind in values["extra_members"]:
            try:
                Member.of_kind(kind)
            except LookupError as error:
                raise ValueError(f"extra_members: {error}.") from None
        names = [
            "zero_shot",
            "adapted",
            "target_only",
            "gaussian_process",
            *values["extra_members"],
        ]
        if blend is not None and not (
            blend.keys() <= set(names)
            and abs(sum(blend.values()) - 1) < 1e-6
            and min(blend.values()) >= 0
        ):
            raise ValueError(f"blend={blend} must share a weight of 1 among {', '.join(names)}.")
        return values
