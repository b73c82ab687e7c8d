"""The queues. A task waits only behind others of its own size."""

import hashlib
import secrets
import threading
import time
from typing import Any

import sqlalchemy as sa
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions
from dbos._migration import ensure_dbos_schema, run_dbos_migrations, should_migrate

from ginitree_service.runtime.admission import Cost
from ginitree_service.runtime.locks import locked
from ginitree_service.runtime.settings import Settings
from ginitree_service.store.database import Database, translated_errors
from ginitree_service.store.store import Store
from ginitree_service.store.tasks import WHOLE, Task

APPLICATION = "ginitree"
# This is not the package's version, because DBOS never resumes jobs of another version.
WORKFLOW_VERSION = "1"
WORKFLOW = "task"
STREAM_WORKFLOW = "stream"
# The method of a job that hands out its parts and waits for them.
SPREAD = "spread"

_SCHEMA = "dbos"
_STREAMS = "streams"
_NAMES = ("small", "parts", "medium", "large", SPREAD, _STREAMS)
_POLL_SECONDS = 2.0
# How often a worker looks for a change, which costs far less than a poll of each queue.
_WATCH_SECONDS = 0.04
_LISTED_WORKFLOWS = 20
_SMALL_SECONDS = 2
_MEDIUM_SECONDS = 120


class TaskQueues:
    def __init__(
        self, store: Store, settings: Settings, woken: threading.Event | None = None
    ) -> None:
        """Setting `woken` does the same as `wake`."""
        self._woken = woken or threading.Event()
        self._tasks = store.tasks
        self._streams = store.streams
        self._activity: object = None
        with locked(settings, "migrate"), translated_errors():
            _migrate(store.database)
        self._client = DBOSClient(
            system_database_engine=store.database.engine,
            application_name=APPLICATION,
            serializer=DBOSPortableJSONSerializer(),
            retry_connection_errors=False,
        )

    def register(self, jobs: int) -> None:
        """Done before DBOS launches, which would otherwise take a second to notice a queue."""
        for name in _NAMES:
            # A part uses all of the worker's threads, and a job that is spread only waits.
            slots = {"parts": 1, SPREAD: 4 * jobs, _STREAMS: 2 * jobs}.get(name, jobs)
            with translated_errors():
                self._client.register_queue(
                    name, worker_concurrency=slots, polling_interval_sec=_POLL_SECONDS
                )

    def add(
        self,
        connection: sa.Connection,
        job_id: str,
        name: str,
        method: str,
        arguments: dict[str, Any],
        cost: Cost,
    ) -> None:
        """Queues a call of one of the job's methods, unless a task of this name is there."""
        if self._tasks.add(connection, job_id, name, method, arguments, cost.memory):
            self._enqueue(connection, job_id, name, method, cost.seconds, secrets.token_hex(8))

    def add_again(self, connection: sa.Connection, task: Task) -> None:
        """Queues a task that has lost its workflow. Workers that do so together make just one."""
        token = hashlib.sha256(task.name.encode()).hexdigest()[:16]
        self._enqueue(connection, task.job.id, task.name, task.method, _MEDIUM_SECONDS, token)

    def add_turn(self, connection: sa.Connection, stream_id: str, turn: int) -> None:
        options: EnqueueOptions = {
            "workflow_name": STREAM_WORKFLOW,
            "queue_name": _STREAMS,
            "workflow_id": workflow_of_turn(stream_id, turn),
            "app_version": WORKFLOW_VERSION,
        }
        self._client.enqueue_in_transaction(connection, options, stream_id, turn)

    def _enqueue(
        self,
        connection: sa.Connection,
        job_id: str,
        name: str,
        method: str,
        seconds: float,
        token: str,
    ) -> None:
        options: EnqueueOptions = {
            "workflow_name": WORKFLOW,
            "queue_name": SPREAD if method == SPREAD else _queue_for(name, seconds),
            "workflow_id": f"{job_id}-{token}",
            "app_version": WORKFLOW_VERSION,
        }
        self._client.enqueue_in_transaction(connection, options, job_id, name)

    def watch(self) -> None:
        """Waits briefly. After `wake`, or a change to any task, it wakes the queues with work.

        An empty queue is left asleep, because its poll would slow the task that is starting.
        """
        if is_woken := self._woken.wait(_WATCH_SECONDS):
            self._woken.clear()
        activity = self._tasks.activity(), self._streams.activity()
        if not is_woken and activity == self._activity:
            return
        self._activity = activity
        with translated_errors():
            waiting = DBOS.list_workflows(
                status="ENQUEUED", limit=_LISTED_WORKFLOWS, load_input=False, load_output=False
            )
        with_work = {workflow.queue_name for workflow in waiting}
        for name in _NAMES:
            if name in with_work or len(waiting) == _LISTED_WORKFLOWS:
                DBOS.wake_queue(name)

    def wake(self) -> None:
        """Has this worker look for tasks now, and not at its next poll."""
        self._woken.set()

    def close(self) -> None:
        self._client.destroy()


def workflow_of_turn(stream_id: str, turn: int) -> str:
    return f"{stream_id}-{turn}"


def job_of_workflow(workflow_id: str) -> str:
    return workflow_id.partition("-")[0]


def _migrate(database: Database) -> None:
    """Makes or upgrades DBOS's tables."""
    engine = database.engine
    if database.is_sqlite:
        DBOS.migrate(engine.url.render_as_string())
        return
    # DBOS.migrate prepares statements and locks a session, which both fail behind a pooler.
    while should_migrate(engine, _SCHEMA, use_listen_notify=True):
        with engine.begin() as lock:
            # Polled, because CREATE INDEX CONCURRENTLY would wait for a query that blocks here.
            if lock.scalar(sa.text("SELECT pg_try_advisory_xact_lock(hashtext('ginitree queue'))")):
                lock.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '10min'")
                ensure_dbos_schema(engine, _SCHEMA)
                run_dbos_migrations(engine, _SCHEMA, use_listen_notify=True)
                return
        time.sleep(0.2)


def _queue_for(name: str, seconds: float) -> str:
    if seconds > _MEDIUM_SECONDS:
        return "large"
    if name != WHOLE:
        return "parts"
    return "medium" if seconds > _SMALL_SECONDS else "small"
