"""Random draws. The generator is SplitMix64, so that a seed means the same in every release."""

import numpy as np

from ginitree.kernels.compiler.jit import entry, entry_with_gil, inlined
from ginitree.kernels.layout import Floats, Indexes, Record

_STEP = np.uint64(0x9E3779B97F4A7C15)


@inlined
def mix(seed: np.uint64, index: int) -> np.uint64:
    """Random number `index` of the sequence that `seed` starts. It can serve as a new seed."""
    bits = seed + _STEP * np.uint64(index + 1)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def _fraction(bits: np.uint64) -> float:
    return float(np.int64(bits >> np.uint64(11))) / 2.0**53


@inlined
def uniform(node: Record) -> float:
    """The node's next number in [0, 1)."""
    node.random = mix(node.random, 0)
    return _fraction(node.random)


@entry_with_gil
def derive(seed: np.uint64, index: int) -> np.uint64:
    return mix(seed, index)


@entry
def shuffle(seed: np.uint64, items: Indexes, count: int) -> None:
    """Put a random choice of `count` items at the front, in random order."""
    for i in range(count):
        other = i + int(_fraction(mix(seed, i)) * (len(items) - i))
        items[i], items[other] = items[other], items[i]


@inlined
def count_draws(seed: np.uint64, rows: Indexes, draws: int, counts: Floats) -> None:
    """Draw from `rows` with replacement, and add 1 to the count of each row drawn."""
    for i in range(draws):
        counts[rows[np.uint32(_fraction(mix(seed, i)) * len(rows))]] += 1.0
