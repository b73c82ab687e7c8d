"""Growing one large tree on several threads, to the same bytes as on one."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ginitree.growing.grower import Grower, GrowingNode
from ginitree.growing.problem import Problem
from ginitree.kernels import layout
from ginitree.kernels.layout import Tree
from ginitree.progress import Meter, Progress
from ginitree.threads import in_order
from ginitree.tree import operations

# Below this many cells, joining the branches costs more than a second thread saves.
_WORTH_BRANCHES = 600_000


class _Stump(NamedTuple):
    """A leaf that is yet to be grown, and its place among the nodes of all parts so far."""

    place: int
    node: GrowingNode


def can_branch(problem: Problem) -> bool:
    """Whether it pays, and each branch grows as it would with the others beside it."""
    rules = problem.rules
    return bool(
        problem.threads > 1
        and len(problem) * rules.n_features >= _WORTH_BRANCHES
        and (problem.params.selection, problem.params.growth) == ("gain", "greedy")
        and rules.max_depth > 1
        and rules.max_leaves == 0
        and rules.missing != layout.FRACTIONAL
    )


def grow_in_branches(problem: Problem, seed: int, progress: Progress | None) -> Tree:
    """In rounds: each grows the leaves of the one before, down to a smaller size of node."""
    grower, weights, size = Grower(problem), problem.target.weights, len(problem)
    rules, meter = problem.rules_for(weights), Meter(progress, size, end=1.0)

    def grow(stump: _Stump) -> tuple[Tree, list[_Stump]]:
        rows, seed, depth = stump.node
        # Small branches are finished at once.
        floor = pause if len(rows) > size / 64 else 0
        own = replace(rules, min_rows_split=max(rules.min_rows_split, floor))
        grower.start(own, rows, weights, seed, depth=depth)
        advance = meter.task(0 if floor else len(rows))
        grower.run(advance)
        advance(1.0)
        part = operations.copied(grower.finish())
        nodes = part.nodes
        held = (nodes["left"] == 0) & (nodes["rows"] < floor) & (nodes["rows"] > 1)
        held &= nodes["depth"] < rules.max_depth
        return part, [_Stump(at, grower.growing_node(at)) for at in np.flatnonzero(held).tolist()]

    root = GrowingNode(np.arange(size, dtype=np.uint32), seed, 0)
    parts: list[Tree] = []
    places, waiting, count = [], [_Stump(0, root)], 0
    for pause in (0.6 * size, 0.5 * size / problem.threads, 0):  # noqa: B007 - `grow` reads it.
        stumps, waiting = sorted(waiting, key=lambda stump: -len(stump.node.rows)), []
        places += [stump.place for stump in stumps]
        for part, later in in_order(grow, stumps, problem.threads, ahead=len(stumps)):
            waiting += [stump._replace(place=count + stump.place) for stump in later]
            parts.append(part)
            count += len(part.nodes)
    return operations.grafted(parts, places[1:])
