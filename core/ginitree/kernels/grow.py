"""The one grower. It opens nodes (search, then partition) and gives the best of them children."""

from ginitree.kernels.jit import entry, inlined, spliced
from ginitree.kernels.layout import (
    BEST,
    CLASSES,
    FRACTIONAL,
    LEARN,
    LEFT,
    ONE_VS_REST,
    RIGHT,
    ROWS,
    SUBSET,
    SURROGATE,
    UNDECIDED,
    VARIANCE,
    WEIGHT,
    Data,
    Growth,
    Loaded,
    Record,
    Records,
    Scratch,
    Table,
    Tree,
)
from ginitree.kernels.partition import (
    partition,
    partition_fractions,
    record_split,
    single_out,
    weigh_sides,
)
from ginitree.kernels.random import mix
from ginitree.kernels.search import search_node
from ginitree.kernels.sorting import pop, push
from ginitree.kernels.surrogates import add_surrogates
from ginitree.kernels.tally import load_node

DONE, PAUSED, NEEDS_NODES, NEEDS_SPLITS, NEEDS_LEVELS, NEEDS_VALUES, NEEDS_ROWS = range(7)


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

    A pause always comes just before a node is opened. `all_rules` holds the tree's rules and
    those of the search for surrogates.
    """
    rules, counts = all_rules[0], growth.counts[0]
    while True:
        if counts.opened == counts.nodes:
            if counts.frontier == 0 or counts.nodes == 2 * rules.max_leaves - 1:
                return DONE
            _add_children(tree, growth)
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
        budget -= (size + 64) * (rules.max_features + 1)


@inlined
def _add_children(tree: Tree, growth: Growth) -> None:
    counts, spans = growth.counts[0], growth.spans
    parent, left = pop(growth.frontier, counts.frontier, spans), counts.nodes
    tree.nodes[parent].left = left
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
    """Describe the next node and, if it can be split, part its rows and put it on the frontier."""
    rules, counts, state = all_rules[0], growth.counts[0], node.state[0]
    index = counts.opened
    made, span = tree.nodes[index], growth.spans[index]
    rows, shares = growth.rows[span.start : span.end], growth.shares[span.start : span.end]
    counts.opened += 1
    state.start, state.end, state.random = span.start, span.end, span.seed
    mixed = load_node(data, rules, node, table, rows, shares, growth.weights)
    made.rows, made.weight = node.total[ROWS], node.total[WEIGHT]
    made.impurity = state.cost / made.weight
    made.left = made.n_splits = made.n_values = 0
    made.first_split, made.first_value = counts.splits, counts.values
    splits = (
        mixed
        and made.depth < rules.max_depth
        and made.rows * (1 + 1e-12) >= rules.min_rows_split
        and search_node(data, rules, node, table, work, rows, work.features[: rules.n_features])
        and work.choices[BEST].gain >= rules.min_gain - state.tolerance
    )
    # Growing best first, a node with a split may yet stay a leaf.
    if not splits or rules.max_leaves > 0:
        _record_values(data, rules, node, tree, counts)
        made.n_values = counts.values - made.first_value
    if not splits:
        counts.settled += made.rows
        return
    # The newest node first is depth first, which keeps the rows in the processor's cache.
    span.priority = work.choices[BEST].score if rules.max_leaves > 0 else index
    sides = work.sides[0]
    record_split(data, work, tree, counts, rows, sides)
    split = tree.splits[made.first_split]
    if data.features[split.feature].kind == ONE_VS_REST:
        single_out(tree, counts)
    if rules.missing != LEARN:
        left, right = weigh_sides(rows, sides, growth.weights, shares)
        split.share, split.missing = left / (left + right), LEFT if left >= right else RIGHT
    about = data.features[split.feature]
    decides_all = not about.has_gaps and (about.kind != SUBSET or split.n_levels == about.gap)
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
    made.n_splits = counts.splits - made.first_split
    push(growth.frontier, counts.frontier, growth.spans, index)
    counts.frontier += 1


@inlined
def _record_values(data: Data, rules: Record, node: Loaded, tree: Tree, counts: Record) -> None:
    if rules.criterion == VARIANCE:
        value = tree.values[counts.values]
        value.label, value.amount = 0, node.state[0].centre
        counts.values += 1
        return
    for k in node.classes[: node.state[0].width - CLASSES]:
        value = tree.values[counts.values]
        value.label, value.amount = k, node.class_weight[k] * data.leaf_factor[k]
        counts.values += node.class_weight[k] > 0.0
