"""The connection to the catalogue, and its migrations."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError

from ginitree_service.errors import StartupError, StorageError, UnavailableError
from ginitree_service.settings import Settings

CATALOGUE = "catalogue.db"

# SQLite's code, and PostgreSQL's.
_DISK_FULL = ("SQLITE_FULL", "53100")
_WRITE_LOCK = {
    "sqlite": "BEGIN IMMEDIATE",
    "postgresql": "SELECT pg_advisory_xact_lock(hashtext('ginitree'))",
}


class Database:
    """One database holds the catalogue and the job queue, so one transaction can change both."""

    def __init__(self, settings: Settings) -> None:
        # Parameters are hidden because errors would carry users' values into the log.
        if settings.database_url:
            self.engine = sa.create_engine(
                sa.make_url(settings.database_url.get_secret_value()).set("postgresql+psycopg"),
                connect_args={"connect_timeout": 3, "keepalives_idle": 5, "tcp_user_timeout": 9000},
                pool_pre_ping=True,
                max_overflow=15,
                hide_parameters=True,
            )
            sa.event.listen(self.engine, "connect", _configure_postgresql)
        else:
            self.engine = sa.create_engine(
                sa.URL.create("sqlite", database=str((settings.data_dir / CATALOGUE).resolve())),
                connect_args={"timeout": 30, "isolation_level": "IMMEDIATE"},
                max_overflow=-1,
                hide_parameters=True,
            )
            sa.event.listen(self.engine, "connect", _configure_sqlite)

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        with plain_failures(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def write(self, *, alone: bool = True) -> Iterator[sa.Connection]:
        """A transaction. Alone, it has the write lock at once, so what it reads stays true."""
        with plain_failures(), self.engine.begin() as connection:
            if alone:
                connection.exec_driver_sql(_WRITE_LOCK[self.engine.name])
            yield connection

    def page(
        self, table: sa.Table, offset: int, limit: int, **equal_to: object
    ) -> tuple[Sequence[sa.RowMapping], int]:
        """Some rows, newest first, and the count of them all. A filter of None is no filter."""
        filters = [table.c[name] == value for name, value in equal_to.items() if value is not None]
        order = table.c.created_at.desc(), table.c.id
        # Ids first, or the large records of every row that is skipped would be read and sorted.
        ids = sa.select(table.c.id).where(*filters).order_by(*order).offset(offset).limit(limit)
        query = table.select().where(table.c.id.in_(ids)).order_by(*order)
        count = sa.select(sa.func.count()).select_from(table).where(*filters)
        with self.read() as connection:
            rows = connection.execute(query).mappings().all()
            return rows, connection.execute(count).scalar_one()

    def migrate(self) -> None:
        config = Config()
        config.set_main_option("script_location", "ginitree_service.store:migrations")
        with self.write() as connection:
            config.attributes["connection"] = connection
            try:
                command.upgrade(config, "head")
            except CommandError as error:
                raise StartupError(
                    f"The catalogue was written by a newer ginitree ({error}). Upgrade this one."
                ) from None

    def check(self) -> None:
        with self.read() as connection:
            connection.execute(sa.text("SELECT version_num FROM alembic_version"))


@contextmanager
def plain_failures() -> Iterator[None]:
    """Tells a database that is full or away from a fault in a query."""
    try:
        yield
    except sa.exc.TimeoutError as error:
        raise UnavailableError("The database is too busy to answer. Try again shortly.") from error
    except sa.exc.DBAPIError as error:
        cause = error.orig
        if getattr(cause, "sqlite_errorname", getattr(cause, "sqlstate", None)) in _DISK_FULL:
            raise StorageError("The database's disk is full. Free some space.") from error
        if isinstance(error, sa.exc.OperationalError) or error.connection_invalidated:
            reason = str(cause).partition("\n")[0]
            raise UnavailableError(f"The database does not answer: {reason}.") from error
        raise


def _configure_postgresql(connection: Any, _record: Any) -> None:
    # So that a process which hangs, or is cut off, cannot keep a lock.
    connection.execute("SET idle_in_transaction_session_timeout = '15s'")
    connection.commit()


def _configure_sqlite(connection: sqlite3.Connection, _record: Any) -> None:
    # In WAL mode readers never wait for a writer; FULL syncs each commit to the disk.
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")
