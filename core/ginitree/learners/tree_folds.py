"""One fold of a single tree's validation: what its held-out rows lose at each size."""

from itertools import pairwise

import numpy as np

from ginitree.growing.problem import Problem
from ginitree.kernels.layout import Floats, Indexes, Tree
from ginitree.kernels.prune import add_losses, squared_losses
from ginitree.tree import operations
from ginitree.tree.predictor import Visits
from ginitree.tree.pruning import Path, Risk
from ginitree.tree.smoothing import Smoothing, clear_splits

# With fractional routing, about this many numbers are held at once.
_CELLS_A_TURN = 2**22


class Fold:
    """A tree grown without some rows, and where those rows land in it.

    An alpha below zero stands for the tree as it was grown.
    """

    def __init__(self, problem: Problem, tree: Tree, held_out: Indexes) -> None:
        self.problem, self.tree, self.rows = problem, tree, held_out
        self.path = Path(tree, problem.risk)
        self.visits = problem.predictor(tree).all_visits(problem.source.matrix, held_out)
        self._is_fractional = len(self.visits.rows) > len(held_out)

    def squared_errors(self, candidates: list[Smoothing], alphas: Floats) -> Floats:
        """Held-out squared error or deviance, up to a constant. Shape (candidates, alphas).

        The candidates differ only in strength.
        """
        problem, tree, kind = self.problem, self.tree, self.problem.kind
        risk, cap = kind.risk("brier"), problem.outliers.cap
        if self._is_fractional:
            return self._of_averages(candidates, alphas, risk, cap)[:, 0]
        if cap < np.inf or risk.name == "deviance":
            return np.array([self.loss_sums(each, alphas, risk, cap)[0] for each in candidates])
        means, (rows, leaves, shares) = kind.leaf_values.means(tree), self.visits
        weights = shares * problem.leaf_weights(rows)
        sums = kind.vector_sums(tree, leaves, problem.target.truth[rows], weights, means[0])
        means = kind.centred(means)
        losses = np.empty((len(candidates), len(means)))
        limits = candidates[0].limits(tree, means, kind.leaf_values)
        for smoothing, by_node in zip(candidates, losses, strict=True):
            outputs = smoothing.apply(tree, means, kind.leaf_values, limits)
            squared_losses(kind.as_vectors(outputs), sums, by_node)
        return self._over_leaves(losses, alphas)

    def loss_sums(self, smoothing: Smoothing, alphas: Floats, risk: Risk, cap: float) -> Floats:
        """(3, alphas): Σ w l, Σ w² l and Σ w² l² over the held-out rows. l is at most `cap`."""
        if self._is_fractional:
            return np.asarray(self._of_averages([smoothing], alphas, risk, cap)[0])
        target, (rows, leaves, _) = self.problem.target, self.visits
        table = smoothing.outputs(self.tree, risk.leaf_values)
        table, truth = risk.node_table(table), target.arrays(rows)
        sums, weights = np.zeros((len(table), 3)), self.problem.leaf_weights(rows)
        add_losses(operations.parents(self.tree), table, leaves, *truth, weights, cap, sums)
        return self._over_leaves(sums.T, alphas)

    def pruned(self, alpha: float | None, trusted_rows: int | None) -> tuple[Tree, Visits]:
        """The tree at this penalty, with its clear splits if `trusted_rows` is given."""
        if alpha is None:
            return self.tree, self.visits
        values = self.problem.kind.leaf_values
        kept = trusted_rows is not None and clear_splits(self.tree, values, trusted_rows)
        tree, places = self.path.subtree(self.path.step_at(alpha), kept)
        return tree, self.visits._replace(leaves=places[self.visits.leaves])

    def _over_leaves(self, by_node: Floats, alphas: Floats) -> Floats:
        grown = by_node[:, self.tree.nodes["left"] == 0].sum(axis=1, keepdims=True)
        by_step = np.hstack([grown, [self.path.over_leaves(row) for row in by_node]])
        return by_step[:, self.path.step_at(alphas) + 1]

    def _of_averages(
        self, candidates: list[Smoothing], alphas: Floats, risk: Risk, cap: float
    ) -> Floats:
        """`loss_sums` of each candidate, for rows that reach several leaves."""
        rows, depth = self.visits.rows, int(self.tree.nodes["depth"].max()) + 1
        size = max(_CELLS_A_TURN // (depth * risk.leaf_values.width), 1)
        starts = np.unique(np.searchsorted(rows, rows[::size])).tolist()
        tables = [smoothing.outputs(self.tree, risk.leaf_values) for smoothing in candidates]
        changes = np.zeros((len(tables), 3, len(self.path.alphas) + 1))
        for start, end in pairwise([*starts, len(rows)]):
            moves = _Moves(self, self.visits.take(slice(start, end)))
            changes += [moves.loss_changes(table, risk, cap) for table in tables]
        return np.cumsum(changes, axis=2)[:, :, self.path.step_at(alphas) + 1]


class _Moves:
    """At the step that prunes a split, a row's share in each child moves up to the parent.

    An event is a row and a step that changes its output. Step 0 puts the shares in the leaves.
    """

    def __init__(self, fold: Fold, visits: Visits) -> None:
        self._problem, self._width = fold.problem, len(fold.path.alphas) + 1
        self._visits, self._parents = visits, operations.parents(fold.tree)
        self._passed = _passed_nodes(fold.tree, self._parents, visits)
        steps = fold.path.leaf_from[self._parents[self._passed.leaves]] + 1
        keys = np.concatenate([visits.rows, self._passed.rows]).astype(np.int64) * self._width
        keys[len(visits.rows) :] += steps
        events, self._places = np.unique(keys, return_inverse=True)
        self._rows, self._steps = np.divmod(events, self._width)

    def loss_changes(self, table: Floats, risk: Risk, cap: float) -> Floats:
        """(3, 1 + steps): what each step changes in the sums, with these outputs by node."""
        visits, passed, rows, steps = self._visits, self._passed, self._rows, self._steps
        rises = table[self._parents] - table
        moves = np.concatenate([table[visits.leaves], rises[passed.leaves]])
        moves *= np.concatenate([visits.shares, passed.shares])[:, None]
        moved = np.column_stack([np.bincount(self._places, each) for each in moves.T])
        # Each row ends with the root's output, so taking that off restarts the running sum.
        moved[np.flatnonzero(steps == 0)[1:]] -= table[0]
        losses = risk.row_losses(np.cumsum(moved, axis=0), self._problem.target.truth[rows])
        weights, losses = self._problem.leaf_weights(rows), np.minimum(losses, cap)
        sums = np.array([weights * losses, weights**2 * losses, (weights * losses) ** 2])
        sums[:, 1:] -= sums[:, :-1] * (steps[1:] > 0)
        return np.array([np.bincount(steps, row, self._width) for row in sums])


def _passed_nodes(tree: Tree, parents: Indexes, visits: Visits) -> Visits:
    """Each node below the root that a row passes, once, with the row's whole share in it."""
    depths, count = tree.nodes["depth"][visits.leaves], len(parents)
    levels, below = [], Visits.joined([])
    for depth in range(int(depths.max()), 0, -1):
        rows, nodes, shares = Visits.joined([visits.take(np.flatnonzero(depths == depth)), below])
        keys = rows.astype(np.int64) * count + nodes
        _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
        levels.append(level := Visits(rows[firsts], nodes[firsts], np.bincount(places, shares)))
        below = level._replace(leaves=parents[level.leaves])
    return Visits.joined(levels)
