"""Hide the latest values, train on the rest, and score the forecasts."""

from gluonts_tfc.backtest.run import Backtest, backtest

__all__ = ["Backtest", "backtest"]
