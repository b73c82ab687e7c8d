"""The exact best cut of a numeric feature, found without sorting the node.

The node's rows are tallied into buckets of neighbouring ranks, and the cuts between buckets are
scored. Each bucket also gets an upper bound on what a cut inside it could score. Only the few whose
bound reaches the best score so far are opened, and searched in the same way. Only where a few rows
hold many classes is it quicker to sort them.
"""

import numpy as np

from ginitree.kernels.compiler.jit import inlined
from ginitree.kernels.layout import (
    LEARN,
    LEFT,
    RIGHT,
    TRIAL,
    UNDECIDED,
    WEIGHT,
    Data,
    Floats,
    Indexes,
    Loaded,
    Record,
    Scratch,
    Table,
    i64,
    u32,
)
from ginitree.kernels.random import uniform
from ginitree.kernels.split.impurity import (
    best_cut,
    forbid_wrong_way,
    measure_cuts,
    raise_upper_bounds,
    score_cuts,
)
from ginitree.kernels.split.many_classes import is_quicker_by_rows, measure_rows, sort_rows
from ginitree.kernels.split.random_cuts import random_cut
from ginitree.kernels.split.tally import (
    balance_bonus,
    extent,
    first_statistic,
    gather,
    set_total,
    tally,
)

MAX_BUCKETS = 1024
# The stack holds the buckets of all nested passes. Each pass narrows the ranks at least eightfold,
# and more if it has more buckets, so the stack never outgrows this.
MAX_SEGMENTS = 4 * MAX_BUCKETS
_FEW_ROWS = 48
# In place of a shift: each row is a bucket, as in `many_classes.py`.
_BY_ROWS = -2


@inlined
def search_numeric(
    data: Data,
    rules: Record,
    node: Loaded,
    table: Table,
    work: Scratch,
    feature: int,
    narrowed: bool,
) -> bool:
    """Improve the trial choice if this feature can. Its ranks must be in `work.ranks`.

    `narrowed` means that the screen has left only segment 1 to search, and that no value is
    missing. Returns False if the feature has a single value here, and so cannot split any
    descendant either.
    """
    missing_rank, direction = data.features[feature].n_values, data.features[feature].direction
    width, size = node.state[0].width, node.state[0].loaded
    positions, ranks = work.positions[:size], work.ranks[:size]
    low, high, has_missing = (0, 0, False) if narrowed else extent(ranks, missing_rank)
    learns_side = has_missing and rules.missing == LEARN
    if not narrowed and (low > high or (low == high and not learns_side)):
        return False
    set_total(node, table, -1)
    base = work.bases[0]  # Always zero, because segments are numbered from 1.
    start, waiting, whole_node = i64(0), i64(narrowed), not narrowed
    while True:
        while low >= high and not whole_node:
            if waiting == 0:
                return True
            base, start = work.bases[waiting], work.segments[waiting].start
            positions = work.pool[start : work.segments[waiting].end]
            ranks = work.spare[: len(positions)]
            waiting -= 1
            gather(work.ranks, positions, ranks)
            low, high, _ = extent(ranks, missing_rank)
        by_rows = len(ranks) <= MAX_BUCKETS and not (whole_node and has_missing)
        if by_rows and is_quicker_by_rows(rules, width, len(ranks), high - low + 1):
            sort_rows(positions, ranks, work)
            count, shift = i64(len(ranks)), i64(_BY_ROWS)
        elif rules.random_cuts:
            cut = random_cut(data, feature, low, high, uniform(node.state[0]))
            count, shift = _two_buckets(ranks, missing_rank, cut, high, work), i64(-1)
        else:
            count, shift = _assign_buckets(ranks, missing_rank, low, high, width, work)
        if shift != _BY_ROWS:
            tally(rules, node, positions, work.bucket, count + 1, table.buckets)
        if whole_node and has_missing:
            set_total(node, table, -1 if learns_side else 0)
            for k in range(width if learns_side else 0):
                work.missing[k] = table.buckets[k, 0]
        _try_cuts(
            rules, node, table, work, base, count, low, shift, learns_side, whole_node, direction
        )
        if shift > 0:
            waiting = _open_buckets(rules, node, table, work, positions, count, start, waiting)
        whole_node, high = False, low


@inlined
def _assign_buckets(
    ranks: Indexes, missing_rank: int, low: int, high: int, width: int, work: Scratch
) -> tuple[int, int]:
    """Give each row a bucket from 1 up, or 0 for a missing value. Returns (buckets, shift).

    Bucket j holds 2^shift ranks, starting at low + (j − 1) 2^shift. A shift of -1 means that the
    buckets are uneven, and that `work.level` has the highest rank of each.
    """
    size, bucket, missing = len(ranks), work.bucket, u32(missing_rank)
    if size <= _FEW_ROWS and high - low >= size:
        # A row's bucket is 1 + the number of rows below it. This is quadratic, but never branches.
        count = 0
        for i in range(size):
            rank, below = ranks[i], u32(1)
            for other in range(size):
                below = u32(below + (ranks[other] < rank))
            bucket[i] = 0 if rank == missing else below
            work.level[bucket[i]] = rank
            count = max(count, i64(bucket[i]))
        return count, -1
    most = min(max(size // width, 32), MAX_BUCKETS)
    shift = 0
    if high - low >= min(size, MAX_BUCKETS):
        while (high - low) >> shift >= most:
            shift += 1
    first, step = u32(low), u32(shift)
    for i in range(size):
        place = u32(u32(u32(ranks[i] - first) >> step) + 1)
        bucket[i] = u32(0) if ranks[i] == missing else place
    return ((high - low) >> shift) + 1, shift


@inlined
def _two_buckets(ranks: Indexes, missing_rank: int, cut: int, high: int, work: Scratch) -> int:
    """Put the ranks up to `cut` in bucket 1 and the others in 2. Returns the number of buckets."""
    for i in range(len(ranks)):
        work.bucket[i] = 0 if ranks[i] == missing_rank else 1 + (ranks[i] > cut)
    work.level[1], work.level[2] = cut, high
    return 2 if cut < high else 1


@inlined
def _try_cuts(
    rules: Record,
    node: Loaded,
    table: Table,
    work: Scratch,
    base: Floats,
    count: int,
    low: int,
    shift: int,
    learns_side: bool,
    whole_node: bool,
    direction: int,
) -> None:
    """Score the cuts between buckets, with missing values on each side in turn. Keep the best."""
    state, trial, missing = node.state[0], work.choices[TRIAL], work.missing
    width, tolerance, bonus = state.width, state.tolerance, balance_bonus(rules, node)
    if shift > 0:
        for j in range(count + 1):
            table.upper_bound[j] = -np.inf
    # RIGHT comes last, because `_open_buckets` needs `table.left` without missing values.
    for side in range(LEFT if learns_side else RIGHT, RIGHT + 1):
        below = work.below
        for k in range(width):
            below[k] = base[k] + (missing[k] if side == LEFT else 0.0)
        if shift == _BY_ROWS:
            measure_rows(rules, node, table, work, below, count)
        else:
            _sum_left_sides(rules, table, below, width, count)
            measure_cuts(rules, table, width, count + 1)
        if shift > 0:
            raise_upper_bounds(rules, table, width, count, bonus)
        # The cut after the last bucket separates the known values from the missing ones, so it
        # has no direction.
        if direction:
            forbid_wrong_way(rules, table, direction, count)
        score_cuts(rules, table, count + 1, bonus)
        end = count + (learns_side and whole_node and side == RIGHT)
        j = best_cut(table.gain, 1, end, _score_to_beat(trial, tolerance), tolerance)
        if j < 0:
            continue
        cut = i64(work.level[j]) if shift < 0 else low + (j << shift) - 1
        if trial.cut < 0 or table.gain[j] > trial.score + tolerance or cut < trial.cut:
            lighter = min(table.left[WEIGHT, j], table.total[WEIGHT] - table.left[WEIGHT, j])
            trial.score, trial.gain = table.gain[j], table.gain[j] - bonus * lighter
            trial.side_weight = lighter
            trial.cut, trial.missing = cut, side if learns_side else UNDECIDED


@inlined
def _sum_left_sides(rules: Record, table: Table, below: Floats, width: int, count: int) -> None:
    for k in range(first_statistic(rules), width):
        sums, left = table.buckets[k], table.left[k]
        running = left[0] = below[k]
        for j in range(1, count + 1):
            running += sums[j]
            left[j] = running


@inlined
def _score_to_beat(trial: Record, tolerance: float) -> float:
    """Once this feature has a cut, a tie is enough, because the lower of two tied cuts wins."""
    return float(trial.score if trial.cut < 0 else trial.score - tolerance)


@inlined
def _open_buckets(
    rules: Record,
    node: Loaded,
    table: Table,
    work: Scratch,
    positions: Indexes,
    count: int,
    start: int,
    waiting: int,
) -> int:
    """Push each bucket that might hold a better cut as a segment. Returns the stack's new height.

    Their positions are grouped in `work.pool` from `start`, overwriting the segment that they came
    from.
    """
    state, bucket, sizes = node.state[0], work.bucket, work.lookup
    upper_bound = table.upper_bound
    to_beat = _score_to_beat(work.choices[TRIAL], state.tolerance) - state.tolerance
    promising = 0
    for j in range(count + 1):
        promising += upper_bound[j] > to_beat
    if promising == 0:
        return waiting
    kept = u32(0)
    for i in range(len(positions)):
        work.spare[kept] = i
        kept = u32(kept + (upper_bound[bucket[i]] > to_beat))
    for i in range(kept):
        work.spare[i], bucket[i] = positions[work.spare[i]], bucket[work.spare[i]]
        sizes[bucket[i]] += 1
    ends = work.order
    for j in range(1, count + 1):
        if sizes[j] == 0:
            continue
        size, sizes[j], ends[j] = sizes[j], 0, start
        if size > 1:
            waiting += 1
            work.segments[waiting].start, work.segments[waiting].end = start, start + size
            for k in range(first_statistic(rules), state.width):
                work.bases[waiting, k] = table.left[k, j - 1]
        start += size
    for i in range(kept):
        work.pool[ends[bucket[i]]] = work.spare[i]
        ends[bucket[i]] += 1
    return waiting
