"""Columns of categories: gathering spellings into levels, and finding a cell's level again."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ginitree.columns import Categorical, Label

from .cells import BLANKS, Nested, as_text, canonical, category_key, rough_keys, texts_of
from .columns import Distinct, Texts
from .errors import show_some
from .table import Table


def gather(cells: Distinct, case_sensitive: bool) -> tuple[Categorical, list[str]]:
    """Sorted text levels, each in its commonest spelling, and notices about spellings."""
    texts = texts_of(cells.values)
    spellings = sorted(set(texts) - BLANKS)
    level_of: dict[str, str] = {}
    if alike := _alike(spellings):
        rows = dict.fromkeys(alike, 0)
        for text, count in zip(texts, cells.counts.tolist(), strict=True):
            if text in rows:
                rows[text] += count
        by_key: dict[str, str] = {}
        # The sort is stable, so a tie goes to the first spelling in order, whatever the row order.
        for text in sorted(alike, key=rows.__getitem__, reverse=True):
            if (level := by_key.setdefault(category_key(text, case_sensitive), text)) != text:
                level_of[text] = level
    levels = [text for text in spellings if text not in level_of] if level_of else spellings
    code_of = dict(zip(levels, range(len(levels)), strict=True)) | dict.fromkeys(BLANKS, -1)
    code_of |= {text: code_of[level] for text, level in level_of.items()}
    codes = np.fromiter(map(code_of.__getitem__, texts), np.int32, len(texts))

    merged = [
        f"{text} → {level}"
        for text, level in level_of.items()
        if canonical(text) != canonical(level)
    ]
    notice = (
        "Spellings that differ only in case, typography or a closing mark were merged: "
        f"{show_some(merged)}. To keep them apart, list the column in `case_sensitive`."
    )
    return Categorical(codes[cells.codes], tuple(levels)), [notice] if merged else []


def _alike(spellings: list[str]) -> list[str]:
    """Those that may share a `category_key`. Among ids and free text, hardly any do."""
    keys = rough_keys(spellings)
    if len(set(keys)) == len(keys):
        return []
    counts = Counter(keys)
    return [text for text, key in zip(spellings, keys, strict=True) if counts[key] > 1]


class Levels:
    """Finds the level that a cell names, however it is spelled."""

    def __init__(self, levels: Sequence[Label], case_sensitive: bool) -> None:
        self._case_sensitive = case_sensitive
        self.exact = {as_text(level): code for code, level in enumerate(levels)}
        self._by_key: dict[str, int | None] = {}
        for text, code in self.exact.items():
            key = category_key(text, case_sensitive)
            self._by_key[key] = None if key in self._by_key else code

    def code(self, cell: object) -> int | None:
        """The level's index, -1 for a gap, or None for a value that is no level."""
        text = as_text(cell)
        if text in BLANKS:
            return -1
        if (code := self.exact.get(text)) is not None:
            return code
        return self._by_key.get(category_key(text, self._case_sensitive))


def nested_doubt(table: Table, name: str, cells: Distinct) -> str | None:
    if isinstance(cells.values, Texts) or Nested not in set(map(type, cells.values)):
        return None
    nested = [index for index, cell in enumerate(cells.values) if isinstance(cell, Nested)]
    return (
        f"{table.place(name, cells.first(nested))}, which is nested. A cell takes one number, "
        "text, boolean or null: give each part a column of its own, or list this one in `ignore`."
    )
