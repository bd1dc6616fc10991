"""What a planner does with forecasts: add them up, make them agree, and check them later."""

from gluonts_tfc.planning.hierarchy import Hierarchy
from gluonts_tfc.planning.reviews import Review, review
from gluonts_tfc.planning.sums import totals

__all__ = ["Hierarchy", "Review", "review", "totals"]
