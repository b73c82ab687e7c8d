"""Ranks are those of a plain sort, however close the values."""

import numpy as np
import pytest

from ginitree.data.ranking import Ranker, rank_table

ODD = [np.inf, -np.inf, np.nan, -np.nan, 0.0, -0.0, 5e-324, -5e-324, 1.7e308, 0.5]


@pytest.mark.parametrize("close", [0, 5, 2000])
@pytest.mark.parametrize("whole", [False, True])
def test_ranks_match_a_plain_sort(close, whole):
    rng = np.random.default_rng(close)
    neighbours = 1 + np.arange(close) * 2.0**-52
    values = rng.permutation([*rng.normal(size=500).round(2), *neighbours, *-neighbours, *ODD * 2])
    values = (np.clip(values, -5, 5) * 20).round() if whole else values
    distinct = np.unique(values[~np.isnan(values)])
    scale = Ranker(np.ones(len(values)), None).rank(values)
    assert scale.n_values == len(distinct)
    assert np.array_equal(scale.lowest, distinct)
    assert np.array_equal(scale.ranks, np.searchsorted(distinct, values))


@pytest.mark.parametrize(("features", "threads"), [(1, 1), (2, 2), (9, 1), (19, 3)])
def test_the_columns_of_a_matrix_are_ranked_as_if_each_were_alone(features, threads):
    rng = np.random.default_rng(features)
    matrix = (rng.normal(size=(700, features)) * 10.0 ** rng.integers(0, 5, features)).round()
    matrix.flags.writeable = False
    ranked = rank_table(list(matrix.T), np.ones(700), None, False, threads)
    for feature, column in enumerate(matrix.T):
        distinct, ranks = np.unique(column, return_inverse=True)
        count, first, _, _ = ranked.places[feature]
        assert np.array_equal(ranked.of(feature), ranks)
        assert np.array_equal(ranked.tables[3][first : first + count], distinct)


def test_bins_have_equal_weight_but_a_common_value_takes_only_one():
    values = np.array([np.nan, 8, 7, 6, 5, 4, 3, 2, 1])
    even = Ranker(np.ones(9), 4).rank(values)
    assert even.ranks.tolist() == [4, 3, 3, 2, 2, 1, 1, 0, 0]
    assert (even.lowest.tolist(), even.highest.tolist()) == ([1, 3, 5, 7], [2, 4, 6, 8])
    # The value 1 weighs 100, and the other seven values share three bins.
    uneven = Ranker(np.array([1.0] * 8 + [100]), 4).rank(values)
    assert uneven.ranks.tolist() == [4, 3, 3, 2, 2, 2, 1, 1, 0]
