"""Gini gains row by row, for nodes with many classes.

Scoring a bucket takes a step for each class. With the rows in order, a cut differs from the one
before it in a single class, so it takes one step. With L and R the class weights of its two sides,

    gain = ‖L‖² / W_L + ‖R‖² / W_R − ‖L + R‖² / W.

Each side's sum of squares is built up from its own end, so that it only ever grows.
"""

import numpy as np

from ginitree.kernels.compiler.jit import called, inlined
from ginitree.kernels.layout import (
    CLASSES,
    FRACTIONAL,
    GINI,
    ROWS,
    WEIGHT,
    Floats,
    Indexes,
    Loaded,
    Record,
    Scratch,
    Table,
)
from ginitree.kernels.sorting import argsort
from ginitree.kernels.split.gain import TINY

# The time for one row, in steps for one class of one bucket.
_ROW_TIME = 10
# With more rows than this for each class, ruling out whole buckets is quicker.
_ROWS_A_CLASS = 6


@inlined
def is_quicker_by_rows(rules: Record, width: int, size: int, span: int) -> bool:
    """For `size` rows, whose ranks lie in a range of length `span`."""
    classes = width - CLASSES
    is_plain = rules.criterion == GINI and not (rules.chi_square or rules.random_cuts)
    is_slow = min(span, size) * classes > _ROW_TIME * size
    return bool(is_plain and is_slow and size <= _ROWS_A_CLASS * classes)


@called
def sort_rows(positions: Indexes, ranks: Indexes, work: Scratch) -> None:
    """Put the positions in `work.order` by rank, and the rank of the jth in `work.level[j]`.

    j counts from 1, so that cut j sends j rows left.
    """
    for i in range(len(ranks)):
        work.keys[i] = ranks[i]
    argsort(work.keys, len(ranks), work.order, work.merged)
    for i in range(len(ranks)):
        work.order[i], work.level[i + 1] = positions[work.order[i]], ranks[work.order[i]]


@called
def measure_rows(
    rules: Record, node: Loaded, table: Table, work: Scratch, below: Floats, size: int
) -> None:
    """Fill `table.gain` for the sorted rows, and the rows and weight in `table.left`.

    `below` has the statistics of the rows that are left of them all. It is overwritten.
    """
    width, total, gain = node.state[0].width, table.total, table.gain
    parent = _sum_of_squares(total, width) / total[WEIGHT]
    rows, weight, squares = below[ROWS], below[WEIGHT], _sum_of_squares(below, width)
    table.left[ROWS, 0], table.left[WEIGHT, 0], gain[0] = rows, weight, -np.inf
    for j in range(1, size + 1):
        at = work.order[j - 1]
        rows += node.share[at] if rules.missing == FRACTIONAL else 1.0
        weight, squares = weight + node.weight[at], squares + _add_row(node, at, below)
        table.left[ROWS, j], table.left[WEIGHT, j], gain[j] = rows, weight, squares / weight
    above, weight = below, 0.0
    for k in range(CLASSES, width):
        above[k] = max(total[k] - below[k], 0.0)
        weight += above[k]
    squares, gain[size] = _sum_of_squares(above, width), -np.inf
    for j in range(size - 1, 0, -1):
        at = work.order[j]
        weight, squares = weight + node.weight[at], squares + _add_row(node, at, above)
        own = max(gain[j] + squares / max(weight, TINY) - parent, 0.0)
        gain[j] = own if work.level[j] < work.level[j + 1] else -np.inf


@inlined
def _add_row(node: Loaded, position: int, sums: Floats) -> float:
    """Returns how much that raises the sum of squares."""
    slot, weight = node.slot[position], node.weight[position]
    before = sums[slot]
    sums[slot] = before + weight
    return float(weight * (2.0 * before + weight))


@inlined
def _sum_of_squares(sums: Floats, width: int) -> float:
    squares = 0.0
    for k in range(CLASSES, width):
        squares += sums[k] * sums[k]
    return squares
