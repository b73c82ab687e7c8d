"""Copying a data folder while the service runs."""

import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from ginitree_service.errors import StartupError
from ginitree_service.settings import Settings
from ginitree_service.store.database import CATALOGUE
from ginitree_service.store.facts import SIGNING_KEY
from ginitree_service.store.files import FILES, sync
from ginitree_service.store.tasks import PARTS, WHOLE


def back_up(settings: Settings, target: Path) -> None:
    """`target` is a whole data folder once it has that name."""
    source, draft = settings.data_dir, target.with_name(f"{target.name}.partial")
    if settings.database_url or settings.storage_url:
        raise StartupError("This copies a data folder. Use pg_dump, and copy the bucket.")
    if not (source / CATALOGUE).exists():
        raise StartupError(f"{source} is not a data folder. Name one with --data-dir.")
    if target.exists():
        raise StartupError(f"{target} exists. Name a new folder.")
    try:
        draft.mkdir(mode=0o700, parents=True)
        # Before the catalogue, for the files that are deleted meanwhile; after it, for new ones.
        _copy_new(source, draft)
        with (
            closing(sqlite3.connect(source / CATALOGUE, timeout=30)) as live,
            closing(sqlite3.connect(draft / CATALOGUE, isolation_level=None)) as copy,
        ):
            live.backup(copy)
            # Parts come and go too fast to copy, so a restored job makes them again.
            copy.execute("DELETE FROM tasks WHERE name != ?", [WHOLE])
        _copy_new(source, draft)
        sync(*draft.rglob("*"), draft)
        draft.rename(target)
        sync(target.parent)
    except (OSError, sqlite3.Error) as error:
        raise StartupError(f"The backup failed: {error}. Delete {draft}, and try again.") from None


def _copy_new(source: Path, target: Path) -> None:
    for path in [source / SIGNING_KEY, *(source / FILES).rglob("*")]:
        copy = target / path.relative_to(source)
        if path.is_file() and path.parent.name != PARTS and not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError):
                shutil.copy2(path, copy)
