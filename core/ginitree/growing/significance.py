"""Tests of whether a feature is associated with the target. Each row counts once."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtr

from ginitree.kernels.association import DEGREES, STATISTIC, chance_of_gain
from ginitree.kernels.layout import Floats

# Counting lattice paths takes up to rows² steps.
EXACT_ROWS = 2000
# Figures that differ by a greater share than this are not tied.
_ROUNDING = 1e-7


class Test(NamedTuple):
    statistic: float
    df: int | None
    p_value: float
    # Rises with the evidence, and decides between p-values too small for a float to tell apart.
    strength: float


class Wanted(NamedTuple):
    """The tests whose p-values matter. The others may stop early, and report 1."""

    below: float = math.inf
    only_best: bool = False


ALL = Wanted()


def chi_squares(results: Floats) -> list[Test | None]:
    """From each statistic and its degrees of freedom, as `kernels/association.py` gives them."""
    statistics, degrees = results[:, STATISTIC], np.maximum(results[:, DEGREES], 1.0)
    # Wilson and Hilferty's normal score, which is comparable across degrees of freedom.
    variances = 2 / (9 * degrees)
    scores = (np.cbrt(statistics / degrees) - 1 + variances) / np.sqrt(variances)
    columns = statistics, results[:, DEGREES], chdtrc(degrees, statistics), scores
    return [
        Test(statistic, int(df), p_value, score) if df else None
        for statistic, df, p_value, score in np.array(columns).T.tolist()
    ]


def maximal_gini(
    ranks_of: Callable[[int], np.ndarray],
    is_one: np.ndarray,
    gains: Sequence[float],
    min_rows: int,
    wanted: Wanted = ALL,
) -> list[Test | None]:
    """How likely each feature's best cut is to gain this much (times the rows) by chance.

    `ranks_of` gives a new array of the rows' ranks in a feature, by its place in `gains`. A
    negative gain means that the feature has no cut.
    """
    count, ones = len(is_one), int(is_one.sum())
    tests: list[Test | None] = [None] * len(gains)
    if not 0 < ones < count:
        return tests
    is_cut, best = np.zeros(count, np.uint32), Test(0.0, None, math.inf, 0.0)
    low, high = max(min_rows, 1), max(count - max(min_rows, 1) + 1, min_rows, 1)
    for at in sorted((at for at, gain in enumerate(gains) if gain >= 0), key=lambda at: -gains[at]):
        gain, enough = gains[at], wanted.below
        score = math.sqrt(gain * count * (count - 1) / (2 * ones * (count - ones)))
        if wanted.only_best and score < best.strength * (1 - _ROUNDING):
            enough = min(enough, best.p_value * (1 + _ROUNDING))
        # The chance at one place is a lower bound.
        if count <= EXACT_ROWS or (chance := math.erfc(score / math.sqrt(2))) < enough:
            (ordered := ranks_of(at)).sort()
            is_cut[low:high] = ordered[low:high] != ordered[low - 1 : high - 1]
            if count > EXACT_ROWS:
                chance = crossing_chance(score, np.flatnonzero(is_cut) / count)
            else:
                chance = chance_of_gain(gain, ones, is_cut, np.zeros((2, ones + 3)), enough)
        tests[at] = test = Test(gain / count, None, chance if chance < enough else 1.0, score)
        best = test if test.p_value < best.p_value else best
    return tests


def crossing_chance(score: float, places: Floats) -> float:
    """The chance that a standardised Brownian bridge passes ±score at one of these places.

    Each step between places adds its expected crossings, with Siegmund's factor ν for a process
    that is only looked at now and then.
    """
    if score < 1e-6:
        return 1.0
    steps = np.diff(np.log(places / (1 - places))) / 2
    half = score * np.sqrt(steps / 2)
    density = np.exp(-(half**2) / 2) / math.sqrt(2 * math.pi)
    nu = (ndtr(half) - 0.5) / half / (half * ndtr(half) + density)
    crossings = 2 * score * math.exp(-(score**2) / 2) / math.sqrt(2 * math.pi) * (steps * nu).sum()
    first = 2 * float(ndtr(-score))
    return first - (1 - first) * math.expm1(-crossings / (1 - first))


def against_shuffles(observed: float, shuffled: Floats) -> Test:
    """The share of shuffles that gain as much. Beyond their top tenth it falls off exponentially,
    as the tail of a chi-square does, so that p is not stuck at one over their number."""
    tail = max(len(shuffled) // 10, 5)
    top = np.sort(shuffled)[::-1][: tail + 1]
    beaten = int((shuffled >= observed * (1 - 1e-9)).sum())
    log_p, scale = math.log((beaten + 1) / (len(shuffled) + 1)), top[:-1].mean() - top[-1]
    if beaten < tail and scale > 1e-9 * observed:
        # The scale is only an estimate, and averaging over its error gives this heavier tail.
        decay = tail * math.log1p((observed - top[-1]) / (tail * scale))
        log_p = math.log((tail + 1) / (len(shuffled) + 1)) - decay
    return Test(observed, None, math.exp(log_p), observed)
