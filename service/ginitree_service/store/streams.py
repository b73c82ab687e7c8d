"""Streams, and the rows that wait for them.

A stream's rows are numbered in the order in which their batches commit. A batch's file stays until
a checkpoint holds its rows, so the checkpoint and the later batches always give the whole stream.
"""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa
from pydantic import BaseModel

from ginitree.errors import InputError, NotFoundError, suggestion
from ginitree_service.errors import BusyError, UnavailableError
from ginitree_service.store.database import Database
from ginitree_service.store.deletions import Deletions
from ginitree_service.store.idempotency import IdempotencyFields
from ginitree_service.store.keys import STREAMS, stream_files
from ginitree_service.store.model_files import ModelFile, ModelFiles
from ginitree_service.store.schema import (
    new_id,
    now,
    stream_batches,
    stream_receipts,
    stream_versions,
    streams,
)

RECEIPT_LIFE = timedelta(days=1)

Json = dict[str, Any]
# Queues the numbered turn of a stream, in a transaction.
Enqueue = Callable[[sa.Connection, str, int], None]

# Each batch runs these. Building a statement takes several times as long as running it.
_IS_GIVEN = streams.c.id == sa.bindparam("stream_id")
_NAMED = streams.select().where(streams.c.name == sa.bindparam("name"))
_CHANGE = streams.update().where(_IS_GIVEN)
_ADD_BATCH, _ADD_RECEIPT = stream_batches.insert(), stream_receipts.insert()
_RECEIPT = stream_receipts.select().where(stream_receipts.c.id == sa.bindparam("id"))
_IS_BEHIND = sa.select(
    sa.exists().where(
        _IS_GIVEN, streams.c.learned < sa.bindparam("rows"), streams.c.error.is_(None)
    )
)
_NEXT_TURN = (
    _CHANGE.where(~streams.c.is_queued)
    .where(streams.c.error.is_(None) | (streams.c.due_at <= sa.bindparam("now")))
    .values(is_queued=True, turns=streams.c.turns + 1)
    .returning(streams.c.turns)
)
_ACTIVITY = sa.select(sa.func.count(), sa.func.sum(streams.c.turns))


class Checkpoint(ModelFile):
    rows: int
    created_at: datetime


class StreamRecord(BaseModel):
    id: str
    created_at: datetime
    name: str
    request: Json
    reading: Json | None
    accepted: int
    is_awaited: bool
    learned: int
    summary: Json
    checkpoint: Checkpoint | None
    version: int | None
    published_rows: int
    published_at: datetime
    publishing_error: str | None
    error: str | None
    crashes: int


class StoredBatch(NamedTuple):
    rows: int
    file: ModelFile


class Receipt(NamedTuple):
    accepted: int
    last_row: int
    warnings: list[str]


class Appended(NamedTuple):
    receipt_id: str
    receipt: Receipt
    stream: StreamRecord  # As it was just after the commit.


class ReadingChangedError(Exception):
    """Another request has settled a type or added a class, so these rows must be read again."""


class Streams:
    def __init__(self, database: Database, files: ModelFiles, deletions: Deletions) -> None:
        self._database = database
        self._files = files
        self._deletions = deletions

    def add(self, name: str, request: Json, summary: Json, idempotency: IdempotencyFields) -> str:
        """Raises IntegrityError if the name is taken."""
        stream_id = new_id("str_")
        counts = ("accepted", "learned", "published_rows", "turns", "starts", "crashes")
        values = {"id": stream_id, "name": name, "request": request, "summary": summary}
        first = {
            "created_at": now(),
            "published_at": now(),
            "is_queued": False,
            "is_awaited": False,
        }
        with self._database.write() as connection:
            row = {**values, **first, **dict.fromkeys(counts, 0), **idempotency}
            connection.execute(streams.insert().values(row))
        return stream_id

    def get(self, name: str) -> StreamRecord:
        with self._database.read() as connection:
            return _get(connection, name)

    def page(self, offset: int, limit: int) -> tuple[list[StreamRecord], int]:
        rows, total = self._database.page(streams, offset, limit)
        return [StreamRecord.model_validate(dict(row)) for row in rows], total

    def delete(self, name: str) -> None:
        with self._database.write() as connection:
            stream_id = _get(connection, name).id
            keys = [file.key for _, file in stream_files(connection, stream_id)]
            for table in (stream_batches, stream_receipts, stream_versions):
                connection.execute(table.delete().filter_by(stream_id=stream_id))
            connection.execute(streams.delete().filter_by(id=stream_id))
        self._deletions.delete(*keys)

    def save_batch(self, rows: int, arrays: dict[str, np.ndarray]) -> StoredBatch:
        """The file belongs to no stream until `append` has recorded it."""
        return StoredBatch(rows, self._files.save_arrays(f"{STREAMS}/{new_id('rows_')}", arrays))

    def discard(self, batches: Iterable[StoredBatch]) -> None:
        if keys := [batch.file.key for batch in batches]:
            self._deletions.delete(*keys)

    def append(
        self,
        stream: StreamRecord,
        batches: Sequence[StoredBatch],
        reading: Json | None,
        *,
        warnings: list[str],
        is_awaited: bool,
        max_backlog: int,
        idempotency: IdempotencyFields,
        enqueue: Enqueue,
    ) -> Appended:
        """Gives the batches their place in the stream, all or none.

        `reading` is None if these rows have settled nothing new.
        """
        receipt_id, rows = new_id("rcp_"), sum(batch.rows for batch in batches)
        try:
            with self._database.write() as connection:
                current = _same(connection, stream)
                own = {"stream_id": stream.id, "created_at": now()}
                # The receipt comes first, so that a repeated request is never told to wait.
                receipt = Receipt(rows, current.accepted + rows, warnings)
                fields = {"id": receipt_id} | own | receipt._asdict() | idempotency
                connection.execute(_ADD_RECEIPT, fields)
                if current.reading != stream.reading:
                    raise ReadingChangedError
                require_short_backlog(current, rows, max_backlog)
                last_row = current.accepted
                for count, file in batches:
                    last_row += count
                    entry = {"last_row": last_row, "file": file.model_dump(), "size": file.size}
                    connection.execute(_ADD_BATCH, own | entry)
                if rows:
                    change: Json = {"accepted": last_row, "is_awaited": is_awaited}
                    if reading:
                        change["reading"] = reading
                    connection.execute(_CHANGE, change | {"stream_id": stream.id})
                    queue_turn(connection, stream.id, enqueue)
                    current = current.model_copy(update=change)
        except UnavailableError:
            raise  # The commit may have succeeded, so the files must stay.
        except BaseException:
            self.discard(batches)
            raise
        return Appended(receipt_id, receipt, current)

    def receipt(self, receipt_id: str) -> Receipt:
        with self._database.read() as connection:
            if row := connection.execute(_RECEIPT, {"id": receipt_id}).first():
                return Receipt(row.accepted, row.last_row, row.warnings)
        raise NotFoundError("The stream has just been deleted.")

    def has_learned(self, stream_id: str, rows: int) -> bool:
        """Also true if waiting cannot help, because the stream has an error or is gone."""
        with self._database.read() as connection:
            return not connection.scalar(_IS_BEHIND, {"stream_id": stream_id, "rows": rows})

    def ask_for_version(
        self, stream: StreamRecord, idempotency: IdempotencyFields, enqueue: Enqueue
    ) -> str:
        """A worker publishes it once the rows accepted so far are learned."""
        version_id = new_id("pub_")
        with self._database.write() as connection:
            if not (rows := _same(connection, stream).accepted):
                raise InputError(f"The stream {stream.name!r} has no rows yet. Send some first.")
            values = {"stream_id": stream.id, "created_at": now(), "last_row": rows}
            connection.execute(
                stream_versions.insert().values(id=version_id, **values, **idempotency)
            )
            queue_turn(connection, stream.id, enqueue)
        return version_id

    def outcome(self, version_id: str) -> tuple[str | None, str | None]:
        """The id of the model that was asked for, or why it was refused. Neither if it waits."""
        query = sa.select(stream_versions.c.model_id, stream_versions.c.error)
        with self._database.read() as connection:
            if row := connection.execute(query.filter_by(id=version_id)).first():
                return row.model_id, row.error
        raise NotFoundError("The stream or its new version has just been deleted.")

    def activity(self) -> tuple[int | None, ...]:
        """Numbers that change when a turn is queued."""
        with self._database.read() as connection:
            return tuple(connection.execute(_ACTIVITY).one())

    def queued_turns(self) -> list[tuple[str, int]]:
        query = sa.select(streams.c.id, streams.c.turns).filter_by(is_queued=True)
        with self._database.read() as connection:
            return [(row.id, row.turns) for row in connection.execute(query)]

    def queue_again(self, stream_id: str, turn: int, enqueue: Enqueue) -> None:
        """Replaces a turn that has lost its workflow, unless it has ended meanwhile."""
        lost = streams.update().filter_by(id=stream_id, turns=turn, is_queued=True)
        with self._database.write() as connection:
            if connection.execute(lost.values(is_queued=False)).rowcount:
                queue_turn(connection, stream_id, enqueue)

    def queue_due(self, enqueue: Enqueue) -> None:
        """Queues a turn for each stream whose time to publish, save or try again has come."""
        due = sa.select(streams.c.id).where(~streams.c.is_queued, streams.c.due_at <= now())
        with self._database.read() as connection:
            stream_ids = connection.scalars(due).all()
        for stream_id in stream_ids:
            with self._database.write() as connection:
                queue_turn(connection, stream_id, enqueue)

    def clear_old_receipts(self) -> None:
        is_old = stream_receipts.c.created_at < now() - RECEIPT_LIFE
        with self._database.read() as connection:
            if not connection.scalar(sa.select(sa.exists().where(is_old))):
                return
        with self._database.write() as connection:
            connection.execute(stream_receipts.delete().where(is_old))


def require_short_backlog(stream: StreamRecord, rows: int, limit: int) -> None:
    """A batch of any size may join an empty backlog, or a large one could never be learned."""
    if (waiting := stream.accepted - stream.learned) and waiting + rows > limit:
        raise BusyError(
            f"The stream {stream.name!r} has {waiting:,} rows waiting, and may have {limit:,}. "
            "Send these rows again later, or raise GINITREE_MAX_STREAM_BACKLOG.",
            code="queue_full",
            setting="GINITREE_MAX_STREAM_BACKLOG",
        )


def queue_turn(connection: sa.Connection, stream_id: str, enqueue: Enqueue) -> None:
    """Does nothing if the stream has a turn that is queued or running.

    A stream with an error waits until it is due, so that new rows do not make it fail sooner.
    """
    if (turn := connection.scalar(_NEXT_TURN, {"stream_id": stream_id, "now": now()})) is not None:
        enqueue(connection, stream_id, turn)


def _get(connection: sa.Connection, name: str) -> StreamRecord:
    if row := connection.execute(_NAMED, {"name": name}).mappings().first():
        return StreamRecord.model_validate(dict(row))
    names = connection.scalars(sa.select(streams.c.name).limit(1000)).all()
    hint = suggestion(name, names) if names else "Make one with POST /v1/streams."
    raise NotFoundError(f"There is no stream {name!r:.200}. {hint}")


def _same(connection: sa.Connection, stream: StreamRecord) -> StreamRecord:
    if (current := _get(connection, stream.name)).id != stream.id:
        raise NotFoundError(f"The stream {stream.name!r} has just been deleted.")
    return current
