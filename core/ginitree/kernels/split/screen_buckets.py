"""Summing a node's rows into buckets, for four numeric features at once.

Each feature takes one element of a SIMD vector. A bucket of `Screen.sums` has one of two forms:

    classes   A vector for each class, with its weight under each feature.
    moments   A vector for each feature: rows, Σ w, Σ w y and Σ w y². So a row is added in one step.

In moments, y is a number's deviation from the node's mean. With two classes it is 1 for the first.
For the Poisson deviance it is the rate itself, and y log y takes the place of y².
"""

from ginitree.kernels.compiler.jit import inlined
from ginitree.kernels.compiler.simd import (
    VECTOR_SIZE,
    Vector,
    broadcast,
    floor,
    load,
    maximum,
    minimum,
    reduce_max,
    store,
    vector,
    where,
)
from ginitree.kernels.layout import CLASSES, Data, Floats, Indexes, Loaded, Screen, i64, u64
from ginitree.kernels.split.tally import gather_ranks

# The forms of buckets. All but the first are moments. The Gini gain of two classes is scored from
# OF_FIRST_CLASS, and their entropy from OF_ENTROPY, which holds the same sums.
OF_CLASSES, OF_NUMBERS, OF_FIRST_CLASS, OF_ENTROPY, OF_RATES = range(5)

# The vectors in `Screen.summary`. Each has one element for each feature.
# Rank r is in bucket 1 + ⌊(r − LOW) × SCALE⌋. If LOW is -1, a row's bucket is instead 1 + the
# number of rows with a lower rank. Bucket 0 holds the missing values.
LOW, SCALE, N_BUCKETS = range(3)
STRIDE = 3  # The difference between the `Screen.offsets` of neighbouring buckets.
BY_BYTES = 4  # 1 if `_tally_bytes` fills the buckets, and else 0.
PLAN_SIZE = 5  # The vectors up to here describe the buckets, and the others their scores.
BEST_GAIN = 5  # Among the cuts between buckets.
UPPER_BOUND = 6  # On the gain of any cut.
MISSING_WEIGHT = 7
CUT = 8  # The rank of a random cut.
SUMMARY_SIZE = 9

LEAST_BUCKETS, MOST_BUCKETS = 64, 1024
_ROWS_AT_ONCE = 2048
_FEW_ROWS = 32
_LOG_TIME = 12


@inlined
def summary_of(screen: Screen, which: int, element: int) -> float:
    return float(screen.summary[u64(which * VECTOR_SIZE + element)])


@inlined
def bucket_count(screen: Screen) -> int:
    return i64(screen.summary[N_BUCKETS * VECTOR_SIZE])


@inlined
def moment(sums: Floats, bucket: int, which: int) -> Vector:
    """One statistic of a bucket of moments, for each feature."""
    at = u64(bucket * VECTOR_SIZE * VECTOR_SIZE + which)
    return vector(sums[at], sums[at + u64(4)], sums[at + u64(8)], sums[at + u64(12)])


@inlined
def has_two_classes(form: int) -> bool:
    return (form == OF_FIRST_CLASS) | (form == OF_ENTROPY)


@inlined
def takes_logs(form: int) -> bool:
    return (form == OF_ENTROPY) | (form == OF_RATES)


@inlined
def target_at(node: Loaded, form: int, position: int) -> float:
    """The y of a row's moments."""
    if not has_two_classes(form):
        return float(node.deviation[u64(position)])
    return 1.0 if node.slot[u64(position)] == CLASSES else 0.0


@inlined
def missing_ranks(data: Data, screen: Screen) -> Vector:
    features, chosen = data.features, screen.features
    return vector(
        features[chosen[0]].n_values,
        features[chosen[1]].n_values,
        features[chosen[2]].n_values,
        features[chosen[3]].n_values,
    )


@inlined
def fill_buckets(data: Data, node: Loaded, screen: Screen, rows: Indexes, form: int) -> None:
    """Fill `screen.sums` for `screen.features`, and describe the buckets in `screen.summary`."""
    size, classes = len(rows), node.state[0].width - CLASSES if form == OF_CLASSES else 1
    vectors = classes if form == OF_CLASSES else VECTOR_SIZE
    room = min(len(screen.sums) // (VECTOR_SIZE * vectors) - 2, MOST_BUCKETS)
    # The time to score a bucket, and to tally the rows. Subtraction will save a part of the latter.
    bucket_time = _LOG_TIME if takes_logs(form) else vectors + 2
    rows_time = 2 * size if node.state[0].histogram < 0 else size
    missing_rank, low, scale = missing_ranks(data, screen), broadcast(0.0), broadcast(1.0)
    count, by_counting = i64(reduce_max(missing_rank)), False
    by_bytes = count <= min(255, room) and count * bucket_time <= 32 + 2 * size
    by_bytes &= form == OF_CLASSES
    if by_bytes:
        clear(screen.sums, (count + 2) * classes)
        _tally_bytes(data, node, screen, rows, screen.sums)
    else:
        high = missing_rank - 1.0
        if size <= _ROWS_AT_ONCE:
            gather_group(data, screen, rows)
            low, high = extents(screen.ranks, size, missing_rank)
        span = maximum(high - low + 1.0, 1.0)
        count = i64(reduce_max(span))
        by_counting = size <= _FEW_ROWS and count > size
        if by_counting:
            count = size
        # Values share buckets only if they are many: otherwise the winner needs no second search.
        elif count * bucket_time > 1500 + 12 * size or count > room:
            count = min(count, max(rows_time // bucket_time, LEAST_BUCKETS), room)
            scale = minimum(count / span, 1.0)
        clear(screen.sums, (count + 1) * vectors)
        for start in range(0, size, _ROWS_AT_ONCE):
            part = rows[start : start + _ROWS_AT_ONCE]
            if size > _ROWS_AT_ONCE:
                gather_group(data, screen, part)
            _assign_buckets(screen, len(part), classes, missing_rank, low, scale, by_counting)
            if form == OF_CLASSES:
                _tally_classes(
                    node.slot[start:], node.weight[start:], screen, len(part), screen.sums
                )
            else:
                _tally_moments(node, form, start, screen, len(part))
    store(screen.summary, LOW, broadcast(-1.0) if by_counting else low)
    store(screen.summary, SCALE, scale)
    store(screen.summary, N_BUCKETS, count)
    store(screen.summary, STRIDE, VECTOR_SIZE * classes)
    store(screen.summary, BY_BYTES, 1.0 if by_bytes else 0.0)


@inlined
def add_classes(data: Data, node: Loaded, screen: Screen, rows: Indexes, sums: Floats) -> None:
    """Add more rows to buckets of classes, which `screen.summary` describes."""
    if summary_of(screen, BY_BYTES, 0):
        _tally_bytes(data, node, screen, rows, sums)
        return
    classes, missing_rank = node.state[0].width - CLASSES, missing_ranks(data, screen)
    low, scale = load(screen.summary, LOW), load(screen.summary, SCALE)
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        part = rows[start : start + _ROWS_AT_ONCE]
        gather_group(data, screen, part)
        _assign_buckets(screen, len(part), classes, missing_rank, low, scale, False)
        _tally_classes(node.slot[start:], node.weight[start:], screen, len(part), sums)


@inlined
def clear(sums: Floats, count: int) -> None:
    for j in range(count):
        store(sums, j, 0.0)


@inlined
def gather_group(data: Data, screen: Screen, rows: Indexes) -> None:
    for element in range(VECTOR_SIZE):
        gather_ranks(data, screen.features[element], rows, screen.ranks[element:], VECTOR_SIZE)


@inlined
def extents(ranks: Indexes, size: int, missing_rank: Vector) -> tuple[Vector, Vector]:
    """The lowest and the highest rank of each feature, leaving out missing values."""
    low, high = missing_rank, broadcast(0.0)
    for i in range(size):
        rank = load(ranks, i)
        low, high = minimum(low, rank), maximum(high, where(rank < missing_rank, rank, 0.0))
    return low, high


@inlined
def _tally_bytes(data: Data, node: Loaded, screen: Screen, rows: Indexes, sums: Floats) -> None:
    """Tally features with one-byte ranks in a single pass: rank r goes to bucket r + 1."""
    features, chosen, table = data.features, screen.features, data.ranks8
    stride = VECTOR_SIZE * (node.state[0].width - CLASSES)
    columns = (
        table[u64(features[chosen[0]].column)],
        table[u64(features[chosen[1]].column)],
        table[u64(features[chosen[2]].column)],
        table[u64(features[chosen[3]].column)],
    )
    for i in range(len(rows)):
        row, weight = rows[i], node.weight[i]
        own = stride + (i64(node.slot[i]) - CLASSES) * VECTOR_SIZE
        for element in range(VECTOR_SIZE):
            sums[u64(own + element + columns[element][row] * stride)] += weight
    # Missing values have the highest rank, so their sums must still move to bucket 0.
    for element in range(VECTOR_SIZE):
        info = features[chosen[element]]
        for at in range(element, stride if info.has_missing else 0, VECTOR_SIZE):
            last = u64(at + (info.n_values + 1) * stride)
            sums[u64(at)], sums[last] = sums[u64(at)] + sums[last], 0.0


@inlined
def _assign_buckets(
    screen: Screen,
    size: int,
    classes: int,
    missing_rank: Vector,
    low: Vector,
    scale: Vector,
    by_counting: bool,
) -> None:
    """Fill `screen.offsets` with where each row's bucket starts, in numbers or in moment vectors.

    `by_counting` gives each value a bucket of its own, by counting the rows with a lower rank.
    """
    element, stride = vector(0.0, 1.0, 2.0, 3.0), broadcast(VECTOR_SIZE * classes)
    for i in range(size):
        rank = load(screen.ranks, i)
        below = broadcast(0.0)
        if by_counting:
            for other in range(size):
                below = below + (load(screen.ranks, other) < rank)
        else:
            below = floor((rank - low) * scale)
        offset = below * stride + (stride + element)
        store(screen.offsets, i, where(rank < missing_rank, offset, element))


@inlined
def _tally_classes(slot: Indexes, weights: Floats, screen: Screen, size: int, sums: Floats) -> None:
    for i in range(size):
        own, weight = (i64(slot[i]) - CLASSES) * VECTOR_SIZE, weights[i]
        for element in range(VECTOR_SIZE):
            sums[u64(own + screen.offsets[u64(i * VECTOR_SIZE + element)])] += weight


@inlined
def _tally_moments(node: Loaded, form: int, start: int, screen: Screen, size: int) -> None:
    logs = node.deviation[node.state[0].loaded :]
    for i in range(size):
        weight, y = node.weight[u64(start + i)], target_at(node, form, start + i)
        last = weight * logs[u64(start + i)] if form == OF_RATES else weight * y * y
        own = vector(1.0, weight, weight * y, last)
        for element in range(VECTOR_SIZE):
            at = screen.offsets[u64(i * VECTOR_SIZE + element)]
            store(screen.sums, at, load(screen.sums, at) + own)
