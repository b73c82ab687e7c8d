"""SHAP values and permutation importance, on forests of the same settings."""

from functools import partial

import shap
from sklearn import inspection
from sklearn.ensemble import RandomForestClassifier

from benchmarks.harness import THREADS, brief, race, ratio, table
from ginitree import ForestParams, fit, permutation_importance, shap_values
from tests.core.support import TEXTBOOK_FOREST

NAMES = ("20k × 20", "letter", "adult")


def forests(name, trees, **limits):
    train, test = table(name)
    model = fit(train.training_set(), ForestParams(n_estimators=trees, **TEXTBOOK_FOREST, **limits))
    peer = RandomForestClassifier(trees, random_state=0, **limits).fit(train.matrix, train.y)
    return model, peer, test


def shap_speed():
    """SHAP values of 20 trees on one thread: seconds"""
    yield "Table", "Depth", "Rows", "ginitree", "shap", "Ratio"
    for name in NAMES:
        for depth, rows in ((6, 1000), (None, 30)):
            model, peer, test = forests(name, 20, max_depth=depth)
            explain = partial(
                shap.TreeExplainer(peer).shap_values, test.matrix[:rows], check_additivity=False
            )
            (mine, theirs), _ = race(partial(shap_values, model, test.matrix[:rows], 1), explain)
            yield name, depth or "full", rows, brief(mine), brief(theirs), ratio(theirs, mine)


def permutation_speed():
    """Permutation importance of 100 full trees, 4,000 held-out rows, 5 repeats, two threads"""
    yield "Table", "ginitree", "scikit-learn", "Ratio"
    for name in NAMES:
        model, peer, test = forests(name, 100)
        matrix, y = test.matrix[:4000], test.y[:4000]
        (mine, theirs), _ = race(
            partial(
                permutation_importance,
                model,
                model.examples(matrix, y),
                loss="error",
                threads=THREADS,
            ),
            partial(
                inspection.permutation_importance, peer, matrix, y, n_repeats=5, n_jobs=THREADS
            ),
        )
        yield name, brief(mine), brief(theirs), ratio(theirs, mine)


TABLES = (shap_speed, permutation_speed)
