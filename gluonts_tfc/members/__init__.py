"""What can join the blend, and the blend itself."""

from gluonts_tfc.core.quantiles import LEVELS
from gluonts_tfc.members.base import Member

__all__ = ["LEVELS", "Member"]
