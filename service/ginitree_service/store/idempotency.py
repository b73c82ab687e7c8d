"""Idempotency keys: a request that is sent again gives the record that it first made."""

import hashlib
import io
import json
from collections.abc import Callable
from functools import cache
from pathlib import Path

import sqlalchemy as sa

from ginitree_service.errors import ConflictError
from ginitree_service.store.database import Database

# The columns that tie a new row to its request. It is empty if the request had no key.
IdempotencyFields = dict[str, str]


def content_digest(content: bytes | Path) -> str:
    with content.open("rb") if isinstance(content, Path) else io.BytesIO(content) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def create_once(
    database: Database,
    table: sa.Table,
    key: str | None,
    request: Callable[[], object],
    create: Callable[[IdempotencyFields], str],
) -> str:
    """The id of the row that an earlier request with this key made, or else that of a new row.

    `request` gives, as JSON values, all that makes two requests the same. `create` inserts the row.
    """
    if key is None:
        return create({})
    digest = hashlib.sha256(json.dumps(request(), sort_keys=True).encode()).hexdigest()

    def earlier() -> str | None:
        with database.read() as connection:
            row = connection.execute(_made_by_key(table), {"key": key}).first()
        if row and row.request_digest != digest:
            raise ConflictError(
                f"This Idempotency-Key was used for a different request, which made {row.id}. "
                "Use a new key for a new request.",
                code="idempotency_key_reused",
            )
        return row.id if row else None

    try:
        return earlier() or create({"idempotency_key": key, "request_digest": digest})
    except sa.exc.IntegrityError:
        # A concurrent request with the same key inserted its row first.
        if twin := earlier():
            return twin
        raise


@cache
def _made_by_key(table: sa.Table) -> sa.Executable:
    query = sa.select(table.c.id, table.c.request_digest)
    return query.where(table.c.idempotency_key == sa.bindparam("key"))
