"""Sorting each column once. Every tree, fold and trial then searches the same ranks."""

import math
import threading
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ginitree.data.columns import Categorical, Column
from ginitree.kernels import ranks as kernel
from ginitree.kernels.layout import Floats, Indexes
from ginitree.threads import share

# This many columns of a matrix fill a line of the CPU cache.
_GROUP = 8


class Scale(NamedTuple):
    """A column's ranks, and what they stand for. A missing value has the rank `n_values`."""

    ranks: Indexes
    n_values: int
    lowest: Floats
    highest: Floats


class Ranked(NamedTuple):
    tables: tuple[np.ndarray, np.ndarray, np.ndarray, Floats, Floats]  # As `Data` holds them.
    places: np.ndarray  # By feature: its n_values, first value, bytes for a rank, and column.
    fills: Floats | None  # What was imputed for each feature's missing values.

    def of(self, feature: int) -> np.ndarray:
        """One feature's rank in each row."""
        _, _, size, column = self.places[feature]
        return np.asarray(self.tables[int(size).bit_length() - 1][column])


def rank_table(
    columns: Sequence[Column], weights: Floats, max_bins: int | None, impute: bool, threads: int
) -> Ranked:
    fills = None
    if impute:
        fills = np.array([typical_value(column, weights) for column in columns])
        columns = list(map(fill_missing, columns, fills, strict=True))
    # Room for the worst case costs nothing, as memory is only taken where it is written.
    shape = (len(columns), len(weights))
    tables = {size: np.empty(shape, f"u{size}") for size in (1, 2, 4)}
    lowest = np.empty(len(columns) * min(len(weights), max_bins or len(weights)))
    highest = lowest if max_bins is None else np.empty_like(lowest)
    places, lock = np.empty((len(columns), 4), np.int64), threading.Lock()
    filled, end, ranker = dict.fromkeys(tables, 0), 0, Ranker(weights, max_bins)

    def add(group: range) -> None:
        nonlocal end
        given = ranker.contiguous([columns[feature] for feature in group])
        for feature, scale in zip(group, map(ranker.rank, given), strict=True):
            size = np.min_scalar_type(scale.n_values).itemsize
            with lock:
                column, values = filled[size], slice(end, end + len(scale.lowest))
                filled[size], end = column + 1, values.stop
            places[feature] = scale.n_values, values.start, size, column
            tables[size][column], lowest[values] = scale.ranks, scale.lowest
            if max_bins is not None:
                highest[values] = scale.highest

    share(add, _groups(columns, threads), threads)
    narrow, middle, wide = (table[: filled[size]] for size, table in tables.items())
    return Ranked((narrow, middle, wide, lowest, highest), places, fills)


def _is_strided(column: Column) -> bool:
    return isinstance(column, np.ndarray) and not column.flags.c_contiguous


def _groups(columns: Sequence[Column], threads: int) -> list[range]:
    """The features that are ranked together. Each thread gets about as many."""
    count = len(columns)
    if all(map(_is_strided, columns)):
        count = min(math.ceil(count / (_GROUP * threads)) * threads, count)
    ends = (len(columns) * part // count for part in range(count + 1))
    return [range(*pair) for pair in pairwise(ends)]


class Ranker(threading.local):
    """Each thread reuses its arrays, as fresh memory is slower to write than a column to rank.

    So a result lasts only until that thread's next call.
    """

    def __init__(self, weights: Floats, max_bins: int | None) -> None:
        rows = len(weights)
        self._weights, self._max_bins = np.require(weights, requirements=("C", "W")), max_bins
        self._ranks, self._distinct = np.empty(rows, np.uint32), np.empty(rows)
        self._keys, self._block = np.empty(rows, np.int64), np.empty((0, rows))

    def contiguous(self, columns: list[Column]) -> Sequence[Column]:
        """Columns of a matrix are copied in one pass over it, instead of one each."""
        if len(columns) == 1:
            return columns
        if len(self._block) < len(columns):
            self._block = np.empty((len(columns), len(self._weights)))
        # Read-only views in a full group, so that the kernel needs only one signature.
        views = [np.asarray(column).view() for column in columns]
        for view in views:
            view.flags.writeable = False
        block = self._block[: len(columns)]
        kernel.copy_columns(tuple(views + views[:1] * (_GROUP - len(views))), block)
        return list(block)

    def rank(self, column: Column) -> Scale:
        """Dense ranks, quantile bins or category codes."""
        ranks, distinct, keys = self._ranks, self._distinct, self._keys
        if isinstance(column, Categorical):
            # The code -1 wraps to the maximum.
            np.minimum(column.codes.view(np.uint32), len(column.levels), out=ranks)
            return Scale(ranks, len(column.levels), distinct[:0], distinct[:0])
        values = np.require(column, requirements=("C", "W"))
        spare = keys.view(np.uint32)[: len(values)]
        count = kernel.rank_whole_numbers(values, spare, ranks, distinct)
        if count < 0:
            row_mask = 2 ** len(values).bit_length() - 1
            kernel.write_keys(values, values.view(np.int64), row_mask, keys)
            keys.sort()
            keys &= row_mask
            count = kernel.rank_sorted(values, keys, ranks, distinct)
        if count < 0:  # Many values differ only in their last bits.
            count = kernel.rank_sorted(values, np.argsort(values), ranks, distinct)
        if self._max_bins is None or count <= self._max_bins:
            return Scale(ranks, count, distinct[:count], distinct[:count])
        # Bins have about equal weight, and equal values stay together.
        mass = keys.view(np.float64)[:count]
        kernel.weigh_ranks(ranks, self._weights, mass)
        starts = bin_starts(mass, self._max_bins)
        kernel.merge_ranks(starts, count, spare, ranks)
        lasts = np.append(starts[1:], count) - 1
        return Scale(ranks, len(starts), distinct[starts], distinct[lasts])


def bin_starts(mass: Floats, max_bins: int) -> np.ndarray:
    """The index of the first value of each bin, when bins have about equal mass."""
    # Capped, or one very common value would use up most of the bins.
    if mass.max() * max_bins > (total := mass.sum()):
        mass = np.minimum(mass, fair_mass(mass, max_bins))
        total = mass.sum()
    starts = np.empty(max_bins, np.int64)
    return starts[: kernel.find_bin_starts(mass, total, starts)]


def fair_mass(mass: Floats, bins: int) -> float:
    """The weight of a bin, once each value that is heavier than that has a bin to itself."""
    heaviest = np.sort(np.partition(mass, -bins)[-bins:])[::-1]
    fair = (mass.sum() - np.cumsum(heaviest) + heaviest) / np.arange(bins, 0, -1)
    return float(max(fair.min(), mass.min()))


def typical_value(column: Column, weights: Floats) -> float:
    """The weighted median, or the code of the heaviest level. NaN if all are missing."""
    if isinstance(column, Categorical):
        mass = np.bincount(column.codes + 1, weights)[1:]
        return float(np.argmax(mass)) if len(mass) else np.nan
    present = np.flatnonzero(~np.isnan(column))
    if len(present) == 0:
        return np.nan
    order = present[np.argsort(column[present])]
    running = np.cumsum(weights[order])
    lower, upper = (
        float(column[order[np.searchsorted(running, running[-1] * half)]])
        for half in (0.5 - 1e-12, 0.5 + 1e-12)
    )
    middle = lower / 2 + upper / 2
    return lower if lower == upper or np.isnan(middle) else middle


def fill_missing(column: Column, value: float) -> Column:
    if np.isnan(value):
        return column
    if isinstance(column, Categorical):
        return Categorical(np.where(column.codes < 0, np.int32(value), column.codes), column.levels)
    return np.where(np.isnan(column), value, column)
