"""Prediction from trees laid out for speed."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from math import ceil
from typing import NamedTuple

import numpy as np

from ginitree.data.columns import Feature
from ginitree.data.encoding import as_matrix
from ginitree.kernels import layout
from ginitree.kernels import predict as kernel
from ginitree.kernels.compiler.byte_vectors import BLOCK_ROWS
from ginitree.kernels.layout import Floats, Indexes, Tree
from ginitree.kernels.predict import MAX_PAIRS, Packed
from ginitree.threads import share, thread_count, yield_cpu
from ginitree.tree import operations
from ginitree.tree.compact import CompactTrees, bytes_of, sizes_of
from ginitree.tree.inference import Inference, missing_rule
from ginitree.tree.joined import Joined, joined_parts
from ginitree.tree.leaf_values import LeafValues
from ginitree.tree.monotone import Monotone
from ginitree.tree.output import MEAN, Combination
from ginitree.tree.smoothing import Smoothing
from ginitree.tree.sweeper import Sweeper
from ginitree.tree.topology import stored_depth

# The rows that go through all trees together: enough to pay for reading each tree from memory.
_BLOCK_CELLS = 2**16
_LEAST_BLOCK_ROWS = 64
_LEAST_SWEPT_TREES = 8
# A sweep has this many steps for what `thread_count` calls a cell.
_STEPS_A_CELL = 25
_ROWS_A_TURN = 4096
_VISITS_A_TURN = 2**20


class Visits(NamedTuple):
    """Rows and the leaves they reach. With fractional routing a row can reach many."""

    rows: Indexes
    leaves: Indexes
    shares: Floats

    def take(self, which: np.ndarray | slice) -> Visits:
        return Visits(self.rows[which], self.leaves[which], self.shares[which])

    @classmethod
    def joined(cls, parts: Sequence[Visits]) -> Visits:
        if len(parts) == 1:
            return parts[0]
        none = np.empty(0, np.uint32), np.empty(0, np.uint32), np.empty(0)
        return cls(*map(np.concatenate, zip(none, *parts, strict=True)))


class Predictor:
    """Takes rows down some trees, and combines the leaves that they reach into raw outputs."""

    def __init__(
        self,
        members: Sequence[Tree],
        features: Sequence[Feature],
        leaf_values: LeafValues,
        inference: Inference,
        combination: Combination = MEAN,
        class_factors: Floats | None = None,
        directions: np.ndarray | None = None,
    ) -> None:
        """`class_factors` is what weights, priors or balanced bags put on each class in a leaf.

        With monotone `directions`, each tree's leaves are put in order.
        """
        self._class_factors = class_factors
        reweighted = class_factors is not None or inference.costs is not None
        self._is_reweighted = reweighted and leaf_values.are_shares
        self.features, self.leaf_values, self.combination = features, leaf_values, combination
        self.missing = missing_rule(inference.missing)
        # Leaves of a single class share one packed output for that class, unless they are scaled.
        is_plain = leaf_values.are_shares and combination.weights is None
        self.n_pure_outputs = leaf_values.width if is_plain else 0
        # Surrogates and fractions are followed through the trees themselves.
        self._opens = self.missing != layout.LEARN and isinstance(members, CompactTrees)
        self.trees = list(members) if self._opens else members
        self.n_trees = len(members)
        self.smoothing = Smoothing.of(inference)
        self._monotone = None
        if directions is not None and directions.any():
            self._monotone = Monotone(features, directions, self.missing)

    @cached_property
    def packed(self) -> Packed:
        """The trees as the kernels read them. Each leaf is smoothed, and has its tree's weight."""
        sizes, n_pure = sizes_of(self.trees), self.n_pure_outputs
        nodes, _, levels, values = sizes.sum(axis=0).tolist()
        if self.has_dense_leaves:
            values = (nodes + len(sizes)) // 2 * self.leaf_values.width
        # Room for the worst case. Memory is only taken where it is written.
        room = Packed(
            np.empty(nodes, kernel.STEP),
            operations.starts(sizes[:, 0]).astype(np.uint32),
            np.empty(kernel.WORDS_A_LEVEL * levels, np.uint32),
            np.empty(n_pure + values, layout.VALUE),
            kernel.NUMBERS,
        )
        room.outputs["label"][:n_pure], room.outputs["amount"][:n_pure] = range(n_pure), 1
        used, weights = np.array([0, n_pure, kernel.NUMBERS], np.uint32), self.combination.weights
        for first, (tree, roots) in self._parts():
            if weights is not None:
                counts = np.add.reduceat(tree.nodes["n_values"], roots, dtype=np.int64)
                tree = tree._replace(values=operations.copy_records(tree.values))
                tree.values["amount"] *= np.repeat(weights[first : first + len(roots)], counts)
            kernel.pack(tree, self._n_levels, n_pure > 0, int(room.roots[first]), used, room)
        levels, values, needs = used.tolist()
        return Packed(room.steps, room.roots, room.levels[:levels], room.outputs[:values], needs)

    def _parts(self) -> Iterator[tuple[int, Joined]]:
        """As `joined_parts`, with the values that `packed` starts from."""
        if self.has_dense_leaves:
            return _one_by_one(map(self._with_dense_leaves, self.trees))
        return joined_parts(self.trees)

    @cached_property
    def _n_levels(self) -> Indexes:
        return np.array([len(f.categories or ()) for f in self.features], np.uint32)

    @cached_property
    def sweeper(self) -> Sweeper | None:
        """The second layout, for batches. A few trees would not repay ranking the cells."""
        if self.missing != layout.LEARN or self.n_trees < _LEAST_SWEPT_TREES:
            return None
        return Sweeper(self.trees, self.packed, self._n_levels, self.leaf_values.width)

    @property
    def nbytes(self) -> int:
        """Beyond the trees that it was given."""
        opened = bytes_of(self.trees) if self._opens else 0
        swept = self.sweeper.nbytes if self.sweeper else 0
        return opened + swept + sum(array.nbytes for array in self.packed[:4])

    @cached_property
    def has_dense_leaves(self) -> bool:
        """Whether every output of every leaf is worked out here, and not by the packing kernel."""
        scaled_shares = self.leaf_values.are_shares and not self.n_pure_outputs
        return scaled_shares or self.smoothing.changes(self.leaf_values) or bool(self._monotone)

    def node_outputs(self, tree: Tree) -> Floats:
        """What each node answers, before its tree's weight. Shape (nodes, outputs)."""
        outputs = self.smoothing.outputs(tree, self.leaf_values)
        return self._monotone.pooled(tree, outputs) if self._monotone else outputs

    def _with_dense_leaves(self, tree: Tree) -> Tree:
        nodes, leaf = operations.copy_records(tree.nodes), tree.nodes["left"] == 0
        means = self.node_outputs(tree)[leaf]
        values = np.zeros(means.shape, layout.VALUE)
        values["label"] = np.arange(means.shape[1])
        values["amount"] = np.maximum(means, 0.0) if self.leaf_values.are_shares else means
        nodes["n_values"] = leaf * means.shape[1]
        nodes["first_value"] = operations.starts(nodes["n_values"])
        return tree._replace(nodes=nodes, values=values.ravel())

    def raw_outputs(
        self, matrix: Floats, threads: int | None = 1, then: Callable[[Floats], Floats] = np.asarray
    ) -> Floats:
        """For a matrix with a column for each feature. Shape (rows, outputs).

        `then` transforms each block of rows, on the thread that has it in its cache.
        """
        matrix = as_matrix(matrix, len(self.features))
        out = np.zeros((len(matrix), self.leaf_values.width))
        block = max(_LEAST_BLOCK_ROWS, _BLOCK_CELLS // (matrix.shape[1] + out.shape[1]))
        cells, unit = len(matrix) * self.n_trees, 1
        if len(matrix) > 1 and self.sweeper and self.sweeper.pays(min(len(matrix), BLOCK_ROWS)):
            block, unit = self.sweeper.most_rows(block), BLOCK_ROWS
            cells = int(len(matrix) * self.sweeper.row_work / _STEPS_A_CELL)
        threads = thread_count(threads, cells)
        if threads > 1:  # Each thread gets as many blocks as the others.
            count = threads * ceil(len(matrix) / threads / block)
            block = unit * ceil(len(matrix) / count / unit)
        if len(matrix) <= block:
            return then(self._combined(matrix, out))

        def fill(start: int) -> None:
            rows = slice(start, start + block)
            out[rows] = then(self._combined(matrix[rows], out[rows]))

        share(fill, range(0, len(matrix), block), threads)
        return out

    def _combined(self, matrix: Floats, out: Floats) -> Floats:
        self._add_trees(matrix, out)
        return self.combination.raw(out, self.n_trees)

    def _add_trees(self, matrix: Floats, out: Floats) -> None:
        if len(matrix) == 0:
            return
        if len(matrix) > 1 and self.sweeper and self.sweeper.pays(len(matrix)):
            self.sweeper.add_trees(matrix, out)
            return
        if self.missing == layout.LEARN:
            pairs = np.empty((4, MAX_PAIRS), np.uint32)
            kernel.sum_trees(self.packed, matrix.ravel(), pairs, out)
            return
        rows = np.arange(len(matrix), dtype=np.uint32)
        for index in range(self.n_trees):
            for visits in self.visits(matrix, rows, index):
                self.add(visits, out, index)

    def visits(self, matrix: Floats, rows: Indexes, index: int = 0) -> Iterator[Visits]:
        """The leaves of one tree that the ascending `rows` reach, a bounded number at a time."""
        assert matrix.shape[1] == len(self.features)
        if self.missing == layout.LEARN:
            leaves, pairs = np.empty(len(rows), np.uint32), np.empty((4, MAX_PAIRS), np.uint32)
            for start in range(0, len(rows), _ROWS_A_TURN):
                turn, width = slice(start, start + _ROWS_A_TURN), matrix.shape[1]
                kernel.find_leaves(
                    self.packed, index, matrix.ravel(), width, rows[turn], pairs, leaves[turn]
                )
                yield_cpu()
            yield Visits(rows, leaves, np.ones(len(rows)))
            return
        tree, room = self.trees[index], len(rows)
        if self.missing == layout.FRACTIONAL:
            room = min(4 * room, _VISITS_A_TURN) + len(tree.nodes)
        while len(rows):
            found = Visits(np.empty(room, np.uint32), np.empty(room, np.uint32), np.empty(room))
            done, count = kernel.walk_rows(tree, self.missing, matrix, rows, *found)
            yield Visits(found.rows[:count], found.leaves[:count], found.shares[:count])
            rows = rows[done:]

    def all_visits(self, matrix: Floats, rows: Indexes, index: int = 0) -> Visits:
        return Visits.joined(list(self.visits(matrix, rows, index)))

    def add(self, visits: Visits, out: Floats, index: int = 0) -> None:
        """Add one tree's outputs to the rows of `out` that visited it."""
        kernel.add_outputs(self.packed, index, *visits, out)

    @cached_property
    def depth(self) -> int:
        """The most steps that a kernel takes from a root to a leaf."""
        return max(map(stored_depth, self.trees))

    def covers(self) -> Iterator[tuple[int, Joined]]:
        """As `joined_parts`, with nodes that weigh what their rows did before any class factor."""
        if not self._is_reweighted:
            return joined_parts(self.trees)
        return _one_by_one(map(self._without_factors, self.trees))

    def _without_factors(self, tree: Tree) -> Tree:
        amounts, nodes = tree.values["amount"], operations.copy_records(tree.nodes)
        if self._class_factors is not None:
            amounts = amounts / np.maximum(self._class_factors[tree.values["label"]], 1e-100)
        sums = operations.node_sums(tree, operations.value_nodes(tree), 0, amounts, 1)
        nodes["weight"] = sums[:, 0]
        return tree._replace(nodes=nodes)

    @cached_property
    def expected(self) -> Floats:
        """The mean raw output over the training weight."""
        total = np.zeros((1, self.leaf_values.width))
        for first, part in self.covers():
            nodes = part.tree.nodes
            leaves = np.flatnonzero(nodes["left"] == 0).astype(np.uint32)
            shares = nodes["weight"][leaves] / nodes["weight"][part.roots][part.owners[leaves]]
            self.add(Visits(np.zeros_like(leaves), leaves, shares), total, first)
        return np.asarray(self.combination.raw(total, self.n_trees)[0])


def _one_by_one(trees: Iterable[Tree]) -> Iterator[tuple[int, Joined]]:
    return enumerate(map(Joined.alone, trees))
