"""Deleting orphans: files that a crash left without a record."""

import re
import time

import sqlalchemy as sa

from ginitree_service.store import Store
from ginitree_service.store.jobs import UNFINISHED
from ginitree_service.store.schema import datasets, jobs, models
from ginitree_service.store.tasks import PARTS

# Every key of ours is named after its owner's id. Any other is left alone.
_OWNER = re.compile(r"\w+/[a-z]+_([0-9a-f]{20})\b")


def sweep(store: Store, seconds: float) -> int:
    """Spares files younger than `seconds`, whose record may be on its way. Returns the count."""
    before = time.time() - seconds
    # Listed first: a record that is made meanwhile is then seen.
    old = [
        (key, owner[1])
        for folder in ("datasets", "models", "downloads", PARTS)
        for key, written in store.files.list(folder)
        if written < before and (owner := _OWNER.match(key))
    ]
    # Jobs before models, since a job hands its file on to its model, which shares its id's digits.
    with store.database.read() as connection:

        def digits(query: sa.Select[str]) -> set[str]:
            return {owner.partition("_")[2] for owner in connection.scalars(query)}

        working = digits(sa.select(jobs.c.id).where(jobs.c.status.in_(UNFINISHED)))
        owners = {
            "downloads": digits(sa.select(jobs.c.id).filter_by(status="succeeded")),
            "datasets": digits(sa.select(datasets.c.id)),
        }
        model_keys = {file["key"] for file in connection.scalars(sa.select(models.c.file))}
    orphans = [
        key
        for key, owner in old
        if owner not in working
        and key not in model_keys
        and owner not in owners.get(key.partition("/")[0], ())
    ]
    for key in orphans:
        store.files.delete(key)
    return len(orphans)
