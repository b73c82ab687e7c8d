"""The searches of one fit with growth "optimal", and each one's share of the budget."""

import numpy as np

from ginitree.growing.optimal.tree import FOLDS_SHARE, optimal_tree
from ginitree.growing.problem import Problem
from ginitree.kernels.layout import Tree
from ginitree.learners.fitted import Fitted
from ginitree.progress import Meter, Progress
from ginitree.threads import thread_count

# For the second search, if validation chooses a smaller tree.
_SMALLER_SHARE = 0.1


class OptimalSearch:
    def __init__(self, validates: bool, progress: Progress | None) -> None:
        self._meter = Meter(progress, 1)
        self._share = 1 - (FOLDS_SHARE + _SMALLER_SHARE) * validates
        self.folds_progress = self._meter.task(FOLDS_SHARE)

    def grow(self, problem: Problem) -> Tree:
        self._problem, self._tree = problem, self._search(problem, self._share, None)
        return self._tree

    def finish(self, fitted: Fitted) -> None:
        """A pruned optimal tree need not be the best of its size, so that size is searched too."""
        [pruned], problem = fitted.trees, self._problem
        if len(pruned.nodes) < len(self._tree.nodes):
            leaves = (len(pruned.nodes) + 1) // 2
            limit = {"max_leaf_nodes": leaves} if leaves > 1 else {"max_depth": 0}
            fitted.trees = [self._search(problem.with_params(**limit), _SMALLER_SHARE, pruned)]
        fitted.chosen["max_depth"] = problem.params.max_depth
        fitted.figures["optimality"] = np.array(list(self._optimality.model_dump().values()), float)

    def _search(self, problem: Problem, share: float, start: Tree | None) -> Tree:
        progress = self._meter.task(share)
        # The search reads the table about once for each row, so small tables need threads too.
        cells = len(problem) ** 2 * len(problem.data.features)
        threads = thread_count(problem.requested_threads, cells)
        tree, self._optimality = optimal_tree(
            problem, problem.target.weights, share, threads, progress, start
        )
        progress(1.0)
        return tree
