"""JSON and JSON Lines, and columns that are already in memory."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json

from .cells import ABSENT
from .columns import RawColumn
from .errors import TableError, TooLargeError, plural, show, show_some
from .options import DEFAULT_LIMITS, NO_OPTIONS, Limits, ReadOptions
from .table import Table, name_columns, name_key

_SHAPES = 'Send {"rows": [{"name": value}]} or {"columns": {"name": [values]}}.'
_KEY_END = re.compile(rb'"\s*:')
_SECOND_OBJECT = re.compile(rb"\}[ \t]*[\r\n]\s*\{")
_SHORT_HEADER = 4096

_name_short_header = lru_cache(maxsize=64)(name_columns)


def read_json(data: bytes, options: ReadOptions, limits: Limits, lines: bool) -> Table:
    """`lines` says that the sender called it JSON Lines; several lines of objects show it too."""
    if not lines:
        try:
            # Unlike orjson, this parser takes a bare NaN and keeps long whole numbers exact.
            document = from_json(data)
        except ValueError as error:
            if "trailing characters" not in str(error) or not _SECOND_OBJECT.search(data):
                raise _unparsed(error, "The body", limits) from None
            lines = True
    if lines:
        document = [
            _read_line(n, line, limits)
            for n, line in enumerate(data.splitlines(), 1)
            if line.strip()
        ]

    table = table_from_json(document, options=options, limits=limits)
    body: Any = (
        document.get("rows", document.get("columns")) if type(document) is dict else document
    )
    keys = len(document) if type(document) is dict else 0
    keys += len(body) if type(body) is dict else sum(map(len, body))
    # Each key has a colon, so spare colons are the only sign of a repeated key or an inner object.
    spare_colons = data.count(b":") > keys and (data.count(b'":') != keys or b" :" in data)
    if spare_colons and len(_KEY_END.findall(data)) > keys:
        for text in filter(bytes.strip, data.splitlines()) if lines else [data]:
            json.loads(text, object_pairs_hook=_refuse_repeats)
        _check_depth(document, limits)
    elif data.count(b"[") > (len(body) if type(body) is dict else not lines):
        _check_depth(document, limits)
    return table


def _read_line(number: int, line: bytes, limits: Limits) -> Any:
    try:
        return from_json(line)
    except ValueError as error:
        raise _unparsed(error, f"Line {number}", limits) from None


def _unparsed(error: ValueError, where: str, limits: Limits) -> TableError:
    if "recursion limit" in str(error):
        return _too_deep(limits)
    return TableError(f"{where} is not valid JSON: {error}. If it is not JSON, set format.")


def _too_deep(limits: Limits) -> TableError:
    return TooLargeError(f"The JSON is nested more than {limits.max_json_depth} deep. {_SHAPES}")


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> None:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise TableError(f"An object has the duplicate key {show(key)}. Rename or remove one.")


def _check_depth(document: Any, limits: Limits) -> None:
    level = [document]
    for _ in range(limits.max_json_depth):
        inner = chain.from_iterable(v.values() if type(v) is dict else v for v in level)
        if not (level := [value for value in inner if type(value) in (list, dict)]):
            return
    raise _too_deep(limits)


def table_from_json(
    document: Any, *, options: ReadOptions = NO_OPTIONS, limits: Limits = DEFAULT_LIMITS
) -> Table:
    """A table from parsed JSON: `{"rows": ...}`, `{"columns": ...}` or a bare list of rows."""
    if type(document) is list:
        return _from_rows(document, options, limits)
    if type(document) is not dict:
        raise TableError(f"The JSON is not a table. {_SHAPES}")
    rows, columns = document.get("rows"), document.get("columns")
    if type(rows) is list and columns is None:
        return _from_rows(rows, options, limits)
    if type(columns) is dict and rows is None:
        return table_from_columns(columns, options=options, limits=limits)
    found = f"an object with the keys {show_some(list(document))}" if document else "empty"
    raise TableError(
        f"The JSON is {found}, not a table. {_SHAPES} For JSON Lines, set format=jsonl."
    )


def table_from_columns(
    columns: Mapping[str, Sequence[Any] | NDArray[Any]],
    *,
    options: ReadOptions = NO_OPTIONS,
    limits: Limits = DEFAULT_LIMITS,
) -> Table:
    """A table from lists of JSON values, or from one-dimensional arrays such as tensors."""
    names, notices = _names(tuple(columns))
    raw: list[RawColumn] = []
    for name, cells in zip(names, columns.values(), strict=True):
        if isinstance(cells, np.ndarray):
            raw.append(cells.astype(np.float64) if cells.dtype.kind == "f" else cells.tolist())
        elif isinstance(cells, list | tuple):
            raw.append(cells)
        else:
            raise TableError(f"Column {show(name)} is {show(cells)}, not a list. {_SHAPES}")
        if len(cells) != len(raw[0]):
            raise TableError(
                f"Column {show(name)} has {plural(len(cells), 'value')}, but {show(names[0])} has "
                f"{len(raw[0]):,}. Give each column one value for every row, with null for a gap."
            )
    rows = len(raw[0]) if raw else 0
    limits.check_shape(rows, len(raw))
    return Table(names, raw, rows, options, notices)


def _names(keys: tuple[str, ...]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    short = len("".join(keys)) <= _SHORT_HEADER
    return _name_short_header(keys) if short else name_columns(keys)


def _from_rows(rows: list[Any], options: ReadOptions, limits: Limits) -> Table:
    for number, row in enumerate(rows, 1):
        if type(row) is not dict:
            raise TableError(f"Row {number} is {show(row)}, not an object. {_SHAPES}")
    keys = tuple(rows[0]) if rows else ()
    limits.check_shape(len(rows), len(keys))
    columns: Sequence[RawColumn] | None = None
    if len(rows) == 1:
        columns = list(zip(rows[0].values()))
    elif len(keys) > 1 and set(map(len, rows)) == {len(keys)}:
        with suppress(KeyError):
            columns = list(zip(*map(itemgetter(*keys), rows), strict=True))
    if columns is None:
        keys, columns = _from_uneven_rows(rows, limits)
    names, notices = _names(keys)
    return Table(names, columns, len(rows), options, notices)


def _from_uneven_rows(
    rows: list[dict[str, Any]], limits: Limits
) -> tuple[tuple[str, ...], list[RawColumn]]:
    keys = dict.fromkeys(chain.from_iterable(rows))
    limits.check_shape(len(rows), len(keys))
    # An absent cell takes memory, though it took no room in the request.
    limits.check_bytes(8 * len(rows) * len(keys))
    columns: dict[str, list[Any]] = {}
    first_spelling: dict[str, str] = {}
    for key in keys:
        cells = [row.get(key, ABSENT) for row in rows]
        # Spellings of one name that never meet in a row are one column.
        twin = first_spelling.setdefault(name_key(key), key)
        if twin != key:
            pairs = list(zip(columns[twin], cells, strict=True))
            if all(old is ABSENT or new is ABSENT for old, new in pairs):
                key, cells = twin, [new if old is ABSENT else old for old, new in pairs]
        columns[key] = cells
    return tuple(columns), list(columns.values())
