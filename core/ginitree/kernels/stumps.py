"""Each feature's best split of the same rows, for honest selection to test."""

from ginitree.kernels.compiler.jit import entry
from ginitree.kernels.layout import (
    ONE_VS_REST,
    Data,
    Floats,
    Indexes,
    Loaded,
    Records,
    Scratch,
    Table,
    Tree,
)
from ginitree.kernels.split.partition import make_one_vs_rest, record_split
from ginitree.kernels.split.search import search_node
from ginitree.kernels.split.tally import load_node


@entry
def split_by_each(
    data: Data,
    all_rules: Records,
    node: Loaded,
    table: Table,
    work: Scratch,
    rows: Indexes,
    weights: Floats,
    features: Indexes,
    stumps: Tree,
    all_counts: Records,
) -> None:
    """Give node j of `stumps` the best split on feature j, or no split if that has none."""
    rules, state, counts, sides = all_rules[0], node.state[0], all_counts[0], work.sides[0]
    is_mixed = load_node(data, rules, node, table, rows, weights[:0], weights)
    state.start, counts.splits, counts.levels = -1, 0, 0
    for j in range(len(features)):
        stump, state.random = stumps.nodes[j], 0
        stump.first_split, stump.n_splits = counts.splits, 0
        if not (
            is_mixed and search_node(data, rules, node, table, work, rows, features[j : j + 1])
        ):
            continue
        record_split(data, work, stumps, counts, rows, sides)
        stump.n_splits = 1
        if data.features[features[j]].kind == ONE_VS_REST:
            make_one_vs_rest(stumps, counts)
