"""The cheap filter of the approximate search.

A series is sketched by its local mean and local deviation at a few knots, which small warps leave
alone, and by its two ends, which every alignment must pair. Candidates are the nearest sketches.
"""

import math

import numpy as np

from gluonts_tfc.softdtw.inputs import Packed
from gluonts_tfc.softdtw.kernel import entry_point
from gluonts_tfc.softdtw.simd import WIDTH, load, multiply_add, store

_KNOTS = 12
_SLAB = 32_768  # series whose sketches fit the processor's cache
_CANDIDATES_PER_NEIGHBOUR = 12
_LEAST_CANDIDATES = 256
_CANDIDATES_PER_ROOT = 4  # of the pool's size; this keeps recall level as the pool grows
_DROPPED_BITS = 18  # scores are ranked by their leading bits, to within 3%


def share(pool: int, k: int) -> float:
    """The part of the pool that each query ranks exactly."""
    for_the_pool = max(_CANDIDATES_PER_ROOT * math.sqrt(pool), _LEAST_CANDIDATES)
    return max(_CANDIDATES_PER_NEIGHBOUR * k, for_the_pool) / pool


def slabs(pool: int) -> list[np.ndarray]:
    """The pool dealt out at random, so that each part holds its share of any query's neighbours."""
    count = math.ceil(pool / _SLAB)
    order = np.random.default_rng(0).permutation(pool) if count > 1 else np.arange(pool)
    return [np.sort(part) for part in np.array_split(order, count)]


class Sketcher:
    """Sketches series in one frame, taken from the pool, so that float32 suits any level."""

    def __init__(self, pool: Packed, gamma: float) -> None:
        sample = pool.values[:: max(1, len(pool.values) // 10_000)]
        level = float(np.median(sample))
        unit = float(np.abs(sample - level).mean()) + math.sqrt(gamma) or 1.0
        self.frame = level, 1 / unit, gamma, len(pool.values) / len(pool)
        self.features = 2 * min(_KNOTS, max(2, round(self.frame[-1]))) + 3

    def __call__(self, batch: Packed, positions: np.ndarray) -> np.ndarray:
        """(blocks, features, WIDTH), with a series in each lane."""
        out = np.zeros((math.ceil(len(positions) / WIDTH), self.features, WIDTH), np.float32)
        _sketch(batch.values, batch.bounds, positions, self.frame, out)
        return out


def candidates(
    queries: np.ndarray, rows: int, sketches: np.ndarray, slab: np.ndarray, share: float
) -> np.ndarray:
    """For each of `rows` sketched queries, that share of the slab whose sketches are nearest."""
    out = np.empty((rows, math.ceil(share * len(slab) / WIDTH) * WIDTH), np.int64)
    scores = np.empty((4, len(sketches), WIDTH), np.float32)
    tally = np.empty(2 ** (31 - _DROPPED_BITS), np.int32)
    bits = scores.view(np.uint32).reshape(4, -1)
    _select(queries, sketches, len(slab), scores, bits, tally, out)
    return slab[out]


@entry_point
def _sketch(
    values: np.ndarray, bounds: np.ndarray, positions: np.ndarray, frame: tuple, out: np.ndarray
) -> None:
    level, scale, gamma, usual_length = frame
    knots = (out.shape[1] - 3) // 2
    knot_weight = math.sqrt(usual_length / knots)
    for place in range(len(positions)):
        block, lane = place // WIDTH, place % WIDTH
        start = bounds[positions[place]]
        n = bounds[positions[place] + 1] - start
        radius = max(6.0, n / 8)
        for knot in range(knots):
            middle = knot * (n - 1) / (knots - 1)
            mass = mean = square = 0.0
            for i in range(max(0, int(middle - radius) + 1), min(n, int(middle + radius) + 1)):
                closeness = radius - abs(i - middle)
                weight = closeness * closeness * closeness
                value = (values[np.uint64(start + i)] - level) * scale
                mass += weight
                mean += weight * value
                square += weight * value * value
            mean /= mass
            deviation = math.sqrt(max(square / mass - mean * mean, 0.0))
            out[block, 2 * knot, lane] = knot_weight * mean
            out[block, 2 * knot + 1, lane] = knot_weight * 1.4 * deviation
        out[block, -3, lane] = (values[start] - level) * scale
        out[block, -2, lane] = (values[start + n - 1] - level) * scale
        # Even flat series diverge when their lengths differ, by about this feature's square.
        out[block, -1, lane] = 1.2 * math.sqrt(gamma * n) * scale


@entry_point
def _select(
    queries: np.ndarray,
    sketches: np.ndarray,
    size: int,
    scores: np.ndarray,
    bits: np.ndarray,
    tally: np.ndarray,
    out: np.ndarray,
) -> None:
    blocks, features, _ = sketches.shape
    last_bin = np.uint32(len(tally) - 1)
    for first in range(0, len(out), 4):
        # Four queries share each load of the pool.
        query, lane = queries[first // WIDTH], first % WIDTH
        for block in range(blocks):
            store(scores, block, 0.0)
            s0 = s1 = s2 = s3 = load(scores, block)
            for feature in range(features):
                pool = load(sketches, block * features + feature)
                d0, d1 = pool - query[feature, lane], pool - query[feature, lane + 1]
                d2, d3 = pool - query[feature, lane + 2], pool - query[feature, lane + 3]
                s0, s1 = multiply_add(d0, d0, s0), multiply_add(d1, d1, s1)
                s2, s3 = multiply_add(d2, d2, s2), multiply_add(d3, d3, s3)
            store(scores, block, s0)
            store(scores, blocks + block, s1)
            store(scores, 2 * blocks + block, s2)
            store(scores, 3 * blocks + block, s3)

        # Positive floats sort as their bits do, so a histogram finds the cut-off in one pass.
        for row in range(first, min(first + 4, len(out))):
            keys = bits[row - first]
            for key in range(len(tally)):
                tally[key] = 0
            for place in range(size):
                tally[(keys[place] >> np.uint32(_DROPPED_BITS)) & last_bin] += 1
            cut, room = 0, out.shape[1]
            while tally[cut] < room:
                room -= tally[cut]
                cut += 1
            found = 0
            for place in range(size):
                key = (keys[place] >> _DROPPED_BITS) & last_bin
                if key <= cut and (key < cut or room > 0):
                    room -= key == cut
                    out[row, found] = place
                    found += 1
