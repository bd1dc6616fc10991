"""From a raw history to all that a long-context network reads, in one compiled pass.

Saved weights depend on every number and every order in this folder.
"""

from typing import NamedTuple

import numpy as np

from gluonts_tfc.core.compiling import compiled
from gluonts_tfc.network.long import summaries
from gluonts_tfc.network.long.candidates import (
    ECHO_COUNT,
    ECHO_STATISTIC_COUNT,
    LEVEL_COUNT,
    LINE_COUNT,
    carried_forward,
    echoes,
    levels,
    lines,
    matched,
)
from gluonts_tfc.network.long.filters import (
    OPTIONS,
    Array,
    autoregression,
    combined,
    dot,
    f32,
    fill,
    find_cycle,
    fit_line,
    in_order,
    inlined,
    inner,
    mean_change,
    moving_average,
    profile,
    without_gaps,
    zeros,
)
from gluonts_tfc.network.long.summaries import LAG_COUNT, note, note_sizes, picked, variogram
from gluonts_tfc.network.scaling import LOG_SHIFT

_AR_ORDER = 16
_FARTHEST = f32(64)  # units from the centre; a wilder candidate would swamp its small weight
_MIN_CYCLE_SCORE, _LONGEST_FOUND, _SEARCHED_POINTS = 4.5, 150, 600
_MEMORIES = (0.96, 0.85, 0.93, 0.7)  # of each profile: the weight kept per cycle of distance
_MISS_LEVELS = np.array([0.0, 0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97, 1.0])
_VALUE_LEVELS = np.array([0.0, 0.1, 0.5, 0.9, 1.0])

# The rows of a window's table: candidates, of which the trends come first, profiles and clues.
_AR = LEVEL_COUNT
_LINES = _AR + 1
TREND_COUNT = _LINES + LINE_COUNT
_ECHOES = TREND_COUNT + LEVEL_COUNT
_MATCHED = _ECHOES + 2 * ECHO_COUNT
_PLAIN = _MATCHED + 1
CANDIDATE_COUNT = _PLAIN + 4
_SEASON_PARTS = 6
PROFILE_COUNT = _SEASON_PARTS + 2  # and the change if the season came a step early or late
_CLUES = CANDIDATE_COUNT + PROFILE_COUNT
INPUT_COUNT = _CLUES + 22
SEASON, CENTRE, UNIT = range(INPUT_COUNT, INPUT_COUNT + 3)
ROW_COUNT = UNIT + 1
STATISTIC_COUNT = 125


class _Series(NamedTuple):
    """A history from its first observed point to its last. Arrays are (time,)."""

    plain: Array  # over its magnitude, with 0 in gaps
    values: Array  # the same, or its logarithm
    gapped: Array  # `values` with NaN in gaps
    observed: Array
    zero: float  # where 0 lies among `values`
    season: int
    longer: int


class _Sizes(NamedTuple):
    """How much a series moves. The first three are variograms."""

    full: Array  # without any season
    short: Array  # without the short season only
    recent: Array  # of the latest points of `full`
    unrest: Array  # (season,) of single points, at each point of the season
    usual: float  # the same over the whole season
    drift: float
    floor: float  # added to every size
    scale: float


@inner
def _transform(raw: Array, may_log: bool, season: int, longer: int, frame: Array) -> _Series:
    plain, observed, size, negatives = zeros(len(raw)), zeros(len(raw)), 0.0, f32(0)
    for t in range(len(raw)):
        observed[t] = abs(raw[t]) < np.inf
        plain[t] = raw[t] if abs(raw[t]) < np.inf else f32(0)
        size += abs(plain[t])
        negatives += f32(plain[t] < 0)
    magnitude, logarithmic = size / dot(observed, observed), may_log and negatives == 0
    frame[2], frame[3] = logarithmic, magnitude
    values, gapped = zeros(len(raw)), zeros(len(raw))
    for t in range(len(raw)):
        values[t] = plain[t] = plain[t] / f32(max(magnitude, 1e-30))
    for t in range(len(raw) if logarithmic else 0):
        values[t] = np.log(plain[t] + f32(LOG_SHIFT))
    for t in range(len(raw)):
        gapped[t] = values[t] if observed[t] > 0 else f32(np.nan)
    zero = np.log(LOG_SHIFT) if logarithmic else 0.0
    return _Series(plain, values, gapped, observed, zero, season, longer)


@inlined
def _remove_seasons(
    series: _Series, steps: Array, table: Array, fits: Array
) -> tuple[Array, Array, int, float]:
    """The values without the short season and without all, and the found cycle and its score.

    Each profile is fitted to what the ones before it leave: the calendar's two cycles, one that
    the calendar does not know, and how the latest seasons departed from the rest.
    """
    observed, season, length = series.observed, series.season, len(series.values)
    profiles = table[CANDIDATE_COUNT:_CLUES]
    short = full = series.values
    cycle, score = 1, 0.0
    for index in range(4):
        if index == 2:
            start = max(length - _SEARCHED_POINTS, 0)
            cycle, score = find_cycle(full[start:], observed[start:], _LONGEST_FOUND)
            cycle = cycle if score > _MIN_CYCLE_SCORE else 1
        period, fit = (season, series.longer, cycle, season)[index], fits[2 * index :]
        broad, detail = profile(full, observed, period, _MEMORIES[index], index < 3, fit)
        whole = combined(broad, 1.0, detail)
        full = combined(full, -1.0, whole)
        short = full if index == 0 else short
        if index >= 2:
            fill(profiles[2 + index], carried_forward(whole, length, steps))
            continue
        fill(profiles[2 * index], carried_forward(broad, length, steps))
        fill(profiles[2 * index + 1], carried_forward(detail, length, steps))
        for column in range(len(steps)):
            now = whole[length + (steps[column] - 1) % period]
            profiles[_SEASON_PARTS, column] += whole[length + steps[column] % period] - now
            profiles[-1, column] += whole[length + (steps[column] - 2) % period] - now
    for column in range(len(steps)):
        profiles[_SEASON_PARTS - 1, column] /= 1 + 0.15 * ((steps[column] - 1) // season)
        for row in range(_SEASON_PARTS):
            table[SEASON, column] += profiles[row, column]
    return short, full, cycle, score


@inner
def _describe_step(
    step: int, series: _Series, sizes: _Sizes, location: float, column: Array
) -> None:
    """Add the clues about a step to its `column` of the table, and bring that to its unit."""
    octave = np.log2(f32(step))
    low = min(int(octave), LAG_COUNT - 2)
    share = min(octave - low, 1.0)
    move = sizes.full[low] + share * (sizes.full[low + 1] - sizes.full[low]) + sizes.floor
    short = sizes.short[low] + share * (sizes.short[low + 1] - sizes.short[low]) + sizes.floor
    recent = sizes.recent[low] + share * (sizes.recent[low + 1] - sizes.recent[low])
    unit = 0.7 * min(move, short) + 0.3 * recent + 0.04 * abs(sizes.drift) * step
    clues, centre, season = column[_CLUES:], column[CENTRE], series.season
    for spread in (1, 3, 4):  # of the two kinds of echo, and of the matched seasons
        clues[spread] /= unit
    # Where the step lies: in the season, and near or far by several measures.
    phase = (step - 1) % season
    turn = f32(2 * np.pi * (phase + 1) / season)
    clues[5], clues[6], clues[7], clues[8] = np.cos(turn), np.sin(turn), octave / 2 - 2, step / 100
    clues[9], clues[10], clues[11] = 2 / step, 2 / (1 + step / 6), 2 / (1 + step / season)
    clues[12], clues[13] = 2 / (1 + step / series.longer), 2 / (1 + step / len(series.values))
    # Whether the further seasons have helped over such a distance, and whether it is calm now.
    clues[14], clues[15] = 10 * (move - short) / unit, 2 * (recent - move) / unit
    clues[16], clues[17] = np.log(f32(unit / sizes.scale)), 2 * sizes.full[0] / unit
    clues[18], clues[19] = 2 * sizes.unrest[phase] / sizes.usual - 2, sizes.drift * step / unit
    clues[20], clues[21] = step <= season, (centre - series.zero) / (4 * unit)
    for row in range(_CLUES):
        column[row] = (column[row] - (centre if row < CANDIDATE_COUNT else f32(0))) / unit
    column[UNIT], column[CENTRE] = unit / sizes.scale, (centre - location) / sizes.scale
    column[SEASON] /= sizes.scale


@inlined
def _read(
    series: _Series, steps: Array, bins: Array, statistics: Array, table: Array, frame: Array
) -> None:
    plain, values, gapped, observed, zero, season, longer = series
    length, count, fits = len(values), dot(observed, observed), zeros(8)
    mean, spread = dot(values, observed) / count, f32(0)
    for t in range(length):
        spread += observed[t] * abs(values[t] - mean) / count
    short, full, cycle, score = _remove_seasons(series, steps, table, fits)

    # A few equal points do not show that a series is constant; many do.
    floor, drift = 0.3 / count**2 + 1e-5 + 0.002 * spread, fit_line(short, observed, length)[1]
    moves = variogram(full, observed, drift, spread, length)
    short_moves = variogram(short, observed, drift, spread, length)
    recent = variogram(full, observed, drift, spread, max(2 * season, 32))
    scale = (moves[0] + moves[4] + recent[0] + recent[4]) / 4 + 4 * abs(drift) + floor
    misses = combined(full, -1.0, moving_average(full, observed, min(max(season, 5), length)))
    unrest, usual = summaries.unrest(misses, observed, season, floor)
    sizes = _Sizes(moves, short_moves, recent, unrest, usual, drift, floor, scale)

    # The candidates.
    ahead, clues, about = table[SEASON], table[_CLUES:], zeros(2 * ECHO_STATISTIC_COUNT)
    short_ahead = combined(table[CANDIDATE_COUNT], 1.0, table[CANDIDATE_COUNT + 1])
    heights = levels(full, observed, ahead, steps, table)
    short_heights = levels(short, observed, short_ahead, steps, table[TREND_COUNT:])
    location = float(heights[6])  # the median of the last five
    frame[0], frame[1] = location, scale
    path, partials = autoregression(full, observed, _AR_ORDER, steps.max())
    lines(plain, observed, frame[2] > 0, short_ahead, steps, table[_LINES:])
    echoes(gapped, season, season, steps, table[_ECHOES:], clues, about)
    long_echoes = table[_ECHOES + ECHO_COUNT : _MATCHED]
    if longer > 1:
        echoes(gapped, season, longer, steps, long_echoes, clues[2:], about[ECHO_STATISTIC_COUNT:])
    else:
        long_echoes[:] = np.nan
    fitted = combined(values, -1.0, full)
    matched(gapped, fitted, ahead, season, moves[2] + floor, steps, table[_MATCHED], clues[4])
    ordered = in_order(without_gaps(values, observed)[:64])
    for column in range(len(steps)):
        table[_AR, column] = path[steps[column] - 1] + ahead[column]
        table[_PLAIN, column], table[_PLAIN + 1, column] = values[-1], ordered[len(ordered) // 2]
        table[_PLAIN + 2, column], table[_PLAIN + 3, column] = mean, zero
        table[CENTRE, column] = (location + heights[2]) / 2 + ahead[column]
        _describe_step(steps[column], series, sizes, location, table[:, column])

    # What the blocks read.
    summaries.pyramid(values, short, full, observed, frame, bins)
    others = zeros(8)
    for index, lag in enumerate((1, season, 2 * season, max(round(longer / season), 1) * season)):
        others[index] = mean_change(values, observed, lag, 0.0)
    others[4], others[5], others[6], others[7] = spread, usual, 0.1, unrest[-1]
    statistics[0], statistics[1], statistics[2] = frame[2], np.log(season) / 2, np.log(longer) / 2
    statistics[3], statistics[4] = np.log(cycle), score / 5
    room = note(statistics[5:], summaries.habits(without_gaps(plain, observed)), 0.0, 1.0)
    for each in (moves, short_moves, recent):
        room = note_sizes(room, each, floor, scale, 2.0)
    room = note_sizes(room, others, floor, scale, 1.0)
    room = note(note(room, heights, location, scale), short_heights, location, scale)
    room = note(note(note(room, about, 0.0, scale), fits, 0.0, 0.5), partials[:4], 0.0, 0.5)
    room = note(room, picked(in_order(misses[-96:]), _MISS_LEVELS), 0.0, usual)
    room = note(room, picked(ordered, _VALUE_LEVELS), location, scale)
    room[0], room[1], room[2] = length / season / 10, length / longer, count / length
    room[3], room[4] = 20 * drift / scale, (location - zero) / (4 * scale)


@inner
def _publish(column: Array, values: Array, inputs: Array) -> None:
    """A step's values with 0 for the unknown, and the same squashed for a network to read."""
    for row in range(ROW_COUNT):
        values[row] = column[row]
    for row in range(ROW_COUNT):
        values[row] = values[row] if abs(values[row]) < f32(1e9) else f32(0)
    for row in range(INPUT_COUNT):
        values[row] = min(max(values[row], -_FARTHEST), _FARTHEST)
        root = np.sqrt(f32(1) + abs(values[row]))
        inputs[row] = f32(1.5) * values[row] / (root * np.sqrt(root))


def _read_all(
    history: Array,
    may_log: Array,
    seasons: Array,
    steps: Array,
    bins: Array,
    statistics: Array,
    tables: Array,
    inputs: Array,
    frames: Array,
) -> None:
    """Fill the last five arrays, for each row of the first four. See `LongWindow`.

    A frame is the location, the scale, whether the values are logarithms, and their magnitude.
    """
    table, ahead = np.empty((ROW_COUNT, steps.shape[1]), np.float32), steps[0].copy()
    for row in range(len(history)):
        first, end = 0, history.shape[1]
        while end > 0 and not np.isfinite(history[row, end - 1]):
            end -= 1
        while first < end and not np.isfinite(history[row, first]):
            first += 1
        # A gap at the end lengthens the horizon, and an empty history counts as one zero.
        raw, gap = (history[row, first:end], history.shape[1] - end) if end else (zeros(1), 0)
        for column in range(len(ahead)):
            ahead[column] = steps[row, column] + 1 + gap
        series = _transform(raw, may_log[row], seasons[row, 0], seasons[row, 1], frames[row])
        table[:] = 0
        _read(series, ahead, bins[row], statistics[row], table, frames[row])
        for column in range(len(ahead)):
            _publish(table[:, column], tables[row, column], inputs[row, column])


read_all = compiled(_read_all, no_cfunc_wrapper=True, **OPTIONS)
