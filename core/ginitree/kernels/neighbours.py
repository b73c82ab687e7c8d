"""Counting the rows that lie near some others."""

import numpy as np
from numpy.typing import NDArray

from ginitree.kernels.compiler.jit import entry, inlined
from ginitree.kernels.layout import Floats, Indexes, u32

Points = NDArray[np.float32]
_STRETCH = 64


@entry
def count_neighbours(
    points: Points, queries: Points, radii: Floats, distances: Points, counts: Indexes
) -> None:
    """Count the points around each query, in `counts` (queries, radii).

    `radii` descend, and a point counts only for the smallest radius that it lies within. `points`
    is (columns, rows) and `queries` is (queries, columns). The distance is the greatest difference
    in any column. `distances` is a buffer for one block of rows, small enough for the CPU cache.
    """
    beyond = np.float32(1.001 * radii[0])
    for start in range(0, points.shape[1], len(distances)):
        size = min(len(distances), points.shape[1] - start)
        for query in range(len(queries)):
            for i in range(size):
                distances[i] = 0.0
            # Four columns at a time read and write the distances a quarter as often.
            for column in range(0, len(points), 4):
                a, at_a = _column(points, queries[query], column, start)
                b, at_b = _column(points, queries[query], column + 1, start)
                c, at_c = _column(points, queries[query], column + 2, start)
                d, at_d = _column(points, queries[query], column + 3, start)
                for i in range(size):
                    first = _larger(abs(a[i] - at_a), abs(b[i] - at_b))
                    second = _larger(abs(c[i] - at_c), abs(d[i] - at_d))
                    distances[i] = _larger(_larger(first, second), distances[i])
            # Few points are near, so one vectorised count rules out a whole stretch.
            for at in range(0, size, _STRETCH):
                stretch, near = distances[at : min(at + _STRETCH, size)], u32(0)
                for i in range(len(stretch)):
                    near = u32(near + u32(stretch[i] <= beyond))
                for distance in stretch if near else stretch[:0]:
                    if distance <= radii[0]:
                        scale = u32(1)
                        while scale < len(radii) and distance <= radii[scale]:
                            scale = u32(scale + 1)
                        counts[query, scale - 1] += 1


@inlined
def _column(points: Points, query: Points, column: int, start: int) -> tuple[Points, float]:
    """Past the last column, the last again."""
    column = min(column, len(points) - 1)
    return points[column, start:], query[column]


@inlined
def _larger(one: float, other: float) -> float:
    """Unlike `max`, it is one SIMD instruction."""
    return one if one > other else other
