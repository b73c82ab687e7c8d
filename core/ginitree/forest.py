"""Fitting a forest, with out-of-bag predictions and importances along the way."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ginitree import sampling
from ginitree.fitted import Fitted, Meter, Unseen
from ginitree.grower import Grower, Progress
from ginitree.importance import corrected_decreases, mean_and_error
from ginitree.kernels.layout import Floats, Tree
from ginitree.params import ForestParams
from ginitree.predictor import Predictor, Visits
from ginitree.problem import Problem
from ginitree.pruning import Path
from ginitree.threads import in_order
from ginitree.training_set import TrainingSet


class Member(NamedTuple):
    """One tree, and what its out-of-bag rows told. The last two are empty if not asked for."""

    predictor: Predictor
    visits: Visits
    corrected: Floats


class Batches(NamedTuple):
    """A forest that was grown elsewhere: what `settle` gave, and each `grow_batch` in order."""

    chosen: dict[str, Any]
    arrays: Iterable[Mapping[str, np.ndarray]]


def settle(
    data: TrainingSet, params: ForestParams, *, threads: int | None = None
) -> dict[str, Any]:
    """What `auto` comes to, by parameter. It is plain JSON."""
    return _settle(Problem(data, params, threads))


def grow_batch(
    data: TrainingSet,
    params: ForestParams,
    chosen: dict[str, Any],
    trees: range,
    *,
    threads: int | None = None,
    progress: Progress | None = None,
) -> dict[str, np.ndarray]:
    """Some of a forest's trees as flat arrays, for `fit` to put together with the others."""
    problem = Problem(data, params, threads).with_params(**chosen)
    return {
        f"{index}.{part}": array
        for index, member in enumerate(grow_members(problem, trees, Meter(progress, len(trees))))
        for part, array in enumerate((*member.predictor.trees[0], *member.visits, member.corrected))
    }


def fit_forest(problem: Problem, progress: Progress | None, batches: Batches | None) -> Fitted:
    params = problem.params
    assert isinstance(params, ForestParams)
    chosen = batches.chosen if batches else _settle(problem)
    problem, count = problem.with_params(**chosen), params.n_estimators
    if batches:
        members = (member for arrays in batches.arrays for member in _unpack(problem, arrays))
        fitted = assemble(problem, members)
    else:
        fitted = assemble(problem, grow_members(problem, range(count), Meter(progress, count)))
    assert len(fitted.trees) == count
    fitted.chosen = dict(chosen)
    return fitted


def _settle(problem: Problem) -> dict[str, Any]:
    params = problem.params
    assert isinstance(params, ForestParams)
    chosen = {"prune": "none", "smoothing": 0.0 if params.smoothing == "auto" else params.smoothing}
    if params.max_features == "auto":
        chosen["max_features"] = "sqrt"
    return chosen


def grow_members(problem: Problem, indexes: range, meter: Meter) -> Iterator[Member]:
    params = problem.params
    assert isinstance(params, ForestParams)
    grower, bags = Grower(problem), sampling.Bags(problem.target, params)
    out_of_bag = params.self_evaluation or params.calibration != "none"

    def member(index: int) -> Member:
        weights, advance = bags.draw(index), meter.task()
        tree = grower.grow(weights, sampling.stream(params.random_state, index), advance)
        if params.ccp_alpha is not None:
            path = Path(tree, problem.risk)
            tree, _ = path.subtree(path.step_at(params.ccp_alpha))
        predictor, visits, corrected = problem.predictor(tree), Visits.none(), np.empty(0)
        if out_of_bag and len(rows := np.flatnonzero(weights == 0).astype(np.uint32)):
            visits = predictor.all_visits(problem.source.matrix, rows)
            if params.self_evaluation:
                corrected = corrected_decreases(problem, tree, visits)
        advance(1.0)
        return Member(predictor, visits, corrected)

    return in_order(member, indexes, problem.threads)


def _unpack(problem: Problem, arrays: Mapping[str, np.ndarray]) -> Iterator[Member]:
    size = len(Tree._fields) + len(Visits._fields) + 1
    for index in range(len(arrays) // size):
        # Copies, as the kernels take no read-only arrays.
        *parts, corrected = (np.array(arrays[f"{index}.{part}"]) for part in range(size))
        tree, visits = Tree(*parts[: len(Tree._fields)]), Visits(*parts[len(Tree._fields) :])
        yield Member(problem.predictor(tree), visits, corrected)


def assemble(problem: Problem, members: Iterable[Member]) -> Fitted:
    fitted, importances = Fitted([], {}), []
    # Untouched zeros take no memory.
    outputs, votes = np.zeros((len(problem), problem.risk.n_classes or 1)), np.zeros(len(problem))
    for predictor, visits, corrected in members:
        fitted.trees += predictor.trees
        if len(visits.rows):
            predictor.add(visits, outputs)
            votes[visits.rows] += 1.0  # A row that is listed twice is still counted once.
        if len(corrected):
            importances.append(corrected)
    if len(rows := np.flatnonzero(votes)):
        fitted.unseen = Unseen("out_of_bag", rows, outputs[rows] / votes[rows, None], False)
    if importances:
        fitted.figures["corrected"] = mean_and_error(importances)
    return fitted
