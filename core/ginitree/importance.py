"""Importance from impurity: on the training rows (MDI), and corrected on held-out ones."""

from collections.abc import Sequence

import numpy as np

from ginitree import trees
from ginitree.kernels.layout import Floats, Tree
from ginitree.kernels.structure import add_corrected_decreases
from ginitree.predictor import Visits
from ginitree.problem import Problem
from ginitree.schemas import FeatureImportance, Importance, ImportanceMethod


def corrected_decreases(problem: Problem, tree: Tree, held_out: Visits) -> Floats:
    """Each feature's decrease in impurity, as rows that the tree did not fit judge it."""
    target, data = problem.target, problem.data
    n_classes = len(data.leaf_factor)
    rows, leaves, shares = held_out
    weights = shares * problem.split_weights(rows)
    if n_classes:
        sums = trees.node_sums(tree, leaves, target.labels[rows], weights, n_classes + 1)
        sums[:, -1] = sums.sum(axis=1)
        means = trees.class_weights(tree, n_classes)
        means *= np.divide(
            data.split_factor, data.leaf_factor, where=data.leaf_factor > 0, out=np.zeros(n_classes)
        )
        means /= tree.nodes["weight"][:, None]
        if target.task == "ordinal":
            means, sums[:, :-1] = np.cumsum(means, axis=1), np.cumsum(sums[:, :-1], axis=1)
    else:
        means = trees.node_means(tree, 0)
        sums = trees.node_sums(tree, leaves, 0, weights * (target.numbers[rows] - means[0, 0]), 2)
        sums += trees.node_sums(tree, leaves, 1, weights, 2)
    result = np.zeros(len(data.features))
    add_corrected_decreases(tree, means, sums, result)
    return result


def mean_and_error(samples: Sequence[Floats] | Floats) -> Floats:
    """(2, features): the mean of the samples and its standard error, NaN for a single one."""
    table = np.array(samples)
    error = np.full(table.shape[1], np.nan)
    if len(table) > 1:
        error = table.std(axis=0, ddof=1) / np.sqrt(len(table))
    return np.array([table.mean(axis=0), error])


def ranked(
    method: ImportanceMethod, names: Sequence[str], estimate: Floats, mdi: Sequence[float | None]
) -> Importance:
    values, errors = estimate
    positive = np.maximum(values, 0.0)
    shares = positive / positive.sum() if positive.any() else positive
    entries = [
        FeatureImportance(
            name=names[index],
            importance=values[index],
            share=shares[index],
            standard_error=None if np.isnan(errors[index]) else errors[index],
            mdi=mdi[index],
        )
        for index in np.argsort(-values, kind="stable")
    ]
    return Importance(method=method, features=entries)
