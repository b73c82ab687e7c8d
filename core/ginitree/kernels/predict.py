"""Taking rows down trees, in two ways.

`descend` is the fast one, for trees that send each row one way by a single test. It steps many
(row, tree) pairs in turn, without branches, so the processor overlaps their memory reads.
`wander` follows surrogates and fractions, one row at a time.
"""

from typing import NamedTuple

import numpy as np

from ginitree.kernels.jit import entry, inlined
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

# A step is 16 bytes. `test` holds the feature, above the kind of test and the side of a gap.
# A leaf is a test that always leads to itself.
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
_GAP_RIGHT, _OTHERS_RIGHT, _MASK, _LIST = 1, 2, 4, 8
_FLAG_BITS = 4
MASK_LEVELS = 63
LANES = 512
_STEPS_A_TURN = 5


class Packed(NamedTuple):
    """Trees laid end to end for `descend`."""

    steps: Records
    roots: Indexes
    levels: Indexes
    has_categories: bool


class Outputs(NamedTuple):
    """What leaves add to a prediction: entries `first[n]` to `first[n + 1]` for node n."""

    first: Indexes
    column: Indexes
    amount: Floats


@entry
def pack(tree: Tree, n_levels: Indexes, root: int, first_level: int, steps: Records) -> None:
    """Write a tree's steps from index `root`. `n_levels` is each feature's count of categories."""
    for index in range(len(tree.nodes)):
        node, step = tree.nodes[index], steps[root + index]
        if node.left == 0:
            step.threshold, step.test, step.left = np.inf, 0, root + index
            continue
        split = tree.splits[node.first_split]
        step.test, step.left = (split.feature << _FLAG_BITS) | split.missing, root + node.left
        others = i64(split.missing if split.others == UNDECIDED else split.others)
        if split.n_levels == 0:
            step.threshold = split.threshold
        elif n_levels[split.feature] <= MASK_LEVELS:
            # One bit a level, set if it goes right. Gaps use the last.
            mask = -others ^ ((others ^ split.missing) << MASK_LEVELS)
            for j in range(split.first_level, split.first_level + split.n_levels):
                mask ^= i64((tree.levels[j] & 1) ^ others) << (tree.levels[j] >> 1)
            step.bits = mask
            step.test |= _MASK
        else:
            step.bits = ((first_level + split.first_level) << 32) | split.n_levels
            step.test |= _LIST | others * _OTHERS_RIGHT


@inlined
def _side_of_level(levels: Indexes, value: float, gap: int, others: int) -> int:
    """Look a category up in a split's sorted list, which is never empty."""
    if value != value:
        return gap
    code, low, size = i64(value), u32(0), u32(len(levels))
    while size > 1:
        half = u32(size >> 1)
        low = u32(low + half) if levels[u32(low + half)] >> 1 <= code else low
        size = u32(size - half)
    return i64(levels[low] & 1) if levels[low] >> 1 == code else others


@inlined
def _step(packed: Packed, at: int, cells: Floats, row: int, mixed: bool) -> int:
    step = packed.steps[at]
    test = step.test
    value = cells[row + u64(test >> _FLAG_BITS)]
    right = u32(value > step.threshold) | (u32(value != value) & test)
    if mixed:
        code = u64(value if 0.0 <= value < MASK_LEVELS else MASK_LEVELS)
        right = u32(step.bits >> code) if test & _MASK else right
        if test & _LIST:
            first, size = i64(step.bits) >> 32, i64(step.bits) & 0xFFFFFFFF
            levels, flags = packed.levels[first : first + size], i64(test)
            right = u32(_side_of_level(levels, value, flags, flags // _OTHERS_RIGHT))
    return u32(step.left + (right & _GAP_RIGHT))


@inlined
def _run(packed: Packed, cells: Floats, lanes: Indexes, count: int, mixed: bool) -> None:
    leaf, offset, at, before, lane = lanes[0], lanes[1], lanes[2], lanes[3], lanes[4]
    for i in range(count):
        at[i], lane[i] = leaf[i], i
    while count > 0:
        for _ in range(_STEPS_A_TURN):
            for i in range(count):
                before[i] = at[i]
                at[i] = _step(packed, at[i], cells, u64(offset[i]), mixed)
        # Retire the lanes that stood still. Kept apart, since a store to an address that is
        # not yet known holds up the reads behind it.
        kept = u32(0)
        for i in range(count):
            node, moved, own, start = at[i], at[i] != before[i], lane[i], offset[i]
            leaf[own], at[kept], lane[kept], offset[kept] = node, node, own, start
            kept = u32(kept + moved)
        count = i64(kept)


@inlined
def descend(packed: Packed, cells: Floats, lanes: Indexes, count: int) -> None:
    """Move each lane from its root to its leaf.

    `lanes` is (5, LANES): the lane's node, where its row starts in `cells`, and spare room.
    """
    # Two calls with constants, so that the numeric case is compiled without the other's work.
    if packed.has_categories:
        _run(packed, cells, lanes, count, True)
    else:
        _run(packed, cells, lanes, count, False)


@inlined
def _add(outputs: Outputs, leaf: int, share: float, out: Floats) -> None:
    for j in range(outputs.first[leaf], outputs.first[u32(leaf + 1)]):
        out[outputs.column[j]] += share * outputs.amount[j]


@entry
def sum_trees(packed: Packed, outputs: Outputs, cells: Floats, lanes: Indexes, out: Floats) -> None:
    """Add every tree's output to `out` (rows, outputs), from the flat row-major `cells`.

    Trees are added in order whatever the batch, so a row always gets the same bits.
    """
    n_rows, n_trees = len(out), len(packed.roots)
    width, block = len(cells) // n_rows, min(n_rows, LANES)
    for first_tree in range(0, n_trees, LANES // block):
        roots = packed.roots[first_tree : first_tree + LANES // block]
        for first_row in range(0, n_rows, block):
            size = min(block, n_rows - first_row)
            for t in range(len(roots)):
                for i in range(size):
                    lanes[0, t * size + i], lanes[1, t * size + i] = roots[t], i * width
            descend(packed, cells[first_row * width :], lanes, len(roots) * size)
            for t in range(len(roots)):
                for i in range(size):
                    _add(outputs, lanes[0, t * size + i], 1.0, out[first_row + i])


@entry
def find_leaves(
    packed: Packed,
    tree: int,
    cells: Floats,
    width: int,
    rows: Indexes,
    lanes: Indexes,
    leaves: Indexes,
) -> None:
    """The leaf of one tree that each of the ascending `rows` reaches."""
    done, root = 0, packed.roots[tree]
    while done < len(rows):
        first, size = i64(rows[done]), 0
        # A lane's offset has 32 bits.
        while size < min(LANES, len(rows) - done) and (rows[done + size] - first) * width < 2**31:
            lanes[0, size], lanes[1, size] = root, (rows[done + size] - first) * width
            size += 1
        descend(packed, cells[first * width :], lanes, size)
        for i in range(size):
            leaves[done + i] = lanes[0, i] - root
        done += size


@entry
def add_outputs(
    outputs: Outputs, rows: Indexes, leaves: Indexes, shares: Floats, out: Floats
) -> None:
    for i in range(len(rows)):
        _add(outputs, leaves[i], shares[i], out[rows[i]])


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
def wander(
    tree: Tree,
    missing: int,
    matrix: Floats,
    rows: Indexes,
    visitors: Indexes,
    leaves: Indexes,
    shares: Floats,
) -> tuple[int, int]:
    """List the leaves that rows reach, and how much of the row reaches each.

    Stops when a row that reached every leaf might not fit. Returns the rows and visits done.
    """
    visits, most = 0, (len(tree.nodes) + 1) // 2 if missing == FRACTIONAL else 1
    for i in range(len(rows)):
        if visits + most > len(leaves):
            return i, visits
        # The list is also the queue: a fork appends its right branch.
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
