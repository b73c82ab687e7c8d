"""The batch kernel must give the bits that a plain walk down each tree gives."""

from dataclasses import replace

import numpy as np
import pytest

from ginitree import Feature, ForestParams, Model, TrainingSet, fit
from ginitree.tree.builder import Branch, Leaf, build_tree
from ginitree.tree.inference import Inference
from ginitree.tree.leaf_values import Means
from ginitree.tree.output import Combination

LEVELS = {2: 3, 3: 7, 4: 40, 5: 900}
FEATURES = [
    Feature(f"x{at}", tuple(range(LEVELS[at])) if at in LEVELS else None, True) for at in range(6)
]
# The first feature has more thresholds than one column of bytes can rank.
CUTS = [np.linspace(-3, 3, 700), np.array([-np.inf, -0.0, 0.0, 5e-324, 1, np.inf])]


def random_tree(rng, leaves, outputs, features):
    if leaves == 1:
        return Leaf(values={k: rng.normal() for k in outputs()}, rows=rng.integers(1, 99))
    feature, share = rng.choice(features), rng.integers(1, leaves)
    left, right = (random_tree(rng, n, outputs, features) for n in (share, leaves - share))
    if feature in LEVELS:
        listed = rng.permutation(LEVELS[feature])[: rng.choice([1, 2, 30])].tolist()
        cut = rng.integers(0, len(listed) + 1)
        test = {"left_categories": listed[:cut], "right_categories": listed[cut:]}
    else:
        test = {"threshold": rng.choice(CUTS[feature])}
    missing = rng.choice(["left", "right"])
    return Branch(feature=feature, left=left, right=right, missing=missing, **test)


def symmetric_tree(rng, depth, outputs, features):
    """Each level has one test. A few of its nodes stay leaves."""

    def grown(levels):
        if not levels or rng.random() < 0.1:
            return random_tree(rng, 1, outputs, features)
        return replace(levels[0], left=grown(levels[1:]), right=grown(levels[1:]))

    return grown([random_tree(rng, 2, outputs, features) for _ in range(depth)])


def leaf_of(node, row):
    while isinstance(node, Branch):
        value, side = row[node.feature], node.missing
        if node.feature not in LEVELS:
            side = side if value != value else "left" if value <= node.threshold else "right"
        elif value in node.left_categories or value in node.right_categories:
            side = "left" if value in node.left_categories else "right"
        node = getattr(node, side)
    return node


def random_rows(rng, count):
    columns = [rng.choice(np.append(cuts, np.nextafter(cuts, 9)), count) for cuts in CUTS]
    matrix = np.column_stack([*columns, *(rng.integers(0, n, count) for n in LEVELS.values())])
    return np.where(rng.random(matrix.shape) < 0.1, np.nan, matrix)


# For each tree in turn: its leaves or its depth, and whether they hold one output, all, or some.
SHAPES = {
    "a tree for each class": [(9, "one")] * 23,
    "all classes in a leaf": [(7, "all")] * 11,
    "one leaf": [(1, "one")] * 8,
    "a mixture": [(1, "one"), (12, "all"), (9, "one"), (9, "one"), (300, "one"), (9, "some")] * 2,
    "as many leaves as places": [(n, "one") for n in (255, 256, 257, 256) * 2],
    "symmetric": [(depth, "one") for depth in range(2, 10)] + [(5, "all"), (5, "some")] * 2,
    "deep": [(900, "some")] * 8,
}


@pytest.mark.quick_every(3)
@pytest.mark.parametrize("features", [range(6), [0, 0, 0, 1]], ids=["categories", "numbers"])
@pytest.mark.parametrize("name", SHAPES)
def test_sums_are_those_of_a_naive_walk(name, features):
    rng, width = np.random.default_rng(len(name)), 5
    roots = []
    for at, (leaves, kind) in enumerate(SHAPES[name]):
        outputs = {
            "one": lambda at=at: [at % 2],
            "all": lambda: range(width),
            "some": lambda: [rng.integers(width)],
        }[kind]
        make = symmetric_tree if name == "symmetric" else random_tree
        roots.append(make(rng, leaves, outputs, features))
    weights = rng.random(len(roots)).tolist()
    model = Model(
        task="classification",
        classes=tuple(range(width)),
        features=FEATURES,
        trees=[build_tree(root, FEATURES, Means(width)) for root in roots],
        rows=1,
        settings=Inference(),
        combination=Combination(weights=weights, link="softmax"),
    )
    matrix = random_rows(rng, 703)
    expected, found = np.zeros((2, len(matrix), width))
    for root, weight in zip(roots, weights, strict=True):
        for sums, row in zip(expected, matrix.tolist(), strict=True):
            for output, amount in leaf_of(root, row).values.items():
                sums[output] += amount * weight
    model.predictor.sweeper.add_trees(matrix, found)
    assert (found == expected).all()
    many = model.predictor.raw_outputs(np.tile(matrix, (9, 1)), threads=2)
    assert (many == np.tile(expected, (9, 1))).all()


@pytest.mark.parametrize("params", [{}, {"max_depth": 4, "smoothing": 3}])
def test_a_forest_sweeps_a_batch_but_not_a_few_rows_and_answers_the_same(params):
    rng = np.random.default_rng(0)
    columns = {"a": rng.normal(size=1500), "b": rng.integers(0, 90, 1500).astype(str)}
    data = TrainingSet(columns, rng.integers(0, 3, 1500), task="classification")
    plain = {"max_features": 1, "calibration": "none", "self_evaluation": False}
    predictor = fit(data, ForestParams(n_estimators=9, **plain, **params)).predictor
    assert predictor.sweeper.pays(300)
    assert not predictor.sweeper.pays(2)
    pairs = [predictor.raw_outputs(rows) for rows in data.matrix[:300].reshape(-1, 2, 2)]
    assert (predictor.raw_outputs(data.matrix[:300]) == np.vstack(pairs)).all()
