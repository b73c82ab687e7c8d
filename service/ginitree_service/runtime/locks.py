"""Locks among the processes that share a data folder."""

import fcntl
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ginitree_service.errors import StartupError
from ginitree_service.runtime.settings import Settings


@contextmanager
def locked(
    settings: Settings, name: str, meanwhile: Callable[[], object] = lambda: None
) -> Iterator[None]:
    """Holds a lock among the processes on a data folder, which the system frees if one dies.

    If another process has it, this calls `meanwhile` before it waits.
    """
    try:
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        (settings.data_dir / "locks").mkdir(exist_ok=True)
        file = (settings.data_dir / "locks" / name).open("w")
    except OSError as error:
        raise StartupError(
            f"Cannot write to the data folder {settings.data_dir}: {error.strerror}. "
            "Change its owner, or choose another with --data-dir."
        ) from None
    with file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            meanwhile()
            fcntl.flock(file, fcntl.LOCK_EX)
        yield
