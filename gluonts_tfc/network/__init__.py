"""What forecasting networks share: scaling, the quantile head, losses and long horizons."""

from gluonts_tfc.network.base import Encoding, EnsembleLinear, ForecastNetwork

__all__ = ["Encoding", "EnsembleLinear", "ForecastNetwork"]
