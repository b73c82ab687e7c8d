"""Parquet and Arrow IPC."""

import io
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np
from arro3.core import (
    Array,
    ChunkedArray,
    DataType,
    dictionary_dictionary,
    dictionary_indices,
)
from arro3.core import Table as ArrowTable
from nanoarrow.ipc import InputStream

from .columns import RawColumn, fill_nulls, to_list, widened
from .engine import cursor, on_disk
from .errors import TableError, show
from .options import Limits, ReadOptions
from .table import Table, name_columns

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

_VALUE_BYTES = 4
_FLOATS = {16: np.float16, 32: np.float32, 64: np.float64}
STREAM_MARK = b"\xff\xff\xff\xff"
_DICTIONARY_BATCH, _RECORD_BATCH = 2, 3


@contextmanager
def refusing_damage(kind: str) -> Iterator[None]:
    """Turns a binary reader's failure into a message."""
    try:
        yield
    except (TableError, KeyboardInterrupt, SystemExit, MemoryError):
        raise
    # These readers raise bare Exceptions, and a Rust panic is only a BaseException.
    except BaseException as error:
        cause = re.sub(r"""['"]?\S*ginitree-\S+""", "", str(error).partition("\n")[0])[:200]
        raise TableError(
            f"The file cannot be read as {kind} ({cause}). Save it again, and send it unchanged: "
            "with curl, use --data-binary or -F, not -d."
        ) from None


def read_parquet_file(data: bytes, options: ReadOptions, limits: Limits) -> Table:
    # DuckDB reports damaged data as an error, where arro3's reader can end the process.
    with refusing_damage("Parquet"), on_disk(data) as file, cursor() as connection:
        path = file.name
        _check_metadata(connection, path, limits)
        relation = connection.read_parquet(path, hive_partitioning=False)
        limits.check_bytes(_text_bytes(relation))
        arrow = ArrowTable.from_arrow(relation)
        return _from_arrow(arrow.rename_columns(_given_names(connection, path)), options, limits)


def _check_metadata(connection: "DuckDBPyConnection", path: str, limits: Limits) -> None:
    query = """
        SELECT sum(row_group_num_rows) FILTER (column_id = 0), count(DISTINCT column_id),
               sum(num_values), sum(total_uncompressed_size)
        FROM parquet_metadata(?)
    """
    [(rows, columns, values, size)] = connection.execute(query, [path]).fetchall()
    limits.check_shape(rows or 0, columns)
    limits.check_bytes(max(size or 0, _VALUE_BYTES * (values or 0)))


def _text_bytes(relation: "DuckDBPyRelation") -> int:
    """Measured without holding the text, as one long dictionary entry may stand in every row."""
    lengths = [
        f"sum(octet_length(#{at}))" if kind.id == "blob" else f"sum(strlen(#{at}::VARCHAR))"
        for at, kind in enumerate(relation.types, 1)
        if kind.id in ("varchar", "blob", "list", "struct", "map")
    ]
    return sum(filter(None, relation.aggregate(", ".join(lengths)).fetchall()[0])) if lengths else 0


def _given_names(connection: "DuckDBPyConnection", path: str) -> list[str]:
    """The top-level names in the file. DuckDB's own differ where two match but for case."""
    query = "SELECT name, num_children FROM parquet_schema(?)"
    names, inner = [], 0
    for name, children in connection.execute(query, [path]).fetchall()[1:]:
        if inner:
            inner -= 1
        else:
            names.append(name)
        inner += children or 0
    return names


def read_arrow(data: bytes, options: ReadOptions, limits: Limits) -> Table:
    # nanoarrow validates the data, for the same reason.
    with refusing_damage("Arrow IPC"):
        # The file format is the stream format between a padded signature and an index.
        stream = data[data.index(STREAM_MARK) :]
        _check_stream(stream, limits)
        with InputStream.from_readable(io.BytesIO(stream)) as batches:
            return _from_arrow(ArrowTable.from_arrow(batches), options, limits)


def _check_stream(stream: bytes, limits: Limits) -> None:
    """Checks the sizes that the messages declare, as the reader allocates them on trust.

    The slots are those of Message and RecordBatch in Arrow's Message.fbs.
    """

    def read(form: str, at: int | None) -> int:
        return 0 if at is None else int(struct.unpack_from(form, stream, at)[0])

    def slot(table: int, index: int) -> int | None:
        layout = table - read("<i", table)
        offset = read("<H", layout + 4 + 2 * index) if 4 + 2 * index < read("<H", layout) else 0
        return table + offset if offset else None

    def follow(at: int | None) -> int:
        if at is None:
            raise ValueError("a message is incomplete")
        return at + read("<I", at)

    at = size = rows = 0
    while at < len(stream) and (length := read("<I", at + 4)):
        message, body = follow(at + 8), at + 8 + length
        kind = read("<B", slot(message, 1))
        if stream[at : at + 4] != STREAM_MARK:
            raise ValueError("a message is out of place")
        at = body + read("<Q", slot(message, 3))
        if at > len(stream):
            raise ValueError("it is cut short")
        if kind not in (_DICTIONARY_BATCH, _RECORD_BATCH):
            continue
        batch = follow(slot(message, 2))
        if kind == _DICTIONARY_BATCH:
            batch = follow(slot(batch, 1))
        else:
            rows += read("<Q", slot(batch, 0))
        if slot(batch, 3) is not None:
            # A compressed buffer starts with its full length.
            buffers = follow(slot(batch, 2))
            for entry in range(buffers + 4, buffers + 4 + 16 * read("<I", buffers), 16):
                if read("<Q", entry + 8):
                    size += max(read("<q", body + read("<Q", entry)), 0)
        limits.check_bytes(size)
        limits.check_shape(rows, 0)


def _from_arrow(arrow: ArrowTable, options: ReadOptions, limits: Limits) -> Table:
    limits.check_shape(arrow.num_rows, arrow.num_columns)
    limits.check_bytes(
        sum(_expanded_size(chunk) for column in arrow.columns for chunk in column.chunks)
    )
    # pandas stores a frame's unnamed index under this name.
    given = [
        (name, column)
        for name, column in zip(arrow.column_names, arrow.columns, strict=True)
        if not name.startswith("__index_level_")
    ]
    names, notices = name_columns(name for name, _ in given)
    if len(given) < arrow.num_columns:
        notices += ("Left out the index that pandas stored.",)
    columns = [as_raw(name, column) for name, column in given]
    return Table(names, columns, arrow.num_rows, options, notices)


def _expanded_size(chunk: Array) -> int:
    """The bytes of a dictionary's text once it is written out in every row."""
    if not DataType.is_dictionary(chunk.type):
        return 0
    lengths = [len(str(value)) for value in to_list(dictionary_dictionary(chunk))]
    codes = fill_nulls(dictionary_indices(chunk), len(lengths), np.int64)
    return int(np.array([*lengths, 0])[codes].sum())


def as_raw(name: str, column: ChunkedArray) -> RawColumn:
    """Any Arrow column as one of the few kinds that a table holds."""
    kind = column.type
    if not len(column) or DataType.is_null(kind):
        return np.full(len(column), np.nan)
    if DataType.is_dictionary(kind) and kind.value_type is not None:
        return as_raw(name, column.cast(kind.value_type))
    if DataType.is_nested(kind) or DataType.is_uint64(kind):
        return to_list(column)
    if DataType.is_boolean(kind):
        return column
    if DataType.is_integer(kind):
        return column.cast(DataType.int64())
    if DataType.is_floating(kind):
        values = column.combine_chunks()
        return widened(fill_nulls(values, np.nan, _FLOATS[kind.bit_width or 64]))
    if DataType.is_duration(kind):
        return [None if span is None else span.total_seconds() for span in to_list(column)]
    if DataType.is_timestamp(kind) and kind.tz:
        column = column.cast(DataType.int64()).cast(DataType.timestamp(kind.time_unit or "s"))
    # The way back from bytes turns what is not UTF-8 into a null.
    text = column.cast(DataType.string()).cast(DataType.binary()).cast(DataType.string())
    if text.null_count > column.null_count:
        raise TableError(f"Column {show(name)} holds bytes that are not text. Remove the column.")
    if DataType.is_numeric(kind):
        decimals = to_list(text)
        return [
            None if cell is None else (float if "." in cell else int)(cell) for cell in decimals
        ]
    return text
