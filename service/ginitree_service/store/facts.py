"""What ties a catalogue to its file store and its signing key.

A process that started with only some of the three would store models that no other could load,
and would sweep away files that another catalogue knows. So it does not start.
"""

import hmac
import secrets
from pathlib import Path

import sqlalchemy as sa

from ginitree_service.errors import DamagedFileError, StartupError
from ginitree_service.settings import Settings
from ginitree_service.store.database import Database
from ginitree_service.store.files import Files, sync
from ginitree_service.store.schema import facts

MARK = "catalogue-id"
SIGNING_KEY = "signing.key"


def get(connection: sa.Connection, name: str) -> str | None:
    value: str | None = connection.scalar(sa.select(facts.c.value).filter_by(name=name))
    return value


def put(connection: sa.Connection, name: str, value: str) -> str:
    connection.execute(facts.delete().filter_by(name=name))
    connection.execute(facts.insert().values(name=name, value=value))
    return value


def pair(database: Database, files: Files) -> None:
    """Marks a new file store with the catalogue's id, and refuses any other store."""
    with database.write() as connection:
        own = get(connection, "id") or put(connection, "id", secrets.token_hex(16))
        was_paired = get(connection, "paired")
    try:
        mark = files.get(MARK).decode()
    except DamagedFileError:
        mark = None
    if mark is None and not was_paired:
        files.put(MARK, own.encode())
    elif mark != own:
        raise StartupError(
            f"The file store {'belongs to another' if mark else 'is not that of this'} catalogue. "
            "Give every process the same GINITREE_DATABASE_URL and GINITREE_STORAGE_URL, and "
            "restore the catalogue and the files together."
        )
    if not was_paired:
        with database.write() as connection:
            put(connection, "paired", "yes")


def signing_key(settings: Settings, database: Database) -> bytes:
    """From the settings, or else made at the first start and kept outside the file store."""
    with database.write() as connection:
        known = None if settings.replace_signing_key else get(connection, "signing_key_check")
        path = settings.data_dir / SIGNING_KEY
        if settings.signing_key:
            key = settings.signing_key.get_secret_value()
        elif settings.database_url:  # The one place that all machines share.
            key = get(connection, "signing_key") or put(connection, "signing_key", _new_key())
        else:
            key = path.read_text().strip() if path.exists() else "" if known else _write_key(path)
        check = hmac.digest(key.encode(), b"ginitree", "sha256").hex()
        if known is None:
            put(connection, "signing_key_check", check)
        elif check != known:
            raise StartupError(
                f"The stored models are signed with another key. Restore {SIGNING_KEY} or "
                "GINITREE_SIGNING_KEY. If the key is lost, start once with "
                "GINITREE_REPLACE_SIGNING_KEY=true, and train the models again."
            )
    return key.encode()


def _new_key() -> str:
    return secrets.token_hex(32)


def _write_key(path: Path) -> str:
    draft, key = path.with_suffix(".new"), _new_key()
    draft.touch(mode=0o600)
    draft.write_text(key)
    sync(draft)
    draft.rename(path)
    sync(path.parent)
    return key
