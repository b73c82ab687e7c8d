"""Fitting a forest, in one go or in batches."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ginitree.data.folds import Split, inner_splits
from ginitree.data.training_set import TrainingSet
from ginitree.growing.preparation import problem_of
from ginitree.growing.problem import Problem
from ginitree.kernels.layout import VALUE
from ginitree.learners.bagging import Members, assemble, grow_members
from ginitree.learners.fitted import Fitted
from ginitree.learners.forest_defaults import best_settings, chooses_settings, left_open
from ginitree.params import ForestParams, Params
from ginitree.progress import Meter, Progress
from ginitree.tree.compact import CompactTrees
from ginitree.tree.predictor import Visits
from ginitree.tree.smoothing import Smoothing
from ginitree.tree.storage import trees_from_arrays, trees_to_arrays
from ginitree.tree.votes import Ballots

# About as many votes as a row gets out of bag in a default forest.
_TREES_A_FOLD = 40


class Batches(NamedTuple):
    """A forest that was grown elsewhere: what `settle` gave, and each `grow_batch` in order."""

    chosen: dict[str, Any]
    arrays: Iterable[Mapping[str, np.ndarray]]


def settle(
    data: TrainingSet,
    params: ForestParams,
    *,
    threads: int | None = None,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """What `auto` comes to, by parameter. It is plain JSON."""
    return _settle(problem_of(data, params, threads), params, Meter(progress, 1).task())


def with_dates_of(params: Params, chosen: Mapping[str, Any]) -> Params:
    """The parts of dates are features, so they must be known before a `Problem` is made."""
    return params.model_copy(update={"date_parts": chosen.get("date_parts", params.date_parts)})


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
    problem = problem_of(data, with_dates_of(params, chosen), threads).with_params(**chosen)
    grown = CompactTrees([])
    arrays: dict[str, np.ndarray] = {}
    for encoded, ballots, corrected in grow_members(problem, trees, Meter(progress, len(trees))):
        found = _as_arrays(ballots) if ballots else {}
        if corrected is not None:
            found["corrected"] = corrected.ravel()
        arrays |= {f"{len(grown)}.{name}": part for name, part in found.items()}
        grown.encoded += encoded
    return arrays | trees_to_arrays(grown)


def fit_forest(
    problem: Problem, params: ForestParams, progress: Progress | None, batches: Batches | None
) -> Fitted:
    """`params` are as they were given, with every "auto" still in them."""
    tuned, count = chooses_settings(problem), params.n_estimators
    start = tuned * min(0.5, max(5000 / len(problem), 0.2))
    settling = Meter(progress, 1, end=start).task()
    chosen = batches.chosen if batches else _settle(problem, params, settling)
    problem, splits = problem.with_params(**chosen), _folds(problem)
    votes = min(count, _TREES_A_FOLD)
    meter = Meter(progress, (0 if batches else count) + votes * len(splits) or 1, start)
    if batches:
        members = chain.from_iterable(_unpack(problem, arrays) for arrays in batches.arrays)
        fitted = assemble(problem, members)
    else:
        fitted = assemble(problem, grow_members(problem, range(count), meter))
    assert len(fitted.trees) == count
    if splits:
        folds = (grow_members(problem, range(votes), meter, split) for split in splits)
        scored = assemble(problem, chain.from_iterable(folds))
        assert scored.held_out
        fitted.held_out = replace(scored.held_out, method="cross_validation")
        fitted.figures = scored.figures
    if params.sampling == "balanced":
        sizes = np.bincount(problem.target.labels, minlength=problem.kind.n_outputs)
        fitted.figures["class_rows"] = sizes.astype(np.float64)
    fitted.chosen = chosen | {"trusted_rows": Smoothing.of(params).trusted_rows}
    if fitted.held_out:
        fitted.held_out.chose_settings = tuned
    return fitted


def _folds(problem: Problem) -> list[Split]:
    """Where out-of-bag votes are needed and cannot be had, smaller forests on folds stand in."""
    params = problem.params
    assert isinstance(params, ForestParams)
    if problem.target.by_time:
        needed = params.scores_own_rows
    else:
        weighted = params.class_weight is not None or params.priors is not None
        takes_all = not params.bootstrap and params.bag_share(len(problem)) == 1
        needed = weighted and takes_all and params.calibration == "auto" and problem.can_validate
    return inner_splits(problem.target, params.cv_folds, params.random_state) if needed else []


def _settle(problem: Problem, params: ForestParams, progress: Progress) -> dict[str, Any]:
    chosen: dict[str, Any] = {"prune": "none", "smoothing": Smoothing.of(params).strength}
    chosen["date_parts"] = problem.params.date_parts
    if chooses_settings(problem):
        return chosen | best_settings(problem, params, progress)
    own = problem.kind.forest_defaults(len(problem), len(problem.source.features))
    return chosen | left_open(params, own or {"max_features": "sqrt"})


def _narrowed(numbers: np.ndarray) -> np.ndarray:
    """In the smallest type that holds them exactly."""
    with np.errstate(invalid="ignore"):
        for dtype in (np.uint8, np.uint16):
            if np.array_equal(narrow := numbers.astype(dtype), numbers):
                return narrow
    return numbers


def _as_arrays(ballots: Ballots) -> dict[str, np.ndarray]:
    """A stride is the difference between two successive rows, modulo 2³²."""
    found = ballots._asdict()
    found["strides"] = np.diff(found.pop("rows"), prepend=np.uint32(0))
    outputs = found.pop("outputs")
    found |= {"labels": outputs["label"].copy(), "amounts": outputs["amount"].copy()}
    return {name: _narrowed(part) for name, part in found.items()}


def _unpack(problem: Problem, arrays: Mapping[str, np.ndarray]) -> Iterator[Members]:
    """The results of each group of trees are stored under the index of its first tree."""
    for index, encoded in enumerate(trees_from_arrays(arrays).encoded):

        def read(name: str, dtype: DTypeLike = np.uint32, index: int = index) -> np.ndarray:
            return np.array(arrays.get(f"{index}.{name}", ()), dtype)

        rows, shares = np.cumsum(read("strides"), dtype=np.uint32), read("shares", float)
        if len(leaves := read("leaves")):  # Earlier versions stored these instead of the outputs.
            ballots = Ballots.of(
                problem.predictor(encoded.tree()).packed, Visits(rows, leaves, shares)
            )
        else:
            outputs = np.empty(len(labels := read("labels")), VALUE)
            outputs["label"], outputs["amount"] = labels, read("amounts", float)
            ballots = Ballots(read("ends"), rows, shares, read("firsts"), read("sizes"), outputs)
        yield Members([encoded], ballots, read("corrected", float))
