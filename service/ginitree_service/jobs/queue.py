"""The queue, and how a job gets onto it."""

import hashlib
import json

import sqlalchemy as sa
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions

from ginitree_service.errors import BusyError
from ginitree_service.jobs.base import JobRequest
from ginitree_service.serving import Serving
from ginitree_service.store import Store
from ginitree_service.store.jobs import Job
from ginitree_service.store.schema import JOB_ID_PREFIX, new_id
from ginitree_service.tables import Limits, ReadOptions

APPLICATION = "ginitree"
# Not the package's version: DBOS leaves the unfinished jobs of any other version stranded.
WORKFLOW_VERSION = "1"
WORKFLOW = "job"
_QUEUE = "jobs"
_POLL_SECONDS = 0.05


def _client(store: Store) -> DBOSClient:
    return DBOSClient(
        system_database_engine=store.database.engine,
        application_name=APPLICATION,
        serializer=DBOSPortableJSONSerializer(),
        retry_connection_errors=False,
    )


def set_up_queue(store: Store, jobs_per_worker: int) -> None:
    """Done before DBOS launches, which would otherwise take a second to notice the queue."""
    DBOS.migrate(store.database.engine.url.render_as_string(hide_password=False))
    client = _client(store)
    client.register_queue(
        _QUEUE, worker_concurrency=jobs_per_worker, polling_interval_sec=_POLL_SECONDS
    )
    client.destroy()


class JobQueue:
    """The API's side. It needs a worker to have run `set_up_queue`."""

    def __init__(self, store: Store, serving: Serving, most_queued: int) -> None:
        self._store = store
        self._serving = serving
        self._most_queued = most_queued
        self._client = _client(store)

    def submit(
        self, request: JobRequest, options: ReadOptions, limits: Limits, idempotency_key: str | None
    ) -> Job:
        """Checks the job, then stores it, its table and its place in the queue as one."""
        jobs, datasets = self._store.jobs, self._store.datasets
        digest = _digest(request, options) if idempotency_key else None
        if earlier := jobs.repeated(idempotency_key, digest):
            return earlier

        request = request.pinned(self._store)
        source = request.source(datasets, options, limits)
        request.check(source, self._serving)
        job_id, dataset = new_id(JOB_ID_PREFIX), source.dataset
        try:
            with (
                datasets.adding(dataset, source.sent)
                if source.sent
                else datasets.holding(dataset.id)
            ) as connection:
                jobs.add(
                    connection, job_id, request.stored_form(dataset.id), idempotency_key, digest
                )
                self._enqueue(connection, job_id)
        except sa.exc.IntegrityError:
            # A twin with the same key got in while this one was being checked.
            if earlier := jobs.repeated(idempotency_key, digest):
                return earlier
            raise
        return jobs.get(job_id)

    def _enqueue(self, connection: sa.Connection, job_id: str) -> None:
        if self._store.jobs.count_queued(connection) > self._most_queued:
            raise BusyError(
                f"The queue is full, at {self._most_queued:,} waiting jobs. Try again later, "
                "cancel some, or raise GINITREE_MAX_QUEUED_JOBS."
            )
        options: EnqueueOptions = {
            "workflow_name": WORKFLOW,
            "queue_name": _QUEUE,
            "workflow_id": job_id,
            "app_version": WORKFLOW_VERSION,
        }
        self._client.enqueue_in_transaction(connection, options, job_id)

    def close(self) -> None:
        self._client.destroy()


def _digest(request: JobRequest, options: ReadOptions) -> str:
    """The same for the same request, however its keys were ordered or spaced."""
    parts = [request.model_dump(exclude_unset=True), options.model_dump(exclude_none=True)]
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
