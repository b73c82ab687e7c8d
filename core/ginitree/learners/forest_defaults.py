"""Choosing a forest's settings from a few small forests, by their held-out scores."""

import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, islice
from operator import call
from typing import Any, NamedTuple

import numpy as np

from ginitree.data import sampling
from ginitree.data.folds import Split, holdout_split
from ginitree.evaluation.metrics import standard_error
from ginitree.growing.problem import Problem
from ginitree.kernels.layout import Floats
from ginitree.learners.bagging import Members, assemble, member_tasks
from ginitree.learners.power_calibration import fit_power
from ginitree.params import ForestParams, Params
from ginitree.progress import Meter, Progress
from ginitree.threads import in_order
from ginitree.tree.compact import bytes_of

# From this many rows the cheapest setting is the default, and the others draw fewer features.
_LARGE = 10_000
_LATEST_SHARE = 0.3
_SUBSAMPLE = {"bootstrap": False, "max_samples": 0.8}

# From this many rows a forest is large enough to be worth trying smaller trees.
_SHRINKS = 30_000
_LEAF_SIZES = (4, 8, 16, 32, 64)
_HALF = {"bootstrap": False, "max_samples": 0.5}
# The trees of each size, and the share and the greatest number of the rows that judge them.
_SIZE_TREES, _HELD_OUT_SHARE, _HELD_OUT_ROWS = 8, 0.2, 50_000
# From this many rows, half as many trees nearly always choose the same size.
_HUGE = 200_000
# Smaller trees may raise the loss by this share, with its standard error. The second is for a
# forest that would otherwise take more than so many bytes.
_TOLERANCE, _HEAVY_TOLERANCE, _HEAVY_BYTES = 0.005, 0.03, 100_000_000


class _Trial(NamedTuple):
    losses: Floats  # Each row's held-out loss, after the forest's calibration; or NaN.
    tree_bytes: float


def chooses_settings(problem: Problem) -> bool:
    params = problem.params
    assert isinstance(params, ForestParams)
    return (
        params.max_features == "auto"
        and not problem.kind.forest_defaults(len(problem), len(problem.source.features))
        and problem.can_validate
        and (params.selection, params.growth) == ("gain", "greedy")
        # Balanced bags shift the probabilities on purpose, which a Brier score would punish.
        and params.sampling != "balanced"
        and _left_out(problem) >= 0.1
    )


def best_settings(problem: Problem, params: ForestParams, progress: Progress) -> dict[str, Any]:
    seed = sampling.stream(params.random_state, sampling.TRIALS)
    if not _may_shrink(params, len(problem)):
        return _best_on_sample(problem, params, seed, progress)
    meter = Meter(progress, 2, end=1.0)
    best = _best_on_sample(problem, params, seed, meter.task())
    return _smallest_as_good(problem, params, best, seed, meter.task())


def _may_shrink(params: ForestParams, rows: int) -> bool:
    return rows >= _SHRINKS and params.max_features == params.min_samples_leaf == "auto"


def typical(params: Params, rows: int) -> Params:
    """With what `auto` often comes to, for estimates that must be made before any trial."""
    if isinstance(params, ForestParams) and _may_shrink(params, rows):
        params = params.model_copy(update=left_open(params, {"min_samples_leaf": 8} | _HALF))
    return params.untuned()


def _for_trials(params: ForestParams, rows: int, seed: int) -> dict[str, Any]:
    share = {"max_samples": params.max_samples / rows} if type(params.max_samples) is int else {}
    return {"random_state": seed >> 11, "self_evaluation": False} | share


def _best_on_sample(
    problem: Problem, params: ForestParams, seed: int, progress: Progress
) -> dict[str, Any]:
    """The first candidate, unless others beat it by more than a standard error.

    All get all their trees. Fewer votes favour large leaves, so an early verdict would be unfair.
    """
    size, changes = len(problem), _for_trials(params, len(problem), seed)
    candidates = _candidates(params, size, len(problem.source.features))
    wanted = min(max(3000, size // 25), 10_000) if size >= _LARGE else 5000
    if size > wanted:
        rows = sampling.evenly(sampling.stratified_order(problem.target, seed), wanted)
        problem = Problem(
            problem.source.take(rows), params.model_copy(update=changes), problem.threads
        )
    # Each row should be out of bag equally often for every candidate.
    votes = 0.37 * min(max(200_000 / size, 32), 100, max(params.n_estimators, 24))
    latest = holdout_split(problem.target, _LATEST_SHARE, 0) if problem.target.by_time else []
    problems = (problem.with_params(**changes | each) for each in candidates)
    trials = _trials(
        {own: math.ceil(votes / _left_out(own)) for own in problems}, progress, *latest
    )
    losses, best = np.array([trial.losses for trial in trials]), 0
    losses[:, np.isnan(losses).any(axis=0)] = np.nan
    if not np.isnan(losses).all():
        best = int(np.argmin([sum(_mean_and_error(problem, e)) for e in losses - losses[0]]))
    return candidates[best]


def _smallest_as_good(
    problem: Problem, params: ForestParams, chosen: dict[str, Any], seed: int, progress: Progress
) -> dict[str, Any]:
    """Doubles the leaves' rows for as long as the forest is not measurably worse for it.

    A sample cannot judge this: the more rows a noisy table has, the larger its leaves should be.
    """
    rows, changes = len(problem), _for_trials(params, len(problem), seed)
    split = holdout_split(problem.target, min(_HELD_OUT_SHARE, _HELD_OUT_ROWS / rows), seed)
    sizes = [size for size in _LEAF_SIZES if size >= chosen.get("min_samples_leaf", 1)]
    meter = Meter(progress, 1 + len(sizes), end=1.0)
    count = _SIZE_TREES // 2 if rows >= _HUGE else _SIZE_TREES

    def trial_of(settings: dict[str, Any]) -> _Trial:
        own = problem.with_params(**changes | settings)
        return _trials({own: count}, meter.task(), *split)[0]

    # Trees with fewer splits must choose each from more features.
    drawn = max(chosen["max_features"], _drawn(1.5, len(problem.source.features)))
    (least, tree_bytes), excess = trial_of(chosen), 0.0
    for size in sizes:
        is_heavy = tree_bytes * params.n_estimators > _HEAVY_BYTES
        tolerance = _HEAVY_TOLERANCE if is_heavy else _TOLERANCE
        allowed = tolerance * _mean_and_error(problem, least)[0]
        if excess > allowed:  # Still smaller trees would be worse again.
            break
        wanted = {"max_features": drawn, "min_samples_leaf": size} | _HALF
        trial = trial_of(smaller := chosen | left_open(params, wanted))
        excess, error = _mean_and_error(problem, trial.losses - least)
        if excess + error > allowed:
            break
        chosen, tree_bytes, least = smaller, trial.tree_bytes, trial.losses if excess < 0 else least
    return chosen


def _mean_and_error(problem: Problem, losses: Floats) -> tuple[float, float]:
    """Over the rows that were scored."""
    scored = np.flatnonzero(~np.isnan(losses))
    weights, groups = problem.leaf_weights(scored), problem.target.take(scored).groups
    weights = weights / weights.sum()
    return float((losses[scored] * weights).sum()), standard_error(losses[scored], weights, groups)


def _drawn(times_root: float, features: int) -> int:
    return min(int(times_root * math.sqrt(features)), features)


def _candidates(params: ForestParams, rows: int, features: int) -> list[dict[str, Any]]:
    """Settings to try, without those that the user gave."""

    def drawing(times: float, **others: Any) -> dict[str, Any]:
        return {"max_features": _drawn(times, features), **others}

    large = rows >= _LARGE
    textbook = drawing(1)
    smooth = drawing(2.5 if large else 3, splitter="random")
    candidates = [
        *([textbook, smooth] if large else [smooth, textbook]),
        drawing(2 if large else 3),  # For a few features that matter among many.
        drawing(1.5, splitter="random", **_SUBSAMPLE),  # For classes that hardly overlap.
        drawing(1.5, min_samples_leaf=8),  # For noisy targets.
        *([] if large else [drawing(4, splitter="random", **_SUBSAMPLE)]),
    ]
    allowed = [left_open(params, each) for each in candidates]
    return [each for index, each in enumerate(allowed) if each not in allowed[:index]]


def left_open(params: ForestParams, settings: dict[str, Any]) -> dict[str, Any]:
    """Without those that the user gave. The two that decide a tree's rows only go together."""
    given = {name for name, value in params if value != "auto"}
    if given & set(_SUBSAMPLE) or params.sampling != "uniform":
        given |= set(_SUBSAMPLE)
    return {name: value for name, value in settings.items() if name not in given}


def _left_out(problem: Problem) -> float:
    """The share of the trees that a held-out row gets a vote from."""
    params = problem.params
    assert isinstance(params, ForestParams)
    if problem.target.by_time:
        return 1.0
    share = params.bag_share(len(problem))
    return math.exp(-share) if params.bootstrap else 1 - share


def _trials(
    trees: dict[Problem, int], progress: Progress, split: Split | None = None
) -> list[_Trial]:
    """A forest of so many trees for each problem. One is scored while the next ones grow."""
    meter, threads = Meter(progress, sum(trees.values()), end=1.0), next(iter(trees)).threads
    tasks = [
        member_tasks(own.with_params(calibration="auto"), range(count), meter, split, threads)
        for own, count in trees.items()
    ]
    grown = in_order(call, chain(*tasks), threads)
    return [_scored(own, islice(grown, len(part))) for own, part in zip(trees, tasks, strict=True)]


def _scored(problem: Problem, members: Iterable[Members]) -> _Trial:
    params, target, cap = problem.params, problem.target, problem.outliers.cap
    fitted, losses = assemble(problem, members), np.full(len(problem), np.nan)
    if held_out := fitted.held_out:
        outputs, halved = held_out.outputs, held_out.halved
        assert halved is not None
        if outputs.shape[1] > 1 and params.calibration != "none":
            calibration = fit_power(problem, fitted.trees[0], replace(held_out, halved=None))
            outputs, halved = calibration(outputs), calibration(halved)
        # The part of the loss that is due only to the small number of votes.
        scatter = np.square(halved - outputs).sum(axis=1) * (1 - held_out.voting)
        own = problem.kind.squared_errors(outputs, target.truth[held_out.rows])
        losses[held_out.rows] = np.minimum(own, cap) - np.minimum(scatter, cap)
    return _Trial(losses, bytes_of(fitted.trees) / len(fitted.trees))
