"""Which rows each tree and fold gets. Every draw follows from the seed alone."""

import numpy as np

from ginitree.kernels.layout import Floats, Indexes
from ginitree.kernels.random import count_draws, derive, shuffle
from ginitree.params import ForestParams
from ginitree.target import Target

# Trees use the streams from 0 up, and other draws these.
FOLDS, OUTER_FOLDS, PILOTS, SHUFFLES, SEARCH, RESAMPLES = range(2**40, 2**40 + 6)


def stream(seed: int, *path: int) -> int:
    """A seed of its own for each path."""
    for index in path:
        seed = int(derive(np.uint64(seed), index))
    return seed


def shuffled(rows: np.ndarray, seed: int, count: int | None = None) -> Indexes:
    """A random choice of `count` of the rows, or all, in random order."""
    items = rows.astype(np.uint32)
    shuffle(np.uint64(seed), items, len(items) if count is None else count)
    return items[:count]


def spread(total: int, most: int) -> np.ndarray:
    """At most this many of the rows, ascending: one from each stretch, at no fixed place in it."""
    if total <= most:
        return np.arange(total)
    edges = np.arange(most + 1) * total // most
    return np.asarray(
        edges[:-1] + (np.arange(most) * 0.618033988749 % 1 * np.diff(edges)).astype(np.int64)
    )


def stratified_order(target: Target, seed: int) -> Indexes:
    """The rows class by class, and shuffled within each."""
    order = shuffled(np.arange(len(target)), seed)
    if target.classes is None:
        return order
    return order[np.argsort(target.labels[order].astype(np.uint16), kind="stable")]


def deal(order: Indexes, folds: int) -> list[Indexes]:
    return [np.sort(order[fold::folds]) for fold in range(min(folds, len(order)))]


def evenly(order: Indexes, count: int) -> Indexes:
    return np.sort(order[((np.arange(count) + 0.5) * len(order) / count).astype(np.int64)])


class Bags:
    """The weight that each tree of a forest puts on each row."""

    def __init__(self, target: Target, params: ForestParams) -> None:
        self._weights, self._params = target.weights, params
        rows, wanted = np.arange(len(target), dtype=np.uint32), params.max_samples
        size = wanted if isinstance(wanted, int) else max(1, round((wanted or 1) * len(rows)))
        self._strata = [(rows, size)]
        if params.sampling != "uniform":
            groups = [rows[target.labels == label] for label in np.unique(target.labels)]
            if params.sampling == "stratified":
                sizes = [round(size * len(group) / len(rows)) for group in groups]
            else:
                sizes = [size // len(groups) if wanted else min(map(len, groups))] * len(groups)
            self._strata = [(group, max(1, n)) for group, n in zip(groups, sizes, strict=True)]

    def draw(self, tree: int) -> Floats:
        counts = np.zeros(len(self._weights))
        for index, (rows, size) in enumerate(self._strata):
            # Stream 1 and 2 of a tree's seed belong to the root's children.
            seed = stream(self._params.random_state, tree, 3 + index)
            if self._params.bootstrap:
                count_draws(np.uint64(seed), rows, size, counts)
            else:
                counts[rows if size >= len(rows) else shuffled(rows, seed, size)] = 1.0
        counts *= self._weights
        return counts
