"""Turning a column into ranks."""

import numpy as np
from numpy.typing import NDArray

from ginitree.kernels.compiler.hints import prefetch
from ginitree.kernels.compiler.jit import entry
from ginitree.kernels.layout import Floats, Indexes, u32
from ginitree.kernels.split.tally import extent

Integers = NDArray[np.int64]

_HIGHEST = 2**63 - 1
_OFFSET = 2**30
_AHEAD = 64
_ROWS_AT_ONCE = 128


@entry
def copy_columns(columns: tuple[Floats, ...], out: Floats) -> None:
    """Copy the first columns into the rows of `out`. Those of a matrix share lines of the cache."""
    for start in range(0, out.shape[1], _ROWS_AT_ONCE):
        for j in range(len(out)):
            column, copy = columns[j][start:], out[j, start : start + _ROWS_AT_ONCE]
            for i in range(len(copy)):
                copy[i] = column[i]


@entry
def write_keys(values: Floats, bits: Integers, row_mask: int, keys: Integers) -> None:
    """Write int64 keys that sort almost as the values do, with missing values last.

    `bits` is `values` viewed as int64. The lowest bits of each key, `row_mask`, are replaced by the
    row's number. numpy sorts such keys several times faster than it runs argsort on the values.
    """
    for row in range(len(values)):
        key = bits[row] ^ ((bits[row] >> 63) & _HIGHEST)
        keys[row] = (key if values[row] == values[row] else _HIGHEST) & ~row_mask | row


@entry
def rank_sorted(values: Floats, order: Integers, ranks: Indexes, distinct: Floats) -> int:
    """Fill in dense `ranks` and the `distinct` values. Returns the number of distinct values.

    `order` lists the rows almost in order of value, with missing values last, and an insertion sort
    finishes it. Returns -1 if that would take too long. A missing value gets the rank after the
    last.
    """
    moves = 0
    for i in range(len(order)):
        row, at = order[i], i
        prefetch(values, order[min(i + _AHEAD, len(order) - 1)])
        value = values[u32(row)] + 0.0  # Makes -0.0 into 0.0.
        while at > 0 and distinct[u32(at - 1)] > value:
            distinct[at], order[at] = distinct[at - 1], order[at - 1]
            at, moves = at - 1, moves + 1
        distinct[u32(at)], order[u32(at)] = value, row
        if moves > 4 * len(order):
            return -1
    count, previous = 0, np.nan
    for i in range(len(order)):
        value = distinct[i]
        prefetch(ranks, order[min(i + _AHEAD, len(order) - 1)])
        if value == value:
            count += value != previous
            distinct[u32(count - 1)] = previous = value
        ranks[u32(order[i])] = count - (value == value)
    return count


@entry
def rank_whole_numbers(values: Floats, seen: Indexes, ranks: Indexes, distinct: Floats) -> int:
    """Like `rank_sorted`, but for whole numbers and with no sort.

    Returns -1 unless the known values are whole numbers below 2³⁰, in a range shorter than `seen`.
    """
    for value in values[:16]:
        if value - np.floor(value) > 0.0:
            return -1
    others = 0
    for i in range(len(values)):
        whole = np.int32(values[i] if abs(values[i]) < _OFFSET else 0.0)
        others += (whole != values[i]) & (values[i] == values[i])
        ranks[i] = u32(whole + _OFFSET) if values[i] == values[i] else u32(2 * _OFFSET)
    low, high, _ = extent(ranks, 2 * _OFFSET)
    if others or not 0 <= high - low < len(seen) - 1:
        return -1
    missing_offset = high - low + 1
    for offset in range(missing_offset + 1):
        seen[offset] = 0
    for i in range(len(values)):
        ranks[i] = offset = min(u32(ranks[i] - low), u32(missing_offset))
        seen[offset] = 1
    count = u32(0)
    for offset in range(missing_offset + 1):
        distinct[count] = low - _OFFSET + offset
        seen[offset], count = count, u32(count + seen[offset])
    # If the range has no gap, each offset is its own rank.
    for i in range(len(values) if seen[missing_offset] < missing_offset else 0):
        ranks[i] = seen[ranks[i]]
    return int(seen[missing_offset])


@entry
def weigh_ranks(ranks: Indexes, weights: Floats, mass: Floats) -> None:
    """Sum the weight of each rank that `mass` has room for."""
    for rank in range(len(mass)):
        mass[rank] = 0.0
    for i in range(len(ranks)):
        if ranks[i] < len(mass):
            mass[ranks[i]] += weights[i]


@entry
def find_bin_starts(mass: Floats, total: float, starts: Integers) -> int:
    """Fill in the first rank of each bin, at most `len(starts)` of them. Returns their number.

    The total is cut into equal parts, and a rank goes to the part that holds its middle.
    """
    running, count, part = 0.0, 0, -1
    for rank in range(len(mass)):
        running += mass[rank]
        own = min(int((running - mass[rank] / 2) / total * len(starts)), len(starts) - 1)
        if own > part:
            starts[count], count, part = rank, count + 1, own
    return count


@entry
def merge_ranks(starts: Integers, n_values: int, bins: Indexes, ranks: Indexes) -> None:
    """Replace each rank by its bin. `bins` is room for the bin of each."""
    for j in range(len(starts)):
        for rank in range(starts[j], starts[j + 1] if j + 1 < len(starts) else n_values):
            bins[rank] = j
    for i in range(len(ranks)):
        ranks[i] = bins[ranks[i]] if ranks[i] < n_values else len(starts)
