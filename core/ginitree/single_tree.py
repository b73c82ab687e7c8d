"""Fitting one tree: growing it, and choosing its size and smoothing on held-out rows."""

import numpy as np

from ginitree import sampling, trees
from ginitree.branches import can_branch, grow_in_branches
from ginitree.fitted import AUTO_MIN_ROWS, Fitted, Meter, Unseen
from ginitree.grower import Grower, Progress
from ginitree.importance import corrected_decreases, mean_and_error, means_and_sums
from ginitree.kernels.layout import Floats, Indexes, Tree
from ginitree.kernels.prune import add_losses, squared_losses
from ginitree.problem import Problem
from ginitree.pruning import Path, Risk
from ginitree.threads import in_order

_STRENGTHS = (0.0, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0)


class Fold:
    """A tree grown without some rows, and where those rows land in it."""

    def __init__(self, problem: Problem, tree: Tree, held_out: Indexes, risk: Risk) -> None:
        self.problem, self.tree, self.rows = problem, tree, held_out
        self.path = Path(tree, risk)
        self.visits = problem.predictor(tree).all_visits(problem.source.matrix, held_out)
        self.weights = self.visits.shares * problem.leaf_weights(self.visits.rows)

    def squared_errors(self, strengths: tuple[float, ...], alphas: Floats | None) -> Floats:
        """(strengths, alphas), less a constant, over the held-out rows. None is no pruning."""
        means, sums = means_and_sums(self.problem, self.tree, self.visits, costed=False)
        losses = np.empty((len(strengths), len(means)))
        for strength, by_node in zip(strengths, losses, strict=True):
            squared_losses(trees.smoothed(self.tree, means, strength), sums, by_node)
        if alphas is None:
            return np.asarray(losses[:, self.tree.nodes["left"] == 0].sum(axis=1, keepdims=True))
        return self._over_leaves(losses, alphas)

    def loss_sums(self, strength: float, alphas: Floats) -> Floats:
        """(3, alphas): Σ w l, Σ w² l and Σ w² l² over the held-out rows."""
        target, risk, (rows, leaves, _) = self.problem.target, self.path.risk, self.visits
        table = trees.smoothed(self.tree, trees.node_means(self.tree, risk.n_classes), strength)
        if risk.n_classes:
            table, truth = risk.losses(table), (target.labels[rows], target.numbers)
        else:
            truth = (target.labels, target.numbers[rows])
        sums = np.zeros((len(table), 3))
        add_losses(trees.parents(self.tree), table, leaves, *truth, self.weights, sums)
        return self._over_leaves(sums.T, alphas)

    def _over_leaves(self, by_node: Floats, alphas: Floats) -> Floats:
        return np.array([self.path.over_leaves(row) for row in by_node])[
            :, self.path.step_at(alphas)
        ]

    def finish(self, alpha: float | None, strength: float, outputs: Floats) -> Floats:
        """Predict the held-out rows into `outputs`, and return the corrected importances."""
        problem, tree, visits = self.problem, self.tree, self.visits
        if alpha is not None:
            tree, places = self.path.subtree(self.path.step_at(alpha))
            visits = visits._replace(leaves=places[visits.leaves])
        problem.with_params(smoothing=strength).predictor(tree).add(visits, outputs)
        return corrected_decreases(problem, tree, visits)


def fit_tree(problem: Problem, progress: Progress | None) -> Fitted:
    params, threads, enough = problem.params, problem.threads, len(problem) >= AUTO_MIN_ROWS
    prune = params.prune
    if prune == "auto":
        wanted = enough or (params.changed("prune_rule") and len(problem) > 1)
        prune = "cv" if wanted and params.ccp_alpha is None else "none"
    strengths = _STRENGTHS if enough else _STRENGTHS[:1]
    if params.smoothing != "auto":
        strengths = (params.smoothing,)
    chooses = prune != "none" or len(strengths) > 1
    validates = (chooses or params.self_evaluation or params.calibrates) and len(problem) > 1
    risk = problem.risk
    tree, folds = _grow_all(
        problem, held_out_rows(problem) if validates else [], risk, threads, progress
    )

    path = Path(tree, risk) if folds or params.ccp_alpha is not None else None
    alpha, strength = params.ccp_alpha, strengths[0]
    fitted = Fitted([tree], {"prune": prune})
    if path and folds:
        alphas = path.typical_alphas()
        if len(strengths) > 1:
            allowed = alphas if prune != "none" else None if alpha is None else np.array([alpha])
            strength = _best_strength(folds, strengths, allowed, threads)
        validated = fitted.figures["validated"] = _validate(folds, strength, alphas, threads)
        if prune != "none":
            alpha = float(alphas[_best_step(validated, params.prune_rule)])
        outputs = np.zeros((len(problem), risk.n_classes or 1))
        corrected = in_order(lambda fold: fold.finish(alpha, strength, outputs), folds, threads)
        fitted.figures["corrected"] = mean_and_error(list(corrected))
        rows = np.sort(np.concatenate([fold.rows for fold in folds]))
        fitted.unseen = Unseen(
            "holdout" if prune == "holdout" else "cross_validation", rows, outputs[rows], chooses
        )
    if path and alpha is not None:
        step = path.step_at(alpha)
        fitted.trees, fitted.grown = [path.subtree(step)[0]], tree
        fitted.figures["step"] = np.array([step], np.float64)
    fitted.chosen["smoothing"] = strength
    return fitted


def held_out_rows(problem: Problem) -> list[Indexes]:
    params = problem.params
    order = sampling.stratified_order(
        problem.target, sampling.stream(params.random_state, sampling.FOLDS)
    )
    if params.prune != "holdout":
        return sampling.deal(order, params.cv_folds)
    count = round(params.holdout_share * len(order))
    return [sampling.evenly(order, min(max(count, 1), len(order) - 1))]


def _grow_all(
    problem: Problem, held_out: list[Indexes], risk: Risk, threads: int, progress: Progress | None
) -> tuple[Tree, list[Fold]]:
    meter = Meter(progress, 1 + len(held_out), end=0.9)
    seed = sampling.stream(problem.params.random_state, 0)
    if not held_out and can_branch(problem):
        return grow_in_branches(problem, seed, meter.task()), []
    grower = Grower(problem)

    def grow(rows: Indexes | None) -> Tree | Fold:
        weights, advance = problem.target.weights.copy(), meter.task()
        grower.rules[0].table_only = rows is not None
        if rows is not None:
            weights[rows] = 0.0
        tree = grower.grow(weights, seed, advance)
        advance(1.0)
        return tree if rows is None else Fold(problem, tree, rows, risk)

    tree, *folds = in_order(grow, [None, *held_out], threads if held_out else 1)
    assert isinstance(tree, Tree)
    return tree, [fold for fold in folds if isinstance(fold, Fold)]


def _best_strength(
    folds: list[Fold], strengths: tuple[float, ...], alphas: Floats | None, threads: int
) -> float:
    errors = in_order(lambda fold: fold.squared_errors(strengths, alphas), folds, threads)
    least = np.sum(list(errors), axis=0).min(axis=1)
    return strengths[int(np.argmax(least <= least.min() + 1e-12 * np.abs(least).max()))]


def _validate(folds: list[Fold], strength: float, alphas: Floats, threads: int) -> Floats:
    """(2, alphas): the mean loss of the held-out rows, and its standard error."""
    sums = in_order(lambda fold: fold.loss_sums(strength, alphas), folds, threads)
    loss, weighted_loss, weighted_square = np.sum(list(sums), axis=0)
    weights = np.concatenate([fold.weights for fold in folds])
    mean = np.maximum(loss, 0.0) / weights.sum()
    spread = weighted_square - 2 * mean * weighted_loss + mean**2 * (weights**2).sum()
    return np.array([mean, np.sqrt(np.maximum(spread, 0.0)) / weights.sum()])


def _best_step(validated: Floats, rule: str) -> int:
    """The smallest tree whose risk is the least, or within one standard error of it."""
    risks, errors = validated
    least = int(np.argmin(risks))
    limit = risks[least] + (errors[least] if rule == "1se" else 0.0) + 1e-12 * risks[-1]
    return int(np.flatnonzero(risks <= limit)[-1])
