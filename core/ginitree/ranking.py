"""Sorting each column once. Every tree, fold and trial then searches the same ranks."""

from typing import NamedTuple

import numpy as np

from ginitree.columns import Categorical, Column
from ginitree.kernels.layout import Floats, Indexes
from ginitree.kernels.ranks import rank_sorted


class Scale(NamedTuple):
    """What a column's ranks stand for. A gap takes the rank after the last."""

    gap: int
    lowest: Floats
    highest: Floats


def rank_column(column: Column, weights: Floats, max_bins: int | None, ranks: Indexes) -> Scale:
    """Fill `ranks` with dense ranks, quantile bins or category codes."""
    if isinstance(column, Categorical):
        ranks[:] = np.where(column.codes < 0, len(column.levels), column.codes)
        return Scale(len(column.levels), np.empty(0), np.empty(0))
    values = np.require(column, requirements=("C", "W"))
    gaps = np.isnan(values)
    if gaps.any():  # numpy's vectorised sort steps aside when it meets a NaN.
        present = np.flatnonzero(~gaps)
        order = present[np.argsort(values[present])]
    else:
        order = np.argsort(values)
    distinct = np.empty(len(order))
    count = rank_sorted(values, order, ranks, distinct)
    ranks[gaps] = count
    distinct = distinct[:count] + 0.0  # A copy of the part in use, with -0.0 made 0.0.
    if max_bins is None or count <= max_bins:
        return Scale(count, distinct, distinct)
    return _bin(ranks, distinct, weights, max_bins)


def _bin(ranks: Indexes, distinct: Floats, weights: Floats, max_bins: int) -> Scale:
    """Merge ranks into bins of about equal weight. Equal values are never parted."""
    mass = np.bincount(ranks, weights)[: len(distinct)].astype(np.float64)
    # Capped, or one very common value would use up most of the bins.
    mass = np.minimum(mass, _fair_mass(mass, max_bins))
    middle = (np.cumsum(mass) - mass / 2) / mass.sum()
    starts = np.diff(np.minimum((middle * max_bins).astype(np.int64), max_bins - 1), prepend=-1) > 0
    count = int(starts.sum())
    ranks[:] = np.append(np.cumsum(starts) - 1, count)[ranks]
    return Scale(count, distinct[starts], distinct[np.roll(starts, -1)])


def _fair_mass(mass: Floats, bins: int) -> float:
    """The weight of a bin, once each value that is heavier than that has a bin to itself."""
    heaviest = np.sort(np.partition(mass, -bins)[-bins:])[::-1]
    fair = (mass.sum() - np.cumsum(heaviest) + heaviest) / np.arange(bins, 0, -1)
    return float(max(fair.min(), mass.min()))


def typical_value(column: Column, weights: Floats) -> float:
    """The weighted median, or the code of the heaviest level. NaN if there are only gaps."""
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


def fill_gaps(column: Column, value: float) -> Column:
    if np.isnan(value):
        return column
    if isinstance(column, Categorical):
        return Categorical(np.where(column.codes < 0, np.int32(value), column.codes), column.levels)
    return np.where(np.isnan(column), value, column)
