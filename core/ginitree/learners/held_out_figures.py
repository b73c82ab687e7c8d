"""What a model keeps of its held-out predictions, for decision rules and conformal prediction."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ginitree.data.sampling import spread
from ginitree.data.target import Target
from ginitree.evaluation.conformal import scales, score_table, surprise
from ginitree.evaluation.decisions import MAX_CLASSES, HeldOutAnswers
from ginitree.growing.problem import AUTO_MIN_ROWS, Problem
from ginitree.kernels.layout import Floats, Tree
from ginitree.learners.bagging import assemble, grow_members
from ginitree.learners.fitted import Fitted, HeldOut
from ginitree.model import Model
from ginitree.params import ForestParams
from ginitree.progress import Meter
from ginitree.tree.model_data import PREDICTION

# The forest that predicts the size of an error learns from at most this many rows.
_ROWS = 10_000
_TREES = 32
# Errors above this quantile count as no larger, so that a few wild rows do not rule the scale.
_CLIP = 0.99
_LEAST_SHARE = 0.01  # Of the mean squared error. It is added to each, so that no scale is zero.


class Kept(NamedTuple):
    figures: dict[str, Floats]
    error_trees: Sequence[Tree] = ()


def kept_of(model: Model, problem: Problem, held_out: HeldOut) -> Kept:
    """The outputs in `held_out` must be calibrated."""
    rows, outputs, voting = held_out.rows, held_out.outputs, held_out.voting
    target = problem.target.take(rows)
    lines = [outputs] if held_out.halved is None else [outputs, held_out.halved]
    if target.classes:
        truth, fitted = (np.arange(len(rows)), target.labels), None
        if model.kind == "tree":
            # A large leaf can fall just short of a cut-off that its folds' leaves all reached.
            fitted = surprise(model.outputs(problem.given.matrix)[rows][truth])
        scores = surprise(np.array([each[truth] for each in lines]))
        figures = {"conformal": score_table(scores, target, voting, fitted)}
        if len(target.classes) <= MAX_CLASSES:
            figures["held_out"] = HeldOutAnswers.of(outputs, target).as_figure()
        return Kept(figures)
    if target.task == "survival":
        return Kept({})
    errors = np.abs(np.array([each[:, 0] for each in lines]) - target.numbers)
    sample = spread(len(rows), _ROWS)
    if len(target.originals) >= AUTO_MIN_ROWS and errors[0, sample].any():
        forest = _error_forest(problem, rows[sample], outputs[sample, 0], errors[0, sample])
        # A row's score has the scale from trees that did not fit it, as a new row's will.
        if scaled := forest.held_out:
            scored = sample[scaled.rows]
            table = score_table(
                errors[:, scored] / scales(scaled.outputs), target.take(scored), voting
            )
            return Kept({"conformal": table}, forest.trees)
    return Kept({"conformal": score_table(errors, target, voting)})


def _error_forest(problem: Problem, rows: np.ndarray, predicted: Floats, errors: Floats) -> Fitted:
    data = problem.source.take(rows)
    data = data.with_columns([*data.features, PREDICTION], [*data.columns, predicted])
    squares = np.minimum(errors / (np.quantile(errors, _CLIP) or errors.max()), 1.0) ** 2
    target = Target(squares + _LEAST_SHARE * squares.mean(), data.target.weights, "regression")
    data.target = target.related_by(None if data.target.by_time else data.target.relation)
    params = ForestParams(
        n_estimators=_TREES,
        max_features=0.4,
        min_samples_leaf=max(int(np.sqrt(len(rows)) / 6), 5),
        bootstrap=False,
        max_samples=0.35,
        smoothing=0,
        self_evaluation=False,
        random_state=problem.params.random_state,
    )
    own = Problem(data, params, problem.threads)
    return assemble(own, grow_members(own, range(_TREES), Meter(None, _TREES)))
