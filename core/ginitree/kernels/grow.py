"""The loop that grows every tree.

It opens each new node: it finds the best split, partitions the rows and puts the node on the
frontier. Then it takes a node from the frontier and gives it two children.
"""

import numpy as np

from ginitree.kernels.compiler.jit import entry, inlined, spliced
from ginitree.kernels.layout import (
    BEST,
    FRACTIONAL,
    LEARN,
    LEFT,
    ONE_VS_REST,
    RIGHT,
    ROWS,
    SUBSET,
    SURROGATE,
    UNDECIDED,
    WEIGHT,
    Data,
    Floats,
    Growth,
    Indexes,
    Loaded,
    Record,
    Records,
    Scratch,
    Table,
    Tree,
    i64,
    u32,
)
from ginitree.kernels.random import mix
from ginitree.kernels.sorting import pop, push
from ginitree.kernels.split.gain_ratio import search_by_ratio
from ginitree.kernels.split.impurity import weighted_impurity_of
from ginitree.kernels.split.multiway import continue_multiway
from ginitree.kernels.split.partition import (
    make_one_vs_rest,
    partition,
    partition_fractions,
    record_split,
    weigh_sides,
)
from ginitree.kernels.split.search import OVERHEAD_CELLS, search_node
from ginitree.kernels.split.subtraction import claim_histogram, hand_down
from ginitree.kernels.split.surrogates import add_surrogates
from ginitree.kernels.split.tally import gather, has_numbers, load_node

DONE, PAUSED, SPARSE = range(3)
NEEDS_NODES, NEEDS_SPLITS, NEEDS_LEVELS, NEEDS_VALUES, NEEDS_ROWS = range(3, 8)
# Below this many rows a branch fits in the CPU cache, so copying it gains nothing.
_FEW_ROWS = 1000


@entry
def grow(
    data: Data,
    all_rules: Records,
    node: Loaded,
    table: Table,
    work: Scratch,
    tree: Tree,
    growth: Growth,
    budget: int,
) -> int:
    """Grow until the tree is done, an array is full, or `budget` cells have been searched.

    Returns the reason for stopping. SPARSE means that the next branch would grow faster on a copy
    of its rows, and the end of that branch gives DONE. PAUSED always comes just before a node is
    opened. `all_rules` is as `Rules.records` gives it.
    """
    rules, counts = all_rules[0], growth.counts[0]
    while True:
        if counts.opened == counts.nodes:
            if counts.frontier == counts.outside or counts.nodes == 2 * rules.max_leaves - 1:
                return DONE
            span = growth.spans[growth.frontier[counts.frontier - 1]]
            if _FEW_ROWS <= span.right_end - span.start <= counts.sparse:
                return SPARSE
            _add_children(rules, tree, growth)
        span = growth.spans[counts.opened]
        size = span.end - span.start
        if budget <= 0:
            return PAUSED
        if counts.nodes + 2 > len(tree.nodes):
            return NEEDS_NODES
        if counts.splits + 1 + rules.max_surrogates >= len(tree.splits):
            return NEEDS_SPLITS
        if counts.levels + len(work.best_levels) * (2 + rules.max_surrogates) > len(tree.levels):
            return NEEDS_LEVELS
        if counts.values + len(node.total) > len(tree.values):
            return NEEDS_VALUES
        if rules.missing == FRACTIONAL and counts.rows + 2 * size > len(growth.rows):
            return NEEDS_ROWS
        _open(data, all_rules, node, table, work, tree, growth)
        budget -= (size + OVERHEAD_CELLS) * (rules.max_features + 1)


@entry
def start_tree(
    features: Indexes,
    constant: Records,
    histograms: Records,
    nodes: Records,
    growth: Growth,
    seed: np.uint64,
    chosen: int,
) -> None:
    """Start a new tree, whose root holds the first `chosen` of `growth.rows`.

    If `chosen` is -1, the root holds all rows whose weight is above zero.
    """
    size = u32(max(chosen, 0))
    for row in range(len(growth.weights) if chosen < 0 else 0):
        growth.rows[size] = row
        size = u32(size + (growth.weights[row] > 0.0))
    for feature in range(len(features)):
        features[feature], constant[feature].end = feature, 0
    for histogram in histograms:
        histogram.start = histogram.end = 0
    counts, span = growth.counts[0], growth.spans[0]
    counts.opened = counts.splits = counts.levels = counts.values = counts.frontier = 0
    counts.nodes, counts.rows, counts.settled, counts.sparse = 1, size, 0.0, 0
    span.start, span.end, span.seed, nodes[0].depth = 0, size, seed, 0


@entry
def copy_rows(data: Data, weights: Floats, rows: Indexes, part: Data, its_weights: Floats) -> None:
    """Copy some rows of `data` to `part`, and their weights to `its_weights`."""
    gather(weights, rows, its_weights)
    gather(data.labels, rows[: len(part.labels)], part.labels)
    gather(data.targets, rows[: len(part.targets)], part.targets)
    for column in range(len(data.ranks8)):
        gather(data.ranks8[column], rows, part.ranks8[column])
    for column in range(len(data.ranks16)):
        gather(data.ranks16[column], rows, part.ranks16[column])
    for column in range(len(data.ranks32)):
        gather(data.ranks32[column], rows, part.ranks32[column])


@inlined
def _add_children(rules: Record, tree: Tree, growth: Growth) -> None:
    counts, spans = growth.counts[0], growth.spans
    parent, left = i64(growth.frontier[counts.frontier - 1]), counts.nodes
    if rules.max_leaves > 0:
        parent = pop(growth.frontier, counts.frontier, spans)
    tree.nodes[parent].left, counts.parent = left, parent
    spans[left].start, spans[left].end = spans[parent].start, spans[parent].end
    spans[left + 1].start, spans[left + 1].end = spans[parent].right_start, spans[parent].right_end
    for side in range(2):
        tree.nodes[left + side].depth = tree.nodes[parent].depth + 1
        spans[left + side].seed = mix(spans[parent].seed, side + 1)
    counts.frontier -= 1
    counts.nodes += 2


@spliced
def _open(
    data: Data,
    all_rules: Records,
    node: Loaded,
    table: Table,
    work: Scratch,
    tree: Tree,
    growth: Growth,
) -> None:
    """Fill in the next node. If it can be split, partition its rows and add it to the frontier."""
    rules, counts, state = all_rules[0], growth.counts[0], node.state[0]
    index = counts.opened
    made, span = tree.nodes[index], growth.spans[index]
    rows, shares = growth.rows[span.start : span.end], growth.shares[span.start : span.end]
    counts.opened += 1
    state.start, state.end, state.random = span.start, span.end, span.seed
    mixed = load_node(data, rules, node, table, rows, shares, growth.weights)
    claim_histogram(node, work.screen)
    made.rows, made.weight = node.total[ROWS], node.total[WEIGHT]
    made.impurity = state.weighted_impurity / made.weight
    made.left = made.n_splits = made.n_values = 0
    made.first_split, made.first_value = counts.splits, counts.values
    splits = hidden = continue_multiway(data, work, tree, growth, index)
    if hidden:
        made.depth -= 1
    elif mixed and made.depth < rules.max_depth and made.rows * (1 + 1e-12) >= rules.min_rows_split:
        if rules.gain_ratio:
            splits = search_by_ratio(data, rules, node, table, work, rows)
        else:
            features = work.features[: rules.n_features]
            splits = search_node(data, rules, node, table, work, rows, features)
        if rules.must_gain and not splits and rules.min_gain <= 0.0:
            splits = _break_tie(data, all_rules[2], node, table, work, rows)
        splits = splits and work.choices[BEST].gain >= rules.min_gain - state.tolerance
    # Growing best first, a node with a split may yet stay a leaf.
    if not splits or rules.max_leaves > 0:
        _record_values(data, rules, node, tree, counts)
        made.n_values = counts.values - made.first_value
    if not splits:
        counts.settled += made.rows
        return
    sides = work.sides[0]
    record_split(data, work, tree, counts, rows, sides)
    split = tree.splits[made.first_split]
    # The search for surrogates overwrites the choice.
    split.hidden, span.cut, span.priority = hidden, work.choices[BEST].cut, work.choices[BEST].score
    if data.features[split.feature].kind == ONE_VS_REST:
        make_one_vs_rest(tree, counts)
    if rules.missing != LEARN:
        left, right = weigh_sides(rows, sides, growth.weights, shares)
        split.share, split.missing = left / (left + right), LEFT if left >= right else RIGHT
    info = data.features[split.feature]
    decides_all = not info.has_missing and (info.kind != SUBSET or split.n_levels == info.n_values)
    if rules.max_surrogates > 0 and not (rules.table_only and decides_all):
        add_surrogates(data, all_rules[1], node, table, work, tree, counts, rows, growth.weights)
    if rules.missing == SURROGATE:
        for i in range(len(rows)):
            sides[i] = split.missing if sides[i] == UNDECIDED else sides[i] & 1
    if rules.missing == FRACTIONAL:
        partition_fractions(growth, span, sides, split.share)
    else:
        span.right_start, span.right_end = span.start + partition(rows, sides, work.spare), span.end
        span.end = span.right_start
    if state.histogram >= 0:
        hand_down(data, node, work.screen, growth, span)
    made.n_splits = counts.splits - made.first_split
    # Taking the newest node first grows depth first, which keeps the rows in the CPU cache.
    growth.frontier[counts.frontier] = index
    if rules.max_leaves > 0:
        push(growth.frontier, counts.frontier, growth.spans, index)
    counts.frontier += 1


@inlined
def _break_tie(
    data: Data, gini_rules: Record, node: Loaded, table: Table, work: Scratch, rows: Indexes
) -> bool:
    """Choose by Gini gain among cuts of which none lowers the misclassification error.

    The first of them would peel off one row at each level, which takes quadratic time.
    """
    state, best = node.state[0], work.choices[BEST]
    state.weighted_impurity = weighted_impurity_of(gini_rules, node.total, state.width, table)
    features = work.features[: gini_rules.n_features]
    splits = search_node(data, gini_rules, node, table, work, rows, features)
    best.score = best.gain = 0.0
    return splits


@inlined
def _record_values(data: Data, rules: Record, node: Loaded, tree: Tree, counts: Record) -> None:
    if has_numbers(rules):
        value = tree.values[counts.values]
        value.label, value.amount = 0, node.state[0].centre
        counts.values += 1
        return
    for k in node.classes[: node.state[0].n_classes]:
        value = tree.values[counts.values]
        value.label, value.amount = k, node.class_weight[k] * data.leaf_factor[k]
        counts.values += node.class_weight[k] > 0.0
