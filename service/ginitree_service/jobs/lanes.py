"""The queues. A task waits only behind others of its own size."""

import secrets
from typing import Any, NamedTuple

import sqlalchemy as sa
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions

from ginitree_service.settings import Settings
from ginitree_service.startup import locked
from ginitree_service.store import Store
from ginitree_service.store.database import plain_failures
from ginitree_service.store.tasks import WHOLE

APPLICATION = "ginitree"
# Not the package's version: DBOS leaves the unfinished jobs of any other version stranded.
WORKFLOW_VERSION = "1"
WORKFLOW = "task"
# The method of a job that hands out its parts and waits for them.
SPREAD = "spread"

_SMALL_SECONDS = 2
_MEDIUM_SECONDS = 120


class Cost(NamedTuple):
    """An estimate, good to a factor of a few."""

    seconds: float  # Of one processor.
    memory: float  # Bytes.


class Lanes:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._tasks = store.tasks
        with locked(settings, "migrate"), plain_failures():
            DBOS.migrate(store.database.engine.url.render_as_string(hide_password=False))
        self._client = DBOSClient(
            system_database_engine=store.database.engine,
            application_name=APPLICATION,
            serializer=DBOSPortableJSONSerializer(),
            retry_connection_errors=False,
        )

    def register(self, jobs: int) -> None:
        """Done before DBOS launches, which would otherwise take a second to notice a queue."""
        # How many tasks a worker runs at once, and the seconds between its looks at the queue.
        lanes = {
            "small": (jobs, 0.05),
            "medium": (jobs, 0.2),
            "large": (jobs, 0.5),
            "parts": (1, 0.1),  # Each uses all of the worker's threads.
            SPREAD: (4 * jobs, 0.2),  # These only wait.
        }
        for name, (slots, seconds) in lanes.items():
            self._client.register_queue(
                name, worker_concurrency=slots, polling_interval_sec=seconds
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
            options: EnqueueOptions = {
                "workflow_name": WORKFLOW,
                "queue_name": SPREAD if method == SPREAD else _lane(name, cost.seconds),
                "workflow_id": f"{job_id}-{secrets.token_hex(8)}",
                "app_version": WORKFLOW_VERSION,
            }
            self._client.enqueue_in_transaction(connection, options, job_id, name)

    def hurry(self) -> None:
        """Has this worker look for a part now, and not at its next poll."""
        DBOS.wake_queue("parts")

    def close(self) -> None:
        self._client.destroy()


def job_of_workflow(workflow_id: str) -> str:
    return workflow_id.partition("-")[0]


def _lane(name: str, seconds: float) -> str:
    if seconds > _MEDIUM_SECONDS:
        return "large"
    if name != WHOLE:
        return "parts"
    return "medium" if seconds > _SMALL_SECONDS else "small"
