"""Random cuts of numeric features, as in extremely randomised trees.

A cut is at a value drawn evenly between the node's extremes. Each feature draws from a seed of its
own, so its cut is the same whether it is tried alone or with three others in a SIMD vector.
"""

import numpy as np

from ginitree.kernels.compiler.jit import inlined
from ginitree.kernels.compiler.simd import (
    Vector,
    broadcast,
    floor,
    load,
    maximum,
    minimum,
    reduce_max,
    store,
    take,
    vector,
    where,
)
from ginitree.kernels.layout import (
    CLASSES,
    WEIGHT,
    Data,
    Indexes,
    Loaded,
    Record,
    Screen,
    i64,
)
from ginitree.kernels.random import mix, uniform
from ginitree.kernels.split.screen_buckets import (
    BEST_GAIN,
    CUT,
    OF_CLASSES,
    UPPER_BOUND,
    clear,
    extents,
    gather_group,
    missing_ranks,
    takes_logs,
    target_at,
)
from ginitree.kernels.split.screen_scores import class_gain, deviance_terms, moment_gain, spare_rows

_LARGEST = 1e300
# A node's lower streams belong to its children and, at the root, to the tree's bag.
_FIRST_STREAM = 2**32
# Reading the values of this many rows is quicker than a binary search, whose reads wait in turn.
_FEW_ROWS = 32


@inlined
def seed_of_feature(node_seed: np.uint64, feature: int) -> np.uint64:
    return mix(node_seed, _FIRST_STREAM + i64(feature))


@inlined
def _threshold(least: Vector, most: Vector, draw: Vector) -> Vector:
    least, most = maximum(least, -_LARGEST), minimum(most, _LARGEST)
    return least + draw * (most - least)


@inlined
def random_cut(data: Data, feature: int, low: int, high: int, draw: float) -> int:
    """The highest rank up to the drawn value, from `low` up to just below `high`."""
    values = data.highest[data.features[feature].first_value :]
    threshold = _threshold(values[low], values[high], draw)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if values[middle] <= threshold else (low, middle)
    return low


@inlined
def _draw(state: Record, seed: np.uint64, feature: int) -> float:
    state.random = seed_of_feature(seed, feature)
    return uniform(state)


@inlined
def _four_cuts(
    data: Data, screen: Screen, size: int, low: Vector, high: Vector, draws: Vector
) -> Vector:
    """Cuts that divide the node's rows as those of `random_cut` do."""
    features, chosen, values = data.features, screen.features, data.highest
    first = vector(
        features[chosen[0]].first_value,
        features[chosen[1]].first_value,
        features[chosen[2]].first_value,
        features[chosen[3]].first_value,
    )
    threshold, cut = _threshold(take(values, first + low), take(values, first + high), draws), low
    count = high - low
    if size <= _FEW_ROWS and reduce_max(count) > size:
        for i in range(size):
            rank = load(screen.ranks, i)
            is_left = (rank < high) - (threshold < take(values, first + rank))
            cut = maximum(cut, where(is_left, rank, 0.0))
        return cut
    while reduce_max(count) > 1.0:
        half = floor(count * 0.5)
        cut = where(threshold < take(values, first + cut + half), cut, cut + half)
        count = count - half
    return cut


@inlined
def try_random_cuts(
    data: Data,
    rules: Record,
    node: Loaded,
    screen: Screen,
    rows: Indexes,
    form: int,
    seed: np.uint64,
) -> None:
    """Put a cut of each of `screen.features` in `screen.summary`, with its gain.

    No value may be missing. UPPER_BOUND is minus infinity for a feature with a single value.
    """
    size, state = len(rows), node.state[0]
    gather_group(data, screen, rows)
    low, high = extents(screen.ranks, size, missing_ranks(data, screen))
    chosen, cut = screen.features, low
    if size > 2:  # Two rows have only one cut.
        draws = vector(
            _draw(state, seed, chosen[0]),
            _draw(state, seed, chosen[1]),
            _draw(state, seed, chosen[2]),
            _draw(state, seed, chosen[3]),
        )
        cut = _four_cuts(data, screen, size, low, high, draws)
    store(screen.summary, CUT, cut)
    gain, left_rows = _measure(node, screen, form, size, cut + 0.5)
    is_allowed = spare_rows(node.total, left_rows, rules.min_rows_leaf)
    store(screen.summary, BEST_GAIN, where(is_allowed, gain, -np.inf))
    store(screen.summary, UPPER_BOUND, where(high - low, np.inf, -np.inf))


@inlined
def _measure(
    node: Loaded, screen: Screen, form: int, size: int, above: Vector
) -> tuple[Vector, Vector]:
    """The gain of sending the ranks below `above` left, and the number of those rows."""
    rows, weight, first = broadcast(0.0), broadcast(0.0), broadcast(0.0)
    if form != OF_CLASSES:
        for i in range(size):
            goes_left = load(screen.ranks, i) < above
            part = goes_left * node.weight[i]
            rows, weight = rows + goes_left, weight + part
            first = first + part * target_at(node, form, i)
        if takes_logs(form):
            left_term, right_term = deviance_terms(node.total, form, first, weight)
            return left_term + right_term, rows
        return moment_gain(node.total, form, first, weight), rows
    left, whole, classes = screen.left, node.total[WEIGHT], node.state[0].width - CLASSES
    clear(left, classes)
    for i in range(size):
        goes_left, own = load(screen.ranks, i) < above, i64(node.slot[i]) - CLASSES
        part = goes_left * node.weight[i]
        rows, weight = rows + goes_left, weight + part
        store(left, own, load(left, own) + part)
    for k in range(classes):
        screen.class_shares[k] = node.total[CLASSES + k] / whole
    return class_gain(screen, classes, load(left, 0), weight, whole), rows
