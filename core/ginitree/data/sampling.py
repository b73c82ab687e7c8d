"""Which rows each tree and fold gets. Every draw follows from the seed alone."""

import numpy as np

from ginitree.data.target import Target
from ginitree.kernels.bags import draw_bags
from ginitree.kernels.layout import Floats, Indexes
from ginitree.kernels.random import derive, shuffle
from ginitree.params import ForestParams

# Trees use the streams from 0 up, and other draws these.
FOLDS, OUTER_FOLDS, TRIALS, SHUFFLES, SEARCH, RESAMPLES, INFLUENCE, BOOSTING = range(
    2**40, 2**40 + 8
)
DATES = 2**41

# The rows or groups to draw from, and how many to draw.
_Stratum = tuple[Indexes, int]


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
    return order[np.argsort(target.strata[order].astype(np.uint16), kind="stable")]


def evenly(order: Indexes, count: int) -> Indexes:
    return np.sort(order[((np.arange(count) + 0.5) * len(order) / count).astype(np.int64)])


class Bags:
    """The weight that each tree of a forest puts on each row. Groups are drawn whole."""

    def __init__(self, target: Target, params: ForestParams) -> None:
        self._weights, self._params, self._groups = target.weights, params, target.groups
        self._labels, self._share = target.labels, params.bag_share(len(target))
        labels, sampling = target.strata, params.sampling
        self._units = len(target)
        if target.relation and self._groups is not None:
            first = target.relation.first_rows()
            self._units, labels = len(first), labels[first]
            # A group can hold several classes, so `draw` evens them out among its rows.
            sampling = "stratified" if sampling == "balanced" else sampling
        self._strata = self._stratify(np.arange(self._units, dtype=np.uint32), labels, sampling)

    def draw(self, tree: int) -> Floats:
        return np.asarray(self.draw_all(range(tree, tree + 1))[0])

    def draw_all(self, trees: range) -> Floats:
        """Shape (trees, rows)."""
        # Stream 1 and 2 of a tree's seed belong to the root's children.
        counts = self._count(self._strata, self._units, trees, 3)
        if self._groups is not None:
            counts = counts.take(self._groups, axis=1)
            for at in range(len(trees)) if self._params.sampling == "balanced" else ():
                rows, tree = np.flatnonzero(counts[at]).astype(np.uint32), trees[at : at + 1]
                strata = self._stratify(rows, self._labels[rows], "balanced")
                counts[at] = self._count(strata, counts.shape[1], tree, 3 + len(self._strata))[0]
        counts *= self._weights
        return counts

    def left_out(self, weights: Floats) -> np.ndarray:
        """Whether each row is out of a bag, as is the rest of its group."""
        if self._groups is not None and self._params.sampling == "balanced":
            weights = np.bincount(self._groups, weights)[self._groups]
        return np.asarray(weights == 0)

    def _stratify(self, units: Indexes, labels: np.ndarray, sampling: str) -> list[_Stratum]:
        size = max(1, round(self._share * len(units)))
        if sampling == "uniform":
            return [(units, size)]
        groups = [units[labels == label] for label in np.unique(labels)]
        if sampling == "stratified":
            sizes = [round(size * len(group) / len(units)) for group in groups]
        else:
            given = self._params.changed("max_samples")
            sizes = [size // len(groups) if given else min(map(len, groups))] * len(groups)
        return [(group, max(1, n)) for group, n in zip(groups, sizes, strict=True)]

    def _count(self, strata: list[_Stratum], total: int, trees: range, first_stream: int) -> Floats:
        counts, seed = np.zeros((len(trees), total)), np.uint64(self._params.random_state)
        for index, (units, size) in enumerate(strata, first_stream):
            spare, bootstrap = np.empty_like(units), bool(self._params.bootstrap)
            draw_bags(seed, trees.start, index, units, size, bootstrap, spare, counts)
        return counts
