"""Sibling subtraction: the larger child inherits its parent's buckets, less the other child's rows.

A histogram is a row of `Screen.saved`. For each group of four features that the node screened, it
has a block: the features, the plan of their buckets from `Screen.summary`, and the buckets' sums.

It serves only buckets of classes whose weights are whole numbers. Those sums are exact, so the
result is the same as that of tallying the child's own rows.
"""

import numpy as np

from ginitree.kernels.compiler.jit import called, inlined
from ginitree.kernels.compiler.simd import VECTOR_SIZE, load, reduce_max, store
from ginitree.kernels.layout import (
    CLASSES,
    WEIGHT,
    Data,
    Floats,
    Growth,
    Loaded,
    Record,
    Screen,
    i64,
    u64,
)
from ginitree.kernels.split.screen_buckets import PLAN_SIZE, add_classes, bucket_count

_FEATURES, _SUMS = PLAN_SIZE, PLAN_SIZE + 1  # Places in a block, in vectors.
_EXACT = 2.0**53
_LEAST_ROWS = 256
# Buckets that were planned for many more rows would take too long to score.
_MOST_SHRINKAGE = 2.5


@inlined
def claim_histogram(node: Loaded, screen: Screen) -> None:
    """Give the loaded node the histogram that it inherits, or else an empty one, if one is free."""
    state, histograms, chosen = node.state[0], screen.histograms, 0
    if len(histograms) == 0 or state.loaded < _LEAST_ROWS:
        return
    inherits = False
    for index in range(len(histograms)):
        own, other = histograms[index], histograms[chosen]
        inherits = own.start == state.start and own.end == state.end
        if inherits or own.end - own.start < other.end - other.start:
            chosen = index
        if inherits:
            break
    own = histograms[chosen]
    # A smaller node that is waiting gives up its histogram, as it would save less.
    if not inherits and (own.end - own.start >= state.loaded or not _is_exact(node)):
        return
    if not inherits or own.width != state.width:
        own.filled, own.width, own.planned_for = 0, state.width, state.loaded
    state.histogram, own.start, own.end, own.used = chosen, 0, 0, 0


@inlined
def _is_exact(node: Loaded) -> bool:
    fractions = 0
    for i in range(node.state[0].loaded):
        fractions += node.weight[i] != np.floor(node.weight[i])
    return bool(fractions == 0 and node.total[WEIGHT] < _EXACT)


@inlined
def _copy(source: Floats, first: int, out: Floats, place: int, vectors: int) -> None:
    for j in range(vectors):
        store(out, place + j, load(source, first + j))


@inlined
def _sums_size(node: Loaded, screen: Screen) -> int:
    return i64((bucket_count(screen) + 2) * (node.state[0].width - CLASSES))


@inlined
def inherit_buckets(node: Loaded, screen: Screen) -> bool:
    """Do the work of `fill_buckets`, if the histogram's next block is for `screen.features`."""
    index = u64(node.state[0].histogram)
    own, saved = screen.histograms[index], screen.saved[index]
    if own.used == own.filled:
        return False
    difference = load(saved, own.used + _FEATURES) - load(screen.features, 0)
    if reduce_max(difference * difference) > 0.0:
        own.filled = own.used
        return False
    _copy(saved, own.used, screen.summary, 0, PLAN_SIZE)
    size = _sums_size(node, screen)
    _copy(saved, own.used + _SUMS, screen.sums, 0, size)
    own.used += _SUMS + size
    return True


@inlined
def save_buckets(node: Loaded, screen: Screen) -> None:
    """Add the screen's buckets to the node's histogram, if it has room."""
    index = u64(node.state[0].histogram)
    own, saved, size = screen.histograms[index], screen.saved[index], _sums_size(node, screen)
    if (own.used + _SUMS + size) * VECTOR_SIZE <= len(saved):
        _copy(screen.summary, 0, saved, own.used, PLAN_SIZE)
        store(saved, own.used + _FEATURES, load(screen.features, 0))
        _copy(screen.sums, 0, saved, own.used + _SUMS, size)
        own.used = own.filled = own.used + _SUMS + size


@called
def hand_down(data: Data, node: Loaded, screen: Screen, growth: Growth, span: Record) -> None:
    """Turn the histogram of a partitioned node into that of its larger child.

    It overwrites the loaded rows.
    """
    index = u64(node.state[0].histogram)
    own, saved = screen.histograms[index], screen.saved[index]
    start, end, rows = span.start, span.end, growth.rows[span.right_start : span.right_end]
    if end - start < len(rows):
        start, end, rows = span.right_start, span.right_end, growth.rows[start:end]
    too_few = end - start < _LEAST_ROWS or own.planned_for > _MOST_SHRINKAGE * (end - start)
    if own.used == 0 or too_few:
        return
    for i in range(len(rows)):
        label = data.labels[rows[i]]
        node.slot[i] = node.class_slot[label]
        node.weight[i] = -growth.weights[rows[i]] * data.split_factor[label]
    own.start, own.end, own.filled, at = start, end, own.used, 0
    while at < own.filled:
        _copy(saved, at, screen.summary, 0, PLAN_SIZE)
        store(screen.features, 0, load(saved, at + _FEATURES))
        add_classes(data, node, screen, rows, saved[(at + _SUMS) * VECTOR_SIZE :])
        at += _SUMS + _sums_size(node, screen)
