"""The quick ways to a tree must give the tree of the plain way."""

import os
import subprocess
import sys
from functools import partial

import numba
import numpy as np
import pytest

from ginitree import Model, threads
from ginitree.growing import buffers, grower, problem
from ginitree.kernels import layout
from ginitree.kernels.compiler import simd
from ginitree.kernels.split import logarithm
from ginitree.tree.compact import CompactTrees, EncodedTree
from tests.core.support import forest, random_table, same_bytes, shape, tree

# A limit on the weight of leaves turns the screen off, and this one forbids nothing.
UNSCREENED = {"min_weight_leaf": 1e-200}


def numeric_table(rng, rows, n_classes):
    """From two values to all distinct, skewed and not, some with missing values, one a copy."""
    columns = {}
    for index, values in enumerate(rng.choice([1, 2, 5, 16, 200, 255, 256, 900, 10**9], 9)):
        column = np.floor(rng.random(rows) ** rng.choice([1, 6]) * values)
        column[rng.random(rows) < rng.choice([0, 0, 0, 0.01, 0.5, 1])] = np.nan
        columns[f"x{index}"] = column
    columns["copy"] = columns["x3"]
    numbers = list(columns.values())
    columns["shop"] = rng.integers(0, 12, rows).astype(str)
    signal = sum(np.nan_to_num(c) > np.median(np.nan_to_num(c)) for c in numbers)
    y = (signal + rng.integers(0, n_classes, rows) * (rng.random(rows) < 0.3)) % n_classes
    weights = [None, rng.integers(1, 5, rows), rng.random(rows) + 0.01, rng.lognormal(0, 3, rows)]
    return columns, y, weights[rng.integers(4)]


def same_trees(one, other):
    pairs = zip(
        CompactTrees.of(one.trees).encoded, CompactTrees.of(other.trees).encoded, strict=True
    )
    return all(np.array_equal(first.content, second.content) for first, second in pairs)


@pytest.fixture
def watch_screen(monkeypatch):
    """Gives a function that trains a model, and also says whether the screen ran."""
    screens = []

    def recorded(**arrays):
        screens.append(made := layout.Screen(**arrays))
        made.summary[:] = 0
        return made

    def train(learner, *table, **options):
        screens.clear()
        model = learner(*table, **options)
        assert screens
        return model, any(screen.summary.any() for screen in screens)

    monkeypatch.setattr(buffers, "Screen", recorded)
    return train


SCREENED = [
    {},
    {"max_bins": 40},
    {"missing": "impute", "class_weight": "balanced"},
    {"feature_costs": {"x1": 3, "x2": 0.5}},
    {"min_samples_leaf": 4},
    {"splitter": "random"},
    {"splitter": "random", "min_samples_leaf": 3, "max_bins": 40},
]


@pytest.mark.parametrize("seed", range(12 * len(SCREENED)))
@pytest.mark.quick_every(7)
def test_the_screen_changes_no_split(seed, watch_screen):
    rng, options = np.random.default_rng(seed), SCREENED[seed // 12]
    rows, n_classes = (20, 300, 5000)[seed % 3], (2, 3, 70, None)[seed // 3 % 4]
    columns, y, weights = numeric_table(rng, rows, n_classes or 5)
    if n_classes is None:
        y = 1e6 + y + rng.normal(size=rows) * (seed % 2)
        # With weights far apart, rounding decides between features that divide the rows alike.
        weights = None if weights is None else weights.clip(0.1, 10)
        options = options | {"task": "regression", "class_weight": None}
    for learner, size in ((tree, {}), (forest, {"n_estimators": 3, "self_evaluation": False})):
        arguments = (learner, columns, y, weights)
        screened, ran = watch_screen(*arguments, **options, **size)
        plain, ran_for_plain = watch_screen(*arguments, **options, **size, **UNSCREENED)
        assert ran
        assert not ran_for_plain
        assert same_trees(screened, plain)


@pytest.mark.parametrize("seed", range(36))
@pytest.mark.quick_every(7)
def test_the_screen_changes_no_split_of_counts(seed, watch_screen):
    rng = np.random.default_rng(seed)
    options = ({}, {"min_samples_leaf": 4}, {"splitter": "random"})[seed // 12]
    columns, signal, weights = numeric_table(rng, (20, 300, 5000)[seed % 3], 5)
    weights = None if weights is None else weights.clip(0.1, 10)
    table = (columns, rng.poisson((signal + 0.2) * (1, 1000)[seed % 2]), weights, "poisson")
    screened, ran = watch_screen(tree, *table, **options)
    assert ran
    assert same_trees(screened, tree(*table, **options, **UNSCREENED))


@pytest.mark.parametrize("seed", range(6 * len(SCREENED)))
@pytest.mark.quick_every(5)
def test_the_screen_changes_no_split_by_entropy(seed, watch_screen):
    rng, options = np.random.default_rng(seed), SCREENED[seed // 6] | {"criterion": "entropy"}
    table = numeric_table(rng, (20, 300, 5000)[seed % 3], 3 if seed % 6 > 3 else 2)
    screened, ran = watch_screen(tree, *table, **options)
    assert ran
    assert same_trees(screened, tree(*table, **options, **UNSCREENED))


BY_ROWS = [
    {},
    {"min_samples_leaf": 4},
    {"min_weight_leaf": 3.5},
    {"balance": 0.1},
    {"missing": "surrogate"},
    {"missing": "fractional", "min_samples_leaf": 3, "max_depth": 8},
]


@pytest.mark.parametrize("seed", range(6 * len(BY_ROWS)))
@pytest.mark.quick_every(5)
def test_scoring_many_classes_row_by_row_changes_no_split(seed):
    """Tsallis entropy of order 2 is the Gini impurity, and is always scored by buckets."""
    rng, options = np.random.default_rng(seed), BY_ROWS[seed // 6]
    columns, _, weights = numeric_table(rng, (60, 400, 3000)[seed % 3], 2)
    columns["smooth"] = signal = rng.normal(size=len(columns.pop("shop")))
    y = ((signal + rng.normal(size=len(signal))) * 12).astype(int) % (20, 150)[seed % 2]
    table = columns, y, None if weights is None else weights.clip(0.1, 10), "classification"
    assert shape(tree(*table, **options)) == shape(
        tree(*table, criterion="tsallis", q=2, **options)
    )


def test_the_logarithm_is_accurate_for_numbers_and_vectors():
    @numba.njit
    def of_each(numbers, out):
        for index in range(len(numbers) // 4):
            simd.store(out[0], index, logarithm.log(simd.load(numbers, index)))
        for index in range(len(numbers)):
            out[1, index] = logarithm.log(numbers[index])

    rng = np.random.default_rng(0)
    numbers = np.concatenate([10 ** rng.uniform(-300, 300, 400), rng.uniform(0.4, 3, 400)])
    of_each(numbers, out := np.empty((2, 800)))
    assert out == pytest.approx(np.log([numbers, numbers]), rel=1e-15, abs=1e-15)


SUBTRACTED = [{}, {"max_bins": 40}, {"min_samples_leaf": 4}, {"max_leaf_nodes": 30}]


@pytest.mark.parametrize("seed", range(12 * len(SUBTRACTED)))
@pytest.mark.quick_every(7)
def test_sibling_subtraction_changes_no_split(seed, monkeypatch):
    rng, options = np.random.default_rng(seed), SUBTRACTED[seed // 12]
    columns, y, _ = numeric_table(rng, (1500, 9000)[seed % 2], (2, 3, 12)[seed % 3])
    weights = None if "min_samples_leaf" in options else rng.integers(1, 2 + seed % 4, len(y))
    options = options | {"class_weight": {"0": 3} if seed % 5 == 0 else None}
    plain, histograms = tree(columns, y, weights, **options), []

    def recorded(**arrays):
        histograms.extend(arrays["histograms"])
        return layout.Screen(**arrays)

    monkeypatch.setattr(buffers, "Screen", recorded)
    monkeypatch.setattr(buffers, "_WORTH_SUBTRACTING", 0)
    assert same_trees(plain, tree(columns, y, weights, **options))
    assert any(histogram.planned_for for histogram in histograms)


@pytest.mark.parametrize("options", [*SCREENED, {"missing": "surrogate"}, UNSCREENED], ids=str)
@pytest.mark.parametrize("n_classes", [2, 5, None])
@pytest.mark.quick_every(4)
def test_a_tree_does_not_depend_on_what_its_buffers_held(options, n_classes, monkeypatch):
    table, empty, trees = (
        numeric_table(np.random.default_rng(3), 400, n_classes or 5),
        buffers._empty,
        [],
    )
    options = options | ({} if n_classes else {"task": "regression", "class_weight": None})

    def filled(byte, *arguments):
        made = empty(*arguments)
        made.view(np.uint8).fill(byte)
        return made

    for byte in (0, 255):
        monkeypatch.setattr(buffers, "_empty", partial(filled, byte))
        trees.append(tree(*table, **options))
    assert same_trees(*trees)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.quick_every(4)
def test_the_screen_changes_no_surrogate(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    table = numeric_table(rng, (20, 300, 5000)[seed % 3], 2 + seed % 2)
    options = {"missing": "surrogate", "max_surrogates": 1 + seed % 5, **UNSCREENED}
    screened, records = tree(*table, **options), problem._feature_records

    def all_have_missing_values(*arguments):
        made = records(*arguments)
        made["has_missing"] = True  # The screen leaves such features to the plain search.
        return made

    monkeypatch.setattr(problem, "_feature_records", all_have_missing_values)
    assert same_trees(screened, tree(*table, **options))


def test_surrogates_do_not_change_which_leaves_are_split_first():
    x = np.random.default_rng(4).normal(size=(600, 6))
    y = np.sin(3 * x[:, 0]) + x[:, 1] * x[:, 2] > 0
    models = (tree(x, y, max_leaf_nodes=12, missing=m) for m in ("learn", "surrogate"))
    plain, with_surrogates = ([node.rows for node in model.nodes()] for model in models)
    assert plain == with_surrogates


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("options", [{}, {"missing": "surrogate"}, {"splitter": "random"}], ids=str)
@pytest.mark.slow
def test_branches_that_grow_on_copies_of_their_rows_are_the_same(task, options, monkeypatch):
    table = random_table(np.random.default_rng(1), 80_000, 3 if task == "classification" else None)
    options = {"task": task, "min_samples_split": 40, **options}
    plain = tree(*table, **options), forest(*table, n_estimators=2, **options)
    sizes, copy_rows = [], grower.kernel.copy_rows

    def counted(data, weights, *others):
        sizes.append(len(weights))
        copy_rows(data, weights, *others)

    monkeypatch.setattr(grower.kernel, "copy_rows", counted)
    monkeypatch.setattr(grower, "_CACHE_BYTES", 0)
    copied = tree(*table, **options), forest(*table, n_estimators=2, **options)
    assert len(set(sizes)) > 1, "some copies should be made from copies"
    assert all(map(same_bytes, plain, copied, strict=True))


def test_an_encoded_tree_is_decoded_exactly():
    columns, y, w = random_table(np.random.default_rng(2), 2000, 4, levels=26)
    [grown] = tree(columns, y, w, missing="surrogate").trees
    odd = [-np.inf, np.inf, 5e-324, -0.5, 0.25, 31.5, 32, 2**30, 2**30 + 0.5, 1e308]
    grown.splits["threshold"][: len(odd)] = odd
    grown.levels[0] = 2**32 - 1
    assert {layout.LEFT, layout.RIGHT, layout.UNDECIDED} <= set(grown.splits["missing"])
    for before, after in zip(grown, EncodedTree.of(grown).tree(), strict=True):
        assert before.tolist() == after.tolist()


@pytest.mark.slow
def test_kernels_grow_the_same_tree_as_plain_python(tmp_path):
    script = (
        "import sys, numpy as np\n"
        "from tests.core.test_shortcuts import numeric_table, tree\n"
        "model = tree(*numeric_table(np.random.default_rng(0), 300, 3), max_depth=5)\n"
        "np.savez(sys.argv[1], **model.to_arrays())"
    )
    command = [sys.executable, "-c", script, tmp_path / "model.npz"]
    subprocess.run(command, check=True, env=os.environ | {"NUMBA_DISABLE_JIT": "1"})
    compiled = tree(*numeric_table(np.random.default_rng(0), 300, 3), max_depth=5)
    with np.load(tmp_path / "model.npz") as arrays:
        assert Model.from_arrays(arrays).nodes() == compiled.nodes()


def test_work_in_the_background_yields_the_cpu_and_grows_the_same_forest(monkeypatch):
    table = random_table(np.random.default_rng(3), 20_000, 2)
    plain, yields = forest(*table, n_estimators=2), []
    monkeypatch.setattr(threads, "sched_yield", lambda: yields.append(1))
    monkeypatch.setattr(threads, "_LOWEST_PRIORITY", os.getpriority(os.PRIO_PROCESS, 0))
    assert same_bytes(plain, forest(*table, n_estimators=2))
    assert yields
