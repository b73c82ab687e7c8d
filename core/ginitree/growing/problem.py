"""A training set and parameters, put into the form that the kernels read."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from ginitree.data.columns import Feature
from ginitree.data.date_parts import DateParts, column_of
from ginitree.data.monotone import directions
from ginitree.data.outliers import Outliers, find_outliers
from ginitree.data.target import cost_matrix
from ginitree.data.training_set import TrainingSet, check_numeric, check_params
from ginitree.growing.rules import Rules
from ginitree.kernels import layout
from ginitree.kernels.layout import Data, Floats, Indexes, Records, Tree
from ginitree.kernels.split.subsets import FEW_LEVELS
from ginitree.params import Params
from ginitree.targets import kind_of
from ginitree.threads import thread_count
from ginitree.tree.inference import Inference
from ginitree.tree.predictor import Predictor

# With fewer rows, validation is mostly noise, and `auto` leaves the textbook model alone.
AUTO_MIN_ROWS = 50


class Problem:
    """`given` is the training set as it came. `source` also has its dates' parts as features."""

    def __init__(self, data: TrainingSet, params: Params, threads: int | None = 1) -> None:
        self.threads = thread_count(threads, len(data) * len(data.features))
        self.requested_threads = threads
        check_params(data.target, params, [feature.name for feature in data.features])
        check_numeric(params, [f.name for f in data.features if f.categories is not None])
        self.given, self.date_parts = data, DateParts.of(data.features, params)
        data = self.date_parts.added_to(data)
        self.source, self.target, self.params = data, data.target, params.untuned()
        self.kind, self.costs = kind_of(data.target), cost_matrix(params.costs, data.target.classes)
        self.risk = self.kind.risk(params.prune_risk, self.costs)
        self.directions = directions(params, data.features, data.target.positive)
        self.leaf_filler = self.kind.leaf_filler(data.target)
        features = _feature_records(data.features, params)
        features["direction"] = self.directions
        ranked = self.ranked = data.ranks(params, self.threads)
        self.fills = ranked.fills
        for field, values in zip(
            ("n_values", "first_value", "rank_bytes", "column"), ranked.places.T, strict=True
        ):
            features[field] = values
        targets = (data.target.labels, data.target.numbers, *data.target.class_factors(params))
        self.data = Data._make((features, *ranked.tables, *targets))
        self._read_params()

    def _read_params(self) -> None:
        criterion, features = self.kind.criterion(self.params), len(self.source.features)
        self.rules = Rules.of(self.params, criterion, len(self), features)
        self._inference = Inference.of(self.params)

    def __len__(self) -> int:
        return len(self.source)

    @cached_property
    def outliers(self) -> Outliers:
        return find_outliers(self.target)

    @cached_property
    def can_validate(self) -> bool:
        """Whether held-out rows are many enough, and like the others enough, for `auto` to use."""
        return len(self.target.originals) >= AUTO_MIN_ROWS and not self.is_lookup_table

    @cached_property
    def is_lookup_table(self) -> bool:
        """Whether most rows are alone with their class, or with each of their values."""
        target, rows = self.target, self.target.originals

        def is_shared(codes: np.ndarray) -> np.ndarray:
            return np.asarray(np.bincount(codes)[codes] > 1)

        like_others = is_shared(target.strata[rows])
        if all(feature.categories is not None for feature in self.source.features):
            features = range(len(self.source.features))
            like_others &= np.any([is_shared(self.ranks(j, rows)) for j in features], axis=0)
        return bool(like_others.mean() < 0.5)

    def with_params(self, **changes: object) -> Self:
        """The same ranks under other growth settings."""
        return self.under(self.params.model_copy(update=changes))

    def under(self, params: Params) -> Self:
        """The same ranks for another kind of model, whose parameters hold no "auto"."""
        other = copy(self)
        other.params = params
        other._read_params()
        return other

    def ranks(self, feature: int, rows: np.ndarray) -> Indexes:
        return np.asarray(self.ranked.of(feature)[rows], np.uint32)

    def predictor(self, tree: Tree) -> Predictor:
        return self.forest_predictor([tree])

    def forest_predictor(self, trees: Sequence[Tree]) -> Predictor:
        features, values = self.source.features, self.kind.leaf_values
        return Predictor(trees, features, values, self._inference, directions=self.directions)

    def rules_for(self, weights: Floats, rows: np.ndarray | None = None) -> Rules:
        """The rules of a tree on these rows, or else on all that have weight."""
        if not (least := self.params.min_impurity_decrease):
            return self.rules
        rows = np.flatnonzero(weights > 0) if rows is None else rows
        factors = self.split_weights(rows) / self.target.weights[rows]
        return replace(self.rules, min_gain=least * (factors * weights[rows]).sum())

    def leaf_weights(self, rows: np.ndarray | slice) -> Floats:
        """What the rows weigh in a leaf, so after class weights or priors."""
        return self._scaled(rows, self.data.leaf_factor)

    def split_weights(self, rows: np.ndarray | slice) -> Floats:
        """What the rows weigh for the criterion, so after costs too."""
        return self._scaled(rows, self.data.split_factor)

    def _scaled(self, rows: np.ndarray | slice, factors: Floats) -> Floats:
        weights = self.target.weights[rows]
        return weights if (factors == 1).all() else weights * factors[self.data.labels[rows]]


def _feature_records(features: list[Feature], params: Params) -> Records:
    records = np.zeros(len(features), layout.FEATURE)
    records["test_cost"] = [(params.feature_costs or {}).get(column_of(f), 1.0) for f in features]
    categorical = np.array([feature.categories is not None for feature in features])
    kinds = {"one_vs_rest": layout.ONE_VS_REST, "multiway": layout.MULTIWAY}
    records["kind"][categorical] = kinds.get(params.categorical_splits, layout.SUBSET)
    records["many_levels"] = [len(feature.categories or ()) > FEW_LEVELS for feature in features]
    records["has_missing"] = [feature.has_missing for feature in features]
    return records
