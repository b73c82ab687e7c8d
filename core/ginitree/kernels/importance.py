"""Corrected importance: the gain of each split, measured with held-out rows.

A node's impurity becomes 1 − Σ p p′, where p is the class shares of its training rows and p′ those
of its held-out rows. The gain is then Σ_child W Σ (p_child − p)(p′_child − p′), which is zero on
average for a useless feature. For regression, p and p′ are means.

`means` (nodes, outputs) holds p. `held_out` (nodes, outputs + 1) holds the held-out rows' sums, and
then their weight. The nodes may be those of several trees, joined end to end.
"""

from typing import NamedTuple

from ginitree.kernels.compiler.jit import entry, inlined
from ginitree.kernels.compiler.references import by_reference
from ginitree.kernels.layout import Floats, Indexes, Records, Tree, record, u32

# A row of the table. Its target y is `amount` times the vector of its `label`. Its part of the
# gains is added to its `batch` times `factor`, which is 0 for most rows of a large table.
ROW = record(label="u4", batch="u4", amount="f8", weight="f8", factor="f8")
# What is worked out for each node. `scale` is W_left W_right / (W W_root), or 0 unless held-out
# rows went both ways. `offset` is p·(p_left − p_right).
TERMS = record(parent="u4", scale="f8", offset="f8")


@by_reference
class Truths(NamedTuple):
    """The targets of the table's rows."""

    rows: Records
    # The vectors of the labels, without their zeros. Label k has the entries from `starts[k]` on.
    starts: Indexes
    entries: Records


@entry
def average_leaves(tree: Tree, factors: Floats, origin: float, out: Floats) -> None:
    """Fill `out`, which must start as zeros, with p.

    For classes, `factors` is what costs multiply each one's weight by. For a number it is empty,
    and p is measured from `origin`.
    """
    for index in range(len(tree.nodes) - 1, -1, -1):
        node, own = tree.nodes[index], out[index]
        if node.left:
            left, right = out[node.left], out[node.left + 1]
            on_left, on_right = tree.nodes[node.left].weight, tree.nodes[node.left + 1].weight
            on_left, on_right = on_left / (on_left + on_right), on_right / (on_left + on_right)
            for k in range(len(own)):
                own[k] = on_left * left[k] + on_right * right[k]
            continue
        values, whole = tree.values[node.first_value : node.first_value + node.n_values], 0.0
        if len(factors) == 0:
            own[0] = values[0].amount - origin
            continue
        for value in values:
            whole += value.amount * factors[value.label]
        for value in values:
            own[value.label] = value.amount * factors[value.label] / whole


@entry
def sum_held_out(
    nodes: Records,
    truths: Truths,
    rows: Indexes,
    leaves: Indexes,
    shares: Floats,
    terms: Records,
    held_out: Floats,
) -> None:
    """Fill `held_out`, which must start as zeros, and give each node's `terms` its parent."""
    last = held_out.shape[1] - 1
    for i in range(len(rows)):
        row, own = truths.rows[rows[i]], held_out[leaves[i]]
        weight = shares[i] * row.weight
        own[last] += weight
        for j in range(truths.starts[row.label], truths.starts[u32(row.label + 1)]):
            own[truths.entries[j].label] += weight * row.amount * truths.entries[j].amount
    for index in range(len(nodes) - 1, -1, -1):
        left = nodes[index].left
        if left:
            terms[left].parent = terms[left + 1].parent = index
            own, one, other = held_out[index], held_out[left], held_out[left + 1]
            for k in range(len(own)):
                own[k] = one[k] + other[k]


@entry
def add_gains(
    tree: Tree,
    roots: Indexes,
    means: Floats,
    held_out: Floats,
    by_held_out: bool,
    terms: Records,
    out: Floats,
) -> None:
    """Add each split's gain to `out[tree, 0, feature]`, and fill in the rest of `terms`.

    With `by_held_out`, W is the weight of a node's held-out rows. `roots` ends with the number of
    nodes.
    """
    last = held_out.shape[1] - 1
    for member in range(len(out)):
        root = roots[member]
        for index in range(root, roots[member + 1]):
            left, own = tree.nodes[index].left, terms[index]
            own.scale = 0.0
            if left == 0 or held_out[left, last] == 0.0 or held_out[left + 1, last] == 0.0:
                continue
            own.scale = _weight(tree, held_out, by_held_out, left)
            own.scale *= _weight(tree, held_out, by_held_out, u32(left + 1))
            own.scale /= _weight(tree, held_out, by_held_out, u32(index))
            own.scale /= _weight(tree, held_out, by_held_out, root)
            per_left, per_right = 1.0 / held_out[left, last], 1.0 / held_out[left + 1, last]
            agreement = offset = 0.0
            for k in range(last):
                contrast = means[left, k] - means[left + 1, k]
                confirmed = held_out[left, k] * per_left - held_out[left + 1, k] * per_right
                agreement += contrast * confirmed
                offset += contrast * means[index, k]
            own.offset = offset
            feature = tree.splits[tree.nodes[index].first_split].feature
            out[member, 0, feature] += agreement * own.scale


@inlined
def _weight(tree: Tree, held_out: Floats, by_held_out: bool, index: int) -> float:
    return float(held_out[index, -1] if by_held_out else tree.nodes[index].weight)


@entry
def add_row_parts(
    tree: Tree,
    roots: Indexes,
    means: Floats,
    held_out: Floats,
    terms: Records,
    truths: Truths,
    rows: Indexes,
    leaves: Indexes,
    shares: Floats,
    out: Floats,
) -> None:
    """Add each held-out row's part of the gains to `out[tree, 1 + batch, feature]`.

    A row's part in a split is w (y − p)·(p_own side − p_other side) / W′_own side. The visits come
    tree by tree.
    """
    member, last = 0, held_out.shape[1] - 1
    for i in range(len(rows)):
        row, node = truths.rows[rows[i]], leaves[i]
        if row.factor == 0.0:
            continue
        while node >= roots[member + 1]:
            member += 1
        own, factor = out[member, 1 + row.batch], shares[i] * row.weight * row.factor
        while node != roots[member]:
            parent = terms[node].parent
            above, left = terms[parent], tree.nodes[parent].left
            if above.scale != 0.0:
                part = 0.0
                for j in range(truths.starts[row.label], truths.starts[u32(row.label + 1)]):
                    k = truths.entries[j].label
                    part += (means[left, k] - means[u32(left + 1), k]) * truths.entries[j].amount
                part = (part * row.amount - above.offset) * above.scale * factor
                sign = 1.0 - 2.0 * (node - left)
                feature = tree.splits[tree.nodes[parent].first_split].feature
                own[feature] += sign * part / held_out[node, last]
            node = parent
