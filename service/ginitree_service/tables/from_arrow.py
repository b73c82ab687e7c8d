"""Parquet and Arrow IPC."""

import base64
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import nanoarrow
import numpy as np
from arro3.core import (
    Array,
    ChunkedArray,
    DataType,
    Field,
    dictionary_dictionary,
    dictionary_indices,
)
from arro3.core import Table as ArrowTable
from nanoarrow.ipc import InputStream

from .arrow_ipc import as_stream, check_stream
from .columns import RawColumn, fill_nulls, to_list, widened
from .engine import cursor, on_disk
from .errors import TableError, show
from .options import DEFAULT_LIMITS, Limits, ReadOptions
from .table import Table, name_columns

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

_VALUE_BYTES = 4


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
    with on_disk(data) as file, refusing_damage("Parquet"), cursor() as connection:
        path = file.name
        _check_metadata(connection, path, limits)
        relation = connection.read_parquet(path, hive_partitioning=False)
        limits.check_bytes(_text_bytes(relation))
        arrow = ArrowTable.from_arrow(relation).rename_columns(_given_names(connection, path))
        for at, field in _durations(connection, path):
            if DataType.is_int64(arrow.schema.field(at).type):
                arrow = arrow.set_column(at, field, arrow.column(at).cast(field.type))
        return _from_arrow(arrow, options, limits)


def _durations(connection: "DuckDBPyConnection", path: str) -> Iterator[tuple[int, Field]]:
    """Parquet holds a duration as a bare count. Its unit is in the Arrow schema saved beside it."""
    query = "SELECT value FROM parquet_kv_metadata(?) WHERE key = 'ARROW:schema'"
    for (text,) in connection.execute(query, [path]).fetchall():
        message = base64.b64decode(text)
        check_stream(message, DEFAULT_LIMITS)
        with InputStream.from_readable(io.BytesIO(message)) as stream:
            schema = ArrowTable.from_arrow(stream).schema
        for at in range(len(schema)):
            if DataType.is_duration((field := schema.field(at)).type):
                yield at, field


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
        stream = as_stream(data)
        check_stream(stream, limits)
        with InputStream.from_readable(io.BytesIO(stream)) as batches:
            return _from_arrow(ArrowTable.from_arrow(batches), options, limits)


def _from_arrow(arrow: ArrowTable, options: ReadOptions, limits: Limits) -> Table:
    limits.check_shape(arrow.num_rows, arrow.num_columns)
    stored = arrow.columns
    # Booleans and small integers are few bytes now, but take as many as any value once typed.
    limits.check_bytes(_VALUE_BYTES * arrow.num_rows * len(stored))
    limits.check_bytes(sum(map(_expanded_size, stored)))
    # pandas stores a frame's unnamed index under this name.
    given = [
        (name, column)
        for name, column in zip(arrow.column_names, stored, strict=True)
        if not name.startswith("__index_level_")
    ]
    names, notices = name_columns(name for name, _ in given)
    if len(given) < arrow.num_columns:
        notices += ("Left out the index that pandas stored.",)
    columns = [as_raw(name, column) for name, column in given]
    return Table(names, columns, arrow.num_rows, options, notices)


def _expanded_size(column: ChunkedArray) -> int:
    """The bytes of text that rows share, once it is written out in every row."""
    kind = column.type
    if DataType.is_dictionary(kind):
        return sum(map(_dictionary_size, column.chunks))
    if DataType.is_string_view(kind) or DataType.is_binary_view(kind):
        return sum(map(_views_size, column.chunks))
    return 0


def _views_size(chunk: Array) -> int:
    """A view is four words, of which the first is its length."""
    view = nanoarrow.c_array(chunk).view()
    return int(np.frombuffer(view.buffer(1), np.uint32)[::4].sum())


def _dictionary_size(chunk: Array) -> int:
    lengths = [len(str(value)) for value in to_list(dictionary_dictionary(chunk))]
    codes = fill_nulls(dictionary_indices(chunk), len(lengths), np.int64)
    return int(np.array([*lengths, 0])[codes].sum())


def as_raw(name: str, column: ChunkedArray) -> RawColumn:
    """Any Arrow column as one of the few kinds that a table holds."""
    kind = column.type
    if DataType.is_float64(kind) and len(column):
        return np.asarray(fill_nulls(column.combine_chunks(), np.nan, np.float64))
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
        singles = column.combine_chunks().cast(DataType.float32())
        return widened(fill_nulls(singles, np.nan, np.float32))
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
