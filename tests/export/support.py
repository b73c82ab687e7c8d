"""Models of every sort, for the exports' tests."""

from functools import cache

import numpy as np

from ginitree import ForestParams, TrainingSet, TreeParams, fit
from tests.core.support import TEXTBOOK, random_table

FOREST = {"n_estimators": 7, "max_features": "sqrt"}
COSTS = {"0": {"1": 5}, "2": {"0": 0.25}}
# The task, and the parameters.
CASES = {
    "default tree": ("classification", {}),
    "textbook tree": ("classification", TEXTBOOK),
    "smoothed": ("classification", {"prune": "none", "smoothing": 7}),
    "one leaf": ("classification", {"max_depth": 0}),
    "one against the rest": ("classification", {**TEXTBOOK, "categorical_splits": "one_vs_rest"}),
    "imputed": ("classification", {**TEXTBOOK, "missing": "impute"}),
    "surrogates": ("classification", {**TEXTBOOK, "missing": "surrogate"}),
    "tree with costs": ("classification", {"costs": COSTS, "prune": "none", "priors": None}),
    "isotonic tree": ("classification", {"calibration": "isotonic", "prune": "none"}),
    "best first": ("ordinal", {"max_leaf_nodes": 9, "class_weight": "balanced", "prune": "none"}),
    "honest": ("classification", {"selection": "honest", "significance": 1.0, "prune": "none"}),
    "spent folds": ("regression", {"prune": "none", "self_evaluation": False, "cv_folds": 3}),
    "regression tree": ("regression", {"prune": "none", "smoothing": 3}),
    "power forest": ("classification", {**FOREST, "calibration": "power"}),
    "plain forest": ("classification", {**FOREST, "calibration": "none", "min_samples_leaf": 3}),
    "sigmoid forest": ("classification", {**FOREST, "calibration": "sigmoid", "smoothing": 2}),
    "isotonic forest": ("classification", {**FOREST, "calibration": "isotonic"}),
    "forest with costs": ("classification", {**FOREST, "costs": COSTS}),
    "surrogate forest": (
        "classification",
        {**FOREST, "missing": "surrogate", "categorical_splits": "one_vs_rest"},
    ),
    "regression forest": ("regression", FOREST),
    "many trees": ("classification", {**FOREST, "n_estimators": 1100, "max_depth": 1}),
    "fractional": ("classification", {**TEXTBOOK, "missing": "fractional"}),
}
ONE_WAY = [name for name in CASES if name != "fractional"]


@cache
def case(name):
    """A model, and the columns that it was fitted on."""
    task, params = CASES[name]
    rng = np.random.default_rng(len(name))
    columns, y, weight = random_table(rng, 200, None if task == "regression" else 3, levels=9)
    columns["many"] = np.array([f"m{code}" for code in rng.integers(0, 90, 200)], object)
    columns["rounded"][rng.random(200) < 0.2] = np.nan
    order = [2, 0, 1] if task == "ordinal" else None
    data = TrainingSet(columns, y, weight=weight, task=task, class_order=order)
    return fit(data, (ForestParams if "n_estimators" in params else TreeParams)(**params)), columns
