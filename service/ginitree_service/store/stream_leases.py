"""A worker's hold on a stream, for one turn.

`starts` is a fencing token. Every write names it, so a worker that was taken for dead, and whose
stream has moved to another, can change nothing.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from ginitree_service.errors import ConflictError
from ginitree_service.store.keys import STREAMS
from ginitree_service.store.model_files import ModelFile
from ginitree_service.store.models import ModelRecord, remove
from ginitree_service.store.schema import (
    models,
    new_id,
    now,
    stream_batches,
    stream_versions,
    streams,
)
from ginitree_service.store.store import Store
from ginitree_service.store.streams import Checkpoint, Enqueue, Json, StreamRecord, queue_turn

_BATCHES_AT_ONCE = 100
_UNANSWERED = stream_versions.c.model_id.is_(None) & stream_versions.c.error.is_(None)

# Each batch runs these, so they are built once. They take `Lease._keys`, and some take `rows`.
_STREAM_ID = sa.bindparam("stream", type_=streams.c.id.type)
_ROWS = sa.bindparam("rows", type_=sa.BigInteger)
_HELD = (streams.c.id == _STREAM_ID) & (streams.c.starts == sa.bindparam("held_starts"))
_RECORD, _CHANGE = streams.select().where(_HELD), streams.update().where(_HELD)
_WANTED = (stream_versions.c.stream_id == _STREAM_ID) & _UNANSWERED
_HAS_WORK = sa.select((streams.c.accepted > _ROWS) | sa.exists().where(_WANTED)).where(_HELD)
_WANTED_VERSIONS = (
    sa.select(stream_versions.c.id)
    .where(_WANTED, stream_versions.c.last_row <= _ROWS)
    .order_by(stream_versions.c.created_at)
)
_BATCH = stream_batches.c
_NEXT_BATCHES = (
    sa.select(_BATCH.last_row, _BATCH.file)
    .where(_BATCH.stream_id == _STREAM_ID, _BATCH.last_row > _ROWS)
    .where(_BATCH.last_row <= sa.bindparam("up_to"))
    .order_by(_BATCH.last_row)
    .limit(_BATCHES_AT_ONCE)
)
_LOG = sa.select(sa.func.count(), sa.func.sum(_BATCH.size), sa.func.min(_BATCH.created_at)).where(
    _BATCH.stream_id == _STREAM_ID, _BATCH.last_row <= _ROWS
)


class LeaseLostError(Exception):
    """The stream was deleted, or another worker has taken it over."""


class Log(NamedTuple):
    """The learned batches that no checkpoint holds yet."""

    batches: int
    size: int
    oldest: datetime | None


class Lease:
    def __init__(self, store: Store, stream_id: str, turn: int) -> None:
        """Raises LeaseLostError if that turn has ended. The start counts as a crash for now."""
        self._store, self._id = store, stream_id
        start = streams.update().filter_by(id=stream_id, turns=turn, is_queued=True)
        start = start.values(starts=streams.c.starts + 1, crashes=streams.c.crashes + 1)
        with store.database.write() as connection:
            starts = connection.scalar(start.returning(streams.c.starts))
        if starts is None:
            raise LeaseLostError
        self._starts: int = starts
        self._keys = {"stream": stream_id, "held_starts": starts}

    def record(self) -> StreamRecord:
        with self._store.database.read() as connection:
            if row := connection.execute(_RECORD, self._keys).mappings().first():
                return StreamRecord.model_validate(dict(row))
        raise LeaseLostError

    def has_work(self, rows: int) -> bool:
        """Whether there are more than so many rows, or someone waits for a version."""
        with self._store.database.read() as connection:
            return self._has_work(connection, rows)

    def batches_after(self, rows: int, up_to: int) -> list[tuple[int, ModelFile]]:
        """The next batches in order, each with the number of its last row."""
        with self._store.database.read() as connection:
            found = connection.execute(_NEXT_BATCHES, self._keys | {"rows": rows, "up_to": up_to})
            return [(row.last_row, ModelFile(**row.file)) for row in found]

    def wanted_versions(self, rows: int) -> list[str]:
        with self._store.database.read() as connection:
            return list(connection.scalars(_WANTED_VERSIONS, self._keys | {"rows": rows}))

    def log(self, rows: int) -> Log:
        with self._store.database.read() as connection:
            count, size, oldest = connection.execute(_LOG, self._keys | {"rows": rows}).one()
        return Log(count, int(size or 0), oldest)

    def report(self, rows: int, summary: Json) -> None:
        with self._writing(learned=rows, summary=summary, crashes=0, error=None):
            pass

    def save(self, rows: int, arrays: dict[str, np.ndarray]) -> None:
        """Replaces the checkpoint, and deletes the batches that the new one holds."""
        store, before = self._store, self.record().checkpoint
        # A worker that has lost the stream deletes its file, so no two workers may share a key.
        stem = f"{STREAMS}/{self._id}-{self._starts}-{rows}"
        file = store.model_files.save_arrays(stem, arrays)
        checkpoint = Checkpoint(**dict(file), rows=rows, created_at=now()).model_dump(mode="json")
        held = stream_batches.delete().filter_by(stream_id=self._id)
        held = held.where(stream_batches.c.last_row <= rows)
        with store.deletions.recording(file.key) as connection:
            self._update(connection, checkpoint=checkpoint)
            keys = [
                batch["key"] for batch in connection.scalars(held.returning(stream_batches.c.file))
            ]
        store.deletions.delete(*keys, *([before.key] if before else []))

    def published(
        self, version_id: str | None, connection: sa.Connection, model: ModelRecord
    ) -> None:
        """Part of the transaction that adds the model, so a version is never published twice."""
        rows = model.summary.rows
        times = {"published_rows": rows, "published_at": now()}
        self._update(connection, version=model.version, publishing_error=None, **times)
        if version_id:
            answer = stream_versions.update().filter_by(id=version_id).values(model_id=model.id)
            connection.execute(answer)
        else:
            own = {"stream_id": self._id, "created_at": now(), "last_row": rows}
            connection.execute(
                stream_versions.insert().values(id=new_id("pub_"), model_id=model.id, **own)
            )

    def refuse_version(self, version_id: str | None, rows: int, reason: str) -> None:
        refused = stream_versions.update().filter_by(id=version_id).values(error=reason)
        with self._writing(published_rows=rows, published_at=now(), publishing_error=reason) as c:
            c.execute(refused)

    def remove_old_versions(self, connection: sa.Connection, keep: int) -> list[str]:
        """Of those that the stream published. Returns their files, to delete after the commit."""
        mine, keys = stream_versions.c.stream_id == self._id, []
        own = sa.select(models.c.id).where(mine, models.c.id == stream_versions.c.model_id)
        for model_id in connection.scalars(own.order_by(models.c.version.desc())).all()[keep:]:
            # One that an alias names, or a job uses, is tried again with the next version.
            with suppress(ConflictError):
                keys.append(remove(connection, model_id).file.key)
        exists = sa.exists().where(models.c.id == stream_versions.c.model_id)
        gone = stream_versions.c.model_id.is_not(None) & ~exists
        connection.execute(stream_versions.delete().where(mine, gone))
        return keys

    def end(self, rows: int, due_at: datetime | None, enqueue: Enqueue) -> None:
        """If work has come meanwhile, the next turn is queued in the same transaction."""
        with self._writing(is_queued=False, due_at=due_at, crashes=0, error=None) as connection:
            if self._has_work(connection, rows):
                queue_turn(connection, self._id, enqueue)

    def fail(self, reason: str, due_at: datetime, crashes: int) -> None:
        with self._writing(is_queued=False, due_at=due_at, crashes=crashes, error=reason):
            pass

    def _has_work(self, connection: sa.Connection, rows: int) -> bool:
        if (found := connection.scalar(_HAS_WORK, self._keys | {"rows": rows})) is None:
            raise LeaseLostError
        return bool(found)

    @contextmanager
    def _writing(self, **values: Any) -> Iterator[sa.Connection]:
        with self._store.database.write() as connection:
            self._update(connection, **values)
            yield connection

    def _update(self, connection: sa.Connection, **values: Any) -> None:
        if not connection.execute(_CHANGE, self._keys | values).rowcount:
            raise LeaseLostError
