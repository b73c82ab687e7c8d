"""The records and bundles of arrays that Python and the kernels share.

Terms that the kernels use:

    rank        A value's index among the sorted distinct values of its feature.
    level       A category's code, which also serves as its rank.
    position    A row's index within its node.
    bucket      The rows of a node that have one level, or one of some neighbouring ranks.
    cut         A candidate split. A numeric cut sends the ranks up to and including `cut` left.
    statistics  The vector of sums that describes some rows. See ROWS, below.
    gain        The decrease in weighted impurity, which is weight times impurity.
    score       The gain with any bonus or handicap. The highest score wins.
    hidden      A node that only stores a part of a multiway split. See `split/multiway.py`.
    cell        One feature of one row. It is the unit in which work is counted.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from ginitree.kernels.compiler.references import by_reference

Floats = NDArray[np.float64]
# Indexes are unsigned, because numba checks each signed index for a negative value.
Indexes = NDArray[np.uint32]
Bytes = NDArray[np.uint8]
Records = NDArray[Any]
Record = Any
# Casts for kernels. numba widens mixed integers to 64 bits, and signed with unsigned to floats.
u32 = cast(Callable[[Any], int], np.uint32)
u64 = cast(Callable[[Any], int], np.uint64)
i64 = cast(Callable[[Any], int], np.int64)

GINI, ORDINAL, HIERARCHY, VARIANCE, POISSON, ENTROPY, TSALLIS, ERROR = range(8)
NUMERIC, SUBSET, ONE_VS_REST, MULTIWAY = range(4)
LEARN, SURROGATE, FRACTIONAL = range(3)
LEFT, RIGHT, UNDECIDED = range(3)

# Indexes into statistics: the number of rows, their weight, and from CLASSES on the weight of each
# class. Regression has Σ w (y − m) and Σ w (y − m)² there instead, where m is the node's mean.
# For the Poisson deviance they are Σ w y and Σ w y log y.
ROWS, WEIGHT, CLASSES = range(3)
DEVIATION, SQUARES = CLASSES, CLASSES + 1


def record(**fields: str) -> np.dtype[Any]:
    return np.dtype((np.record, np.dtype(list(fields.items()), align=True)))


NODE = record(
    left="u4",  # 0 on a leaf. The right child is left + 1, and children follow their parent.
    first_split="u4",
    n_splits="u4",  # The node's split, then its surrogates, best first.
    first_value="u4",
    n_values="u4",  # 0 on an inner node.
    depth="u4",  # A hidden node has the depth of its parent.
    rows="f8",
    weight="f8",  # As the criterion saw it, with class weights and costs.
    impurity="f8",
)
SPLIT = record(
    feature="u4",
    first_level="u4",
    n_levels="u4",  # 0 on a numeric split.
    missing="u1",  # The side of a missing value.
    others="u1",  # The side of an unlisted category. UNDECIDED treats it as a missing value.
    reverse="u1",  # On a surrogate, whether its left means the node's right.
    hidden="u1",  # Whether it continues its parent's multiway split, so that its node is hidden.
    threshold="f8",  # A value up to and including this goes left.
    # On a node's own split: among the rows that have the feature, the share of the weight that went
    # left. Only surrogate and fractional routing set it. On a surrogate: its agreement.
    share="f8",
)
VALUE = record(label="u4", amount="f8")


class Tree(NamedTuple):
    """One tree in flat arrays, root first."""

    nodes: Records
    splits: Records
    levels: Indexes  # 2 × category + side, ascending within a split.
    values: Records  # In a leaf, the weight of each class present, or the mean target.


FEATURE = record(
    kind="i8",
    n_values="i8",  # How many ranks it has. A missing value has the rank n_values.
    first_value="i8",  # Where its values start in `Data.lowest` and `Data.highest`.
    rank_bytes="i8",  # 1, 2 or 4, for `Data.ranks8`, `ranks16` or `ranks32`.
    column="i8",  # Its index in that table.
    test_cost="f8",
    many_levels="?",
    has_missing="?",
    direction="i1",  # 1 or -1 if the last output may only rise or fall with it. Otherwise 0.
)


@by_reference
class Data(NamedTuple):
    """The training table, which all trees and folds share."""

    features: Records
    # Ranks, with shape (features, rows). Each feature is in the narrowest table that can hold it,
    # so that more ranks fit in the CPU cache.
    ranks8: Bytes
    ranks16: NDArray[np.uint16]
    ranks32: Indexes
    lowest: Floats  # The least value of each rank, for one feature after another.
    highest: Floats  # The greatest value. It differs from the least only if ranks are bins.
    labels: Indexes  # Empty for regression.
    targets: Floats  # Empty for classification.
    leaf_factor: Floats  # (classes,): the factor that class weights or priors give each class.
    split_factor: Floats  # (classes,): the same, with misclassification costs included.


RULES = record(
    criterion="i8",
    q="f8",
    missing="i8",
    max_surrogates="i8",
    random_cuts="?",
    chi_square="?",  # Divide each class's term of the Gini gain by its share, as ctree does.
    gain_ratio="?",  # Features compete on gain ratio.
    count_rows="?",  # Whether tallies fill in ROWS. Only some limits need it.
    in_order="?",  # Search the features in the order given, instead of drawing them.
    must_gain="?",  # Ignore the cuts that gain nothing.
    table_only="?",  # The tree will predict only rows of this table, as in cross-validation.
    yields_cpu="?",  # Yield the CPU to other threads, several times a millisecond.
    n_features="i8",
    max_features="i8",
    max_depth="i8",
    max_leaves="i8",  # 0 grows depth first, with no limit.
    min_rows_split="f8",
    min_rows_leaf="f8",
    min_weight_leaf="f8",
    min_gain="f8",
    balance="f8",
    handicap="f8",  # A feature with many levels loses this many times its gain by chance.
)
NODE_STATE = record(
    loaded="i8",  # The number of rows.
    width="i8",  # The length of its statistics, which leave out the classes that it lacks.
    n_classes="i8",  # How many classes have a slot in them.
    weighted_impurity="f8",
    centre="f8",  # The mean target, for regression.
    tolerance="f8",  # Scores closer than this are tied.
    row_weight="f8",  # Σ w² / Σ w, the weight of one independent observation. 0 until needed.
    unit_weights="?",  # Every row weighs 1, so ROWS equals WEIGHT.
    lightest="f8",  # The least weight of a row, where `Screen` needs it to bound a count of rows.
    heaviest="f8",
    start="i8",  # Its range in `Growth.rows`. -1 if the loaded rows are not such a range.
    end="i8",
    random="u8",  # The state of its random generator.
    cells_searched="i8",  # Since the thread last yielded the CPU.
    histogram="i8",  # Its index in `Screen.histograms`, or -1.
)
CHOICE = record(
    feature="i8",
    score="f8",
    gain="f8",
    cut="i8",
    missing="i8",
    n_levels="i8",
    side_weight="f8",  # The weight on one side of the cut. Only TRIAL has it.
)
# The two choices: the node's best split so far, and that of the feature being searched.
BEST, TRIAL = range(2)
SEGMENT = record(start="i8", end="i8")
# Buckets that are kept for a node's child. See `split/subtraction.py`. Sizes are in SIMD vectors.
HISTOGRAM = record(
    start="i8",  # The range of the node that will inherit it. Empty if it is free.
    end="i8",
    width="i8",  # Of the statistics that it holds.
    planned_for="i8",  # How many rows it had when it was first filled.
    filled="i8",
    used="i8",  # How much of it the loaded node has screened.
)
# A class of a hierarchy, or a group of classes. See `split/hierarchy.py`.
GROUP = record(
    above="u4",  # The smallest group that holds it, or 0.
    scale="f8",  # The factor on its weight in the statistics.
    slot="u4",  # Its index in the loaded node's statistics, or 0 if the node lacks it.
    in_slot="u4",  # In record j: which record has the slot CLASSES + j.
)


@by_reference
class Loaded(NamedTuple):
    """The node being split. Its rows are gathered once, and each feature reads them in order."""

    state: Records  # One NODE_STATE.
    total: Floats  # The node's statistics.
    weight: Floats  # (positions,)
    slot: Indexes  # (positions,): the index of the row's class in the statistics.
    # (positions,): the target minus the node's mean, for regression. For the Poisson deviance it is
    # the target y itself, and after the loaded rows comes y log y for each.
    deviation: Floats
    share: Floats  # (positions,): how much of the row is in the node, with fractional routing.
    class_weight: Floats  # (classes,): the weight of each class, before any factor.
    class_slot: Indexes  # (classes,): the index of each class in the statistics.
    classes: Indexes  # The classes that have a slot, in order.
    groups: Records  # A GROUP for each class and then each group. Empty without a hierarchy.


@by_reference
class Table(NamedTuple):
    """Statistics by bucket, and scores by cut. Numeric cut j sends buckets 1 to j left."""

    buckets: Floats  # (statistics, buckets). Bucket 0 holds a numeric feature's missing values.
    left: Floats  # (statistics, cuts): the left side of each cut.
    right: Floats  # (statistics, cuts): the right side, for the criteria that need it.
    total: Floats  # (statistics,): both sides together.
    gain: Floats  # (cuts,): gains, which `score_cuts` turns into scores.
    upper_bound: Floats  # (buckets,): the most that a cut inside each bucket could score.
    left_impurity: Floats  # (cuts,): the weighted impurity of the left side.
    right_impurity: Floats  # (cuts,)
    spare: Floats  # (cuts,)


@by_reference
class Screen(NamedTuple):
    """Buffers for screening four features at once. Arrays are flat, with the shapes shown."""

    features: Indexes  # (4,)
    summary: Floats  # (SUMMARY_SIZE, 4), as `split/screen_buckets.py` lists.
    ranks: Indexes  # (positions, 4)
    offsets: Indexes  # (positions, 4): where the row's bucket starts in `sums`.
    sums: Floats  # (buckets, classes, 4) for weights, or (buckets, 4, 4) for moments.
    # (buckets, 4): the gain of the cut before each bucket. If buckets hold several values, an upper
    # bound on the cuts inside it.
    scores: Floats
    left: Floats  # (classes, 4): the weights on the left of the current cut.
    class_shares: Floats  # (classes,): each class's share of the node's weight.
    histograms: Records  # Empty unless every node screens all features for classes.
    saved: Floats  # (histograms, room)


@by_reference
class Scratch(NamedTuple):
    """Buffers for one thread's split search. A segment is the rows of a bucket still to search."""

    screen: Screen
    choices: Records  # Two of CHOICE: BEST and TRIAL.
    best_levels: Indexes  # The best categorical split, in the form of `Tree.levels`.
    features: Indexes  # In the order drawn.
    constant: Records  # (features,): the last range of rows in which each had no cut.
    ranks: Indexes  # (positions,): those of the feature being searched.
    bucket: Indexes  # (positions,)
    positions: Indexes  # 0, 1, 2, …
    pool: Indexes  # Positions, grouped by segment.
    spare: Indexes  # (positions,)
    segments: Records  # A stack of ranges in `pool`, starting at index 1.
    bases: Floats  # (segments, statistics): the rows with lower ranks than each segment.
    level: Indexes  # (buckets,): the category in each, or its highest rank.
    order: Indexes  # (buckets,): the levels, sorted by `keys`.
    lookup: Indexes  # By category or by bucket. It is all zero between uses.
    sides: Bytes  # (2, positions): the side that the split gives each row, then a surrogate's.
    missing: Floats  # (statistics,): the rows whose value is missing.
    below: Floats  # (statistics,): the rows on the left of every cut that is being scored.
    direction: Floats  # (statistics,): the line along which levels are sorted.
    keys: Floats  # (buckets,): each level's place on that line.
    merged: Indexes  # (buckets,): spare room for sorting.
    agreement: Floats  # (features,): the weight on which each surrogate agrees with the split.
    offers: Records  # (features,): each one's best CHOICE, by gain ratio or as a surrogate.
    known: Indexes  # The rows that have the feature of the node's split.


# A node's rows, as a range in `Growth.rows`. Opening a node means finding its split and
# partitioning its rows. After that, `start` to `end` is the range of its left child.
SPAN = record(
    start="i8",
    end="i8",
    right_start="i8",
    right_end="i8",
    seed="u8",
    priority="f8",
    cut="i8",  # That of its split. The hidden nodes of a multiway split inherit it.
)
COUNTS = record(
    nodes="i8",
    opened="i8",
    parent="i8",  # The parent of the two newest nodes.
    splits="i8",
    levels="i8",
    values="i8",
    frontier="i8",
    rows="i8",
    outside="i8",  # How many nodes on the frontier lie outside the branch being grown.
    sparse="i8",  # A branch of at most this many rows grows faster on a copy of its rows.
    settled="f8",  # How many rows have reached their leaf.
)


@by_reference
class Growth(NamedTuple):
    """A tree under construction. Growing can stop after any node and go on later."""

    counts: Records  # How much of each array is in use.
    spans: Records  # Where each node's rows lie.
    frontier: Indexes  # Opened nodes that have no children yet: a stack, or a heap if best first.
    rows: Indexes
    shares: Floats  # One for each of `rows`. Empty unless routing is fractional.
    weights: Floats  # (table rows,): the row's weight times the number of times it was drawn.
