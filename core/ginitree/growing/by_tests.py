"""Growing with features chosen by a test, not by gain. The grower still finds each cut."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from ginitree.data import folds, sampling
from ginitree.growing.grower import Grower
from ginitree.growing.problem import Problem
from ginitree.growing.rules import Rules
from ginitree.growing.significance import (
    ALL,
    Test,
    Wanted,
    against_shuffles,
    chi_squares,
    maximal_gini,
)
from ginitree.kernels import layout
from ginitree.kernels.association import Pairs, associate_features, associate_splits
from ginitree.kernels.layout import Floats, Indexes, Tree
from ginitree.kernels.predict import sides_at
from ginitree.kernels.stumps import split_by_each
from ginitree.progress import Progress
from ginitree.tree import operations
from ginitree.tree.compact import TYPES

# A ctree child holds at least this share of its parent's rows.
_LEAST_SHARE = 0.01


class Tester:
    """Tests features on the rows of one node."""

    def __init__(self, problem: Problem, wanted: Wanted = ALL) -> None:
        self.problem, self.method, self._wanted = problem, problem.params.selection, wanted
        self._probe, self._rules = Grower(problem), replace(problem.rules, min_weight_leaf=0.0)
        self._pairs, features = _new_pairs(problem), problem.data.features
        self._missing_ranks, self._has_missing = features["n_values"], features["has_missing"]
        levels = int((features["n_values"] + 1).sum(where=features["kind"] != layout.NUMERIC))
        self._stumps = Tree(
            *map(np.zeros, (len(features), len(features), levels, 0), TYPES, strict=True)
        )
        self._has_cuts = (features["kind"] == layout.NUMERIC) | (features["n_values"] <= 2)

    def run(
        self, rows: Indexes, held_out: Indexes, features: Sequence[int], weights: Floats, seed: int
    ) -> dict[int, Test]:
        """Honest selection cuts on `rows` and tests on `held_out`; the others test on `rows`."""
        if self.method == "permutation":
            count = self.problem.params.permutations
            gains = self._probe.shuffled_gains(self._rules, rows, features, count, seed) / len(rows)
            tests = [against_shuffles(g[0], g[1:]) if g[0] >= 0 else None for g in gains.T]
        elif self.method == "honest":
            tests = self._honest(features, rows, held_out, weights)
        elif self.method == "max_gini":
            tests = self._maximal_gini(features, rows)
        else:
            tests = self._quadratic(features, rows)
        return {feature: test for feature, test in zip(features, tests, strict=True) if test}

    def _quadratic(self, features: Sequence[int], rows: Indexes) -> list[Test | None]:
        results, drawn = np.empty((len(features), 2)), np.array(features, np.uint32)
        associate_features(self.problem.data, rows, drawn, self._pairs, results)
        return chi_squares(results)

    def _maximal_gini(self, features: Sequence[int], rows: Indexes) -> list[Test | None]:
        """A feature with more than two categories gets the quadratic test."""
        others = [feature for feature in features if not self._has_cuts[feature]]
        tests = dict(zip(others, self._quadratic(others, rows), strict=True))
        complete = [f for f in features if self._has_cuts[f] and not self._has_missing[f]]
        tests |= self._best_cuts(complete, rows)
        for feature in set(features) - tests.keys():
            is_known = self.problem.ranks(feature, rows) != self._missing_ranks[feature]
            tests |= self._best_cuts([feature], rows[is_known])
        return [tests[feature] for feature in features]

    def _best_cuts(self, features: Sequence[int], rows: Indexes) -> dict[int, Test | None]:
        """Of features that all these rows have."""
        if len(rows) < 2 or not features:
            return dict.fromkeys(features)
        # The test's null distribution is that of plain counts.
        [gains] = self._probe.shuffled_gains(self._rules, rows, features, class_factors=False)
        labels, least = self.problem.data.labels[rows], int(self._rules.min_rows_leaf)
        places = rows.astype(np.intp)  # Indexing would convert them for each feature.
        tests = maximal_gini(
            lambda at: self.problem.ranks(features[at], places),
            labels,
            gains.tolist(),
            least,
            self._wanted,
        )
        return dict(zip(features, tests, strict=True))

    def _honest(
        self, features: Sequence[int], rows: Indexes, held_out: Indexes, weights: Floats
    ) -> list[Test | None]:
        if len(rows) == 0:
            return [None] * len(features)
        problem, probe, stumps = self.problem, self._probe, self._stumps
        searching = problem.rules.for_one_feature.records, probe.node, probe.table, probe.work
        drawn, counts = np.array(features, np.uint32), probe.growth.counts
        split_by_each(problem.data, *searching, rows, weights, drawn, stumps, counts)
        sides, results = np.empty((len(drawn), len(held_out)), np.uint8), np.empty((len(drawn), 2))
        matrix, least = problem.source.matrix, float(self._rules.min_rows_leaf)
        associate_splits(stumps, matrix, held_out, least, sides, self._pairs, results)
        return chi_squares(results)


def _new_pairs(problem: Problem) -> Pairs:
    features, target = problem.data.features, problem.target
    levels = int(features["n_values"].max(initial=2, where=features["kind"] != layout.NUMERIC))
    classes = 0 if target.task == "ordinal" else len(target.classes or ())
    return Pairs(
        truth=target.truth.astype(np.float64),
        class_rows=np.zeros(classes),
        ranks=np.empty(len(target), np.uint32),
        x=np.empty(len(target)),
        y=np.empty(len(target)),
        level_rows=np.zeros(levels),
        sums=np.zeros(max(levels, classes)),
        cells=np.zeros((levels, classes), np.uint32),
    )


def adjusted(p_value: float, tests: int) -> float:
    return 1.0 if p_value >= 1 else -math.expm1(tests * math.log1p(-p_value))


def by_evidence(tests: dict[int, Test]) -> list[int]:
    """The most significant feature first; of those equal but for rounding, the first by name."""

    def key(feature: int) -> tuple[float, float, int]:
        test = tests[feature]
        return float(f"{test.p_value:.8e}"), -float(f"{test.strength:.8e}"), feature

    return sorted(tests, key=key)


def halves(problem: Problem, weights: Floats, seed: int) -> tuple[Indexes, Indexes]:
    """The rows that choose cuts, and those that honest selection holds out to test them."""
    rows = np.flatnonzero(weights > 0).astype(np.uint32)
    if problem.params.selection != "honest":
        return rows, rows[:0]
    held_out, cutters = folds.halves(
        problem.target.take(rows), sampling.stream(seed, sampling.FOLDS)
    )
    return rows[cutters], rows[held_out]


def grow_by_tests(
    grower: Grower, weights: Floats, seed: int, table_only: bool, progress: Progress | None
) -> Tree:
    """The strategy in which each node splits on its most significant feature, if it has one."""
    problem, params = grower.problem, grower.problem.params
    # Without these limits, a feature that was tested on a cut is sure to have one.
    only_best = not (params.min_weight_leaf or params.monotone)
    tester = Tester(problem, Wanted(math.nextafter(params.significance, 2), only_best))
    cutters, held_out = halves(problem, weights, seed)
    rules = replace(problem.rules_for(weights, cutters), table_only=table_only)
    grower.start(rules, cutters, weights, seed)

    @cache
    def rules_of(n_features: int, least_rows: int) -> Rules:
        # The kernel goes on to the next feature only if the limits leave one with no cut.
        own = replace(rules, n_features=n_features, max_features=1, in_order=True)
        if params.selection != "ctree":
            return own
        return replace(own, min_rows_leaf=max(rules.min_rows_leaf, least_rows), count_rows=True)

    counts, held_out_at, parents = grower.growth.counts[0], {0: held_out}, {}
    for index in range(2 * len(cutters)):
        node, order = grower.growing_node(index), []
        if node.depth < rules.max_depth and len(node.rows) >= rules.min_rows_split:
            drawn = sampling.shuffled(np.arange(rules.n_features), node.seed, rules.max_features)
            rows = node.rows.copy()
            tests = tester.run(rows, held_out_at[index], drawn.tolist(), weights, node.seed)
            order = by_evidence(
                {
                    feature: test
                    for feature, test in tests.items()
                    if adjusted(test.p_value, len(tests)) <= params.significance
                }
            )
        least = math.ceil(_LEAST_SHARE * len(node.rows)) if params.selection == "ctree" else 0
        born = counts.nodes
        more = grower.step(rules_of(len(order), least), order)
        if grower.tree.nodes[index].n_splits:
            parents[index] = _part_held_out(grower, index, held_out_at[index])
        for parent in [p for p in parents if counts.nodes > born and grower.tree.nodes[p].left]:
            held_out_at[born], held_out_at[born + 1] = parents.pop(parent)
        if progress:
            progress(counts.settled / len(cutters))
        if not more:
            break
    tree = grower.finish()
    return _refilled(problem, tree, held_out_at, weights) if params.selection == "honest" else tree


def _sides(problem: Problem, tree: Tree, node: int, rows: Indexes) -> np.ndarray:
    sides = np.empty(len(rows), np.uint8)
    sides_at(tree, node, layout.LEARN, problem.source.matrix, rows, sides)
    return sides


def _part_held_out(grower: Grower, node: int, held_out: Indexes) -> tuple[Indexes, Indexes]:
    if len(held_out) == 0:
        return held_out, held_out
    sides = _sides(grower.problem, grower.tree, node, held_out)
    split = grower.tree.splits[grower.tree.nodes[node].first_split]
    if split.missing == layout.UNDECIDED:
        left, right, _ = np.bincount(sides, grower.growth.weights[held_out], 3)
        split.missing = right > left
    sides[sides == layout.UNDECIDED] = split.missing
    return held_out[sides == layout.LEFT], held_out[sides == layout.RIGHT]


def _refilled(
    problem: Problem, tree: Tree, held_out_at: dict[int, Indexes], weights: Floats
) -> Tree:
    """The same splits, with every node described by its held-out rows."""
    stump, values, rules = Grower(problem), [], replace(problem.rules, max_depth=0)
    for index, node in enumerate(tree.nodes):
        stump.start(rules, held_out_at[index], weights, 0)
        stump.step(rules)
        leaf = stump.filled()
        for name in ("rows", "weight", "impurity", "n_values"):
            node[name] = leaf.nodes[0][name]
        values.append(operations.copy_records(leaf.values))
    tree.nodes["first_value"] = operations.starts(tree.nodes["n_values"])
    return operations.drop_unused(tree._replace(values=np.concatenate(values, dtype=layout.VALUE)))
