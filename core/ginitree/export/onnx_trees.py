"""The attributes of ONNX's TreeEnsembleRegressor, which here only finds each tree's leaf.

Its thresholds can be float64, but its output is float32. So each leaf gives the number of a row
in a float64 table. A node becomes a chain of comparisons: each sends a row to a child or on to
the next, and the last sends the rest to a default child.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ginitree import trees
from ginitree.export.joined import Integers, Joined, run_owners
from ginitree.kernels.layout import LEFT, RIGHT, UNDECIDED, Floats, Tree

MODES = (b"LEAF", b"BRANCH_LEQ", b"BRANCH_GT", b"BRANCH_EQ")
_LEAF, _AT_MOST, _ABOVE, _EQUAL = range(4)

# ONNX Runtime merges comparisons with codes from 1 to 64 where their subtrees look alike. That
# overlooks the side of a gap, and breaks the chains of surrogates, so the codes start higher.
GAP_CODE, FIRST_CODE = 100, 101


class _Comparisons(NamedTuple):
    split: Integers
    mode: Integers
    value: Floats
    side: Integers  # Where a row goes if the comparison holds.
    takes_nan: NDArray[np.bool_]


def ensemble_columns(joined: Joined, leaf_rows: Integers) -> dict[str, np.ndarray]:
    """By attribute name. `nodes_modes` indexes MODES."""
    tree, nodes = joined.tree, joined.tree.nodes
    owners = run_owners(nodes["n_splits"])
    found, defaults = _comparisons(tree, owners)
    node = owners[found.split]
    lengths = np.maximum(np.bincount(node, minlength=len(nodes)), 1)
    firsts, slot_nodes = trees.starts(lengths), run_owners(lengths)
    left = nodes["left"].astype(np.int64)
    branch = left[slot_nodes] > 0
    tree_ids = joined.owners[slot_nodes]
    bases = firsts[joined.roots][tree_ids]
    ids = np.arange(len(slot_nodes)) - bases

    def spread(column: np.ndarray) -> np.ndarray:
        result = np.zeros(len(ids), column.dtype)
        result[branch] = column
        return result

    last = np.diff(node, append=-1) != 0
    otherwise = firsts[left[node] + defaults[found.split]] - bases[branch]
    return {
        "nodes_treeids": tree_ids,
        "nodes_nodeids": ids,
        "nodes_featureids": spread(tree.splits["feature"][found.split]),
        "nodes_modes": spread(found.mode),
        "nodes_values_as_tensor": spread(found.value),
        "nodes_truenodeids": spread(firsts[left[node] + found.side] - bases[branch]),
        "nodes_falsenodeids": spread(np.where(last, otherwise, ids[branch] + 1)),
        "nodes_missing_value_tracks_true": spread(found.takes_nan.astype(np.int64)),
        "target_treeids": tree_ids[~branch],
        "target_nodeids": ids[~branch],
        "target_ids": tree_ids[~branch],
        "target_weights_as_tensor": leaf_rows[left == 0].astype(np.float64),
    }


def _comparisons(tree: Tree, owners: Integers) -> tuple[_Comparisons, Integers]:
    """The comparisons in order, and by split the default side of its node."""
    splits, levels = tree.splits, tree.levels.astype(np.int64)
    threshold, others, reverse, missing, n_levels = (
        np.ascontiguousarray(splits[name])
        for name in ("threshold", "others", "reverse", "missing", "n_levels")
    )
    numeric, alone = n_levels == 0, tree.nodes["n_splits"][owners] == 1
    rest = np.where(others == UNDECIDED, missing, others)
    last_resort = missing[tree.nodes["first_split"][owners]]
    defaults = np.where(alone, np.where(numeric, RIGHT, rest), last_resort).astype(np.int64)
    lists = run_owners(n_levels)
    wanted = ~alone[lists] | (levels & 1 != defaults[lists])
    lists, levels = lists[wanted], levels[wanted]
    gaps_part = alone & ~numeric & (missing != defaults)
    # Both children must be named, even if no row can reach one.
    idle = ~numeric & ~gaps_part & (np.bincount(lists, minlength=len(splits)) == 0)

    def group(where: np.ndarray, mode: int, value: object, side: object) -> _Comparisons:
        at = np.flatnonzero(where)
        value, side = (np.broadcast_to(np.asarray(v), where.shape)[at] for v in (value, side))
        takes_nan = (alone & numeric & (missing == LEFT))[at]
        return _Comparisons(at, np.full(len(at), mode), value, side ^ reverse[at], takes_nan)

    groups = [
        group(numeric, _AT_MOST, threshold, LEFT),
        group(numeric & ~alone, _ABOVE, threshold, RIGHT),
        group(gaps_part, _EQUAL, GAP_CODE, missing),
        group(idle, _EQUAL, 0, 1 - defaults),
        _Comparisons(
            lists,
            np.full(len(lists), _EQUAL),
            (levels >> 1) + float(FIRST_CODE),
            (levels & 1) ^ reverse[lists],
            np.zeros(len(lists), bool),
        ),
        group(~numeric & ~alone & (others != UNDECIDED), _ABOVE, GAP_CODE, others),
    ]
    columns = [np.concatenate(column) for column in zip(*groups, strict=True)]
    order = np.argsort(columns[0], kind="stable")
    return _Comparisons(*(column[order] for column in columns)), defaults
