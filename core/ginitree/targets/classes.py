"""Targets that are classes, with or without an order."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from ginitree.data.target import Target
from ginitree.evaluation import metrics
from ginitree.kernels.layout import Floats, Indexes, Tree
from ginitree.kernels.optimal.nodes import ABSOLUTE, LARGEST, SQUARES
from ginitree.params import Params
from ginitree.targets.base import TargetKind
from ginitree.tree.leaf_values import ClassWeights
from ginitree.tree.operations import node_sums
from ginitree.tree.output import decide
from ginitree.tree.pruning import Risk, SearchTerms


@dataclass(frozen=True)
class Brier(Risk):
    """Its mean over a node's training rows is the node's Gini impurity."""

    leaf_values: ClassWeights
    is_bounded = True

    def node_table(self, outputs: Floats) -> Floats:
        return np.asarray(1 + np.einsum("ij,ij->i", outputs, outputs)[:, None] - 2 * outputs)

    def row_losses(self, outputs: Floats, truth: np.ndarray) -> Floats:
        return np.asarray(self.node_table(outputs)[np.arange(len(truth)), truth])

    def in_training(self, tree: Tree) -> Floats:
        weights = self.leaf_values.totals(tree)
        totals = np.einsum("ij->i", weights)[:, None]
        losses = self.node_table(weights / totals)
        return np.asarray(np.einsum("ij,ij->i", weights, losses) / totals[0])

    def search_terms(self, truth: np.ndarray, weights: Floats) -> SearchTerms:
        count, plain = self.leaf_values.width, np.empty((0, 0))
        if count != 2:
            return SearchTerms(SQUARES, count, plain, truth, weights, weights, 2 * weights)
        # With two classes, Gini impurity is the variance of a number that is √2 apart for them.
        amounts = weights * (truth - 0.5) * np.sqrt(2)
        return SearchTerms(SQUARES, 1, plain, 0 * truth, amounts, weights / 2, 2 * weights)

    def measures(self, mean: float) -> dict[str, float]:
        return {"brier": mean}


class RankedProbability(Brier):
    """Σ (F_k − [class ≤ k])², for cumulative shares F. Its mean is the ordinal impurity."""

    def node_table(self, outputs: Floats) -> Floats:
        cumulative = np.cumsum(outputs, axis=1)
        above = np.cumsum((1 - 2 * cumulative)[:, ::-1], axis=1)[:, ::-1]
        return np.asarray(np.einsum("ij,ij->i", cumulative, cumulative)[:, None] + above)

    def search_terms(self, truth: np.ndarray, weights: Floats) -> SearchTerms:
        count = self.leaf_values.width
        own, worst = weights * (count - truth), weights * np.maximum(truth, count - 1 - truth)
        return SearchTerms(SQUARES, count, np.tri(count), truth, weights, own, worst)

    def measures(self, mean: float) -> dict[str, float]:
        return {}


@dataclass(frozen=True)
class Misclassification(Brier):
    """The cost of the class that is decided. Without `costs`, each mistake costs 1."""

    costs: Floats | None
    name = "error"

    def node_table(self, outputs: Floats) -> Floats:
        costs = 1.0 - np.eye(self.leaf_values.width) if self.costs is None else self.costs
        return np.ascontiguousarray(costs.T[decide(outputs, self.costs)])

    def search_terms(self, truth: np.ndarray, weights: Floats) -> SearchTerms:
        count, costs, plain = self.leaf_values.width, self.costs, np.empty((0, 0))
        highest = np.ones(count) if costs is None else costs.max(axis=1)
        worst = weights * highest[truth]
        if count == 2:  # min(a, b) = (a + b) / 2 − |a − b| / 2
            amounts = worst * (truth - 0.5)
            return SearchTerms(ABSOLUTE, 1, plain, 0 * truth, amounts, worst / 2, worst)
        # What each decision saves on each class, compared with the worst decision.
        savings = plain if costs is None else np.ascontiguousarray((highest[:, None] - costs).T)
        return SearchTerms(LARGEST, count, savings, truth, weights, worst, worst)

    def measures(self, mean: float) -> dict[str, float]:
        return {"error": mean, "accuracy": 1 - mean} if self.costs is None else {"mean_cost": mean}


class Classes(TargetKind):
    """A row's vector is 1 for its class and 0 for the others."""

    metrics: ClassVar[tuple[str, ...]] = (
        "brier",
        "log_loss",
        "accuracy",
        "balanced_accuracy",
        "roc_auc",
        "mean_cost",
    )
    baseline_name = "the classes' overall shares"
    has_probabilities = True
    _squared_risk = Brier

    @cached_property
    def leaf_values(self) -> ClassWeights:
        return ClassWeights(len(self.classes))

    def criterion(self, params: Params) -> str:
        return params.criterion

    def risk(self, name: str, costs: Floats | None = None) -> Risk:
        if name == "error":
            return Misclassification(self.leaf_values, costs)
        return self._squared_risk(self.leaf_values)

    def decide(self, outputs: Floats, costs: Floats | None) -> np.ndarray:
        return decide(outputs, costs if self.threshold_costs is None else self.threshold_costs)

    def labelled(self, predictions: np.ndarray) -> np.ndarray:
        mixed = len({type(label) for label in self.classes}) > 1
        return np.asarray(np.array(self.classes, object if mixed else None)[predictions])

    def squared_errors(self, outputs: Floats, truth: np.ndarray) -> Floats:
        return metrics.brier_scores(outputs, truth)

    def baseline(self, truth: np.ndarray, weights: Floats) -> Floats:
        return np.asarray(np.bincount(truth, weights, self.n_outputs) / weights.sum())

    def measures(self, target: Target, outputs: Floats, costs: Floats | None) -> dict[str, Any]:
        found = metrics.of_decisions(target, self.decide(outputs, costs), costs)
        found |= metrics.of_probabilities(outputs, target.labels, target.weights)
        if len(self.classes) == 2:
            return found | metrics.of_two_classes(outputs, target, self.positive, costs)
        return found | metrics.of_each_class(outputs, target, found["per_class"])

    def vector_sums(
        self, tree: Tree, leaves: Indexes, truth: np.ndarray, weights: Floats, root: Floats
    ) -> Floats:
        sums = node_sums(tree, leaves, truth, weights, self.n_outputs + 1)
        sums[:, -1] = np.einsum("ij->i", sums)
        return sums


class OrderedClasses(Classes):
    """A row's vector is 1 for its class and for all above it."""

    metrics = (*Classes.metrics, "mean_rank_error", "quadratic_kappa")
    _squared_risk = RankedProbability

    def criterion(self, params: Params) -> str:
        return "ordinal"

    def measures(self, target: Target, outputs: Floats, costs: Floats | None) -> dict[str, Any]:
        found = super().measures(target, outputs, costs)
        return found | metrics.of_ranks(np.array(found["confusion_matrix"]))

    def as_vectors(self, centred: Floats) -> Floats:
        return np.cumsum(centred, axis=1)

    def vector_sums(
        self, tree: Tree, leaves: Indexes, truth: np.ndarray, weights: Floats, root: Floats
    ) -> Floats:
        sums = super().vector_sums(tree, leaves, truth, weights, root)
        sums[:, :-1] = self.as_vectors(sums[:, :-1])
        return sums
