"""Passes over predicted probabilities."""

import numpy as np
from numpy.typing import NDArray

from ginitree.kernels.jit import each, entry
from ginitree.kernels.layout import Floats, Indexes, u32


@entry
def sharpen(raw: Floats, exponent: float, out: Floats) -> None:
    """Raise each share to a power, and scale each row to add up to 1."""
    for i in range(len(raw)):
        total = 0.0
        for k in range(raw.shape[1]):
            out[i, k] = raw[i, k] ** exponent if raw[i, k] > 0.0 else 0.0
            total += out[i, k]
        for k in each(raw.shape[1]):
            out[i, k] /= total


@entry
def trace_roc(
    scores: Floats,
    order: NDArray[np.int64],
    labels: Indexes,
    positive: int,
    weights: Floats,
    curve: Floats,
) -> int:
    """The weight of false and of true positives down to each distinct score, in `curve` (2, ·).

    `order` lists rows from the lowest score up. Returns the number of points, the origin included.
    """
    false = true = curve[0, 0] = curve[1, 0] = 0.0
    point, previous = u32(0), np.nan
    for i in range(len(order) - 1, -1, -1):
        row = u32(order[i])
        hit = weights[row] * (labels[row] == positive)
        false, true = false + (weights[row] - hit), true + hit
        point, previous = u32(point + (scores[row] != previous)), scores[row]
        curve[0, point], curve[1, point] = false, true
    return point + 1
