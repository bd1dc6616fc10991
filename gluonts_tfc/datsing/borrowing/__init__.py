"""New series borrow their past from older ones, matched by date or by age."""

from gluonts_tfc.datsing.borrowing.adjustment import Borrowing
from gluonts_tfc.datsing.borrowing.fitting import fit_borrowing, moves_otherwise

__all__ = ["Borrowing", "fit_borrowing", "moves_otherwise"]
