"""Columns of cells as given, and their distinct values, on which the cell rules act."""

import json
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from types import NoneType
from typing import Any, cast

import numpy as np
from arro3 import compute
from arro3.core import Array, ChunkedArray, DataType, dictionary_dictionary, dictionary_indices
from numpy.typing import NDArray

from .cells import ABSENT, LARGEST_EXACT, Absent, Cell, Nested, texts_of

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
# Python values as parsed, float64 with NaN for gaps, or Arrow text, int64 or booleans.
RawColumn = list[Any] | tuple[Any, ...] | Floats | ChunkedArray

_TEXT_OR_NULL = {str, NoneType}
_NUMBER_OR_NULL = {float, int, NoneType}
_AS_GIVEN = {bool, *_TEXT_OR_NULL, *_NUMBER_OR_NULL}


@dataclass(frozen=True)
class Distinct:
    """Row i holds `values[codes[i]]`."""

    values: list[Cell]
    codes: NDArray[np.int32]

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.codes, minlength=len(self.values))

    def first(self, chosen: Mask | Sequence[int]) -> tuple[int, Cell]:
        """The index and the cell of the first row that holds one of the chosen values."""
        mask = np.zeros(len(self.values), bool)
        mask[chosen] = True
        row = int(mask[self.codes].argmax())
        return row, self.values[self.codes[row]]


def distinct(column: RawColumn) -> Distinct:
    if isinstance(column, ChunkedArray):
        return _distinct_in_arrow(column)
    if isinstance(column, np.ndarray):
        numbers, inverse = np.unique(column, return_inverse=True)
        return Distinct(cells_of(numbers), inverse.astype(np.int32))
    if set(map(type, column)) <= _TEXT_OR_NULL:
        return Distinct(*_number_off(column))
    # Python takes True for 1, so the type is part of the key.
    keys, codes = _number_off([(type(cell), cell) for cell in cells_of(column)])
    return Distinct([cell for _, cell in keys], codes)


def _number_off(keys: Sequence[Any]) -> tuple[list[Any], NDArray[np.int32]]:
    index = {key: code for code, key in enumerate(dict.fromkeys(keys))}
    return list(index), np.fromiter(map(index.__getitem__, keys), np.int32, len(keys))


def _distinct_in_arrow(column: ChunkedArray) -> Distinct:
    if DataType.is_boolean(column.type):
        numbers = _distinct_in_arrow(column.cast(DataType.int64()))
        return Distinct([None if n is None else bool(n) for n in numbers.values], numbers.codes)
    encoded = column.combine_chunks().cast(DataType.dictionary(DataType.int32(), column.type))
    values = to_list(dictionary_dictionary(encoded))
    codes = fill_nulls(dictionary_indices(encoded), len(values), np.int32)
    return Distinct([*values, None] if column.null_count else values, codes)


def to_list(array: Array | ChunkedArray) -> list[Any]:
    # arro3's stubs give the wrong return type.
    return cast("list[Any]", array.to_pylist())


def fill_nulls(array: Array, filler: float, dtype: type[np.generic]) -> NDArray[Any]:
    if not array.null_count:
        return np.asarray(array.to_numpy(), dtype)
    present = compute.is_not_null(array)
    values = np.full(len(array), filler, dtype)
    values[present.to_numpy()] = compute.filter(array, present).to_numpy()
    return values


def plain_numbers(column: RawColumn) -> Floats | None:
    """The column's values if every cell is already an exact number or a null."""
    if isinstance(column, np.ndarray):
        return column
    if isinstance(column, ChunkedArray):
        if not DataType.is_int64(column.type):
            return None
        values, whole = fill_nulls(column.combine_chunks(), np.nan, np.float64), True
    else:
        if (packed := _packed(column)) is not None:
            return packed
        types = set(map(type, column))
        if not types <= _NUMBER_OR_NULL:
            return None
        try:
            values, whole = np.fromiter(column, np.float64, len(column)), int in types
        except OverflowError:
            return None
    return None if whole and (np.abs(values) >= LARGEST_EXACT).any() else values


def _packed(cells: Sequence[Any]) -> Floats | None:
    """A shortcut for numbers with no gap, none of which can have been a boolean or rounded."""
    values = np.empty(len(cells))
    try:
        struct.Struct(f"{len(cells)}d").pack_into(values.data, 0, *cells)
    except (struct.error, OverflowError):
        return None
    sizes = np.abs(values)
    return None if np.count_nonzero((sizes >= LARGEST_EXACT) | (values == (sizes > 0))) else values


def cells_of(column: RawColumn) -> list[Cell]:
    """Every row's cell, with None for a null, a NaN or an absent key."""
    if isinstance(column, ChunkedArray):
        return to_list(column)
    values: Sequence[Any] = column.tolist() if isinstance(column, np.ndarray) else column
    return [v if type(v) in _AS_GIVEN and v == v else _as_cell(v) for v in values]


def _as_cell(value: Any) -> Cell:
    if isinstance(value, list | dict):
        return Nested(json.dumps(value, ensure_ascii=False, default=str))
    return None if isinstance(value, Absent) or value != value else cast("Cell", value)


def first_absent(column: RawColumn) -> int | None:
    if isinstance(column, list | tuple) and ABSENT in column:
        return column.index(ABSENT)
    return None


def holds(column: RawColumn, text: str) -> Mask:
    """The rows whose cell is spelled `text`."""
    cells = distinct(column)
    return np.array([other == text for other in texts_of(cells.values)], bool)[cells.codes]


def cut(column: RawColumn, start: int, stop: int) -> RawColumn:
    if isinstance(column, ChunkedArray):
        start = min(start, len(column))
        return column.slice(start, min(stop, len(column)) - start) if start < len(column) else []
    return column[start:stop]


def keep_rows(column: RawColumn, keep: Mask) -> RawColumn:
    if isinstance(column, ChunkedArray):
        return ChunkedArray([compute.filter(column.combine_chunks(), Array.from_numpy(keep))])
    return [cell for cell, kept in zip(column, keep.tolist(), strict=True) if kept]


def to_text(column: RawColumn) -> ChunkedArray:
    texts = [text or None for text in texts_of(cells_of(column))]
    return ChunkedArray([Array(texts, DataType.string())])


def to_arrow(column: RawColumn) -> ChunkedArray | None:
    """The column in Arrow, or None where its cells have no one type."""
    if isinstance(column, ChunkedArray):
        return column
    if isinstance(column, np.ndarray):
        return ChunkedArray([Array.from_numpy(np.ascontiguousarray(column))])
    types = set(map(type, column))
    if Absent in types:
        return to_arrow(cells_of(column))
    types.discard(NoneType)
    if types <= {str} or types == {bool}:
        return ChunkedArray(
            [Array(column, DataType.bool() if bool in types else DataType.string())]
        )
    if types == {int} and all(abs(cell) < 2**63 for cell in column if cell):
        return ChunkedArray([Array(column, DataType.int64())])
    numbers = plain_numbers(column)
    return None if numbers is None else to_arrow(numbers)
