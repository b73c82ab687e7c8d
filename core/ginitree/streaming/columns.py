"""A stream's feature columns: their types, and the categories that they have had so far."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from ginitree.data import columns
from ginitree.data.columns import Categorical, Held
from ginitree.data.training_set import named_columns, positional_names
from ginitree.errors import InputError
from ginitree.kernels.layout import Floats
from ginitree.params.labels import Label
from ginitree.streaming.vocabulary import Vocabulary

Table = Mapping[str, Any] | np.ndarray
Kind = Held | Literal["categories"]

_CLOCKS = ("dates", "months", "times", "durations")


@dataclass
class StreamColumn:
    name: str
    kind: Kind | None = None  # Settled by its first value.
    categories: Vocabulary = field(default_factory=Vocabulary)


class News(NamedTuple):
    """What a batch would add to one column."""

    column: StreamColumn
    kind: Kind
    categories: list[Label]


class StreamColumns:
    def __init__(self, given: list[StreamColumn]) -> None:
        """`given` is in the order of the first table."""
        if not given:
            raise InputError("There are no features: give at least one column besides the target.")
        self.given = given
        self.by_name = sorted(given, key=lambda column: column.name)
        self._positional = [c.name for c in self.by_name] == positional_names(len(given))
        self.add([])

    def add(self, news: list[News]) -> None:
        for column, kind, categories in news:
            column.kind = kind
            column.categories.extend(categories)
        self._takes_matrix = self._positional and all(c.kind == "numbers" for c in self.given)

    def encode(
        self, table: Table, max_categories: int, rows: np.ndarray | None = None
    ) -> tuple[Floats, list[News]]:
        """A matrix with a column for each feature, in order of name. Nothing is changed.

        `rows` is a mask of the rows to take. A category past `max_categories` is missing.
        """
        is_matrix = type(table) is np.ndarray and table.shape[1:] == (len(self.given),)
        if self._takes_matrix and is_matrix and rows is None and table.dtype.kind in "iuf":  # type: ignore[union-attr]
            matrix = np.ascontiguousarray(table, np.float64)
            return matrix if matrix.flags.writeable else matrix.copy(), []
        if rows is None and type(table) is dict and (known := self._known(table)) is not None:
            return known, []
        given = named_columns(table)
        if isinstance(table, np.ndarray) and not (self._positional and is_matrix):
            wanted = (
                f"a matrix of {len(self.given)} columns" if self._positional else "them by name"
            )
            raise InputError(f"The columns differ from those of the first rows: give {wanted}.")
        if lacking := [column.name for column in self.given if column.name not in given]:
            raise InputError(
                f"The column {lacking[0]!r} is absent, and the stream's first rows had it. Where "
                "a value is unknown, give None or NaN.",
                code="absent_column",
                column=lacking[0],
            )
        news: list[News] = []
        found = [_numbers(c, given[c.name], rows, max_categories, news) for c in self.by_name]
        if len(lengths := set(map(len, found))) > 1:
            raise InputError(f"Give columns of one length, not of {sorted(lengths)}.")
        return np.array(found, np.float64).T.copy(), news

    def _known(self, table: dict[str, Any]) -> Floats | None:
        """A quick way for arrays of one length that need no reading, and bring nothing new."""
        found = list[Floats]()
        for own in self.by_name:
            column = _known_numbers(own, table.get(own.name))
            if column is None or (found and len(column) != len(found[0])):
                return None
            found.append(column)
        return np.array(found, np.float64).T.copy()


def _known_numbers(own: StreamColumn, values: Any) -> Floats | None:
    if own.kind == "categories":
        return own.categories.known_codes(values)
    return values if own.kind == "numbers" and columns.is_plain_numbers(values) else None


def _numbers(
    own: StreamColumn, values: Any, rows: np.ndarray | None, max_categories: int, news: list[News]
) -> Floats:
    if rows is None and (known := _known_numbers(own, values)) is not None:
        return known
    read = columns.as_categorical if own.kind == "categories" else columns.as_column
    column = read(values, own.name)
    held = columns.held_by(values, column)
    kind: Kind = held if held in _CLOCKS else "numbers"
    if rows is not None:
        if len(column) != len(rows):
            raise InputError(
                f"{own.name!r} has {len(column)} rows, but the target has {len(rows)}."
            )
        column = columns.take(column, rows)
    if columns.is_missing(column).all():
        return np.full(len(column), np.nan)
    kind, new = "categories" if isinstance(column, Categorical) else kind, list[Label]()
    if own.kind not in (None, kind):
        raise InputError(
            f"{own.name!r} held {own.kind} in the stream's first rows, and these rows have {kind}.",
            code="invalid_cell",
            column=own.name,
        )
    if isinstance(column, Categorical):
        codes, new = own.categories.codes_of(column, max_categories)
        column = np.where(codes < 0, np.nan, codes)
    if new or own.kind is None:
        news.append(News(own, kind, new))
    return column
