"""From a raw history to all that a long-context network reads, in one compiled pass.

Saved weights depend on every number and every order here.
"""

import numpy as np

from gluonts_tfc.network.long.candidates import (
    ECHO_COUNT,
    ECHO_STATISTIC_COUNT,
    LEVEL_COUNT,
    LINE_COUNT,
    LOG_SHIFT,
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
    inner,
    mean_change,
    moving_average,
    profile,
    without_gaps,
    zeros,
)
from numba import njit

RESOLUTIONS, BINS = (1, 4, 16, 64), 32
_LAGS = 10  # of a variogram: 1, 2, 4, ... steps
_AR_ORDER = 16
_FARTHEST = f32(64)  # units from the centre; a wilder candidate would swamp its small weight
_MIN_CYCLE_SCORE, _LONGEST_FOUND, _SEARCHED_POINTS = 4.5, 150, 600

# The rows of a window's table. The candidates under the full season come first.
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


@njit(cache=True, nogil=True, **OPTIONS)
def read_all(
    history: Array,
    may_log: Array,
    seasons: Array,
    steps: Array,
    pyramids: Array,
    statistics: Array,
    tables: Array,
    inputs: Array,
    frames: Array,
) -> None:
    """Fill the last five arrays, for each row of the first four."""
    table = np.empty((ROW_COUNT, steps.shape[1]), np.float32)
    for row in range(len(history)):
        first, end = 0, history.shape[1]
        while end > 0 and not np.isfinite(history[row, end - 1]):
            end -= 1
        while first < end and not np.isfinite(history[row, first]):
            first += 1
        raw = history[row, first:end] if end else zeros(1)
        ahead = steps[row] + (1 + (history.shape[1] - end if end else 0))
        plain, observed, values = _transform(raw, may_log[row], frames[row])
        season, longer = seasons[row, 0], seasons[row, 1]
        table[:] = 0
        outputs = pyramids[row], statistics[row], table, frames[row]
        _read(plain, observed, values, season, longer, ahead, *outputs)
        for column in range(len(ahead)):
            _publish(table[:, column], tables[row, column], inputs[row, column])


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


@inner
def _transform(raw: Array, may_log: bool, frame: Array) -> tuple[Array, Array, Array]:
    """The values over their magnitude, the mask, and the values as the network reads them."""
    plain, observed, size, negatives = zeros(len(raw)), zeros(len(raw)), 0.0, f32(0)
    for t in range(len(raw)):
        observed[t] = abs(raw[t]) < np.inf
        plain[t] = raw[t] if abs(raw[t]) < np.inf else f32(0)
        size += abs(plain[t])
        negatives += f32(plain[t] < 0)
    magnitude = size / dot(observed, observed)
    for t in range(len(raw)):
        plain[t] /= f32(max(magnitude, 1e-30))
    frame[2], frame[3] = may_log and negatives == 0, magnitude
    values = plain.copy()
    if frame[2]:
        for t in range(len(raw)):
            values[t] = np.log(plain[t] + f32(LOG_SHIFT))
    return plain, observed, values


@inner
def _variogram(values: Array, observed: Array, drift: float, fallback: float, recent: int) -> Array:
    """How far the last `recent` values moved, beyond `drift`, over 1, 2, 4, ... steps."""
    result = zeros(_LAGS)
    for index in range(_LAGS):
        lag = 2**index
        if 2 * lag <= len(values):
            span = recent + lag
            change = mean_change(values[-span:], observed[-span:], lag, drift * lag)
            fallback = change if change == change else fallback
        result[index] = fallback
    return result


@inner
def _pyramid(
    values: Array, short: Array, full: Array, observed: Array, frame: Array, pyramid: Array
) -> None:
    """Each bin's mean, its observed share, and its roughness; the latest bin comes first.

    Fine bins are without every season, and coarse ones keep the long cycle. Single points have
    their raw value in place of a roughness.
    """
    location, scale, first = frame[0], frame[1], 0
    for width in RESOLUTIONS:
        adjusted = full if width < 16 else short
        for index in range(min(BINS, (len(values) - 1) // width + 1)):
            end = len(values) - index * width
            start = max(end - width, 0)
            mask = observed[start:end]
            mass = dot(mask, mask)
            if mass > 0:
                pyramid[0, first + index] = (dot(mask, adjusted[start:]) / mass - location) / scale
                pyramid[1, first + index] = mass / width
                rough = values[start] - location
                if width > 1:
                    rough = mean_change(full[start:end], mask, 1, 0.0)
                pyramid[2, first + index] = rough / scale if rough == rough else 0.0
        first += BINS


@inner
def _habits(latest: Array, found: list[float]) -> None:
    """How often plain values, the latest first, are zero or negative, and rise, fall or stay."""
    for span in (16, len(latest)):
        part, nothing, negative, rises, falls = latest[:span], 0, 0, 0, 0
        for t in range(len(part)):
            nothing += part[t] == 0
            negative += part[t] < 0
        earlier = part[1:]
        for t in range(len(earlier)):
            rises += part[t] > earlier[t]
            falls += part[t] < earlier[t]
        for count in (nothing, negative, rises, falls):
            found.append(2 * (count / len(part)) ** 0.5)
    run = 1
    while run < len(latest) and latest[run] == latest[0]:
        run += 1
    found.append(np.log(run))
    found.append(np.log(len(latest)) - 5)
    found.append(3 / len(latest) ** 0.5)


@inner
def _read(
    plain: Array,
    observed: Array,
    values: Array,
    season: int,
    longer: int,
    steps: Array,
    pyramid: Array,
    statistics: Array,
    table: Array,
    frame: Array,
) -> None:
    length, count, logarithmic = len(values), dot(observed, observed), frame[2] > 0
    mean = dot(values, observed) / count
    gapped, spread = zeros(length), f32(0)
    for t in range(length):
        gapped[t] = values[t] if observed[t] > 0 else f32(np.nan)
        spread += observed[t] * abs(values[t] - f32(mean))
    spread = spread / count

    # Each season is fitted to what the ones before it leave: the calendar's two, a cycle that
    # the calendar does not know, and the way in which the latest seasons departed from the rest.
    fits, profiles = zeros(8), table[CANDIDATE_COUNT:_CLUES]
    short = full = values
    cycle, score = 1, 0.0
    for index in range(4):
        if index == 2:
            recent = slice(max(length - _SEARCHED_POINTS, 0), length)
            cycle, score = find_cycle(full[recent], observed[recent], _LONGEST_FOUND)
            cycle = cycle if score > _MIN_CYCLE_SCORE else 1
        period, memory = (season, longer, cycle, season)[index], (0.96, 0.85, 0.93, 0.7)[index]
        broad, detail = profile(full, observed, period, memory, index < 3, fits[2 * index :])
        whole = combined(broad, 1.0, detail)
        full = combined(full, -1.0, whole)
        short = full if index == 0 else short
        if index < 2:
            fill(profiles[2 * index], carried_forward(broad, length, steps))
            fill(profiles[2 * index + 1], carried_forward(detail, length, steps))
            for row in range(_SEASON_PARTS, PROFILE_COUNT):
                for column in range(len(steps)):
                    now, near = steps[column] - 1, steps[column] + 2 * (_SEASON_PARTS - row)
                    change = whole[length + near % period] - whole[length + now % period]
                    profiles[row, column] += change
        else:
            fill(profiles[2 + index], carried_forward(whole, length, steps))
    short_season, full_season = combined(profiles[0], 1.0, profiles[1]), table[SEASON]
    for column in range(len(steps)):
        profiles[5, column] /= 1 + 0.15 * ((steps[column] - 1) // season)
        for row in range(_SEASON_PARTS):
            full_season[column] += profiles[row, column]

    # A few equal points do not show that a series is constant; many do.
    floor = 0.3 / count**2 + 1e-5 + 0.002 * spread
    drift = fit_line(short, observed, length)[1]
    moves = _variogram(full, observed, drift, spread, length)
    short_moves = _variogram(short, observed, drift, spread, length)
    recent_moves = _variogram(full, observed, drift, spread, max(2 * season, 32))
    scale = 0.25 * (moves[0] + moves[4] + recent_moves[0] + recent_moves[4]) + 4 * abs(drift) + floor

    heights = levels(full, observed, full_season, steps, table)
    short_heights = levels(short, observed, short_season, steps, table[TREND_COUNT:])
    location = heights[6]
    frame[0], frame[1] = location, scale
    path, partials = autoregression(full, observed, _AR_ORDER, steps.max())
    for column in range(len(steps)):
        table[_AR, column] = path[steps[column] - 1] + full_season[column]
        table[CENTRE, column] = (location + heights[2]) / 2 + full_season[column]
    lines(plain, observed, logarithmic, short_season, steps, table[_LINES:])
    clues, about = table[_CLUES:INPUT_COUNT], zeros(2 * ECHO_STATISTIC_COUNT)
    echoes(gapped, season, season, steps, table[_ECHOES:], clues, about)
    if longer > 1:
        rest = table[_ECHOES + ECHO_COUNT :], clues[2:], about[ECHO_STATISTIC_COUNT:]
        echoes(gapped, season, longer, steps, *rest)
    else:
        table[_ECHOES + ECHO_COUNT : _MATCHED] = np.nan
    fitted, noise = combined(values, -1.0, full), moves[2] + floor
    matched(gapped, fitted, full_season, season, noise, steps, table[_MATCHED], clues[4])
    ordered = in_order(without_gaps(values, observed)[:64])
    zero = np.log(LOG_SHIFT) if logarithmic else 0.0
    for index, value in enumerate((values[-1], ordered[len(ordered) // 2], f32(mean), f32(zero))):
        table[_PLAIN + index] = value

    # How far values stray from their neighbours at each point of the season.
    misses = combined(full, -1.0, moving_average(full, observed, min(max(season, 5), length)))
    unrest, mass = zeros(season), zeros(season)
    for end in range(length, max(length - 40 * season, 0), -season):
        for phase in range(max(season - end, 0), season):
            unrest[phase] += observed[end - season + phase] * abs(misses[end - season + phase])
            mass[phase] += observed[end - season + phase]
    usual = unrest.sum() / mass.sum() + floor

    _pyramid(values, short, full, observed, frame, pyramid)
    for column in range(len(steps)):
        step, clue = steps[column], clues[:, column]
        octave = np.log2(f32(step))
        low = min(int(octave), _LAGS - 2)
        share = min(octave - low, 1.0)
        move = moves[low] + share * (moves[low + 1] - moves[low]) + floor
        short_move = short_moves[low] + share * (short_moves[low + 1] - short_moves[low]) + floor
        recent_move = recent_moves[low] + share * (recent_moves[low + 1] - recent_moves[low])
        unit = 0.7 * min(move, short_move) + 0.3 * recent_move + 0.04 * abs(drift) * step
        for row in (1, 3, 4):
            clue[row] /= unit
        phase = (step - 1) % season
        turn = f32(2 * np.pi * (phase + 1) / season)
        clue[5], clue[6] = np.cos(turn), np.sin(turn)
        clue[7], clue[8] = octave / 2 - 2, step / 100
        clue[9], clue[10], clue[11] = 2 / step, 2 / (1 + step / 6), 2 / (1 + step / season)
        clue[12], clue[13] = 2 / (1 + step / longer), 2 / (1 + step / length)
        clue[14], clue[15] = 10 * (move - short_move) / unit, 2 * (recent_move - move) / unit
        clue[16], clue[17] = np.log(f32(unit / scale)), 2 * moves[0] / unit
        clue[18] = 2 * (unrest[phase] + usual) / (mass[phase] + 1) / usual - 2
        clue[19], clue[20] = drift * step / unit, step <= season
        clue[21] = (table[CENTRE, column] - zero) / (4 * unit)
        centre = table[CENTRE, column]
        for row in range(CANDIDATE_COUNT):
            table[row, column] = (table[row, column] - centre) / unit
        for row in range(PROFILE_COUNT):
            profiles[row, column] /= unit
        table[UNIT, column], table[CENTRE, column] = unit / scale, (centre - location) / scale
        full_season[column] /= scale

    found = [1.0 * logarithmic, np.log(season) / 2, np.log(longer) / 2, np.log(cycle), score / 5]
    _habits(without_gaps(plain, observed), found)
    for sizes in (moves, short_moves, recent_moves):
        for size in sizes:
            found.append(2 * np.log((size + floor) / scale))
    for lag in (1, season, 2 * season, max(round(longer / season), 1) * season):
        change = mean_change(values, observed, lag, 0.0)
        found.append(np.log((change + floor) / scale) if change == change else 0.0)
    for size in (f32(spread), f32(usual), f32(0.1), f32((unrest[-1] + usual) / (mass[-1] + 1))):
        found.append(np.log((size + floor) / scale))
    for group in (heights, short_heights):
        for height in group:
            found.append((height - location) / scale)
    for change in about:
        found.append(change / scale)
    for group in (fits, partials[:4]):
        for fit in group:
            found.append(2.0 * fit)
    tail = in_order(misses[-96:])
    for level in (0.0, 0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97, 1.0):
        found.append(tail[int(level * (len(tail) - 1))] / usual)
    for level in (0.0, 0.1, 0.5, 0.9, 1.0):
        found.append((ordered[int(level * (len(ordered) - 1))] - location) / scale)
    for each in (length / season / 10, length / longer, count / length, 20.0 * drift / scale):
        found.append(each)
    found.append((location - zero) / (4 * scale))
    for index in range(len(found)):
        statistics[index] = found[index]
