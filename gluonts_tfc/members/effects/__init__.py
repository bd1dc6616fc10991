"""The effects of holidays, recurring dates and covariates, around the blend."""

from gluonts_tfc.members.effects.adjustment import Effects

__all__ = ["Effects"]
