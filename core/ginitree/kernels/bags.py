"""Drawing the rows of several trees in one call."""

import numpy as np

from ginitree.kernels.compiler.jit import entry
from ginitree.kernels.layout import Floats, Indexes
from ginitree.kernels.random import count_draws, mix, shuffle


@entry
def draw_bags(
    seed: np.uint64,
    first_tree: int,
    stream: int,
    units: Indexes,
    size: int,
    bootstrap: bool,
    spare: Indexes,
    counts: Floats,
) -> None:
    """For each tree, draw `size` of the `units` and count them in its row of `counts`.

    The draws come from that `stream` of the tree's own seed. `spare` is as long as `units`.
    """
    for tree in range(len(counts)):
        own, drawn = mix(mix(seed, first_tree + tree), stream), counts[tree]
        if bootstrap:
            count_draws(own, units, size, drawn)
            continue
        for i in range(len(units)):
            spare[i] = units[i]
        shuffle(own, spare, size if size < len(units) else 0)
        for unit in spare[:size]:
            drawn[unit] = 1.0
