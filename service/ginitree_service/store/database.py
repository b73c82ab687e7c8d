"""The connection to the catalogue, and its migrations."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy.dialects import postgresql, sqlite

from ginitree_service.errors import (
    DamagedFileError,
    DeniedError,
    StartupError,
    StorageError,
    UnavailableError,
)
from ginitree_service.runtime.settings import Settings
from ginitree_service.store.outages import is_waiting, retried
from ginitree_service.store.reserve import adjust_reserve

CATALOGUE = "catalogue.db"

# The first with RETURNING.
_OLDEST_SQLITE = (3, 35)
# SQLite's codes, and PostgreSQL's.
_DISK_FULL = ("SQLITE_FULL", "53100")
_READ_ONLY = "25006"
_NO_PRIVILEGE = "42501"
_WRITE_LOCK = {
    "sqlite": "BEGIN IMMEDIATE",
    "postgresql": "SELECT pg_advisory_xact_lock(hashtext('ginitree'))",
}
_EMPTY_WRITE = "DELETE FROM facts WHERE false"


class Database:
    """One database holds the catalogue and the job queue, so one transaction can change both."""

    def __init__(self, settings: Settings) -> None:
        self._data_dir = settings.data_dir.resolve()
        self.is_sqlite = settings.database_url is None
        # Parameters are hidden because errors would carry users' values into the log.
        if settings.database_url:
            self.engine = sa.create_engine(
                sa.make_url(settings.database_url.get_secret_value()).set("postgresql+psycopg"),
                connect_args={
                    "connect_timeout": 3,
                    "keepalives_idle": 5,
                    "tcp_user_timeout": 9000,
                    # Behind a pooler each transaction may get another session, so nothing is
                    # kept in one: no prepared statement, no setting and no lock.
                    "prepare_threshold": None,
                },
                pool_pre_ping=True,
                max_overflow=15,
                hide_parameters=True,
            )
            sa.event.listen(self.engine, "begin", _limit_idle_time)
            sa.event.listen(self.engine, "handle_error", _reconnect_if_read_only)
            sa.event.listen(self.engine, "checkin", _close_if_read_only)
        else:
            _require_recent_sqlite()
            self.engine = sa.create_engine(
                sa.URL.create("sqlite", database=str(self._data_dir / CATALOGUE)),
                connect_args={"timeout": 30, "isolation_level": "IMMEDIATE"},
                max_overflow=-1,
                hide_parameters=True,
            )
            sa.event.listen(self.engine, "connect", _configure_sqlite)

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        with translated_errors(), retried(self._begin) as connection:
            yield connection

    @contextmanager
    def write(self, *, exclusive: bool = True) -> Iterator[sa.Connection]:
        """A transaction.

        With `exclusive` it first takes the write lock, so what it reads stays true.
        """
        first = [_WRITE_LOCK[self.engine.name]] if exclusive else []
        if self.is_sqlite:
            adjust_reserve(self._data_dir)
        elif is_waiting():
            # Only the start is retried, so detect a read-only server here.
            first.append(_EMPTY_WRITE)
        with translated_errors(), retried(partial(self._begin, *first)) as connection:
            yield connection
            connection.commit()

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

    def insert_if_absent(self, table: sa.Table) -> sa.Insert:
        insert = sqlite.insert(table) if self.is_sqlite else postgresql.insert(table)
        return insert.on_conflict_do_nothing().execution_options(preserve_rowcount=True)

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

    def identity(self, connection: sa.Connection) -> str:
        """Differs in a copied file or a restored dump. A standby has that of its primary."""
        if self.is_sqlite:
            return str((self._data_dir / CATALOGUE).stat().st_ino)
        query = """
            SELECT system_identifier, oid, 'facts'::regclass::oid
            FROM pg_control_system(), pg_database WHERE datname = current_database()
        """
        return " ".join(map(str, connection.exec_driver_sql(query).one()))

    def damage(self, connection: sa.Connection) -> list[str]:
        """What SQLite finds wrong with its own file."""
        found = connection.scalars(sa.text("PRAGMA quick_check")) if self.is_sqlite else ()
        return [f"{CATALOGUE} is damaged: {line}" for line in found if line != "ok"]

    def check_reading(self) -> None:
        self._begin("SELECT version_num FROM alembic_version").close()

    def check_writing(self) -> None:
        if not self.is_sqlite:  # SQLite would wait for the write lock.
            self._begin(_EMPTY_WRITE).close()

    def close(self) -> None:
        self.engine.dispose()

    def _begin(self, *statements: str) -> sa.Connection:
        with translated_errors(), ExitStack() as on_failure:
            connection = on_failure.enter_context(self.engine.connect())
            connection.begin()
            for statement in statements:
                connection.exec_driver_sql(statement).close()
            on_failure.pop_all()
        return connection


def require_catalogue(settings: Settings) -> None:
    """For commands that must not make a new one."""
    if not (settings.database_url or (settings.data_dir / CATALOGUE).exists()):
        raise StartupError(f"{settings.data_dir} is not a data folder. Name one with --data-dir.")


@contextmanager
def translated_errors() -> Iterator[None]:
    """Raises the service's errors if the database is full, down, damaged or denies access.

    Errors in a query pass through.
    """
    try:
        yield
    except sa.exc.TimeoutError as error:
        raise UnavailableError("The database is too busy to answer. Try again shortly.") from error
    except sa.exc.DBAPIError as error:
        code, reason = _code_of(error.orig), str(error.orig).partition("\n")[0]
        if code in _DISK_FULL:
            raise StorageError("The database's disk is full. Free some space.") from error
        if code == _READ_ONLY:
            raise UnavailableError(
                "The database is read-only, as a standby is. Try again once it takes writes, or "
                "point GINITREE_DATABASE_URL at the primary.",
                setting="GINITREE_DATABASE_URL",
            ) from error
        if code == _NO_PRIVILEGE:
            raise DeniedError(
                f"The database refused its role: {reason}. Make the role the owner of the "
                "database, or grant it CREATE on the database and on the schema public."
            ) from error
        if code in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
            raise DamagedFileError(f"{CATALOGUE} is damaged. Restore it from a backup.") from error
        if isinstance(error, sa.exc.OperationalError) or error.connection_invalidated:
            raise UnavailableError(f"The database does not answer: {reason}.") from error
        raise


def _code_of(error: BaseException | None) -> str | None:
    return getattr(error, "sqlite_errorname", getattr(error, "sqlstate", None))


def _limit_idle_time(connection: sa.Connection) -> None:
    # So that a process which hangs, or is cut off, cannot keep a lock.
    connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '15s'")


def _reconnect_if_read_only(context: sa.engine.ExceptionContext) -> None:
    # After a failover the pool still holds connections to the server that was demoted.
    if _code_of(context.original_exception) == _READ_ONLY:
        context.is_disconnect = True


def _close_if_read_only(connection: Any, entry: sa.pool.ConnectionPoolEntry) -> None:
    # A session keeps this setting after its database takes writes again, and would refuse one more.
    is_open = connection is not None and not connection.closed
    if is_open and connection.info.parameter_status("default_transaction_read_only") == "on":
        entry.invalidate()


def _require_recent_sqlite() -> None:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise StartupError(
            f"This Python uses SQLite {sqlite3.sqlite_version}, and ginitree needs "
            f"{'.'.join(map(str, _OLDEST_SQLITE))} or later. Use a Python that brings its own, "
            "such as uv's or conda's, or the Docker image, or set GINITREE_DATABASE_URL."
        )


def _configure_sqlite(connection: sqlite3.Connection, _record: Any) -> None:
    # In WAL mode readers never wait for a writer; FULL syncs each commit to the disk.
    # On macOS that takes fullfsync too.
    pragmas = ["journal_mode=WAL", "synchronous=FULL", "fullfsync=ON", "foreign_keys=ON"]
    # The log is reused after half a MiB, so that it fits in the reserve of a full disk.
    for pragma in (*pragmas, "wal_autocheckpoint=128"):
        connection.execute(f"PRAGMA {pragma}")
