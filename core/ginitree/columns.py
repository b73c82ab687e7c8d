"""Columns as the library takes them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Label = bool | int | float | str


@dataclass(frozen=True)
class Categorical:
    """Row i holds `levels[codes[i]]`, or is missing where its code is -1.

    The levels are distinct. They may come in any order, and some may be unused.
    """

    codes: NDArray[np.int32]
    levels: tuple[Label, ...]

    def __len__(self) -> int:
        return len(self.codes)


# A numeric column marks its gaps with NaN.
Column = NDArray[np.float64] | Categorical
