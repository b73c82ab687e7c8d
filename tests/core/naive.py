"""CART by its definition, slowly: the reference that the kernels are tested against."""

from itertools import combinations

import numpy as np


def impurity(y, w, criterion="gini", q=None, n_classes=None):
    if criterion == "variance":
        return np.average((y - np.average(y, weights=w)) ** 2, weights=w)
    p = np.bincount(y, w, n_classes or 0) / w.sum()
    if criterion == "ordinal":
        return float((np.cumsum(p) * (1 - np.cumsum(p))).sum())
    p = p[p > 0]
    if criterion == "entropy":
        return -(p * np.log2(p)).sum()
    if criterion == "tsallis":
        return (1 - (p**q).sum()) / (q - 1)
    return 1 - p.max() if criterion == "error" else 1 - (p**2).sum()


def gain(left, y, w, **criterion):
    sides = sum(w[side].sum() * impurity(y[side], w[side], **criterion) for side in (left, ~left))
    return impurity(y, w, **criterion) - sides / w.sum()


def gaps_of(column):
    return np.isnan(column) if column.dtype.kind == "f" else np.equal(column, None)


def partitions(column, one_vs_rest=False):
    """Every left side that a split of this column can have, gaps on either side."""
    gaps = gaps_of(column)
    values = sorted(set(column[~gaps]))
    if column.dtype.kind == "f":
        lefts = [column <= value for value in values]
    else:
        sizes = {1, len(values)} if one_vs_rest else range(1, len(values) + 1)
        subsets = [subset for size in sizes for subset in combinations(values, size)]
        lefts = [np.array([cell in subset for cell in column]) for subset in subsets]
    for left in lefts:
        for side in (left | gaps, left) if gaps.any() else (left,):
            if side.any() and not side.all():
                yield side


def best_gain(column, y, w, min_rows=1, min_weight=0.0, one_vs_rest=False, **criterion):
    gains = [
        gain(left, y, w, **criterion)
        for left in partitions(column, one_vs_rest)
        if min(left.sum(), (~left).sum()) >= min_rows
        and min(w[left].sum(), w[~left].sum()) >= min_weight
    ]
    return max(gains, default=None)


def goes_left(split, column):
    """Apply a split as its schema describes it."""
    if split.type == "numeric":
        left = column <= (np.inf if split.threshold is None else split.threshold)
        return np.where(np.isnan(column), split.missing == "left", left)
    return np.array(
        [
            cell in split.left_categories
            or (cell not in split.right_categories and split.missing == "left")
            for cell in column
        ],
        bool,
    )


def rows_by_node(nodes, columns):
    rows = {0: np.arange(len(next(iter(columns.values()))))}
    for node in nodes:
        if node.split:
            left = goes_left(node.split, columns[node.split.feature][rows[node.id]])
            rows[node.left], rows[node.right] = rows[node.id][left], rows[node.id][~left]
    return rows
