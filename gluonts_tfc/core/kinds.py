"""Saved models name their classes by `kind`, so that opening one imports no name from the file."""

from importlib import import_module
from typing import Any, ClassVar

# Our own kinds outside the folders that every predictor imports.
_MODULES = (
    "gluonts_tfc.members.effects",
    "gluonts_tfc.members.shocks",
    "gluonts_tfc.members.gaussian_process",
    "gluonts_tfc.datsing.long_module",
    "gluonts_tfc.datsing.borrowing",
    "gluonts_tfc.tfc.module",
)


class Registered:
    """A subclass that sets `kind` can be saved, and opens wherever it has been imported."""

    kind: ClassVar[str]
    classes: ClassVar[dict[str, Any]] = {}

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "kind" in vars(cls):
            Registered.classes[cls.kind] = cls

    @classmethod
    def of_kind(cls, kind: str) -> Any:
        for module in _MODULES:
            if kind not in Registered.classes:
                import_module(module)
        if not issubclass(Registered.classes.get(kind, object), cls):
            raise LookupError(f"no {cls.__name__} has the kind {kind!r}; import its class first")
        return Registered.classes[kind]
