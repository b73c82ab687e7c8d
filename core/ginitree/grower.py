"""Steering the grow kernel: its memory, its pauses, and the tree that it leaves."""

import math
import threading
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import DTypeLike

from ginitree import trees
from ginitree.kernels import grow as kernel
from ginitree.kernels import layout
from ginitree.kernels.categorical import FEW_LEVELS
from ginitree.kernels.layout import Floats, Growth, Indexes, Loaded, Scratch, Table, Tree
from ginitree.kernels.null import shuffled_gains
from ginitree.kernels.numeric import MAX_BUCKETS, MAX_SEGMENTS
from ginitree.kernels.structure import send_gaps_to_heavier
from ginitree.kernels.tally import BANKS
from ginitree.problem import Problem

Progress = Callable[[float], None]

# The cells searched between two reports of progress: some tens of milliseconds.
_CELLS_A_TURN = 10_000_000
_MARGIN = 128


def _zeros(shape: int | tuple[int, int], dtype: DTypeLike = np.float64) -> np.ndarray:
    """With margins. Threads that write to one line of the cache would each run at half speed."""
    size = np.dtype(dtype).itemsize * (shape if isinstance(shape, int) else math.prod(shape))
    return np.ndarray(shape, dtype, np.zeros(size + 2 * _MARGIN, np.uint8).data, _MARGIN)


def new_table(statistics: int, columns: int) -> Table:
    shape = (statistics, columns)
    vectors = (_zeros(columns) for _ in range(5))
    return Table(_zeros(shape), _zeros(shape), _zeros(shape), _zeros(statistics), *vectors)


class Grower(threading.local):
    """Grows a problem's trees one after another. Each thread gets buffers of its own."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.data, self.rules = problem, problem.data, problem.rules.copy()
        features, size = problem.data.features, len(problem)
        n_classes = len(problem.data.leaf_factor)
        statistics = layout.CLASSES + max(n_classes, 2)
        levels = 1 + int(features["gap"].max(initial=0, where=features["kind"] != layout.NUMERIC))
        # The odd 8 keeps the table's rows from landing on the same lines of the cache.
        columns = max(MAX_BUCKETS, 2 * levels, 2**FEW_LEVELS) + 8
        self._fractional = problem.params.missing == "fractional"

        def indexes(count: int) -> Indexes:
            return _zeros(count, np.uint32)

        self.table = new_table(statistics, columns)
        self.node = Loaded(
            state=_zeros(1, layout.NODE_STATE),
            total=_zeros(statistics + 1),
            weight=_zeros(size),
            slot=indexes(size),
            deviation=_zeros(0 if n_classes else size),
            share=_zeros(size if self._fractional else 0),
            class_weight=_zeros(BANKS * n_classes),
            classes=indexes(n_classes),
            class_slot=indexes(n_classes),
        )
        self.work = Scratch(
            choices=_zeros(2, layout.CHOICE),
            best_levels=indexes(levels),
            features=indexes(len(features)),
            constant=_zeros(len(features), layout.SEGMENT),
            ranks=indexes(size),
            bucket=indexes(size),
            positions=np.arange(max(size, len(features)), dtype=np.uint32),
            pool=indexes(size),
            spare=indexes(size),
            segments=_zeros(min(size, MAX_SEGMENTS) + 1, layout.SEGMENT),
            bases=_zeros((min(size, MAX_SEGMENTS) + 1, statistics)),
            level=indexes(columns),
            order=indexes(columns),
            lookup=indexes(columns),
            sides=_zeros((2, size), np.uint8),
            gaps=_zeros(statistics),
            direction=_zeros(statistics),
            keys=_zeros(columns),
            merged=indexes(columns),
            agreement=_zeros(len(features)),
            known=indexes(size if problem.params.missing == "surrogate" else 0),
        )
        room = size + 64  # Memory is only taken where it is written.
        self.tree = Tree(
            _zeros(room, layout.NODE),
            _zeros(room, layout.SPLIT),
            indexes(room),
            _zeros(room, layout.VALUE),
        )
        empty = np.empty(0)
        spans = _zeros(room, layout.SPAN)
        self.growth = Growth(
            _zeros(1, layout.COUNTS), spans, indexes(room), indexes(0), empty, empty
        )

    def grow(self, weights: Floats, seed: int, progress: Progress | None = None) -> Tree:
        """A tree on the rows whose weight is above zero."""
        if self.problem.params.selection != "gain":
            from ginitree.selection import grow_by_tests  # It brings in scipy, which is slow.

            return grow_by_tests(self, weights, seed, progress)
        self.start(np.flatnonzero(weights > 0), weights, seed)
        self.run(progress)
        return self.finish()

    def run(self, progress: Progress | None) -> None:
        counts = self.growth.counts[0]
        size = counts.rows
        while self.advance(_CELLS_A_TURN):
            if progress:
                progress(min(counts.settled / size, 1.0))

    def start(
        self, rows: np.ndarray, weights: Floats, seed: int, shares: Floats | None = None
    ) -> None:
        """Make the root. With fractional routing, `shares` is how much of each row is there."""
        problem, rows = self.problem, rows.astype(np.uint32)
        if not self._fractional:
            shares = np.empty(0)
        else:
            shares = np.ones(len(rows)) if shares is None else shares[rows]
        self.growth = self.growth._replace(rows=rows, shares=shares, weights=weights)
        self.growth.counts[0] = (1, 0, 0, 0, 0, 0, len(rows), 0.0)
        self.growth.spans[0] = (0, len(rows), 0, 0, seed, 0.0)
        self.tree.nodes[0].depth = 0
        self.work.features[:] = self.work.positions[: len(self.work.features)]
        self.work.constant["end"] = 0
        if least := problem.params.min_impurity_decrease:
            factors = problem.split_weights(rows) / problem.target.weights[rows]
            self.rules[0].min_gain = least * (factors * weights[rows]).sum()

    def advance(self, cells: int) -> bool:
        """Search about this many cells, and at least one node. Returns whether work remains."""
        while True:
            status = kernel.grow(
                self.data,
                self.rules,
                self.node,
                self.table,
                self.work,
                self.tree,
                self.growth,
                cells,
            )
            if status in (kernel.DONE, kernel.PAUSED):
                return status == kernel.PAUSED
            self._make_room(status)
            if cells > 1:  # The budget starts afresh, so give the caller its turn.
                return True

    def finish(self) -> Tree:
        tree = self.filled()
        if self.rules[0].max_leaves:
            tree = trees.drop_unused(tree)
        if self.problem.fills is not None:
            trees.send_gaps_like(tree, self.problem.fills)
        send_gaps_to_heavier(tree)
        return tree

    def best_of_feature(
        self, feature: int, rows: np.ndarray, weights: Floats, shares: Floats | None = None
    ) -> Tree | None:
        """One feature's best split of some rows, whatever would stop a node from being split.

        Only the root is opened, so its rows stay loaded.
        """
        self.start(rows, weights, 0, shares)
        rules = self.rules[0]
        self.work.features[0], rules.n_features, rules.max_features = feature, 1, 1
        rules.max_depth, rules.min_rows_split, rules.min_gain = 1, 0.0, -np.inf
        rules.random_cuts, rules.count_rows, rules.max_surrogates = False, True, 0
        self.advance(1)
        tree = self.filled()
        return tree if len(tree.splits) else None

    def shuffled_gains(
        self, rows: Indexes, weights: Floats, features: Sequence[int], shuffles: int, seed: int
    ) -> Floats:
        """(1 + shuffles, features): the best gains as they are, then with shuffled targets."""
        out, drawn = np.empty((1 + shuffles, len(features))), np.array(features, np.uint32)
        self.node.state[0].random = seed
        self.work.constant["end"] = 0
        shuffled_gains(
            self.data, self.rules, self.node, self.table, self.work, rows, weights, drawn, out
        )
        return out

    def filled(self) -> Tree:
        counts = self.growth.counts[0]
        parts = zip(Tree._fields, self.tree, strict=True)
        return Tree(*(trees.copy_records(part[: counts[name]]) for name, part in parts))

    def _make_room(self, status: int) -> None:
        def doubled(array: np.ndarray) -> np.ndarray:
            larger = np.zeros(2 * len(array), array.dtype)
            larger.view(np.uint8)[: array.nbytes] = array.view(np.uint8)
            return larger

        if status == kernel.NEEDS_ROWS:
            self._repack_rows()
            return
        name = Tree._fields[status - kernel.NEEDS_NODES]
        self.tree = self.tree._replace(**{name: doubled(getattr(self.tree, name))})
        if status == kernel.NEEDS_NODES:
            spans, frontier = doubled(self.growth.spans), doubled(self.growth.frontier)
            self.growth = self.growth._replace(spans=spans, frontier=frontier)

    def _repack_rows(self) -> None:
        """Keep only the rows of unfinished nodes, with room after them for more children."""
        growth, counts = self.growth, self.growth.counts[0]
        waiting = growth.spans[counts.opened : counts.nodes]
        frontier = [growth.spans[node] for node in growth.frontier[: counts.frontier]]
        ranges = [(span, "start", "end") for span in (*waiting, *frontier)]
        ranges += [(span, "right_start", "right_end") for span in frontier]
        room = 4 * (len(self.problem) + sum(span[end] - span[start] for span, start, end in ranges))
        rows, shares, used = np.empty(room, np.uint32), np.empty(room), 0
        for span, start, end in ranges:
            old = slice(span[start], span[end])
            new = slice(used, used := used + old.stop - old.start)
            rows[new], shares[new] = growth.rows[old], growth.shares[old]
            span[start], span[end] = new.start, new.stop
        counts.rows, self.growth = used, growth._replace(rows=rows, shares=shares)
        self.work.constant["end"] = 0
