"""A Gaussian process over time, the calendar and the covariates, as a member of the blend."""

from gluonts_tfc.members.gaussian_process.member import GaussianProcess

__all__ = ["GaussianProcess"]
