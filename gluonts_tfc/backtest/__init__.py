"""Hide the latest values, train on the rest, and score the forecasts."""

from gluonts_tfc.backtest.result import Backtest
from gluonts_tfc.backtest.run import backtest

__all__ = ["Backtest", "backtest"]
