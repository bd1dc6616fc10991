"""Steps around the blend that keep shocks and plain cases from misleading any member."""

from gluonts_tfc.members.shocks.adjustment import Shocks
from gluonts_tfc.members.shocks.plain import PlainCases
from gluonts_tfc.members.shocks.stated import Ignored, UpperBound
from gluonts_tfc.members.shocks.totals import RunningTotals

__all__ = ["Ignored", "PlainCases", "RunningTotals", "Shocks", "UpperBound"]
