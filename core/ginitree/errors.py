"""The library's exceptions."""

from collections.abc import Iterable
from difflib import get_close_matches


class GinitreeError(Exception):
    """Base of every error that ginitree raises on purpose."""


class InputError(GinitreeError, ValueError):
    """The data or the parameters cannot work. The message names the cause and the fix."""


class NotFoundError(GinitreeError, LookupError):
    """The thing asked for, such as a tree or a node, does not exist."""


def suggestion(unknown: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists the first few."""
    names = list(known)
    by_folded = {name.casefold(): name for name in names}
    if nearest := get_close_matches(unknown.casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    listed = ", ".join(map(repr, names[:12]))
    return f"Choose from {listed}{', …' if len(names) > 12 else '.'}"
