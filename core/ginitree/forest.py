"""Fitting a forest, in one go or in batches."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ginitree.bagging import Member, assemble, grow_members
from ginitree.fitted import Fitted, Meter
from ginitree.grove import Grove
from ginitree.grower import Progress
from ginitree.params import ForestParams
from ginitree.pilots import best_settings, runs_pilots
from ginitree.predictor import Visits
from ginitree.problem import Problem
from ginitree.storage import trees_from_arrays, trees_to_arrays
from ginitree.training_set import TrainingSet

# What a tree's out-of-bag rows told. A stride leads from one of those rows to the next.
_FINDINGS = {
    "strides": np.uint32,
    "leaves": np.uint32,
    "shares": np.float64,
    "corrected": np.float64,
}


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
    return _settle(Problem(data, params, threads), Meter(progress, 1).task())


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
    grown = Grove([])
    arrays: dict[str, np.ndarray] = {}
    for index, member in enumerate(grow_members(problem, trees, Meter(progress, len(trees)))):
        grown.stowed.append(member.stowed)
        rows, leaves, shares = member.visits
        found: list[np.ndarray] = [np.diff(rows, prepend=0), leaves, shares, member.corrected]
        parts = zip(_FINDINGS, found, strict=True)
        arrays |= {f"{index}.{name}": _narrowed(part) for name, part in parts}
    return arrays | trees_to_arrays(grown)


def fit_forest(problem: Problem, progress: Progress | None, batches: Batches | None) -> Fitted:
    params = problem.params
    assert isinstance(params, ForestParams)
    tuned, count = runs_pilots(problem), params.n_estimators
    start = tuned * min(0.5, 5000 / len(problem))
    chosen = batches.chosen if batches else _settle(problem, Meter(progress, 1, end=start).task())
    problem = problem.with_params(**chosen)
    if batches:
        members = (member for arrays in batches.arrays for member in _unpack(problem, arrays))
        fitted = assemble(problem, members)
    else:
        meter = Meter(progress, count, start)
        fitted = assemble(problem, grow_members(problem, range(count), meter))
    assert len(fitted.trees) == count
    fitted.chosen = dict(chosen)
    if fitted.unseen:
        fitted.unseen.chose_settings = tuned
    return fitted


def _settle(problem: Problem, progress: Progress) -> dict[str, Any]:
    params = problem.params
    assert isinstance(params, ForestParams)
    chosen = {"prune": "none", "smoothing": 0.0 if params.smoothing == "auto" else params.smoothing}
    if runs_pilots(problem):
        return chosen | best_settings(problem, progress)
    return chosen | ({"max_features": "sqrt"} if params.max_features == "auto" else {})


def _narrowed(numbers: np.ndarray) -> np.ndarray:
    """In the smallest type that holds them exactly."""
    with np.errstate(invalid="ignore"):
        for dtype in (np.uint8, np.uint16):
            if np.array_equal(narrow := numbers.astype(dtype), numbers):
                return narrow
    return numbers


def _unpack(problem: Problem, arrays: Mapping[str, np.ndarray]) -> Iterator[Member]:
    for index, stowed in enumerate(trees_from_arrays(arrays).stowed):
        strides, leaves, shares, corrected = (
            arrays[f"{index}.{name}"].astype(dtype) for name, dtype in _FINDINGS.items()
        )
        visits = Visits(np.cumsum(strides, dtype=np.uint32), leaves, shares)
        packed = problem.predictor(stowed.tree()).packed if len(leaves) else None
        yield Member(stowed, packed, visits, corrected)
