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
        distinct[u32(count - 1)] = previous = values[row]
    return count
