"""Fitting a forest, with out-of-bag predictions and importances along the way."""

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


def fit_forest(problem: Problem, threads: int, progress: Progress | None) -> Fitted:
    params = problem.params
    assert isinstance(params, ForestParams)
    chosen = {"prune": "none", "smoothing": 0.0 if params.smoothing == "auto" else params.smoothing}
    if params.max_features == "auto":
        chosen["max_features"] = "sqrt"
    fitted = grow_forest(
        problem.with_params(**chosen),
        threads,
        Meter(progress, params.n_estimators),
        out_of_bag=params.self_evaluation or params.calibration != "none",
        importance=params.self_evaluation,
    )
    fitted.chosen = chosen
    return fitted


def grow_forest(
    problem: Problem, threads: int, meter: Meter, *, out_of_bag: bool, importance: bool
) -> Fitted:
    params, risk = problem.params, problem.risk
    assert isinstance(params, ForestParams)
    grower, bags = Grower(problem), sampling.Bags(problem.target, params)

    def member(index: int) -> tuple[Predictor, np.ndarray, list[Visits], Floats | None]:
        weights, advance = bags.draw(index), meter.task()
        tree = grower.grow(weights, sampling.stream(params.random_state, index), advance)
        if params.ccp_alpha is not None:
            path = Path(tree, risk)
            tree, _ = path.subtree(path.step_at(params.ccp_alpha))
        predictor = Predictor([tree], problem.source.features, risk.n_classes, params)
        left_out, visits, corrected = weights == 0, [], None
        if out_of_bag and left_out.any():
            rows = np.flatnonzero(left_out).astype(np.uint32)
            visits = list(predictor.visits(problem.source.matrix, rows))
            corrected = corrected_decreases(problem, tree, visits) if importance else None
        advance(1.0)
        return predictor, left_out, visits, corrected

    members: list[Tree] = []
    votes = np.zeros(len(problem), np.int32)
    outputs, importances = np.zeros((len(problem) * out_of_bag, risk.n_classes or 1)), []
    for predictor, left_out, visits, corrected in in_order(
        member, range(params.n_estimators), threads
    ):
        members += predictor.trees
        votes += left_out
        for part in visits:
            predictor.add(part, outputs)
        if corrected is not None:
            importances.append(corrected)
    fitted = Fitted(members, {})
    if out_of_bag and len(rows := np.flatnonzero(votes)):
        fitted.unseen = Unseen("out_of_bag", rows, outputs[rows] / votes[rows, None], False)
    if importances:
        fitted.figures["corrected"] = mean_and_error(importances)
    return fitted
