"""Fitting one tree: growing it, and choosing its size and smoothing on held-out rows."""

import math

import numpy as np

from ginitree.data import sampling
from ginitree.data.folds import Split, holdout_split, inner_splits
from ginitree.explain.corrected_importance import CorrectedImportance
from ginitree.growing.grower import Grower
from ginitree.growing.parallel import can_branch, grow_in_branches
from ginitree.growing.problem import AUTO_MIN_ROWS, Problem
from ginitree.growing.strategies import grower_for
from ginitree.kernels.layout import Floats, Tree
from ginitree.learners.fitted import Fitted, HeldOut
from ginitree.learners.optimal_tree import OptimalSearch
from ginitree.learners.tree_folds import Fold
from ginitree.params.base import RATE_TASKS
from ginitree.progress import Meter, Progress
from ginitree.schemas import EvaluationMethod
from ginitree.threads import in_order
from ginitree.tree.joined import Joined
from ginitree.tree.predictor import Visits
from ginitree.tree.pruning import Path
from ginitree.tree.smoothing import TRUSTED_ROWS, Smoothing, clear_splits
from ginitree.tree.votes import Ballots, Votes

_STRENGTHS = (0.0, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0)


def fit_tree(problem: Problem, progress: Progress | None) -> Fitted:
    params, prune = problem.params, problem.params.prune
    if prune == "auto":
        wanted = problem.can_validate or (params.changed("prune_rule") and len(problem) > 1)
        prune = "cv" if wanted and params.ccp_alpha is None else "none"
    smoothing = Smoothing.of(params)._replace(trusted_rows=_trusted_rows(problem))
    # Smoothing could change an optimal tree's decisions, and so void its proof.
    smooths = params.smoothing == "auto" and problem.can_validate and params.growth != "optimal"
    chooses = prune != "none" or smooths
    validates = chooses or params.self_evaluation or params.calibrates
    splits = held_out_splits(problem) if validates else []
    optimal = OptimalSearch(bool(splits), progress) if params.growth == "optimal" else None
    if optimal:
        problem, folds = _best_depth(problem, splits, prune != "none", optimal.folds_progress)
        tree = optimal.grow(problem)
    else:
        tree, folds = _grow_all(problem, splits, progress)

    path = Path(tree, problem.risk) if folds or params.ccp_alpha is not None else None
    alpha, kept = params.ccp_alpha, None
    fitted = Fitted([tree], {"prune": prune})
    if path and folds:
        alphas = path.typical_alphas()
        if smooths:
            allowed = alphas if prune != "none" else np.array([-1.0 if alpha is None else alpha])
            smoothing = _best_smoothing(problem, folds, smoothing, allowed)
        validated = fitted.figures["validated"] = _validate(problem, folds, smoothing, alphas)
        if prune != "none":
            if (cap := problem.outliers.cap) < np.inf:
                validated = _validate(problem, folds, smoothing, alphas, cap)
            alpha = float(alphas[_best_step(validated, params.prune_rule)])
        problem = problem.with_params(
            smoothing=smoothing.strength, trusted_rows=smoothing.trusted_rows
        )
        # Those who ask for `1se` or `error` want a small tree.
        may_keep = prune != "none" and (params.prune_rule, params.prune_risk) == ("min", "brier")
        pruned = [fold.pruned(alpha, None) for fold in folds]
        if may_keep and alpha is not None and smoothing.trusted_rows:
            clear = clear_splits(tree, problem.kind.leaf_values, smoothing.trusted_rows)
            if clear[path.leaf_from <= path.step_at(alpha)].any():
                larger = [fold.pruned(alpha, smoothing.trusted_rows) for fold in folds]
                if not _is_worse(problem, larger, pruned):
                    pruned, kept = larger, clear
        fitted.held_out, fitted.figures["corrected"] = _scored(problem, pruned, chooses)
    if path and alpha is not None:
        step = path.step_at(alpha)
        fitted.trees, fitted.grown = [path.subtree(step, False if kept is None else kept)[0]], tree
        fitted.figures["step"] = np.array([step], np.float64)
    if optimal:
        optimal.finish(fitted)
    fitted.chosen |= {"smoothing": smoothing.strength, "trusted_rows": smoothing.trusted_rows}
    return fitted


def score_size(problem: Problem, alpha: float) -> tuple[HeldOut, Floats] | None:
    """Held-out outputs and corrected importances of a tree pruned at `alpha`, from its folds."""
    folds = _grow_folds(problem, held_out_splits(problem), None)
    pruned = [fold.pruned(alpha, None) for fold in folds]
    return _scored(problem, pruned, True) if pruned else None


def held_out_splits(problem: Problem) -> list[Split]:
    params = problem.params
    if params.prune == "holdout":
        return holdout_split(problem.target, params.holdout_share, params.random_state)
    return inner_splits(problem.target, params.cv_folds, params.random_state)


def _trusted_rows(problem: Problem) -> int | None:
    params, target = problem.params, problem.target
    if params.trusted_rows != "auto":
        return params.trusted_rows
    if params.smoothing != "auto" or len(problem) < AUTO_MIN_ROWS or target.task in RATE_TASKS:
        return None
    if target.groups is None:
        return TRUSTED_ROWS
    # The size of a typical row's group, in the class where that is largest.
    sizes = np.bincount(target.groups)[target.groups]
    labels = target.strata
    typical = np.bincount(labels, sizes) / np.maximum(np.bincount(labels), 1)
    return math.ceil(TRUSTED_ROWS * float(typical.max()))


def _grow_all(
    problem: Problem, splits: list[Split], progress: Progress | None
) -> tuple[Tree, list[Fold]]:
    meter = Meter(progress, 1 + len(splits), end=0.9)
    if not splits and can_branch(problem):
        return grow_in_branches(problem, _seed(problem), meter.task()), []
    grower = grower_for(problem)
    tree, *folds = in_order(
        lambda split: _grow(grower, split, meter.task()),
        [None, *splits],
        problem.threads if splits else 1,
    )
    assert isinstance(tree, Tree)
    return tree, [fold for fold in folds if isinstance(fold, Fold)]


def _best_depth(
    problem: Problem, splits: list[Split], chooses: bool, progress: Progress
) -> tuple[Problem, list[Fold]]:
    """The problem at the depth that validates best, and its folds.

    An optimal tree uses every level that it has, so pruning it does not give a good shallower one.
    """
    deepest, params = problem.rules.max_depth, problem.params
    depths = range(deepest, 0, -1) if chooses and splits and deepest else [deepest]
    meter, tried, scores = Meter(progress, 1, end=1.0), [], []
    for depth in depths:
        share = 1.0 if len(depths) == 1 else 0.8 if depth == deepest else 0.2 / (deepest - 1)
        own = problem.with_params(max_depth=depth, max_work=params.max_work * share)
        tried.append(folds := _grow_folds(own, splits, meter.task(share)))
        if len(depths) == 1:
            return problem, folds
        alphas = np.unique(np.concatenate([fold.path.typical_alphas() for fold in folds]))
        validated = _validate(problem, folds, Smoothing(0.0, None), alphas, problem.outliers.cap)
        scores.append(validated[:, np.argmin(validated[0])])
    best = _best_step(np.array(scores).T, params.prune_rule)
    return problem.with_params(max_depth=depths[best]), tried[best]


def _grow_folds(problem: Problem, splits: list[Split], progress: Progress | None) -> list[Fold]:
    if not splits:
        return []
    grower, meter = grower_for(problem), Meter(progress, len(splits), end=1.0)
    grown = in_order(lambda split: _grow(grower, split, meter.task()), splits, problem.threads)
    return [fold for fold in grown if isinstance(fold, Fold)]


def _grow(grower: Grower, split: Split | None, progress: Progress) -> Tree | Fold:
    """The tree of all rows, or the fold of a split."""
    problem, weights = grower.problem, grower.problem.target.weights
    if split is not None:
        weights = np.zeros(len(problem))
        weights[split.fitted] = problem.target.weights[split.fitted]
    tree = grower.grow(weights, _seed(problem), progress, table_only=split is not None)
    progress(1.0)
    return tree if split is None else Fold(problem, tree, split.held_out.astype(np.uint32))


def _seed(problem: Problem) -> int:
    return sampling.stream(problem.params.random_state, 0)


def _best_smoothing(
    problem: Problem, folds: list[Fold], base: Smoothing, alphas: Floats
) -> Smoothing:
    candidates = [base._replace(strength=strength) for strength in _STRENGTHS]
    errors = in_order(lambda fold: fold.squared_errors(candidates, alphas), folds, problem.threads)
    least = np.sum(list(errors), axis=0).min(axis=1)
    return candidates[int(np.argmax(least <= least.min() + 1e-12 * np.abs(least).max()))]


def _validate(
    problem: Problem, folds: list[Fold], smoothing: Smoothing, alphas: Floats, cap: float = np.inf
) -> Floats:
    """(2, alphas): the mean loss of the held-out rows, and its standard error."""
    sums = in_order(
        lambda fold: fold.loss_sums(smoothing, alphas, problem.risk, cap), folds, problem.threads
    )
    loss, weighted_loss, weighted_square = np.sum(list(sums), axis=0)
    weights = problem.leaf_weights(np.concatenate([fold.rows for fold in folds]))
    mean = np.maximum(loss, 0.0) / weights.sum()
    spread = weighted_square - 2 * mean * weighted_loss + mean**2 * (weights**2).sum()
    return np.array([mean, np.sqrt(np.maximum(spread, 0.0)) / weights.sum()])


def _best_step(validated: Floats, rule: str) -> int:
    """The smallest tree whose risk is the least, or within one standard error of it."""
    risks, errors = validated
    least = int(np.argmin(risks))
    limit = risks[least] + (errors[least] if rule == "1se" else 0.0) + 1e-12 * risks[-1]
    return int(np.flatnonzero(risks <= limit)[-1])


def _outputs(problem: Problem, pruned: list[tuple[Tree, Visits]]) -> tuple[np.ndarray, Floats]:
    """The held-out rows, and what the folds' trees answer for them."""
    votes = Votes(len(problem), problem.kind.n_outputs)
    for tree, visits in pruned:
        votes.add(Ballots.of(problem.predictor(tree).packed, visits))
    return (rows := votes.rows), votes.means(rows)


def _is_worse(
    problem: Problem, one: list[tuple[Tree, Visits]], other: list[tuple[Tree, Visits]]
) -> bool:
    """By held-out loss. For numbers its root must agree, as a few wild rows can tip the squares."""
    (rows, first), (_, second) = _outputs(problem, one), _outputs(problem, other)
    truth, weights = problem.target.truth[rows], problem.leaf_weights(rows)
    losses = np.array([problem.risk.row_losses(outputs, truth) for outputs in (first, second)])
    forms = [losses] if problem.risk.is_bounded else [losses, np.sqrt(losses)]
    return all(((form[0] - form[1]) * weights).sum() > 0 for form in forms)


def _scored(
    problem: Problem, pruned: list[tuple[Tree, Visits]], chose: bool
) -> tuple[HeldOut, Floats]:
    importance = CorrectedImportance(problem)
    folds = [(Joined.alone(tree), visits) for tree, visits in pruned]
    for parts in in_order(lambda each: importance.of_trees(*each), folds, problem.threads):
        importance.add(parts)
    method: EvaluationMethod = (
        "holdout" if problem.params.prune == "holdout" else "cross_validation"
    )
    return HeldOut(method, *_outputs(problem, pruned), chose), importance.estimate()
