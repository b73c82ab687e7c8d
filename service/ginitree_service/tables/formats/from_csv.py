"""Delimited text. Every cell is read as text, and every row must fit the header."""

import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, chain, islice

import pyarrow as pa
from pyarrow import csv as arrow_csv

from ginitree.threads import in_order
from ginitree_service.tables.columns import CELLS_AT_A_TIME, RawColumn, packed_columns
from ginitree_service.tables.errors import TableError, plural, show, show_some
from ginitree_service.tables.formats.csv_blocks import LINES_OF_NO_DATA, Block, lines_of, row_blocks
from ginitree_service.tables.formats.layout import TOP_ROWS, assemble, find_header
from ginitree_service.tables.formats.spaces import is_spaced, single_spaced
from ginitree_service.tables.options import Limits, ReadOptions
from ginitree_service.tables.table import Table

# In order of preference: a comma is the likeliest to occur inside a cell.
_DELIMITERS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars"}
_NAMES = {**_DELIMITERS, " ": "spaces"}
_IF_SPACES = "If spaces separate its columns, set delimiter=space."
_SEP_LINE = re.compile(rb'"?sep=([^\r\n"\0\x80-\xff])"?[,;\t]*(?:\r\n|\r|\n)', re.IGNORECASE)
_QUOTED = re.compile(r'(?<![^\s,;|])"(?:[^"]++|"")*+(?:"|\Z)')
_LEADING_BLANK = re.compile(rb"[\s,;]*")
# Arrow has a fixed cost for each column of a batch, so a wide table needs more blocks in one.
_COLUMNS_PER_BLOCK = 256
_FEWEST_BATCH_ROWS = 64

# A row's cells, after the number of its last line.
_Row = tuple[int, list[str]]


def read_csv(text: Iterator[bytes], options: ReadOptions, limits: Limits, threads: int) -> Table:
    """`text` gives blocks of UTF-8. Only a few are held at a time, unless spaces are the delimiter.

    The top rows settle the layout. Arrow then reads the rows below the header.
    """
    head, delimiter, skipped = next(text), options.delimiter, 0
    if hint := _SEP_LINE.match(head):
        head, delimiter, skipped = head[hint.end() :], delimiter or hint[1].decode(), 1
    depth = TOP_ROWS + (options.header_row or 0) + _blank_lines(head)
    delimiter = delimiter or _find_delimiter(head, depth)
    text = chain([head], text)
    if delimiter == " ":
        text = single_spaced(b"".join(text), limits)
    blocks = row_blocks(text, delimiter, skipped)

    top, top_blocks = _read_top(blocks, delimiter, depth, limits)
    rows = [row for _, row in top]
    if options.header_row in (None, 1) and _has_row_names(top_blocks[0].text, rows):
        rows[0].insert(0, "")
    start, header = find_header(rows, options)

    body = _Body(header, delimiter, limits)
    columns: Sequence[RawColumn]
    if len(top) < depth:  # The top rows are the whole file.
        columns = list(zip(*body.fitted(top[start:]), strict=True))
    else:
        header_end = top[start - 1][0] if start else 0
        below = chain((block.after_line(header_end) for block in top_blocks), blocks)
        columns = packed_columns(body.batches(below, threads))
    return assemble(
        header,
        list(columns) or [() for _ in header],
        options,
        above=rows[: max(start - 1, 0)],
        notices=body.notices(options),
        delimiter=delimiter,
    )


def _read_top(
    blocks: Iterator[Block], delimiter: str, depth: int, limits: Limits
) -> tuple[list[_Row], list[Block]]:
    """The first `depth` rows, and the blocks that were taken to find them."""
    top: list[_Row] = []
    taken = []
    while len(top) < depth and (block := next(blocks, None)):
        taken.append(block)
        for line, row in islice(block.rows(delimiter), depth - len(top)):
            limits.check_shape(0, len(row))
            top.append((line, row))
    return top, taken


class _Body:
    """Reads the rows below a header, in order, and counts them."""

    def __init__(self, header: list[str], delimiter: str, limits: Limits) -> None:
        self._header, self._delimiter, self._limits = header, delimiter, limits
        self._rows = self._blank_lines = self._blank_lines_above_rows = 0

    def batches(self, blocks: Iterable[Block], threads: int) -> Iterator[Sequence[pa.Array]]:
        """The columns of each run of rows."""
        width = len(self._header)
        groups = batched(blocks, 1 + width // _COLUMNS_PER_BLOCK, strict=False)
        for group, columns in in_order(lambda g: (g, self._even_rows(g)), groups, threads):
            self._rows += len(columns[0]) if columns else 0
            # Arrow can neither mend a row of the wrong width nor name its line.
            if columns := columns or self._uneven_rows(group):
                self._limits.check_shape(self._rows, width)
                yield columns

    def _even_rows(self, blocks: Sequence[Block]) -> list[pa.Array] | None:
        """None unless every row has as many fields as the header."""
        if len(self._header) == 1:  # Arrow would take a line of spaces for a row.
            return None
        # Arrow's reading thread may be the last to hold its input. If that were a Python object,
        # the thread would need the GIL to free it, and would abort a process that is exiting.
        text = pa.allocate_buffer(sum(len(block.text) for block in blocks))
        pa.FixedSizeBufferWriter(text).writelines(block.text for block in blocks)
        names = list(map(str, range(len(self._header))))
        reading = arrow_csv.ReadOptions(
            use_threads=False, block_size=len(text) + 1, column_names=names
        )
        types = dict.fromkeys(names, pa.string())
        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(text),
                reading,
                arrow_csv.ParseOptions(delimiter=self._delimiter, newlines_in_values=True),
                arrow_csv.ConvertOptions(column_types=types, check_utf8=False),
            )
        except pa.ArrowInvalid:
            return None
        return [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns]

    def _uneven_rows(self, blocks: Sequence[Block]) -> list[pa.Array]:
        rows = self.fitted(chain.from_iterable(block.rows(self._delimiter) for block in blocks))
        size = max(CELLS_AT_A_TIME // len(self._header), _FEWEST_BATCH_ROWS)
        parts = [
            [pa.array(cells, pa.string()) for cells in zip(*batch, strict=True)]
            for batch in batched(rows, size, strict=False)
        ]
        return [pa.concat_arrays(column) for column in zip(*parts, strict=True)]

    def fitted(self, rows: Iterable[_Row]) -> Iterator[list[str]]:
        """Leaves out blank lines. A row may have more or fewer empty fields than the header."""
        width = len(self._header)
        named = max(at for at, name in enumerate(self._header, 1) if name)
        for line, row in rows:
            if len(row) != width or width == 1:
                if not row or (len(row) == 1 and row[0].isspace()):
                    self._blank_lines += 1
                    self._limits.check_shape(self._blank_lines - LINES_OF_NO_DATA, 0)
                    continue
                if (len(row) < named and "".join(row).strip()) or "".join(row[width:]).strip():
                    raise _ragged(line, self._rows + 1, row, self._header[:named])
                row = row[:width] + [""] * (width - len(row))
            self._rows += 1
            self._blank_lines_above_rows = self._blank_lines
            yield row
        self._limits.check_shape(self._rows, width)

    def notices(self, options: ReadOptions) -> list[str]:
        mark, notices = self._delimiter, []
        if mark != ",":
            notices.append(f"Fields are separated by {_NAMES.get(mark, show(mark))}.")
        if len(self._header) > 1:
            return notices
        if mark == "," and " " in self._header[0] and options.delimiter is None:
            notices.append(f"The file has one column. {_IF_SPACES}")
        if self._blank_lines_above_rows:
            notices.append(
                f"Left out {plural(self._blank_lines_above_rows, 'blank line')}. "
                'In a file of one column, write a missing value as "".'
            )
        return notices


def _has_row_names(data: bytes, rows: list[list[str]]) -> bool:
    """R's `write.table` starts each row with its name in quotes, and leaves that out of the header.

    Without the quotes, a field too many could as well be a delimiter inside a cell.
    """
    below = list(filter(None, rows[1:]))
    if not below or any(len(row) != len(rows[0]) + 1 for row in below):
        return False
    if len({row[0] for row in below}) < len(below) or not any(row[-1] for row in below):
        return False
    return all(line.startswith('"') for line in islice(lines_of(data), 2))


def _blank_lines(data: bytes) -> int:
    blank = _LEADING_BLANK.match(data, 0, LINES_OF_NO_DATA)
    return len(blank[0].splitlines()) if blank else 0


def _find_delimiter(data: bytes, depth: int) -> str:
    """The delimiter that splits the most rows, and splits them most evenly."""
    text = "".join(islice(lines_of(data), depth))
    if " " in text and is_spaced(list(io.StringIO(text, newline="")), "".join(_DELIMITERS)):
        return " "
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


def _ragged(line: int, number: int, row: list[str], names: list[str]) -> TableError:
    if len(row) < len(names):
        cause = (
            f"nothing for column {show(names[len(row)])} after {show(row[-1])}. "
            "Add the missing fields or remove the row"
        )
    else:
        cause = (
            f"{show_some(row[len(names) :])} after the last column, {show(names[-1])}. "
            "Put quotes around cells that hold the delimiter"
        )
        if number == 1 and len(row) == len(names) + 1:
            cause += ", or add a first name to the header if each row starts with its own name"
    return TableError(
        f"Row {number} (line {line}) has {plural(len(row), 'field')} where the header has "
        f"{len(names)}, with {cause}. Or set delimiter or header_row, if either was misjudged."
    )
