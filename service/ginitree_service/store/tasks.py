"""Tasks: what workers run. Each job has one, and a job that is spread has more, its parts."""

from collections.abc import Collection
from typing import Any, NamedTuple

import sqlalchemy as sa

from ginitree_service.schemas.jobs import UNFINISHED, Job
from ginitree_service.store.database import Database
from ginitree_service.store.deletions import Deletions
from ginitree_service.store.files import Files
from ginitree_service.store.jobs import JOB_BY_ID
from ginitree_service.store.keys import PARTS
from ginitree_service.store.schema import jobs, now, tasks

# The name of a job's own task.
WHOLE = ""

_OF_UNFINISHED_JOB = sa.exists().where(jobs.c.id == tasks.c.job_id, jobs.c.status.in_(UNFINISHED))
_ACTIVITY = sa.select(sa.func.count(), sa.func.count(tasks.c.result), sa.func.sum(tasks.c.starts))


class Task(NamedTuple):
    job: Job
    request_id: str | None
    name: str
    method: str  # Of the job's request.
    arguments: dict[str, Any]
    memory: float  # Bytes, as estimated.
    starts: int  # Not counting those that a worker's clean shutdown cut short.


class Tasks:
    def __init__(self, database: Database, files: Files, deletions: Deletions) -> None:
        self._database = database
        self._files = files
        self._deletions = deletions

    def add(
        self,
        connection: sa.Connection,
        job_id: str,
        name: str,
        method: str,
        arguments: dict[str, Any],
        memory: float,
    ) -> bool:
        """False if the task is there already."""
        if connection.scalar(sa.select(tasks.c.job_id).filter_by(job_id=job_id, name=name)):
            return False
        values = {"method": method, "arguments": arguments, "memory": memory}
        connection.execute(
            tasks.insert().values(job_id=job_id, name=name, starts=0, progress=0.0, **values)
        )
        return True

    def get(self, job_id: str, name: str) -> Task | None:
        """None if it has nothing left to do."""
        task = tasks.select().filter_by(job_id=job_id, name=name, result=None)
        with self._database.read() as connection:
            row = connection.execute(task).first()
            job = connection.execute(JOB_BY_ID, {"id": job_id}).mappings().first()
        if row is None or job is None or job["status"] not in UNFINISHED:
            return None
        record = Job.model_validate(job)
        return Task(
            record, job["request_id"], name, row.method, row.arguments, row.memory, row.starts
        )

    def start(self, task: Task) -> Task:
        started = task._replace(starts=task.starts + 1)
        first = jobs.update().filter_by(id=task.job.id, status="queued")
        with self._database.write() as connection:
            connection.execute(_update(task).values(starts=started.starts))
            connection.execute(first.values(status="running", started_at=now()))
        return started

    def uncount_starts(self, running: Collection[Task]) -> None:
        """Uncounts the starts of tasks whose worker has been asked to stop."""
        with self._database.write() as connection:
            for task in running:
                connection.execute(_update(task).values(starts=task.starts - 1))

    def report(self, task: Task, progress: float, seconds: float) -> float | None:
        """Adds to the job's time, and gives its total. None tells the task to stop: its job has
        ended, or it has started again elsewhere."""
        unfinished = jobs.c.id == task.job.id, jobs.c.status.in_(UNFINISHED)
        # Progress never goes back, even when a task runs again after a crash.
        further = sa.case((jobs.c.progress < progress, progress), else_=jobs.c.progress)
        change = jobs.update().values(seconds=jobs.c.seconds + seconds, progress=further)
        with self._database.write(exclusive=False) as connection:
            if not connection.execute(_update(task).values(progress=progress)).rowcount:
                return None
            if task.name == WHOLE:
                connection.execute(change.where(*unfinished))
            total: float | None = connection.scalar(sa.select(jobs.c.seconds).where(*unfinished))
            return total

    def finish(self, task: Task, result: dict[str, Any]) -> None:
        query = tasks.update().filter_by(job_id=task.job.id, name=task.name)
        with self._database.write() as connection:
            connection.execute(query.values(result=result, progress=1.0))

    def states(self, job_id: str, names: Collection[str]) -> dict[str, tuple[float, Any]]:
        """The progress of each of these parts, and its result if it has one."""
        query = sa.select(tasks.c.name, tasks.c.progress, tasks.c.result).filter_by(job_id=job_id)
        with self._database.read() as connection:
            rows = connection.execute(query.where(tasks.c.name.in_(names)))
            return {row.name: (row.progress, row.result) for row in rows}

    def of_running_jobs(self) -> set[tuple[str, str]]:
        """The job and the name of each task that has no result yet."""
        query = sa.select(tasks.c.job_id, tasks.c.name).join(jobs, jobs.c.id == tasks.c.job_id)
        query = query.where(jobs.c.status == "running", tasks.c.result.is_(None))
        with self._database.read() as connection:
            return {(row.job_id, row.name) for row in connection.execute(query)}

    def activity(self) -> tuple[int | None, ...]:
        """Numbers that change when a task is added, started, finished or cleared away."""
        with self._database.read() as connection:
            return tuple(connection.execute(_ACTIVITY).one())

    def clear_ended(self) -> None:
        """Deletes the tasks of ended jobs, and the files that their parts left."""
        with self._database.read() as connection:
            query = sa.select(tasks.c.job_id, tasks.c.name).where(~_OF_UNFINISHED_JOB)
            ended = connection.execute(query.limit(5000)).all()
        if not ended:
            return
        spread = {job_id for job_id, name in ended if name != WHOLE}
        if spread:
            keys = (entry.key for entry in self._files.list(PARTS))
            self._deletions.delete(*(key for key in keys if job_of_part(key) in spread))
        with self._database.write() as connection:
            job_ids = {job_id for job_id, _ in ended}
            connection.execute(tasks.delete().where(tasks.c.job_id.in_(job_ids)))


def part_stem(task: Task) -> str:
    return f"{PARTS}/{task.job.id}-{task.name}"


def job_of_part(key: str) -> str:
    return key.removeprefix(f"{PARTS}/").partition("-")[0]


def _update(task: Task) -> sa.Update:
    """`starts` is a fencing token: a worker that has lost the task can no longer update it."""
    return tasks.update().filter_by(job_id=task.job.id, name=task.name, starts=task.starts)
