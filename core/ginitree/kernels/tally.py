"""Gathering a node's rows, and summing their statistics by bucket."""

from ginitree.kernels.impurity import cost_of
from ginitree.kernels.jit import entry, inlined
from ginitree.kernels.layout import (
    CLASSES,
    DEVIATION,
    FRACTIONAL,
    ORDINAL,
    ROWS,
    SQUARES,
    VARIANCE,
    WEIGHT,
    Data,
    Floats,
    Indexes,
    Loaded,
    Record,
    Records,
    Table,
    u32,
)


@inlined
def load_node(
    data: Data,
    rules: Record,
    node: Loaded,
    table: Table,
    rows: Indexes,
    shares: Floats,
    weights: Floats,
) -> bool:
    """Gather the rows' weights and targets and sum them. Returns whether the targets differ."""
    weight, state = node.weight, node.state[0]
    for i in range(len(rows)):
        weight[i] = weights[rows[i]]
    count = float(len(rows))
    if rules.missing == FRACTIONAL:
        count = 0.0
        for i in range(len(rows)):
            node.share[i] = shares[i]
            weight[i] *= shares[i]
            count += shares[i]
    node.total[ROWS] = count
    if rules.criterion == VARIANCE:
        mixed = _load_targets(data.targets, rows, node)
    else:
        mixed = _load_classes(data, rules.criterion == ORDINAL, rows, node)
    state.cost = cost_of(rules, node.total, state.width, table) if mixed else 0.0
    rounding = 0.0 if rules.criterion == VARIANCE else 1e-15 * node.total[WEIGHT]
    state.tolerance = 1e-12 * state.cost + rounding + 1e-300
    return mixed


@inlined
def _load_classes(data: Data, keep_absent: bool, rows: Indexes, node: Loaded) -> bool:
    weight, slot, class_weight = node.weight, node.slot, node.class_weight
    for k in range(len(class_weight)):
        class_weight[k] = 0.0
    gather(data.labels, rows, slot)
    if len(class_weight) == 2:  # Sums in registers do not wait on each other's stores.
        zeros = ones = 0.0
        for i in range(len(rows)):
            one = weight[i] * slot[i]
            zeros, ones = zeros + (weight[i] - one), ones + one
        class_weight[0], class_weight[1] = zeros, ones
    else:
        for i in range(len(rows)):
            class_weight[slot[i]] += weight[i]
    width, present, whole = CLASSES, 0, 0.0
    for k in range(len(class_weight)):
        node.class_slot[k] = width
        node.total[width] = class_weight[k] * data.split_factor[k]
        whole += node.total[width]
        present += class_weight[k] > 0.0
        # An ordinal target needs its empty classes: they are distance between the others.
        width += keep_absent | (class_weight[k] > 0.0)
    node.total[WEIGHT] = whole
    node.state[0].width = width
    if present > 1:
        for i in range(len(rows)):
            weight[i] *= data.split_factor[slot[i]]
            slot[i] = node.class_slot[slot[i]]
    return bool(present > 1)


@inlined
def _load_targets(targets: Floats, rows: Indexes, node: Loaded) -> bool:
    """Deviations are taken from the node's own mean, so a large offset costs no digits."""
    weight, deviation, first = node.weight, node.deviation, targets[rows[0]]
    whole, shift, mixed = 0.0, 0.0, False
    for i in range(len(rows)):
        deviation[i] = targets[rows[i]] - first
        whole += weight[i]
        shift += weight[i] * deviation[i]
        mixed |= deviation[i] != 0.0
    shift /= whole
    residue, squares = 0.0, 0.0
    for i in range(len(rows)):
        deviation[i] -= shift
        residue += weight[i] * deviation[i]
        squares += weight[i] * deviation[i] * deviation[i]
    node.total[WEIGHT], node.total[DEVIATION], node.total[SQUARES] = whole, residue, squares
    node.state[0].width = SQUARES + 1
    node.state[0].centre = first + shift
    return mixed


@inlined
def gather(source: Indexes, indexes: Indexes, out: Indexes) -> None:
    for i in range(len(indexes)):
        out[i] = source[indexes[i]]


@inlined
def first_statistic(rules: Record) -> int:
    return ROWS if rules.count_rows else WEIGHT


@inlined
def tally(
    rules: Record, node: Loaded, positions: Indexes, bucket: Indexes, count: int, sums: Floats
) -> None:
    """Sum the row at `positions[i]` into column `bucket[i]` of `sums`, which has `count`."""
    width, weight = node.state[0].width, node.weight
    for k in range(first_statistic(rules), width):
        for j in range(count):
            sums[u32(k), j] = 0.0
    if rules.criterion == VARIANCE:
        for i in range(len(positions)):
            mass, deviation, j = weight[positions[i]], node.deviation[positions[i]], bucket[i]
            sums[WEIGHT, j] += mass
            sums[DEVIATION, j] += mass * deviation
            sums[SQUARES, j] += mass * deviation * deviation
    else:
        for i in range(len(positions)):
            sums[node.slot[positions[i]], bucket[i]] += weight[positions[i]]
        for k in range(CLASSES, width):
            for j in range(count):
                sums[WEIGHT, j] += sums[k, j]
    if rules.count_rows:
        fractional = rules.missing == FRACTIONAL
        for i in range(len(positions)):
            sums[ROWS, bucket[i]] += node.share[positions[i]] if fractional else 1.0


@inlined
def set_total(node: Loaded, table: Table, left_out: int) -> None:
    """Split the whole node or, if `left_out` is not -1, all but that bucket."""
    for k in range(node.state[0].width):
        table.total[k] = node.total[k] - (table.buckets[k, left_out] if left_out >= 0 else 0.0)


@inlined
def balance_bonus(rules: Record, node: Loaded) -> float:
    """What each unit of weight on the lighter side adds to a score."""
    return float(rules.balance * node.state[0].cost / node.total[WEIGHT])


@entry
def tally_node(
    rules: Records, node: Loaded, positions: Indexes, bucket: Indexes, sums: Floats
) -> None:
    """For reports: the loaded node's statistics in buckets that Python chose."""
    tally(rules[0], node, positions, bucket, sums.shape[1], sums)
