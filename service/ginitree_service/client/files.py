"""Writing a file so that a failure leaves the old one."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

Place = str | PathLike[str]


@contextmanager
def replacing(place: Place) -> Iterator[IO[bytes]]:
    """Gives a scratch file, whose content reaches `place` only if the block succeeds."""
    path = Path(place)
    if path.exists() and not path.is_file():  # A pipe or a device, which must stay what it is.
        with path.open("wb") as stream, TemporaryFile() as file:
            yield file
            file.seek(0)
            shutil.copyfileobj(file, stream)
        return
    path = path.resolve()
    scratch = path.with_name(f".ginitree-{secrets.token_hex(6)}")
    try:
        scratch.touch(exist_ok=False)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(place)) from None
    try:
        if path.exists():
            shutil.copymode(path, scratch)
        with scratch.open("wb") as file:
            yield file
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
