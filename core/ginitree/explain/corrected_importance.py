"""Corrected importance: the decrease in impurity that each feature gives on held-out rows."""

from functools import cached_property

import numpy as np

from ginitree.data import sampling
from ginitree.explain.importance import error_of_sum
from ginitree.explain.multiway_importance import MultiwayGains
from ginitree.growing.problem import Problem
from ginitree.kernels import importance as kernel
from ginitree.kernels.layout import VALUE, Floats, Tree
from ginitree.threads import yield_cpu
from ginitree.tree import operations
from ginitree.tree.joined import Joined
from ginitree.tree.predictor import Visits

# The standard error is estimated from about this many rows, summed in this many batches.
_SAMPLED_ROWS = 2000
_BATCHES = 64


class CorrectedImportance:
    """Corrected importance over trees or folds, with its standard error over samples of rows.

    The importance is a sum of one part for each held-out row, so its variance follows from the
    squares of those parts. Parts are summed into batches, half of each with its sign turned. That
    cancels their mean, and saves holding a number for each row and feature.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._sums, self._trees = np.zeros((1 + _BATCHES, len(problem.data.features))), 0
        self._squares = np.zeros(len(problem.data.features))

    @cached_property
    def _origin(self) -> float:
        """Numbers are measured from here, so that their products lose no precision."""
        target = self._problem.target
        is_plain = not (target.classes or self._problem.kind.has_exposures)
        return float(np.average(target.numbers, weights=target.weights)) if is_plain else 0.0

    @cached_property
    def _vectors(self) -> Floats:
        """The vector of each class, or a single 1 for a number."""
        return self._problem.kind.as_vectors(np.eye(len(self._problem.kind.classes) or 1))

    @cached_property
    def _truths(self) -> kernel.Truths:
        problem, target = self._problem, self._problem.target
        rows = np.zeros(len(target), kernel.ROW)
        rows["label"] = target.labels if target.classes else 0
        rows["amount"] = 1.0 if target.classes else target.numbers - self._origin
        rows["weight"] = problem.split_weights(slice(None))
        rows["factor"], rows["batch"] = self._sample()
        labels, columns = np.nonzero(self._vectors)
        entries = np.zeros(len(labels), VALUE)
        entries["label"], entries["amount"] = columns, self._vectors[labels, columns]
        starts = np.searchsorted(labels, np.arange(len(self._vectors) + 1))
        return kernel.Truths(rows, starts.astype(np.uint32), entries)

    def _sample(self) -> tuple[Floats, np.ndarray]:
        """Each row's factor, which is 0 if it is not in the sample, and its batch."""
        problem, target = self._problem, self._problem.target
        units = np.arange(len(target)) if target.groups is None else target.groups
        count = int(units.max()) + 1
        labels = np.zeros(count, np.int64)
        labels[units] = target.strata
        # Each class gets its share of the sample, so that a rare one is not missed.
        sizes = np.bincount(labels)
        chance = np.minimum(_SAMPLED_ROWS / np.count_nonzero(sizes) / sizes[labels], 1.0)
        seed = sampling.stream(problem.params.random_state, sampling.INFLUENCE)
        draws = sampling.shuffled(np.arange(count), seed)
        factors = np.where(draws // _BATCHES % 2, 1, -1) / np.sqrt(chance)
        return (factors * (draws < chance * count))[units], (draws % _BATCHES)[units]

    def of_trees(self, trees: Joined, held_out: Visits) -> Floats:
        """(trees, 1 + batches, features): each tree's importances, then its rows' parts of them.

        A tree with multiway splits must come alone.
        """
        tree, truths = trees.tree, self._truths
        roots = np.append(trees.roots, len(tree.nodes)).astype(np.uint32)
        result, means = np.zeros((len(trees.roots), *self._sums.shape)), self._means(tree)
        terms = np.empty(len(means), kernel.TERMS)
        sums = np.zeros((len(means), means.shape[1] + 1))
        kernel.sum_held_out(tree.nodes, truths, *held_out, terms, sums)
        yield_cpu()
        if operations.has_hidden_nodes(tree):
            [own] = result
            tree = self._add_multiway(tree, means, sums, held_out, own)
        # A held-out rate of little exposure can be vast, so it counts only by that exposure.
        kernel.add_gains(tree, roots, means, sums, self._problem.kind.has_exposures, terms, result)
        kernel.add_row_parts(tree, roots, means, sums, terms, truths, *held_out, result)
        return result

    def _means(self, tree: Tree) -> Floats:
        """The mean vector of each node's training rows, as the criterion saw them after costs."""
        kind, data = self._problem.kind, self._problem.data
        if kind.has_exposures:
            return kind.leaf_values.means(tree)[:, :1].copy()
        factors = data.split_factor / np.where(data.leaf_factor > 0, data.leaf_factor, 1.0)
        means = np.zeros((len(tree.nodes), kind.n_outputs))
        kernel.average_leaves(tree, factors, self._origin, means)
        return np.ascontiguousarray(kind.as_vectors(means))

    def _add_multiway(
        self, tree: Tree, means: Floats, sums: Floats, held_out: Visits, out: Floats
    ) -> Tree:
        """Adds the multiway splits to `out`, and returns the tree without them."""
        if self._problem.kind.has_exposures:
            tree = tree._replace(nodes=operations.copy_records(tree.nodes))
            tree.nodes["weight"] = sums[:, -1]
        table, multiway = self._truths.rows, MultiwayGains(tree, means, sums)
        sampled = held_out.take(np.flatnonzero(table["factor"][held_out.rows]))
        rows = table[sampled.rows]
        truths = rows["amount"][:, None] * self._vectors[rows["label"]]
        factors = sampled.shares * rows["weight"] * rows["factor"]
        multiway.add_decreases(out[0])
        multiway.add_row_parts(sampled.leaves, truths, factors, rows["batch"], out[1:])
        return multiway.binary_part

    def add(self, of_trees: Floats) -> None:
        """One tree at a time, so that the sums do not depend on how trees were grouped."""
        for of_tree in of_trees.reshape(-1, *self._sums.shape):
            self._sums += of_tree
            self._squares += of_tree[0] ** 2
            self._trees += 1

    def estimate(self) -> Floats:
        """(2, features): the importances and their standard errors."""
        mean, *batches = self._sums / self._trees
        squares = np.square(batches).sum(axis=0)
        between_trees = (self._squares / self._trees - mean**2) / max(self._trees - 1, 1)
        return np.array([mean, error_of_sum(mean, squares, between_trees)])
