"""The file store. A key is written once and never changed."""

import os
from contextlib import suppress
from pathlib import Path

from obstore.exceptions import BaseError
from obstore.store import LocalStore

from ginitree_service.errors import DamagedFileError, StorageError


class Files:
    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        self._store = LocalStore(self._root, mkdir=True)

    def put(self, key: str, content: bytes | Path) -> None:
        """Returns once the file would survive a power cut."""
        path = self._root / key
        try:
            self._store.put(key, content)
            # obstore renames the file into place, but leaves it in the page cache.
            sync(path, path.parent, self._root)
        except (BaseError, OSError) as error:
            raise StorageError(
                f"Could not store {key}: {str(error).splitlines()[0]}. "
                "Check the free space and the permissions of the data folder."
            ) from error

    def get(self, key: str) -> bytes:
        try:
            return self._store.get(key).bytes().to_bytes()
        except FileNotFoundError:
            raise _missing(key) from None

    def local_path(self, key: str) -> Path:
        """For readers that take only the parts of a file that they need."""
        path = self._root / key
        if not path.exists():
            raise _missing(key)
        return path

    def delete(self, key: str) -> None:
        with suppress(FileNotFoundError):
            self._store.delete(key)

    def check(self) -> None:
        self._root.stat()


def sync(*paths: Path) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _missing(key: str) -> DamagedFileError:
    return DamagedFileError(f"The stored file {key} is missing. Restore it from a backup.")
