"""Datasets: each a table kept whole, with its profile in the catalogue."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import sqlalchemy as sa

from ginitree.errors import NotFoundError
from ginitree_service.errors import ConflictError
from ginitree_service.schemas.datasets import Dataset
from ginitree_service.store.database import Database
from ginitree_service.store.deletions import Deletions
from ginitree_service.store.files import Files
from ginitree_service.store.idempotency import IdempotencyFields, content_digest
from ginitree_service.store.jobs import refuse_if_in_use
from ginitree_service.store.keys import dataset_key
from ginitree_service.store.schema import aliases, datasets, models, new_id, now
from ginitree_service.tables import (
    Table,
    TableError,
    load_chunks,
    load_table,
    profile,
    save_table,
)
from ginitree_service.tables.storage import load_with_options


def require_rows(table: Table) -> None:
    if not table.rows or not table.names:
        raise TableError("The table is empty. Send column names and at least one row.")


def describe(
    table: Table, threads: int = 1, after_column: Callable[[], object] = lambda: None
) -> Dataset:
    """The record that a table would have as a dataset."""
    require_rows(table)
    columns = profile(table, threads, after_column)
    return Dataset(
        id=new_id("ds_"),
        name=None,
        created_at=now(),
        rows=table.rows,
        columns=columns,
        warnings=[*table.notices, *(column.doubt for column in columns if column.doubt)],
    )


class Datasets:
    def __init__(self, database: Database, files: Files, deletions: Deletions) -> None:
        self._database = database
        self._files = files
        self._deletions = deletions

    def add(
        self, table: Table, idempotency: IdempotencyFields, threads: int = 1, **fields: str | None
    ) -> str:
        """Describes a table while its file is written. `fields` go into its record."""
        found: list[Dataset] = []
        require_rows(table)
        with TemporaryDirectory() as folder:
            path = Path(folder, "table")
            save_table(
                table, path, lambda done: found.append(describe(table, threads, done)), threads
            )
            dataset = found[0].model_copy(update=fields)
            self._files.move_in(dataset_key(dataset.id), path)
        with self._recording(dataset, idempotency):
            return dataset.id

    def adding(self, dataset: Dataset, table: Table) -> AbstractContextManager[sa.Connection]:
        """Stores the file, then gives the transaction that adds the record. All or nothing."""
        with TemporaryDirectory() as folder:
            save_table(table, path := Path(folder, "table"))
            self._files.move_in(dataset_key(dataset.id), path)
        return self._recording(dataset, {})

    @contextmanager
    def _recording(
        self, dataset: Dataset, idempotency: IdempotencyFields
    ) -> Iterator[sa.Connection]:
        own = {"id", "name", "created_at"}
        values = dataset.model_dump(include=own)
        details = dataset.model_dump(mode="json", exclude=own)
        with self._deletions.recording(dataset_key(dataset.id)) as connection:
            connection.execute(datasets.insert().values(**values, **idempotency, profile=details))
            yield connection

    @contextmanager
    def holding(self, dataset_id: str) -> Iterator[sa.Connection]:
        """A transaction during which the dataset exists."""
        with self._database.write() as connection:
            _get(connection, dataset_id)
            yield connection

    def get(self, dataset_id: str) -> Dataset:
        with self._database.read() as connection:
            return _get(connection, dataset_id)

    def page(self, offset: int, limit: int) -> tuple[list[Dataset], int]:
        rows, total = self._database.page(datasets, offset, limit)
        return [_record(row) for row in rows], total

    def load(
        self, dataset: Dataset, columns: Sequence[str] | None = None, *, rows: int | None = None
    ) -> Table:
        return load_table(self._files.local_path(dataset_key(dataset.id)), columns, rows=rows)

    def load_with_options(self, dataset: Dataset, changes: Mapping[str, str]) -> Table:
        return load_with_options(self._files.local_path(dataset_key(dataset.id)), changes)

    def file_digest(self, dataset: Dataset) -> str:
        """The SHA-256 of its stored file."""
        return content_digest(self._files.local_path(dataset_key(dataset.id)))

    def chunks(self, dataset: Dataset, columns: Sequence[str], rows: int) -> Iterator[Table]:
        key = dataset_key(dataset.id)
        for table in load_chunks(self._files.local_path(key), columns, rows=rows):
            yield table
            self._files.local_path(key)  # Keeps the local copy from expiring.

    def delete(self, dataset_id: str, *, force: bool = False) -> None:
        with self.holding(dataset_id) as connection:
            refuse_if_in_use(connection, "dataset", dataset_id=dataset_id)
            if not force:
                _refuse_if_served(connection, dataset_id)
            connection.execute(datasets.delete().filter_by(id=dataset_id))
        self._deletions.delete(dataset_key(dataset_id))


def _refuse_if_served(connection: sa.Connection, dataset_id: str) -> None:
    query = aliases.select().join(models).where(models.c.dataset_id == dataset_id)
    if served := connection.execute(query).first():
        raise ConflictError(
            f"{served.name}@{served.alias} was trained on dataset {dataset_id}. Without it, that "
            "model can be neither checked nor rebuilt. To delete it all the same, give force=true.",
            code="in_use",
            parameter="force",
        )


def _record(row: sa.RowMapping) -> Dataset:
    return Dataset.model_validate({**row, **row["profile"]})


def _get(connection: sa.Connection, dataset_id: str) -> Dataset:
    row = connection.execute(datasets.select().filter_by(id=dataset_id)).mappings().first()
    if row is None:
        raise NotFoundError(
            f"There is no dataset {dataset_id!r}. Give the `id` that its upload returned."
        )
    return _record(row)
