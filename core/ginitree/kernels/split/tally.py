"""Gathering a node's rows, and summing their statistics by bucket."""

from ginitree.kernels.compiler.jit import entry, inlined
from ginitree.kernels.layout import (
    CLASSES,
    DEVIATION,
    FRACTIONAL,
    HIERARCHY,
    ORDINAL,
    POISSON,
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
    i64,
    u32,
    u64,
)
from ginitree.kernels.split.hierarchy import list_groups, sum_groups
from ginitree.kernels.split.impurity import weighted_impurity_of
from ginitree.kernels.split.poisson import add_rates, load_rates

# When most rows add to the same sum, each addition waits for the one before. So large nodes keep
# this many copies of their sums, called banks, and the rows use them in turn.
BANKS = 4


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
    state.loaded = node.total[ROWS] = len(rows)
    state.histogram = -1
    if rules.criterion == VARIANCE:
        for i in range(len(rows)):
            weight[i] = _weight_of(i, rows, shares, weights)
        mixed = _load_targets(data.targets, rows, node)
    elif rules.criterion == POISSON:
        for i in range(len(rows)):
            weight[i] = _weight_of(i, rows, shares, weights)
        mixed = load_rates(data.targets, rows, weight, node.deviation, node.total)
        state.width, state.centre = SQUARES + 1, node.total[DEVIATION] / node.total[WEIGHT]
    else:
        mixed = _load_classes(data, rules.criterion == ORDINAL, rows, shares, weights, node)
    if rules.criterion == HIERARCHY:
        _load_groups(node, table)
    if rules.missing == FRACTIONAL:
        node.total[ROWS] = 0.0
        for i in range(len(rows)):
            node.share[i] = shares[i]
            node.total[ROWS] += shares[i]
    state.weighted_impurity = (
        weighted_impurity_of(rules, node.total, state.width, table) if mixed else 0.0
    )
    rounding = 0.0 if rules.criterion == VARIANCE else 1e-15 * node.total[WEIGHT]
    if rules.criterion == POISSON:
        rounding = 1e-14 * (node.total[DEVIATION] + abs(node.total[SQUARES]))
    state.tolerance = 1e-12 * state.weighted_impurity + rounding + 1e-300
    state.unit_weights = False
    if rules.count_rows and rules.missing != FRACTIONAL:
        compare_weights(node)
    return mixed


@inlined
def has_numbers(rules: Record) -> bool:
    """Whether the targets are numbers, and not classes."""
    return bool((rules.criterion == VARIANCE) | (rules.criterion == POISSON))


@inlined
def _weight_of(i: int, rows: Indexes, shares: Floats, weights: Floats) -> float:
    return float(weights[rows[i]] * shares[i] if len(shares) else weights[rows[i]])


@inlined
def compare_weights(node: Loaded) -> None:
    """Find the lightest and the heaviest row, and whether all weigh 1."""
    state, others, lightest, heaviest = node.state[0], 0, node.weight[0], node.weight[0]
    for i in range(state.loaded):  # This loop is vectorised, and the next is not.
        others += node.weight[i] != 1.0
    for i in range(state.loaded if others and state.width > CLASSES + 2 else 0):
        lightest, heaviest = min(lightest, node.weight[i]), max(heaviest, node.weight[i])
    state.unit_weights, state.lightest, state.heaviest = others == 0, lightest, heaviest


@inlined
def _load_classes(
    data: Data, keep_absent: bool, rows: Indexes, shares: Floats, weights: Floats, node: Loaded
) -> bool:
    """Load the weights and class slots. Returns whether there is more than one class."""
    weight, slot, class_weight = node.weight, node.slot, node.class_weight
    n_classes = len(data.split_factor)
    banks = _count_banks(len(rows), n_classes)
    for k in range(banks * n_classes):
        class_weight[k] = 0.0
    last, stride = u32(banks - 1), u32(n_classes)
    for i in range(len(rows)):
        label, row_weight = data.labels[rows[i]], _weight_of(i, rows, shares, weights)
        slot[i], weight[i] = CLASSES + label, row_weight
        class_weight[u32(label + (u32(i) & last) * stride)] += row_weight
    if banks > 1:
        _merge_banks(class_weight, n_classes)
    count, present = u32(0), 0
    for k in range(n_classes):
        node.classes[count] = k
        # An ordinal target keeps its absent classes, because they set the others apart.
        count = u32(count + (keep_absent | (class_weight[k] > 0.0)))
    whole, scaled = 0.0, False
    for j in range(count):
        k = node.classes[j]
        node.class_slot[k], node.total[CLASSES + j] = (
            CLASSES + j,
            class_weight[k] * data.split_factor[k],
        )
        whole += node.total[CLASSES + j]
        present += class_weight[k] > 0.0
        scaled |= data.split_factor[k] != 1.0
    node.total[WEIGHT], node.state[0].width = whole, CLASSES + count
    node.state[0].n_classes = count
    if present > 1 and scaled:
        for i in range(len(rows)):
            weight[i] *= data.split_factor[u32(slot[i] - CLASSES)]
    if present > 1 and count < n_classes:
        for i in range(len(rows)):
            slot[i] = node.class_slot[u32(slot[i] - CLASSES)]
    return bool(present > 1)


@inlined
def _load_groups(node: Loaded, table: Table) -> None:
    """Extend the node's statistics from its classes to their groups."""
    state, count = node.state[0], node.state[0].n_classes
    width = state.width = list_groups(node.groups, node.classes[:count])
    for k in range(CLASSES, width):
        table.left[k, 0] = node.total[k] if k < CLASSES + count else 0.0
    sum_groups(node.groups, table.left, width, 1)
    for k in range(CLASSES, width):
        node.total[k] = table.left[k, 0]


@inlined
def _load_targets(targets: Floats, rows: Indexes, node: Loaded) -> bool:
    """Load the deviations from the node's mean. Returns whether the targets differ.

    Measuring from the node's own mean keeps the sums accurate when the targets are far from zero.
    """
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
def gather(source: Records, indexes: Indexes, out: Records, step: int = 1) -> None:
    """out[::step] = source[indexes]"""
    for i in range(len(indexes)):
        out[u64(i * step)] = source[indexes[i]]


@inlined
def gather_ranks(data: Data, feature: int, rows: Indexes, out: Indexes, step: int = 1) -> None:
    """Copy one feature's ranks of some rows to `out[::step]`, whichever table holds them."""
    info = data.features[feature]
    if info.rank_bytes == 1:
        gather(data.ranks8[u64(info.column)], rows, out, step)
    elif info.rank_bytes == 2:
        gather(data.ranks16[u64(info.column)], rows, out, step)
    else:
        gather(data.ranks32[u64(info.column)], rows, out, step)


@inlined
def nearest_ranks(ranks: Indexes, start: int) -> tuple[int, int]:
    """The highest rank below `start`, and the lowest rank from `start` up.

    The search wraps around. With no rank below, the first result is the highest rank of all. With
    none from `start` up, the second is the lowest of all.
    """
    # In unsigned arithmetic, rank − start is largest for the rank just below `start`.
    least, greatest, origin = u32(0xFFFFFFFF), u32(0), u32(start)
    for i in range(len(ranks)):  # The compiler vectorises these two loops only if they are apart.
        least = min(least, u32(ranks[i] - origin))
    for i in range(len(ranks)):
        greatest = max(greatest, u32(ranks[i] - origin))
    return u32(greatest + origin), u32(least + origin)


@inlined
def extent(ranks: Indexes, missing_rank: int) -> tuple[int, int, bool]:
    """The lowest and highest rank of a known value, and whether any value is missing.

    If all are missing, the lowest is above the highest.
    """
    high, low = nearest_ranks(ranks, 0)
    has_missing = high == missing_rank
    if has_missing:
        high = nearest_ranks(ranks, missing_rank)[0]
    return (i64(low) if low < missing_rank else missing_rank + 1), i64(high), has_missing


@inlined
def first_statistic(rules: Record) -> int:
    return ROWS if rules.count_rows else WEIGHT


@inlined
def tally(
    rules: Record, node: Loaded, positions: Indexes, bucket: Indexes, count: int, sums: Floats
) -> None:
    """Sum the statistics of each bucket into the first `count` columns of `sums`.

    The row at `positions[i]` belongs to `bucket[i]`. `sums` has shape (statistics, columns), and
    its later columns may be overwritten.
    """
    width, weight, size = node.state[0].width, node.weight, len(positions)
    unit_weights, all_rows = node.state[0].unit_weights, size == node.state[0].loaded
    first = WEIGHT if unit_weights else first_statistic(rules)
    has_room = BANKS * count <= sums.shape[1]
    banks = _count_banks(size, count * (width - CLASSES)) if all_rows and has_room else 1
    last, stride = u32(banks - 1), u32(count)
    for k in range(first, width):
        for j in range(banks * count):
            sums[u32(k), j] = 0.0
    if rules.criterion == VARIANCE:
        for i in range(size):
            row_weight, deviation = weight[positions[i]], node.deviation[positions[i]]
            j = u32(bucket[i] + (u32(i) & last) * stride)
            sums[WEIGHT, j] += row_weight
            sums[DEVIATION, j] += row_weight * deviation
            sums[SQUARES, j] += row_weight * deviation * deviation
    elif rules.criterion == POISSON:
        logs = node.deviation[node.state[0].loaded :]
        add_rates(weight, node.deviation, logs, positions, bucket, last, stride, sums)
    elif all_rows:
        _add_classes(node.slot, weight, bucket, size, stride if banks > 1 else u32(0), sums)
    else:
        for i in range(size):
            sums[node.slot[positions[i]], bucket[i]] += weight[positions[i]]
    if first == ROWS:
        fractional = rules.missing == FRACTIONAL
        for i in range(size):
            j = u32(bucket[i] + (u32(i) & last) * stride)
            sums[ROWS, j] += node.share[positions[i]] if fractional else 1.0
    for k in range(first, width if banks > 1 else 0):
        _merge_banks(sums[k], count)
    for k in range(CLASSES, 0 if has_numbers(rules) else width):
        for j in range(count):
            sums[WEIGHT, j] += sums[k, j]
    if rules.criterion == HIERARCHY:
        sum_groups(node.groups, sums, width, count)
    if unit_weights:
        for j in range(count):
            sums[ROWS, j] = sums[WEIGHT, j]


@inlined
def _add_classes(
    slot: Indexes, weight: Floats, bucket: Indexes, size: int, stride: int, sums: Floats
) -> None:
    """Add each row's weight to its class and bucket. Banks are `stride` columns apart.

    This loop takes the most time, so it is unrolled to fill every bank in each turn.
    """
    rounds = size // BANKS if stride else 0
    for turn in range(rounds):
        for bank in range(BANKS):
            i = u64(turn * BANKS + bank)
            sums[slot[i], u64(bucket[i]) + u64(bank * stride)] += weight[i]
    for i in range(u64(rounds * BANKS), u64(size)):
        sums[slot[i], bucket[i]] += weight[i]


@inlined
def _count_banks(rows: int, sums: int) -> int:
    """Banks must be cleared and merged, so they pay only with many more rows than sums."""
    return BANKS if rows > 6 * sums + 16 else 1


@inlined
def _merge_banks(sums: Floats, count: int) -> None:
    """Add the other banks to the first. Each holds `count` sums."""
    for bank in range(1, BANKS):
        copy = sums[bank * count :]
        for j in range(count):
            sums[j] += copy[j]


@inlined
def set_total(node: Loaded, table: Table, left_out: int) -> None:
    """Set `table.total` to the node's statistics, minus bucket `left_out` unless that is -1."""
    for k in range(node.state[0].width):
        table.total[k] = node.total[k]
    for k in range(node.state[0].width if left_out >= 0 else 0):
        table.total[k] -= table.buckets[k, left_out]


@inlined
def balance_bonus(rules: Record, node: Loaded) -> float:
    """What each unit of weight on the lighter side adds to a score."""
    if rules.balance == 0.0:
        return 0.0
    return float(rules.balance * node.state[0].weighted_impurity / node.total[WEIGHT])


@entry
def tally_node(
    rules: Records, node: Loaded, positions: Indexes, bucket: Indexes, sums: Floats
) -> None:
    """Tally the loaded node into buckets that the caller chose. Split reports use this."""
    tally(rules[0], node, positions, bucket, sums.shape[1], sums)
