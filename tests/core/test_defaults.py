"""What `auto` must not do to an ordinary table."""

import numpy as np
import pytest

from ginitree import ForestParams, InputError, TrainingSet, TreeParams, check_job, fit
from tests.core.support import both_kinds, noisy_step, same_bytes, score, warned
from tests.seeds import seeds

X = np.arange(100.0)


@pytest.mark.parametrize("low_rows", [3, 10, 50])
def test_smoothing_does_not_drag_a_node_toward_a_distant_mean(low_rows):
    model = fit(TrainingSet({"x": X}, np.where(low_rows > X, 10, 1e6), task="regression"))
    assert model.predict({"x": [0, 99]}).tolist() == [10, 1e6]


@pytest.mark.parametrize("noise", [0, 0.05])
@pytest.mark.parametrize("seed", range(4))
def test_pruning_keeps_small_groups_apart_beside_a_large_one(noise, seed):
    y = np.select([X < 25, X < 50], [10, 20], 1e6) * np.random.default_rng(seed).normal(
        1, noise, 100
    )
    model = fit(TrainingSet({"x": X}, y, task="regression"), TreeParams(random_state=seed))
    assert model.predict({"x": [10, 40, 80]}) == pytest.approx([10, 20, 1e6], rel=0.08)
    table = model.pruning_path()
    [chosen] = [step for step in table.steps if step.chosen]
    assert chosen.leaves + table.clear_splits == model.summary().leaves


def test_a_pure_region_stays_sure_beside_a_noisy_one():
    rng = np.random.default_rng(0)
    matrix = rng.random((2000, 3))
    y = (matrix[:, 0] > 0.5) & (rng.random(2000) < 0.6)
    model = fit(TrainingSet(matrix, y), TreeParams(smoothing=300, trusted_rows=5, max_depth=1))
    # Plain shrinkage would give 0.3 × 300 / 2300, or 0.04.
    assert model.predict_proba(np.full((1, 3), 0.2))[0, 1] < 0.005


@both_kinds
@pytest.mark.parametrize("outlier", [99, 9999, -1e9])
@pytest.mark.slow
def test_one_wild_target_leaves_a_usable_model_and_is_named(kind, outlier):
    rng = np.random.default_rng(1)
    matrix, new = rng.random((401, 3)), rng.random((1000, 3))
    y = matrix[:, 0] + matrix[:, 1]
    y[0], y[17] = np.nan, outlier
    model = fit(TrainingSet(matrix, y, task="regression"), kind())
    assert np.median(np.abs(model.predict(new) - new[:, 0] - new[:, 1])) < 0.06
    assert warned(model, f"in row 18 ({outlier:.6g})")
    assert not warned(model, "no better")


def test_a_long_tail_is_not_called_an_outlier():
    rng = np.random.default_rng(2)
    model = fit(TrainingSet(rng.random((500, 2)), rng.lognormal(size=500), task="regression"))
    assert not warned(model, "far from")


@pytest.mark.parametrize(
    "params", [TreeParams(), ForestParams(), ForestParams(sampling="stratified")]
)
@pytest.mark.parametrize("rows", [49, 50, 120])
@pytest.mark.parametrize("keys", [float, str])
@pytest.mark.quick_every(5)
def test_a_lookup_table_is_learned_whole(params, rows, keys):
    table, y = {"key": np.arange(rows).astype(keys)}, [f"c{row}" for row in range(rows)]
    assert fit(TrainingSet(table, y), params).predict(table).tolist() == y


def test_a_key_with_few_classes_or_numbers_is_a_lookup_table_too():
    table, y = {"key": np.arange(90).astype(str)}, np.random.default_rng(3).integers(0, 3, 90)
    for task in ("classification", "regression"):
        model = fit(TrainingSet(table, y, task=task))
        assert model.predict(table).tolist() == y.tolist()
        assert warned(model, "is a lookup table")


@both_kinds
@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.slow
def test_a_model_that_learned_nothing_says_so(kind, task):
    matrix, y = noisy_step(np.random.default_rng(4), 400, noise=0.2)
    useless = fit(TrainingSet(matrix[:, 1:], y * 1.0, task=task), kind())
    assert warned(useless, "is one leaf") or warned(useless, "no better on held-out rows")
    assert fit(TrainingSet(matrix, y * 1.0, task=task), kind()).warnings == []
    stump = fit(TrainingSet(matrix, y * 1.0, task=task), kind(max_depth=0, self_evaluation=False))
    assert warned(stump, "is one leaf")


def test_many_distinct_numbers_need_a_task():
    table, amounts = {"x": np.arange(62.0)}, np.arange(62) // 2 * 10
    for refused in (
        lambda: TrainingSet(table, amounts),
        lambda: check_job(amounts, TreeParams(), feature_names=["x"]),
    ):
        with pytest.raises(
            InputError, match=r'31 distinct numbers.*"regression".*"classification"'
        ):
            refused()
    assert len(TrainingSet(table, amounts, task="classification").target.classes) == 31
    assert len(TrainingSet(table, amounts.astype(str)).target.classes) == 31
    assert len(TrainingSet(table, amounts.clip(0, 290)).target.classes) == 30


@both_kinds
@pytest.mark.slow
def test_equal_parameters_fit_the_same_model(kind):
    data = TrainingSet(*noisy_step(np.random.default_rng(5), 600))
    model = fit(data, kind())
    assert same_bytes(model, fit(data, kind(**kind().model_dump())))
    assert "auto" not in model.params.model_dump(exclude={"categorical_splits"}).values()
    again = fit(data, kind(**model.params.model_dump()))
    assert (again.predict_proba(data.matrix) == model.predict_proba(data.matrix)).all()


@pytest.mark.slow
def test_pilots_change_only_what_is_auto():
    data = TrainingSet(*noisy_step(np.random.default_rng(5), 600))
    assert fit(data, ForestParams()).params.min_samples_leaf == 8
    given = {"min_samples_leaf": 1, "splitter": "best", "bootstrap": True, "max_samples": None}
    assert fit(data, ForestParams(**given)).params.model_dump(include=set(given)) == given


def iris_like(rng, rows):
    y = rng.integers(0, 3, rows)
    return rng.normal(size=(rows, 4)) + y[:, None] * np.array([1.5, 1.0, 0.0, 0.0]), y


def crossed(rng, rows):
    matrix = np.c_[rng.normal(size=(rows, 3)), rng.integers(0, 4, (rows, 2))]
    return matrix, 1 * (matrix[:, 0] * (matrix[:, 3] - 1) + rng.logistic(0, 0.5, rows) > 0)


def amounts(rng, rows):
    matrix = rng.random((rows, 4))
    return matrix, 3 * matrix[:, 0] + np.sin(6 * matrix[:, 1]) + rng.normal(0, 0.5, rows)


def perturbed(change, rng, matrix, y, new_y):
    """A training table as it might really come, and the new rows' targets to match."""
    if change == "copies":
        rows = rng.integers(0, len(y), 3 * len(y))
        return matrix[rows], y[rows], new_y
    if change == "few rows":
        return matrix[:60], y[:60], new_y
    if change == "scaled":
        return matrix * 1e-6, y * 1e9 + 1e12, new_y * 1e9 + 1e12
    if change == "outlier":
        y[0] = 1e4
    if change == "rare class":
        y[:2] = 7
    return matrix, y, new_y


CHANGES = [
    *((make, change) for make in (iris_like, crossed) for change in ("copies", "rare class")),
    *((make, "few rows") for make in (iris_like, crossed, amounts)),
    *((amounts, change) for change in ("copies", "outlier", "scaled")),
]


@both_kinds
@pytest.mark.parametrize(("make", "change"), CHANGES)
@seeds(1, 8)
@pytest.mark.slow
def test_claims_hold_on_new_rows_whatever_befalls_an_ordinary_table(kind, make, change, seed):
    rng = np.random.default_rng([seed, len(change)])
    (matrix, y), (new, new_y) = make(rng, 400), make(rng, 4000)
    matrix, y, new_y = perturbed(change, rng, matrix, y, new_y)
    new = new * 1e-6 if change == "scaled" else new
    task = "regression" if make is amounts else "classification"
    model = fit(TrainingSet(matrix, y, task=task), kind(random_state=seed))
    own, found = model.evaluation, score(model, new, new_y)
    # About three standard errors of a relative loss, from this many distinct rows.
    noise = 3.5 / np.sqrt(len(np.unique(matrix, axis=0)))
    if change == "outlier":
        typical = np.median(np.abs(model.predict(new) - new_y))
        assert typical < 0.6 * np.median(np.abs(new_y - np.median(new_y)))
    elif task == "regression":
        assert own.rmse == pytest.approx(found.rmse, rel=noise)
        assert found.r2 > 0.1
    else:
        # A lucky sample also understates its own error, so take the one at the true accuracy too.
        error = max(own.accuracy_standard_error, np.sqrt(found.accuracy * found.error / own.rows))
        assert abs(own.accuracy - found.accuracy) < 0.02 + 3 * error
        assert own.log_loss == pytest.approx(found.log_loss, rel=0.15 + noise)
        assert found.log_loss < found.baseline_log_loss * (1 + noise / 2)
        assert model.predict_proba(new).min() > 0.2 / len(y)


@pytest.mark.parametrize(("noise", "is_smaller"), [(3.0, True), (0.0, False)])
@pytest.mark.slow
def test_a_large_forest_gets_larger_leaves_only_if_they_cost_no_accuracy(noise, is_smaller):
    rng = np.random.default_rng(7)
    x = rng.random((35_000, 4))
    y = 4 * x[:, 0] * x[:, 1] + np.sin(6 * x[:, 2]) + noise * rng.normal(size=len(x))
    data, new = TrainingSet(x[:30_000], y[:30_000], task="regression"), slice(30_000, None)
    default, full = (
        fit(data, ForestParams(n_estimators=20, **given)) for given in ({}, {"min_samples_leaf": 1})
    )
    errors = [np.mean((model.predict(x[new]) - y[new]) ** 2) for model in (default, full)]
    assert errors[0] <= 1.01 * errors[1]
    assert (default.summary().leaves < full.summary().leaves / 4) == is_smaller
    assert full.params.min_samples_leaf == 1
