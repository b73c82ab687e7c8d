"""The classes of a stream, or the categories of one of its features."""

from collections.abc import Iterable
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ginitree.data.columns import Categorical, label_key, tidy
from ginitree.params.labels import Label

_MISSING, _NO_CODE = np.float64(np.nan).tobytes(), np.float64(-1).tobytes()


class Vocabulary:
    """Labels, numbered in the order of the rows that first had them.

    So a label's code does not depend on how the rows are batched.
    """

    def __init__(self, labels: Iterable[Label] = ()) -> None:
        self.labels: list[Label] = []
        # Each code is the bytes of a float64, which are far quicker to join than numbers. Booleans
        # are kept apart, because Python takes True for 1.
        self._codes: tuple[dict[Label | None, bytes], ...] = ({None: _MISSING}, {})
        self._sorted: Categorical | None = None
        self._has_numbers = False
        self.extend(labels)

    def __len__(self) -> int:
        return len(self.labels)

    def extend(self, labels: Iterable[Label]) -> None:
        for label in labels:
            self._codes[label_key(label)[0]][label] = np.float64(len(self)).tobytes()
            self.labels.append(label)
            self._sorted = None
            self._has_numbers |= not isinstance(label, str | bool)

    def known_codes(self, values: Any) -> NDArray[np.float64] | None:
        """A quick way for an array of known labels and None, which gives NaN. Otherwise None."""
        if type(values) is not np.ndarray or values.ndim != 1:
            return None
        kind = values.dtype.kind
        if not (kind in "biufU" or (kind == "O" and not self._has_numbers)) or not len(values):
            return None
        try:
            found = itemgetter(*values.tolist())(self._codes[kind == "b"])
        except KeyError, TypeError:
            return None
        return np.frombuffer(found if len(values) == 1 else b"".join(found))

    def codes_of(self, column: Categorical, limit: int) -> tuple[NDArray[np.int32], list[Label]]:
        """Each row's code, and the new labels that have codes, for `extend`.

        A row has -1 if it is missing, or if its label is new and `limit` labels come before it.
        """
        keys = map(label_key, column.levels)
        found = [*(self._codes[own].get(label, _NO_CODE) for own, label in keys), _NO_CODE]
        table = np.frombuffer(b"".join(found)).astype(np.int32)
        codes, new = table[column.codes], list[Label]()
        if len(self) < limit and (table[:-1] < 0).any():
            unknown = column.codes[(codes < 0) & (column.codes >= 0)]
            levels, first_rows = np.unique(unknown, return_index=True)
            levels = levels[np.argsort(first_rows)][: limit - len(self)]
            table[levels] = len(self) + np.arange(len(levels))
            codes, new = table[column.codes], [column.levels[level] for level in levels.tolist()]
        return codes, new

    @property
    def in_order(self) -> Categorical:
        """The labels sorted as a model has them, with the place of each code among them."""
        if self._sorted is None:
            self._sorted = tidy(Categorical(np.arange(len(self), dtype=np.int32), (*self.labels,)))
        return self._sorted
