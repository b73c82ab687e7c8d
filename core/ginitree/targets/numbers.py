"""A numeric target, for regression."""

from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from ginitree.data.target import Target
from ginitree.evaluation import metrics
from ginitree.kernels.layout import Floats, Indexes, Tree
from ginitree.kernels.optimal.nodes import SQUARES
from ginitree.params import Params
from ginitree.targets.base import TargetKind
from ginitree.tree.leaf_values import LeafValues, Means
from ginitree.tree.operations import node_sums
from ginitree.tree.pruning import Risk, SearchTerms


class SquaredError(Risk):
    is_bounded = False

    def row_losses(self, outputs: Floats, truth: np.ndarray) -> Floats:
        return np.asarray((outputs[:, 0] - truth) ** 2)

    def node_table(self, outputs: Floats) -> Floats:
        return outputs

    def in_training(self, tree: Tree) -> Floats:
        return np.asarray(tree.nodes["weight"] * tree.nodes["impurity"] / tree.nodes[0].weight)

    def search_terms(self, truth: np.ndarray, weights: Floats) -> SearchTerms:
        centred = truth - np.average(truth, weights=weights)
        furthest = np.maximum(centred - centred.min(), centred.max() - centred)
        slots, amounts = np.zeros(len(truth), np.uint32), weights * centred
        own, worst = amounts * centred, weights * furthest**2
        return SearchTerms(SQUARES, 1, np.empty((0, 0)), slots, amounts, own, worst)

    def measures(self, mean: float) -> dict[str, float]:
        return {"rmse": np.sqrt(mean)}


class Numbers(TargetKind):
    metrics: ClassVar[tuple[str, ...]] = ("rmse", "mae", "r2")
    baseline_name = "the mean"
    has_probabilities = False

    @cached_property
    def leaf_values(self) -> LeafValues:
        return Means(1)

    def criterion(self, params: Params) -> str:
        return "variance"

    def risk(self, name: str, costs: Floats | None = None) -> Risk:
        return SquaredError(self.leaf_values)

    def decide(self, outputs: Floats, costs: Floats | None) -> np.ndarray:
        return outputs[:, 0]

    def labelled(self, predictions: np.ndarray) -> np.ndarray:
        return predictions

    def squared_errors(self, outputs: Floats, truth: np.ndarray) -> Floats:
        return SquaredError(self.leaf_values).row_losses(outputs, truth)

    def baseline(self, truth: np.ndarray, weights: Floats) -> Floats:
        return np.array([np.average(truth, weights=weights)])

    def measures(self, target: Target, outputs: Floats, costs: Floats | None) -> dict[str, Any]:
        return metrics.of_numbers(outputs[:, 0], target.numbers, target.weights)

    def centred(self, means: Floats) -> Floats:
        return np.asarray(means - means[0])

    def vector_sums(
        self, tree: Tree, leaves: Indexes, truth: np.ndarray, weights: Floats, root: Floats
    ) -> Floats:
        deviations = node_sums(tree, leaves, 0, weights * (truth - root[0]), 2)
        return deviations + node_sums(tree, leaves, 1, weights, 2)
