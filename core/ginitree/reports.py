"""Split reports. The grower finds each feature's best split, and its kernels score the others."""

from typing import TYPE_CHECKING

import numpy as np

from ginitree import describe, sampling, trees
from ginitree.arithmetic import impurities
from ginitree.candidates import Cuts, list_cuts
from ginitree.errors import InputError, NotFoundError
from ginitree.grower import Grower, new_table
from ginitree.kernels import layout
from ginitree.kernels.impurity import assess_cuts
from ginitree.kernels.layout import DEVIATION, ROWS, WEIGHT, Floats, Tree
from ginitree.kernels.predict import sides_at
from ginitree.params import ForestParams, Params, TreeParams
from ginitree.predictor import missing_rule
from ginitree.problem import Problem
from ginitree.schemas import Candidate, CandidateSide, FeatureReport, SplitReport
from ginitree.training_set import TrainingSet

if TYPE_CHECKING:
    from ginitree.model import Model

CANDIDATES = 100


def split_report(
    data: TrainingSet, params: Params | None = None, max_candidates: int = CANDIDATES
) -> SplitReport:
    """The ways to split a whole table, as a tree's root would weigh them."""
    problem = Problem(data, params or TreeParams())
    grower = Grower(problem)
    rules = grower.rules[0]
    rules.max_features, rules.max_depth = len(data.features), min(rules.max_depth, 1)
    stump = grower.grow(data.target.weights, sampling.stream(problem.params.random_state, 0))
    return _report(problem, data.target.weights, None, stump, 0, max_candidates)


def node_report(
    model: "Model", data: TrainingSet, tree_index: int, node: int, max_candidates: int
) -> SplitReport:
    tree = model.tree(tree_index)
    if not 0 <= node < len(tree.nodes):
        raise NotFoundError(f"There is no node {node}; they run from 0 to {len(tree.nodes) - 1}.")
    if (data.features, data.target.classes, len(data)) != (
        model.features,
        model.classes,
        model.rows,
    ):
        raise InputError("This is not the training set that the model was fitted on.")
    weights = data.target.weights
    if isinstance(model.params, ForestParams):
        weights = sampling.Bags(data.target, model.params).draw(tree_index)
    shares = _reach(tree, node, data.matrix, missing_rule(model.params))
    weights = weights * (shares * weights > 0)
    if not weights.any():
        raise InputError("This is not the training set that the model was fitted on.")
    return _report(Problem(data, model.params), weights, shares, tree, node, max_candidates)


def _reach(tree: Tree, node: int, matrix: Floats, missing: int) -> Floats:
    """How much of each row arrives at a node."""
    parents, path = trees.parents(tree), [node]
    while path[-1]:
        path.append(int(parents[path[-1]]))
    rows, shares = np.arange(len(matrix), dtype=np.uint32), np.ones(len(matrix))
    for parent, child in zip(path[:0:-1], path[-2::-1], strict=True):
        sides, wanted = np.empty(len(rows), np.uint8), child - int(tree.nodes[parent].left)
        sides_at(tree, parent, missing, matrix, rows, sides)
        left_share = tree.splits[tree.nodes[parent].first_split].share
        part = 1 - left_share if wanted else left_share
        shares = shares * np.where(sides == layout.UNDECIDED, part, sides == wanted)
        rows, shares = rows[shares > 0], shares[shares > 0]
    result = np.zeros(len(matrix))
    result[rows] = shares
    return result


def _report(
    problem: Problem, weights: Floats, shares: Floats | None, tree: Tree, node: int, most: int
) -> SplitReport:
    if most < 1:
        raise InputError(f"max_candidates must be at least 1, not {most}.")
    grower, features = Grower(problem), problem.source.features
    reports = []
    for index, feature in enumerate(features):
        best = grower.best_of_feature(index, weights, shares)
        cuts = None if best is None else list_cuts(grower, index, best, most)
        found = [] if cuts is None else _candidates(grower, index, cuts)
        listed = [candidate for candidate in found if candidate is not None]
        reports.append(
            FeatureReport(
                name=feature.name,
                best=None if cuts is None else found[cuts.best],
                tied=False,
                candidates=listed,
                total_candidates=0 if cuts is None else cuts.total,
                thinned=cuts is not None and cuts.total > len(found),
            )
        )
    state = grower.node.state[0]
    chosen, surrogates = describe.splits_of(tree, node, features)
    whole = _sides(grower, grower.node.total[: state.width, None])[0]
    return SplitReport(
        **whole.model_dump(exclude={"mean"}),
        classes=None if problem.target.classes is None else list(problem.target.classes),
        features=_best_first(reports, state.tolerance),
        chosen=chosen,
        surrogates=surrogates,
    )


def _best_first(reports: list[FeatureReport], tolerance: float) -> list[FeatureReport]:
    """Scores within the tolerance are tied, and go by name as they do in growing."""
    groups: list[tuple[float, list[FeatureReport]]] = []
    scored = [(report.best.score if report.best else -np.inf, report) for report in reports]
    for score, report in sorted(scored, key=lambda pair: -pair[0]):
        if not groups or score < groups[-1][0] - tolerance:
            groups.append((score, []))
        groups[-1][1].append(report)
    top, leaders = groups[0]
    for report in leaders:
        report.tied = len(leaders) > 1 and bool(top > -np.inf)
    return [report for _, group in groups for report in sorted(group, key=lambda r: r.name)]


def _candidates(grower: Grower, feature: int, cuts: Cuts) -> list[Candidate | None]:
    """One for each cut, with its gaps on the better side. None where the limits forbid it."""
    state, (width, count) = grower.node.state[0], cuts.left.shape
    learns = cuts.gaps is not None
    lefts = (
        cuts.left if cuts.gaps is None else np.hstack([cuts.left + cuts.gaps[:, None], cuts.left])
    )
    table, gains = new_table(width, lefts.shape[1] + 1), np.empty(lefts.shape[1])
    table.left[:, :-1], table.total[:] = lefts, cuts.whole
    bonus = grower.rules[0].balance * state.cost / grower.node.total[WEIGHT]
    assess_cuts(grower.rules, table, len(gains), bonus, gains)
    scores, picked = table.gain[:-1], np.arange(count)
    if learns:
        picked += count * (scores[count:] > scores[:count] + state.tolerance)
        picked[cuts.best] = cuts.best + count * cuts.best_missing
    lefts, gains, scores = lefts[:, picked], gains[picked], scores[picked]
    # The handicap is the same for all of a feature's cuts, and the search has worked it out.
    price = grower.problem.data.features[feature].cost
    scores = (scores - scores[cuts.best]) / price + grower.work.choices[layout.BEST].score
    rights, weight = cuts.whole[:, None] - lefts, cuts.whole[WEIGHT]
    missing = picked // count if learns else _heavier_is_right(grower, lefts, rights)
    impurity = impurities(grower.rules, cuts.whole[:, None])[0]
    return [
        Candidate(
            split=cuts.split(j, int(missing[j])),
            weighted_impurity=max(impurity - gains[j] / weight, 0.0),
            gain=gains[j] / weight,
            improvement=gains[j],
            score=scores[j],
            left=left,
            right=right,
        )
        if scores[j] > -np.inf
        else None
        for j, (left, right) in enumerate(
            zip(_sides(grower, lefts), _sides(grower, rights), strict=True)
        )
    ]


def _heavier_is_right(grower: Grower, lefts: Floats, rights: Floats) -> np.ndarray:
    node, weigh = grower.node, np.zeros(len(lefts))
    if grower.rules[0].missing == layout.LEARN or len(node.class_weight) == 0:
        weigh[WEIGHT] = 1.0
    else:  # Surrogates and fractions go by the rows' own weights, before any class factor.
        present = np.flatnonzero(node.class_weight)
        weigh[node.class_slot[present]] = 1 / grower.problem.data.split_factor[present]
    return np.asarray(weigh @ rights > weigh @ lefts * (1 + 1e-12))


def _sides(grower: Grower, sums: Floats) -> list[CandidateSide]:
    """Columns of statistics, with the classes back in their places and the costs taken out."""
    node, data = grower.node, grower.problem.data
    weights, means, by_class = sums[WEIGHT], None, None
    if len(node.class_weight):
        present = np.flatnonzero(node.class_weight)
        by_class = np.zeros((sums.shape[1], len(node.class_weight)))
        factors = data.leaf_factor[present] / data.split_factor[present]
        by_class[:, present] = np.maximum(sums[node.class_slot[present]].T * factors, 0.0)
        weights = by_class.sum(axis=1)
    else:
        means = node.state[0].centre + sums[DEVIATION] / np.where(weights > 0, weights, 1.0)
    return [
        CandidateSide(
            rows=describe.whole_if_whole(sums[ROWS, j]),
            weight=weights[j],
            class_weights=None if by_class is None else by_class[j].tolist(),
            impurity=impurity,
            mean=None if means is None else means[j],
        )
        for j, impurity in enumerate(impurities(grower.rules, sums))
    ]
