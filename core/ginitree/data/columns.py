"""Columns as the library takes them."""

from dataclasses import dataclass, field
from datetime import time
from decimal import Decimal
from numbers import Real
from types import NoneType
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ginitree.data.booleans import truth_codes, truth_of
from ginitree.data.scalars import holds_only, is_missing_cell, plain_scalar, since_midnight, typed
from ginitree.errors import InputError
from ginitree.params.labels import Label

# What a numeric column held in training. The model itself sees only float64.
Held = Literal["numbers", "zero_one", "dates", "months", "times", "durations", "float32", "float16"]
_FIRST_ROWS = 4096


@dataclass(frozen=True)
class Categorical:
    """Row i holds `levels[codes[i]]`, or is missing where its code is -1.

    The levels are distinct. They may come in any order, and some may be unused.
    """

    codes: NDArray[np.int32]
    levels: tuple[Label, ...]

    def __post_init__(self) -> None:
        # The kernels index by these codes, and check nothing.
        object.__setattr__(self, "levels", _checked_levels(self.levels))
        object.__setattr__(self, "codes", _checked_codes(self.codes, len(self.levels)))

    def __len__(self) -> int:
        return len(self.codes)


def _checked_levels(given: Any) -> tuple[Label, ...]:
    levels = tuple(given)
    if set(map(type, levels)) <= {str, int} and len(set(levels)) == len(levels):
        return levels
    seen: dict[tuple[bool, Label], Label] = {}
    for level in levels:
        if not isinstance(label := plain_scalar(level), Label) or label != label:
            raise InputError(
                f"A Categorical has the level {level!r:.80}. Give numbers, text or booleans, and "
                "the code -1 for a missing value."
            )
        if label_key(label) in seen:
            raise InputError(f"A Categorical has the level {label!r:.80} twice. List each once.")
        seen[label_key(label)] = label
    return tuple(seen.values())


def _checked_codes(given: Any, n_levels: int) -> NDArray[np.int32]:
    codes = np.asarray(given)
    if codes.ndim != 1 or (codes.size and codes.dtype.kind not in "iu"):
        raise InputError(
            f"A Categorical's codes must be one column of integers, not {codes.dtype} of shape "
            f"{codes.shape}."
        )
    if codes.size and not -1 <= int(codes.min()) <= int(codes.max()) < n_levels:
        row = int(np.argmax((codes < -1) | (codes >= n_levels)))
        raise InputError(
            f"A Categorical of {n_levels} levels has the code {codes[row]} in row {row + 1}. "
            "A code is the index of a level, or -1 for a missing value."
        )
    return codes.astype(np.int32, copy=False)


# A numeric column marks its missing values with NaN.
Column = NDArray[np.float64] | Categorical
# In encoded rows, a category that training did not see. It is a NaN, so it is predicted as missing,
# but drift is counted by its lowest bit.
UNSEEN = float(np.uint64(0x7FF8_0000_0000_0001).view(np.float64))


@dataclass(frozen=True)
class Feature:
    """What a model knows of one input column. `categories` is None for a numeric one."""

    name: str
    categories: tuple[Label, ...] | None
    has_missing: bool
    # Not compared, since older model files lack it.
    held: Held = field(default="numbers", compare=False)


def as_column(values: Any, name: str) -> Column:
    """Numbers and times (as seconds) become numeric columns; text and booleans, categorical."""
    if isinstance(values, Categorical):
        return values
    array = _one_dimensional(values, name)
    if holds_only(array, time):
        array = since_midnight(array)
    if array.dtype.kind == "O" and all(map(_is_number_or_missing, array)):
        try:
            array = array.astype(np.float64)
        except TypeError:  # numpy knows None, but not pandas' missing values.
            array = np.array([plain_scalar(cell) for cell in array], np.float64)
    if array.dtype.kind in "iuf":
        return array.astype(np.float64, copy=False)
    if array.dtype.kind in "mM":
        since = array - np.datetime64(0, "s") if array.dtype.kind == "M" else array
        return np.asarray(since / np.timedelta64(1, "s"))
    return as_categorical(array, name)


def is_plain_numbers(values: Any) -> bool:
    """Whether `values` is one array of numbers, which needs no reading."""
    return type(values) is np.ndarray and values.ndim == 1 and values.dtype.kind in "iuf"


def held_by(values: Any, column: Column) -> Held:
    """What `values` held, which `as_column` has read as `column`."""
    if isinstance(column, Categorical):
        return "numbers"
    array = _one_dimensional(values, "")
    if holds_only(array, time):
        return "times"
    if (dtype := array.dtype).kind in "mM":
        return "durations" if dtype.kind == "m" else "months" if dtype == "M8[M]" else "dates"
    # For most columns, the first rows already give the answer.
    parts = column[:64], column
    if all(((part == 0) | (part == 1) | np.isnan(part)).all() for part in parts):
        return "zero_one"
    return "float32" if dtype == np.float32 else "float16" if dtype == np.float16 else "numbers"


def as_categorical(values: Any, name: str) -> Categorical:
    """Every distinct value becomes a level. None, NaN and empty text are missing."""
    if isinstance(values, Categorical):
        return values
    array = _one_dimensional(values, name)
    if array.dtype.kind in "biuf":
        cells, inverse = _distinct_numbers(array)
    elif array.dtype.kind in "OUT":
        cells, inverse = array.tolist(), np.arange(len(array))
        # With other types among them, a dictionary would take True for 1.
        if set(map(type, cells)) <= {str, float, NoneType}:
            places = {cell: place for place, cell in enumerate(dict.fromkeys(cells))}
            cells, inverse = list(places), np.fromiter(map(places.get, cells), int, len(cells))
    else:
        raise InputError(f"{name!r} has dtype {array.dtype}; give numbers, text or booleans.")
    code_of: dict[tuple[bool, Label], int] = {}
    codes = np.full(len(cells), -1, np.int32)
    for index, given in enumerate(cells):
        cell = given if type(given) is str else plain_scalar(given)
        if cell is not None and not isinstance(cell, Label):
            raise InputError(f"{name!r} holds {cell!r} in row {index}; give a number or text.")
        if cell is not None and cell == cell and cell != "":
            codes[index] = code_of.setdefault(label_key(cell), len(code_of))
    return Categorical(codes.take(inverse), tuple(label for _, label in code_of))


def _distinct_numbers(array: NDArray[Any]) -> tuple[list[Any], NDArray[np.intp]]:
    """The sorted distinct values, and each row's index among them."""
    if array.dtype.kind in "iu" and len(array) and 0 <= array.min() <= array.max() < len(array):
        indexes = array.astype(np.intp, copy=False)
        present = np.bincount(indexes) > 0
        inverse = indexes if present.all() else (np.cumsum(present) - 1).take(indexes)
        return np.flatnonzero(present).tolist(), inverse
    # Asking np.unique for the inverse would need a much slower sort.
    distinct = np.unique(array)
    return distinct.tolist(), np.searchsorted(distinct, array)


def label_key(label: Label) -> tuple[bool, Label]:
    """A dictionary key under which True differs from 1, as it does not in Python."""
    return isinstance(label, bool), label


def tidy(column: Categorical) -> Categorical:
    """Keep only the levels in use, sorted: booleans, then numbers, then text by code point."""
    levels, is_used = column.levels, np.zeros(len(column.levels) + 1, bool)
    # The first rows often use every level already. The last entry is that of a missing value.
    for codes in (column.codes[:_FIRST_ROWS], column.codes[_FIRST_ROWS:]):
        if not is_used[:-1].all():
            is_used[codes] = True
    used = np.flatnonzero(is_used[:-1]).tolist()
    if set(map(type, levels)) == {str}:
        used.sort(key=levels.__getitem__)
    else:
        used.sort(
            key=lambda i: (isinstance(levels[i], str), type(levels[i]) is not bool, levels[i])
        )
    codes = np.full(len(levels), -1)
    codes[used] = np.arange(len(used))
    return _renumbered(column, codes, tuple(map(levels.__getitem__, used)))


def recode(column: Categorical, levels: tuple[Label, ...]) -> Categorical:
    """The same column under other levels. A value that is not among them becomes missing."""
    code_of = {label_key(level): code for code, level in enumerate(levels)}
    return _renumbered(column, [code_of.get(label_key(old), -1) for old in column.levels], levels)


def _renumbered(column: Categorical, codes: Any, levels: tuple[Label, ...]) -> Categorical:
    """`codes` has the new code of each old level."""
    if np.array_equal(codes, np.arange(len(column.levels))):
        return Categorical(column.codes, levels)
    # The extra last entry maps the code -1, a missing value.
    return Categorical(np.append(codes, -1).astype(np.int32).take(column.codes), levels)


def match(column: Categorical, levels: tuple[Label, ...]) -> Categorical:
    """As `recode`, but where the levels are true and false, any spelling of either finds it."""
    if not (code_of := truth_codes(levels)):
        return recode(column, levels)
    return _renumbered(column, [code_of.get(truth_of(old), -1) for old in column.levels], levels)


def take(column: Column, rows: NDArray[Any]) -> Column:
    if isinstance(column, Categorical):
        return Categorical(column.codes[rows], column.levels)
    return np.asarray(column[rows])


def is_missing(column: Column) -> NDArray[np.bool_]:
    return column.codes < 0 if isinstance(column, Categorical) else np.isnan(column)


def as_numbers(column: Column) -> NDArray[np.float64]:
    """A column as the prediction kernels read it: a category is its code and missing is NaN."""
    if isinstance(column, Categorical):
        return np.where(column.codes < 0, np.nan, column.codes)
    return column


def _one_dimensional(values: Any, name: str) -> NDArray[Any]:
    # Left to itself numpy would turn [1, "a"] into text.
    array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    if array.ndim != 1:
        raise InputError(f"{name!r} must be one column of values, not shape {array.shape}.")
    return typed(array)


def _is_number_or_missing(cell: object) -> bool:
    return not isinstance(cell, bool) and (
        isinstance(cell, Real | Decimal) or is_missing_cell(cell)
    )
