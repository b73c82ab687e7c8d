"""Turning a column into ranks."""

import numpy as np
from numpy.typing import NDArray

from ginitree.kernels.jit import entry
from ginitree.kernels.layout import Floats, Indexes, u32


@entry
def rank_sorted(values: Floats, order: NDArray[np.int64], ranks: Indexes, distinct: Floats) -> int:
    """Dense ranks for the rows in `order`, which sorts them. Returns the number of ranks."""
    count, previous = 0, np.nan
    for i in range(len(order)):
        row = u32(order[i])
        count += values[row] != previous
        ranks[row] = count - 1
        distinct[u32(count - 1)] = previous = values[row] + 0.0  # Makes -0.0 into 0.0.
    return count


@entry
def rank_whole_numbers(values: Floats, seen: Indexes, ranks: Indexes, distinct: Floats) -> int:
    """The same without sorting, and with the gaps. `seen` comes zeroed.

    Returns -1 unless the values are whole numbers, with a range shorter than `seen`.
    """
    low, high = np.inf, -np.inf
    for value in values:
        if value - np.floor(value) > 0.0:
            return -1
        low, high = value if value < low else low, value if value > high else high
    if not 0.0 <= high - low < len(seen) - 1:
        return -1
    gap = high - low + 1.0
    for i in range(len(values)):
        ranks[i] = u32(values[i] - low if values[i] == values[i] else gap)
        seen[ranks[i]] = 1
    count = u32(0)
    for offset in range(int(gap) + 1):
        distinct[count] = low + offset
        seen[offset], count = count, u32(count + seen[offset])
    for i in range(len(values)):
        ranks[i] = seen[ranks[i]]
    return int(seen[int(gap)])
