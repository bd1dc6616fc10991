"""Checks of accuracy on histories that real series have, each a family with random parameters."""

from typing import Any
from unittest import SkipTest

import numpy as np

from gluonts_tfc.core import frequency
from gluonts_tfc.testing.trial import Trial, are_same, require

_SERIES = 16
_BLANKED_SLACK = 1.15


class Family:
    """Quiet seasonal series of random level, shape and length, with their true course."""

    def __init__(self, trial: Trial, count: int = _SERIES, cycles: int = 5) -> None:
        self.trial, self.count, self.rng = trial, count, np.random.default_rng(trial.seed)
        self.season = frequency.seasons(trial.freq)[0]
        self.cycle = max(self.season, 12)
        self.length = int(self.rng.uniform(cycles, 1.5 * cycles) * self.cycle)
        self.time = np.arange(self.length + trial.horizon)
        wave = np.sin(2 * np.pi * (self.time / self.season + self.draw(0, 1))) * (self.season > 1)
        self.course = 10 ** self.draw(1, 5) * (1 + self.draw(0, 0.3) * wave)  # (series, time)
        self.values = self.course * (1 + self.draw(0.01, 0.04) * self.noise())

    def draw(self, low: float, high: float) -> np.ndarray:
        """(series, 1)"""
        return self.rng.uniform(low, high, (self.count, 1))

    def pick(self, *choices: float) -> np.ndarray:
        return self.rng.choice(choices, (self.count, 1))

    def noise(self) -> np.ndarray:
        return self.rng.standard_normal((self.count, len(self.time)))

    def stretch(self, steps: Any) -> np.ndarray:
        """A mask (series, time) of `steps` points that ended up to two cycles before the end."""
        stop = np.floor(self.length - self.draw(3, 2 * self.cycle))
        return (stop - steps <= self.time) & (self.time < stop)

    def forecast(self, values: np.ndarray, **changes: Any) -> dict[Any, np.ndarray]:
        """(series, steps) by level, and under "mean", from a model trained on the histories."""
        data = self.trial.entries(values[:, : self.length])
        for row, entry in enumerate(data):
            entry.update(start=data[0]["start"], item_id=row)
        forecasts = list(self.trial.train(data, **changes).predict(data))
        levels = (0.025, 0.1, 0.5, 0.9, 0.975)
        found = {level: np.array([each.quantile(level) for each in forecasts]) for level in levels}
        return {**found, "mean": np.array([each.mean for each in forecasts])}

    def future(self, values: np.ndarray) -> np.ndarray:
        return values[:, self.length + self.trial.estimator.lead_time :]

    def require_near(self, found: np.ndarray, course: np.ndarray, share: float) -> None:
        error = np.abs(found / self.future(course) - 1).mean(1).max()
        require(error < share, f"A forecast is {error:.0%} off the series' true course.")

    def require_as_if_blanked(self, mask: np.ndarray, factor: Any) -> None:
        losses = [
            self._loss(self.forecast(np.where(mask, self.values * each, self.values)))
            for each in (factor, np.nan)
        ]
        ratio = losses[0] / losses[1]
        require(ratio < _BLANKED_SLACK, f"The loss is {ratio:.2f} times that with a gap there.")

    def _loss(self, forecasts: dict[Any, np.ndarray]) -> float:
        future, size = self.future(self.values), self.future(self.course)
        misses = {level: (future - forecasts[level]) / size for level in (0.1, 0.5, 0.9)}
        return sum(np.maximum(q * each, (q - 1) * each).mean() for q, each in misses.items())


def check_odd_last_point(trial: Trial) -> None:
    """One odd last point leaves the median where it was, and the band allows for a real step."""
    family = Family(trial)
    factors = family.pick(0, 0.3, 0.5, 2.5, 5)
    last = family.time == family.length - 1
    found = family.forecast(family.values * np.where(last, factors, 1))
    family.require_near(found[0.5], family.course, 0.1)
    edges = np.where(factors < 1, found[0.025], found[0.975]) / family.future(family.course)
    reach = ((edges - 1) / (factors - 1)).mean()
    require(reach > 0.4, f"The 95% bands go only {reach:.0%} of the way to the last point.")


def check_lasting_step(trial: Trial) -> None:
    """A step of a cycle or two ago is followed."""
    family = Family(trial)
    after = family.time >= family.length - family.draw(1, 2) * family.cycle
    factors = np.where(after, family.pick(0.4, 0.6, 1.5, 2), 1)
    found = family.forecast(family.values * factors)
    family.require_near(found[0.5], family.course * factors, 0.2)


def check_past_slump(trial: Trial) -> None:
    """A slump that is over costs at most 15% more than a gap in its place."""
    family = Family(trial)
    family.require_as_if_blanked(
        family.stretch(family.draw(3, family.cycle)), family.draw(0.1, 0.6)
    )


def check_past_outlier(trial: Trial) -> None:
    """So does an outlier."""
    family = Family(trial)
    family.require_as_if_blanked(family.stretch(1), family.pick(0.1, 3, 10, 1_000))


def check_stock_out(trial: Trial) -> None:
    """So does a run of zeros."""
    family = Family(trial)
    family.require_as_if_blanked(family.stretch(family.draw(1, family.cycle / 2)), 0)


def check_zeros_before_launch(trial: Trial) -> None:
    """So do zeros before the first sale."""
    family = Family(trial)
    family.require_as_if_blanked(family.time < family.length - family.draw(1, 3) * family.cycle, 0)


def check_seasonal_peak(trial: Trial) -> None:
    """A peak that comes in every cycle is no outlier."""
    family = Family(trial)
    if family.season == 1:
        raise SkipTest(f"freq={trial.freq!r} has no season.")
    first = family.length + trial.estimator.lead_time
    factors = np.where((family.time - first) % family.season == 0, family.draw(2, 6), 1)
    found = family.forecast(family.values * factors)
    family.require_near(found[0.5], family.course * factors, 0.15)


def check_running_total(trial: Trial) -> None:
    """A running total goes on rising at its rate."""
    family = Family(trial, cycles=10)
    rates = family.draw(5, 50) * np.ones(len(family.time))
    totals = family.rng.poisson(rates).cumsum(1).astype(float)
    rises = family.forecast(totals)[0.5] - totals[:, family.length - 1, None]
    error = np.abs(rises / family.future(rates * (family.time - family.length + 1)) - 1).mean()
    require(error < 0.12, f"The rise is {error:.0%} off the rate.")


def check_straight_line(trial: Trial) -> None:
    """A noisy straight line goes on, rising or falling."""
    family = Family(trial, cycles=10)
    line = 3 * len(family.time) + family.pick(-1, 1) * family.time
    errors = family.forecast(line + family.draw(0.2, 1.5) * family.noise())[0.5] - family.future(
        line
    )
    steps = np.abs(errors).mean(1).max()
    require(steps < 1.5 + trial.horizon / 20, f"A forecast is {steps:.1f} steps off its line.")


def check_dead_item(trial: Trial) -> None:
    """After a cycle or two of zeros, the mean stays near zero."""
    family = Family(trial)
    alive = family.time < family.length - family.draw(1, 2) * family.cycle
    share = (family.forecast(family.values * alive)["mean"] / family.future(family.course)).max()
    require(share < 0.03, f"A mean comes back to {share:.0%} of the old level.")


def check_rare_item(trial: Trial) -> None:
    """The mean of rare sales is their rate."""
    family = Family(trial, count=100, cycles=8)
    rates = family.draw(0.02, 0.1) * np.ones(len(family.time))
    ratio = family.forecast(family.rng.poisson(rates).astype(float))["mean"].mean() / rates.mean()
    require(0.8 < ratio < 1.25, f"The mean is {ratio:.2f} times the rate.")


def check_random_walk(trial: Trial) -> None:
    """The 80% band holds 73% to 87% of long random walks."""
    family = Family(trial, count=100, cycles=30)
    walks = family.noise().cumsum(1) + family.pick(0, 200)
    found, draws = family.forecast(walks), family.rng.standard_normal((200, 1, trial.horizon))
    futures = (walks[:, family.length - 1, None] + draws.cumsum(-1))[
        ..., trial.estimator.lead_time :
    ]
    held = ((found[0.1] <= futures) & (futures <= found[0.9])).mean()
    require(0.73 < held < 0.87, f"The 80% band holds {held:.0%}.")


def check_few_points(trial: Trial) -> None:
    """After five unsteady points, the 80% band is wider than their usual change."""
    family = Family(trial, count=50)
    values = family.rng.uniform(1, 9, (family.count, 5))
    found = family.forecast(values)
    ratio = ((found[0.9] - found[0.1]).min(1) / np.abs(np.diff(values)).mean(1)).min()
    require(ratio > 1, f"A band is {ratio:.2f} times as wide as the usual change.")


def check_upper_bound(trial: Trial) -> None:
    """Under `upper_bound=100`, a share that rises towards 100 comes near it and never passes it."""
    family = Family(trial)
    time = (family.time - family.draw(0.6, 0.8) * family.length) / family.length
    shares = 100 / (1 + np.exp(-12 * time + 0.1 * family.noise()))
    found = family.forecast(shares, upper_bound=100)
    highest = max(each.max() for each in found.values())
    require(highest <= 100, f"A forecast reaches {highest:.1f}.")
    family.require_near(found[0.5], shares, 0.15)


def check_ignored_period(trial: Trial) -> None:
    """The values of a period under `ignore` do not matter, even at the series' end."""
    family = Family(trial)
    first = family.length - 3
    start = trial.entries([[0]])[0]["start"]
    ignore = [tuple(str(frequency.shift(start, step).start_time) for step in (first, first + 2))]
    inside = (first <= family.time) & (family.time <= first + 2)
    found = [
        family.forecast(family.values * np.where(inside, factor, 1), ignore=ignore)[0.5][:, None]
        for factor in (1, 0.3)
    ]
    require(are_same(found[0], found[1], 0.01), "The ignored values changed a forecast.")
