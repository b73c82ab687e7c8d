"""Multiway splits and gain ratio, against hand figures, a naive version and Weka."""

from itertools import pairwise

import numpy as np
import pytest

from ginitree import (
    ForestParams,
    Model,
    TrainingSet,
    TreeParams,
    fit,
    measure_stability,
    split_report,
)
from ginitree.explain.corrected_importance import CorrectedImportance
from ginitree.growing.problem import Problem
from ginitree.tree.joined import Joined
from tests.core import naive, naive_multiway
from tests.core.oracles import answer_of
from tests.core.support import TEXTBOOK, forest, load, random_table, same_bytes, subset, tree

MULTIWAY = {"categorical_splits": "multiway"}
ID3 = MULTIWAY | {"criterion": "entropy"}
C45 = MULTIWAY | {"criterion": "gain_ratio"}


def table(seed, rows=80, n_classes=3, gaps=True):
    rng = np.random.default_rng(seed)
    columns, y, w = random_table(rng, rows, n_classes, gaps, levels=7)
    columns["other"] = rng.choice(list("pqrs"), rows).astype(object)
    return columns, y, w


def test_the_loans_root_has_the_textbooks_gains_and_ratios():
    report = split_report(TrainingSet(*load("loans")), TreeParams(**C45))
    best = {feature.name: feature.best for feature in report.features}
    gains = {"age": 0.083, "has_job": 0.324, "owns_house": 0.420, "credit": 0.363}
    assert {name: round(each.gain, 3) for name, each in best.items()} == gains
    sizes = {"age": (5, 5, 5), "has_job": (10, 5), "owns_house": (9, 6), "credit": (4, 5, 6)}
    for name, rows in sizes.items():
        information = -sum(n / 15 * np.log2(n / 15) for n in rows)
        assert best[name].gain_ratio == pytest.approx(gains[name] / information, abs=1e-3)
    assert [child.rows for child in best["credit"].children] == [4, 5, 6]
    assert list(best) == ["owns_house", "has_job", "credit", "age"]
    report = split_report(TrainingSet(*load("loans")), TreeParams(**ID3))
    assert [f.name for f in report.features] == ["owns_house", "credit", "has_job", "age"]


@pytest.mark.parametrize(("learner", "params"), [("id3", ID3), ("j48", C45)])
def test_car_gets_the_tree_that_weka_grows(learner, params):
    nodes, paths, leaves = tree(*load("car"), **params).nodes(), {0: []}, []
    for node in nodes:
        if not (split := node.split):
            leaves.append(" ".join([*paths[node.id], node.prediction]))
            continue
        for child, level in zip(node.children, split.categories, strict=True):
            paths[child] = [*paths[node.id], f"{split.feature}={level}"]
    assert sorted(leaves) == answer_of("weka", "car")[learner]


@pytest.mark.quick_every(5)
@pytest.mark.parametrize("seed", range(24))
def test_every_node_and_its_report_agree_with_the_naive_version(seed):
    criterion = ["gini", "entropy", "gain_ratio", "variance"][seed % 4]
    least_rows, least_weight, depth = [(1, 0.0, None), (3, 0.0, 3), (1, 2.3, None)][seed % 3]
    regression = criterion == "variance"
    columns, y, w = table(seed, 60, None if regression else 3)
    data = TrainingSet(columns, y, weight=w, task="regression" if regression else None)
    params = {"min_samples_leaf": least_rows, "min_weight_leaf": least_weight, "max_depth": depth}
    params |= {} if regression else {"criterion": criterion}
    model = fit(data, TreeParams(**TEXTBOOK | MULTIWAY | params))
    nodes, measure = model.nodes(), criterion.replace("gain_ratio", "entropy")
    reached = naive_multiway.rows_by_node(nodes, columns)
    for node in nodes:
        rows = reached[node.id]
        assert (node.rows, node.weight) == pytest.approx((len(rows), w[rows].sum()))
        assert node.impurity == pytest.approx(naive.impurity(y[rows], w[rows], measure), abs=1e-9)
        assert all(nodes[child].depth == node.depth + 1 for child in node.children)
        if node.depth == depth or len(set(y[rows])) == 1:
            assert node.children == []
            continue
        part = subset(columns, rows)
        offers = naive_multiway.offers(part, y[rows], w[rows], criterion, least_rows, least_weight)
        assert bool(offers) == bool(node.split)
        if not node.split:
            continue
        report = model.node_report(data, 0, node.id)
        best = {feature.name: feature.best for feature in report.features if feature.best}
        assert best.keys() == offers.keys()
        for name, (gain, scores) in offers.items():
            assert best[name].gain == pytest.approx(gain, abs=1e-9)
            assert np.isclose(best[name].score / node.weight, scores, atol=1e-9).any()
        assert report.chosen == node.split == report.features[0].best.split
        assert node.gain == pytest.approx(offers[node.split.feature][0], abs=1e-9)
        sides = report.features[0].best.children or [
            best[node.split.feature].left,
            best[node.split.feature].right,
        ]
        assert [side.rows for side in sides] == [nodes[child].rows for child in node.children]
    summary, leaves = model.summary(), [node for node in nodes if not node.children]
    assert (summary.leaves, summary.depth) == (len(leaves), max(node.depth for node in nodes))
    length = sum(leaf.rows * leaf.depth for leaf in leaves) / len(y)
    assert summary.expected_path_length == pytest.approx(length)
    assert model.node_count() == len(nodes)
    assert model.nodes(0, 2, 5) == nodes[2:7]
    assert Model.from_arrays(model.to_arrays()).nodes() == nodes


def test_a_better_ratio_loses_with_less_than_average_gain():
    # `rare` sets apart two rows of one class: a gain of 0.108 and a ratio of 0.230.
    # `wide` has a gain of 0.278, and a ratio of 0.139.
    y = np.repeat([0, 1, 0, 1, 1, 0, 1, 0], [4, 1, 4, 1, 4, 1, 4, 1])
    columns = {"rare": np.arange(20) < 2, "wide": np.repeat(list("abcd"), 5)}
    report = split_report(TrainingSet(columns, y), TreeParams(**C45))
    ratios = {feature.name: feature.best.gain_ratio for feature in report.features}
    assert ratios == pytest.approx({"rare": 0.230, "wide": 0.139}, abs=1e-3)
    assert report.chosen.feature == "wide"
    useless = dict.fromkeys("uvw", np.arange(20) % 2)  # These lower the average.
    assert tree(columns | useless, y, **C45).nodes()[0].split.feature == "rare"


def test_a_report_lists_the_features_below_average_by_their_ratio():
    report = split_report(TrainingSet(*load("car")), TreeParams(**C45))
    scoring = [feature.name for feature in report.features if feature.best.score > 0]
    ratios = [feature.best.gain_ratio for feature in report.features]
    assert (scoring, ratios) == (["safety", "persons"], sorted(ratios, reverse=True))


@pytest.mark.parametrize("splits", ["auto", "one_vs_rest"])
def test_gain_ratio_also_chooses_among_binary_splits(splits):
    columns, y, w = table(5)
    data = TrainingSet(columns, y, weight=w)
    model = fit(data, TreeParams(**TEXTBOOK, criterion="gain_ratio", categorical_splits=splits))
    for node in filter(lambda node: node.split, model.nodes()[:20]):
        offers = {f.name: f.best for f in model.node_report(data, 0, node.id).features if f.best}
        average, ratios = np.mean([offer.gain for offer in offers.values()]), {}
        for name, offer in offers.items():
            sides = np.array([offer.left.weight, offer.right.weight])
            information = naive.impurity(np.arange(2), sides, "entropy")
            ratios[name] = offer.gain / information * (offer.gain > average - 1e-9)
        assert ratios[node.split.feature] == pytest.approx(max(ratios.values()))


@pytest.mark.parametrize(
    ("cells", "y", "params", "joins"),
    [
        ("aaabbccddeeee", "0001122334444", {}, "e"),  # The heaviest child.
        ("aaabbccddeeee??", "000112233444411", {}, "b"),  # The child that suits them best.
        ("aaabbccddeeee??", "000112233444411", {"missing": "impute"}, "e"),
        ("aaabbccdeeee??", "00011223444411", {"min_samples_leaf": 2}, "d"),
    ],
)
def test_missing_and_unseen_values_join_one_child(cells, y, params, joins):
    model = tree(
        {"c": [None if cell == "?" else cell for cell in cells]},
        list(y),
        **MULTIWAY | params,
        max_depth=1,
    )
    root = model.nodes()[0]
    assert (root.split.categories, root.split.missing_category) == (list("abcde"), joins)
    assert (root.children, root.left, root.right) == ([1, 2, 3, 4, 5], None, None)
    with pytest.warns(UserWarning, match="new"):
        answers = model.predict_proba({"c": [joins, None, "new"]})
    assert (answers == answers[0]).all()


@pytest.mark.parametrize("seed", range(3))
def test_pruning_finds_the_best_subtree_of_whole_splits(seed):
    columns, y, w = table(seed, 120)
    model = tree(columns, y, w, **MULTIWAY)
    nodes, steps = model.nodes(), model.pruning_path().steps
    for step, following in pairwise(steps):
        alpha = (step.alpha + following.alpha) / 2
        cost, leaves = naive_multiway.best_subtree(nodes, alpha)
        assert (step.leaves, step.training_risk) == pytest.approx((leaves, cost - alpha * leaves))
    middle = steps[len(steps) // 2]
    assert sum(not node.children for node in model.pruned(middle.alpha).nodes()) == middle.leaves


def test_smoothing_takes_one_step_from_a_node_to_each_child():
    columns, y, w = table(1)
    nodes = tree(columns, y, w, **MULTIWAY, smoothing=7).nodes()
    shares = [np.array(node.class_weights) / node.weight for node in nodes]
    assert max(len(node.children) for node in nodes) > 3
    for node in nodes:
        for child in node.children:
            step = (shares[child] - shares[node.id]) * node.rows / (node.rows + 7)
            assert nodes[child].probabilities == pytest.approx(node.probabilities + step)


def test_importances_count_a_multiway_split_once():
    columns, y, _ = table(2, 200)
    data, fitted = TrainingSet(columns, y), np.arange(200) < 140
    model = tree(columns, y, fitted + 1e-9, **MULTIWAY, max_depth=3)
    nodes, names = model.nodes(), [feature.name for feature in model.features]
    reached = naive_multiway.rows_by_node(nodes, subset(columns, ~fitted))
    mdi, corrected = np.zeros((2, len(names)))
    for node in filter(lambda node: node.split, nodes):
        mdi[names.index(node.split.feature)] += node.gain * node.weight / nodes[0].weight
        if not (seen := [nodes[child] for child in node.children if len(reached[child])]):
            continue
        centre = np.sum([c.class_weights for c in seen], axis=0) / sum(c.weight for c in seen)
        for child in seen:
            held_out = np.bincount(y[~fitted][reached[child.id]], minlength=3) / len(
                reached[child.id]
            )
            gain = (child.class_weights - child.weight * centre) @ held_out / nodes[0].weight
            corrected[names.index(node.split.feature)] += gain
    assert model.mdi[0] == pytest.approx(mdi)
    importance = CorrectedImportance(Problem(data, model.params))
    importance._truths.rows["factor"] = (
        1  # With no sign turned, the rows' parts add up to the whole.
    )
    visits = model.predictor.all_visits(data.matrix, np.arange(140, 200, dtype=np.uint32))
    [[whole, *batches]] = importance.of_trees(Joined.alone(model.trees[0]), visits)
    assert whole == pytest.approx(corrected)
    assert np.sum(batches, axis=0) == pytest.approx(corrected)


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_default_tree_does_not_depend_on_the_order_of_the_levels(task):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, [[9], [5], [6]], (3, 900))
    signal = (codes[0] % 3 == 0) * 2.0 + (codes[0] == 1) * (codes[1] == 2) * 3
    y = signal + rng.normal(size=900)
    y, found = y if task == "regression" else y > 1, []
    for names in (np.array(list("abcdefghi")), np.array(list("ebhaicgdf"))):
        columns = dict(zip("uvw", names[codes], strict=True))
        model = fit(TrainingSet(columns, y, task=task), TreeParams(**MULTIWAY, group_copies=False))
        found.append((model.outputs(model.encode(columns)), model.figures["validated"].min(axis=1)))
        assert len(model.nodes()[0].children) == 9
        assert model.summary().leaves < 40 < model.pruning_path().steps[0].leaves
    for one, other in zip(*found, strict=True):
        np.testing.assert_allclose(one, other)


@pytest.mark.parametrize("params", [MULTIWAY, C45, C45 | {"splitter": "random"}])
def test_a_forest_is_the_same_on_any_number_of_threads(params):
    columns, y, w = table(3, 150)
    one, other = (forest(columns, y, w, threads=n, n_estimators=8, **params) for n in (1, 2))
    assert same_bytes(one, other)
    roots = [one.nodes(index)[0].split for index in range(8)]
    assert len({split.feature for split in roots}) > 2
    assert any(len(node.children) > 2 for index in range(8) for node in one.nodes(index))


@pytest.mark.slow
def test_a_large_tree_is_the_same_when_it_grows_in_branches():
    rng = np.random.default_rng(0)
    columns = {f"c{n}": rng.integers(0, n, 150_000).astype(str) for n in (3, 5, 12, 40)}
    columns["x"] = rng.normal(size=150_000)
    data = TrainingSet(columns, (columns["c12"] < "4") ^ (columns["x"] > rng.normal(size=150_000)))
    params = TreeParams(**TEXTBOOK | MULTIWAY, max_depth=4)
    assert same_bytes(fit(data, params, threads=1), fit(data, params, threads=2))


def test_stability_has_no_left_or_right_below_a_multiway_split():
    codes = np.arange(200) % 5
    data = TrainingSet({"c": codes.astype(str), "x": np.arange(200.0) % 7}, codes)
    found = measure_stability(data, TreeParams(**TEXTBOOK | MULTIWAY), resamples=2)
    assert [(s.position, s.feature) for s in found.splits if s.feature] == [("root", "c")]


@pytest.mark.parametrize("kind", [TreeParams, ForestParams])
@pytest.mark.parametrize(
    ("owner", "other"),
    [
        *((owner, {"missing": "surrogate"}) for owner in (MULTIWAY, {"criterion": "gain_ratio"})),
        (MULTIWAY, {"missing": "fractional"}),
        (MULTIWAY, {"max_leaf_nodes": 8}),
        (MULTIWAY, {"selection": "ctree"}),
        (MULTIWAY, {"balance": 0.5}),
        ({"criterion": "gain_ratio"}, {"selection": "permutation"}),
    ],
)
def test_a_conflict_is_refused_with_both_names(kind, owner, other):
    with pytest.raises(ValueError, match=f"{next(iter(other))} .* {next(iter(owner))}"):
        kind(**owner | other)
