"""What the user said about a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

Names = str | Sequence[str] | None
CHOICES = {"aggregate": ("sum", "mean"), "date_order": ("dmy", "mdy", "ymd"), "decimal": (".", ",")}


@dataclass(frozen=True)
class TableOptions:
    """The arguments of `load_dataset` that concern tables, which describes them."""

    freq: str | None = None
    aggregate: str | None = None
    id_column: Names = None
    date_column: Names = None
    value_column: Names = None
    known: Names = None
    past: Names = None
    static: Names = None
    date_order: str | None = None
    date_format: str | None = None
    decimal: str | None = None
    marks: Mapping[str, float | None] | None = None
    sheet: str | None = None
    encoding: str | None = None
    is_source: bool = False  # whose table need not have the columns that are named

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if getattr(self, name) not in (None, *choices):
                raise ValueError(f"{name}={getattr(self, name)!r} must be one of {choices}.")
        if self.aggregate and not self.freq:
            raise ValueError("aggregate needs the length of a period. Pass freq (--freq), as 'D'.")
        twice = [name for name in self.covariates if self.covariates.count(name) > 1]
        if twice:
            raise ValueError(f"{twice[0]!r} can be only one of known, past and static. Choose one.")

    @property
    def covariates(self) -> list[str]:
        return [*listed(self.known), *listed(self.past), *listed(self.static)]


def listed(names: Names) -> list[str]:
    given = [names] if isinstance(names, str) else map(str, () if names is None else names)
    return list(dict.fromkeys(filter(None, given)))
