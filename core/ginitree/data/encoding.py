"""New rows, put into the columns and category codes that a model was fitted on.

`encode` reads typed columns, and the service reads cells by its own rules. Both then call
`encoded_rows`, which decides what an absent column, a missing value and a new category become.
"""

import warnings
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ginitree.data import columns
from ginitree.data.booleans import truth_of
from ginitree.data.columns import UNSEEN, Categorical, Feature
from ginitree.data.frames import is_frame
from ginitree.data.training_set import named_columns, positional_names
from ginitree.errors import InputError
from ginitree.kernels.layout import Floats

# What a feature that held each of these takes in prediction.
_CLOCK_TYPES = {
    "dates": "dates or datetime64",
    "months": "dates or datetime64",
    "times": "datetime.time",
    "durations": "timedelta",
}
# So many rows of a matrix stay in the cache while its columns are written one by one.
_ROWS_AT_ONCE = 2048


class Matched(NamedTuple):
    """Row i holds the category `places[codes[i]]`. Either index is -1 for a missing value."""

    codes: NDArray[np.int32]
    # For each distinct value, its index in the feature's `categories`, or None if it is not there.
    places: Sequence[int | None]

    @property
    def unseen(self) -> list[int]:
        return [index for index, place in enumerate(self.places) if place is None]


def lacking_features(features: Iterable[Feature], given: Container[str]) -> list[str]:
    """A column may be absent only if it had missing values in training."""
    return [f.name for f in features if f.name not in given and not f.has_missing]


def encoded_rows(found: Iterable[Floats | Matched | None], rows: int, width: int) -> Floats:
    """(rows, width), C-contiguous, from each feature's column. None stands for an absent one."""
    matrix, sources = np.empty((rows, width)), list(map(_source, found))
    for start in range(0, rows, _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        for values, (numbers, codes) in zip(matrix[part].T, sources, strict=True):
            if codes is not None:
                values[:] = numbers.take(codes[part])
            else:
                values[:] = np.nan if numbers is None else numbers[part]
    return matrix


def _source(column: Floats | Matched | None) -> tuple[Any, NDArray[np.int32] | None]:
    """A column's numbers. If it has codes, the numbers are those that the codes stand for."""
    if not isinstance(column, Matched):
        return column, None
    numbers = [UNSEEN if at is None else np.nan if at < 0 else at for at in column.places]
    return np.array([*numbers, np.nan]), column.codes


def encode(
    table: Mapping[str, Any] | np.ndarray, features: Sequence[Feature], unseen: str
) -> Floats:
    if type(table) is np.ndarray or not (isinstance(table, Mapping) or is_frame(table)):
        matrix = np.asarray(table)
        if [feature.name for feature in features] != positional_names(len(features)):
            raise InputError("This model was fitted on named columns, so give columns by name.")
        if matrix.ndim != 2 or matrix.shape[1] != len(features):
            raise InputError(f"Give a matrix of {len(features)} columns, not shape {matrix.shape}.")
        if matrix.dtype.kind in "iuf" and all(map(takes_numbers, features)):
            return np.asarray(matrix, np.float64)
    given = named_columns(table)
    if lacking := lacking_features(features, given):
        raise InputError(f"The column {lacking[0]!r} is absent, and training always had it.")
    found = {f.name: _numbers(given[f.name], f, unseen) for f in features if f.name in given}
    lengths = {len(c.codes if isinstance(c, Matched) else c) for c in (found or given).values()}
    if len(lengths) != 1:
        raise InputError(f"Give columns of one length, not of {sorted(lengths)}.")
    return encoded_rows((found.get(f.name) for f in features), lengths.pop(), len(features))


def as_matrix(matrix: Floats, width: int) -> Floats:
    """In the one layout that the kernels are compiled for, and of the width that they trust."""
    matrix = np.ascontiguousarray(matrix, np.float64)
    if matrix.ndim != 2 or matrix.shape[1] != width:
        raise InputError(f"Give {width} columns, not shape {matrix.shape}.")
    return matrix if matrix.flags.writeable else matrix.copy()


def takes_numbers(feature: Feature) -> bool:
    """Whether a number needs no reading, and is this feature's value as it stands."""
    return feature.categories is None and feature.held not in _CLOCK_TYPES


def _numbers(values: Any, feature: Feature, unseen: str) -> Floats | Matched:
    if feature.categories is not None:
        return _category_codes(values, feature, unseen)
    if columns.is_plain_numbers(values) and takes_numbers(feature):
        return values  # type: ignore[no-any-return]
    column = columns.as_column(values, feature.name)
    wanted = _CLOCK_TYPES.get(feature.held)
    if wanted and wanted != _CLOCK_TYPES.get(columns.held_by(values, column)):
        if not columns.is_missing(column).all():
            raise InputError(
                f"{feature.name!r} held {feature.held} in training, so give {wanted} there. "
                "A number could count seconds, milliseconds or days, and text has many formats."
            )
    elif isinstance(column, Categorical):
        column = columns.tidy(column)
        for level in column.levels:
            if feature.held != "zero_one" or truth_of(level) is None:
                raise InputError(f"{feature.name!r} is numeric, but holds values like {level!r}.")
        column = columns.match(column, (0, 1))
    return columns.as_numbers(column)


def _category_codes(values: Any, feature: Feature, unseen: str) -> Matched:
    given = columns.as_categorical(values, feature.name)
    if given.levels is feature.categories:  # As in rows that were taken from the training set.
        return Matched(given.codes, range(len(given.levels)))
    levels = Categorical(np.arange(len(given.levels), dtype=np.int32), given.levels)
    places = columns.match(levels, feature.categories or ()).codes.tolist()
    if -1 in places and (new := np.append(np.less(places, 0), False).take(given.codes)).any():
        first = given.levels[given.codes[np.argmax(new)]]
        message = f"{feature.name!r} has values not seen in training, such as {first!r}."
        if unseen == "error":
            raise InputError(message)
        warnings.warn(f"{message} They count as missing.", stacklevel=6)
    return Matched(given.codes, [None if at < 0 else at for at in places])
