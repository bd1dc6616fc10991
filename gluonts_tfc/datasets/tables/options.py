"""What the user said about a table."""

from collections.abc import Sequence
from dataclasses import dataclass

Names = str | Sequence[str] | None


@dataclass(frozen=True)
class TableOptions:
    """The arguments of `load_dataset` that concern tables, which describes them."""

    freq: str | None = None
    id_column: Names = None
    date_column: Names = None
    value_column: Names = None
    known: Names = None
    past: Names = None
    static: Names = None
    date_order: str | None = None
    date_format: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    covariates_optional: bool = False  # as for a source, which need not have the target's

    @property
    def covariates(self) -> list[str]:
        return [*listed(self.known), *listed(self.past), *listed(self.static)]


def listed(names: Names) -> list[str]:
    return list(dict.fromkeys([names] if isinstance(names, str) else map(str, names or ())))
