"""Columns of cells as given, and their distinct values, on which the cell rules act."""

import hashlib
import json
import struct
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from types import NoneType
from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ginitree_service.tables.cells.text import (
    ABSENT,
    LARGEST_EXACT,
    Absent,
    Cell,
    Nested,
    as_text,
    texts_of,
)

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
# A column is held in one of three ways: as Python values, as float64 with NaN for a missing value,
# or in Arrow as int64, booleans or text. Arrow text may be packed, with a dictionary in each chunk.
type RawColumn = list[Any] | tuple[Any, ...] | Floats | pa.ChunkedArray

# One call that makes or reads this many Python objects holds the GIL for about a millisecond.
CELLS_AT_A_TIME = 1 << 14
# A packed chunk has 16-bit indices.
PACKED_ROWS = 65_535
_HEAD_CELLS = 1024
_NULL_AS_A_VALUE = pc.DictionaryEncodeOptions("encode")
_TEXT_OR_NULL = {str, NoneType}
_NUMBER_OR_NULL = {float, int, NoneType}
_AS_GIVEN = {bool, *_TEXT_OR_NULL, *_NUMBER_OR_NULL}


class Texts(Sequence[Cell]):
    """Text in Arrow. It becomes Python strings only on demand, which plain numbers never need."""

    def __init__(self, array: pa.Array) -> None:
        self.array = array

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, index: Any) -> Any:
        return self.array[int(index)].as_py()

    def __iter__(self) -> Iterator[Cell]:
        return iter(to_list(self.array))


class TextBytes:
    """Looks at single bytes of every cell of an Arrow string array, all at once."""

    def __init__(self, array: pa.Array) -> None:
        _, offsets, characters = array.buffers()
        edges = np.frombuffer(offsets, np.int32)[array.offset :][: len(array) + 1]
        # Cell i is the bytes from `start[i]` up to `end[i]`.
        self.start, self.end = edges[:-1], edges[1:]
        self._bytes = np.frombuffer(characters or b"\0", np.uint8)

    def at(self, places: NDArray[np.int32]) -> NDArray[np.uint8]:
        return self._bytes.take(places, mode="clip")

    def is_digit(self, places: NDArray[np.int32]) -> Mask:
        return self.at(places) - np.uint8(ord("0")) < 10

    def has_leading_zero(self) -> Mask:
        """As the code 007 has."""
        has_zero: Mask = self.at(self.start) == ord("0")
        return has_zero & self.is_digit(self.start + 1) & (self.end - self.start > 1)

    def has_three_decimals(self, sizes: Floats) -> Mask:
        """The cells whose point is placed like a thousands mark. `sizes` are absolute values."""
        has_point: Mask = (self.at(self.end - 4) == ord(".")) & (self.end - self.start > 4)
        return has_point & (sizes >= 1) & (sizes < 1000)


@dataclass(frozen=True)
class Distinct:
    """Row i holds `values[codes[i]]`."""

    values: Sequence[Cell]
    codes: NDArray[np.int32]

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.codes, minlength=len(self.values))

    def pick(self, chosen: Sequence[int] | NDArray[np.intp]) -> list[Cell]:
        if isinstance(self.values, Texts):
            return to_list(self.values.array.take(np.asarray(chosen, np.int64)))
        return [self.values[index] for index in chosen]

    def first(self, chosen: Mask | Sequence[int]) -> tuple[int, Cell]:
        """The index and the cell of the first row that holds one of the chosen values."""
        mask = np.zeros(len(self.values), bool)
        mask[chosen] = True
        row = int(mask[self.codes].argmax())
        return row, self.values[self.codes[row]]


def distinct(column: RawColumn) -> Distinct:
    if isinstance(column, pa.ChunkedArray):
        return _distinct_in_arrow(column)
    if isinstance(column, np.ndarray):
        numbers, inverse = np.unique(column, return_inverse=True)
        return Distinct(cells_of(numbers), inverse.astype(np.int32))
    if set(map(type, column)) <= _TEXT_OR_NULL:
        return Distinct(*_factorize(column))
    # Python takes True for 1, so the type is part of the key.
    keys, codes = _factorize([(type(cell), cell) for cell in cells_of(column)])
    return Distinct([cell for _, cell in keys], codes)


def _factorize(keys: Sequence[Any]) -> tuple[list[Any], NDArray[np.int32]]:
    index = {key: code for code, key in enumerate(dict.fromkeys(keys))}
    return list(index), np.fromiter(map(index.__getitem__, keys), np.int32, len(keys))


def _distinct_in_arrow(column: pa.ChunkedArray) -> Distinct:
    if not len(column):
        return Distinct([], np.empty(0, np.int32))
    if pa.types.is_dictionary(column.type):
        return _distinct_in_packed(column)
    chunks = _dictionary_encoded(column).chunks
    values = chunks[-1].dictionary  # Every chunk has the same one.
    codes = np.concatenate([chunk.indices.to_numpy() for chunk in chunks])
    return Distinct(Texts(values) if column.type == pa.string() else to_list(values), codes)


def _dictionary_encoded(cells: Any) -> Any:
    return pc.call_function("dictionary_encode", [cells], _NULL_AS_A_VALUE)


def _distinct_in_packed(column: pa.ChunkedArray) -> Distinct:
    """Merges the chunks' dictionaries. All entries are in use, since `cut` unpacks its result."""
    chunks = column.chunks
    words = _distinct_in_arrow(pa.chunked_array([chunk.dictionary for chunk in chunks]))
    codes, start = [], 0
    for chunk in chunks:
        codes.append(words.codes[start:].take(chunk.indices.to_numpy()))
        start += len(chunk.dictionary)
    return Distinct(words.values, np.concatenate(codes))


def packed_columns(batches: Iterable[Sequence[pa.Array]]) -> list[pa.ChunkedArray]:
    """Joins batches of rows into columns. With no rows, there are no columns.

    Text takes more memory than its file. So in a table of several batches, a text column is packed
    if its first cells repeat.
    """
    pieces = (
        [cells.slice(start, PACKED_ROWS) for cells in batch]
        for batch in batches
        for start in range(0, len(batch[0]), PACKED_ROWS)
    )
    rows = list(islice(pieces, 2))
    if len(rows) > 1:
        repeats = list(map(_is_repetitive_text, rows[0]))
        rows = [
            [_packed(cells) if pack else cells for cells, pack in zip(piece, repeats, strict=True)]
            for piece in chain(rows, pieces)
        ]
    return [pa.chunked_array(chunks) for chunks in zip(*rows, strict=True)]


def _is_repetitive_text(cells: pa.Array) -> bool:
    return cells.type == pa.string() and is_repetitive(cells)


def is_repetitive(cells: pa.Array | pa.ChunkedArray) -> bool:
    """Whether fewer than half of the cells are distinct. A look at a few rules most others out."""
    head = cells.slice(0, _HEAD_CELLS)
    return len(head.unique()) < 0.98 * len(head) and 2 * len(cells.unique()) < len(cells)


def _packed(text: pa.Array) -> pa.Array:
    encoded = _dictionary_encoded(text)
    return encoded.cast(pa.dictionary(pa.uint16(), pa.string()))


def unpacked(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return column.cast(pa.string()) if pa.types.is_dictionary(column.type) else column


def is_text(column: RawColumn) -> bool:
    """Whether it is text in Arrow, packed or not."""
    return isinstance(column, pa.ChunkedArray) and column.type not in (pa.int64(), pa.bool_())


def to_list(array: pa.Array | pa.ChunkedArray) -> list[Any]:
    cells: list[Any] = []
    for start in range(0, len(array), CELLS_AT_A_TIME):
        cells += array.slice(start, CELLS_AT_A_TIME).to_pylist()
    return cells


def to_floats(numbers: pa.Array | pa.ChunkedArray) -> Floats:
    """A writable copy, with NaN for a null."""
    return np.array(numbers.to_numpy(zero_copy_only=False), np.float64)


def plain_numbers(column: RawColumn) -> Floats | None:
    """The column's values if every cell is already an exact number or a null."""
    if isinstance(column, np.ndarray):
        return column
    if isinstance(column, pa.ChunkedArray):
        if column.type != pa.int64():
            return None
        values, whole = to_floats(column), True
    else:
        if (numbers := _only_numbers(column)) is not None:
            return numbers
        types = set(map(type, column))
        if not types <= _NUMBER_OR_NULL:
            return None
        try:
            values, whole = np.fromiter(column, np.float64, len(column)), int in types
        except OverflowError:
            return None
    return None if whole and (np.abs(values) >= LARGEST_EXACT).any() else values


def _only_numbers(cells: Sequence[Any]) -> Floats | None:
    """A quick way for cells that are all numbers.

    It gives None for 0, 1 and large values too, as they may have been booleans or long integers.
    """
    values = np.empty(len(cells))
    try:
        struct.Struct(f"{len(cells)}d").pack_into(values.data, 0, *cells)
    except struct.error, OverflowError:
        return None
    sizes = np.abs(values)
    return None if np.count_nonzero((sizes >= LARGEST_EXACT) | (values == (sizes > 0))) else values


def cells_of(column: RawColumn) -> list[Cell]:
    """Every row's cell, with None for a null, a NaN or an absent key."""
    if isinstance(column, pa.ChunkedArray):
        return to_list(unpacked(column))
    values: Sequence[Any] = column.tolist() if isinstance(column, np.ndarray) else column
    return [v if type(v) in _AS_GIVEN and v == v else _as_cell(v) for v in values]


def _as_cell(value: Any) -> Cell:
    if isinstance(value, list | dict):
        return Nested(json.dumps(value, ensure_ascii=False, default=str))
    return None if isinstance(value, Absent) or value != value else cast("Cell", value)


def digest(column: RawColumn) -> str:
    """A hash that is the same for two columns that were read from the same JSON."""
    if isinstance(column, np.ndarray):
        return hashlib.sha256(column.data).hexdigest()
    hashed = hashlib.sha256()
    for start in range(0, len(column), CELLS_AT_A_TIME // 4):
        part = cut(column, start, start + CELLS_AT_A_TIME // 4)
        cells = to_list(part) if isinstance(part, pa.ChunkedArray) else part
        hashed.update(json.dumps(cells, default=lambda _: {"absent": True}).encode())
    return hashed.hexdigest()


def first_absent(column: RawColumn) -> int | None:
    if isinstance(column, list | tuple) and ABSENT in column:
        return column.index(ABSENT)
    return None


def holds(column: RawColumn, text: str) -> Mask:
    """The rows whose cell is spelled `text`."""
    if _starts_otherwise(_spellings(column), text):
        return np.zeros(len(column), bool)
    cells = distinct(column)
    return np.array([other == text for other in texts_of(cells.values)], bool)[cells.codes]


def _spellings(column: RawColumn) -> RawColumn:
    """A packed column's dictionaries, which are much shorter. Any other column as it is."""
    if isinstance(column, pa.ChunkedArray) and pa.types.is_dictionary(column.type):
        return pa.chunked_array([chunk.dictionary for chunk in column.chunks], pa.string())
    return column


def _starts_otherwise(column: RawColumn, text: str) -> bool:
    """A quick test for columns of numbers. Cleaning a cell never changes a first digit or sign."""
    if not isinstance(column, pa.ChunkedArray) or column.type != pa.string() or column.null_count:
        return False
    rules_out = np.zeros(256, bool)
    rules_out[[ord(first) for first in "+-0123456789" if first != text[:1]]] = True
    chunks = map(TextBytes, column.chunks)
    return all((rules_out.take(c.at(c.start)) & (c.end > c.start)).all() for c in chunks)


def cut(column: RawColumn, start: int, stop: int) -> RawColumn:
    if isinstance(column, pa.ChunkedArray):
        if start >= len(column):
            return []
        return unpacked(column.slice(start, min(stop, len(column)) - start))
    return column[start:stop]


def keep_rows(column: RawColumn, keep: Mask) -> RawColumn:
    if isinstance(column, pa.ChunkedArray):
        return unpacked(column).filter(keep)
    return [cell for cell, kept in zip(column, keep.tolist(), strict=True) if kept]


def spread(column: RawColumn, filled: Mask) -> RawColumn:
    """Undoes `keep_rows`, with a null in each row that was left out."""
    places = np.where(filled, np.cumsum(filled) - 1, len(column))
    if isinstance(column, pa.ChunkedArray):
        return unpacked(column).take(pa.array(places, mask=~filled))
    if isinstance(column, np.ndarray):
        return np.append(column, np.nan)[places]
    return list(map([*column, None].__getitem__, places.tolist()))


def from_list(cells: Sequence[Any], kind: pa.DataType) -> pa.Array:
    if len(cells) <= CELLS_AT_A_TIME:
        return pa.array(cells, kind)
    starts = range(0, len(cells), CELLS_AT_A_TIME)
    return pa.concat_arrays([pa.array(cells[at : at + CELLS_AT_A_TIME], kind) for at in starts])


def to_text(column: RawColumn) -> pa.ChunkedArray:
    """Every cell as text. A cell that is already text is not cleaned."""
    texts = [c if c is None or isinstance(c, str) else as_text(c) for c in cells_of(column)]
    return pa.chunked_array([from_list(texts, pa.string())])


def as_array(column: RawColumn) -> pa.Array:
    """The column for writing: NaN is null, and cells of mixed types are text."""
    if isinstance(column, np.ndarray):
        return pa.array(column, from_pandas=True)
    arrow = to_arrow(column)
    if arrow is not None and arrow.type == pa.float64():
        return as_array(to_floats(arrow))
    return (to_text(column) if arrow is None else unpacked(arrow)).combine_chunks()


def to_arrow(column: RawColumn) -> pa.ChunkedArray | None:
    """The column in Arrow, or None if no one type holds all its cells exactly."""
    if isinstance(column, pa.ChunkedArray):
        return column
    if isinstance(column, np.ndarray):
        return pa.chunked_array([pa.array(column)])
    types = set(map(type, column))
    if Absent in types:
        return to_arrow(cells_of(column))
    types.discard(NoneType)
    if types <= {str} or types == {bool}:
        return pa.chunked_array([from_list(column, pa.bool_() if bool in types else pa.string())])
    if types == {int}:
        try:
            return pa.chunked_array([from_list(column, pa.int64())])
        except OverflowError:
            return None
    numbers = plain_numbers(column)
    return None if numbers is None else to_arrow(numbers)
