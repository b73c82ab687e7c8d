"""Taking rows down trees, in two ways.

`descend` is the fast way, for trees that send each row to one child by a single test. It moves many
(row, tree) pairs one step each in turn, without branches, so that the CPU overlaps their memory
reads. `walk_rows` takes one row at a time, and also handles surrogate and fractional routing.
"""

from typing import Any, NamedTuple

import numpy as np

from ginitree.kernels.compiler.hints import prefetch
from ginitree.kernels.compiler.jit import called, entry, inlined
from ginitree.kernels.layout import (
    FRACTIONAL,
    LEFT,
    UNDECIDED,
    Bytes,
    Floats,
    Indexes,
    Record,
    Records,
    Tree,
    i64,
    u32,
    u64,
)

# A step is one node in 16 bytes. `test` holds the feature in its high bits, and in its low bits a
# flag for each condition that sends a row right. `bits` shares its bytes with `threshold`. On a
# categorical split it gives the set of levels. On a leaf it is a NaN whose spare bits locate the
# outputs, and `left` is the leaf itself, so a row that has arrived stays there.
STEP = np.dtype(
    (
        np.record,
        {
            "names": ["threshold", "bits", "test", "left"],
            "formats": ["f8", "u8", "u4", "u4"],
            "offsets": [0, 0, 8, 12],
        },
    )
)
_ABOVE, _MISSING, _IN_MASK, _IN_WORDS, _IN_LIST, _UNLISTED = 1, 2, 4, 8, 16, 32
_FLAG_BITS = 6
_NAN = 0x7FF8 << 48
MASK_LEVELS = 63
# A set of levels is a bitmap only up to this many 32-bit words for each listed level. Otherwise
# it stays a list, so that memory is proportional to the size of the tree.
WORDS_A_LEVEL = 8
# How many (row, tree) pairs descend together.
MAX_PAIRS = 256
# How many steps they take before those that have reached a leaf are dropped.
_ROUND = 6
# Only this many cells of a row are prefetched, because a tree reads little of a longer row.
PREFETCHED_CELLS = 64
# What a step must handle. Each case includes the one before, and is slower.
NUMBERS, MISSING, CATEGORIES = range(3)


class Packed(NamedTuple):
    """Trees laid end to end for `descend`."""

    steps: Records
    roots: Indexes
    levels: Indexes
    # What leaves add to a prediction. Entry k gives class k a share of 1, for all its pure leaves.
    outputs: Records
    needs: int  # NUMBERS, MISSING or CATEGORIES.


@entry
def pack(
    tree: Tree, n_levels: Indexes, as_shares: bool, root: int, used: Indexes, packed: Packed
) -> None:
    """Write the steps of a tree, or of joined trees, from index `root`.

    `n_levels` is each feature's number of categories.

    `used` is updated from tree to tree. It holds the next free index of `packed.levels`, that of
    `packed.outputs`, and the value for `packed.needs`.
    """
    for index in range(len(tree.nodes)):
        node, step = tree.nodes[index], packed.steps[root + index]
        if node.left == 0:
            step.test, step.left = 0, root + index
            values = tree.values[node.first_value : node.first_value + node.n_values]
            step.bits = _NAN | len(values) << 32 | _place_outputs(values, as_shares, used, packed)
            continue
        split = tree.splits[node.first_split]
        step.test, step.left = (
            split.feature << _FLAG_BITS | split.missing * _MISSING,
            root + node.left,
        )
        if split.n_levels == 0:
            step.threshold = split.threshold
            step.test |= _ABOVE
        else:
            listed = tree.levels[split.first_level : split.first_level + split.n_levels]
            others = i64(split.missing if split.others == UNDECIDED else split.others)
            count = i64(n_levels[split.feature])
            used[0] += _place_levels(step, listed, others, count, i64(used[0]), packed.levels)
            used[2] = CATEGORIES


@inlined
def _place_outputs(values: Records, as_shares: bool, used: Indexes, packed: Packed) -> int:
    """Store a leaf's outputs, and return the index of the first."""
    if as_shares and len(values) == 1:
        return i64(values[0].label)
    first, whole = i64(used[1]), 0.0
    for value in values:
        whole += value.amount
    for j in range(len(values)):
        output = packed.outputs[first + j]
        output.label = values[j].label
        output.amount = values[j].amount / whole if as_shares else values[j].amount
    used[1] += len(values)
    return first


@inlined
def _place_levels(
    step: Record, listed: Indexes, others: int, count: int, first: int, levels: Indexes
) -> int:
    """Give a step its set of levels. Returns how many entries of `levels` it used, from `first`."""
    if count <= MASK_LEVELS:
        # A level's bit is set if it goes right. Missing values read the last bit, which is clear.
        mask = -others & (2**MASK_LEVELS - 1)
        for level in listed:
            mask ^= i64((level & 1) ^ others) << (level >> 1)
        step.bits, step.test = mask, step.test | _IN_MASK
        return 0
    words = count // 32 + 1
    if words <= WORDS_A_LEVEL * len(listed):
        # The same bitmap, in several 32-bit words.
        for j in range(words):
            levels[first + j] = -others & (0xFFFFFFFF if j < words - 1 else (1 << count % 32) - 1)
        for level in listed:
            levels[first + (level >> 6)] ^= ((level & 1) ^ others) << ((level >> 1) & 31)
        step.bits, step.test = first << 32 | count, step.test | _IN_WORDS
        return words
    for j in range(len(listed)):
        levels[first + j] = listed[j]
    step.bits, step.test = first << 32 | len(listed), step.test | _IN_LIST | others * _UNLISTED
    return len(listed)


def output_places(bits: Any) -> tuple[Any, Any]:
    """The index of a leaf's first output, and their number. `bits` may be an array of leaves."""
    return bits & 0xFFFFFFFF, (bits ^ _NAN) >> 32


outputs_at = inlined(output_places)


@inlined
def _side_of_level(levels: Indexes, value: float, missing: int, others: int) -> int:
    """Look a category up in a split's sorted list, which is never empty."""
    if value != value:
        return missing
    code, low, size = i64(value), u32(0), u32(len(levels))
    while size > 1:
        half = u32(size >> 1)
        low = u32(low + half) if levels[u32(low + half)] >> 1 <= code else low
        size = u32(size - half)
    return i64(levels[low] & 1) if levels[low] >> 1 == code else others


@inlined
def _step(packed: Packed, at: int, cells: Floats, row: int, needs: int) -> int:
    """The step that follows step `at`, for the row that starts at index `row` of `cells`."""
    step = packed.steps[at]
    test = step.test
    value = cells[row + u64(test >> _FLAG_BITS)]
    flags = u32(value > step.threshold)
    if needs == NUMBERS:
        return u32(step.left + flags)
    flags = u32(flags + _MISSING * u32(value != value))
    code = u64(i64(value if value > -1.0 else -1.0))
    if needs == CATEGORIES:
        flags = u32(flags + _IN_MASK * (u32(step.bits >> (code & u64(MASK_LEVELS))) & 1))
    if needs == CATEGORIES and test & (_IN_WORDS | _IN_LIST):
        first, size = i64(step.bits) >> 32, i64(step.bits) & 0xFFFFFFFF
        if test & _IN_WORDS:
            bit = i64(min(code, u64(size)))
            flags = u32(flags + _IN_WORDS * (packed.levels[first + (bit >> 5)] >> (bit & 31) & 1))
        else:
            levels, others = packed.levels[first : first + size], i64(test & _UNLISTED > 0)
            flags = u32(flags + _IN_LIST * _side_of_level(levels, value, LEFT, others))
    return u32(step.left + u32(u32(flags & test) != 0))


@inlined
def _run(
    packed: Packed, cells: Floats, pairs: Indexes, count: int, out: Indexes, needs: int, steps: int
) -> int:
    at, offset, slot = pairs[0], pairs[1], pairs[2]
    for _ in range(steps):
        for i in range(count):
            at[i] = ahead = _step(packed, at[i], cells, u64(offset[i]), needs)
            prefetch(packed.steps, ahead)
    # Drop the pairs that have reached a leaf. This is a separate loop, because a store to an
    # address that is not known yet would delay the reads after it.
    kept = u32(0)
    for i in range(count):
        node, own, start = at[i], slot[i], offset[i]
        out[own], at[kept], slot[kept], offset[kept] = node, node, own, start
        kept = u32(kept + (packed.steps[node].left != node))
    return i64(kept)


@inlined
def descend(
    packed: Packed, cells: Floats, pairs: Indexes, count: int, out: Indexes, needs: int, steps: int
) -> int:
    """Move the first `count` (row, tree) pairs down so many steps. Returns how many must go on.

    `pairs[0]` holds each pair's step, `pairs[1]` where its row starts in `cells`, and `pairs[2]`
    the index of `out` that gets its leaf. The pairs that must go on move to the front.
    """
    # Each call passes a constant, so each case is compiled without the work of the later ones.
    if needs == NUMBERS:
        return _run(packed, cells, pairs, count, out, NUMBERS, steps)
    if needs == MISSING:
        return _run(packed, cells, pairs, count, out, MISSING, steps)
    return _run(packed, cells, pairs, count, out, CATEGORIES, steps)


@called
def finish(
    packed: Packed, cells: Floats, pairs: Indexes, count: int, out: Indexes, needs: int, steps: int
) -> None:
    """`descend` until every pair has reached its leaf.

    This is a copy of the loop on purpose. Where one loop served both many pairs and the last few,
    it was a fifth slower for the many, probably because the CPU learns which reads wait for writes.
    """
    while count:
        count = descend(packed, cells, pairs, count, out, needs, steps)


@inlined
def _to_leaves(packed: Packed, cells: Floats, pairs: Indexes, count: int, needs: int) -> None:
    """`pairs` has shape (4, MAX_PAIRS), and `pairs[3]` gets the leaves."""
    for i in range(count):
        pairs[2, i] = i
    finish(packed, cells, pairs, count, pairs[3], needs, i64(_ROUND))


@inlined
def add_leaf(packed: Packed, leaf: int, share: float, out: Floats) -> None:
    j, count = outputs_at(i64(packed.steps[leaf].bits))
    while True:  # A leaf has at least one output, and usually only one.
        output = packed.outputs[u64(j)]
        out[output.label] += share * output.amount
        j, count = j + 1, count - 1
        if count == 0:
            return


@inlined
def needs_of(packed: Packed, cells: Floats) -> int:
    """What a step must handle, for these trees and cells."""
    n_missing = 0
    for i in range(len(cells) if packed.needs == NUMBERS else 0):
        n_missing += cells[i] != cells[i]
    return MISSING if n_missing else packed.needs


@entry
def sum_trees(packed: Packed, cells: Floats, pairs: Indexes, out: Floats) -> None:
    """Add every tree's output to `out` (rows, outputs), from the flat row-major `cells`.

    Trees are added in order whatever the batch, so a row always gets exactly the same result.
    """
    n_rows, n_trees = len(out), len(packed.roots)
    width, block = len(cells) // n_rows, min(n_rows, MAX_PAIRS)
    needs = needs_of(packed, cells)
    for first_tree in range(0, n_trees, MAX_PAIRS // block):
        roots = packed.roots[first_tree : first_tree + MAX_PAIRS // block]
        for first_row in range(0, n_rows, block):
            size = min(block, n_rows - first_row)
            for t in range(len(roots)):
                nodes, offsets = pairs[0][t * size :], pairs[1][t * size :]
                for i in range(size):
                    nodes[i], offsets[i] = roots[t], i * width
            _to_leaves(packed, cells[first_row * width :], pairs, len(roots) * size, needs)
            rows = out[first_row:]
            for t in range(len(roots)):
                leaves = pairs[3][t * size :]
                for i in range(size):
                    add_leaf(packed, leaves[i], 1.0, rows[i])


@entry
def find_leaves(
    packed: Packed,
    tree: int,
    cells: Floats,
    width: int,
    rows: Indexes,
    pairs: Indexes,
    leaves: Indexes,
) -> None:
    """The leaf of one tree that each of the ascending `rows` reaches."""
    done, root = 0, packed.roots[tree]
    while done < len(rows):
        first, size = i64(rows[done]), 0
        # A row's offset must fit in 32 bits.
        while (
            size < min(MAX_PAIRS, len(rows) - done) and (rows[done + size] - first) * width < 2**31
        ):
            pairs[0, size], pairs[1, size] = root, (rows[done + size] - first) * width
            for cell in range(0, min(width + 7, PREFETCHED_CELLS), 8):
                prefetch(cells, rows[done + size] * width + cell)
            size += 1
        _to_leaves(packed, cells[first * width :], pairs, size, max(packed.needs, MISSING))
        for i in range(size):
            leaves[done + i] = pairs[3, i] - root
        done += size


@entry
def add_outputs(
    packed: Packed, tree: int, rows: Indexes, leaves: Indexes, shares: Floats, out: Floats
) -> None:
    """Add `shares[i]` times the outputs of one tree's leaf `leaves[i]` to `out[rows[i]]`."""
    for i in range(len(rows)):
        add_leaf(packed, u32(packed.roots[tree] + leaves[i]), shares[i], out[rows[i]])


@inlined
def side_of(tree: Tree, node: Record, row: Floats, missing: int) -> int:
    """The child that a row goes to. UNDECIDED means both, and needs fractional routing."""
    for index in range(node.first_split, node.first_split + node.n_splits):
        split = tree.splits[index]
        value = row[split.feature]
        if split.n_levels:
            levels = tree.levels[split.first_level : split.first_level + split.n_levels]
            side = _side_of_level(levels, value, UNDECIDED, i64(split.others))
        else:
            side = UNDECIDED if value != value else i64(value > split.threshold)
        if side != UNDECIDED:
            return side ^ i64(split.reverse)
    return UNDECIDED if missing == FRACTIONAL else i64(tree.splits[node.first_split].missing)


@entry
def sides_at(
    tree: Tree, node: int, missing: int, matrix: Floats, rows: Indexes, out: Bytes
) -> None:
    for i in range(len(rows)):
        out[i] = side_of(tree, tree.nodes[node], matrix[rows[i]], missing)


@entry
def walk_rows(
    tree: Tree,
    missing: int,
    matrix: Floats,
    rows: Indexes,
    visitors: Indexes,
    leaves: Indexes,
    shares: Floats,
) -> tuple[int, int]:
    """List the leaves that rows reach, and how much of the row reaches each.

    Each visit fills one entry of `visitors` (the row), `leaves` and `shares`. It stops early if the
    next row's visits might not fit. Returns the numbers of rows and of visits done.
    """
    visits, most = 0, (len(tree.nodes) + 1) // 2 if missing == FRACTIONAL else 1
    for i in range(len(rows)):
        if visits + most > len(leaves):
            return i, visits
        # The list is also the queue: a row that goes both ways appends its right branch.
        leaves[visits], shares[visits], end = 0, 1.0, visits + 1
        while visits < end:
            node = tree.nodes[leaves[visits]]
            if node.left == 0:
                visitors[visits] = rows[i]
                visits += 1
                continue
            side = side_of(tree, node, matrix[rows[i]], missing)
            if side == UNDECIDED:
                left_share, side = tree.splits[node.first_split].share, LEFT
                leaves[end], shares[end] = node.left + 1, shares[visits] * (1.0 - left_share)
                shares[visits] *= left_share
                end += 1
            leaves[visits] = node.left + side
    return len(rows), visits
