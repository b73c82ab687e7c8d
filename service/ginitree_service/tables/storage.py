"""A table in one Parquet file, with every cell as it was given.

A column that was slow to parse is there a second time, as numbers, so that no job parses it again.
Those are plain arrays between the last row group and the footer, where Parquet's readers do not
look. As Parquet columns, they would keep the cells from being written until all were parsed.
"""

import base64
import json
import os
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel

from ginitree_service.tables.cells.plain import starts_with_numbers
from ginitree_service.tables.cells.quantities import table_evidence
from ginitree_service.tables.cells.rules import ColumnRule
from ginitree_service.tables.cells.text import Nested
from ginitree_service.tables.cells.typed import Typed
from ginitree_service.tables.columns import (
    PACKED_ROWS,
    Mask,
    RawColumn,
    distinct,
    from_list,
    is_repetitive,
    packed_columns,
    to_arrow,
    to_floats,
    unpacked,
)
from ginitree_service.tables.formats.arrow_types import decode_types, encode_types
from ginitree_service.tables.options import ReadOptions
from ginitree_service.tables.table import ROWS_WORTH_THREADS, Table, find_name

_KEY = "ginitree"
_GROUP_ROWS = 1 << 16
_CHUNK_CELLS = 2_000_000
_READ_BUFFER_BYTES = 1 << 16
_SAMPLE_ROWS = 1 << 14
_SYNC_BYTES = 1 << 23
_CODED = pa.dictionary(pa.int32(), pa.string())
_VALUE = np.dtype("<f8")


class _Reading(BaseModel):
    """A `Typed`, whose values start at `offset` in the file."""

    offset: int
    rule: ColumnRule
    choices: list[str]
    warnings: list[str]


class _Header(BaseModel):
    """Everything but the cells. In the file, the columns are named c0, c1 and so on."""

    names: tuple[str, ...]
    rows: int
    options: ReadOptions
    notices: tuple[str, ...]
    delimiter: str | None
    evidence: dict[str, list[str]]
    # The columns whose cells differ in type, each stored as JSON text.
    mixed: list[int]
    # `Table.types` and `Table.filled`, encoded.
    types: str | None = None
    filled: str | None = None
    # Older files have none.
    rules_version: int = 1
    # By position, the columns whose values are stored.
    typed: dict[int, _Reading] = {}


def save_table(
    table: Table,
    path: Path,
    meanwhile: Callable[[Callable[[], None]], object] = lambda _: None,
    threads: int = 1,
) -> None:
    """Call `profile` first, or in `meanwhile`, which runs while the cells are written.

    It parses the columns, and finds the decimal mark and the date order of each. `meanwhile` gets
    a function to call after each column, so that its values are written while the next is parsed.
    """
    arrays = [to_arrow(column) for column in table.columns]
    stored = [
        _as_json(column) if array is None else array
        for column, array in zip(table.columns, arrays, strict=True)
    ]
    # Parquet needs a column, even for a table that has none.
    stored = stored or [pa.chunked_array([pa.nulls(table.rows, pa.bool_())])]
    schema = pa.schema(map(_field, count(), stored))
    unwritten, readings, synced = enumerate(table.names), dict[int, _Reading](), 0

    def write_cells() -> None:
        # One row group at a time, so that the table is not held twice.
        for start in range(0, table.rows, _GROUP_ROWS):
            group = [
                _as_stored(c.slice(start, _GROUP_ROWS), t)
                for c, t in zip(stored, schema.types, strict=True)
            ]
            writer.write_table(pa.table(group, schema=schema))
        sync_early()

    def write_values() -> None:
        """Those of the next column, if it has any."""
        at, name = next(unwritten)
        if typed := table.typed.get(name):
            readings[at] = _Reading(
                offset=file.tell(), rule=typed.rule, choices=typed.choices, warnings=typed.warnings
            )
            file.write(np.ascontiguousarray(typed.column, _VALUE).data)
            sync_early()

    def sync_early() -> None:
        """Most of the wait for the disk is then over by the time that the file is stored."""
        nonlocal synced
        if threads > 1 and file.tell() - synced > _SYNC_BYTES:
            os.fsync(file.fileno())
            synced = file.tell()

    threads = threads if table.rows >= ROWS_WORTH_THREADS else 1
    encodings = _encodings(dict(zip(schema.names, stored, strict=True)))
    with pa.OSFile(str(path), "wb") as file, pq.ParquetWriter(file, schema, **encodings) as writer:
        # Even after an error, the block is left only once the writing has ended.
        with ThreadPoolExecutor(1) as writing:
            writes = [writing.submit(write_cells)]
            if threads == 1:
                writes[0].result()
            meanwhile(lambda: writes.append(writing.submit(write_values)))
        for write in writes:
            write.result()
        for _ in table.names[len(writes) - 1 :]:
            write_values()
        table_evidence(table)
        header = _Header(
            names=table.names,
            rows=table.rows,
            options=table.options,
            notices=table.notices,
            delimiter=table.delimiter,
            evidence=dict(sorted(table.evidence.items())),
            mixed=[at for at, array in enumerate(arrays) if array is None],
            types=encode_types(table.types) if table.types else None,
            filled=None if table.filled is None else _encode_mask(table.filled),
            rules_version=table.rules_version,
            typed=readings,
        )
        writer.add_key_value_metadata({_KEY: header.model_dump_json()})


def _field(position: int, column: pa.ChunkedArray) -> pa.Field:
    """A column that can have no null is quicker to write."""
    if pa.types.is_dictionary(column.type):
        has_null = any(chunk.dictionary.null_count for chunk in column.chunks)
        return pa.field(f"c{position}", pa.string() if has_null else _CODED, nullable=has_null)
    return pa.field(f"c{position}", column.type, nullable=column.null_count > 0)


def _as_stored(group: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    """Packed text is written as it is, if a row group has one dictionary with no null in it."""
    return group.cast(kind).unify_dictionaries() if kind == _CODED else unpacked(group)


def _encodings(columns: Mapping[str, pa.ChunkedArray]) -> dict[str, Any]:
    """Numbers that seldom repeat are left uncompressed, which is much quicker."""
    repetitive = {
        name
        for name, column in columns.items()
        if pa.types.is_dictionary(column.type) or is_repetitive(column.slice(0, _SAMPLE_ROWS))
    }
    others = {name: column for name, column in columns.items() if name not in repetitive}
    digits = {name for name, column in others.items() if starts_with_numbers(column)}
    numbers = digits | {name for name, column in others.items() if column.type == pa.float64()}
    return {
        "use_dictionary": list(repetitive),
        "compression": {name: "none" if name in numbers else "snappy" for name in columns},
        "write_statistics": False,
        "store_schema": False,  # With it, every reader would get packed text as a dictionary.
        "write_batch_size": _SAMPLE_ROWS,
    }


def _encode_mask(mask: Mask) -> str:
    return base64.b64encode(zlib.compress(mask.tobytes())).decode()


def _decode_mask(text: str) -> Mask:
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), bool)


def _as_json(column: RawColumn) -> pa.ChunkedArray:
    cells = distinct(column)
    texts = [cell.json if isinstance(cell, Nested) else json.dumps(cell) for cell in cells.values]
    return pa.chunked_array([from_list(texts, pa.string()).take(cells.codes)])


def load_table(
    path: Path, columns: Sequence[str] | None = None, *, rows: int | None = None
) -> Table:
    """A saved table: all of it, or only some columns, or only its first `rows`."""
    with _opened(path) as (file, header):
        positions = _positions(header, columns)
        if rows is not None and rows < header.rows:
            return _table(
                header, positions, _Cursor(file, header, positions, rows).read(rows), rows
            )
        cells = _whole_columns(
            path, file, header, [at for at in positions if at not in header.typed]
        )
        table = _table(header, positions, _Cells(path, header, positions, cells), header.rows)
        for at in sorted(header.typed.keys() & positions):
            stored = header.typed[at]
            values = np.fromfile(path, _VALUE, header.rows, offset=stored.offset)
            typed = Typed(
                stored.rule, values.astype(float, copy=False), stored.choices, stored.warnings
            )
            table.typed[header.names[at]] = typed
        return table


def load_with_options(path: Path, changes: Mapping[str, str]) -> Table:
    """All of a saved table, to be saved again with some of its reading options changed."""
    with _opened(path) as (file, header):
        positions = _positions(header, None)
        cells = _Cursor(file, header, positions, header.rows).read(header.rows)
        table = _table(header, positions, cells, header.rows)
        filled = _decode_mask(header.filled) if header.filled else None
        return replace(table, options=table.options.model_copy(update=changes), filled=filled)


def load_chunks(
    path: Path, columns: Sequence[str] | None = None, *, rows: int | None = None
) -> Iterator[Table]:
    """Every row of a saved table's file, in order, those with no values too.

    A chunk has `rows` rows: by default about two million cells.
    """
    with _opened(path) as (file, header):
        positions = _positions(header, columns)
        rows = rows or min(max(_CHUNK_CELLS // max(len(positions), 1), 1), 2 * _GROUP_ROWS)
        cursor = _Cursor(file, header, positions, rows)
        filled = (
            _decode_mask(header.filled) if header.filled else np.broadcast_to(True, header.rows)
        )
        for first in range(0, len(filled), rows):
            part = filled[first : first + rows]
            size = int(np.count_nonzero(part))
            chunk = _table(header, positions, cursor.read(size), size)
            chunk = replace(chunk, first_row=first + 1, filled=part if header.filled else None)
            yield chunk.with_empty_rows()


@contextmanager
def _opened(path: Path) -> Iterator[tuple[pq.ParquetFile, _Header]]:
    with pa.OSFile(str(path)) as source:
        file = _parquet(source)
        yield file, _Header.model_validate_json(file.metadata.metadata[_KEY.encode()])


def _parquet(source: pa.NativeFile) -> pq.ParquetFile:
    return pq.ParquetFile(source, buffer_size=_READ_BUFFER_BYTES, pre_buffer=False)


def _positions(header: _Header, columns: Sequence[str] | None) -> list[int]:
    if columns is None:
        return list(range(len(header.names)))
    wanted = {find_name(name, header.names) for name in columns}
    return [at for at, name in enumerate(header.names) if name in wanted]


def _table(header: _Header, positions: list[int], cells: Sequence[RawColumn], rows: int) -> Table:
    return Table(
        tuple(header.names[at] for at in positions),
        cells,
        rows,
        header.options,
        header.notices,
        header.delimiter,
        evidence=dict(header.evidence),
        types=decode_types(header.types) if header.types else {},
        rules_version=header.rules_version,
    )


def _whole_columns(
    path: Path, file: pq.ParquetFile, header: _Header, positions: list[int]
) -> dict[int, RawColumn]:
    """Text that the file holds as indices into a dictionary is loaded in that form, as packed."""
    found: dict[int, RawColumn] = {}
    if header.rows > _SAMPLE_ROWS:
        group = file.metadata.row_group(0)
        coded = [at for at in positions if at not in header.mixed and _is_coded(group.column(at))]
        with pa.OSFile(str(path)) as source:
            again = pq.ParquetFile(
                source, metadata=file.metadata, read_dictionary=coded, pre_buffer=False
            )
            packed = again.read([f"c{at}" for at in coded], use_threads=False).columns
        # A packed column has its null in the dictionary, and Parquet's reader does not.
        found = {
            at: unpacked(c) if c.null_count else c for at, c in zip(coded, packed, strict=True)
        }
    others = [at for at in positions if at not in found]
    cells = _Cursor(file, header, others, header.rows).read(header.rows)
    return found | dict(zip(others, cells, strict=True))


def _is_coded(chunk: pq.ColumnChunkMetaData) -> bool:
    """Without a dictionary, the length of each cell would alone take four bytes."""
    is_small = chunk.total_uncompressed_size < 4 * chunk.num_values
    return bool(chunk.physical_type == "BYTE_ARRAY" and chunk.has_dictionary_page and is_small)


class _Cells(Sequence[RawColumn]):
    """A table's columns. Those that are not yet `loaded` are read when they are first used.

    Training seldom needs the cells of a column whose values are stored.
    """

    def __init__(
        self, path: Path, header: _Header, positions: list[int], loaded: dict[int, RawColumn]
    ) -> None:
        self._header, self._positions, self._loaded = header, positions, loaded
        # An open file can be read even after it has been deleted.
        self._source = pa.OSFile(str(path)) if len(loaded) < len(positions) else None

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, index: Any) -> Any:
        header, position = self._header, self._positions[index]
        if position not in self._loaded:
            cursor = _Cursor(self._file, header, [position], header.rows)
            [self._loaded[position]] = cursor.read(header.rows)
        return self._loaded[position]

    @cached_property
    def _file(self) -> pq.ParquetFile:
        return _parquet(self._source)


class _Cursor:
    """Reads some columns of a file from its top, about `batch_rows` rows at a time."""

    def __init__(
        self, file: pq.ParquetFile, header: _Header, positions: list[int], batch_rows: int
    ) -> None:
        self._header, self._positions = header, positions
        self._file = file
        self._batches = file.iter_batches(
            min(max(batch_rows, 1), PACKED_ROWS),
            columns=[f"c{at}" for at in positions],
            use_threads=False,
        )
        self._unread: pa.RecordBatch | None = None

    def read(self, rows: int) -> list[RawColumn]:
        positions = self._positions
        if not (stored := packed_columns(self._next_batches(rows if positions else 0))):
            schema = self._file.schema_arrow
            stored = [pa.chunked_array([], schema.field(at).type) for at in positions]
        return list(map(self._restored, positions, stored, strict=True))

    def _next_batches(self, rows: int) -> Iterator[list[pa.Array]]:
        while rows > 0:
            batch = self._unread or next(self._batches)
            self._unread = batch.slice(rows) if rows < len(batch) else None
            yield batch.slice(0, rows).columns
            rows -= len(batch)

    def _restored(self, position: int, column: pa.ChunkedArray) -> RawColumn:
        if position in self._header.mixed:
            cells = distinct(column)
            values = [json.loads(str(text)) for text in cells.values]
            return [values[code] for code in cells.codes.tolist()]
        return to_floats(column) if column.type == pa.float64() else column
