"""A first pass over four numeric features at once, for the commonest criteria.

Each feature takes one element of a SIMD vector, so even a small node fills the vectors. The pass
finds the gains of the cuts between buckets, and an upper bound on the cuts inside them. That rules
out most features. For a feature with one bucket for each value it gives the exact best cut. The
few others go on to `search_numeric`.
"""

import numpy as np

from ginitree.kernels.compiler.jit import inlined
from ginitree.kernels.compiler.simd import VECTOR_SIZE, broadcast, load, store
from ginitree.kernels.layout import (
    CLASSES,
    ENTROPY,
    FRACTIONAL,
    GINI,
    LEARN,
    NUMERIC,
    POISSON,
    ROWS,
    UNDECIDED,
    VARIANCE,
    WEIGHT,
    Data,
    Floats,
    Indexes,
    Loaded,
    Record,
    Scratch,
    Screen,
    i64,
    u32,
    u64,
)
from ginitree.kernels.split.screen_buckets import (
    BEST_GAIN,
    LOW,
    OF_CLASSES,
    OF_ENTROPY,
    OF_FIRST_CLASS,
    OF_NUMBERS,
    OF_RATES,
    SCALE,
    STRIDE,
    bucket_count,
    fill_buckets,
    has_two_classes,
    summary_of,
    takes_logs,
)
from ginitree.kernels.split.screen_scores import score_classes, score_deviances, score_moments
from ginitree.kernels.split.subtraction import inherit_buckets, save_buckets

UNSCREENED = -1


@inlined
def screen_form(rules: Record, state: Record) -> int:
    """The form of buckets in which the loaded node can be screened, or UNSCREENED."""
    limited = rules.min_weight_leaf > 0.0 or rules.missing == FRACTIONAL
    if limited or rules.chi_square or rules.balance:
        return UNSCREENED
    if rules.criterion == POISSON:
        return OF_RATES
    if rules.criterion == ENTROPY and state.width == CLASSES + 2:
        return OF_ENTROPY
    if rules.criterion != GINI:
        return OF_NUMBERS if rules.criterion == VARIANCE else UNSCREENED
    # Buckets of classes are quicker, but they do not count rows.
    needs_rows = rules.random_cuts or not scores_exactly(rules, state, i64(OF_CLASSES))
    return OF_FIRST_CLASS if needs_rows and state.width == CLASSES + 2 else OF_CLASSES


@inlined
def scores_exactly(rules: Record, state: Record, form: int) -> bool:
    """Whether the screen knows which cuts leave enough rows on each side."""
    return bool((form != OF_CLASSES) | state.unit_weights | (not rules.count_rows))


@inlined
def can_screen_feature(rules: Record, info: Record) -> bool:
    is_free = info.kind == NUMERIC and info.direction == 0
    takes_missing = rules.missing == LEARN and not rules.random_cuts
    return bool(is_free and (takes_missing or not info.has_missing))


@inlined
def fill_group(screen: Screen, count: int) -> None:
    """If `screen.features` has fewer than four features, repeat the first."""
    for element in range(VECTOR_SIZE):
        screen.features[element] = screen.features[element if element < count else 0]


@inlined
def run_screen(
    data: Data, rules: Record, node: Loaded, screen: Screen, rows: Indexes, form: int
) -> None:
    """Fill `screen.summary` and `screen.scores` for `screen.features`."""
    subtracts = form == OF_CLASSES and node.state[0].histogram >= 0
    if not (subtracts and inherit_buckets(node, screen)):
        fill_buckets(data, node, screen, rows, form)
        if subtracts:
            save_buckets(node, screen)
    count, classes = bucket_count(screen), node.state[0].width - CLASSES
    if takes_logs(form):
        score_deviances(node.total, screen, form, count, rules.min_rows_leaf)
    elif form != OF_CLASSES:
        score_moments(node.total, screen, form, count, rules.min_rows_leaf)
    elif classes == 2:  # Passing the constant lets the compiler remove the loops over classes.
        score_classes(rules, node, screen, i64(2), count)
    else:
        score_classes(rules, node, screen, classes, count)


@inlined
def narrow(
    rules: Record, node: Loaded, work: Scratch, form: int, element: int, to_beat: float
) -> None:
    """Leave `search_numeric` only the rows among which a cut could score above `to_beat`.

    They run from the first to the last bucket with a higher bound, and become segment 1.
    """
    screen, state = work.screen, node.state[0]
    first, last = 1, bucket_count(screen)
    while screen.scores[u64(first * VECTOR_SIZE + element)] <= to_beat:
        first += 1
    while screen.scores[u64(last * VECTOR_SIZE + element)] <= to_beat:
        last -= 1
    _sum_below(screen, form, state.width - CLASSES, element, first, work.bases[1])
    start = _first_rank(screen, element, first)
    width, kept = u32(_first_rank(screen, element, last + 1) - start), u32(0)
    for i in range(state.loaded):
        work.pool[kept] = i
        kept = u32(kept + (u32(work.ranks[i] - u32(start)) < width))
    below = 0
    for i in range(state.loaded if rules.count_rows else 0):
        below += work.ranks[i] < u32(start)
    work.bases[1, ROWS] = below
    work.segments[1].start, work.segments[1].end = 0, kept


@inlined
def _sum_below(
    screen: Screen, form: int, classes: int, element: int, bucket: int, out: Floats
) -> None:
    """The statistics of one feature's buckets below this one."""
    if form != OF_CLASSES:
        below = broadcast(0.0)
        for j in range(1, bucket):
            below = below + load(screen.sums, j * VECTOR_SIZE + element)
        store(out, 0, below)
        if has_two_classes(form):
            out[CLASSES + 1] = out[WEIGHT] - out[CLASSES]
        return
    out[WEIGHT] = 0.0
    for k in range(classes):
        weight = 0.0
        for j in range(1, bucket):
            weight += screen.sums[u64((j * classes + k) * VECTOR_SIZE + element)]
        out[CLASSES + k] = weight
        out[WEIGHT] += weight


@inlined
def _first_rank(screen: Screen, element: int, bucket: int) -> int:
    """The lowest rank that the screen puts in this bucket or a later one."""
    scale = summary_of(screen, SCALE, element)
    offset = max(i64((bucket - 1) / scale) - 1, 0)
    while offset * scale < bucket - 1:
        offset += 1
    return i64(summary_of(screen, LOW, element)) + offset


@inlined
def take_cut(screen: Screen, element: int, node: Loaded, trial: Record) -> None:
    """Make a feature's best cut the trial choice.

    The feature must have a bucket for each value, and its best gain must be above `trial.score`.
    """
    state = node.state[0]
    tied, j, gain = summary_of(screen, BEST_GAIN, element) - state.tolerance, 0, -np.inf
    while (gain < tied) | (gain <= trial.score):
        j += 1
        gain = screen.scores[u64(j * VECTOR_SIZE + element)]
    above = i64(summary_of(screen, LOW, element)) + j - 1
    if summary_of(screen, LOW, element) < 0.0:
        offset = j * i64(summary_of(screen, STRIDE, element)) + element
        for i in range(state.loaded):
            at = u64(i * VECTOR_SIZE + element)
            above = i64(screen.ranks[at]) if screen.offsets[at] == offset else above
    trial.score, trial.gain, trial.cut, trial.missing = gain, gain, above - 1, UNDECIDED
