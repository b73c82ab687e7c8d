"""What reading a table can raise."""

from ginitree.errors import InputError


class TableError(InputError):
    """The table cannot be read without guessing. The message names the place and the fix."""


class TooLargeError(TableError):
    """The table is past one of the `Limits`."""


def show(value: object) -> str:
    """A name or a cell as a message quotes it."""
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def show_some(values: list[str] | tuple[str, ...], most: int = 5) -> str:
    shown = ", ".join(map(show, values[:most]))
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
