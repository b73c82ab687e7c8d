"""Tests of association between a node's features and its target.

Most are the quadratic test of conditional inference trees. Its statistic is (n − 1) times the share
of variance explained or, for two sets of levels, (n − 1) / n times Pearson's chi-square. Each row
counts once.
"""

import math
from typing import NamedTuple

import numpy as np

from ginitree.kernels.compiler.jit import called, entry, inlined
from ginitree.kernels.compiler.references import by_reference
from ginitree.kernels.layout import (
    LEARN,
    NUMERIC,
    UNDECIDED,
    Bytes,
    Data,
    Floats,
    Indexes,
    Tree,
    i64,
    u64,
)
from ginitree.kernels.predict import side_of
from ginitree.kernels.split.tally import gather_ranks

# The columns of a result. A test that cannot be made has no degrees of freedom.
STATISTIC, DEGREES = range(2)


@by_reference
class Pairs(NamedTuple):
    """A feature's values x beside the targets y. Levels and classes are stored as numbers."""

    truth: Floats  # (table rows,)
    class_rows: Floats  # (classes,). Empty if the target is a number. All zero between tests.
    ranks: Indexes  # (rows,)
    x: Floats
    y: Floats
    level_rows: Floats  # (levels,). All zero between tests, as are the next two.
    sums: Floats  # By level or class.
    cells: Indexes  # (levels, classes)


@entry
def associate_features(
    data: Data, rows: Indexes, features: Indexes, pairs: Pairs, out: Floats
) -> None:
    """Fill `out` (features, 2), each from the rows that have a value of the feature."""
    for j in range(len(features)):
        info, count = data.features[features[j]], u64(0)
        is_number, values = info.kind == NUMERIC, data.lowest[info.first_value :]
        gather_ranks(data, features[j], rows, pairs.ranks)
        for i in range(len(rows)):
            rank = pairs.ranks[i]
            if rank != info.n_values:
                pairs.x[count] = values[rank] if is_number else rank
                pairs.y[count] = pairs.truth[rows[i]]
                count += u64(1)
        _test(pairs, count, is_number, out[j])


@entry
def associate_splits(
    stumps: Tree,
    matrix: Floats,
    rows: Indexes,
    least_rows: float,
    sides: Bytes,
    pairs: Pairs,
    out: Floats,
) -> None:
    """The same for the split of each node of `stumps`, which must leave so many rows on each side.

    `sides` (splits, rows) is spare room.
    """
    for i in range(len(rows)):  # Each row is read from memory once.
        row = matrix[rows[i]]
        for j in range(len(sides)):
            stump = stumps.nodes[j]
            sides[j, i] = side_of(stumps, stump, row, LEARN) if stump.n_splits else UNDECIDED
    for j in range(len(sides)):
        count, right = u64(0), 0
        for i in range(len(rows)):
            if sides[j, i] != UNDECIDED:
                pairs.x[count], pairs.y[count] = sides[j, i], pairs.truth[rows[i]]
                count, right = count + u64(1), right + sides[j, i]
        is_allowed = min(right, i64(count) - right) >= least_rows
        _test(pairs, count if is_allowed else u64(0), np.bool_(False), out[j])


@called
def _test(pairs: Pairs, count: int, x_is_number: np.bool_, out: Floats) -> None:
    x, y, y_is_number = pairs.x[:count], pairs.y[:count], len(pairs.class_rows) == 0
    out[STATISTIC] = out[DEGREES] = 0.0
    if not (_varies(x) and _varies(y)):
        return
    if x_is_number:
        _standardise(x)
    if y_is_number:
        _standardise(y)
    if x_is_number and y_is_number:
        correlation = 0.0
        for i in range(len(x)):
            correlation += x[i] * y[i]
        share, degrees = correlation**2, 1
    elif x_is_number:
        share, degrees = _explained(x, y, pairs.class_rows, pairs.sums)
    elif y_is_number:
        share, degrees = _explained(y, x, pairs.level_rows, pairs.sums)
    else:
        share, degrees = _mean_square_contingency(x, y, pairs)
    out[STATISTIC], out[DEGREES] = (len(x) - 1) * share, degrees


@inlined
def _varies(values: Floats) -> bool:
    for value in values:  # noqa: SIM110 (numba cannot compile a generator)
        if value != values[0]:
            return True
    return False


@called
def _standardise(numbers: Floats) -> None:
    """Centre them, and scale them to length 1. Infinities stand a little beyond the others."""
    low, high = np.inf, -np.inf
    for number in numbers:
        if abs(number) < np.inf:
            low, high = min(low, number), max(high, number)
    low, high = (low, high) if low <= high else (0.0, 0.0)
    scale = max(-low, high) or 1.0  # Dividing first keeps the squares from overflowing.
    low, high, total, squares = low / scale, high / scale, 0.0, 0.0
    margin = (high - low) or 1.0
    for i in range(len(numbers)):
        numbers[i] = min(max(numbers[i] / scale, low - margin), high + margin)
    for number in numbers:
        total += number
    for number in numbers:
        squares += (number - total / len(numbers)) ** 2
    factor = 1.0 / (math.sqrt(squares) or 1.0)
    for i in range(len(numbers)):
        numbers[i] = (numbers[i] - total / len(numbers)) * factor


@inlined
def _explained(numbers: Floats, codes: Floats, sizes: Floats, sums: Floats) -> tuple[float, int]:
    """The share of the standardised numbers' variance that lies between levels."""
    for i in range(len(codes)):
        sizes[u64(codes[i])] += 1.0
        sums[u64(codes[i])] += numbers[i]
    share, levels = 0.0, 0
    for code in codes:
        at = u64(code)
        if sizes[at]:
            share, levels = share + sums[at] ** 2 / sizes[at], levels + 1
            sizes[at] = sums[at] = 0.0
    return share, levels - 1


@inlined
def _mean_square_contingency(x: Floats, y: Floats, pairs: Pairs) -> tuple[float, int]:
    """Pearson's chi-square over the rows. The time depends on the rows, and not on the levels."""
    level_rows, class_rows, cells = pairs.level_rows, pairs.class_rows, pairs.cells
    # The first row of each cell is listed, so that the later passes are short.
    firsts, n_cells = pairs.ranks, u64(0)
    for i in range(len(x)):
        level, label = u64(i64(x[i])), u64(i64(y[i]))
        firsts[n_cells] = i
        n_cells += u64(cells[level, label] == 0)
        cells[level, label] += 1
    overlap, levels, classes = 0.0, 0, 0
    for i in firsts[:n_cells]:
        level, label = u64(x[i]), u64(y[i])
        levels, classes = levels + (level_rows[level] == 0), classes + (class_rows[label] == 0)
        level_rows[level] += cells[level, label]
        class_rows[label] += cells[level, label]
    for i in firsts[:n_cells]:
        level, label = u64(x[i]), u64(y[i])
        rows, cells[level, label] = float(cells[level, label]), 0
        overlap += rows * rows / (level_rows[level] * class_rows[label])
    for i in firsts[:n_cells]:
        level_rows[u64(x[i])] = class_rows[u64(y[i])] = 0.0
    return max(overlap - 1.0, 0.0), (levels - 1) * (classes - 1)


@entry
def chance_of_gain(gain: float, ones: int, is_cut: Indexes, spare: Floats, enough: float) -> float:
    """The probability that rows of two classes, in random order, have a cut with at least `gain`.

    `ones` rows are in the second class, and `is_cut[i]` allows a cut after i rows. The rows are
    taken one at a time. `inside[k + 1]` is the probability of having met k ones and no such cut
    yet. It takes turns between the rows of `spare` (2, `ones` + 3), which must start as zeros. At
    each cut, the entries that reach the gain are moved to the result. Summing them, instead of
    subtracting from 1, keeps tiny results accurate.

    It stops early once the result is known to be at least `enough`.
    """
    size, crossed, low, high = len(is_cut), 0.0, 0, 0
    spare[0, 1] = 1.0
    for step in range(1, size):
        per_row, high = 1.0 / (size - step + 1), min(high + 1, ones)
        before, inside = spare[1 - step % 2, low : high + 2], spare[step % 2]
        after, most = inside[low + 1 : high + 2], ones - low
        for j in range(len(after)):
            ahead = np.float64(np.int32(most - j))  # AVX2 can convert 32 bits, but not 64.
            stays = before[j + 1] * max(1.0 - ahead * per_row, 0.0)
            after[j] = stays + before[j] * (ahead + 1.0) * per_row
        inside[low] = inside[high + 2] = 0.0
        if not is_cut[step]:
            continue
        expected, reach = step * ones / size, (gain * step * (size - step) / (2 * size)) ** 0.5
        reach *= 1 - 1e-9
        while low <= high and (low <= expected - reach or high >= expected + reach):
            k = low if low <= expected - reach else high
            crossed += inside[k + 1]
            inside[k + 1] = 0.0
            low, high = (low + 1, high) if k == low else (low, high - 1)
        if low > high:
            return 1.0
        if crossed >= enough:
            break
    return min(crossed, 1.0)
