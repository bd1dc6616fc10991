"""Simple forecasts of one series, which a network weighs anew at each step.

Each function fills rows of a (candidates, steps) table. `steps` counts from 1 after the last point.
A candidate that the history cannot give is NaN.
"""

import numpy as np

from gluonts_tfc.network.long.filters import (
    Array,
    column_quantiles,
    dot,
    f32,
    fill,
    fit_line,
    in_order,
    inner,
    sort_columns,
    without_gaps,
    zeros,
)
from gluonts_tfc.network.scaling import LOG_SHIFT

_HALF_LIVES = np.array([1.5, 5.0, 20.0, 80.0, 640.0])
_FADING = (0.5 ** (np.arange(2_048) / _HALF_LIVES[:, None])).clip(1e-12).astype(np.float32)
_MEDIAN_SPANS = (5, 21)
_SLOPES = ((4, 0.7), (16, 0.95), (96, 0.997))  # points, and the share of growth kept per step
LEVEL_COUNT = 1 + len(_HALF_LIVES) + len(_MEDIAN_SPANS) + len(_SLOPES)
LINE_COUNT, ECHO_COUNT, ECHO_STATISTIC_COUNT = 4, 13, 9
_ECHOES_BACK, _MATCHED_CYCLES = 10, 21
_MAX_RUN_UP = 48


@inner
def carried_forward(season: Array, length: int, steps: Array) -> Array:
    """At `steps`, a curve that runs one cycle past a history of this `length`."""
    result, cycle = zeros(len(steps)), len(season) - length
    for column in range(len(steps)):
        result[column] = season[length + (steps[column] - 1) % cycle]
    return result


@inner
def levels(adjusted: Array, observed: Array, season: Array, steps: Array, table: Array) -> Array:
    """The last value, means, medians and damped slopes, under `season`. Returns the levels."""
    latest = without_gaps(adjusted, observed)[: _FADING.shape[1]]
    heights = zeros(LEVEL_COUNT)
    heights[0] = latest[0]
    for index in range(len(_HALF_LIVES)):
        weights = _FADING[index, : min(len(latest), int(16 * _HALF_LIVES[index]))]
        heights[1 + index] = dot(weights, latest) / weights.sum()
    for index, span in enumerate(_MEDIAN_SPANS):
        ordered = in_order(latest[:span])
        middle = ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]
        heights[1 + len(_HALF_LIVES) + index] = middle / 2
    first = LEVEL_COUNT - len(_SLOPES)
    for row in range(first):
        for column in range(len(steps)):
            table[row, column] = heights[row] + season[column]
    for index, (span, kept) in enumerate(_SLOPES):
        end, slope = fit_line(adjusted, observed, span)
        heights[first + index] = end + slope * span / 4
        for column in range(len(steps)):
            reach = steps[column] / (1 + (1 - kept) * steps[column])
            table[first + index, column] = end + slope * reach + season[column]
    return heights


@inner
def lines(
    plain: Array, observed: Array, logarithmic: bool, season: Array, steps: Array, table: Array
) -> None:
    """Straight lines in the series' own units: two fitted, and two on from the last point."""
    length = len(plain)
    for index, span in enumerate((length, max(length // 6, 8))):
        end, slope = fit_line(plain, observed, span)
        for column in range(len(steps)):
            table[2 * index, column] = end + slope * steps[column]
            table[2 * index + 1, column] = plain[-1] + slope * steps[column]
    for row in range(LINE_COUNT):
        for column in range(len(steps)):
            value = table[row, column]
            if logarithmic:
                value = np.log(max(value, f32(0)) + f32(LOG_SHIFT))
            table[row, column] = value + season[column] * (row % 2 == 0)


@inner
def echoes(
    gapped: Array, season: int, cycle: int, steps: Array, table: Array, clues: Array, about: Array
) -> None:
    """What followed this point in earlier cycles, as it was and moved to the present level.

    `gapped` has NaN in gaps. `clues` get the count of echoes and their spread once moved. `about`
    gets, for the latest three, how far the present lies above their run-up, by a short and by a
    long measure, and how ill the two fit.
    """
    length, run_up = len(gapped), min(max(season, 6), _MAX_RUN_UP)
    past = np.empty((3, _ECHOES_BACK, len(steps)), np.float32)  # as it was, and moved in two ways
    phases, analogue, likeness = (steps - 1) % cycle, table[11], zeros(len(steps))
    for back in range(_ECHOES_BACK):
        # A year of days is no whole number of weeks, so take the nearest day of the same kind.
        lag = max(round((back + 1) * cycle / season), 1) * season
        quick = slow = square = quick_mass = mass = 0.0
        weight = 1.0
        for time in range(length - 1, max(length - run_up, lag) - 1, -1):
            change = gapped[time] - gapped[time - lag]
            if change == change:
                quick, quick_mass = quick + weight * change, quick_mass + weight
                slow, square, mass = slow + change, square + change * change, mass + 1
                weight *= 0.4
        quick, slow = quick / max(quick_mass, 1.0), slow / max(mass, 1.0)
        if back < 3:
            about[3 * back], about[3 * back + 1] = quick, slow
            about[3 * back + 2] = max(square / max(mass, 1.0) - slow * slow, 0.0) ** 0.5
        fit = f32(1 / (square / mass + quick * quick + 1e-6) ** 2 if mass else 1e-6)
        for column in range(len(steps)):
            time = length - lag + phases[column]
            value = gapped[time] if 0 <= time < length else np.nan
            past[0, back, column] = value
            past[1, back, column], past[2, back, column] = value + quick, value + slow
            if value == value:
                analogue[column] += fit * (value + quick / 2)
                likeness[column] += fit
    for row, (way, back) in enumerate(((0, 0), (0, 1), (1, 0), (2, 0))):
        fill(table[row], past[way, back])
    column_quantiles(past[0], sort_columns(past[0, :3]), 0.5, table[12])
    # That sort left a gap among the latest three as infinity, so here it ranks above every value.
    counts = sort_columns(past[0])
    for index, level in enumerate((0.0, 0.25, 0.5, 0.75, 1.0)):
        column_quantiles(past[0], counts, level, table[4 + index])
    for column in range(len(steps)):
        clues[0, column] = counts[column] / _ECHOES_BACK
        analogue[column] /= likeness[column]
    for way in (1, 2):
        recent = past[way, :6]
        counts = sort_columns(recent)
        column_quantiles(recent, counts, 0.5, table[8 + way])
    low, high = zeros(len(steps)), zeros(len(steps))
    column_quantiles(recent, counts, 0.15, low)
    column_quantiles(recent, counts, 0.85, high)
    for column in range(len(steps)):
        clues[1, column] = high[column] - low[column]


@inner
def matched(
    gapped: Array,
    fitted: Array,
    ahead: Array,
    season: int,
    noise: float,
    steps: Array,
    candidate: Array,
    spread: Array,
) -> None:
    """The mean and spread at this point of those recent seasons that should be like this one.

    They are the ones whose `fitted` seasonal value was near the one `ahead`, so that weekdays pool
    with weekdays.
    """
    length, sharpness = len(gapped), f32(2 / noise)
    for column in range(len(steps)):
        time = length - season + (steps[column] - 1) % season
        total = square = mass = 0.0
        fading = 1.0
        for _ in range(min(_MATCHED_CYCLES, time // season + 1)):
            distance = (fitted[time] - ahead[column]) * sharpness
            value = gapped[time] - gapped[-1]
            if value == value:
                weight = fading / (1 + distance * distance) ** 2
                total, square, mass = (
                    total + weight * value,
                    square + weight * value**2,
                    mass + weight,
                )
            time, fading = time - season, 0.92 * fading
        candidate[column] = gapped[-1] + total / mass
        spread[column] = max(square / mass - (total / mass) ** 2, 0.0) ** 0.5
