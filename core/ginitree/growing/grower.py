"""Runs the grow kernel: owns its buffers, enlarges them, and pauses it to report progress.

A strategy decides how the tree is grown. It calls `start`, then either `run` for the whole tree or
`step` for one node at a time, and then `finish`.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from ginitree.growing import buffers
from ginitree.growing.problem import Problem
from ginitree.growing.rules import Rules
from ginitree.kernels import grow as kernel
from ginitree.kernels.layout import COUNTS, Floats, Indexes, Tree
from ginitree.kernels.split.null import shuffled_gains
from ginitree.kernels.structure import send_missing_to_heavier
from ginitree.progress import Progress
from ginitree.tree import operations

# The cells searched between two reports of progress: some tens of milliseconds.
_CELLS_A_TURN = 10_000_000
# A branch is sparse with this share of the rows of a table that does not fit in the cache.
_SPARSE_SHARE = 1 / 5
_CACHE_BYTES = 2_500_000
# From the fields of `Growth.counts` to the lengths of the tree's arrays.
_sizes = itemgetter(*map(list(COUNTS.fields or ()).index, Tree._fields))


# From a grower, the rows' weights, a seed, and whether the tree will meet only the table's rows.
Strategy = Callable[["Grower", Floats, int, bool, Progress | None], Tree]


class GrowingNode(NamedTuple):
    """What is known of a node only while its tree grows."""

    rows: Indexes
    seed: int
    depth: int


def grow_by_gain(
    grower: Grower, weights: Floats, seed: int, table_only: bool, progress: Progress | None
) -> Tree:
    """CART's own strategy, in which each node takes the split with the best gain."""
    rules = grower.problem.rules_for(weights)
    grower.start(replace(rules, table_only=True) if table_only else rules, None, weights, seed)
    grower.run(progress)
    return grower.finish()


class Grower(threading.local):
    """Grows a problem's trees one after another. Each thread gets buffers of its own."""

    def __init__(self, problem: Problem, strategy: Strategy = grow_by_gain) -> None:
        self.problem, self.data, self._strategy = problem, problem.data, strategy
        self._rules, self._ones = problem.rules, np.empty(0)
        self.node, self.table, self.work = buffers.for_searching(problem)
        self.tree, self.growth = buffers.for_growing(len(problem))
        self._fractional = problem.params.missing == "fractional"

    @property
    def rules(self) -> Rules:
        """Those that the last tree was started with."""
        return self._rules

    def grow(
        self,
        weights: Floats,
        seed: int,
        progress: Progress | None = None,
        *,
        table_only: bool = False,
    ) -> Tree:
        """A tree on the rows whose weight is above zero.

        With `table_only` it will meet no other rows than the table's, and needs fewer surrogates.
        """
        return operations.copied(self._strategy(self, weights, seed, table_only, progress))

    def grow_in_place(self, weights: Floats, seed: int, progress: Progress | None = None) -> Tree:
        """The same in this thread's buffers, where it lasts until the next tree."""
        return self._strategy(self, weights, seed, False, progress)

    def run(self, progress: Progress | None) -> None:
        # A field of the array is far quicker to reach than that of one record.
        counts = self.growth.counts
        size = counts["rows"].item()
        self._run(lambda: progress and progress(min(counts["settled"].item() / size, 1.0)))

    def _run(self, report: Callable[[], object]) -> None:
        counts, sparse = self.growth.counts, self._sparse_rows()
        while True:
            counts["sparse"] = sparse
            if (status := self._advance(self._rules, _CELLS_A_TURN)) == kernel.DONE:
                return
            if status == kernel.SPARSE:
                with self._on_a_copy():
                    self._run(report)
            report()

    def _sparse_rows(self) -> int:
        data, rules, rows = self.data, self._rules, len(self.growth.weights)
        # A copy takes every feature, so it is worth less if a node reads only some of them.
        unread = 1 if rules.max_surrogates else rules.n_features / rules.max_features
        size = data.ranks8.nbytes + data.ranks16.nbytes + data.ranks32.nbytes + 12 * rows
        pays = unread <= 10 and size > _CACHE_BYTES * max(unread / 4, 1)
        in_one_piece = rules.max_leaves == 0 and not self._fractional
        return int(rows * _SPARSE_SHARE) if pays and in_one_piece else 0

    @contextmanager
    def _on_a_copy(self) -> Iterator[None]:
        """Give the next branch a table of its own rows.

        In the whole table they lie so far apart that reading each rank would be a cache miss.
        """
        data, growth, counts = self.data, self.growth, self.growth.counts
        outside, waiting = counts["outside"].item(), counts["frontier"].item() - 1
        span = growth.spans[growth.frontier[waiting]]
        rows = growth.rows[span["start"] : span["right_end"]]
        own, weights = rows.copy(), np.empty(len(rows))
        self.data = data._replace(
            ranks8=np.empty((len(data.ranks8), len(rows)), np.uint8),
            ranks16=np.empty((len(data.ranks16), len(rows)), np.uint16),
            ranks32=np.empty((len(data.ranks32), len(rows)), np.uint32),
            labels=np.empty_like(data.labels[: len(rows)]),
            targets=np.empty_like(data.targets[: len(rows)]),
        )
        kernel.copy_rows(data, growth.weights, own, self.data, weights)
        self.growth = growth._replace(weights=weights)
        rows[:], counts["outside"] = self.work.positions[: len(rows)], waiting
        try:
            yield
        finally:
            self.data, self.growth = data, self.growth._replace(weights=growth.weights)
            rows[:], counts["outside"] = own.take(rows), outside

    def start(
        self,
        rules: Rules,
        rows: np.ndarray | None,
        weights: Floats,
        seed: int,
        *,
        shares: Floats | None = None,
        depth: int = 0,
    ) -> None:
        """Make the root, of these rows or else of all that have weight.

        With fractional routing, `shares` is how much of each row is there. A `depth` above 0 makes
        the tree a branch of another.
        """
        self._rules, work, chosen = rules, self.work, -1 if rows is None else len(rows)
        rows = np.empty(len(weights), np.uint32) if rows is None else rows.astype(np.uint32)
        growth = self.growth._replace(rows=rows, weights=weights)
        kernel.start_tree(
            work.features,
            work.constant,
            work.screen.histograms,
            self.tree.nodes,
            growth,
            np.uint64(seed),
            chosen,
        )
        self.growth = growth
        if self._fractional:
            rows = rows[: growth.counts[0].rows]
            shares = np.ones(len(rows)) if shares is None else shares[rows]
            self.growth = growth._replace(rows=rows, shares=shares)
        if depth:
            self.tree.nodes[0].depth = depth

    def growing_node(self, index: int) -> GrowingNode:
        """Its rows are a view. Once the node has a split, they are those that go left."""
        span = self.growth.spans[index]
        rows = self.growth.rows[span.start : span.end]
        return GrowingNode(rows, int(span.seed), int(self.tree.nodes[index].depth))

    def step(self, rules: Rules, features: Sequence[int] = ()) -> bool:
        """Search the next node under `rules`, which hold for it alone. True if work remains.

        `features` are put first in the list from which the node draws.
        """
        self.work.features[: len(features)] = features
        return self._advance(rules, 1) != kernel.DONE

    def _advance(self, rules: Rules, cells: int) -> int:
        """Search about this many cells, and at least one node."""
        # The search for surrogates writes to its record, and other threads share these rules.
        records = rules.records.copy() if rules.max_surrogates else rules.records
        while True:
            status = kernel.grow(
                self.data,
                records,
                self.node,
                self.table,
                self.work,
                self.tree,
                self.growth,
                cells,
            )
            if status < kernel.NEEDS_NODES:
                return status
            self._make_room(status)
            if cells > 1:  # Another call would get a whole new budget, so return first.
                return kernel.PAUSED

    def finish(self) -> Tree:
        tree = self.filled()
        if self._rules.max_leaves:
            tree = operations.drop_unused(tree)
        if self.problem.fills is not None:
            operations.send_missing_like(tree, self.problem.fills)
        send_missing_to_heavier(tree)
        fill = self.problem.leaf_filler
        return fill(tree, self.growth) if fill else tree

    def best_of_feature(
        self, feature: int, rows: np.ndarray, weights: Floats, shares: Floats | None = None
    ) -> Tree | None:
        """One feature's best split of some rows, whatever would stop a node from being split.

        Only the root is opened, so its rows stay loaded.
        """
        self.start(self.problem.rules.for_one_feature, rows, weights, 0, shares=shares)
        self.step(self._rules, [feature])
        return operations.copied(self.filled()) if self.growth.counts["splits"][0] else None

    def shuffled_gains(
        self,
        rules: Rules,
        rows: Indexes,
        features: Sequence[int],
        shuffles: int = 0,
        seed: int = 0,
        *,
        class_factors: bool = True,
    ) -> Floats:
        """The best gains as they are, then with shuffled targets. Shape (1 + shuffles, features).

        Each row weighs 1, times its class's factor unless `class_factors` is false.
        """
        out, drawn = np.empty((1 + shuffles, len(features))), np.array(features, np.uint32)
        data, ones = self.data, self._ones
        if not class_factors:
            data = data._replace(split_factor=np.ones(len(data.split_factor)))
        if len(ones) == 0:
            ones = self._ones = np.ones(len(self.problem))
        self.node.state[0].random = seed
        self.work.constant["end"] = 0
        shuffled_gains(
            data, rules.records, self.node, self.table, self.work, rows, ones, drawn, out
        )
        return out

    def filled(self) -> Tree:
        """The tree so far, in this thread's buffers."""
        nodes, splits, levels, values = _sizes(self.growth.counts.item())
        tree = self.tree
        return Tree(
            tree.nodes[:nodes], tree.splits[:splits], tree.levels[:levels], tree.values[:values]
        )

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
