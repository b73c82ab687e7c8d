"""Writes a result table, chunk by chunk, as CSV, Parquet or Arrow."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np
from arro3.core import Array, ChunkedArray, DataType, Field, RecordBatch, RecordBatchReader, Schema
from arro3.io import write_csv, write_ipc_stream, write_parquet
from numpy.typing import NDArray

from ginitree.columns import Categorical

from .columns import cells_of, distinct, to_arrow, to_text, unpacked

ResultFormat = Literal["csv", "parquet", "arrow"]
# A column of a `Table`, an array, or labels as codes.
ResultColumn = Sequence[Any] | NDArray[Any] | ChunkedArray | Categorical

MEDIA_TYPES: dict[ResultFormat, str] = {
    "csv": "text/csv; charset=utf-8",
    "parquet": "application/vnd.apache.parquet",
    "arrow": "application/vnd.apache.arrow.stream",
}

_FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@＝＋－＠]")
_SIGNED_NUMBER = re.compile(r"[-+]\d+(\.\d+)?([eE][-+]?\d+)?")


def write_table(
    chunks: Iterable[Mapping[str, ResultColumn]], sink: Path | IO[bytes], format: ResultFormat
) -> None:
    """Holds one chunk at a time. There must be at least one, and all must have the same types."""
    batches = _batches(chunks, for_spreadsheets=format == "csv")
    first = next(batches)
    failures: list[BaseException] = []

    def pull() -> Iterator[RecordBatch]:
        # Arrow would wrap the producer's error, such as a bad cell or a cancellation, in its own.
        try:
            yield from chain([first], batches)
        except Exception as error:
            failures.append(error)

    stream = RecordBatchReader.from_batches(first.schema, pull())
    if format == "csv":
        write_csv(stream, sink)
    elif format == "parquet":
        write_parquet(stream, sink, compression="snappy", max_row_group_size=1 << 17)
    else:
        write_ipc_stream(stream, sink, compression=None)
    if failures:
        raise failures[0]


def _batches(
    chunks: Iterable[Mapping[str, ResultColumn]], for_spreadsheets: bool
) -> Iterator[RecordBatch]:
    types: list[DataType] = []
    for chunk in chunks:
        names, arrays = list(chunk), [_as_array(column) for column in chunk.values()]
        types = types or [array.type for array in arrays]
        if [array.type for array in arrays] != types:
            raise TypeError("each chunk of a result must have the types of the first")
        if for_spreadsheets:
            names, arrays = list(map(_defused, names)), list(map(_defused_array, arrays))
        fields = [Field(name, array.type) for name, array in zip(names, arrays, strict=True)]
        yield RecordBatch.from_arrays(arrays, schema=Schema(fields))


def _as_array(column: ResultColumn) -> Array:
    if isinstance(column, Categorical):
        # The last entry stands for a gap.
        levels = _as_array([*column.levels, None])
        return levels.take(np.where(column.codes < 0, len(column.levels), column.codes))
    if isinstance(column, np.ndarray):
        if column.dtype.kind in "iub" or (column.dtype.kind == "f" and not np.isnan(column).any()):
            return Array.from_numpy(np.ascontiguousarray(column))
        if column.dtype.kind == "f":
            return Array(cells_of(column), DataType.float64())
        column = column.tolist()
    raw = column if isinstance(column, ChunkedArray) else list(column)
    arrow = to_arrow(raw)
    return (to_text(raw) if arrow is None else unpacked(arrow)).combine_chunks()


def _defused(text: str) -> str:
    """An apostrophe makes a spreadsheet show the cell as text."""
    return f"'{text}" if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text


def _defused_array(array: Array) -> Array:
    if not DataType.is_string(array.type) or not len(array):
        return array
    cells = distinct(ChunkedArray([array]))
    texts = [_defused(cell) if isinstance(cell, str) else None for cell in cells.values]
    return Array(texts, DataType.string()).take(cells.codes)
