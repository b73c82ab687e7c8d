"""What a feature's best gain would be if it had nothing to do with the target."""

from ginitree.kernels.compiler.jit import entry
from ginitree.kernels.layout import (
    BEST,
    VARIANCE,
    Data,
    Floats,
    Indexes,
    Loaded,
    Records,
    Scratch,
    Table,
)
from ginitree.kernels.random import uniform
from ginitree.kernels.split.search import search_node
from ginitree.kernels.split.tally import load_node


@entry
def shuffled_gains(
    data: Data,
    all_rules: Records,
    node: Loaded,
    table: Table,
    work: Scratch,
    rows: Indexes,
    weights: Floats,
    features: Indexes,
    out: Floats,
) -> None:
    """Fill `out` (1 + shuffles, features) with each feature's best gain.

    Row 0 is for the real targets, and each later row for a new shuffle of them. A feature that
    cannot split the rows gets -1. The random generator continues from `node.state`.
    """
    rules, state = all_rules[0], node.state[0]
    load_node(data, rules, node, table, rows, weights[:0], weights)
    state.start = -1
    for turn in range(len(out)):
        for j in range(len(features)):
            found = search_node(data, rules, node, table, work, rows, features[j : j + 1])
            out[turn, j] = work.choices[BEST].gain if found else -1.0
        for i in range(1, len(rows)):
            other = int(uniform(state) * (i + 1))
            node.weight[i], node.weight[other] = node.weight[other], node.weight[i]
            if rules.criterion == VARIANCE:
                node.deviation[i], node.deviation[other] = node.deviation[other], node.deviation[i]
            else:
                node.slot[i], node.slot[other] = node.slot[other], node.slot[i]
