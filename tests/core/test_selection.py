"""Choosing features by tests, and importance that does not favour many cuts."""

from collections import Counter
from itertools import combinations

import numpy as np
import pytest

from ginitree import TrainingSet, TreeParams, fit, split_report
from ginitree.growing.significance import Wanted, crossing_chance, maximal_gini
from testbed.data import bias_table
from tests.core import naive
from tests.core.oracles import answer_of
from tests.core.support import TEXTBOOK, forest, load, subset, tree

METHODS = ["ctree", "max_gini", "permutation", "honest"]


@pytest.mark.parametrize("name", ["iris", "loans", "penguins", "car", "german_credit", "pima"])
def test_ctree_matches_partykit(name):
    answer, (columns, y) = answer_of("ctree", name), load(name)
    kept = np.setdiff1d(np.arange(len(y)), answer.get("dropped_rows", []))
    columns, y, control = subset(columns, kept), y[kept], answer["control"]
    # partykit gives a tie to the later column, and we to the earlier name.
    names = {old: f"{99 - index} {old}" for index, old in enumerate(answer["features"])}
    data = TrainingSet({new: columns[old] for old, new in names.items()}, y)
    params = TreeParams(
        selection="ctree",
        significance=control["alpha"],
        min_samples_split=control["minsplit"],
        min_samples_leaf=control["minbucket"],
        missing="surrogate",
        **TEXTBOOK,
    )
    model = fit(data, params)
    nodes, waiting = model.nodes(), [(1, 0)]
    theirs = {node["node"]: node for node in answer["nodes"]}
    while waiting:
        number, index = waiting.pop()
        wanted, node = theirs[number], nodes[index]
        assert (node.class_weights, node.split is None) == (wanted["class_counts"], wanted["leaf"])
        report = {
            feature.name: feature for feature in model.node_report(data, 0, index, 1).features
        }
        for test in wanted["tests"]:
            found = report[names[test["variable"]]]
            assert found.statistic == pytest.approx(test["statistic"], rel=1e-6, abs=1e-9)
            if "df" in test:  # partykit does not report it, so only some answers have it.
                assert found.df == test["df"]
            assert found.p_adjusted == pytest.approx(test["p_adjusted"], rel=1e-6, abs=0)
        if node.split:
            split = wanted["split"]
            is_tied = number in answer.get("tied_nodes", [])
            if is_tied and node.split.feature != names[split["variable"]]:
                # Rounding broke the tie there, so the subtrees differ.
                tied = report[names[split["variable"]]].p_value
                assert report[node.split.feature].p_value == pytest.approx(tied)
                continue
            assert node.split.feature == names[split["variable"]] == next(iter(report))
            children = [wanted.get("left"), wanted.get("right")]
            if "cut" in split:  # Theirs is the value just below ours.
                assert node.split.threshold - split["cut"] > 0
            else:
                assert node.split.left_categories in (sorted(split["left"]), sorted(split["right"]))
                children = (
                    children
                    if node.split.left_categories == sorted(split["left"])
                    else children[::-1]
                )
            if answer.get("root_only"):
                assert node.split.threshold == split["cut"] + 0.5
            else:
                waiting += zip(children, (node.left, node.right), strict=True)


@pytest.mark.parametrize("seed", range(12))
def test_max_gini_is_the_share_of_all_orders_that_gain_as_much(seed):
    rng = np.random.default_rng(seed)
    rows, min_rows = 11, 1 + seed % 2
    x = rng.integers(0, 30 if seed % 3 else 4, rows).astype(float)
    ones = int(rng.integers(2, 7))
    orders = np.array(
        [np.isin(np.arange(rows), places) for places in combinations(range(rows), ones)]
    )
    lefts = [left for left in naive.partitions(x) if min_rows <= left.sum() <= rows - min_rows]
    gains = np.max(
        [
            2
            * left.mean()
            * (~left).mean()
            * (orders[:, left].mean(1) - orders[:, ~left].mean(1)) ** 2
            for left in lefts
        ],
        axis=0,
    )
    for index in (0, rng.integers(len(orders)), np.argmax(gains)):
        params = TreeParams(selection="max_gini", min_samples_leaf=min_rows)
        found = split_report(TrainingSet({"x": x}, orders[index]), params).features[0]
        assert found.statistic == pytest.approx(gains[index])
        assert found.p_value == pytest.approx(np.mean(gains >= gains[index] - 1e-12))


@pytest.mark.parametrize("distinct", [3, 20, 2000])
@pytest.mark.parametrize("score", [2.5, 3.0, 3.5])
def test_the_approximation_for_large_nodes_is_near_the_exact_chance(distinct, score):
    ranks = np.arange(2000) * distinct // 2000
    [exact] = maximal_gini(lambda _: ranks.copy(), np.arange(2000) % 2, [score**2 / 2], 7)
    cuts = np.flatnonzero(np.diff(ranks)) + 1
    cuts = cuts[np.minimum(cuts, 2000 - cuts) >= 7]
    assert crossing_chance(exact.strength, cuts / 2000) == pytest.approx(exact.p_value, rel=0.25)


@pytest.mark.parametrize("rows", [300, 3000])
def test_stopping_early_finds_the_same_best_feature_and_its_p_value(rows):
    rng, upsets = np.random.default_rng(rows), 0
    ranks = [np.arange(rows) * distinct // rows for distinct in (2, 5, 30, rows)]
    arguments = (lambda at: ranks[at].copy()), np.arange(rows) % 2
    for gains in (rng.uniform(2.5, 4, (20, 4)) ** 2 / 2).tolist():
        every = [test.p_value for test in maximal_gini(*arguments, gains, 7)]
        found = maximal_gini(*arguments, gains, 7, Wanted(0.05, only_best=True))
        assert found[np.argmin(every)].p_value == min(every)
        assert all(test.p_value in (p_value, 1) for test, p_value in zip(found, every, strict=True))
        upsets += np.argmin(every) != np.argmax(gains)
    assert upsets  # A smaller gain can win, if its feature has fewer cuts.


@pytest.mark.parametrize("method", ["gain", *METHODS])
@pytest.mark.slow
def test_on_a_random_target_only_gain_prefers_some_features(method):
    options = {"categorical_splits": "subset"} if method == "gain" else {"significance": 1.0}
    roots = [
        tree(
            *bias_table(seed), selection=method, max_depth=1, random_state=seed, **options
        ).nodes()[0]
        for seed in range(250)
    ]
    picks = Counter(root.split.feature for root in roots)
    if method == "gain":
        assert picks["levels_2"] < 5 < 150 < picks["levels_20"]
    else:  # 50 each, give or take three standard deviations.
        assert len(picks) == 5
        assert all(31 <= count <= 69 for count in picks.values()), picks


@pytest.mark.parametrize("method", METHODS)
def test_a_tested_tree_finds_the_signal_and_stops_at_noise(method):
    models = [tree(*bias_table(seed, 0.15), selection=method) for seed in range(10)]
    assert {model.nodes()[0].split.feature for model in models} == {"levels_2"}
    assert np.mean([model.summary().leaves for model in models]) < 2.6


def test_honest_leaves_hold_only_rows_that_chose_no_cut():
    """Cuts fitted to noise part their own rows well, and other rows no better than chance."""
    gains = []
    for seed in range(20):
        columns, y = bias_table(seed)
        nodes = tree(
            {"x": columns["levels_20"]}, y, selection="honest", significance=1.0, max_depth=1
        ).nodes()
        assert nodes[0].rows == nodes[1].rows + nodes[2].rows == 500
        gains.append(nodes[0].gain * 500 / nodes[0].impurity)
    assert np.mean(gains) < 2  # One degree of freedom; choosing among 20 levels gives about 13.


@pytest.mark.slow
def test_mdi_follows_the_number_of_cuts_and_corrected_importance_does_not():
    models = [
        forest(*bias_table(seed), n_estimators=50, categorical_splits="subset")
        for seed in range(20)
    ]
    mdi = np.mean([model.mdi[0] for model in models], axis=0)
    corrected = np.array([model.figures["corrected"][0] for model in models])
    by_mdi = [models[0].features[index].name for index in np.argsort(mdi)]
    assert by_mdi == ["levels_2", "levels_4", "levels_10", "levels_20", "normal"]
    assert (np.abs(corrected.mean(axis=0)) < 3 * corrected.std(axis=0, ddof=1) / np.sqrt(20)).all()


@pytest.mark.slow
def test_corrected_importance_finds_the_binary_signal_that_mdi_misses():
    models = [forest(*bias_table(seed, 0.15)) for seed in range(20)]
    firsts = {
        method: [model.importance(method).features[0].name for model in models].count("levels_2")
        for method in (None, "mdi")
    }
    assert firsts[None] >= 19
    assert firsts["mdi"] <= 1
