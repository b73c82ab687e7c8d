"""The connection to the catalogue, and its migrations."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError

from ginitree_service.errors import StartupError


class Database:
    """One database holds the catalogue and the job queue, so one transaction can change both."""

    def __init__(self, path: Path) -> None:
        self.engine = sa.create_engine(
            sa.URL.create("sqlite", database=str(path.resolve())),
            connect_args={"timeout": 30, "isolation_level": "IMMEDIATE"},
            max_overflow=-1,
            hide_parameters=True,  # They would carry users' values into the log.
        )
        sa.event.listen(self.engine, "connect", _configure)

    def read(self) -> sa.Connection:
        return self.engine.connect()

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """A transaction that has the write lock from the start, so what it reads stays true."""
        with self.engine.begin() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def page(
        self, table: sa.Table, offset: int, limit: int, **equal_to: object
    ) -> tuple[Sequence[sa.RowMapping], int]:
        """Some rows, newest first, and the count of them all. A filter of None is no filter."""
        filters = [table.c[name] == value for name, value in equal_to.items() if value is not None]
        query = table.select().where(*filters).order_by(table.c.created_at.desc(), table.c.id)
        count = sa.select(sa.func.count()).select_from(table).where(*filters)
        with self.read() as connection:
            rows = connection.execute(query.offset(offset).limit(limit)).mappings().all()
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
                    f"The data folder was written by a newer ginitree ({error}). Upgrade this one."
                ) from None

    def check(self) -> None:
        with self.read() as connection:
            connection.execute(sa.text("SELECT version_num FROM alembic_version"))


def _configure(connection: sqlite3.Connection, _record: Any) -> None:
    # In WAL mode readers never wait for a writer; FULL syncs each commit to the disk.
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")
