"""Surrogate splits.

The surrogate on a feature is the split with the least misclassification error when the "class"
is the side that the node's own split chose. So the ordinary search finds it. The screen goes first,
and leaves that search only the features whose upper bound is among the strongest.
"""

import numpy as np

from ginitree.kernels.compiler.jit import inlined, spliced
from ginitree.kernels.compiler.simd import VECTOR_SIZE
from ginitree.kernels.layout import (
    BEST,
    CLASSES,
    LEFT,
    NUMERIC,
    RIGHT,
    ROWS,
    UNDECIDED,
    WEIGHT,
    Bytes,
    Data,
    Floats,
    Indexes,
    Loaded,
    Record,
    Scratch,
    Table,
    Tree,
    i64,
)
from ginitree.kernels.split.partition import record_split, weigh_sides
from ginitree.kernels.split.screen import can_screen_feature, fill_group, take_cut
from ginitree.kernels.split.screen_buckets import (
    OF_FIRST_CLASS,
    SCALE,
    UPPER_BOUND,
    bucket_count,
    fill_buckets,
    summary_of,
)
from ginitree.kernels.split.screen_scores import score_agreements
from ginitree.kernels.split.search import search_node
from ginitree.kernels.split.tally import compare_weights, gather_ranks

# Added to a side that a surrogate chose, so that later surrogates do not count it as agreement.
_BY_SURROGATE = 4
# On each side of a numeric cut. One that separates a single extreme row would agree only by luck.
_LEAST_ROWS = 2.0


@spliced
def add_surrogates(
    data: Data,
    rules: Record,
    node: Loaded,
    table: Table,
    work: Scratch,
    tree: Tree,
    counts: Record,
    rows: Indexes,
    weights: Floats,
) -> None:
    """Record the best surrogates of the last split, and route the rows that lack its feature.

    `rules` are those of the search for surrogates, not those of the tree.
    """
    sides, proposed, primary = work.sides[0], work.sides[1], tree.splits[counts.splits - 1]
    known = work.known[: _load_sides(node, work, rows, sides, weights)]
    whole, majority = node.total[WEIGHT], node.total[CLASSES]
    agreement, tolerance = work.agreement, node.state[0].tolerance
    _screen_features(data, rules, node, work, known, i64(primary.feature))
    turn = recorded = 0
    while recorded < rules.max_surrogates:
        # The features that the screen did not bound come first, and then the strongest.
        while turn < len(agreement) and agreement[turn] < np.inf:
            turn += 1
        feature = turn if turn < len(agreement) else _strongest(agreement, tolerance)
        if agreement[feature] <= majority + tolerance:
            break
        offer, is_numeric = work.offers[feature], data.features[feature].kind == NUMERIC
        is_measured, agreement[feature] = offer.feature == feature, 0.0
        if is_measured and is_numeric:
            work.choices[BEST] = offer
        else:  # An offer does not hold its levels, so a categorical winner is searched again.
            rules.min_rows_leaf = _LEAST_ROWS if is_numeric else 1.0
            only = work.positions[feature : feature + 1]
            if not search_node(data, rules, node, table, work, known, only):
                continue
        if not is_measured:
            # The gain in misclassification error is the weight that agrees beyond the majority.
            unsplit = max(table.total[CLASSES], table.total[CLASSES + 1])
            agreement[feature] = unsplit + work.choices[BEST].gain
            work.offers[feature] = work.choices[BEST]
            continue
        if is_numeric and len(known) < len(rows):
            gather_ranks(data, feature, known, work.ranks)
            _lower_cut(work.choices[BEST], work.ranks[: len(known)])
        recorded += 1
        record_split(data, work, tree, counts, rows, proposed)
        split = tree.splits[counts.splits - 1]
        same, opposite = _compare(rows, sides, proposed, weights)
        split.share, split.reverse = max(same, opposite) / whole, opposite > same
        for i in range(len(rows)):
            if sides[i] == UNDECIDED and proposed[i] != UNDECIDED:
                sides[i] = _BY_SURROGATE + (proposed[i] ^ split.reverse)


@inlined
def _screen_features(
    data: Data, rules: Record, node: Loaded, work: Scratch, known: Indexes, primary: int
) -> None:
    """Put an upper bound in `work.agreement` for each feature, or infinity if none is known.

    Where the bound is exact, the feature's cut goes in `work.offers`.
    """
    screen, count, last = work.screen, 0, len(work.agreement) - 1
    for feature in range(last + 1):
        info = data.features[feature]
        # As a surrogate, a monotone feature could move a row to a leaf with any answer.
        is_barred = feature == primary or info.direction != 0
        is_barred |= info.kind == NUMERIC and len(known) < 2 * _LEAST_ROWS
        work.agreement[feature], work.offers[feature].feature = 0.0 if is_barred else np.inf, -1
        screen.features[count] = feature
        count += not is_barred and can_screen_feature(rules, info)
        if count < (1 if feature == last else VECTOR_SIZE):
            continue
        fill_group(screen, count)
        fill_buckets(data, node, screen, known, i64(OF_FIRST_CLASS))
        score_agreements(node.total, screen, bucket_count(screen), _LEAST_ROWS)
        for element in range(count):
            own, gain = screen.features[element], summary_of(screen, UPPER_BOUND, element)
            offer, work.agreement[own] = work.offers[own], node.total[CLASSES] + gain
            if summary_of(screen, SCALE, element) == 1.0 and gain > node.state[0].tolerance:
                offer.feature, offer.n_levels, offer.score = own, 0, node.state[0].tolerance
                take_cut(screen, element, node, offer)
        count = 0


@inlined
def _load_sides(node: Loaded, work: Scratch, rows: Indexes, sides: Bytes, weights: Floats) -> int:
    """Load the rows that have the split's feature, with their side as class. Returns how many."""
    left, right = weigh_sides(rows, sides, weights, weights[:0])
    # With the heavier side as the first class, a level that is evenly divided joins that side.
    size, heavier = 0, LEFT if left >= right else RIGHT
    for i in range(len(rows)):
        work.known[size], node.weight[size] = rows[i], weights[rows[i]]
        node.slot[size] = CLASSES + (sides[i] != heavier)
        size += sides[i] != UNDECIDED
    total, state = node.total, node.state[0]
    total[ROWS], total[WEIGHT] = size, left + right
    total[CLASSES], total[CLASSES + 1] = max(left, right), min(left, right)
    state.width, state.weighted_impurity, state.tolerance = (
        CLASSES + 2,
        min(left, right),
        (left + right) * 1e-12,
    )
    # These are not all of the node's rows, so a feature constant here may vary there.
    state.start, state.loaded = -1, size
    compare_weights(node)
    return size


@inlined
def _lower_cut(choice: Record, ranks: Indexes) -> None:
    """Lower the cut to the highest searched rank on its left.

    The node's other rows may have ranks between the two sides, and must not move the threshold.
    """
    below = 0
    for rank in ranks:
        below = max(below, rank if rank <= choice.cut else 0)
    choice.cut = below


@inlined
def _compare(rows: Indexes, sides: Bytes, proposed: Bytes, weights: Floats) -> tuple[float, float]:
    """The weight that two splits send the same way, and the weight that they send opposite ways."""
    same = opposite = 0.0
    for i in range(len(rows)):
        weight = weights[rows[i]] if max(sides[i], proposed[i]) < UNDECIDED else 0.0
        same += weight if sides[i] == proposed[i] else 0.0
        opposite += weight if sides[i] != proposed[i] else 0.0
    return same, opposite


@inlined
def _strongest(agreement: Floats, tolerance: float) -> int:
    best = 0
    for feature in range(1, len(agreement)):
        if agreement[feature] > agreement[best] + tolerance:
            best = feature
    return best
