"""The default calibration: a curve of three numbers, with priors that keep it near identity.

    p_k = (1 − δ) q_k + δ prior_k,  where q_k ∝ tilt_k ** β × share_k ** γ

γ sharpens or flattens. δ is the chance that the votes mean nothing, so a class that got no vote is
not ruled out. The tilt is what a typical row of the class weighs: a pure leaf votes the same
whatever its rows weigh, so β restores the weights that the votes lost.
"""

import numpy as np

from ginitree.data.sampling import spread
from ginitree.evaluation.metrics import independent_rows
from ginitree.growing.problem import AUTO_MIN_ROWS, Problem
from ginitree.kernels.calibration import assess_curve
from ginitree.kernels.layout import Floats, Tree
from ginitree.learners.fitted import HeldOut
from ginitree.tree import operations
from ginitree.tree.calibration import Calibration
from ginitree.tree.smoothing import least_probability

# A sample of this many probabilities is enough to fit three numbers.
_CELLS = 60_000
# The normal priors of log γ, logit δ and β: the mean of logit δ, and the three standard deviations.
_LOGIT_NOISE = -5.0
_DEVIATIONS = np.array([0.5, 2.0, 0.5])
_LIMITS = np.array([np.log(16), 12.0, 3.0])
_MAX_STEPS = 30


def fit_power(problem: Problem, tree: Tree | None, held_out: HeldOut | None) -> Calibration:
    """`tree` is any of the model's, if its leaves hold class weights.

    With no `held_out` rows, only the tilt and the floor act.
    """
    target, n_classes = problem.target, problem.kind.n_outputs
    totals = _class_weights(problem)
    prior, tilt = totals / totals.sum(), log_tilt(problem)
    exponent, noise, restored = 1.0, 0.0, 0.0
    if tree:  # Leaves with several classes have the weights in their shares already.
        pure = tree.nodes["n_values"][operations.value_nodes(tree)] == 1
        restored = np.average(pure, weights=tree.values["amount"])
    if held_out is None:
        restored /= 2  # Too much tilt does more harm than too little.
    else:
        chosen, weights = _sample(problem, held_out)
        rest = (target.labels[held_out.rows[chosen]], weights, prior + 1e-12, tilt)
        start = np.array([0.0, _LOGIT_NOISE, restored])
        found = _most_probable(start, held_out.outputs[chosen], *rest)
        if held_out.halved is not None:
            # Extrapolates from half of the votes, through all of them, to the whole forest.
            change = found - _most_probable(start, held_out.halved[chosen], *rest)
            found = np.clip(found + change * (1 - held_out.voting), -_LIMITS, _LIMITS)
        exponent, noise, restored = np.exp(found[0]), 1 / (1 + np.exp(-found[1])), found[2]
    enough = len(problem) >= AUTO_MIN_ROWS or held_out is not None
    least = least_probability(len(target.originals), n_classes) if enough else 0.0
    factors = np.exp(np.clip(restored * tilt, -200, 200))
    floors = least + (1 - n_classes * least) * noise * prior
    return Calibration("power", np.column_stack([np.full(n_classes, exponent), factors, floors]))


def log_tilt(problem: Problem) -> Floats:
    """By class, the log of what a row weighs with its copies, less the mean of those logs."""
    target, n_classes = problem.target, problem.kind.n_outputs
    totals = _class_weights(problem)
    rows = np.bincount(target.labels[target.originals], minlength=n_classes)
    tilt, present = np.zeros(n_classes), rows > 0
    tilt[present] = np.log(totals[present] / rows[present])
    tilt[present] -= tilt[present].mean()
    return np.where(np.abs(tilt) > 1e-9, tilt, 0.0)


def _class_weights(problem: Problem) -> Floats:
    weights = problem.leaf_weights(slice(None))
    return np.asarray(np.bincount(problem.target.labels, weights, problem.kind.n_outputs), float)


def _sample(problem: Problem, held_out: HeldOut) -> tuple[np.ndarray, Floats]:
    """Some of the held-out rows, with weights that add up to the number of independent rows."""
    weights, groups = problem.leaf_weights(held_out.rows), problem.target.groups
    independent = independent_rows(weights, None if groups is None else groups[held_out.rows])
    most = max(_CELLS // held_out.outputs.shape[1], 2000)
    chosen = np.arange(len(weights))
    if len(weights) > most:
        # Drawn in proportion to weight, so that a rare and heavy class is not missed.
        places = spread(64 * most, most) / (64 * most) * weights.sum()
        chosen, counts = np.unique(np.searchsorted(np.cumsum(weights), places), return_counts=True)
        weights = counts.astype(np.float64)
    return chosen, weights * (independent / weights.sum())


def _most_probable(
    start: Floats, raw: Floats, labels: np.ndarray, weights: Floats, prior: Floats, tilt: Floats
) -> Floats:
    """(log γ, logit δ, β) with the least log loss plus the priors' penalty, by Fisher scoring."""
    precision, voted = _DEVIATIONS**-2, np.flatnonzero(raw > 0)
    starts = np.searchsorted(voted, np.arange(len(raw) + 1) * len(prior)).astype(np.uint32)
    votes = starts, (voted % len(prior)).astype(np.uint32), np.log(raw.take(voted))

    def assess(at: Floats) -> tuple[float, Floats]:
        """The penalised loss, and the step toward its minimum."""
        found, spare = np.zeros((4, 3)), np.empty(len(prior))
        loss = assess_curve(at, *votes, labels, weights, prior, tilt, spare, found)
        information, gradient = found[:3], found[3] + precision * (start - at)
        step = np.linalg.solve(information + np.diag(precision), gradient)
        return loss + (precision * (at - start) ** 2).sum() / 2, step / max(np.abs(step).max(), 1)

    best, (least, step) = start, assess(start)
    for _ in range(_MAX_STEPS):
        if np.abs(step).max() < 0.01:
            break
        trial = np.clip(best + step, -_LIMITS, _LIMITS)
        loss, further = assess(trial)
        best, least, step = (trial, loss, further) if loss < least else (best, least, step / 4)
    return best
