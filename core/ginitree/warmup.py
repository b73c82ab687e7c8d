"""Compiling the kernels, or loading them from disk, before anyone waits for it."""

import os
from contextlib import suppress
from pathlib import Path

import numpy as np

from ginitree.data.columns import Feature
from ginitree.data.date_parts import part_values
from ginitree.data.near_copies import near_sets
from ginitree.data.training_set import TrainingSet
from ginitree.explain.impurity_report import impurity_report
from ginitree.explain.shap import shap_values
from ginitree.fitting import fit
from ginitree.growing.problem import Problem
from ginitree.kernels.compiler.jit import cache_folder, source_digest
from ginitree.kernels.grow import copy_rows
from ginitree.kernels.prune import squared_losses
from ginitree.model import Model
from ginitree.params import BoostingParams, ForestParams, TreeParams
from ginitree.tree.builder import Branch, Leaf, build_tree
from ginitree.tree.compact import CompactTrees
from ginitree.tree.inference import Inference
from ginitree.tree.leaf_values import ClassWeights
from ginitree.tree.operations import grafted
from ginitree.tree.output import Combination
from ginitree.tree.sweeper import Sweeper


def _mark() -> Path:
    return cache_folder() / f"complete-{source_digest()}"


def is_cached() -> bool:
    """Whether `warm_up` has run to its end before, with these kernels."""
    # Path.exists raises on a folder that cannot be entered.
    return os.path.exists(_mark())  # noqa: PTH110


def compile_all() -> None:
    """Also the kernels of rarer learners, which otherwise compile when first needed."""
    from ginitree.streaming import stream

    warm_up()
    stream.warm_up()
    x = np.arange(12.0)
    data = TrainingSet({"x": x}, x > 5)
    fit(TrainingSet({"x": x}, x % 2), TreeParams(growth="optimal", min_samples_leaf=2))
    for selection in ("max_gini", "honest"):
        fit(data, TreeParams(selection=selection))
    fit(data, BoostingParams.model_validate({"n_estimators": 1})).node_report(data, 0, 0)


def warm_up() -> None:
    """Each kernel has one signature, so a tiny job that calls them all is enough."""
    x = np.arange(12.0)
    data = TrainingSet({"x": x, "y": x % 5 / 2}, x > 5)
    tree = fit(data, TreeParams(prune="cv", smoothing=1, missing="surrogate"))
    fit(data, TreeParams(monotone={"x": "increasing"}, self_evaluation=False)).predict_encoded(
        data.matrix
    )
    tree.node_report(data, 0, 1)
    tree.node_report(data, 0, 0)
    forest = fit(data, ForestParams(n_estimators=2, calibration="power"))
    forest.importance()
    fit(TrainingSet({"x": x}, x, task="survival", event=x % 2))
    warm_up_without_growing()
    with suppress(OSError):  # A read-only folder is used as it is.
        _mark().touch()


def warm_up_without_growing() -> None:
    """The part that a second process can compile while the first compiles the grow kernel."""
    x = np.arange(12.0)
    data = TrainingSet({"x": x, "y": x % 5 / 2}, x > 5)
    features = [Feature(name, None, False) for name in ("x", "y")]
    left, right = (Leaf(values={label: 6}, rows=6) for label in (0, 1))
    stump = Branch(feature=0, threshold=5.5, left=left, right=right)
    tree = build_tree(stump, features, ClassWeights(2))
    forest = Model(
        task="classification",
        classes=(False, True),
        features=features,
        trees=CompactTrees.of([tree, tree]),
        rows=len(x),
        settings=Inference(),
    )
    forest.predict_encoded(data.matrix)
    forest.predictor.all_visits(data.matrix, np.arange(12, dtype=np.uint32))
    Sweeper(forest.trees, forest.predictor.packed, np.zeros(2, np.uint32), 2).add_trees(
        data.matrix, np.zeros((12, 2))
    )
    Combination(link="softmax").linked(np.zeros((1, 2)))
    shap_values(forest, data.matrix)
    table = Problem(TrainingSet(data.matrix, x > 5), TreeParams(max_bins=2)).data
    copy_rows(table, x, np.empty(0, np.uint32), table, x)
    squared_losses(np.zeros((1, 1)), np.zeros((1, 2)), np.zeros(1))
    near_sets(TrainingSet({"x": np.arange(40.0)}, np.zeros(40)), np.arange(40), [0])
    grafted([tree], [])
    impurity_report([[1, 2]])
    part_values(x, "hour")
