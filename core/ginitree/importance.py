"""Importance from impurity: on the training rows (MDI), and corrected on held-out ones."""

from collections.abc import Sequence

import numpy as np

from ginitree import trees
from ginitree.kernels.layout import Floats, Tree
from ginitree.kernels.structure import add_corrected_decreases
from ginitree.predictor import Visits
from ginitree.problem import Problem
from ginitree.schemas import FeatureImportance, Importance, ImportanceMethod


def means_and_sums(
    problem: Problem, tree: Tree, held_out: Visits, *, costed: bool
) -> tuple[Floats, Floats]:
    """By node: the mean y of the rows that it fitted; and Σ w y, then Σ w, of held-out ones.

    y marks a row's class, or with ordered classes that one and all above. For regression it is the
    target, less the root's mean. With `costed`, classes weigh what they did for the criterion.
    """
    target, data, (rows, leaves, shares) = problem.target, problem.data, held_out
    n_classes = len(data.leaf_factor)
    weights = shares * (problem.split_weights if costed else problem.leaf_weights)(rows)
    if not n_classes:
        means = trees.node_means(tree, 0)
        sums = trees.node_sums(tree, leaves, 0, weights * (target.numbers[rows] - means[0, 0]), 2)
        return means - means[0, 0], sums + trees.node_sums(tree, leaves, 1, weights, 2)
    labels, amounts = tree.values["label"], tree.values["amount"]
    if costed and data.split_factor is not data.leaf_factor:
        amounts = amounts * data.split_factor[labels] / data.leaf_factor[labels]
    means = trees.node_sums(tree, trees.value_nodes(tree), labels, amounts, n_classes)
    means /= np.einsum("ij->i", means)[:, None]
    sums = trees.node_sums(tree, leaves, target.labels[rows], weights, n_classes + 1)
    sums[:, -1] = np.einsum("ij->i", sums)
    if target.task == "ordinal":
        means, sums[:, :-1] = np.cumsum(means, axis=1), np.cumsum(sums[:, :-1], axis=1)
    return means, sums


def corrected_decreases(problem: Problem, tree: Tree, held_out: Visits) -> Floats:
    """Each feature's decrease in impurity, as rows that the tree did not fit judge it."""
    result = np.zeros(len(problem.data.features))
    add_corrected_decreases(tree, *means_and_sums(problem, tree, held_out, costed=True), result)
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
