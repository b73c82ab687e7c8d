"""Adding up what trees answer for the rows that they did not fit."""

from ginitree.kernels.compiler.jit import entry
from ginitree.kernels.layout import Floats, Indexes, Records, i64, u32, u64
from ginitree.kernels.predict import outputs_at


@entry
def find_outputs(steps: Records, leaves: Indexes, firsts: Indexes, sizes: Indexes) -> None:
    """Where each leaf's outputs start in `Packed.outputs`, and how many it has."""
    for i in range(len(leaves)):
        firsts[i], sizes[i] = outputs_at(i64(steps[leaves[i]].bits))


@entry
def add_votes(
    ends: Indexes,
    rows: Indexes,
    shares: Floats,
    firsts: Indexes,
    sizes: Indexes,
    outputs: Records,
    counts: Indexes,
    sums: Floats,
) -> None:
    """Add each visit's outputs to `sums` (rows, parts, outputs), and each vote to `counts`.

    The first six arguments are the fields of `Ballots`. There are one or two parts, and a row's
    votes go to them in turn. All the visits of one row in one tree make one vote.
    """
    start, last_part = u32(0), sums.shape[1] - 1
    for end in ends:
        for i in range(start, end):
            row = rows[i]
            own = sums[row, u64(counts[row] & last_part)]
            for j in range(firsts[i], u32(firsts[i] + sizes[i])):
                own[outputs[j].label] += shares[i] * outputs[j].amount
            counts[row] += i + 1 == end or rows[u32(i + 1)] != row
        start = end
