"""What each option costs, and what some of them buy."""

import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path
from unittest import SkipTest

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification, make_friedman1
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from benchmarks.harness import THREADS, Part, accuracy, predict, race, ratio, rounded, table
from benchmarks.training import ours
from ginitree import Categorical, ForestParams, TrainingSet, TreeParams, cross_validate, fit
from testbed.data import load, manifest
from testbed.textbook import TEXTBOOK, TEXTBOOK_FOREST

TREE_OPTIONS = [
    {},
    {"criterion": "entropy"},
    {"criterion": "tsallis", "q": 1.5},
    {"criterion": "error"},
    {"task": "ordinal", "class_order": [0, 1]},
    {"task": "regression"},
    {"class_weight": "balanced"},
    {"costs": {"1": {"0": 5}}},
    {"missing": "surrogate"},
    {"missing": "fractional"},
    {"missing": "impute"},
    {"balance": 0.1},
    {"max_leaf_nodes": 100},
    {"ccp_alpha": 0.0001},
    {"prune": "holdout"},
    {"prune": "cv"},
    {"selection": "ctree"},
    {"selection": "max_gini"},
    {"selection": "permutation"},
    {"selection": "honest"},
]
FOREST_OPTIONS = [
    {},
    {"splitter": "random"},
    {"max_bins": 255},
    {"bootstrap": False, "max_samples": 0.5},
    {"sampling": "stratified"},
    {"sampling": "balanced"},
    {"missing": "surrogate"},
    {"self_evaluation": True},
]


def each_option():
    """One option at a time, on a full tree or 40 of them, two threads: seconds (accuracy)"""
    tables = {name: table(name) for name in ("100k × 20", "adult")}
    yield "Kind", "Option", *tables
    plain_forest = TEXTBOOK_FOREST | {"n_estimators": 40, "self_evaluation": False}
    for kind, base, choices in (
        (TreeParams, TEXTBOOK, TREE_OPTIONS),
        (ForestParams, plain_forest, FOREST_OPTIONS),
    ):
        for options in choices:
            task = {name: options[name] for name in options.keys() & {"task", "class_order"}}
            params = kind(**base | {name: options[name] for name in options.keys() - task.keys()})
            cells = []
            for train, test in tables.values():
                (seconds,), (model,) = race(
                    lambda train=train, task=task, params=params: fit(
                        train.training_set(**task), params, threads=THREADS
                    ),
                    rounds=1 if "selection" in options else 3,
                )
                cells.append(f"{rounded(seconds)} ({accuracy(predict(model, test).round(), test)})")
            yield kind.kind, ", ".join(f"{k} {v}" for k, v in options.items()) or "none", *cells


def slow_options():
    """The costliest options on one thread: times a plain full tree, or a plain forest of 10"""
    forest = TEXTBOOK_FOREST | {"n_estimators": 10, "self_evaluation": False}
    tests = ("ctree", "max_gini", "honest")
    trees = [TreeParams(**TEXTBOOK, selection=each) for each in ("gain", *tests)]
    choices = ({}, {"splitter": "random"}, {"missing": "surrogate"})
    forests = [ForestParams(**forest, **each) for each in choices]
    yield "Table", *(f"`{each}`" for each in tests), "Random cuts", "Surrogates"
    for name in ("churn", "adult", "100k × 20"):
        train, cells = table(name)[0], []
        for choices in (trees, forests):
            (plain, *others), _ = race(*(ours(train, params, 1) for params in choices), enough=2)
            cells += [ratio(seconds, plain) for seconds in others]
        yield name, *cells


def other_trees():
    """One full tree on 20,000 rows of 16 numbers, by criterion and target: seconds on one thread"""
    yield "Criterion", "Target", "ginitree", "scikit-learn", "Ratio"

    def row(label, target, rows, task, peer, **options):
        mine = ours(Part(rows[0], *rows), TreeParams(**TEXTBOOK, **options), 1, task=task)
        (seconds, theirs), _ = race(mine, partial(peer.fit, *rows))
        return label, target, rounded(seconds), rounded(theirs), ratio(theirs, seconds)

    for name, classes in (("gini", 50), ("gini", 200), ("entropy", 2), ("entropy", 8)):
        rows = make_classification(20_000, 16, n_informative=11, n_classes=classes, random_state=8)
        peer = DecisionTreeClassifier(criterion=name)
        yield row(name.title(), f"{classes} classes", rows, "classification", peer, criterion=name)
    matrix, y = make_friedman1(20_000, 16, noise=1, random_state=8)
    yield row("Variance", "A number", (matrix, y), "regression", DecisionTreeRegressor())
    counts = np.random.default_rng(8).poisson(np.exp(y / 8))
    peer = DecisionTreeRegressor(criterion="poisson")
    yield row("Poisson", "A count", (matrix, counts), "poisson", peer)


def against_rpart():
    """A tree pruned by 5-fold cross-validation, with rpart's limits and cp 0: seconds (accuracy)"""
    if not shutil.which("Rscript"):
        raise SkipTest("install R with rpart (Debian: r-cran-rpart)")
    yield "Table", "Surrogates", "rpart", "ginitree, one thread", "Ratio", "Two threads", "Ratio"
    for name in ("adult", "flights"):
        train, test = table(name)
        frame = pd.concat([_frame(train).assign(held_out=0), _frame(test).assign(held_out=1)])
        for surrogates in (5, 0):
            params = TreeParams(
                prune="cv",
                prune_risk="error",
                smoothing=0,
                min_samples_split=20,
                min_samples_leaf=7,
                max_depth=30,
                categorical_splits="subset",
                missing="surrogate",
                max_surrogates=surrogates,
            )
            with tempfile.NamedTemporaryFile(suffix=".csv") as file:
                frame.to_csv(file.name, index=False)
                command = [
                    "Rscript",
                    Path(__file__).with_name("rpart.R"),
                    file.name,
                    str(surrogates),
                ]
                theirs, right = map(float, subprocess.check_output(command).split())
            (one, two), (model, _) = race(ours(train, params, 1), ours(train, params))
            yield (
                name,
                surrogates,
                f"{rounded(theirs)} ({right:.3f})",
                f"{rounded(one)} ({accuracy(predict(model, test), test)})",
                ratio(theirs, one),
                rounded(two),
                ratio(theirs, two),
            )


def _frame(part):
    return pd.DataFrame(
        {
            name: pd.Categorical.from_codes(c.codes, c.levels) if isinstance(c, Categorical) else c
            for name, c in part.columns.items()
        }
    ).assign(y=part.y)


def cost_matrix():
    """german_credit, where passing a bad risk costs 5 and refusing a good one 1: cross-validated"""
    yield "Default tree", "Mean cost", "Accuracy"
    data = TrainingSet(*load("german_credit"))
    for name, costs in (("without costs", None), ("with costs", {"bad": {"good": 5}})):
        found = cross_validate(data, TreeParams(costs=costs)).evaluation
        cost = (np.array(found.confusion_matrix) * [[0, 5], [1, 0]]).sum() / len(data)
        yield name, rounded(cost), rounded(found.accuracy)


def cheap_tests():
    """pima, where a blood test is taken to cost 20 and any other test 1: cross-validated"""
    yield "`feature_costs` of a blood test", "balance", "Cost of a prediction", "Tests", "Accuracy"
    data, blood = TrainingSet(*load("pima")), ("glucose", "insulin")
    for blood_cost, balance in ((1, 0), (1, 0.3), (2, 0), (5, 0), (20, 0), (20, 0.3)):
        params = TreeParams(
            feature_costs=dict.fromkeys(blood, blood_cost),
            balance=balance,
            max_leaf_nodes=16,
            **TEXTBOOK,
        )
        nodes = fit(data, params).nodes()
        tests = [
            (node.rows / len(data), node.split.feature in blood) for node in nodes if node.split
        ]
        cost, length = (
            sum(share * (1 + 19 * is_blood) for share, is_blood in tests),
            sum(s for s, _ in tests),
        )
        yield (
            blood_cost,
            balance,
            rounded(cost),
            rounded(length),
            rounded(cross_validate(data, params).evaluation.accuracy),
        )


def ordinal():
    """Ordinal against nominal impurity, with default parameters: cross-validated"""
    yield "Table", "Kind", "Impurity", "Mean rank error", "Quadratic kappa", "Accuracy"
    for name in ("wine_quality", "car"):
        columns, y = load(name)
        order = manifest(name)["class_order"]
        ranks = np.array([list(map(str, order)).index(str(label)) for label in y])
        distance = np.abs(np.subtract.outer(range(len(order)), range(len(order))))
        tasks = {
            "nominal": {},
            "ordinal": {"task": "ordinal", "class_order": list(range(len(order)))},
        }
        for params in (TreeParams(), ForestParams()):
            for label, task in tasks.items():
                found = cross_validate(TrainingSet(columns, ranks, **task), params).evaluation
                seen = np.array(found.confusion_matrix) / len(y)
                kappa = (
                    1
                    - (seen * distance**2).sum()
                    / (np.outer(seen.sum(1), seen.sum(0)) * distance**2).sum()
                )
                yield (
                    name,
                    params.kind,
                    label,
                    rounded((seen * distance).sum()),
                    rounded(kappa),
                    rounded(found.accuracy),
                )


def multiway():
    """A default tree with multiway splits, two threads: seconds, times binary (accuracy)"""
    choices = {
        "Binary": {},
        "Multiway Gini": {"categorical_splits": "multiway"},
        "ID3": {"categorical_splits": "multiway", "criterion": "entropy"},
        "Gain ratio": {"categorical_splits": "multiway", "criterion": "gain_ratio"},
    }
    yield "Table", *choices
    for name in ("20k × 20 categorical, 100 classes", "car", "german_credit", "adult", "flights"):
        train, test = table(name)

        def fitting(options, train=train):
            return lambda: fit(train.training_set(), TreeParams(**options), threads=THREADS)

        times, models = race(*map(fitting, choices.values()))
        cells = (
            f"{rounded(seconds)}, {ratio(seconds, times[0])} "
            f"({accuracy(predict(model, test), test)})"
            for seconds, model in zip(times, models, strict=True)
        )
        yield name, *cells


TABLES = (
    each_option,
    slow_options,
    other_trees,
    multiway,
    against_rpart,
    cost_matrix,
    cheap_tests,
    ordinal,
)
