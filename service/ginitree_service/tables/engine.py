"""DuckDB, for the jobs that only large files need. It is imported on first use."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


@cache
def _database() -> "DuckDBPyConnection":
    import duckdb

    return duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "enable_external_file_cache": False,
            "python_enable_replacements": False,
            "temp_directory": "",
        }
    )


def cursor() -> "DuckDBPyConnection":
    """A connection for one thread's use."""
    return _database().cursor()


@contextmanager
def on_disk(data: bytes | memoryview) -> Iterator[str]:
    """The path of a temporary copy, as DuckDB reads only from files."""
    with TemporaryDirectory(prefix="ginitree-") as folder:
        path = Path(folder) / "table"
        path.write_bytes(data)
        yield str(path)
