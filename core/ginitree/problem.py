"""A training set and parameters, put into the form that the kernels read."""

import math
from copy import copy
from typing import Self

import numpy as np

from ginitree.columns import Feature
from ginitree.kernels import layout
from ginitree.kernels.categorical import FEW_LEVELS
from ginitree.kernels.layout import Data, Floats, Indexes, Records, Tree
from ginitree.params import ForestParams, Params, Task
from ginitree.predictor import Predictor, missing_rule
from ginitree.pruning import Risk
from ginitree.ranking import rank_table
from ginitree.threads import in_background, thread_count
from ginitree.training_set import TrainingSet, check_params

_CRITERIA = {
    "gini": layout.GINI,
    "entropy": layout.ENTROPY,
    "tsallis": layout.TSALLIS,
    "error": layout.ERROR,
    "ordinal": layout.ORDINAL,
    "regression": layout.VARIANCE,
}
_HANDICAP = 1.5


class Problem:
    def __init__(self, data: TrainingSet, params: Params, threads: int | None = 1) -> None:
        self.threads = thread_count(threads, len(data) * len(data.features))
        check_params(data.target, params, [feature.name for feature in data.features])
        self.source, self.target, self.params = data, data.target, params
        self.risk = Risk.of(params, data.target.task, data.target.classes)
        features = _feature_records(data.features, params)
        key = (params.max_bins, params.missing == "impute")
        ranked = data.ranked.get(key)
        if ranked is None:
            ranked = rank_table(data.columns, data.target.weights, *key, self.threads)
            data.ranked = {key: ranked}
        self.fills = ranked.fills
        for field, values in zip(
            ("gap", "first_value", "rank_bytes", "column"), ranked.places.T, strict=True
        ):
            features[field] = values
        targets = (data.target.labels, data.target.numbers, *data.target.class_factors(params))
        self.data = Data._make((features, *ranked.tables, *targets))
        self.rules = _rules(params, data)

    def __len__(self) -> int:
        return len(self.source)

    def with_params(self, **changes: object) -> Self:
        """The same ranks under other growth settings."""
        other = copy(self)
        other.params = self.params.model_copy(update=changes)
        other.rules = _rules(other.params, self.source)
        return other

    def ranks(self, feature: int, rows: np.ndarray) -> Indexes:
        about = self.data.features[feature]
        tables: dict[int, np.ndarray] = {
            1: self.data.ranks8,
            2: self.data.ranks16,
            4: self.data.ranks32,
        }
        return np.asarray(tables[about.rank_bytes][about.column][rows], np.uint32)

    def predictor(self, tree: Tree) -> Predictor:
        return Predictor([tree], self.source.features, self.risk.n_classes, self.params)

    def leaf_weights(self, rows: np.ndarray | slice) -> Floats:
        """What the rows weigh in a leaf, so after class weights or priors."""
        return self._scaled(rows, self.data.leaf_factor)

    def split_weights(self, rows: np.ndarray | slice) -> Floats:
        """What the rows weigh for the criterion, so after costs too."""
        return self._scaled(rows, self.data.split_factor)

    def _scaled(self, rows: np.ndarray | slice, factors: Floats) -> Floats:
        weights = self.target.weights[rows]
        return weights if (factors == 1).all() else weights * factors[self.data.labels[rows]]


def criterion_rules(criterion: str, q: float | None, task: Task = "classification") -> Records:
    """Two records: the rules of a tree, and those of its search for surrogates."""
    rules = np.zeros(2, layout.RULES)
    rules["criterion"] = _CRITERIA[criterion if task == "classification" else task], layout.ERROR
    rules["q"] = q or 0.0
    return rules


def features_drawn(params: Params, total: int) -> int:
    wanted = params.max_features if isinstance(params, ForestParams) else None
    if wanted is None:
        return total
    if isinstance(wanted, str):
        return max(1, int(math.log2(total) if wanted == "log2" else math.sqrt(total)))
    return wanted if isinstance(wanted, int) else max(1, int(wanted * total))


def _feature_records(features: list[Feature], params: Params) -> Records:
    records = np.zeros(len(features), layout.FEATURE)
    records["cost"] = [(params.feature_costs or {}).get(f.name, 1.0) for f in features]
    categorical = np.array([feature.categories is not None for feature in features])
    one_vs_rest = params.categorical_splits == "one_vs_rest"
    records["kind"][categorical] = layout.ONE_VS_REST if one_vs_rest else layout.SUBSET
    records["many_levels"] = [len(feature.categories or ()) > FEW_LEVELS for feature in features]
    records["has_gaps"] = [feature.has_missing for feature in features]
    return records


def _rules(params: Params, data: TrainingSet) -> Records:
    def rows(limit: float) -> int:
        return limit if isinstance(limit, int) else math.ceil(limit * len(data))

    both = criterion_rules(params.criterion, params.q, data.target.task)
    both["missing"] = missing_rule(params)
    both["max_surrogates"] = min(params.max_surrogates, len(data.features) - 1) * (
        params.missing == "surrogate"
    )
    both["gives_way"] = in_background()
    rules, surrogates = both
    rules.n_features = len(data.features)
    rules.max_features = features_drawn(params, len(data.features))
    rules.random_cuts = params.splitter == "random"
    rules.chi_square = params.selection == "ctree" and data.target.task == "classification"
    rules.max_depth = len(data) if params.max_depth is None else params.max_depth
    rules.max_leaves = params.max_leaf_nodes or 0
    rules.min_rows_leaf = rows(params.min_samples_leaf)
    rules.min_rows_split = max(rows(params.min_samples_split), 2 * rules.min_rows_leaf)
    rules.count_rows = rules.min_rows_leaf > 1 or params.missing == "fractional"
    rules.min_weight_leaf = params.min_weight_leaf
    rules.balance = params.balance
    rules.handicap = (
        _HANDICAP if params.categorical_splits == "auto" and params.selection == "gain" else 0.0
    )
    surrogates.max_features, surrogates.count_rows, surrogates.must_gain = 1, True, True
    return both
