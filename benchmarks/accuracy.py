"""Default models against the stored scores of scikit-learn and YDF, and the bias experiment."""

import warnings
from collections import Counter

import numpy as np

from benchmarks.harness import QUICK, brief
from ginitree import ForestParams, TrainingSet, TreeParams, fit
from tests.core.support import forest, load, subset, tree
from tests.core.test_selection import METHODS, bias_table
from tests.data import oracle


def held_out_scores(name, params, folds):
    """The Brier score and the error, on the folds that the peers were scored on."""
    columns, y = load(name)
    fold_of, scores = np.random.RandomState(0).permutation(len(y)) % 5, []
    for test in (fold_of == fold for fold in range(folds)):
        model = fit(TrainingSet(subset(columns, ~test), y[~test]), params)
        with warnings.catch_warnings(action="ignore"):  # Of unseen categories.
            found = model.evaluate(model.examples(model.encode(subset(columns, test)), y[test]))
        scores.append((found.brier, found.error, found.rows))
    return np.average(np.array(scores)[:, :2], axis=0, weights=np.array(scores)[:, 2])


def ratios_to_the_better(name, peers, seed):
    for params in (TreeParams(random_state=seed), ForestParams(random_state=seed)):
        scores = held_out_scores(name, params, peers["folds"])
        for metric, score in zip(("brier", "error"), scores, strict=True):
            yield score / min(peers[f"{peer}_{params.kind}"][metric] for peer in ("sklearn", "ydf"))


def against_the_better_peer():
    """Our held-out score over the better of scikit-learn's and YDF's; lower is better"""
    yield "Table", "Tree Brier", "Tree error", "Forest Brier", "Forest error"
    for seed in range(1 if QUICK else 4):
        ratios = []
        for name, peers in oracle("peer_accuracy")["datasets"].items():
            ratios.append(list(ratios_to_the_better(name, peers, seed)))
            if seed == 0:
                yield name, *(f"{value:.2f}" for value in ratios[-1])
        means = np.exp(np.log(ratios).mean(axis=0))
        yield f"**Geometric mean, `random_state` {seed}**", *(f"{mean:.3f}" for mean in means)


def bias():
    """One normal feature and four categorical ones, 1,000 rows"""
    names = ["levels_2", "levels_4", "levels_10", "levels_20", "normal"]
    yield "Target", "Measure", *names
    for label, effect in (("random", 0.0), ("0.5 ± 0.15 by levels_2", 0.15)):
        models = [
            forest(*bias_table(seed, effect), categorical_splits="subset") for seed in range(20)
        ]
        for method in ("mdi", "corrected"):
            found = [model.importance(method).features for model in models]
            if effect:
                firsts = Counter(features[0].name for features in found)
                yield label, f"{method}: first in 20 runs", *(firsts[name] for name in names)
            else:
                values = np.array(
                    [[next(f.importance for f in fs if f.name == n) for n in names] for fs in found]
                )
                errors = values.std(axis=0, ddof=1) / np.sqrt(20)
                cells = (
                    f"{mean:.4f} ± {error:.4f}"
                    for mean, error in zip(values.mean(axis=0), errors, strict=True)
                )
                yield label, f"{method}: mean of 20 runs", *cells
    for method in ("gain", *METHODS):
        options = {"categorical_splits": "subset"} if method == "gain" else {"significance": 1.0}
        picks = Counter(
            tree(*bias_table(seed), selection=method, max_depth=1, random_state=seed, **options)
            .nodes()[0]
            .split.feature
            for seed in range(1000)
        )
        yield (
            "random",
            f"root by {method}: share of 1,000",
            *(brief(picks[name] / 1000) for name in names),
        )


TABLES = (against_the_better_peer, bias)
