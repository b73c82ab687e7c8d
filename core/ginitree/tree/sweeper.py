"""Lays trees out for `kernels/sweep.py`, and judges when that kernel is the faster one."""

from collections.abc import Sequence
from math import ceil

import numpy as np

from ginitree.kernels import sweep as kernel
from ginitree.kernels.compiler.arguments import typed_once
from ginitree.kernels.compiler.byte_vectors import BLOCK_ROWS
from ginitree.kernels.compiler.simd import VECTOR_SIZE
from ginitree.kernels.layout import Floats, Indexes, Records, Tree
from ginitree.kernels.predict import Packed, add_outputs, output_places
from ginitree.kernels.sweep import GROUP_TREES, LEVELS, MAX_PLACES, Room, Sweep
from ginitree.kernels.sweep_tables import room_for, tabulate
from ginitree.tree.joined import Integers, joined_parts, run_owners
from ginitree.tree.operations import starts

# Rough times, where one step of one row down a tree takes 1. The last is that of handing a row
# from the top of a tree to `descend`.
_MOVE, _SEARCH_STEP, _COLUMN_CELL, _DEEP_TREE = 1.0, 0.25, 0.1, 2.0
# Those of adding a leaf's outputs, and of the steps below the top of a deep tree.
_LEAF, _DEEP_STEPS = 0.3, 8.0
# A tree with at most this many moves is swept whole, because its leaves are then quicker to add.
_WHOLE_MOVES = 400
# In a larger tree, a split must have this share of the rows for each of its moves.
_LEAST_SHARE = 1 / 128
_BUCKETS_A_THRESHOLD = 4
_ROUND = 3
_COLUMN_BYTES = 2**18
# A deep tree is read from memory again for each call, so such calls get this many times the rows.
_DEEP_CALL = 4
_CACHE_LINE = 64
_PLACES = GROUP_TREES * BLOCK_ROWS


class Sweeper:
    """`n_levels` is each feature's number of categories, and `width` the number of outputs."""

    def __init__(
        self, trees: Sequence[Tree], packed: Packed, n_levels: Indexes, width: int
    ) -> None:
        drafts, steps, counts, saved = _drafted(trees, packed, n_levels)
        inputs, thresholds, buckets, columns, moves = _moves(drafts, n_levels)
        tops = np.zeros(len(counts), kernel.TOP)
        for name, sizes in zip(("move", "place"), counts.T, strict=True):
            tops[f"first_{name}"], tops[f"end_{name}"] = starts(sizes), np.cumsum(sizes)
        steps = steps[_tabulated(moves, tops)]
        self._n_moves = int((tops["end_move"] - tops["first_move"]).sum())
        self._packed, self._width = typed_once(packed), width
        is_leaf = packed.steps["left"][steps] == steps
        kinds, outputs, numbers, vectors = self._leaves(tops, steps, is_leaf)
        order, groups = _grouped(kinds, outputs)
        has_levels = bool((columns["kind"] == LEVELS).any())
        sweep = Sweep(
            *(inputs, thresholds, buckets, columns, moves, tops[order], groups),
            *(steps, (~is_leaf).view(np.uint8), numbers, vectors, has_levels, _ROUND),
        )
        self._sweep, self._n_deep = typed_once(sweep), int(np.sum(kinds == kernel.STEPS))
        searches = float(np.log2(inputs["window"]).sum()) + 4 * len(inputs)
        work = _SEARCH_STEP * searches + _COLUMN_CELL * len(columns) + _DEEP_TREE * self._n_deep
        self._row_gain = saved - work
        work += _LEAF * len(tops) + _DEEP_STEPS * self._n_deep
        # About how long a row takes, in steps.
        self.row_work = work + _MOVE * self._n_moves / BLOCK_ROWS

    def _leaves(
        self, tops: Records, steps: Indexes, is_leaf: np.ndarray
    ) -> tuple[Integers, Integers, Floats, Floats]:
        """Each tree's kind of group and its output, and then the fields `numbers` and `vectors`."""
        packed, firsts = self._packed, tops["first_place"].astype(np.int64)
        sizes = tops["end_place"] - firsts
        first, count = output_places(packed.steps["bits"][steps].view(np.int64))
        found = packed.outputs[first * is_leaf]
        outputs = found["label"][firsts].astype(np.int64)
        is_alike = (count == 1) & (found["label"] == np.repeat(outputs, sizes))
        padded = ceil(self._width / VECTOR_SIZE) * VECTOR_SIZE
        # Vectors that are mostly zeros would waste memory and time.
        is_dense = padded * sizes <= VECTOR_SIZE * np.add.reduceat(count * is_leaf, firsts)
        kinds = np.select(
            [
                ~np.logical_and.reduceat(is_leaf, firsts),
                np.logical_and.reduceat(is_alike, firsts),
                is_dense,
            ],
            [kernel.STEPS, kernel.NUMBERS, kernel.VECTORS],
            kernel.STEPS,
        )
        has_vectors = kinds == kernel.VECTORS
        leaves = steps[np.repeat(has_vectors, sizes)]
        vectors = _aligned((1 + len(leaves)) * padded * 8).view(np.float64).reshape(-1, padded)
        vectors[:] = 0
        rows = np.arange(1, len(vectors), dtype=np.uint32)
        add_outputs(packed, 0, rows, leaves, np.ones(len(rows)), vectors)
        tops["first_vector"] = (1 + starts(sizes * has_vectors)) * padded // VECTOR_SIZE
        self._room_width = padded if len(leaves) else self._width
        return kinds, outputs, np.ascontiguousarray(found["amount"]), vectors.ravel()

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self._sweep[:-2])

    def most_rows(self, usual: int) -> int:
        """For one call, in whole blocks whose columns fit in the cache."""
        rows = min(usual, _COLUMN_BYTES // max(len(self._sweep.columns), 1))
        return max(rows * (_DEEP_CALL if self._n_deep else 1) // BLOCK_ROWS, 1) * BLOCK_ROWS

    def pays(self, rows: int) -> bool:
        """A block of rows costs the same moves, however few rows it has."""
        return rows * self._row_gain > ceil(rows / BLOCK_ROWS) * self._n_moves * _MOVE

    def add_trees(self, matrix: Floats, out: Floats) -> None:
        """Fill `out`, which is all zero, with the sums of the trees' outputs."""
        shape = ceil(len(matrix) / BLOCK_ROWS), len(self._sweep.columns) * BLOCK_ROWS
        both = _aligned(_PLACES + shape[0] * shape[1])
        places = both[:_PLACES]
        room = Room(
            both[_PLACES:].reshape(shape),
            places,
            places.view(np.uint32),
            np.empty(GROUP_TREES * MAX_PLACES),
            np.empty(_PLACES, np.uint32),
            np.empty((3, kernel.STRAGGLERS + BLOCK_ROWS), np.uint32),
            np.empty(len(matrix), np.uint32),
        )
        sums = out if self._room_width == self._width else np.zeros((len(out), self._room_width))
        kernel.sweep_trees(self._sweep, self._packed, matrix.ravel(), room, sums)
        if sums is not out:
            out[:] = sums[:, : self._width]


def _aligned(size: int) -> np.ndarray:
    """Bytes that start a cache line, so that no vector lies across two."""
    room = np.empty(size + _CACHE_LINE, np.uint8)
    return room[-room.__array_interface__["data"][0] % _CACHE_LINE :][:size]


def _drafted(
    trees: Sequence[Tree], packed: Packed, n_levels: Indexes
) -> tuple[Records, Indexes, Integers, float]:
    """The drafts, each place's step, each tree's moves and places, and the steps saved a row."""
    parts, saved = [], 0.0
    for first, joined in joined_parts(trees):
        (nodes, splits, *_), roots = joined
        bounds = np.append(roots, len(nodes))
        columns = n_levels[splits["feature"]] // kernel.LEVELS_A_COLUMN + 1
        most = np.append(0, np.cumsum(np.minimum(splits["n_levels"] + 1, columns), dtype=np.int64))
        most = np.diff(most[np.append(nodes["first_split"][roots[1:]], len(splits))], prepend=0)
        is_whole = (np.diff(bounds) < 2 * MAX_PLACES) & (most <= _WHOLE_MOVES)
        least_rows = np.zeros(len(roots))
        for tree in np.flatnonzero(~is_whole):
            least_rows[tree] = _least_rows(nodes[bounds[tree] : bounds[tree + 1]])
        drafts, nodes_at = np.empty(most.sum(), kernel.DRAFT), np.empty(len(nodes), np.uint32)
        counts, places = (
            np.empty((len(roots), 2), np.uint32),
            np.full(len(nodes), MAX_PLACES, np.uint32),
        )
        saved += kernel.draft_moves(
            joined.tree,
            bounds.astype(np.uint32),
            least_rows,
            n_levels,
            places,
            drafts,
            nodes_at,
            counts,
        )
        n_moves, n_places = counts.sum(axis=0).tolist()
        parts.append((drafts[:n_moves].copy(), nodes_at[:n_places] + packed.roots[first], counts))
    drafts, steps, counts = map(np.concatenate, zip(*parts, strict=True))
    return drafts, steps, counts.astype(np.int64), saved


def _tabulated(moves: Records, tops: Records) -> Indexes:
    """Makes tables of the tops that gain by it. Returns the old place of each new one."""
    places = np.empty(room_for(int(tops["end_place"][-1])), np.uint32)
    spare = np.empty(8, np.uint32), np.empty(len(moves), np.uint8)
    return places[: tabulate(moves, tops, *spare, places)]


def _least_rows(nodes: Records) -> float:
    """The rows that a large tree's split needs. Of too many such splits, the largest are taken."""
    least = _LEAST_SHARE * float(nodes["rows"][0])
    rows = np.sort(nodes["rows"][(nodes["rows"] >= least) & (nodes["left"] > 0)])
    return float(rows[1 - MAX_PLACES]) if len(rows) >= MAX_PLACES else least


def _moves(drafts: Records, n_levels: Indexes) -> tuple[Records, Floats, Indexes, Records, Records]:
    """The fields `inputs`, `thresholds`, `buckets`, `columns` and `moves`."""
    feature, value = drafts["feature"].astype(np.int64), drafts["value"]
    is_numeric = drafts["kind"] != LEVELS
    # One key holds a feature and a threshold, so that one sort ranks the thresholds of them all.
    values, value_ranks = np.unique(value[is_numeric], return_inverse=True)
    keys, ranks = np.unique(feature[is_numeric] << 32 | value_ranks, return_inverse=True)
    ranks -= np.searchsorted(keys, feature[is_numeric] << 32)
    limits, first = np.zeros(len(drafts), np.int64), np.where(is_numeric, 0, value).astype(np.int64)
    limits[is_numeric] = ranks % kernel.THRESHOLDS_A_COLUMN
    first[is_numeric] = ranks - limits[is_numeric]

    moves = np.zeros(len(drafts), kernel.MOVE)
    found, moves["column"] = np.unique(
        feature << 34 | first << 2 | drafts["kind"], return_inverse=True
    )
    moves["limit"] = limits - 128 * is_numeric
    for name in ("mask", "source", "target"):
        moves[name] = drafts[name]
    columns = np.zeros(len(found), kernel.COLUMN)
    columns["kind"], columns["first"] = found & 3, found >> 2 & 0xFFFFFFFF

    used, counts = np.unique(found >> 34, return_counts=True)
    inputs = np.zeros(len(used), kernel.INPUT)
    inputs["feature"], inputs["size"] = used, n_levels[used]
    inputs["first_column"], inputs["end_column"] = starts(counts), np.cumsum(counts)
    sizes = np.diff(np.searchsorted(keys, used << 32), append=len(keys))
    return inputs, *_searches(inputs, values[keys & 0xFFFFFFFF], sizes), columns, moves


def _searches(inputs: Records, values: Floats, sizes: Integers) -> tuple[Floats, Indexes]:
    """The fields `thresholds` and `buckets`. `values` has `sizes` thresholds for each input."""
    firsts, owners, is_numeric = starts(sizes), run_owners(sizes), sizes > 0
    # A window is at most twice an input's thresholds, and may start after the last of them.
    inputs["first_threshold"] = 3 * firsts
    thresholds = np.full(3 * len(values), np.inf)
    thresholds[2 * firsts[owners] + np.arange(len(values))] = values
    n_buckets = _BUCKETS_A_THRESHOLD * sizes
    inputs["first_bucket"], inputs["size"][is_numeric] = starts(n_buckets), n_buckets[is_numeric]
    # The outermost thresholds may be infinite or far out. They fall into the end buckets.
    inner = np.minimum(sizes // 64 + 1, (sizes - 1) // 2)
    low, high = (values[at[is_numeric]] for at in (firsts + inner, firsts + sizes - 1 - inner))
    with np.errstate(all="ignore"):
        scale = n_buckets[is_numeric] / (high - low)
    inputs["low"][is_numeric] = np.nan_to_num(low)
    inputs["scale"][is_numeric] = np.where(np.isfinite(scale), scale, 0.0)
    buckets = np.zeros(n_buckets.sum(), np.uint32)
    kernel.fill_buckets(inputs, sizes.astype(np.uint32), thresholds, buckets)
    return thresholds, buckets


def _grouped(kinds: Integers, outputs: Integers) -> tuple[Integers, Records]:
    """The order of the trees, and their groups.

    Neighbouring trees that each add to one output are sorted by it, which changes no sum.
    """
    outputs = outputs * (kinds == kernel.NUMBERS)
    keys = np.cumsum(np.diff(kinds, prepend=-1) != 0) << 32 | outputs
    order = np.argsort(keys, kind="stable")
    runs = np.unique(keys, return_counts=True)[1]
    firsts = np.flatnonzero(
        (np.arange(len(keys)) - starts(runs)[run_owners(runs)]) % GROUP_TREES == 0
    )
    groups = np.zeros(len(firsts), kernel.GROUP)
    groups["kind"], groups["output"] = kinds[order[firsts]], outputs[order[firsts]]
    groups["first_top"], groups["n_tops"] = firsts, np.diff(firsts, append=len(keys))
    return order, groups
