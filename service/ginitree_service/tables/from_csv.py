"""Delimited text. Every cell is read as text, and every row must fit the header."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from arro3.core import Array, ChunkedArray, DataType

from .columns import RawColumn, packed_columns
from .engine import cursor, on_disk
from .errors import TableError, plural, show, show_some
from .layout import TOP_ROWS, assemble, find_header
from .options import Limits, ReadOptions
from .table import Table

# In order of preference: a comma is the likeliest to occur inside a cell.
_DELIMITERS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars"}
_SEP_LINE = re.compile(rb'"?sep=([^\r\n"\0\x80-\xff])"?[,;\t]*(?:\r\n|\r|\n)', re.IGNORECASE)
_QUOTED = re.compile(r'(?<![^\s,;|])"(?:[^"]++|"")*+"')
_LEADING_BLANK = re.compile(rb"[\s,;]*")
# Below this size, starting a query costs more than parsing in Python.
LARGE_BYTES = 128 * 1024
_BATCH_CELLS = 500_000
_SAMPLE_CHARACTERS = 500_000


def read_csv(text: io.BytesIO, options: ReadOptions, limits: Limits) -> Table:
    """`text` is UTF-8. It is closed, so that a large file is not held beside its own columns."""
    with text:
        data = text.getvalue()
    delimiter, skipped = options.delimiter, 0
    if hint := _SEP_LINE.match(data[:_SAMPLE_CHARACTERS]):
        data, delimiter, skipped = data[hint.end() :], delimiter or hint[1].decode(), 1
    depth = TOP_ROWS + (options.header_row or 0) + _blank_lines(data)
    delimiter = delimiter or _find_delimiter(data, depth)
    data = _trim_around_quotes(data, delimiter)

    top, ends = [], [0]
    for line, row in islice(_records(data, delimiter, skipped), depth):
        limits.check_shape(0, len(row))
        top.append(row)
        ends.append(line)
    start, header = find_header(top, options)
    offset = sum(len(line.encode()) for line in islice(_lines(data), max(ends[start] - skipped, 0)))

    notices = []
    if delimiter != ",":
        notices.append(f"Fields are separated by {_DELIMITERS.get(delimiter, show(delimiter))}.")
    columns = None
    if len(data) > LARGE_BYTES and len(header) > 1:
        with on_disk(memoryview(data)[offset:]) as file:
            data, offset = b"", 0
            if (columns := _read_regular(file.name, delimiter, len(header), limits)) is None:
                data = Path(file.name).read_bytes()
    if columns is None:
        records = _records(data[offset:], delimiter, max(ends[start], skipped))
        columns = _read_rows(records, header, limits, notices)
    above = top[: max(start - 1, 0)]
    return assemble(header, columns, options, above=above, notices=notices, delimiter=delimiter)


def _blank_lines(data: bytes) -> int:
    blank = _LEADING_BLANK.match(data)
    return len(blank[0].splitlines()) if blank else 0


def _lines(data: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")


def _records(data: bytes, delimiter: str, lines_before: int) -> Iterator[tuple[int, list[str]]]:
    """Each row, with the number of its last line."""
    reader = csv.reader(_lines(data), delimiter=delimiter, strict=True)
    line = lines_before
    try:
        for row in reader:
            line = lines_before + reader.line_num
            yield line, row
    except csv.Error as error:
        raise TableError(
            f"The row that starts on line {line + 1} has a stray or unclosed quote, or a cell "
            f'that is too long ({error}). Close the quote, and write a quote inside one as "".'
        ) from None


def _find_delimiter(data: bytes, depth: int) -> str:
    """The delimiter that splits the most rows, and splits them most evenly."""
    text = "".join(islice(_lines(data), depth))[:_SAMPLE_CHARACTERS]
    # What is quoted says nothing about the delimiter.
    rows = [row for row in re.split("[\r\n]", _QUOTED.sub("x", text)) if row.strip()]
    best, best_score = ",", (0, False)
    for delimiter in _DELIMITERS:
        counts = [count for row in rows if (count := row.count(delimiter))]
        if counts and (delimiter in rows[0] or 2 * len(counts) > len(rows) or delimiter == ","):
            usual, even = Counter(counts).most_common(1)[0]
            score = (len(counts) + even, rows[0].count(delimiter) == usual)
            if score > best_score:
                best, best_score = delimiter, score
    return best


def _trim_around_quotes(data: bytes, delimiter: str) -> bytes:
    """Removes spaces between a quoted field and its delimiters, on which parsers disagree."""
    if delimiter == " " or b'"' not in data or not (b' "' in data or b'" ' in data):
        return data
    mark = re.escape(delimiter.encode())
    return re.sub(rb'(?<![^%s\r\n]) *+("(?:[^"]++|"")*+") *+' % mark, rb"\1", data)


def _read_regular(path: str, delimiter: str, width: int, limits: Limits) -> list[RawColumn] | None:
    """A shortcut for large files. None means that some row needs `_read_rows`."""
    query = """
        SELECT * FROM read_csv(
            $path, columns = $columns, delim = $delimiter, quote = '"', escape = '"',
            header = false, auto_detect = false, strict_mode = true, compression = 'none'
        ) LIMIT $rows
    """
    with cursor() as connection:
        parameters = {
            "path": path,
            "columns": {f"c{at}": "VARCHAR" for at in range(width)},
            "delimiter": delimiter,
            "rows": limits.max_rows + 1,
        }
        try:
            columns = packed_columns(connection.sql(query, params=parameters))
        # An error in mid-stream arrives through Arrow, as a bare Exception.
        except Exception:
            return None
    if not columns:
        return None
    limits.check_shape(len(columns[0]), width)
    return list(columns)


def _read_rows(
    records: Iterator[tuple[int, list[str]]], header: list[str], limits: Limits, notices: list[str]
) -> list[RawColumn]:
    width = len(header)
    named = max(at for at, name in enumerate(header, 1) if name)
    chunks: list[list[Array]] = [[] for _ in header]
    batch: list[list[str]] = []
    rows = blank_lines = blank_between = 0

    def flush() -> None:
        for chunk, cells in zip(chunks, zip(*batch, strict=True), strict=True):
            chunk.append(Array(cells, DataType.string()))
        batch.clear()

    for line, row in records:
        if len(row) != width or width == 1:
            if not "".join(row).strip() and (width > 1 or row != [""]):
                blank_lines += 1
                continue
            if len(row) < named or "".join(row[width:]).strip():
                raise _ragged(line, rows + 1, row, header[:named])
            row = row[:width] + [""] * (width - len(row))
        if len(batch) * width >= _BATCH_CELLS:
            limits.check_shape(rows, width)
            flush()
        batch.append(row)
        rows, blank_between = rows + 1, blank_lines
    limits.check_shape(rows, width)
    if width == 1 and blank_between:
        notices.append(
            f"Left out {plural(blank_between, 'blank line')}. "
            'In a file of one column, write a missing value as "".'
        )
    if not chunks[0]:
        return list(zip(*batch, strict=True)) or [() for _ in header]
    flush()
    return [ChunkedArray(chunk) for chunk in chunks]


def _ragged(line: int, number: int, row: list[str], names: list[str]) -> TableError:
    if len(row) < len(names):
        cause = f"nothing for column {show(names[len(row)])}. Add the missing fields"
    else:
        cause = (
            f"{show_some(row[len(names) :])} after the last column, {show(names[-1])}. "
            "Put quotes around cells that hold the delimiter"
        )
    return TableError(
        f"Row {number} (line {line}) has {plural(len(row), 'field')} where the header has "
        f"{len(names)}, with {cause}, or set delimiter or header_row if either was misjudged."
    )
