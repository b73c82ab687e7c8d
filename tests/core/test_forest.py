"""Forests: their samples, their out-of-bag estimates and their calibration."""

import numpy as np
import pytest

from ginitree import ForestParams, TrainingSet, TreeParams, fit
from ginitree.data.sampling import Bags
from ginitree.growing.parallel import can_branch
from ginitree.growing.problem import Problem
from ginitree.learners.forest import Batches, grow_batch, settle
from ginitree.tree.storage import trees_to_arrays
from testbed.data import oracle
from tests.core import naive
from tests.core.support import TEXTBOOK, forest, load, random_table, same_bytes, shape, tree

X, Y = {"x": np.arange(100.0)}, np.arange(100) >= 90


def roots(**params):
    model = forest(X, Y, n_estimators=30, **params)
    return [model.nodes(index, limit=1)[0] for index in range(30)]


def test_each_way_of_sampling_draws_what_it_says():
    assert {root.weight for root in roots()} == {100}
    assert np.mean([root.rows for root in roots()]) == pytest.approx(63.4, abs=2)
    assert {(root.rows, root.weight) for root in roots(bootstrap=False, max_samples=0.4)} == {
        (40, 40)
    }
    assert {root.weight for root in roots(max_samples=25)} == {25}
    assert {tuple(root.class_weights) for root in roots(sampling="stratified")} == {(90, 10)}
    assert {tuple(root.class_weights) for root in roots(sampling="balanced")} == {(10, 10)}


def test_a_forest_with_nothing_random_is_the_tree():
    columns, y, w = random_table(np.random.default_rng(0), 200, 3)
    model = forest(columns, y, w, n_estimators=2, bootstrap=False, max_features=None)
    assert shape(model, 1) == shape(tree(columns, y, w))
    assert model.evaluation is None
    assert "none was left" in model.warnings[0]


def test_a_tree_depends_on_the_seed_and_its_index_alone():
    columns, y, _ = random_table(np.random.default_rng(0), 200, 3)
    few, more = (forest(columns, y, n_estimators=count) for count in (3, 5))
    assert shape(few, 2) == shape(more, 2) != shape(more, 3)
    assert shape(few, 2) != shape(forest(columns, y, n_estimators=3, random_state=1), 2)


@pytest.mark.parametrize("options", [{}, {"missing": "fractional"}, {"self_evaluation": False}])
@pytest.mark.slow
def test_a_forest_grown_in_batches_is_the_same_forest(options):
    columns, y, w = random_table(np.random.default_rng(1), 300, 3)
    data, params = TrainingSet(columns, y, weight=w), ForestParams(n_estimators=12, **options)
    chosen = settle(data, params)
    arrays = (grow_batch(data, params, chosen, trees) for trees in (range(5), range(5, 12)))
    assert same_bytes(fit(data, params, batches=Batches(chosen, arrays)), fit(data, params))


def test_a_batch_that_lists_leaves_instead_of_their_outputs_still_assembles():
    """A job that was interrupted by an upgrade has such batches."""
    columns, y, w = random_table(np.random.default_rng(1), 300, 3)
    data = TrainingSet(columns, y, weight=w)
    params = ForestParams(n_estimators=4, max_features=2, calibration="none")
    whole, bags = fit(data, params), Bags(data.target, params.untuned())
    arrays = trees_to_arrays(whole.trees)
    for index in range(4):
        rows = np.flatnonzero(bags.draw(index) == 0).astype(np.uint32)
        [(_, leaves, shares)] = whole.predictor.visits(data.matrix, rows, index)
        found = {"strides": np.diff(rows, prepend=0), "leaves": leaves, "shares": shares}
        arrays |= {f"{index}.{name}": part for name, part in found.items()}
    model = fit(data, params, batches=Batches(settle(data, params), [arrays]))
    assert model.evaluation == whole.evaluation


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"missing": "surrogate", "min_samples_leaf": 3},
        {"missing": "impute", "max_depth": 9},
        {"splitter": "random"},
        {"min_impurity_decrease": 3e-5, "categorical_splits": "one_vs_rest"},
    ],
)
@pytest.mark.parametrize("n_classes", [None, 3])
@pytest.mark.quick_every(3)
def test_a_large_tree_is_the_same_on_any_number_of_threads(options, n_classes, monkeypatch):
    monkeypatch.setattr("ginitree.growing.parallel._WORTH_BRANCHES", 0)
    columns, y, w = random_table(np.random.default_rng(2), 31_000, n_classes, levels=20)
    task = "classification" if n_classes else "regression"
    data, params = TrainingSet(columns, y, weight=w, task=task), TreeParams(**TEXTBOOK | options)
    assert can_branch(Problem(data, params, 3))
    assert same_bytes(fit(data, params, threads=3), fit(data, params, threads=1))


def test_features_are_drawn_evenly_and_constant_ones_do_not_stop_a_node():
    rng = np.random.default_rng(0)
    columns = {name: rng.normal(size=50) for name in "abcd"} | {"e": np.zeros(50)}
    model = forest(columns, np.arange(50) % 2, max_features=1, max_depth=1, n_estimators=800)
    chosen = [model.nodes(index)[0].split.feature for index in range(800)]
    assert [chosen.count(name) for name in "abcd"] == pytest.approx([200] * 4, abs=45)


def test_out_of_bag_error_uses_only_the_trees_that_left_a_row_out():
    columns, y, w = random_table(np.random.default_rng(5), 150, 3)
    model, votes = forest(columns, y, w, n_estimators=4), np.zeros((150, 3))
    bags = Bags(TrainingSet(columns, y, weight=w).target, model.params)
    for index in range(4):
        nodes, out = model.nodes(index), bags.draw(index) == 0
        for node, rows in naive.rows_by_node(nodes, columns).items():
            assert nodes[node].rows == (~out[rows]).sum()
            votes[rows[out[rows]]] += 0 if nodes[node].split else nodes[node].probabilities
    seen = votes.any(axis=1)
    assert model.evaluation.coverage == seen.mean() < 1
    right = votes[seen].argmax(axis=1) == y[seen]
    assert model.evaluation.accuracy == pytest.approx(np.average(right, weights=w[seen]))


@pytest.mark.parametrize("name", ["pima", "german_credit", "car", "wine_quality", "letter"])
def test_out_of_bag_error_is_about_rangers(name):
    theirs = next(r for r in oracle("ranger_oob")["results"] if r["dataset"] == name)["oob_error"]
    # ranger lets a row's copies vote on it.
    assert (
        forest(*load(name), n_estimators=200, group_copies=False).evaluation.error
        < theirs * 1.05 + 0.01
    )


@pytest.mark.parametrize("method", ["power", "sigmoid", "isotonic"])
@pytest.mark.slow
def test_calibration_improves_the_brier_score_on_new_rows(method):
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(6000, 12))
    y = np.digitize(matrix[:, :3].sum(axis=1), [-0.7, 0.7])
    data, scores = TrainingSet(matrix[:2000], y[:2000]), []
    for calibration in ("none", method):
        model = fit(data, ForestParams(max_features=1, n_estimators=60, calibration=calibration))
        scores.append(model.evaluate(model.examples(matrix[2000:], y[2000:])).brier)
    assert scores[1] < 0.85 * scores[0]
