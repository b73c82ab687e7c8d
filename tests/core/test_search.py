"""The split search against an exhaustive one, at every node of whole trees."""

from functools import partial

import numpy as np
import pytest

from ginitree import TrainingSet, TreeParams, split_report
from tests.core import naive
from tests.core.support import forest, random_table, subset, tree
from tests.seeds import seeds

CRITERIA = {
    "gini": {},
    "entropy": {"criterion": "entropy"},
    "tsallis": {"criterion": "tsallis", "q": 0.6},
    "error": {"criterion": "error"},
    "ordinal": {"task": "ordinal", "class_order": [0, 1, 2, 3, 4]},
    "variance": {"task": "regression"},
}


def case(name, seed, rows):
    rng = np.random.default_rng(seed)
    columns, y, w = random_table(rng, rows, None if name == "variance" else 2 + seed % 4)
    return columns, y, w, {"criterion": name, "q": 0.6, "n_classes": 5}


@seeds(4, 12)
@pytest.mark.parametrize("name", CRITERIA)
@pytest.mark.slow
def test_every_node_has_the_best_split_that_the_limits_allow(name, seed):
    columns, y, w, criterion = case(name, seed, 60)
    min_rows, min_weight = [(1, 0.0), (4, 0.0), (1, 3.5)][seed % 3]
    singles = seed >= 8
    model = tree(
        columns,
        y,
        w,
        min_samples_leaf=min_rows,
        min_weight_leaf=min_weight,
        categorical_splits="one_vs_rest" if singles else "subset",
        **CRITERIA[name],
    )
    nodes = model.nodes()
    rows_of = naive.rows_by_node(nodes, columns)
    for node in nodes:
        rows = rows_of[node.id]
        gains = [
            naive.best_gain(
                column[rows], y[rows], w[rows], min_rows, min_weight, singles, **criterion
            )
            for column in columns.values()
        ]
        best = max((gain for gain in gains if gain is not None), default=None)
        assert node.rows == len(rows)
        assert node.weight == pytest.approx(w[rows].sum())
        assert node.impurity == pytest.approx(
            naive.impurity(y[rows], w[rows], **criterion), abs=1e-9
        )
        if node.split is None:
            assert best is None or len(set(y[rows])) == 1
        else:
            assert node.gain == pytest.approx(best, abs=1e-9)


@seeds(1, 6)
@pytest.mark.parametrize("name", CRITERIA)
@pytest.mark.slow
def test_skipping_buckets_never_skips_the_best_cut(name, seed):
    """With thousands of rows most buckets stay shut; noise makes many cuts nearly as good."""
    columns, y, w, criterion = case(name, seed, 1500)
    rng = np.random.default_rng(seed)
    column = rng.normal(size=len(y))
    column[rng.random(len(y)) < 0.1 * (seed % 2)] = np.nan
    for x in (column, columns["smooth"]):
        root = tree({"x": x}, y, w, max_depth=1, **CRITERIA[name]).nodes()[0]
        assert root.gain == pytest.approx(naive.best_gain(x, y, w, **criterion), abs=1e-11)


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.quick_every(3)
def test_clustered_ranks_are_searched_through_several_levels_of_buckets(seed):
    """Deep nodes hold a few ranks that lie far apart and in clumps."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=20_000)
    inside = (np.abs(x - rng.normal()) < 0.03) | (rng.random(len(x)) < 0.002)
    y = np.where(inside, rng.integers(0, 2, len(x)), 2)
    nodes = tree({"gate": ~inside * 1.0, "x": x}, y, max_depth=2).nodes()
    assert nodes[0].split.feature == "gate"
    expected = naive.best_gain(x[inside], y[inside], np.ones(inside.sum()))
    assert nodes[nodes[0].left].gain == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("rows", [8, 30, 400, 6000])
def test_of_two_equal_cuts_the_lower_wins(rows):
    y = np.zeros(rows, int)
    y[rows // 4 : rows - rows // 4] = 1
    assert tree({"x": np.arange(rows)}, y).nodes()[0].split.threshold == rows // 4 - 0.5


def test_of_two_equal_features_the_first_by_name_wins_despite_rounding():
    rng = np.random.default_rng(0)
    x, y, w = rng.normal(size=500), rng.integers(0, 3, 500), rng.random(500)
    # Mirrored, so that the two sum the same weights in opposite orders.
    model = tree({"b": x, "a": -x}, y, w)
    assert {node.split.feature for node in model.nodes() if node.split} == {"a"}


def test_where_no_cut_lowers_the_error_the_best_by_gini_is_made():
    x, y = np.arange(20.0), np.zeros(20, int)
    y[[13, 16, 18]] = 1  # No run at either end has more ones than zeros.
    root = tree({"a": x % 2, "b": x}, y, criterion="error").nodes()[0]
    assert (root.split.feature, root.split.threshold, root.gain) == ("b", 12.5, pytest.approx(0))
    stopped = tree({"b": x}, y, criterion="error", min_impurity_decrease=1e-6)
    assert stopped.summary().leaves == 1


@pytest.mark.parametrize("learner", [tree, partial(forest, n_estimators=2)])
def test_trees_by_error_do_not_lose_one_row_at_each_level(learner):
    rng = np.random.default_rng(0)
    model = learner(rng.normal(size=(4000, 3)), rng.random(4000) < 0.2, criterion="error")
    assert model.summary().depth < 100


@pytest.mark.parametrize("seed", range(8))
def test_gini_gain_is_the_distance_between_the_sides(seed):
    n_classes = 2 + seed % 4
    columns, y, w = random_table(np.random.default_rng(seed), 200, n_classes)
    nodes = tree(columns, y, w).nodes()
    for node in nodes:
        assert 0 <= node.impurity <= 1 - 1 / n_classes + 1e-15
        if node.split:
            left, right = nodes[node.left], nodes[node.right]
            apart = np.subtract(left.probabilities, right.probabilities)
            expected = left.weight * right.weight / node.weight**2 * (apart**2).sum()
            assert node.gain == pytest.approx(expected, abs=1e-12)


def test_many_levels_and_many_classes_come_close_to_the_best_subset():
    ratios = []
    for seed in range(15):
        rng = np.random.default_rng(seed)
        codes, shares = rng.integers(0, 13, 800), rng.dirichlet(np.ones(5), 13)
        y = (rng.random(800)[:, None] > np.cumsum(shares[codes], axis=1)).sum(axis=1)
        counts = np.zeros((13, 5))
        np.add.at(counts, (codes, y), 1)
        left = (np.arange(1, 2**12)[:, None] >> np.arange(13) & 1) @ counts
        purity = sum((side**2).sum(1) / side.sum(1) for side in (left, counts.sum(0) - left))
        best = (purity.max() - (counts.sum(0) ** 2).sum() / 800) / 800
        ratios.append(tree({"c": codes.astype(str)}, y, max_depth=1).nodes()[0].gain / best)
    assert min(ratios) > 0.9
    assert 0.99 < np.mean(ratios) <= 1 + 1e-9


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("name", ["gini", "entropy", "variance"])
@pytest.mark.quick_every(3)
def test_every_reported_candidate_is_what_its_split_does(name, seed):
    rng = np.random.default_rng(seed)
    n_classes = None if name == "variance" else 2 + seed % 2
    columns, y, w = random_table(rng, 150, n_classes, levels=14 if seed % 3 == 0 else 4)
    options = dict(CRITERIA[name])
    data = TrainingSet(columns, y, weight=w, task=options.pop("task", "classification"))
    style = "one_vs_rest" if seed >= 7 else "subset"
    report = split_report(data, TreeParams(categorical_splits=style, **options), 12)
    assert report.chosen == report.features[0].best.split
    for feature in report.features:
        assert feature.best in feature.candidates
        assert len(feature.candidates) == min(12, feature.total_candidates)
        assert len({str(c.split) for c in feature.candidates}) == len(feature.candidates)
        assert feature.thinned == (feature.total_candidates > 12)
        for candidate in feature.candidates:
            left = naive.goes_left(candidate.split, columns[feature.name])
            assert (candidate.left.rows, candidate.right.rows) == (left.sum(), (~left).sum())
            assert candidate.gain == pytest.approx(
                naive.gain(left, y, w, criterion=name), abs=1e-10
            )
            assert candidate.gain <= feature.best.gain + 1e-12


def test_a_node_report_sees_the_rows_of_that_node():
    columns, y, w = random_table(np.random.default_rng(3), 200, 3)
    model, data = tree(columns, y, w, max_depth=3), TrainingSet(columns, y, weight=w)
    nodes = model.nodes()
    for index, rows in naive.rows_by_node(nodes, columns).items():
        report = model.node_report(data, 0, index)
        assert (report.rows, report.chosen) == (len(rows), nodes[index].split)
        assert report.class_weights == pytest.approx(nodes[index].class_weights)
        for feature in report.features if report.impurity else ():
            expected = naive.best_gain(subset(columns, rows)[feature.name], y[rows], w[rows])
            assert (feature.best and feature.best.gain) == pytest.approx(expected, abs=1e-10)
