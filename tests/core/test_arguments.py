"""Bundles whose types are worked out once."""

from typing import NamedTuple

import numba
import numpy as np
import pytest

from ginitree.kernels.compiler.arguments import typed_once


class Bundle(NamedTuple):
    values: np.ndarray
    offset: float


@pytest.mark.slow
def test_bundles_of_one_class_keep_their_own_types():
    second = numba.njit(lambda bundle: bundle.values[1] + bundle.offset)
    values = np.arange(6.0)
    bundles = Bundle(values, 1), Bundle(values[::2], 1), Bundle(values.astype(np.int8), 0.5)
    assert [second(typed_once(bundle)) for bundle in bundles] == [2, 3, 1.5]
