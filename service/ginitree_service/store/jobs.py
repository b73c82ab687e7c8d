"""Job records. They, and not the queue that runs the jobs, say what state a job is in."""

import math
from typing import Any

import sqlalchemy as sa

from ginitree.errors import GinitreeError, NotFoundError
from ginitree_service.errors import ConflictError
from ginitree_service.schemas.jobs import UNFINISHED, Job, JobStatus
from ginitree_service.schemas.problems import Cause
from ginitree_service.schemas.results import Result, Scored
from ginitree_service.store.database import Database
from ginitree_service.store.deletions import Deletions
from ginitree_service.store.keys import download_key
from ginitree_service.store.schema import job_times, jobs, now

TIME_BOUNDS = (0.1, 0.5, 1.0, 5.0, 15.0, 60.0, 300.0, 1800.0, 7200.0, math.inf)
# Waiting for a job runs these often. Building a statement takes longer than running it.
_UNFINISHED_IDS = sa.select(jobs.c.id).where(jobs.c.status.in_(UNFINISHED))
JOB_BY_ID = jobs.select().where(jobs.c.id == sa.bindparam("id"))


class Jobs:
    def __init__(self, database: Database, deletions: Deletions) -> None:
        self._database = database
        self._deletions = deletions

    def add(
        self, connection: sa.Connection, job_id: str, request: dict[str, Any], **origin: str | None
    ) -> None:
        """`origin` may give an idempotency_key with its request_digest, and a request_id."""
        connection.execute(
            jobs.insert().values(
                id=job_id,
                created_at=now(),
                type=request["type"],
                status="queued",
                progress=0.0,
                seconds=0.0,
                request=request,
                dataset_id=request["dataset_id"],
                used_model_id=request.get("model") or request.get("like"),
                warnings=[],
                **origin,
            )
        )

    def get(self, job_id: str) -> Job:
        with self._database.read() as connection:
            return _get(connection, job_id)

    def page(self, offset: int, limit: int, status: JobStatus | None) -> tuple[list[Job], int]:
        rows, total = self._database.page(jobs, offset, limit, status=status)
        return [Job.model_validate(row) for row in rows], total

    def unfinished_ids(self) -> set[str]:
        with self._database.read() as connection:
            return set(connection.scalars(_UNFINISHED_IDS))

    def count_queued(self, connection: sa.Connection) -> int:
        query = sa.select(sa.func.count()).where(jobs.c.status == "queued")
        return connection.execute(query).scalar_one()

    def fail(self, job_id: str, error: GinitreeError) -> None:
        with self._database.write() as connection:
            _end(connection, job_id, "failed", error=str(error), cause=Cause.of(error).model_dump())

    def cancel(self, job_id: str) -> Job:
        """A job that has already ended stays as it is."""
        with self._database.write() as connection:
            _end(connection, job_id, "cancelled")
            return _get(connection, job_id)

    def finish(self, job_id: str, result: Result, warnings: list[str]) -> None:
        """Ends a job that makes no model. If it was cancelled meanwhile, its file is deleted."""
        with self._database.write() as connection:
            succeed(
                connection,
                job_id,
                result=result.model_dump(mode="json"),
                warnings=warnings,
                rows_scored=result.rows if isinstance(result, Scored) else 0,
            )
            status = connection.scalar(sa.select(jobs.c.status).filter_by(id=job_id))
        if status != "succeeded" and isinstance(result, Scored):
            self._deletions.delete(download_key(job_id))

    def delete(self, job_id: str) -> None:
        with self._database.write() as connection:
            job = _get(connection, job_id)
            if not job.finished:
                raise ConflictError(f"Job {job_id} is {job.status}. Cancel it, then delete it.")
            connection.execute(jobs.delete().where(jobs.c.id == job_id))
        if isinstance(job.result, Scored):
            self._deletions.delete(download_key(job_id))


def is_unfinished(connection: sa.Connection, job_id: str) -> bool:
    return connection.scalar(sa.select(jobs.c.status).filter_by(id=job_id)) in UNFINISHED


def succeed(connection: sa.Connection, job_id: str, **outcome: Any) -> None:
    _end(connection, job_id, "succeeded", progress=1.0, **outcome)


def refuse_if_in_use(connection: sa.Connection, what: str, **used: str) -> None:
    user = sa.select(jobs.c.id).filter_by(**used).where(jobs.c.status.in_(UNFINISHED))
    if job_id := connection.scalar(user):
        raise ConflictError(
            f"Job {job_id} is using this {what}. Wait for it, or cancel it first.", code="in_use"
        )


def _end(
    connection: sa.Connection, job_id: str, status: JobStatus, rows_scored: int = 0, **values: Any
) -> None:
    """A job ends once: after that nothing changes it."""
    query = jobs.update().where(jobs.c.id == job_id, jobs.c.status.in_(UNFINISHED))
    query = query.values(status=status, finished_at=(end := now()), **values)
    if not (job := connection.execute(query.returning(jobs.c.type, jobs.c.started_at)).first()):
        return
    seconds = max((end - (job.started_at or end)).total_seconds(), 0.0)
    up_to = next(bound for bound in TIME_BOUNDS if seconds <= bound)
    bucket = {"type": job.type, "status": status, "up_to": up_to}
    amounts = {"jobs": 1, "seconds": seconds, "rows_scored": rows_scored}
    sums = {name: job_times.c[name] + amount for name, amount in amounts.items()}
    if not connection.execute(job_times.update().filter_by(**bucket).values(sums)).rowcount:
        connection.execute(job_times.insert().values(**bucket, **amounts))


def _get(connection: sa.Connection, job_id: str) -> Job:
    row = connection.execute(JOB_BY_ID, {"id": job_id}).mappings().first()
    if row is None:
        raise NotFoundError(f"There is no job {job_id!r}.")
    return Job.model_validate(row)
