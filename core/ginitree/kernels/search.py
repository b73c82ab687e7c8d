"""The best split of a node, over its features."""

import numpy as np

from ginitree.kernels.categorical import search_categorical
from ginitree.kernels.jit import called
from ginitree.kernels.layout import (
    BEST,
    NUMERIC,
    TRIAL,
    Data,
    Indexes,
    Loaded,
    Record,
    Scratch,
    Table,
    i64,
)
from ginitree.kernels.numeric import search_numeric
from ginitree.kernels.random import uniform
from ginitree.kernels.tally import gather_ranks


@called
def search_node(
    data: Data,
    rules: Record,
    node: Loaded,
    table: Table,
    work: Scratch,
    rows: Indexes,
    features: Indexes,
) -> bool:
    """Leave the best split of the loaded rows in `work.choices[BEST]`, if there is one.

    `max_features` of the features are drawn, and more only while none can split the node.
    """
    state, best, trial = node.state[0], work.choices[BEST], work.choices[TRIAL]
    best.feature, best.score, state.row_weight = -1, 0.0 if rules.must_gain else -np.inf, 0.0
    draws = rules.max_features < len(features) and not rules.in_order
    for drawn in range(len(features)):
        if drawn >= rules.max_features and best.feature >= 0:
            break
        if draws:
            other = drawn + int(uniform(state) * (len(features) - drawn))
            features[drawn], features[other] = features[other], features[drawn]
        feature = i64(features[drawn])
        known, price = work.constant[feature], data.features[feature].cost
        if known.start <= state.start and state.end <= known.end:
            continue
        # A tie goes to the earlier feature or, in a draw, to the one drawn first. By name there
        # too, early names would win most small nodes, and seem the more important.
        wins_ties = feature < best.feature and not draws
        trial.score = best.score * price + (-state.tolerance if wins_ties else state.tolerance)
        if trial.score > state.cost * (1.0 + rules.balance / 2):
            continue  # Not even a perfect split would do.
        trial.cut, trial.n_levels = -1, 0
        gather_ranks(data, feature, rows, work.ranks)
        if data.features[feature].kind == NUMERIC:
            varies = search_numeric(data, rules, node, table, work, feature, len(rows))
        else:
            varies = search_categorical(data, rules, node, table, work, feature, len(rows))
        if trial.cut >= 0:
            best.feature, best.score, best.gain = feature, trial.score / price, trial.gain
            best.cut, best.missing, best.n_levels = trial.cut, trial.missing, trial.n_levels
        elif not varies and state.start >= 0:
            known.start, known.end = state.start, state.end
    return bool(best.feature >= 0)
