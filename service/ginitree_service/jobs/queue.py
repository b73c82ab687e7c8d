"""How a job gets onto the queue."""

import math
from collections.abc import Callable
from functools import partial

import sqlalchemy as sa

from ginitree_service.errors import BusyError
from ginitree_service.jobs.costs import checked_cost
from ginitree_service.jobs.kinds.base import JobRequest
from ginitree_service.jobs.kinds.registry import complete
from ginitree_service.jobs.kinds.repeat import RepeatJob
from ginitree_service.jobs.task_queues import SPREAD, TaskQueues
from ginitree_service.models.cache import ModelCache
from ginitree_service.runtime.admission import Cost, claim, times
from ginitree_service.runtime.logs import REQUEST_ID
from ginitree_service.runtime.settings import Settings
from ginitree_service.schemas.jobs import Job
from ginitree_service.store.idempotency import IdempotencyFields, create_once
from ginitree_service.store.reserve import require_room
from ginitree_service.store.schema import JOB_ID_PREFIX, jobs, new_id
from ginitree_service.store.store import Store
from ginitree_service.store.tasks import WHOLE
from ginitree_service.tables import Limits, ReadOptions
from ginitree_service.tables.columns import digest, first_absent

# So that the smallest job that is spread still has something for three workers.
_PARTS_AT_THRESHOLD = 3
_MAX_PARTS = 2000
# A job's check reads its target, weight, group and time.
_CHECKED_ROW = Cost(2e-7, 64)


class JobQueue:
    """Checks jobs and queues them. It runs in the API's process."""

    def __init__(self, store: Store, model_cache: ModelCache, settings: Settings) -> None:
        self._store = store
        self._model_cache = model_cache
        self._settings = settings
        self.queues = TaskQueues(store, settings)
        # A worker that is told of a new job starts it without waiting for its next poll.
        self.on_submit: list[Callable[[], None]] = []

    def submit(
        self,
        request: JobRequest | RepeatJob,
        options: ReadOptions,
        limits: Limits,
        idempotency_key: str | None,
    ) -> Job:
        job_id = create_once(
            self._store.database,
            jobs,
            idempotency_key,
            partial(_as_given, request, options),
            partial(self._accept, request, options, limits),
        )
        job = self._store.jobs.get(job_id)
        for tell in self.on_submit:
            tell()
        return job

    def _accept(
        self,
        sent: JobRequest | RepeatJob,
        options: ReadOptions,
        limits: Limits,
        idempotency: IdempotencyFields,
    ) -> str:
        """Checks the job, then stores it, its table and its place in the queue as one."""
        require_room(self._settings.data_dir)
        datasets = self._store.datasets
        request = complete(sent, self._store).pinned(self._store)
        source = request.source(datasets, options, limits)
        claim("checking", times(source.dataset.rows, _CHECKED_ROW))
        request.check(source, self._model_cache)
        cost = checked_cost(request, source, self._model_cache, self._settings)
        job_id, dataset = new_id(JOB_ID_PREFIX), source.dataset
        with (
            datasets.adding(dataset, source.sent) if source.sent else datasets.holding(dataset.id)
        ) as connection:
            stored = request.stored_form(dataset.id)
            self._store.jobs.add(
                connection, job_id, stored, request_id=REQUEST_ID.get(), **idempotency
            )
            self._enqueue(connection, job_id, request, cost)
        return job_id

    def _enqueue(
        self, connection: sa.Connection, job_id: str, request: JobRequest, cost: Cost
    ) -> None:
        most, threshold = self._settings.max_queued_jobs, self._settings.spread_seconds
        if self._store.jobs.count_queued(connection) > most:
            raise BusyError(
                f"The queue is full, at {most:,} waiting jobs. Try again later, "
                "cancel some, or raise GINITREE_MAX_QUEUED_JOBS.",
                code="queue_full",
                setting="GINITREE_MAX_QUEUED_JOBS",
            )
        if request.can_spread and cost.seconds > threshold:
            parts = min(math.ceil(_PARTS_AT_THRESHOLD * cost.seconds / threshold), _MAX_PARTS)
            plan = {"parts": parts, "seconds": cost.seconds}
            self.queues.add(connection, job_id, WHOLE, SPREAD, plan, cost)
        else:
            self.queues.add(connection, job_id, WHOLE, "run", {}, cost)

    def close(self) -> None:
        self.queues.close()


def _as_given(request: JobRequest | RepeatJob, options: ReadOptions) -> object:
    given = request.model_dump(exclude_unset=True, warnings=False)  # The table is not yet checked.
    for name, cells in (given.get("columns") or {}).items():
        if hasattr(cells, "__array__") or first_absent(cells) is not None:
            given["columns"][name] = digest(cells)
    return [given, options.model_dump(exclude_none=True)]
