"""Prediction for batches: each split is applied to a block of 128 rows at once, in SIMD registers.

A row's place in a tree is one byte, which is 0 at the root. One child of a split keeps its
parent's place, and the other gets a new one. So a split is a *move*: the rows at one place that
pass a test go to another. Making all of a tree's moves, parents first, takes every row to its leaf.
A move costs about as much as one step of one row, so it pays if a few rows of a block reach it.

The tests read *columns* of one byte a row. A numeric column holds the row's rank among 255 of its
feature's thresholds. A categorical column has a bit for each of 7 levels, so a split may need
several moves.

Of a large tree, only the splits that many rows reach become moves, and `predict.descend` goes on
from there. Each output adds its trees in order, so the sums are those of `predict.sum_trees`.
"""

from typing import NamedTuple

import numpy as np

from ginitree.kernels.compiler import simd
from ginitree.kernels.compiler.byte_vectors import (
    BLOCK_ROWS,
    appended,
    moved,
    store_bytes,
    zero_bytes,
)
from ginitree.kernels.compiler.hints import prefetch
from ginitree.kernels.compiler.jit import called, entry, inlined
from ginitree.kernels.compiler.simd import VECTOR_SIZE
from ginitree.kernels.layout import (
    RIGHT,
    UNDECIDED,
    Bytes,
    Floats,
    Indexes,
    Record,
    Records,
    Tree,
    i64,
    record,
    u32,
    u64,
)
from ginitree.kernels.predict import PREFETCHED_CELLS, Packed, add_leaf, descend, finish, needs_of

MAX_PLACES = 256
THRESHOLDS_A_COLUMN = 255
LEVELS_A_COLUMN = 7
# How many trees add to a sum while it stays in a register.
GROUP_TREES = 8
# This many rows may still be on their way when the next block joins them. A few rows alone would
# leave the CPU waiting for each read.
STRAGGLERS = 64
# The kinds of column. A numeric one is named by the side that it sends a missing value to.
MISSING_LEFT, MISSING_RIGHT, LEVELS = range(3)
# What the places of a group's trees lead to: steps to go on from, or one number, or a vector.
STEPS, NUMBERS, VECTORS = range(3)

# A move before its column is known. On a categorical one, `value` is the column's first level.
DRAFT = record(value="f8", feature="u4", kind="u1", mask="u1", source="u1", target="u1")
MOVE = record(column="u4", mask="u1", limit="i1", source="u1", target="u1")
# `first` is the index of the column's first threshold within its feature, or its first level.
COLUMN = record(kind="i4", first="i4")
# A feature that some move tests. Its range is cut into buckets of equal width, so that a value
# need only be compared with the few thresholds of its own bucket.
INPUT = record(
    feature="i8",
    size="i8",  # Its number of buckets, or of levels.
    low="f8",  # A value's bucket is (value − low) × scale.
    scale="f8",
    window="i8",  # A power of two that is above the number of thresholds in any one bucket.
    first_bucket="i8",
    first_threshold="i8",
    first_column="i8",
    end_column="i8",
)
TOP = record(
    first_move="u4",
    end_move="u4",
    first_place="u4",
    end_place="u4",
    first_vector="u4",
    is_table="?",  # See `sweep_tables.py`.
)
GROUP = record(kind="i8", first_top="i8", n_tops="i8", output="i8")


class Sweep(NamedTuple):
    """The top of each tree as moves. For a small tree, that is all of it."""

    inputs: Records
    thresholds: Floats  # For each input, ascending, and then a window of infinities.
    buckets: Indexes  # For each input and bucket: how many thresholds lie in lower buckets.
    columns: Records
    moves: Records
    tops: Records  # In the order in which they are added.
    groups: Records
    steps: Indexes  # By place: its step in `Packed`.
    goes_on: Bytes  # By place: 1 if that step is not a leaf.
    numbers: Floats  # By place: what it adds to its group's output.
    vectors: Floats  # For the places of VECTORS groups: what they add to every output.
    has_levels: bool
    # Below its top, a tree's rows take so many steps before those at a leaf are dropped. As a
    # constant, this would make the compiler copy the loop for each step.
    round: int


class Room(NamedTuple):
    """Buffers for one call."""

    bins: Bytes  # (blocks, columns × BLOCK_ROWS)
    places: Bytes  # (GROUP_TREES × BLOCK_ROWS,)
    place_words: Indexes  # The same memory, four places to a word, the first in the lowest byte.
    numbers: Floats  # (GROUP_TREES × MAX_PLACES,): a group's numbers, and before that the values.
    ranks: Indexes  # (GROUP_TREES × BLOCK_ROWS,): a feature's ranks, or where vectors start.
    pairs: Indexes  # (3, STRAGGLERS + BLOCK_ROWS), as in `descend`.
    leaves: Indexes  # (rows,)


@entry
def draft_moves(
    trees: Tree,
    roots: Indexes,
    least_rows: Floats,
    n_levels: Indexes,
    node_places: Indexes,
    drafts: Records,
    nodes_at: Indexes,
    counts: Indexes,
) -> float:
    """Choose the moves of joined trees. Returns the steps that they save an average row.

    A split is chosen if it has `least_rows` of its tree for each move that it may need. `roots`
    ends with the number of nodes. `node_places` must be all MAX_PLACES, which means no place.
    `nodes_at` gets the node at each place, and `counts` (trees, 2) the moves and the places.
    """
    n_moves, first, saved = 0, 0, 0.0
    for t in range(len(roots) - 1):
        root, start, n_places = i64(roots[t]), n_moves, 1
        node_places[root] = 0
        for index in range(root, i64(roots[t + 1])):
            node, place = trees.nodes[index], node_places[index]
            if place == MAX_PLACES:
                continue
            nodes_at[first + place] = index
            if node.left == 0 or n_places == MAX_PLACES:
                continue
            split = trees.splits[node.first_split]
            count = i64(n_levels[split.feature])
            if node.rows < least_rows[t] * min(split.n_levels + 1, count // LEVELS_A_COLUMN + 1):
                continue
            side, made = _draft(trees, split, count, drafts[n_moves:])
            for draft in drafts[n_moves : n_moves + made]:
                draft.feature, draft.source, draft.target = split.feature, place, n_places
            node_places[node.left + side], node_places[node.left + 1 - side] = n_places, place
            n_moves, n_places = n_moves + made, n_places + 1
            saved += node.rows / trees.nodes[root].rows
        counts[t, 0], counts[t, 1] = n_moves - start, n_places
        first += n_places
    return saved


@inlined
def _draft(trees: Tree, split: Record, count: int, drafts: Records) -> tuple[int, int]:
    """Write a split's tests. Returns the side of the rows that move, and the number of tests."""
    if split.n_levels == 0:
        drafts[0].value, drafts[0].kind, drafts[0].mask = split.threshold, split.missing, 255
        return RIGHT, 1
    side, made = 1 - i64(split.missing if split.others == UNDECIDED else split.others), 0
    for j in range(split.n_levels + 1):
        # A missing value counts as one more level, after the others.
        listed = j < split.n_levels
        level = i64(trees.levels[split.first_level + j] if listed else 2 * count + split.missing)
        if level & 1 == side:
            bit = (level >> 1) % LEVELS_A_COLUMN
            if made == 0 or drafts[made - 1].value != (level >> 1) - bit:
                draft, made = drafts[made], made + 1
                draft.value, draft.kind, draft.mask = (level >> 1) - bit, LEVELS, 0
            drafts[made - 1].mask |= 1 << bit
    return side, made


@inlined
def _bucket(value: float, low: float, scale: float, last: float) -> np.int32:
    place = (value - low) * scale
    place = place if place > 0.0 else 0.0  # This also catches NaN.
    return np.int32(place if place < last else last)


@entry
def fill_buckets(inputs: Records, counts: Indexes, thresholds: Floats, buckets: Indexes) -> None:
    """Fill in `buckets`, which is all zero, and each `window`. Input i has counts[i] thresholds."""
    for at, source in enumerate(inputs):
        own, below, source.window = buckets[source.first_bucket :], 0, 1
        for threshold in thresholds[source.first_threshold :][: counts[at]]:
            own[_bucket(threshold, source.low, source.scale, source.size - 1.0)] += 1
        for bucket in range(source.size if counts[at] else 0):
            while source.window <= own[bucket]:
                source.window *= 2
            own[bucket], below = below, below + own[bucket]


@inlined
def _rank(sweep: Sweep, source: Record, values: Floats, ranks: Indexes) -> None:
    """Count the thresholds below each value. All the searches take one step in each pass."""
    thresholds, buckets = (
        sweep.thresholds[source.first_threshold :],
        sweep.buckets[source.first_bucket :],
    )
    low, scale, last, half = source.low, source.scale, source.size - 1.0, u64(source.window >> 1)
    for i in range(len(values)):
        ranks[i] = _bucket(values[i], low, scale, last)
    for i in range(len(values)):
        ranks[i] = buckets[ranks[i]]
    while half:
        middles = thresholds[half - u64(1) :]
        for i in range(len(values)):
            # Arithmetic, because a choice would become a branch that is hard to predict.
            ranks[i] += half * u64(values[i] > middles[ranks[i]])
        half >>= u64(1)


@called
def _bin(sweep: Sweep, cells: Floats, width: int, size: int, room: Room, bins: Bytes) -> None:
    """Fill one block's columns from the first `size` rows of `cells`."""
    values, ranks = room.numbers[:size], room.ranks
    ahead, end = size * width, min(2 * size * min(width, PREFETCHED_CELLS), len(cells))
    lines = size * width // 8 // max(len(sweep.inputs), 1) + 1
    for source in sweep.inputs:
        for cell in range(ahead, min(ahead + 8 * lines, end), 8):  # A part of the next block.
            prefetch(cells, cell)
        ahead += 8 * lines
        for i in range(size):
            values[i] = cells[u64(i * width + source.feature)]
        if sweep.columns[source.first_column].kind == LEVELS:
            for i in range(size):
                ranks[i] = i64(values[i] if 0 <= values[i] < source.size else source.size)
        else:
            _rank(sweep, source, values, ranks)
        for at in range(source.first_column, source.end_column):
            kind, first, column = (
                sweep.columns[at].kind,
                sweep.columns[at].first,
                bins[at * BLOCK_ROWS :],
            )
            if kind == LEVELS:
                for i in range(size):
                    bit = u32(ranks[i] - first)
                    column[i] = u32(1 << (bit & 7)) if bit < LEVELS_A_COLUMN else u32(0)
                continue
            missing = np.int32(255 * kind)
            for i in range(size):
                rank = min(max(np.int32(ranks[i] - first), np.int32(0)), np.int32(255))
                # The tests compare signed bytes, which flipping the top bit keeps in order.
                column[i] = (rank if values[i] == values[i] else missing) ^ 128


@inlined
def _sweep(
    moves: Records, top: Record, has_levels: bool, bins: Bytes, out: Bytes, index: int
) -> None:
    """Make one tree's moves. The block's places become vector number `index` of `out`."""
    places, moves = zero_bytes(), moves[top.first_move : top.end_move]
    # Without levels every mask is the same constant, which costs nothing.
    if top.is_table and has_levels:
        for move in moves:
            places = appended(places, bins, move.column, move.mask, move.limit)
    elif top.is_table:
        for move in moves:
            places = appended(places, bins, move.column, 255, move.limit)
    elif has_levels:
        for move in moves:
            places = moved(
                places, bins, move.column, move.mask, move.limit, move.source, move.target
            )
    else:
        for move in moves:
            places = moved(places, bins, move.column, 255, move.limit, move.source, move.target)
    store_bytes(out, index, places)


@inlined
def _add_numbers(room: Room, output: int, out: Floats) -> None:
    """Reads of memory limit the speed, so the places of four rows are read as one word."""
    words, numbers, at = room.place_words, room.numbers, u64(output)
    for word in range(len(out) // 4):
        i, j, k, m = u64(4 * word), u64(4 * word + 1), u64(4 * word + 2), u64(4 * word + 3)
        a, b, c, d = out[i, at], out[j, at], out[k, at], out[m, at]
        for t in range(GROUP_TREES):
            places, first = i64(words[u64(t * BLOCK_ROWS // 4 + word)]), t * MAX_PLACES
            a += numbers[u64(first + (places & 255))]
            b += numbers[u64(first + (places >> 8 & 255))]
            c += numbers[u64(first + (places >> 16 & 255))]
            d += numbers[u64(first + (places >> 24))]
        out[i, at], out[j, at], out[k, at], out[m, at] = a, b, c, d
    for row in range(len(out) // 4 * 4, len(out)):
        for t in range(GROUP_TREES):
            out[row, at] += numbers[u64(t * MAX_PLACES + room.places[t * BLOCK_ROWS + row])]


@inlined
def _four_trees(starts: Indexes, tree: int, row: int) -> tuple[int, ...]:
    at, step = u64(tree * BLOCK_ROWS + row), u64(BLOCK_ROWS)
    return starts[at], starts[at + step], starts[at + u64(2) * step], starts[at + u64(3) * step]


@inlined
def _add_vectors(vectors: Floats, tops: Records, room: Room, out: Floats) -> None:
    count, starts = u32(out.shape[1] // VECTOR_SIZE), room.ranks
    for t in range(GROUP_TREES):
        # The first vectors are zeros, which stand in for the trees that a group lacks.
        first = tops[t].first_vector if t < len(tops) else u32(0)
        for i in range(u64(t * BLOCK_ROWS), u64(t * BLOCK_ROWS + len(out))):
            starts[i] = first + count * room.places[i]
    for i in range(len(out)):
        # As a tuple they stay in registers.
        row, own = out[i], _four_trees(starts, 0, i) + _four_trees(starts, 4, i)
        for k in range(count):
            total, part = simd.load(row, k), vectors[k * u64(VECTOR_SIZE) :]
            for start in own:
                total = total + simd.load(part, start)
            simd.store(row, k, total)


@called
def _add_deep_tree(
    sweep: Sweep, top: Record, packed: Packed, cells: Floats, needs: int, room: Room, out: Floats
) -> None:
    steps, goes_on = sweep.steps[top.first_place :], sweep.goes_on[top.first_place :]
    at, offsets, rows, leaves = room.pairs[0], room.pairs[1], room.pairs[2], room.leaves
    width, count, added = len(cells) // len(out), 0, u64(0)
    for block in range(len(room.bins)):
        start = block * BLOCK_ROWS
        size = min(BLOCK_ROWS, len(out) - start)
        for cell in range(0, size * width if width <= PREFETCHED_CELLS else 0, 8):
            prefetch(cells, start * width + cell)
        _sweep(sweep.moves, top, sweep.has_levels, room.bins[block], room.places, 0)
        for i in range(size):
            place, row, free = room.places[i], u64(start + i), u64(count)
            step = steps[place]
            leaves[row], at[free], offsets[free], rows[free] = step, step, row * u64(width), row
            count += goes_on[place]
            prefetch(packed.steps, step)
        while count > STRAGGLERS:
            count = descend(packed, cells, room.pairs, count, leaves, needs, sweep.round)
        if start + size == len(out):
            finish(packed, cells, room.pairs, count, leaves, needs, sweep.round)
            count = 0
        # The pairs stay in order, so the rows before the first have leaves, still in the cache.
        arrived = u64(rows[0]) if count else u64(start + size)
        for row in range(added, arrived):
            add_leaf(packed, leaves[row], 1.0, out[row])
        added = arrived


@entry
def sweep_trees(sweep: Sweep, packed: Packed, cells: Floats, room: Room, out: Floats) -> None:
    """Add every tree's output to `out` (rows, outputs), from the flat row-major `cells`.

    If there are vectors, `out` has spare columns that make its rows whole vectors.
    """
    width, needs = len(cells) // len(out), -1
    for block in range(len(room.bins)):
        start = block * BLOCK_ROWS
        size = min(BLOCK_ROWS, len(out) - start)
        _bin(sweep, cells[start * width :], width, size, room, room.bins[block])
    for group in sweep.groups:
        tops = sweep.tops[group.first_top : group.first_top + group.n_tops]
        if group.kind == STEPS:
            needs = needs if needs >= 0 else needs_of(packed, cells)
            for top in tops:
                _add_deep_tree(sweep, top, packed, cells, needs, room, out)
            continue
        for t in range(GROUP_TREES):
            if t >= len(tops):  # Every row adds a zero for a tree that the group lacks.
                store_bytes(room.places, t, zero_bytes())
                room.numbers[t * MAX_PLACES] = 0.0
                continue
            numbers = sweep.numbers[tops[t].first_place : tops[t].end_place]
            for place in range(len(numbers)):
                room.numbers[u64(t * MAX_PLACES + place)] = numbers[place]
        for block in range(len(room.bins)):
            for t in range(len(tops)):
                _sweep(sweep.moves, tops[t], sweep.has_levels, room.bins[block], room.places, t)
            rows = out[block * BLOCK_ROWS : (block + 1) * BLOCK_ROWS]
            if group.kind == NUMBERS:
                _add_numbers(room, group.output, rows)
            else:
                _add_vectors(sweep.vectors, tops, room, rows)
