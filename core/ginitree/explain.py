"""Why a model answers as it does: SHAP values, decision paths and partial dependence."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ginitree import describe
from ginitree.columns import Feature, Label, label_text
from ginitree.errors import InputError, suggestion
from ginitree.kernels import layout
from ginitree.kernels.layout import Floats, Record, Tree
from ginitree.kernels.predict import sides_at
from ginitree.kernels.shap import LEVEL, Walk, add_shap
from ginitree.predictor import as_matrix
from ginitree.sampling import spread
from ginitree.schemas import DecisionPath, PartialDependence, PathStep
from ginitree.threads import share, thread_count

if TYPE_CHECKING:
    from ginitree.model import Model

# Spells a number of the named feature, so that a caller can show dates as dates.
Speller = Callable[[str, float], str]

_DEPENDENCE_ROWS = 2000
_NAMED_LEVELS = 6


class Shap(NamedTuple):
    """For each row, `base` plus the sum of `values` over features is `outputs`.

    Those are the class probabilities before calibration, or the predicted number.
    """

    base: Floats  # (outputs,)
    values: Floats  # (rows, features, outputs), with features in the model's order.
    outputs: Floats  # (rows, outputs)


def shap_values(model: "Model", matrix: Floats, threads: int | None = 1) -> Shap:
    predictor, matrix = model.predictor, as_matrix(matrix, len(model.features))
    outputs, depth = predictor.average(matrix, threads), predictor.depth
    # Probabilities add up to 1, so the last class's values follow from the others'.
    width = max(predictor.n_classes - 1, 1)
    values = np.zeros((len(matrix), matrix.shape[1], width))
    points, weights = np.polynomial.legendre.leggauss(min(depth, matrix.shape[1]) // 2 + 1)

    def explain(rows: slice) -> None:
        walk = Walk(
            width,
            (points + 1) / 2,
            weights / 2,
            np.empty(depth + 1, LEVEL),
            np.empty((depth + 1, len(points))),
            np.empty((depth + 1, len(points) * width)),
            np.ones(matrix.shape[1]),
            np.ones(matrix.shape[1]),
            np.empty(len(points)),
        )
        packed = predictor.packed
        for root, tree in zip(packed.roots, predictor.trees, strict=True):
            own = packed._replace(steps=packed.steps[root:])
            add_shap(tree, own, predictor.missing, matrix[rows], walk, values[rows])

    threads = thread_count(threads, len(matrix) * len(predictor.packed.steps))
    block = min(max(len(matrix) // threads, 1), 64)
    share(explain, [slice(i, i + block) for i in range(0, len(matrix), block)], threads)
    values /= model.n_trees
    if predictor.n_classes > 1:
        values = np.concatenate([values, 0.0 - values.sum(axis=2, keepdims=True)], axis=2)
    return Shap(predictor.expected, values, outputs)


def plain_number(_feature: str, number: float) -> str:
    return label_text(float(number)) if abs(number) < 1e16 else repr(float(number))


def decision_paths(
    model: "Model", matrix: Floats, spell: Speller = plain_number
) -> list[DecisionPath]:
    if model.kind != "tree":
        raise InputError("Only a single tree has one path for a row.")
    tree, matrix = model.trees[0], as_matrix(matrix, len(model.features))
    paths = [DecisionPath(steps=[], leaf=0) for _ in matrix]
    waiting = [(0, np.arange(len(matrix), dtype=np.uint32))]
    while waiting:
        index, rows = waiting.pop()
        node = tree.nodes[index]
        if node.left == 0 or len(rows) == 0:
            for row in rows:
                paths[row].leaf = index
            continue
        split, sides = tree.splits[node.first_split], np.empty(len(rows), np.uint8)
        sides_at(tree, index, model.predictor.missing, matrix, rows, sides)
        feature = model.features[split.feature]
        tell = _teller(tree, split, feature, spell, node.n_splits > 1)
        for row, side, value in zip(rows, sides.tolist(), matrix[rows, split.feature], strict=True):
            name = ("left", "right", "both")[side]
            paths[row].steps.append(
                PathStep(node=index, feature=feature.name, side=name, text=tell(value, side))
            )
        sides[sides == layout.UNDECIDED] = split.missing
        waiting += [(int(node.left) + side, rows[sides == side]) for side in (0, 1)]
    return paths


def _teller(
    tree: Tree, split: Record, feature: Feature, spell: Speller, has_surrogates: bool
) -> Callable[[float, int], str]:
    """Puts into words how a value met a split."""
    name, levels = feature.name, feature.categories
    undecided = (
        "so surrogates, or else the heavier side, decide"
        if has_surrogates
        else "so it goes where gaps go",
        "so it goes both ways",
    )
    if levels is not None:
        sides = describe.category_sides(tree, split, feature)
        groups = [_listed([levels[i] for i in np.flatnonzero(sides == side)]) for side in (0, 1)]

    def tell(value: float, side: int) -> str:
        fallback = undecided[int(side == layout.UNDECIDED)]
        if np.isnan(value):
            return f"{name} is missing, {fallback}"
        if levels is not None:
            fact = f"{name} = {label_text(levels[int(value)])}"
            if sides[int(value)] == layout.UNDECIDED:
                return f"{fact}, which no training row here had, {fallback}"
            return fact + groups[side]
        if split.threshold == np.inf:
            return f"{name} is not missing"
        # Without the dust that halving leaves, unless this value lies within it.
        rounded = float(f"{split.threshold:.15g}")
        threshold = rounded if (value > rounded) == side else split.threshold
        return f"{name} = {spell(name, value)} {'≤>'[side]} {spell(name, threshold)}"

    return tell


def _listed(levels: list[Label]) -> str:
    if len(levels) < 2:
        return ""
    more = f" and {len(levels) - _NAMED_LEVELS} more" if len(levels) > _NAMED_LEVELS else ""
    return f", one of {', '.join(map(label_text, levels[:_NAMED_LEVELS]))}{more}"


def partial_dependence(
    model: "Model", matrix: Floats, name: str, points: int = 20, threads: int | None = 1
) -> PartialDependence:
    """Averaged over an even sample of the encoded rows, in which each counts once."""
    names = [feature.name for feature in model.features]
    if name not in names:
        raise InputError(f"The model has no feature {name!r}. {suggestion(name, names)}")
    if not 2 <= points <= 200:
        raise InputError(f"points must be from 2 to 200, not {points}.")
    index, matrix = names.index(name), as_matrix(matrix, len(names))
    levels, seen = model.features[index].categories, matrix[:, index]
    grid, counts = np.unique(seen[np.isfinite(seen)], return_counts=True)
    if len(grid) > points and levels is None:
        places = (np.arange(points) + 0.5) / points * counts.sum()
        grid = np.unique(grid[np.searchsorted(np.cumsum(counts), places)])
    elif len(grid) > points:
        grid = np.sort(grid[np.argsort(-counts, kind="stable")[:points]])
    sample, outputs = matrix[spread(len(matrix), _DEPENDENCE_ROWS)], []
    for value in grid:
        sample[:, index] = value
        outputs.append(model.outputs(sample, threads).mean(axis=0).tolist())
    return PartialDependence(
        feature=name,
        classes=None if model.classes is None else list(model.classes),
        values=grid.tolist() if levels is None else [levels[int(code)] for code in grid],
        outputs=outputs,
        rows=len(sample),
    )
