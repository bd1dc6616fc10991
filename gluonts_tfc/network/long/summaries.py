"""What a network's blocks read of one series: its course at several resolutions, and statistics."""

import numpy as np

from gluonts_tfc.network.long.filters import Array, dot, f32, inner, mean_change, zeros

RESOLUTIONS, BINS = (1, 4, 16, 64), 32
LAG_COUNT, HABIT_COUNT = 10, 11
_COARSE = 16


@inner
def variogram(values: Array, observed: Array, drift: float, fallback: float, recent: int) -> Array:
    """How far the last `recent` values moved, beyond `drift`, over 1, 2, 4, ... steps."""
    result = zeros(LAG_COUNT)
    for index in range(LAG_COUNT):
        lag = 2**index
        if 2 * lag <= len(values):
            span = recent + lag
            change = mean_change(values[-span:], observed[-span:], lag, drift * lag)
            fallback = change if change == change else fallback
        result[index] = fallback
    return result


@inner
def pyramid(
    values: Array, short: Array, full: Array, observed: Array, frame: Array, bins: Array
) -> None:
    """Each bin's mean, its observed share and its roughness; the latest bin comes first.

    Fine bins average `full`, which is without any season, and coarse ones `short`, which keeps the
    long cycle. Single points have their raw value in place of a roughness.
    """
    location, scale, first = frame[0], frame[1], 0
    for width in RESOLUTIONS:
        adjusted = full if width < _COARSE else short
        for index in range(min(BINS, (len(values) - 1) // width + 1)):
            end = len(values) - index * width
            start = max(end - width, 0)
            mask = observed[start:end]
            mass = dot(mask, mask)
            if mass > 0:
                bins[0, first + index] = (dot(mask, adjusted[start:]) / mass - location) / scale
                bins[1, first + index] = mass / width
                rough = values[start] - location
                if width > 1:
                    rough = mean_change(full[start:end], mask, 1, 0.0)
                bins[2, first + index] = rough / scale if rough == rough else 0.0
        first += BINS


@inner
def habits(latest: Array) -> Array:
    """Of plain values, the latest first: how often they are zero, negative, rise and fall.

    That is given for the latest 16 and for all. Then come how long they have stood still, and
    their count.
    """
    result = zeros(HABIT_COUNT)
    for index, span in enumerate((16, len(latest))):
        part, nothing, negative, rises, falls = latest[:span], 0, 0, 0, 0
        for t in range(len(part)):
            nothing += part[t] == 0
            negative += part[t] < 0
        earlier = part[1:]
        for t in range(len(earlier)):
            rises += part[t] > earlier[t]
            falls += part[t] < earlier[t]
        for kind, count in enumerate((nothing, negative, rises, falls)):
            result[4 * index + kind] = 2 * (count / len(part)) ** 0.5
    run = 1
    while run < len(latest) and latest[run] == latest[0]:
        run += 1
    result[8], result[9], result[10] = np.log(run), np.log(len(latest)) - 5, 3 / len(latest) ** 0.5
    return result


@inner
def unrest(misses: Array, observed: Array, season: int, floor: float) -> tuple[Array, float]:
    """The size of `misses` at each point of the next season, shrunk towards their usual size."""
    sizes, masses, total, mass = zeros(season), zeros(season), 0.0, 0.0
    for end in range(len(misses), max(len(misses) - 40 * season, 0), -season):
        for phase in range(max(season - end, 0), season):
            time = end - season + phase
            sizes[phase] += observed[time] * abs(misses[time])
            masses[phase] += observed[time]
    for phase in range(season):
        total, mass = total + sizes[phase], mass + masses[phase]
    usual = total / mass + floor
    for phase in range(season):
        sizes[phase] = (sizes[phase] + usual) / (masses[phase] + 1)
    return sizes, usual


@inner
def note(statistics: Array, values: Array, origin: float, unit: float) -> Array:
    """Write `values`, in `unit`s from `origin`, and return the room that is left."""
    for index in range(len(values)):
        statistics[index] = (values[index] - origin) / unit
    return statistics[len(values) :]


@inner
def note_sizes(statistics: Array, sizes: Array, floor: float, unit: float, gain: float) -> Array:
    """As `note`, for logarithms. An unknown size counts as the unit."""
    for index in range(len(sizes)):
        known = sizes[index] == sizes[index]
        statistics[index] = gain * np.log((sizes[index] + floor) / unit) if known else f32(0)
    return statistics[len(sizes) :]


@inner
def picked(ordered: Array, levels: Array) -> Array:
    """The sorted values at these quantile levels."""
    result = zeros(len(levels))
    for index in range(len(levels)):
        result[index] = ordered[int(levels[index] * (len(ordered) - 1))]
    return result
