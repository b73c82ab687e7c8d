"""The best Gini cuts of four numeric features at once, among a leaf's rows in the window.

Each feature takes one lane of a SIMD vector. Its candidate thresholds, the edges, are the values of
a few of the leaf's own rows. So no bins are fixed in advance, and neither outliers nor the scale of
a feature matter. `sharpen_cut` then tries many more edges near a cut that has been chosen.

Scores are as in `leaf_rows.py`.
"""

import numpy as np

from ginitree.kernels.compiler.jit import called, inlined
from ginitree.kernels.compiler.simd import (
    VECTOR_SIZE,
    Vector,
    broadcast,
    load,
    maximum,
    minimum,
    reduce_max,
    store,
    where,
)
from ginitree.kernels.layout import LEFT, RIGHT, UNDECIDED, Floats, Indexes, Record, u64
from ginitree.kernels.split.partition import midpoint
from ginitree.kernels.streaming.leaf_rows import LEAST_SHARE, Sample, clear
from ginitree.kernels.streaming.records import MAX_EDGES, Lanes, Loaded

# The vectors of `Lanes.found`. The side for missing values is UNDECIDED if there are none.
SCORE, THRESHOLD, MISSING, CUTS = range(4)
_ROWS_AN_EDGE, _MIN_EDGES = 3, 5


@inlined
def edges_for(rows: int) -> int:
    return min(max(rows // _ROWS_AN_EDGE, _MIN_EDGES), MAX_EDGES)


@inlined
def gather(values: Floats, places: Indexes, rows: int, lanes: Lanes) -> None:
    """Copies the values of `lanes.features` out of the window."""
    first, second, third, fourth = (
        lanes.features[0],
        lanes.features[1],
        lanes.features[2],
        lanes.features[3],
    )
    for position in range(u64(rows)):
        place, at = places[position], position * u64(VECTOR_SIZE)
        lanes.values[at], lanes.values[at + u64(1)] = values[place, first], values[place, second]
        lanes.values[at + u64(2)] = values[place, third]
        lanes.values[at + u64(3)] = values[place, fourth]


@inlined
def _insert(edges: Floats, count: int, edge: Vector) -> None:
    """Adds an edge to so many sorted ones. A missing value becomes infinity."""
    edge = where(edge < np.inf, edge, np.inf)
    for index in range(count):
        other = load(edges, index)
        store(edges, index, minimum(edge, other))
        edge = maximum(edge, other)
    store(edges, count, edge)


@inlined
def draw_edges(lanes: Lanes, rows: int, count: int, seed: np.uint64) -> None:
    """Takes edges from evenly spaced rows. The least value is one too, in case it is rare."""
    least = broadcast(np.inf)
    for position in range(rows):
        value = load(lanes.values, position)
        least = where(value < least, value, least)
    store(lanes.edges, 0, least)
    stride, start = rows / (count - 1), float(seed & u64(1023)) / 1024
    for index in range(1, count):
        _insert(lanes.edges, index, load(lanes.values, int((index - 1 + start) * stride)))


@inlined
def _scan(lanes: Lanes, total: Floats, sample: Sample, edges: int, side: int) -> None:
    """Improves `lanes.found` with the cuts that send missing values to this side."""
    width, histogram, left, found = sample.width, lanes.histogram, lanes.left, lanes.found
    on_left, least = broadcast(0.0), sample.weight * LEAST_SHARE
    for slot in range(width):
        start = load(histogram, (edges + 1) * width + slot) * (1.0 if side == LEFT else 0.0)
        store(left, slot, start)
        on_left = on_left + start
    applies = on_left if side == LEFT else broadcast(1.0)
    before = best = load(found, SCORE)
    threshold, cuts = load(found, THRESHOLD), load(found, CUTS)
    for index in range(edges + 1):
        added = lefts = rights = broadcast(0.0)
        for slot in range(width):
            amount = load(histogram, index * width + slot)
            own = load(left, slot) + amount
            store(left, slot, own)
            other = total[u64(slot)] - own
            added, lefts, rights = added + amount, lefts + own * own, rights + other * other
        on_left = on_left + added
        on_right = sample.weight - on_left
        is_cut = where(minimum(added, applies), least < minimum(on_left, on_right), 0.0)
        score = where(is_cut, (lefts * on_right + rights * on_left) / (on_left * on_right), 0.0)
        threshold = where(best < score, load(lanes.edges, index), threshold)
        best, cuts = maximum(score, best), cuts + is_cut
    store(found, SCORE, best)
    store(found, THRESHOLD, threshold)
    store(found, CUTS, cuts)
    if side == LEFT:
        store(found, MISSING, where(before < best, LEFT, load(found, MISSING)))


@called
def best_cuts(lanes: Lanes, loaded: Loaded, sample: Sample, edges: int) -> None:
    """Fills `lanes.found`, from `lanes.values` and `lanes.edges`. A score of 0 means no cut."""
    # A value's bin is the number of edges below it. Missing values have a bin after the last.
    for index in range(edges, MAX_EDGES + 1):
        store(lanes.edges, index, broadcast(np.inf))
    all_present = broadcast(1.0)
    for position in range(sample.rows):
        value, own = load(lanes.values, position), broadcast(0.0)
        for index in range(MAX_EDGES):  # A loop of constant length is unrolled.
            own = own + (load(lanes.edges, index) < value)
        is_present = (value < np.inf) + (-np.inf < value)
        all_present = minimum(all_present, is_present)
        own = where(is_present, own, float(edges + 1))
        store(lanes.offsets, position, own * float(sample.width * VECTOR_SIZE))
    clear(lanes.histogram, (edges + 2) * sample.width * VECTOR_SIZE)
    for position in range(u64(sample.rows)):
        first, weight = u64(loaded.slots[position]) * u64(VECTOR_SIZE), loaded.weights[position]
        for lane in range(u64(VECTOR_SIZE)):
            offset = lanes.offsets[position * u64(VECTOR_SIZE) + lane]
            lanes.histogram[first + offset + lane] += weight
    clear(lanes.found, len(lanes.found))
    store(lanes.found, MISSING, where(all_present, UNDECIDED, RIGHT))
    _scan(lanes, loaded.total, sample, edges, RIGHT)
    if reduce_max(1.0 - all_present) > 0:
        _scan(lanes, loaded.total, sample, edges, LEFT)


@inlined
def take_cut(lanes: Lanes, lane: int, step: Record) -> None:
    step.feature, step.categorical = lanes.features[lane], False
    step.threshold = lanes.found[THRESHOLD * VECTOR_SIZE + lane]
    step.missing = int(lanes.found[MISSING * VECTOR_SIZE + lane])


@inlined
def edges_around(lanes: Lanes, lane: int, edges: int) -> tuple[float, float]:
    """The nearest other edges below and above a lane's cut."""
    low, high, cut = -np.inf, np.inf, lanes.found[THRESHOLD * VECTOR_SIZE + lane]
    for index in range(edges):
        edge = lanes.edges[u64(index * VECTOR_SIZE + lane)]
        low, high = edge if edge < cut else low, min(high, edge if edge > cut else np.inf)
    return low, high


@called
def sharpen_cut(
    values: Floats,
    lanes: Lanes,
    loaded: Loaded,
    sample: Sample,
    step: Record,
    low: float,
    high: float,
) -> None:
    """Moves a cut to a better edge between `low` and `high`, and then midway to the next value."""
    # Every lane keeps the present cut, and gets its own share of the other edges.
    feature, count, wanted = step.feature, 0, VECTOR_SIZE * (MAX_EDGES - 1)
    for position in range(u64(sample.rows if low < high else 0)):
        value = values[loaded.places[position], feature]
        lanes.offers[u64(count)] = value
        count += (low < value) & (value < high) & (value != step.threshold)
        if count == wanted:
            break
    if count >= VECTOR_SIZE:
        store(lanes.edges, 0, broadcast(step.threshold))
        for index in range(count // VECTOR_SIZE):
            _insert(lanes.edges, index + 1, load(lanes.offers, index))
        for lane in range(VECTOR_SIZE):
            lanes.features[lane] = feature
        gather(values, loaded.places, sample.rows, lanes)
        best_cuts(lanes, loaded, sample, count // VECTOR_SIZE + 1)
        best = 0
        for lane in range(1, VECTOR_SIZE):
            best = lane if lanes.found[lane] > lanes.found[best] else best
        take_cut(lanes, best, step)

    below, above, left_weight = step.threshold, np.inf, 0.0
    for position in range(u64(sample.rows)):
        value = values[loaded.places[position], feature]
        above = min(above, value if value > below else np.inf)
        left_weight += loaded.weights[position] * (value <= below)
    step.threshold = midpoint(below, above)
    if step.missing == UNDECIDED:
        step.missing = LEFT if 2 * left_weight >= sample.weight else RIGHT
