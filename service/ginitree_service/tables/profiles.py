"""Describes how each column of a table was read, and previews its first rows."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import isfinite
from typing import Any

import numpy as np

from ginitree.data.columns import Categorical
from ginitree.params.labels import Label
from ginitree.threads import in_order
from ginitree_service.schemas.datasets import COMMONEST_LEVELS, ColumnProfile, LevelCount
from ginitree_service.tables.cells.inference import type_column
from ginitree_service.tables.cells.rules import ColumnRule
from ginitree_service.tables.cells.text import as_text
from ginitree_service.tables.columns import cells_of, cut, is_text
from ginitree_service.tables.errors import doubt_error
from ginitree_service.tables.options import ColumnType
from ginitree_service.tables.table import ROWS_WORTH_THREADS, Table, find_name

# A column with fewer distinct values is parsed about as quickly as its numbers would be loaded.
_SLOW_TO_PARSE = 1000


def profile(
    table: Table, threads: int = 1, after_column: Callable[[], object] = lambda: None
) -> list[ColumnProfile]:
    """It also fills `table.typed`. `after_column` is called once for each column, in order."""
    threads = threads if table.rows >= ROWS_WORTH_THREADS else 1
    profiles = []
    for column in in_order(partial(profile_column, table), table.names, threads):
        profiles.append(column)
        after_column()
    return profiles


def profile_column(
    table: Table, name: str, declared: ColumnType | None = None, levels: int = COMMONEST_LEVELS
) -> ColumnProfile:
    typed = type_column(table, name, declared)
    column = typed.column
    summary: dict[str, Any] = {}
    if isinstance(column, Categorical):
        counts = np.bincount(column.codes + 1, minlength=len(column.levels) + 1)
        missing, counts = int(counts[0]), counts[1:]
        distinct = len(counts)
        summary["levels"] = [
            LevelCount(value=str(column.levels[code]), rows=int(counts[code]))
            for code in np.argsort(np.negative(counts), kind="stable")[:levels]
        ]
    else:
        ordered = np.sort(column)  # NaN comes last.
        present = ordered[: ordered.searchsorted(np.nan)]
        missing = len(column) - len(present)
        distinct = int(np.count_nonzero(present[1:] != present[:-1])) + bool(len(present))
        is_slow = distinct > _SLOW_TO_PARSE and is_text(table.column(name))
        if is_slow and not (declared or typed.doubt):
            table.typed[name] = typed
        finite = present[present.searchsorted(-np.inf, "right") : present.searchsorted(np.inf)]
        if len(finite):
            values = {"min": float(finite[0]), "max": float(finite[-1])}
            # A power of two scales exactly, and keeps the sum from overflowing.
            finite *= 2.0**-64
            values["mean"] = float(finite.mean()) * 2**64
            summary = {key: _shown(value, typed.rule) for key, value in values.items()}
    return ColumnProfile(
        name=typed.rule.name,
        type=typed.rule.type,
        unit=typed.rule.unit,
        missing=missing,
        distinct=distinct,
        choices=typed.choices,
        doubt=typed.doubt,
        settled_by=list(typed.settled_by),
        **summary,
    )


def _shown(value: float, rule: ColumnRule) -> float | str | None:
    """The value in a form that JSON can hold, which has no NaN or infinity."""
    if value != value:
        return None
    if rule.type == "datetime":
        return rule.spell(value)
    return value if isfinite(value) else str(value)


def check_columns(
    profiles: Sequence[ColumnProfile],
    names: Iterable[str],
    *,
    column_types: Mapping[str, ColumnType] | None = None,
    case_sensitive: Collection[str] = (),
) -> None:
    """Refuses, from the profile alone, unknown columns and doubtful ones among `names`."""
    by_name = {column.name: column for column in profiles}
    known = list(by_name)
    declared = {find_name(name, known): kind for name, kind in (column_types or {}).items()}
    for name in case_sensitive:
        find_name(name, known)
    for name in names:
        column = by_name[find_name(name, known)]
        if column.doubt and declared.get(column.name) not in column.settled_by:
            raise doubt_error(column.doubt, column.name, column.type, column.settled_by)


def preview(
    table: Table, n: int = 10, profiles: Sequence[ColumnProfile] | None = None
) -> list[dict[str, Label | None]]:
    """The first rows as read. A doubtful column shows its cells as given.

    With the whole table's `profiles`, `table` need only hold its first rows.
    """
    rows = min(n, table.rows)
    profiles = profiles or profile(table)
    head = replace(table, columns=[cut(column, 0, rows) for column in table.columns], rows=rows)
    columns = [_preview_column(head, column) for column in profiles]
    names = [column.name for column in profiles]
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def _preview_column(head: Table, whole: ColumnProfile) -> list[Label | None]:
    if whole.doubt:
        return [as_text(cell) or None for cell in cells_of(head.column(whole.name))]
    typed = type_column(head, whole.name, whole.type)
    column = typed.column
    if isinstance(column, Categorical):
        return [None if code < 0 else column.levels[code] for code in column.codes.tolist()]
    return [_shown(value, typed.rule) for value in column.tolist()]
