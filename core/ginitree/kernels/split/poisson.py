"""The statistics of the Poisson deviance, for targets that are counts or rates.

With W = Σ w and D = Σ w y, the weighted impurity of some rows is

    2 (Σ w y log y − D log(D / W)).

A cut gains 2 D log(D / E) for each side, where E is the D that the node's rate would give it.

The loops stay real calls, so that they add no code to the loops of the other criteria.
"""

import math

from ginitree.kernels.compiler.jit import called, inlined
from ginitree.kernels.compiler.simd import Vector, maximum
from ginitree.kernels.layout import DEVIATION, SQUARES, WEIGHT, Floats, Indexes, u32
from ginitree.kernels.split import logarithm
from ginitree.kernels.split.gain import TINY


@inlined
def fitted_logs(events: Vector, expected: Vector) -> Vector:
    """2 D log(D / E), which is 0 where D is. Rounding may have left such a D just below 0."""
    return (
        2.0 * maximum(events, 0.0) * logarithm.log(maximum(events / maximum(expected, TINY), TINY))
    )


@called
def load_rates(targets: Floats, rows: Indexes, weight: Floats, out: Floats, total: Floats) -> bool:
    """Put each row's y in `out`, and then each y log y. Returns whether the targets differ."""
    logs, first = out[len(rows) :], targets[rows[0]]
    whole, events, own, mixed = 0.0, 0.0, 0.0, False
    for i in range(len(rows)):
        y = out[i] = targets[rows[i]]
        logs[i] = y * math.log(y) if y > 0.0 else 0.0
        whole += weight[i]
        events += weight[i] * y
        own += weight[i] * logs[i]
        mixed |= y != first
    total[WEIGHT], total[DEVIATION], total[SQUARES] = whole, events, own
    return mixed


@called
def add_rates(
    weight: Floats,
    rates: Floats,
    logs: Floats,
    positions: Indexes,
    bucket: Indexes,
    last_bank: int,
    stride: int,
    sums: Floats,
) -> None:
    """Add each row to its bucket, in one bank after another. Banks are `stride` columns apart."""
    for i in range(len(positions)):
        at, j = positions[i], u32(bucket[i] + (u32(i) & last_bank) * stride)
        row_weight, rate, log = weight[at], rates[at], logs[at]
        sums[WEIGHT, j] += row_weight
        sums[DEVIATION, j] += row_weight * rate
        sums[SQUARES, j] += row_weight * log


@called
def deviances(sums: Floats, count: int, out: Floats) -> None:
    """The weighted impurity of the first `count` columns of `sums`."""
    for j in range(count):
        events = sums[DEVIATION, j]
        fitted = events * math.log(events / max(sums[WEIGHT, j], TINY)) if events > 0.0 else 0.0
        out[j] = 2.0 * max(sums[SQUARES, j] - fitted, 0.0)
