"""Prediction from trees laid out for speed."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ginitree import trees
from ginitree.columns import Feature
from ginitree.errors import InputError
from ginitree.kernels import layout
from ginitree.kernels import predict as kernel
from ginitree.kernels.layout import Floats, Indexes, Tree
from ginitree.kernels.predict import LANES, Outputs, Packed
from ginitree.kernels.structure import write_outputs
from ginitree.params import Params
from ginitree.threads import share, thread_count

# The rows that go through all trees together: enough to pay for reading each tree from memory.
_BLOCK_CELLS = 2**16
_VISITS_A_TURN = 2**20


class Visits(NamedTuple):
    """Rows and the leaves they reach. With fractional routing a row can reach many."""

    rows: Indexes
    leaves: Indexes
    shares: Floats

    @classmethod
    def none(cls) -> "Visits":
        return cls(np.empty(0, np.uint32), np.empty(0, np.uint32), np.empty(0))


class Predictor:
    """Averages the outputs of some trees: class shares, or with no classes the mean target."""

    def __init__(
        self, members: Sequence[Tree], features: Sequence[Feature], n_classes: int, params: Params
    ) -> None:
        self.trees, self.features, self.n_classes = members, features, n_classes
        self.missing = missing_rule(params)
        self.smoothing = 0.0 if params.smoothing == "auto" else params.smoothing
        self._roots = trees.starts(np.array([len(tree.nodes) for tree in members])).tolist()
        self._size = self._roots[-1] + len(members[-1].nodes)

    @cached_property
    def packed(self) -> Packed:
        steps = np.empty(self._size, kernel.STEP)
        n_levels = np.array([len(f.categories or ()) for f in self.features], np.uint32)
        room = kernel.WORDS_A_LEVEL * sum(len(tree.levels) for tree in self.trees)
        levels, used, needs = np.empty(1 + room, np.uint32), 1, kernel.NUMBERS
        for tree, root in zip(self.trees, self._roots, strict=True):
            its_needs, used = kernel.pack(tree, n_levels, root, used, steps, levels)
            needs = max(needs, its_needs)
        return Packed(steps, np.array(self._roots, np.uint32), levels[:used].copy(), needs)

    @cached_property
    def outputs(self) -> Outputs:
        members = [self._with_smoothed_values(tree) for tree in self.trees]
        size = sum(len(tree.values) for tree in members)
        outputs = Outputs(
            np.zeros(self._size + 1, np.uint32), np.empty(size, np.uint32), np.empty(size)
        )
        for tree, root in zip(members, self._roots, strict=True):
            write_outputs(tree, self.n_classes > 0, root, int(outputs.first[root]), outputs)
        return outputs

    def _with_smoothed_values(self, tree: Tree) -> Tree:
        if not self.smoothing:
            return tree
        nodes, leaf = trees.copy_records(tree.nodes), tree.nodes["left"] == 0
        means = trees.smoothed(tree, trees.node_means(tree, self.n_classes), self.smoothing)[leaf]
        values = np.zeros(means.shape, layout.VALUE)
        values["label"] = np.arange(means.shape[1])
        values["amount"] = np.maximum(means, 0.0) if self.n_classes else means
        nodes["n_values"] = leaf * means.shape[1]
        nodes["first_value"] = trees.starts(nodes["n_values"])
        return tree._replace(nodes=nodes, values=values.ravel())

    def average(self, matrix: Floats, threads: int | None = 1) -> Floats:
        """(rows, outputs) for a matrix with a column for each feature."""
        matrix = as_matrix(matrix, len(self.features))
        out = np.zeros((len(matrix), self.n_classes or 1))
        block = max(LANES, _BLOCK_CELLS // (matrix.shape[1] + out.shape[1]))
        threads = thread_count(threads, len(matrix) * len(self.trees))
        if threads > 1:
            block = min(block, -(-len(matrix) // threads))
        if len(matrix) <= block:
            self._add_trees(matrix, out)
        else:
            blocks = [slice(start, start + block) for start in range(0, len(matrix), block)]
            share(lambda rows: self._add_trees(matrix[rows], out[rows]), blocks, threads)
        if len(self.trees) > 1:
            out /= len(self.trees)
        return out

    def _add_trees(self, matrix: Floats, out: Floats) -> None:
        if len(matrix) == 0:
            return
        if self.missing == layout.LEARN:
            lanes = np.empty((4, LANES), np.uint32)
            kernel.sum_trees(self.packed, self.outputs, matrix.ravel(), lanes, out)
            return
        rows = np.arange(len(matrix), dtype=np.uint32)
        for index in range(len(self.trees)):
            for visits in self.visits(matrix, rows, index):
                self.add(visits, out, index)

    def visits(self, matrix: Floats, rows: Indexes, index: int = 0) -> Iterator[Visits]:
        """The leaves of one tree that the ascending `rows` reach, a bounded number at a time."""
        tree = self.trees[index]
        if self.missing == layout.LEARN:
            leaves, lanes = np.empty(len(rows), np.uint32), np.empty((4, LANES), np.uint32)
            kernel.find_leaves(
                self.packed, index, matrix.ravel(), matrix.shape[1], rows, lanes, leaves
            )
            yield Visits(rows, leaves, np.ones(len(rows)))
            return
        room = len(rows)
        if self.missing == layout.FRACTIONAL:
            room = min(4 * room, _VISITS_A_TURN) + len(tree.nodes)
        while len(rows):
            found = Visits(np.empty(room, np.uint32), np.empty(room, np.uint32), np.empty(room))
            done, count = kernel.wander(tree, self.missing, matrix, rows, *found)
            yield Visits(found.rows[:count], found.leaves[:count], found.shares[:count])
            rows = rows[done:]

    def all_visits(self, matrix: Floats, rows: Indexes) -> Visits:
        parts = list(self.visits(matrix, rows))
        return (
            parts[0] if len(parts) == 1 else Visits(*map(np.concatenate, zip(*parts, strict=True)))
        )

    def add(self, visits: Visits, out: Floats, index: int = 0) -> None:
        """Add one tree's outputs to the rows of `out` that visited it."""
        kernel.add_outputs(self.outputs_of(index), *visits, out)

    def outputs_of(self, index: int) -> Outputs:
        """The outputs under one tree's own node numbers."""
        return self.outputs._replace(first=self.outputs.first[self._roots[index] :])

    @cached_property
    def depth(self) -> int:
        return max(int(tree.nodes["depth"].max()) for tree in self.trees)

    @cached_property
    def expected(self) -> Floats:
        """The mean output over the training weight."""
        total = np.zeros((1, self.n_classes or 1))
        for index, tree in enumerate(self.trees):
            leaves = np.flatnonzero(tree.nodes["left"] == 0).astype(np.uint32)
            shares = tree.nodes["weight"][leaves] / tree.nodes[0].weight
            self.add(Visits(np.zeros_like(leaves), leaves, shares), total, index)
        return np.asarray(total[0] / len(self.trees))


def as_matrix(matrix: Floats, width: int) -> Floats:
    """In the one layout that the kernels are compiled for, and of the width that they trust."""
    matrix = np.ascontiguousarray(matrix, np.float64)
    if matrix.ndim != 2 or matrix.shape[1] != width:
        raise InputError(f"Give {width} columns, not shape {matrix.shape}.")
    return matrix if matrix.flags.writeable else matrix.copy()


def missing_rule(params: Params) -> int:
    # Imputed gaps are filled in for growing, and afterwards follow a fixed side like learned ones.
    rules = {"surrogate": layout.SURROGATE, "fractional": layout.FRACTIONAL}
    return rules.get(params.missing, layout.LEARN)


def decide(probabilities: Floats, costs: Floats | None) -> np.ndarray:
    """The likeliest class of each row, or the cheapest. A tie goes to the first."""
    if costs is None:
        return np.asarray(probabilities.argmax(axis=1))
    # Not a matrix product, whose rounding can depend on the size of the batch.
    expected = np.zeros_like(probabilities)
    for actual, row in enumerate(costs):
        expected += probabilities[:, actual, None] * row
    return np.asarray(
        (expected <= expected.min(axis=1, keepdims=True) * (1 + 1e-12)).argmax(axis=1)
    )
