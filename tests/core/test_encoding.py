"""New rows as the matrix that the kernels read."""

import numpy as np
import pytest

from ginitree import Categorical, Feature
from ginitree.data.encoding import encode

LEVELS = ("a", "b", "c")
FEATURES = [
    Feature("absent", None, True),
    Feature("count", None, False),
    Feature("own", LEVELS, True),
    Feature("reversed", LEVELS, True),
]


@pytest.mark.parametrize("rows", [0, 1, 2048, 5000])
def test_each_cell_is_in_its_place_in_a_table_of_any_length(rows):
    codes = np.arange(rows, dtype=np.int32) % 7 % 4 - 1
    table = {
        "count": np.arange(rows, dtype=np.int16),
        "own": Categorical(codes, LEVELS),
        "reversed": Categorical(codes, ("c", "b", "a", "not used")),
    }
    known = np.where(codes < 0, np.nan, codes)
    expected = np.column_stack([np.full(rows, np.nan), np.arange(rows), known, 2 - known])
    np.testing.assert_array_equal(encode(table, FEATURES, "error"), expected)
