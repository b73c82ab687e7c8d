"""The memory that one thread's kernels work in. Pages that are never written cost nothing."""

import math

import numpy as np
from numpy.typing import DTypeLike

from ginitree.growing.problem import Problem
from ginitree.kernels import layout
from ginitree.kernels.compiler.simd import VECTOR_SIZE
from ginitree.kernels.layout import Growth, Indexes, Loaded, Scratch, Screen, Table, Tree
from ginitree.kernels.split.numeric import MAX_BUCKETS, MAX_SEGMENTS
from ginitree.kernels.split.screen_buckets import LEAST_BUCKETS, MOST_BUCKETS, SUMMARY_SIZE
from ginitree.kernels.split.subsets import FEW_LEVELS
from ginitree.kernels.split.tally import BANKS
from ginitree.tree.compact import TYPES

_MARGIN = 128
# With fewer rows, first writing to the histograms takes longer than subtraction saves.
_WORTH_SUBTRACTING = 20_000
_HISTOGRAMS = 4
_HISTOGRAM_VECTORS = 24_000


def _empty(shape: int | tuple[int, int], dtype: DTypeLike = np.float64) -> np.ndarray:
    """Padded on both sides, so that two threads never write to the same cache line."""
    size = np.dtype(dtype).itemsize * (shape if isinstance(shape, int) else math.prod(shape))
    return np.ndarray(shape, dtype, np.empty(size + 2 * _MARGIN, np.uint8), _MARGIN)


def _zeros(shape: int | tuple[int, int], dtype: DTypeLike = np.float64) -> np.ndarray:
    made = _empty(shape, dtype)
    made.view(np.uint8).fill(0)
    return made


def _indexes(count: int) -> Indexes:
    return _empty(count, np.uint32)


def _vectors(count: int, dtype: DTypeLike = np.float64) -> np.ndarray:
    """Placed so that none of them lies across two lines of the cache."""
    room = _empty(VECTOR_SIZE * (count + 1), dtype)
    return room[-room.ctypes.data // room.itemsize % VECTOR_SIZE :][: VECTOR_SIZE * count]


def new_table(statistics: int, columns: int) -> Table:
    shape = (statistics, columns)
    vectors = (_empty(columns) for _ in range(5))
    return Table(_empty(shape), _empty(shape), _empty(shape), _zeros(statistics), *vectors)


def for_searching(problem: Problem) -> tuple[Loaded, Table, Scratch]:
    features, size, missing = problem.data.features, len(problem), problem.params.missing
    n_classes, groups = len(problem.data.leaf_factor), problem.kind.groups()
    statistics = layout.CLASSES + max(n_classes, len(groups), 2)
    levels = 1 + int(features["n_values"].max(initial=0, where=features["kind"] != layout.NUMERIC))
    # The odd 8 keeps the table's rows from landing on the same lines of the cache.
    columns = max(MAX_BUCKETS, 2 * levels, 2**FEW_LEVELS) + 8
    node = Loaded(
        state=_zeros(1, layout.NODE_STATE),
        total=_zeros(statistics + 1),
        weight=_empty(size),
        slot=_indexes(size),
        deviation=_empty(0 if n_classes else 2 * size),
        share=_empty(size if missing == "fractional" else 0),
        class_weight=_zeros(BANKS * n_classes),
        classes=_indexes(n_classes),
        class_slot=_indexes(n_classes),
        groups=groups,
    )
    bases = _empty((min(size, MAX_SEGMENTS) + 1, statistics))
    bases[0] = 0.0
    work = Scratch(
        screen=_new_screen(size, n_classes, _HISTOGRAMS * _subtracts(problem)),
        choices=_zeros(2, layout.CHOICE),
        best_levels=_indexes(levels),
        features=_indexes(len(features)),
        constant=_zeros(len(features), layout.SEGMENT),
        ranks=_indexes(size),
        bucket=_indexes(size),
        positions=np.arange(max(size, len(features)), dtype=np.uint32),
        pool=_indexes(size),
        spare=_indexes(size),
        segments=_empty(min(size, MAX_SEGMENTS) + 1, layout.SEGMENT),
        bases=bases,
        level=_indexes(columns),
        order=_indexes(columns),
        lookup=_zeros(columns, np.uint32),
        sides=_empty((2, size), np.uint8),
        missing=_zeros(statistics),
        below=_empty(statistics),
        direction=_zeros(statistics),
        keys=_empty(columns),
        merged=_indexes(columns),
        agreement=_zeros(len(features)),
        offers=_zeros(len(features), layout.CHOICE),
        known=_indexes(size if missing == "surrogate" else 0),
    )
    return node, new_table(statistics, columns), work


def _subtracts(problem: Problem) -> bool:
    """Whether a child screens the same features as its parent, on rows that are loaded alike."""
    rules = problem.rules
    is_plain = rules.missing == layout.LEARN and not rules.random_cuts
    screens_all = rules.criterion == layout.GINI and rules.max_features == rules.n_features
    return is_plain and screens_all and len(problem) >= _WORTH_SUBTRACTING


def _new_screen(rows: int, n_classes: int, histograms: int) -> Screen:
    buckets, vectors = min(rows, MOST_BUCKETS) + 2, max(n_classes, VECTOR_SIZE)
    return Screen(
        features=_indexes(VECTOR_SIZE),
        summary=_vectors(SUMMARY_SIZE),
        ranks=_vectors(rows, np.uint32),
        offsets=_vectors(rows, np.uint32),
        sums=_vectors(max(min(buckets * vectors, 4096), (LEAST_BUCKETS + 2) * vectors)),
        scores=_vectors(MOST_BUCKETS + 1),
        left=_vectors(n_classes),
        class_shares=_zeros(n_classes),
        histograms=_zeros(histograms, layout.HISTOGRAM),
        saved=_vectors(histograms * _HISTOGRAM_VECTORS).reshape(
            -1, VECTOR_SIZE * _HISTOGRAM_VECTORS
        ),
    )


def for_growing(rows: int) -> tuple[Tree, Growth]:
    room, empty = rows + 64, np.empty(0)
    counts, spans = _zeros(1, layout.COUNTS), _empty(room, layout.SPAN)
    tree = Tree(*(_empty(room, dtype) for dtype in TYPES))
    return tree, Growth(counts, spans, _indexes(room), _indexes(0), empty, empty)
