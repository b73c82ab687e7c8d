"""Impurity, the gain of a cut, and an upper bound on the cuts inside a bucket.

Each function takes a whole table of cuts and loops over the cuts innermost, so that the compiler
can vectorise it. `width` is the length of the node's statistics.
"""

import math

import numpy as np

from ginitree.kernels.compiler.jit import called, entry, inlined
from ginitree.kernels.layout import (
    CLASSES,
    DEVIATION,
    ENTROPY,
    ERROR,
    GINI,
    HIERARCHY,
    ORDINAL,
    POISSON,
    ROWS,
    SQUARES,
    VARIANCE,
    WEIGHT,
    Floats,
    Record,
    Records,
    Table,
)
from ginitree.kernels.split import logarithm
from ginitree.kernels.split.gain import TINY, excess, gain_bound, over_side_weights
from ginitree.kernels.split.poisson import deviances

# Fractions of rows do not add up exactly, so a limit is met within this factor.
SLACK = 1 - 1e-12
BITS_A_NAT = math.log2(math.e)


@called
def weighted_impurities(
    rules: Record, sums: Floats, width: int, count: int, out: Floats, spare: Floats
) -> None:
    """Weight times impurity, for the first `count` columns of `sums` (statistics, columns).

    gini      1 − Σ p²                 ordinal   Σ F (1 − F), over cumulative shares F
    entropy   −Σ p log₂ p              tsallis   (1 − Σ p^q) / (q − 1)
    error     1 − max p                variance  mean squared deviation
    hierarchy 1 − Σ p², over the scaled shares of classes and groups
    poisson   the mean deviance, as in `poisson.py`
    """
    criterion, q, weight = rules.criterion, rules.q, sums[WEIGHT]
    if criterion == VARIANCE:
        for j in range(count):
            out[j] = max(sums[SQUARES, j] - sums[DEVIATION, j] ** 2 / max(weight[j], TINY), 0.0)
        return
    if criterion == POISSON:
        deviances(sums, count, out)
        return
    from_weight = (criterion == ERROR) | (criterion == HIERARCHY)
    for j in range(count):
        out[j] = weight[j] if from_weight else 0.0
        spare[j] = 0.0
    for k in range(CLASSES, width):
        part = sums[k]
        if criterion <= ORDINAL:
            carried = 1.0 if criterion == ORDINAL else 0.0
            for j in range(count):
                spare[j] = carried * spare[j] + part[j]
                out[j] += spare[j] * max(weight[j] - spare[j], 0.0) / max(weight[j], TINY)
        elif criterion == HIERARCHY:
            for j in range(count):
                out[j] = max(out[j] - part[j] * part[j] / max(weight[j], TINY), 0.0)
        elif criterion == ERROR:
            for j in range(count):
                out[j] = min(out[j], weight[j] - part[j])
        elif criterion == ENTROPY:
            for j in range(count):  # With no branch in it, this loop is vectorised.
                share = max(part[j] / max(weight[j], TINY), TINY)
                bits = -BITS_A_NAT * logarithm.log(share)
                out[j] += part[j] * bits if (part[j] > 0.0) & (share < 1.0) else 0.0
        else:
            for j in range(count):
                if 0.0 < part[j] < weight[j]:
                    out[j] += part[j] * _tsallis_information(q, math.log(part[j] / weight[j]))


@inlined
def _tsallis_information(q: float, log_share: float) -> float:
    """The impurity that one unit of a class's weight adds, from the log of the class's share."""
    # expm1 keeps the digits that 1 − p^(q − 1) would lose near q = 1.
    return -log_share if q == 1.0 else -math.expm1((q - 1.0) * log_share) / (q - 1.0)


@inlined
def weighted_impurity_of(rules: Record, sums: Floats, width: int, table: Table) -> float:
    """For one vector of statistics. It overwrites the table's first column."""
    for k in range(WEIGHT, width):
        table.left[k, 0] = sums[k]
    weighted_impurities(rules, table.left, width, 1, table.left_impurity, table.spare)
    return float(table.left_impurity[0])


@inlined
def measure_cuts(rules: Record, table: Table, width: int, count: int) -> None:
    """Fill `table.gain` for the first `count` cuts in `table.left`."""
    if rules.criterion <= VARIANCE:
        _squared_gains(rules, table, width, count)
    else:
        _gains_by_difference(rules, table.left, table.total, width, count, table)


@inlined
def _squared_gains(rules: Record, table: Table, width: int, count: int) -> None:
    """The Gini, ordinal, hierarchy and variance gains, by the formula in `gain.py`."""
    gain, weight, whole = table.gain, table.left[WEIGHT], table.total[WEIGHT]
    criterion = rules.criterion
    if criterion == VARIANCE or (criterion == GINI and width == CLASSES + 2):
        # With two classes the two excesses differ only in sign, so the first is enough.
        factor = whole if criterion == VARIANCE else 2.0 * whole
        part, share = table.left[CLASSES], table.total[CLASSES] / whole
        for j in range(count):
            first = excess(part[j], weight[j], share)
            gain[j] = over_side_weights(factor * first * first, weight[j], whole)
        return
    running = table.spare
    for j in range(count):
        gain[j] = running[j] = 0.0
    for k in range(CLASSES, width):
        part, share = table.left[k], table.total[k] / whole
        factor = _class_factor(rules, table, k)
        if criterion == ORDINAL:
            for j in range(count):
                running[j] += excess(part[j], weight[j], share)
                gain[j] += factor * running[j] ** 2
        else:
            for j in range(count):
                gain[j] += factor * excess(part[j], weight[j], share) ** 2
    for j in range(count):
        gain[j] *= over_side_weights(whole, weight[j], whole)


@inlined
def _class_factor(rules: Record, table: Table, k: int) -> float:
    """What multiplies a class's squared excess: 1, or for chi-square 1 / the class's share."""
    whole = table.total[WEIGHT]
    return float(whole / max(table.total[k], whole * 1e-9)) if rules.chi_square else 1.0


@inlined
def _gains_by_difference(
    rules: Record, left: Floats, total: Floats, width: int, count: int, table: Table
) -> None:
    """The node's weighted impurity minus that of both sides.

    The node itself is measured as one more cut, so the table needs `count` + 1 columns.
    """
    for k in range(WEIGHT, width):
        left[k, count] = total[k]
    weighted_impurities(rules, left, width, count + 1, table.left_impurity, table.spare)
    right = table.right
    for k in range(WEIGHT, width):
        whole = total[k]
        for j in range(count):
            right[k, j] = whole - left[k, j]
    weighted_impurities(rules, right, width, count, table.right_impurity, table.spare)
    parent = table.left_impurity[count]
    for j in range(count):
        table.gain[j] = max(parent - table.left_impurity[j] - table.right_impurity[j], 0.0)


@inlined
def raise_upper_bounds(rules: Record, table: Table, width: int, count: int, bonus: float) -> None:
    """Raise each bucket's upper bound to the most that a cut inside it could score.

    Call it after `measure_cuts` on cuts 0 to `count`. Bucket j lies between cuts j − 1 and j.
    """
    weight, whole, gain = table.left[WEIGHT], table.total[WEIGHT], table.gain
    bound = table.spare
    if rules.criterion <= VARIANCE:
        impurity, factor, size = table.left_impurity, 1.0, table.buckets[WEIGHT]
        for k in range(CLASSES, width if rules.chi_square else 0):
            factor = max(factor, _class_factor(rules, table, k))
        weighted_impurities(rules, table.buckets, width, count + 1, impurity, table.spare)
        for j in range(count):
            spread = factor * impurity[j + 1] * size[j + 1]
            end_gain = max(gain[j], gain[j + 1])
            bound[j] = gain_bound(end_gain, spread, weight[j], weight[j + 1], whole)
    else:
        # Adding rows never lowers a side's weighted impurity, so leave the bucket's rows out.
        parent = table.left_impurity[count + 1]
        for j in range(count):
            bound[j] = parent - table.left_impurity[j] - table.right_impurity[j + 1]
    for j in range(count):
        most = bound[j] + bonus * min(weight[j + 1], whole - weight[j])
        table.upper_bound[j + 1] = max(table.upper_bound[j + 1], most)


@inlined
def forbid_wrong_way(rules: Record, table: Table, direction: int, count: int) -> None:
    """Give minus infinity to the cuts whose two sides' means are against a monotone direction.

    The statistics must be those of a number or of two classes.
    """
    part, weight, whole = table.left[CLASSES], table.left[WEIGHT], table.total[WEIGHT]
    share = table.total[CLASSES] / whole
    # An excess of the first class is a lack of the second, which is the one with a direction.
    sign = direction if rules.criterion == VARIANCE else -direction
    # No excess can be larger than this square root, so a tiny part of it is rounding error.
    rounding = 1e-12 * math.sqrt(abs(whole * table.total[CLASSES + 1]))
    for j in range(count):
        is_wrong = sign * excess(part[j], weight[j], share) > rounding
        table.gain[j] = -np.inf if is_wrong else table.gain[j]


@inlined
def score_cuts(rules: Record, table: Table, count: int, bonus: float) -> float:
    """Turn gains into scores: add the bonus for balance, and give forbidden cuts minus infinity.

    Returns the best score among the cuts that the limits on leaves forbid.
    """
    gain, weight, whole = table.gain, table.left[WEIGHT], table.total[WEIGHT]
    forbidden = -np.inf
    if bonus > 0.0:
        for j in range(count):
            gain[j] += bonus * min(weight[j], whole - weight[j])
    if rules.count_rows:
        forbidden = _forbid(gain, table.left[ROWS], table.total[ROWS], rules.min_rows_leaf, count)
    if rules.min_weight_leaf > 0.0:
        forbidden = max(forbidden, _forbid(gain, weight, whole, rules.min_weight_leaf, count))
    return forbidden


@inlined
def _forbid(score: Floats, left: Floats, whole: float, least: float, count: int) -> float:
    """Forbid the cuts with less than `least` on a side. Returns the best of their scores."""
    forbidden = -np.inf
    for j in range(count):
        small = min(left[j], whole - left[j]) < least * SLACK
        forbidden = max(forbidden, score[j] if small else -np.inf)
        score[j] = -np.inf if small else score[j]
    return forbidden


@inlined
def best_cut(score: Floats, first: int, end: int, to_beat: float, tolerance: float) -> int:
    """The first cut in the range that ties with the best one, or -1 if none is above `to_beat`."""
    scores = score[first:end]
    passing = 0
    for j in range(len(scores)):  # Usually no cut passes, and this loop is vectorised.
        passing += scores[j] > to_beat
    if passing == 0:
        return -1
    top = to_beat
    for j in range(len(scores)):
        top = max(top, scores[j])
    j = 0
    while not (scores[j] >= top - tolerance and scores[j] > to_beat):
        j += 1
    return first + j


@entry
def assess_cuts(
    rules: Records, table: Table, count: int, bonus: float, direction: int, ordered: int
) -> None:
    """Put each cut's score in `table.gain`, exactly as growing would. Split reports use this.

    A monotone `direction` applies to the first `ordered` cuts.
    """
    measure_cuts(rules[0], table, len(table.total), count)
    if direction:
        forbid_wrong_way(rules[0], table, direction, ordered)
    score_cuts(rules[0], table, count, bonus)


@entry
def column_impurities(rules: Records, sums: Floats, out: Floats, spare: Floats) -> None:
    """The weighted impurity of each column of `sums` (statistics, columns)."""
    weighted_impurities(rules[0], sums, sums.shape[0], sums.shape[1], out, spare)
