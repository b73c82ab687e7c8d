"""The file store: a folder or an S3 bucket. A key is written once and never changed."""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from tempfile import NamedTemporaryFile

from obstore.exceptions import BaseError
from obstore.store import LocalStore, S3Store

from ginitree_service.errors import DamagedFileError, StorageError, UnavailableError
from ginitree_service.settings import Settings

FILES = "files"

_COPY_SECONDS = 300


class Files(ABC):
    """What a folder and a bucket have in common."""

    def __init__(self, store: LocalStore | S3Store, folder: Path) -> None:
        self._store = store
        self._folder = folder

    def put(self, key: str, content: bytes | Path) -> None:
        """Returns once the file would survive a power cut."""
        with self._reaching(key):
            self._store.put(key, content)

    def get(self, key: str) -> bytes:
        with self._reaching(key):
            return self._store.get(key).bytes().to_bytes()

    def local_path(self, key: str) -> Path:
        """For readers that take only the parts of a file that they need."""
        with self._reaching(key):
            (self._folder / key).stat()
        return self._folder / key

    def delete(self, key: str) -> None:
        """A file that cannot be deleted now is left to the sweep."""
        with suppress(OSError, BaseError):
            self._store.delete(key)

    def list(self, folder: str) -> Iterator[tuple[str, float]]:
        """Each key, and the time at which it was written."""
        with self._reaching(folder):
            for entries in self._store.list(folder):
                yield from ((e["path"], e["last_modified"].timestamp()) for e in entries)

    @abstractmethod
    def tidy(self, orphan_seconds: float) -> None:
        """Clears this machine's disk of what is not a stored file."""

    @contextmanager
    def _reaching(self, key: str, failure: type[Exception] = BaseError) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise DamagedFileError(
                f"The stored file {key} is missing. Restore it from a backup."
            ) from None
        except failure as error:
            reason = str(error).partition("\n")[0]
            raise UnavailableError(f"The file store failed on {key}: {reason}.") from error

    def _unlink_older(self, pattern: str, seconds: float) -> None:
        for path in self._folder.glob(pattern):
            with suppress(FileNotFoundError):
                if path.is_file() and path.stat().st_mtime < time.time() - seconds:
                    path.unlink()


class Folder(Files):
    def __init__(self, root: Path) -> None:
        super().__init__(LocalStore(root.resolve(), mkdir=True), root.resolve())

    def put(self, key: str, content: bytes | Path) -> None:
        path = self._folder / key
        try:
            self._store.put(key, content)
            # obstore renames the file into place, but leaves it in the page cache.
            sync(path, path.parent, self._folder)
        except (BaseError, OSError) as error:
            reason = str(error).partition("\n")[0]
            raise StorageError(
                f"Could not store {key}: {reason}. "
                "Check the free space and the permissions of the data folder."
            ) from error

    def get(self, key: str) -> bytes:
        with self._reaching(key, OSError):  # Through obstore, a large file would be held twice.
            return (self._folder / key).read_bytes()

    def tidy(self, orphan_seconds: float) -> None:
        # obstore's name for a file that it is still writing, and which it does not list.
        self._unlink_older("*/*#*", orphan_seconds)


class Bucket(Files):
    """Keeps a copy on this machine of each file that was lately read by its path."""

    def __init__(self, url: str, copies: Path) -> None:
        # The endpoint and the credentials come from the usual AWS_ variables.
        store = S3Store.from_url(
            url,
            client_options={"allow_http": True, "timeout": "1h", "read_timeout": "30s"},
            retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=10)},
        )
        super().__init__(store, copies)

    def local_path(self, key: str) -> Path:
        path = self._folder / key
        try:
            os.utime(path)
        except FileNotFoundError:
            path.parent.mkdir(parents=True, exist_ok=True)
            with self._reaching(key), NamedTemporaryFile(dir=self._folder) as draft:
                draft.writelines(self._store.get(key).stream())
                draft.flush()
                with suppress(FileExistsError):  # Another thread was quicker.
                    path.hardlink_to(draft.name)
        return path

    def delete(self, key: str) -> None:
        super().delete(key)
        (self._folder / key).unlink(missing_ok=True)

    def tidy(self, orphan_seconds: float) -> None:
        self._unlink_older("*/*", _COPY_SECONDS)


def open_files(settings: Settings, scratch: Path) -> Files:
    if settings.storage_url:
        return Bucket(settings.storage_url, scratch / "copies")
    return Folder(settings.data_dir / FILES)


def sync(*paths: Path) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
