"""Growing trees on bags of rows, with out-of-bag predictions and importances along the way."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from operator import call
from typing import NamedTuple

import numpy as np

from ginitree.data import sampling
from ginitree.data.folds import Split
from ginitree.explain.corrected_importance import CorrectedImportance
from ginitree.growing.problem import Problem
from ginitree.growing.strategies import grower_for
from ginitree.kernels.layout import MULTIWAY, Floats, Indexes, Tree
from ginitree.learners.fitted import Fitted, HeldOut
from ginitree.params import ForestParams
from ginitree.progress import Meter
from ginitree.threads import in_order, yield_cpu
from ginitree.tree.compact import CompactTrees, EncodedTree
from ginitree.tree.joined import Joined
from ginitree.tree.predictor import Predictor, Visits
from ginitree.tree.pruning import Path
from ginitree.tree.votes import Ballots, Votes

# Small trees are drawn, handed to threads and scored in groups, because the Python of each such
# step costs about as much as a tree. A group has at most so many rows, and rows times outputs.
_ROWS_A_GROUP, _OUTPUTS_A_GROUP = 30_000, 500_000


class Members(NamedTuple):
    """Some trees, and the results for their out-of-bag rows if those were asked for."""

    encoded: list[EncodedTree]
    ballots: Ballots | None = None
    corrected: Floats | None = None  # As from `CorrectedImportance.of_trees`.


def grow_members(
    problem: Problem, indexes: range, meter: Meter, split: Split | None = None
) -> Iterator[Members]:
    """With a `split`, bags are drawn from its fitted rows, and every tree scores the held-out."""
    # Each of several threads gets a few tasks, so that they finish together.
    least = 1 if problem.threads == 1 else 4 * problem.threads
    return in_order(call, member_tasks(problem, indexes, meter, split, least), problem.threads)


def member_tasks(
    problem: Problem, indexes: range, meter: Meter, split: Split | None, least: int
) -> list[Callable[[], Members]]:
    """The work of `grow_members`, in at least so many tasks if there are enough trees."""
    params, target = problem.params, problem.target
    assert isinstance(params, ForestParams)
    grower = grower_for(problem)
    bags = sampling.Bags(target.take(split.fitted) if split else target, params)
    # Rows that are out of a bag have later rows in it, so by time they are no test.
    scores = params.scores_own_rows and (split is not None or not target.by_time)
    importance = CorrectedImportance(problem) if scores and params.self_evaluation else None

    def grown(index: int, weights: Floats) -> Tree:
        advance = meter.task()
        if split:
            weights = np.asarray(np.bincount(split.fitted, weights, len(problem)), float)
        yield_cpu()
        tree = grower.grow_in_place(weights, sampling.stream(params.random_state, index), advance)
        if params.ccp_alpha is not None:
            path = Path(tree, problem.risk)
            tree, _ = path.subtree(path.step_at(params.ccp_alpha))
        advance(1.0)
        return tree

    def members(group: range) -> Members:
        drawn, encoded = bags.draw_all(group), []
        for index, weights in zip(group, drawn, strict=True):
            encoded.append(EncodedTree.of(tree := grown(index, weights)))
        if not scores:
            return Members(encoded)
        rows = [split.held_out if split else bags.left_out(each).nonzero()[0] for each in drawn]
        trees = CompactTrees(encoded) if len(group) > 1 else [tree]
        return Members(encoded, *_scored(problem, trees, rows, importance))

    size = max(min(_largest_group(problem), math.ceil(len(indexes) / least)), 1)
    return [partial(members, indexes[at : at + size]) for at in range(0, len(indexes), size)]


def _largest_group(problem: Problem) -> int:
    if (problem.data.features["kind"] == MULTIWAY).any():
        return 1
    return min(_ROWS_A_GROUP, _OUTPUTS_A_GROUP // problem.kind.n_outputs) // len(problem)


def _scored(
    problem: Problem,
    trees: Sequence[Tree],
    held_out: list[np.ndarray],
    importance: CorrectedImportance | None,
) -> tuple[Ballots, Floats | None]:
    """`held_out` has the rows for each tree."""
    predictor = problem.forest_predictor(trees)
    visits, ends = _visits(predictor, problem.source.matrix, held_out)
    ballots = Ballots.of(predictor.packed, visits, ends=ends)
    if importance is None:
        return ballots, None
    joined = Joined.of(trees) if len(trees) > 1 else Joined.alone(trees[0])
    corrected = importance.of_trees(joined, visits)
    has_rows = [len(rows) > 0 for rows in held_out]
    return ballots, corrected if all(has_rows) else corrected[has_rows]


def _visits(
    predictor: Predictor, matrix: Floats, held_out: list[np.ndarray]
) -> tuple[Visits, Indexes]:
    """The visits of tree after tree, and where each ends. Leaves count from the first root."""
    parts = []
    for index, (root, rows) in enumerate(zip(predictor.packed.roots, held_out, strict=True)):
        parts.append(visits := predictor.all_visits(matrix, rows.astype(np.uint32), index))
        np.add(visits.leaves, root, out=visits.leaves)
    return Visits.joined(parts), np.cumsum([len(part.rows) for part in parts], dtype=np.uint32)


def assemble(problem: Problem, groups: Iterable[Members]) -> Fitted:
    trees, importance = CompactTrees([]), None
    fitted = Fitted(trees, {})
    votes = Votes(len(problem), problem.kind.n_outputs, halves=True)
    for encoded, ballots, corrected in groups:
        trees.encoded += encoded
        if ballots:
            votes.add(ballots)
        if corrected is not None and len(corrected):
            importance = importance or CorrectedImportance(problem)
            importance.add(corrected)
    if len(rows := votes.rows):
        assert isinstance(problem.params, ForestParams)
        voting = min(float(votes.counts[rows].mean()) / problem.params.n_estimators, 1.0)
        halved = votes.means_of_half(rows)
        fitted.held_out = HeldOut("out_of_bag", rows, votes.means(rows), False, halved, voting)
    if importance:
        fitted.figures["corrected"] = importance.estimate()
    return fitted
